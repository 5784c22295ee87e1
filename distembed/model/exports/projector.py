"""A folder for TensorBoard's projector."""

import re
from typing import IO

from distembed.corpus.files.own_outputs import first_bytes, first_lines
from distembed.corpus.lists.spreadsheets import as_cell
from distembed.model.exports.export import Export, vector_lines
from distembed.model.imports.vector_tables import (
    PROJECTOR_CONFIG,
    PROJECTOR_LABELS,
    PROJECTOR_VECTORS,
)
from distembed.model.model import Model
from distembed.store.location import Location

_CONFIG = (
    "embeddings {\n"
    '  tensor_name: "words"\n'
    f'  tensor_path: "{PROJECTOR_VECTORS}"\n'
    f'  metadata_path: "{PROJECTOR_LABELS}"\n'
    "}\n"
).encode()


def _vectors(model: Model, file: IO[bytes]) -> None:
    file.writelines(f"{numbers}\n".encode() for numbers in vector_lines(model, "\t"))


def _metadata(model: Model, file: IO[bytes]) -> None:
    title, numbers = "count", model.counts.tolist()
    if model.internal.has_estimated_counts:
        title, numbers = "rank", range(1, len(model) + 1)
    file.write(f"word\t{title}\n".encode())
    for word, number in zip(model.words, numbers, strict=True):
        file.write(f"{_label(word)}\t{number}\n".encode())


def _label(word: str) -> str:
    """The projector knows no quoting, and a spreadsheet would join rows at a quote."""
    label = re.sub(r"\s", " ", word).strip()
    return f"'{label}" if label.startswith('"') else as_cell(label)


def _config(_model: Model, file: IO[bytes]) -> None:
    file.write(_CONFIG)


def _recognises(folder: Location) -> bool:
    header = first_lines(folder / PROJECTOR_LABELS, 1)
    has_our_header = header in (["word\tcount"], ["word\trank"])
    return has_our_header and first_bytes(folder / PROJECTOR_CONFIG) == _CONFIG


PROJECTOR = Export(
    "projector",
    {PROJECTOR_VECTORS: _vectors, PROJECTOR_LABELS: _metadata, PROJECTOR_CONFIG: _config},
    recognises=_recognises,
)
