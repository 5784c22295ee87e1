"""A folder for TensorBoard's projector: the vectors, their labels, and a file that names both."""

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


def _write_vectors(model: Model, file: IO[bytes]) -> None:
    for line in vector_lines(model, "\t"):
        file.write(f"{line}\n".encode())


def _write_labels(model: Model, file: IO[bytes]) -> None:
    """Write each word with its count; or with its rank, if the counts are only estimates."""
    if model.internal.has_estimated_counts:
        title = "rank"
        numbers = list(range(1, len(model) + 1))
    else:
        title = "count"
        numbers = model.counts.tolist()
    file.write(f"word\t{title}\n".encode())
    for word, number in zip(model.words, numbers, strict=True):
        file.write(f"{_label(word)}\t{number}\n".encode())


def _label(word: str) -> str:
    """Make a word safe for a table that the projector reads, which knows no quoting."""
    label = re.sub(r"\s", " ", word).strip()
    if label.startswith('"'):
        return f"'{label}"  # A spreadsheet would join rows up to the next quote.
    return as_cell(label)


def _write_config(_model: Model, file: IO[bytes]) -> None:
    file.write(_CONFIG)


def _is_projector_folder(folder: Location) -> bool:
    header = first_lines(folder / PROJECTOR_LABELS, 1)
    has_our_header = header in (["word\tcount"], ["word\trank"])
    return has_our_header and first_bytes(folder / PROJECTOR_CONFIG) == _CONFIG


PROJECTOR = Export(
    "projector",
    files={
        PROJECTOR_VECTORS: _write_vectors,
        PROJECTOR_LABELS: _write_labels,
        PROJECTOR_CONFIG: _write_config,
    },
    recognises=_is_projector_folder,
)
