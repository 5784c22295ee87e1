"""A folder for TensorBoard's projector."""

from typing import IO

from distembed.exchange.export_files import Export, spreadsheet_text, vector_lines
from distembed.model.model import Model


def _vectors(model: Model, file: IO[bytes]) -> None:
    file.writelines(f"{numbers}\n".encode() for numbers in vector_lines(model, "\t"))


def _metadata(model: Model, file: IO[bytes]) -> None:
    title, numbers = "count", model.counts.tolist()
    if model._has_estimated_counts:
        title, numbers = "rank", range(1, len(model) + 1)
    file.write(f"word\t{title}\n".encode())
    for word, number in zip(model.words, numbers, strict=True):
        file.write(f"{spreadsheet_text(word)}\t{number}\n".encode())


def _config(_model: Model, file: IO[bytes]) -> None:
    file.write(b'embeddings {\n  tensor_name: "words"\n  tensor_path: "vectors.tsv"\n')
    file.write(b'  metadata_path: "metadata.tsv"\n}\n')


PROJECTOR = Export(
    "projector",
    {"vectors.tsv": _vectors, "metadata.tsv": _metadata, "projector_config.pbtxt": _config},
)
