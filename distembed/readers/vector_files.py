"""Reading other tools' vectors: word2vec text or binary, and GloVe text."""

import itertools
import re
from collections.abc import Iterator

import numpy as np

from distembed.errors import InputError
from distembed.readers.archives import open_bytes
from distembed.readers.text_files import open_text
from distembed.store.location import Location

Entry = tuple[str, np.ndarray]
_HEADER = re.compile(rb"(\d{1,12}) (\d{1,9}) *\r?\n")
_NUMBER = re.compile(rb"[-+.\deEnaif]+")
_PEEK_BYTES = 1 << 16
_LONGEST_WORD_BYTES = 4096


def read_vector_file(location: Location, encoding: str | None) -> Iterator[Entry]:
    """Yield each word with its vector. The format is detected from the content."""
    with open_bytes(location) as (stream, *_):
        head = stream.read(_PEEK_BYTES)
    if head.startswith(b"\x80"):
        raise InputError(
            f"{location} is a pickle, which can run code when it is opened. Load it in gensim, and "
            "import what save_word2vec_format writes."
        )
    if head.startswith(b"\xba\x16\x4f\x2f"):
        raise InputError(f"{location} is a fastText model. Import its .vec file.")
    header = _HEADER.match(head)
    if header and not _ends_in_numbers(head[header.end() :], min(int(header[2]), 8)):
        return _binary(location, header, encoding or "utf-8")
    return _text(location, encoding)


def _ends_in_numbers(text: bytes, count: int) -> bool:
    """Whether the first line has a word, and then at least `count` numbers written out."""
    fields = text.lstrip().partition(b"\n")[0].split()[1:]
    numbers = fields[max(0, len(fields) - count) :]
    return len(numbers) == count and all(map(_NUMBER.fullmatch, numbers))


def _text(location: Location, encoding: str | None) -> Iterator[Entry]:
    with open_text(location, encoding) as file:
        lines = (
            (n, line.rstrip(" \t\n")) for n, line in enumerate(file.lines(), 1) if line.strip()
        )
        if not (first := next(lines, None)):
            return
        fields = first[1].split()
        if len(fields) == 2 and all(field.isdecimal() and len(field) < 13 for field in fields):
            promised, dim = map(int, fields)
        else:
            promised, dim, lines = None, len(fields) - 1, itertools.chain([first], lines)  # type: ignore[assignment]
        found = 0
        for found, (number, line) in enumerate(lines, 1):  # noqa: B007
            word, *numbers = line.replace("\t", " ").rsplit(" ", dim)
            try:
                with np.errstate(over="ignore"):  # The importer refuses what is not finite.
                    vector = np.array(numbers, np.float32)
            except ValueError:
                vector = np.empty(0, np.float32)
            if len(vector) != dim or dim < 1:
                raise InputError(
                    f"Line {number:,} of {location} is not a word and {max(dim, 1)} numbers. "
                    "Give a word2vec or GloVe file."
                )
            yield word, vector
        if promised not in (None, found):
            raise _miscounted(location, promised, found)


def _binary(location: Location, header: re.Match[bytes], encoding: str) -> Iterator[Entry]:
    promised, size = int(header[1]), 4 * int(header[2])
    with open_bytes(location) as (stream, *_):
        stream.read(header.end())
        buffer, at = b"", 0
        for found in range(promised):
            if len(buffer) - at < size + _LONGEST_WORD_BYTES:
                buffer, at = buffer[at:] + stream.read(max(1 << 20, min(size, 1 << 24))), 0
            space = buffer.find(b" ", at, at + _LONGEST_WORD_BYTES)
            if space < 0 or space + 1 + size > len(buffer):
                raise _miscounted(location, promised, found)
            try:
                word = buffer[at:space].lstrip(b"\n").decode(encoding)
            except UnicodeDecodeError:
                raise InputError(
                    f"Word {found + 1:,} of {location} is not valid {encoding}. Pass --encoding."
                ) from None
            yield word, np.frombuffer(buffer, "<f4", size // 4, space + 1)
            at = space + 1 + size


def _miscounted(location: Location, promised: int | None, found: int) -> InputError:
    return InputError(f"{location} announces {promised:,} words but has {found:,}. Fetch it again.")
