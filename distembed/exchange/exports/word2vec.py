"""word2vec's text and binary files, and GloVe's text, which lacks the header."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import IO

from distembed.errors import InputError
from distembed.exchange.export_files import Export, vector_chunks, vector_lines
from distembed.model.model import Model


def _text(model: Model, file: IO[bytes], header: bool) -> None:
    file.write(_header(model) if header else b"")
    for word, numbers in zip(_without_spaces(model.words), vector_lines(model, " "), strict=True):
        file.write(f"{word} {numbers}\n".encode())


def _binary(model: Model, file: IO[bytes]) -> None:
    words = _without_spaces(model.words)
    file.write(_header(model))
    for span, rows in vector_chunks(model):
        for word, row in zip(words[span], rows.astype("<f4"), strict=True):
            file.write(word.encode() + b" " + row.tobytes() + b"\n")


def _without_spaces(words: Sequence[str]) -> list[str]:
    """White space ends a word in these formats, so it becomes an underscore."""
    escaped = [re.sub(r"\s", "_", word) for word in words]
    [(word, uses)] = Counter(escaped).most_common(1)
    if uses > 1:
        raise InputError(
            f"This format has no room for spaces, and {uses} words would become {word!r}. "
            "Use --format parquet or gensim."
        )
    return escaped


def _header(model: Model) -> bytes:
    return f"{len(model)} {model.dim}\n".encode()


TEXT = Export("word2vec.txt", {"": partial(_text, header=True)})
BINARY = Export("word2vec.bin", {"": _binary})
GLOVE = Export("glove.txt", {"": partial(_text, header=False)})
