"""Another tool's vectors, with whatever counts and subwords come with them."""

from __future__ import annotations

import itertools
import mmap
import os
import shutil
import struct
import tempfile
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from distembed.config import ImportOptions
from distembed.corpus.dialect_detection import find_dialect
from distembed.corpus.files.text_files import read_lines
from distembed.corpus.lists.word_lists import nothing_matches
from distembed.corpus.tables import DELIMITERS, SPACE, read_rows
from distembed.errors import InputError
from distembed.model.imports.text_layout import COUNT_TITLES, WORD_TITLES, parse_count
from distembed.model.imports.vector_files import VectorFile
from distembed.model.imports.vector_tables import PROJECTOR_VECTORS, VectorRow
from distembed.store.location import Location

FASTTEXT_MAGIC = b"\xba\x16\x4f\x2f"
# A fastText file says here how many words it has, and lists them from this byte on. Each is
# followed by a NUL, its count in eight bytes, and its kind in one.
_WORD_COUNT_BYTES = slice(64, 68)
_FIRST_WORD_BYTE = 92
_BYTES_AFTER_WORD = 10
# The layout of a file of counts is told from this many lines.
_LAYOUT_LINES = 1000


@dataclass(frozen=True)
class ForeignVectors:
    """An opened source of vectors.

    Attributes
    ----------
    entries
        Each word with its vector. They can be read only once.
    counts
        Each word's count, if the source has real ones.
    buckets
        fastText's rows for hashed n-grams; shape (buckets, dim).
    sizes
        The lengths of those n-grams.
    skipped
        How many entries were skipped, by reason. It fills as the `entries` are read.
    """

    entries: Iterable[VectorRow]
    counts: Mapping[str, int] | None = None
    buckets: np.ndarray | None = None
    sizes: tuple[int, ...] = ()
    skipped: Counter[str] = field(default_factory=Counter)


def open_vectors(
    source: Any,
    options: ImportOptions,
    encoding: str | None,
    storage_options: Mapping[str, Any] | None,
) -> ForeignVectors:
    """Open a file or a gensim model. If counts are known, the most frequent word comes first."""
    keyed_vectors = getattr(source, "wv", source)
    if isinstance(source, str | os.PathLike):
        foreign = _from_file(Location.of(source, storage_options), options, encoding)
    elif hasattr(keyed_vectors, "index_to_key"):
        foreign = _from_gensim(keyed_vectors)
    else:
        raise InputError(
            f"Cannot import a {type(source).__name__}. Give the path of a file of vectors, or "
            "gensim's KeyedVectors."
        )

    if options.counts:
        counts = _read_counts(Location.of(options.counts, storage_options), encoding)
        foreign = _sorted_by_count(foreign, counts)
        if foreign.entries and not any(word in counts for word, _ in foreign.entries):
            raise nothing_matches("--counts", list(counts), "has a vector")
        return foreign
    # Sorting holds every vector in memory, and our own tables are in order already.
    if foreign.counts and not _is_falling(foreign.counts.values()):
        return _sorted_by_count(foreign, foreign.counts)
    return foreign


def _is_falling(counts: Iterable[int]) -> bool:
    return all(first >= second for first, second in itertools.pairwise(counts))


def _sorted_by_count(foreign: ForeignVectors, counts: Mapping[str, int]) -> ForeignVectors:
    entries = sorted(foreign.entries, key=lambda entry: -counts.get(entry[0], 1))
    return replace(foreign, entries=entries, counts=counts)


def _read_counts(location: Location, encoding: str | None) -> dict[str, int]:
    """Read a table of words and their counts, with or without a header."""
    lines = read_lines(location, encoding)
    dialect = find_dialect(
        location,
        lines[:_LAYOUT_LINES],
        is_header=_is_counts_header,
        fit=lambda fields: len(fields) > 1 and any(map(parse_count, fields)),
        delimiters=DELIMITERS + SPACE,
        has_numbers=True,
    )
    # GloVe and fastText list a quote as a word.
    dialect = replace(dialect, has_quotes=dialect.delimiter != SPACE or bool(dialect.titles))
    word_column = dialect.column(*WORD_TITLES)
    count_column = dialect.column(*COUNT_TITLES)
    first_column = 1 if dialect.has_index and dialect.width > 2 else 0

    counts = {}
    for row in read_rows(lines, dialect):
        fields = [text.strip(" ") for text in row.fields]
        if word_column is not None and count_column is not None and len(fields) == dialect.width:
            word = fields[word_column]
            count = parse_count(fields[count_column])
        else:  # A word may hold the separator.
            word = dialect.delimiter.join(fields[first_column:-1])
            count = parse_count(fields[-1])
        if len(fields) < 2 or count is None:
            raise InputError(
                f"Line {row.number:,} of {location} is not a word and its count. Fix it; or if "
                "the columns are in another order, call them 'word' and 'count' in a header."
            )
        counts[word] = count
    if not counts:
        raise InputError(f"{location} has no counts. Write a word and its count on each line.")
    return counts


def _is_counts_header(keys: list[str]) -> bool:
    has_words = any(key in WORD_TITLES for key in keys)
    has_counts = any(key in COUNT_TITLES for key in keys)
    return has_words and has_counts


def _from_file(location: Location, options: ImportOptions, encoding: str | None) -> ForeignVectors:
    # A web server has no folders to list.
    if not location.protocol.startswith("http") and PROJECTOR_VECTORS in location.children():
        location = location / PROJECTOR_VECTORS
    if location.is_local and os.path.isdir(location.url):
        raise InputError(
            f"{location} is a folder. Name a file of vectors; of our exports, a .parquet file "
            "keeps both the vectors and the counts."
        )
    # The start of a file is read to tell its format, and then again.
    if location.is_local and os.path.exists(location.url) and not location.is_local_file:
        raise InputError(
            f"{location} is a pipe or a device. Name the file itself, which may be compressed, or "
            "save the vectors to a file first."
        )
    file = VectorFile(location, options.member, encoding, options.skip_bad)
    if file.head().startswith(FASTTEXT_MAGIC):
        return _from_gensim(_load_fasttext(file))
    return ForeignVectors(file.entries(), file.counts(), skipped=file.skipped)


def _from_gensim(keyed_vectors: Any) -> ForeignVectors:
    words = [str(key) for key in keyed_vectors.index_to_key]
    entries = zip(words, keyed_vectors.vectors, strict=True)
    counts = _gensim_counts(keyed_vectors, words)
    if getattr(keyed_vectors, "bucket", 0):
        sizes = tuple(range(keyed_vectors.min_n, keyed_vectors.max_n + 1))
        if sizes:
            return ForeignVectors(entries, counts, keyed_vectors.vectors_ngrams, sizes)
    return ForeignVectors(entries, counts)


def _gensim_counts(keyed_vectors: Any, words: list[str]) -> dict[str, int] | None:
    counts = getattr(keyed_vectors, "expandos", {}).get("count", ())
    if len(counts) != len(words) or not np.any(counts):
        return None
    # For a file without counts, gensim counts the words down.
    if np.all(np.diff(counts) == -1):
        return None
    return dict(zip(words, np.maximum(counts, 1).tolist(), strict=True))


def _load_fasttext(file: VectorFile) -> Any:
    """Return fastText's binary model as gensim's `FastTextKeyedVectors`."""
    from gensim.models.fasttext import load_facebook_vectors

    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "model")  # gensim takes only a path.
        with file.open_decompressed() as stream, open(path, "wb") as copy:
            shutil.copyfileobj(stream, copy)
        # gensim reads for ever where a file ends within its list of words.
        if not _has_all_its_words(path):
            raise _broken_fasttext(file.location)
        try:
            return load_facebook_vectors(path, file.word_encoding)
        except NotImplementedError:
            raise InputError(f"{file.location} is a classifier. Import its .vec file.") from None
        except (AssertionError, ValueError, struct.error, MemoryError, OverflowError):
            raise _broken_fasttext(file.location) from None


def _has_all_its_words(path: str) -> bool:
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        word_count = int.from_bytes(content[_WORD_COUNT_BYTES], "little")
        position = _FIRST_WORD_BYTE
        for _ in range(word_count):
            word_end = content.find(b"\0", position)
            if word_end < 0:
                return False
            position = word_end + _BYTES_AFTER_WORD
    return True


def _broken_fasttext(location: Location) -> InputError:
    return InputError(
        f"{location} is a quantised or damaged fastText model. Fetch its whole .bin or .vec."
    )
