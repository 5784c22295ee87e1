"""Reading a file of vectors, whose format is told from its content."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import IO, Any

import numpy as np

from distembed.corpus.files.compression import PARQUET_MAGIC, open_bytes
from distembed.corpus.files.containers import open_member
from distembed.corpus.files.text_files import open_text
from distembed.errors import InputError
from distembed.model.imports import vector_tables
from distembed.model.imports.text_layout import guess_layout
from distembed.model.imports.vector_tables import VectorRow
from distembed.store.location import Location

PICKLE_MAGIC = b"\x80"
# The first line of a word2vec file gives the numbers of words and of dimensions.
_WORD2VEC_HEADER = re.compile(rb"(\d{1,12}) (\d{1,9}) *\r?\n")
# The characters of a number that is written out, which may be nan or inf.
_WRITTEN_NUMBER = re.compile(rb"[-+.\deEnaif]+")
# A word2vec file is text if its first row ends in this many such numbers, or in all that it has.
_NUMBERS_CHECKED = 8
# A file's format is told from this many bytes, and the layout of a text from this many lines.
_HEAD_BYTES = 1 << 16
_LAYOUT_LINES = 16
# What spreadsheets and programs leave at the end of a line.
_TRAILING = " \t\n,;"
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
        """Return the words' counts, if the file is a Parquet table that has them."""
        if not self.head().startswith(PARQUET_MAGIC):
            return None
        with self._open_parquet() as table:
            return vector_tables.parquet_counts(table)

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
        with ExitStack() as stack:
            stored = stack.enter_context(open_member(self.location, self.member))
            file, compression, _ = stack.enter_context(open_bytes(self.location, stored))
            if compression or not file.seekable():
                file = stack.enter_context(vector_tables.seekable_copy(file))
            yield stack.enter_context(vector_tables.open_parquet(self.location, file))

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

    def _read_text(self) -> Iterator[VectorRow]:
        with (
            open_member(self.location, self.member) as stored,
            open_text(self.location, self.encoding, stored=stored) as file,
        ):
            lines = file.lines("surrogateescape")
            first_line = next(lines, "")
            delimiter = vector_tables.header_delimiter(first_line)
            if delimiter:
                rows = vector_tables.table_rows_of(lines, delimiter)
                yield from self._parse_rows(rows, dim=first_line.count(delimiter))
            else:
                yield from self._read_any_layout(itertools.chain([first_line], lines))

    def _read_any_layout(self, lines: Iterable[str]) -> Iterator[VectorRow]:
        """Read text that another program or a spreadsheet wrote."""
        numbered_lines = _numbered_lines(lines)
        first_lines = list(itertools.islice(numbered_lines, _LAYOUT_LINES))
        if not first_lines:
            return
        layout = guess_layout([line for _, line in first_lines])
        row_count = 0
        for number, line in itertools.chain(first_lines[layout.title_lines :], numbered_lines):
            row_count += 1
            yield from self._parse_rows([(number, layout.split(line))], layout.dim)
        if layout.word_count is not None and layout.word_count != row_count:
            raise self._miscounted(layout.word_count, row_count)

    def _parse_rows(self, rows: Iterable[tuple[int, list[str]]], dim: int) -> Iterator[VectorRow]:
        """Yield the word and vector of each row, given as its line's number and its fields."""
        for number, fields in rows:
            entry = _parse_fields(fields, dim)
            if entry:
                yield entry
            else:
                self._skip_or_raise(
                    "broken lines",
                    f"Line {number:,} of {self.location} is not a word and {max(dim, 1)} numbers. "
                    "Give a file of vectors",
                )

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


def _numbered_lines(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Yield the lines that are not blank, each with its number and without trailing separators."""
    for number, line in enumerate(lines, 1):
        stripped = line.rstrip(_TRAILING)
        if stripped:
            yield number, stripped


def _parse_fields(fields: list[str], dim: int) -> VectorRow | None:
    """Return a word and its vector, or None unless the fields are a word and `dim` numbers."""
    if len(fields) != dim + 1 or dim < 1:
        return None
    numbers = fields[1:]
    if "," in "".join(numbers):  # Spreadsheets in many languages write decimal commas.
        numbers = [number.replace(",", ".") for number in numbers]
    try:
        with np.errstate(over="ignore"):  # The importer refuses what is not finite.
            return fields[0], np.array(numbers, np.float32)
    except ValueError:
        return None
