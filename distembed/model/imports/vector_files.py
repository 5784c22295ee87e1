"""Reading other tools' vectors: word2vec's binary, and text from programs and spreadsheets."""

import csv
import itertools
import re
import statistics
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import IO, Any

import numpy as np

from distembed.corpus.files.archives import PARQUET_MAGIC, open_bytes
from distembed.corpus.files.containers import open_member
from distembed.corpus.files.text_files import BAD_BYTES_MARK, MARKING, open_text
from distembed.errors import InputError
from distembed.model.imports import vector_tables
from distembed.store.location import Location

VectorRow = tuple[str, np.ndarray]
Splitter = Callable[[str], list[str]]
_HEADER = re.compile(rb"(\d{1,12}) (\d{1,9}) *\r?\n")
_WRITTEN_OUT = re.compile(rb"[-+.\deEnaif]+")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?|-?inf|nan")
_PEEK_BYTES, _LONGEST_WORD_BYTES, _SHORTEST_CUT, _FIRST_LINES = 1 << 16, 4096, 48, 16
_TITLE_LINES = 6


@dataclass(frozen=True)
class VectorFile:
    """A file, or a `member` of an archive. Reading it counts what is `skipped`."""

    location: Location
    member: str | None
    encoding: str | None
    skip_bad: bool
    skipped: Counter[str] = field(default_factory=Counter)

    def open(self) -> AbstractContextManager[IO[bytes]]:
        return open_member(self.location, self.member)

    def head(self) -> bytes:
        with self.open() as stored, open_bytes(self.location, stored) as (stream, *_):
            return stream.read(_PEEK_BYTES)

    def entries(self) -> Iterator[VectorRow]:
        """Yield each word with its vector. The format is detected from the content."""
        if (head := self.head()).startswith(b"\x80"):
            raise InputError(
                f"{self.location} is a pickle, which can run code when it is opened. Load it in "
                "gensim, and import what save_word2vec_format writes."
            )
        if head.startswith(PARQUET_MAGIC):
            return self._parquet()
        if vector_tables.is_matrix_file(head):
            return self._matrix(head)
        header = _HEADER.match(head)
        binary = header and not _ends_in_numbers(head[header.end() :], min(int(header[2]), 8))
        return self._with_sound_words(self._binary(header) if header and binary else self._text())

    def counts(self) -> dict[str, int] | None:
        """Return the words' counts, if the file is a Parquet table that has them."""
        if not self.head().startswith(PARQUET_MAGIC):
            return None
        with self._open_parquet() as table:
            return vector_tables.parquet_counts(table)

    @contextmanager
    def _open_parquet(self) -> Iterator[Any]:
        with ExitStack() as stack:
            stored = stack.enter_context(self.open())
            file, compression, _ = stack.enter_context(open_bytes(self.location, stored))
            if compression or not file.seekable():
                file = stack.enter_context(vector_tables.seekable_copy(file))
            yield stack.enter_context(vector_tables.open_parquet(self.location, file))

    def _parquet(self) -> Iterator[VectorRow]:
        with self._open_parquet() as table:
            yield from vector_tables.parquet_rows(self.location, table)

    def _matrix(self, head: bytes) -> Iterator[VectorRow]:
        with self.open() as stored, open_bytes(self.location, stored) as (stream, *_):
            yield from vector_tables.matrix_rows(self.location, stream, head)

    def _with_sound_words(self, entries: Iterator[VectorRow]) -> Iterator[VectorRow]:
        """word2vec's own program cuts a long word after so many bytes, even within a character."""
        for number, (word, vector) in enumerate(entries, 1):
            start, mark, rest = word.partition(BAD_BYTES_MARK)
            if not mark:
                yield word, vector
            elif not rest and (len(start) >= _SHORTEST_CUT or not start.isascii()):
                self.skipped["words that were cut within a character"] += 1
            else:
                fault = (
                    f"Word {number:,} of {self.location} is not valid {self.encoding or 'utf-8'}."
                )
                self._refuse(
                    "words with invalid bytes", f"{fault} If no word is UTF-8, pass --encoding"
                )

    def _refuse(self, reason: str, message: str) -> None:
        if not self.skip_bad:
            raise InputError(f"{message}; --skip-bad skips and counts {reason}.")
        self.skipped[reason] += 1

    def _text(self) -> Iterator[VectorRow]:
        with (
            self.open() as stored,
            open_text(self.location, self.encoding, True, None, stored) as file,
        ):
            whole_lines = file.lines()
            header = next(whole_lines, "")
            if delimiter := vector_tables.header_delimiter(header):
                dim = header.count(delimiter)
                for number, fields in vector_tables.table_rows_of(whole_lines, delimiter):
                    yield from self._entry_of(fields, dim, number)
                return
            lines = (
                (number, line.rstrip(" \t\n,;"))
                for number, line in enumerate(itertools.chain([header], whole_lines), 1)
                if line.strip(" \t\n,;")
            )
            if not (first := list(itertools.islice(lines, _FIRST_LINES))):
                return
            promised, found = None, 0
            if sizes := re.fullmatch(r"\s*(\d{1,12})\s+(\d{1,9})", first[0][1]):
                (promised, dim), start = map(int, sizes.groups()), 1
                split: Splitter = partial(_at_spaces, dim)
            else:
                split, dim, start = _table_of([line for _, line in first])
            for number, line in itertools.chain(first[start:], lines):
                found += 1
                yield from self._entry_of(split(line), dim, number)
            if promised not in (None, found):
                raise self._miscounted(promised, found)

    def _entry_of(self, fields: list[str], dim: int, number: int) -> Iterator[VectorRow]:
        """Yield a line's word and vector, or nothing if it is broken and may be skipped."""
        if entry := _parsed(fields, dim):
            yield entry
        else:
            fault = f"Line {number:,} of {self.location} is not a word and {max(dim, 1)} numbers"
            self._refuse("broken lines", f"{fault}. Give a file of vectors")

    def _binary(self, header: re.Match[bytes]) -> Iterator[VectorRow]:
        promised, size = int(header[1]), 4 * int(header[2])
        with self.open() as stored, open_bytes(self.location, stored) as (stream, *_):
            stream.read(header.end())
            buffer, at = b"", 0
            for found in range(promised):
                if len(buffer) - at < size + _LONGEST_WORD_BYTES:
                    buffer, at = buffer[at:] + stream.read(max(1 << 20, min(size, 1 << 24))), 0
                space = buffer.find(b" ", at, at + _LONGEST_WORD_BYTES)
                if space < 0 or space + 1 + size > len(buffer):
                    raise self._miscounted(promised, found)
                word = buffer[at:space].lstrip(b"\n").decode(self.encoding or "utf-8", MARKING)
                yield word, np.frombuffer(buffer, "<f4", size // 4, space + 1)
                at = space + 1 + size
            if (buffer[at:] + stream.read(_PEEK_BYTES)).strip():
                raise InputError(
                    f"{self.location} goes on after its {promised:,} words. Fetch it again."
                )

    def _miscounted(self, promised: int | None, found: int) -> InputError:
        return InputError(
            f"{self.location} announces {promised:,} words but has {found:,}. Fetch it again."
        )


def _ends_in_numbers(text: bytes, count: int) -> bool:
    """Whether the first line has a word, and then at least `count` numbers written out."""
    fields = text.lstrip().partition(b"\n")[0].split()[1:]
    numbers = fields[max(0, len(fields) - count) :]
    return len(numbers) == count and all(map(_WRITTEN_OUT.fullmatch, numbers))


def _at_spaces(dim: int, line: str) -> list[str]:
    """A word may hold spaces, as some of GloVe's do."""
    return (
        re.sub(r"[ \t]+", " ", line).rsplit(" ", dim)
        if "\t" in line or "  " in line
        else line.rsplit(" ", dim)
    )


def _quoted(delimiter: str, line: str) -> list[str]:
    try:
        escape = "\\" if delimiter == " " else None  # As R's write.table has it.
        return next(csv.reader([line], delimiter=delimiter, escapechar=escape, strict=True))
    except csv.Error:
        return line.split(delimiter)


def _table_of(lines: list[str]) -> tuple[Splitter, int, int]:
    """Return how to split a line, the vectors' length, and how many lines are titles."""
    plain = partial(_at_spaces, -1)
    splitters: list[Splitter] = [
        plain,
        *(partial(_quoted, mark) for mark in ";,"),
    ]
    if all(line.startswith('"') for line in lines[-2:]):
        splitters[:0] = [partial(_quoted, mark) for mark in "\t "]

    def length(split: Splitter) -> int:
        return max(statistics.multimode(_numbers_in(split(line)) for line in lines))

    dim = length(split := max(splitters, key=length))
    rows = [split(line) for line in lines]
    start = _first_vector(rows[:_TITLE_LINES], dim)
    if _counts_up([row[0] for row in rows[start:]]) and {*map(len, rows[start:])} == {dim + 2}:
        return (lambda line: split(line)[1:]), dim, start  # R and pandas number their rows.
    return partial(_at_spaces, dim) if split is plain else split, dim, start


def _first_vector(rows: list[list[str]], dim: int) -> int:
    """Pass over titles and a header, whose columns pandas calls 0, 1, 2."""
    start = 0
    for at, row in enumerate(rows):
        named, numbers = row[0].lower() in ("", "word", "token", "term"), _numbers_in(row)
        if named and (_counts_up(row[-numbers:]) if numbers else len(row) > dim > 1):
            start = at + 1
    return next((at for at in range(start, len(rows)) if _numbers_in(rows[at])), 0)


def _counts_up(fields: list[str]) -> bool:
    return any(
        all(own.strip() == str(n) for n, own in enumerate(fields, first)) for first in (0, 1)
    )


def _numbers_in(fields: list[str]) -> int:
    return len([*itertools.takewhile(lambda own: _NUMBER.fullmatch(own.strip()), fields[:0:-1])])


def _parsed(fields: list[str], dim: int) -> VectorRow | None:
    if len(fields) != dim + 1 or dim < 1:
        return None
    numbers = (
        [own.replace(",", ".") for own in fields[1:]] if "," in "".join(fields[1:]) else fields[1:]
    )
    try:
        with np.errstate(over="ignore"):  # The importer refuses what is not finite.
            return fields[0], np.array(numbers, np.float32)
    except ValueError:
        return None
