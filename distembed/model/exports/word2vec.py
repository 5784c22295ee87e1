"""word2vec's text and binary files, and GloVe's text, which lacks the header."""

import re
from functools import partial
from typing import IO

import numpy as np

from distembed.corpus.files.own_outputs import first_bytes, first_lines
from distembed.model.exports.export import Export, single_lines, vector_chunks, vector_lines
from distembed.model.model import Model
from distembed.store.location import Location

_HEADER = re.compile(rb"(\d{1,12}) (\d{1,9})\n")
_ROWS_CHECKED = 20


def _text(model: Model, file: IO[bytes], header: bool) -> None:
    file.write(_header(model) if header else b"")
    for word, numbers in zip(single_lines(model.words), vector_lines(model, " "), strict=True):
        file.write(f"{word} {numbers}\n".encode())


def _binary(model: Model, file: IO[bytes]) -> None:
    words = single_lines(model.words)
    file.write(_header(model))
    for span, rows in vector_chunks(model):
        for word, row in zip(words[span], rows.astype("<f4"), strict=True):
            file.write(word.encode() + b" " + row.tobytes() + b"\n")


def _header(model: Model) -> bytes:
    return f"{len(model)} {model.dim}\n".encode()


def _is_text(place: Location) -> bool:
    header = _HEADER.match(first_bytes(place))
    if not header:
        return False
    rows = [line.split() for line in first_lines(place, _ROWS_CHECKED)[1:]]
    # A graph's weighted edges, under their two sizes, are whole numbers throughout.
    only_integers = all(field.isdigit() for row in rows for field in row)
    return _are_vectors(rows, int(header[2])) and not only_integers


def _is_glove(place: Location) -> bool:
    """Without a header, only our way of writing numbers tells vectors from a user's table."""
    rows = [line.split(" ") for line in first_lines(place, _ROWS_CHECKED)]
    if not rows or len(rows[0]) < 3 or not _are_vectors(rows, len(rows[0]) - 1):
        return False
    numbers = [number for row in rows for number in row[1:]]
    with np.errstate(over="ignore"):
        as_we_write = all(f"{float(np.float32(number)):.9g}" == number for number in numbers)
    has_long_fractions = any(re.search(r"\.\d{6}", number) for number in numbers)
    return as_we_write and has_long_fractions


def _are_vectors(rows: list[list[str]], dim: int) -> bool:
    if {len(row) for row in rows} != {dim + 1}:
        return False
    try:
        np.array([row[1:] for row in rows], np.float64)
    except ValueError:
        return False
    return True


def _is_binary(place: Location) -> bool:
    head = first_bytes(place)
    header = _HEADER.match(head)
    if not header:
        return False
    count, dim = map(int, header.groups())
    rows = min(count, _ROWS_CHECKED, len(head) // (8 * dim + 128) or 1)
    at = header.end()
    for _ in range(rows):
        row_end = head.find(b" ", at) + 1 + 4 * dim
        if head[row_end : row_end + 1] != b"\n":
            return False
        at = row_end + 1
    # Lines of text can have the right lengths, but the bytes of floats are not all printable.
    return bool(re.search(rb"[^\n -~]", head[:at])) and not _is_text(place)


TEXT = Export("word2vec.txt", {"": partial(_text, header=True)}, recognises=_is_text)
BINARY = Export("word2vec.bin", {"": _binary}, names=r"\.bin$", recognises=_is_binary)
GLOVE = Export("glove.txt", {"": partial(_text, header=False)}, recognises=_is_glove)
