"""Another tool's vectors, with whatever counts and subwords come with them."""

from __future__ import annotations

import itertools
import mmap
import os
import re
import shutil
import struct
import tempfile
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from distembed.config import ImportOptions
from distembed.corpus.files.archives import open_bytes
from distembed.corpus.files.text_files import read_lines
from distembed.errors import InputError
from distembed.model.imports.vector_files import VectorFile, VectorRow
from distembed.model.imports.vector_tables import projector_folder, projector_rows
from distembed.store.location import Location

FASTTEXT_MAGIC = b"\xba\x16\x4f\x2f"
_WORD_COUNT, _FIRST_WORD, _AFTER_WORD = slice(64, 68), 92, 10


@dataclass(frozen=True)
class ForeignVectors:
    """`counts` are by word. `buckets` are fastText's, for n-grams of the `sizes`."""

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
    if isinstance(source, str | os.PathLike):
        found = _of_file(Location.of(source, storage_options), options, encoding)
    else:
        found = _of_gensim(getattr(source, "wv", source))
    if options.counts:
        found = replace(
            found, counts=_read_counts(Location.of(options.counts, storage_options), encoding)
        )
    if not (counts := found.counts):
        return found
    # Sorting holds every vector in memory, and our own tables are in order already.
    in_order = all(first >= second for first, second in itertools.pairwise(counts.values()))
    if in_order and not options.counts:
        return found
    return replace(found, entries=sorted(found.entries, key=lambda entry: -counts.get(entry[0], 1)))


def _of_file(location: Location, options: ImportOptions, encoding: str | None) -> ForeignVectors:
    if folder := projector_folder(location):
        return ForeignVectors(projector_rows(folder))
    if location.is_local and os.path.isdir(location.url):
        raise InputError(
            f"{location} is a folder. Name a file of vectors; of our exports, a .parquet file "
            "keeps both the vectors and the counts."
        )
    file = VectorFile(location, options.member, encoding, options.skip_bad)
    if file.head().startswith(FASTTEXT_MAGIC):
        return _of_gensim(_fasttext(file))
    return ForeignVectors(file.entries(), file.counts(), skipped=file.skipped)


def _of_gensim(keyed: Any) -> ForeignVectors:
    words, counts = [*map(str, keyed.index_to_key)], getattr(keyed, "expandos", {}).get("count", ())
    # For a file without counts, gensim counts the words down.
    real = len(counts) == len(words) and np.any(counts) and not np.all(np.diff(counts) == -1)
    sizes = tuple(range(keyed.min_n, keyed.max_n + 1)) if getattr(keyed, "bucket", 0) else ()
    return ForeignVectors(
        zip(words, keyed.vectors, strict=True),
        dict(zip(words, np.maximum(counts, 1).tolist(), strict=True)) if real else None,
        keyed.vectors_ngrams if sizes else None,
        sizes,
    )


def _fasttext(file: VectorFile) -> Any:
    from gensim.models.fasttext import load_facebook_vectors

    with tempfile.TemporaryDirectory() as folder:  # gensim takes only a path.
        with (
            file.open() as stored,
            open_bytes(file.location, stored) as (stream, *_),
            open(f"{folder}/model", "wb") as copy,
        ):
            shutil.copyfileobj(stream, copy)
        _require_whole_words(file.location, f"{folder}/model")
        try:
            return load_facebook_vectors(f"{folder}/model", file.encoding or "utf-8")
        except NotImplementedError:
            raise InputError(f"{file.location} is a classifier. Import its .vec file.") from None
        except (AssertionError, ValueError, struct.error, MemoryError, OverflowError):
            raise _broken(file.location) from None


def _require_whole_words(location: Location, path: str) -> None:
    """gensim reads for ever where a file ends within its list of words."""
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        at = _FIRST_WORD
        for _ in range(int.from_bytes(content[_WORD_COUNT], "little")):
            if (end := content.find(b"\0", at)) < 0:
                raise _broken(location)
            at = end + _AFTER_WORD


def _broken(location: Location) -> InputError:
    return InputError(
        f"{location} is a quantised or damaged fastText model. Fetch its whole .bin or .vec."
    )


def _read_counts(location: Location, encoding: str | None) -> dict[str, int]:
    counts = {}
    for number, line in enumerate(read_lines(location, encoding), 1):
        if found := re.fullmatch(r"(.+?)[ \t,;]+(\d{1,15})\s*", line):
            counts[found[1]] = max(1, int(found[2]))
        elif line.strip() and number > 1:
            raise InputError(f"Line {number:,} of {location} is not a word and its count. Fix it.")
    if not counts:
        raise InputError(f"{location} has no counts. Write a word and its count on each line.")
    return counts
