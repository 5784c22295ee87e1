"""word2vec's text and binary files, and GloVe's text, which lacks the header.

These formats have no magic number, so they are recognised by the look of their first rows.
"""

import re
from typing import IO

import numpy as np

from distembed.corpus.files.own_outputs import first_bytes, first_lines
from distembed.model.exports.export import (
    TARGET,
    Export,
    escaped_words,
    vector_chunks,
    vector_lines,
)
from distembed.model.model import Model
from distembed.store.location import Location

# The first line gives the numbers of words and of dimensions.
_HEADER = re.compile(rb"(\d{1,12}) (\d{1,9})\n")
# A file is recognised by at most this many rows.
_ROWS_CHECKED = 20


def _write_text(model: Model, file: IO[bytes]) -> None:
    file.write(_header(model))
    _write_glove(model, file)


def _write_glove(model: Model, file: IO[bytes]) -> None:
    for word, numbers in zip(escaped_words(model.words), vector_lines(model, " "), strict=True):
        file.write(f"{word} {numbers}\n".encode())


def _write_binary(model: Model, file: IO[bytes]) -> None:
    words = escaped_words(model.words)
    file.write(_header(model))
    for rows, vectors in vector_chunks(model):
        for word, vector in zip(words[rows], vectors.astype("<f4"), strict=True):
            file.write(word.encode() + b" " + vector.tobytes() + b"\n")


def _header(model: Model) -> bytes:
    return f"{len(model)} {model.dim}\n".encode()


def _is_text(place: Location) -> bool:
    header = _HEADER.match(first_bytes(place))
    if not header:
        return False
    rows = [line.split() for line in first_lines(place, _ROWS_CHECKED)[1:]]
    # A graph's weighted edges, under their two sizes, are whole numbers throughout.
    only_integers = all(field.isdigit() for row in rows for field in row)
    return _are_vectors(rows, dim=int(header[2])) and not only_integers


def _is_glove(place: Location) -> bool:
    """Without a header, only our way of writing numbers tells vectors from a user's table."""
    rows = [line.split(" ") for line in first_lines(place, _ROWS_CHECKED)]
    if not rows:
        return False
    dim = len(rows[0]) - 1
    if dim < 2 or not _are_vectors(rows, dim):
        return False
    numbers = [number for row in rows for number in row[1:]]
    with np.errstate(over="ignore"):
        as_we_write = all(f"{float(np.float32(number)):.9g}" == number for number in numbers)
    has_long_fractions = any(re.search(r"\.\d{6}", number) for number in numbers)
    return as_we_write and has_long_fractions


def _are_vectors(rows: list[list[str]], dim: int) -> bool:
    """Say whether there are rows, and each is a word and `dim` numbers."""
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
    word_count, dim = map(int, header.groups())
    vector_bytes = 4 * dim
    # Check only the rows that are sure to lie within the head, even with long words.
    rows_in_head = max(1, len(head) // (2 * vector_bytes + 128))
    position = header.end()
    for _ in range(min(word_count, _ROWS_CHECKED, rows_in_head)):
        vector_start = head.find(b" ", position) + 1
        vector_end = vector_start + vector_bytes
        if head[vector_end : vector_end + 1] != b"\n":
            return False
        position = vector_end + 1
    # Lines of text can have the right lengths, but the bytes of floats are not all printable.
    has_unprintable_bytes = bool(re.search(rb"[^\n -~]", head[:position]))
    return has_unprintable_bytes and not _is_text(place)


TEXT = Export("word2vec.txt", files={TARGET: _write_text}, recognises=_is_text)
BINARY = Export(
    "word2vec.bin", files={TARGET: _write_binary}, names=r"\.bin$", recognises=_is_binary
)
GLOVE = Export("glove.txt", files={TARGET: _write_glove}, recognises=_is_glove)
