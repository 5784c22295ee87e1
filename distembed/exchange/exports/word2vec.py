"""word2vec's text and binary files, and GloVe's text, which lacks the header."""

from functools import partial
from typing import IO

from distembed.exchange.export_files import Export, single_lines, vector_chunks, vector_lines
from distembed.model.model import Model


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


TEXT = Export("word2vec.txt", {"": partial(_text, header=True)}, names="")
BINARY = Export("word2vec.bin", {"": _binary}, names=r"\.bin$")
GLOVE = Export("glove.txt", {"": partial(_text, header=False)})
