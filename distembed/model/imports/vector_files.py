"""Reading a file of vectors, whose format is told from its content."""

import itertools
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import IO, Any

import numpy as np

from distembed.corpus.files.compression import PARQUET_MAGIC, open_bytes
from distembed.corpus.files.containers import open_member
from distembed.corpus.files.text_files import OpenText, open_text
from distembed.corpus.tables import Row, read_rows
from distembed.errors import InputError
from distembed.model.imports import vector_tables
from distembed.model.imports.text_layout import TextLayout, find_layout, parse_count
from distembed.model.imports.vector_tables import VectorRow
from distembed.store.location import Location

PICKLE_MAGIC = b"\x80"
# The first line of a word2vec file gives the numbers of words and of dimensions.
_WORD2VEC_HEADER = re.compile(rb"(\d{1,12}) (\d{1,9}) *\r?\n")
# The characters of a number that is written out, which may be nan or inf.
_WRITTEN_NUMBER = re.compile(rb"[-+.\deEnaif]+")
# A word2vec file is text if its first row ends in this many such numbers, or in all that it has.
_NUMBERS_CHECKED = 8
# A file's format is told from this many bytes. So is a text's layout, but from this many lines at
# least.
_HEAD_BYTES = 1 << 16
_LAYOUT_LINES = 16
# A binary file is read in blocks of a vector's size, within these bounds.
_SMALLEST_READ = 1 << 20
_LARGEST_READ = 1 << 24
# A binary file is broken if a word does not end within this many bytes.
_LONGEST_WORD_BYTES = 4096
# word2vec's own program cuts no word of fewer ASCII characters than this.
_SHORTEST_CUT = 48
# What "surrogateescape" makes of invalid bytes. "replace" would give a character that words have.
_INVALID_BYTES = re.compile(r"[\udc80-\udcff]+")


@dataclass(frozen=True)
class VectorFile:
    """A file of vectors, compressed or not.

    Attributes
    ----------
    member
        Which file to read, if `location` is an archive.
    encoding
        The encoding of the words, if the user has named one.
    skip_bad
        Whether to skip broken entries, rather than to raise.
    skipped
        How many entries have been skipped so far, by reason.
    """

    location: Location
    member: str | None
    encoding: str | None
    skip_bad: bool
    skipped: Counter[str] = field(default_factory=Counter)

    def entries(self) -> Iterator[VectorRow]:
        """Yield each word with its vector."""
        head = self.head()
        if head.startswith(PICKLE_MAGIC):
            raise InputError(
                f"{self.location} is a pickle, which can run code when it is opened. Load it in "
                "gensim, and import what save_word2vec_format writes."
            )
        if head.startswith(PARQUET_MAGIC):
            return self._read_parquet()
        if vector_tables.is_matrix_file(head):
            return self._read_matrix(head)
        header = _WORD2VEC_HEADER.match(head)
        if header and not _starts_as_text(head[header.end() :], dim=int(header[2])):
            return self._with_valid_words(self._read_binary(header))
        return self._with_valid_words(self._read_text())

    def counts(self) -> dict[str, int] | None:
        """Return the words' counts, if the file is a table that has them."""
        head = self.head()
        if head.startswith(PARQUET_MAGIC):
            with self._open_parquet() as table:
                return vector_tables.parquet_counts(table)
        if vector_tables.is_matrix_file(head) or _WORD2VEC_HEADER.match(head):
            return None
        return self._text_counts()

    def head(self) -> bytes:
        """Return the first bytes of the content."""
        with self.open_decompressed() as stream:
            return stream.read(_HEAD_BYTES)

    @contextmanager
    def open_decompressed(self) -> Iterator[IO[bytes]]:
        with (
            open_member(self.location, self.member) as stored,
            open_bytes(self.location, stored) as (stream, *_),
        ):
            yield stream

    @contextmanager
    def _open_text(self) -> Iterator[OpenText]:
        with (
            open_member(self.location, self.member) as stored,
            open_text(self.location, self.encoding, stored=stored) as file,
        ):
            yield file

    @property
    def word_encoding(self) -> str:
        """The encoding of the words in a binary file, where it cannot be detected."""
        return self.encoding if self.encoding else "utf-8"

    # Parquet, NumPy and safetensors.

    def _read_parquet(self) -> Iterator[VectorRow]:
        with self._open_parquet() as table:
            yield from vector_tables.parquet_rows(self.location, table)

    @contextmanager
    def _open_parquet(self) -> Iterator[Any]:
        with (
            self._open_text() as file,
            vector_tables.open_parquet(self.location, file.stream) as table,
        ):
            yield table

    def _read_matrix(self, head: bytes) -> Iterator[VectorRow]:
        with self.open_decompressed() as stream:
            yield from vector_tables.matrix_rows(self.location, stream, head)

    # word2vec's binary format.

    def _read_binary(self, header: re.Match[bytes]) -> Iterator[VectorRow]:
        """After the header, each entry is a word, a space, and the vector's bytes in float32."""
        word_count, dim = map(int, header.groups())
        vector_bytes = 4 * dim
        read_size = max(_SMALLEST_READ, min(vector_bytes, _LARGEST_READ))
        encoding = self.word_encoding
        with self.open_decompressed() as stream:
            stream.read(header.end())
            buffer = b""
            position = 0
            for words_read in range(word_count):
                if len(buffer) - position < _LONGEST_WORD_BYTES + vector_bytes:
                    buffer = buffer[position:] + stream.read(read_size)
                    position = 0
                space = buffer.find(b" ", position, position + _LONGEST_WORD_BYTES)
                vector_start = space + 1
                if space < 0 or vector_start + vector_bytes > len(buffer):
                    raise self._miscounted(word_count, words_read)
                # Some programs end each entry with a line feed, and some do not.
                word = buffer[position:space].lstrip(b"\n").decode(encoding, "surrogateescape")
                yield word, np.frombuffer(buffer, "<f4", dim, vector_start)
                position = vector_start + vector_bytes
            rest = buffer[position:] + stream.read(_HEAD_BYTES)
        if rest.strip():
            raise InputError(
                f"{self.location} goes on after its {word_count:,} words. Fetch it again."
            )

    # Text.

    @contextmanager
    def _open_table(self) -> Iterator[tuple[TextLayout | None, Iterator[Row]]]:
        """Yield the text's layout and its rows, which are read as they are asked for."""
        with self._open_text() as file:
            lines = file.lines("surrogateescape")
            first_lines = _first_lines(lines)
            layout = find_layout(self.location, first_lines, self._labels is not None)
            all_lines = itertools.chain(first_lines, lines)
            rows = read_rows(all_lines, layout.dialect) if layout else iter(())
            yield layout, rows

    @cached_property
    def _labels(self) -> Location | None:
        return vector_tables.labels_beside(self.location)

    def _read_text(self) -> Iterator[VectorRow]:
        with self._open_table() as (layout, rows):
            if layout is None:
                return
            labels = self._read_labels() if layout.word is None else None
            row_count = 0
            for row_count, row in enumerate(rows, 1):
                entry = _parse_row(layout, row)
                if entry is None:
                    self._skip_or_raise(
                        "broken lines",
                        f"Line {row.number:,} of {self.location} is not a word and "
                        f"{layout.dim or 'its'} numbers. Give a file of vectors",
                    )
                elif labels is None:
                    yield entry
                elif row_count <= len(labels):
                    yield labels[row_count - 1], entry[1]
        if layout.word_count is not None and layout.word_count != row_count:
            raise self._miscounted(layout.word_count, row_count)
        if labels is not None and len(labels) != row_count:
            raise InputError(
                f"{self.location} has {row_count:,} vectors, and {self._labels} has "
                f"{len(labels):,} words. List one for each, with no header above a single column."
            )

    def _read_labels(self) -> list[str]:
        if self._labels is None:
            word_list = vector_tables.side_file(self.location, vector_tables.WORDS_ENDING)
            raise InputError(
                f"{self.location} has only numbers, and no words. List one for each row in "
                f"{word_list}; or if the first column holds them, call it 'word' in a header."
            )
        return vector_tables.read_labels(self._labels, self.encoding)

    def _text_counts(self) -> dict[str, int] | None:
        """Return each word's count, unless the table lacks some."""
        counts: dict[str, int] = {}
        with self._open_table() as (layout, rows):
            if layout is None or layout.count is None:
                return None
            for word, _, written in filter(None, map(layout.split, rows)):
                count = parse_count(written)
                if count is None:
                    return None
                counts.setdefault(word, count)
        return counts

    # Broken entries.

    def _with_valid_words(self, entries: Iterator[VectorRow]) -> Iterator[VectorRow]:
        """Deal with the words in which decoding has marked invalid bytes."""
        for number, (word, vector) in enumerate(entries, 1):
            if not _INVALID_BYTES.search(word):
                yield word, vector
            elif _was_cut(word):
                self.skipped["words that were cut within a character"] += 1
            else:
                self._skip_or_raise(
                    "words with invalid bytes",
                    f"Word {number:,} of {self.location} is not valid {self.word_encoding}. "
                    "If no word is UTF-8, pass --encoding",
                )

    def _skip_or_raise(self, reason: str, message: str) -> None:
        if not self.skip_bad:
            raise InputError(f"{message}; --skip-bad skips and counts {reason}.")
        self.skipped[reason] += 1

    def _miscounted(self, announced: int, found: int) -> InputError:
        return InputError(
            f"{self.location} announces {announced:,} words but has {found:,}. Fetch it again."
        )


def _starts_as_text(rows: bytes, dim: int) -> bool:
    """Say whether the first row of a word2vec file is a word, and then numbers written out."""
    first_row = rows.lstrip().partition(b"\n")[0]
    after_word = first_row.split()[1:]
    count = min(dim, _NUMBERS_CHECKED)
    if len(after_word) < count:
        return False
    last_fields = after_word[len(after_word) - count :]
    return all(_WRITTEN_NUMBER.fullmatch(text) for text in last_fields)


def _was_cut(word: str) -> bool:
    """word2vec's own program cuts a long word after so many bytes, even within a character."""
    before, after = _INVALID_BYTES.split(word, maxsplit=1)
    may_be_long = len(before) >= _SHORTEST_CUT or not before.isascii()
    return may_be_long and not after


def _first_lines(lines: Iterator[str]) -> list[str]:
    """Take the lines by which a text's layout is judged."""
    first_lines = []
    size = 0
    for line in lines:
        first_lines.append(line)
        size += len(line)
        if size >= _HEAD_BYTES and len(first_lines) >= _LAYOUT_LINES:
            break
    return first_lines


def _parse_row(layout: TextLayout, row: Row) -> VectorRow | None:
    """Return a row's word and its vector, or None if it is broken."""
    parts = layout.split(row)
    if parts is None:
        return None
    word, numbers, _ = parts
    if "," in "".join(numbers):  # Spreadsheets in many languages write decimal commas.
        numbers = [number.replace(",", ".") for number in numbers]
    try:
        with np.errstate(over="ignore"):  # The importer refuses what is not finite.
            return word, np.array(numbers, np.float32)
    except ValueError:
        return None
