"""The bare matrix, as NumPy's or a safetensors file, with a list of its words beside it."""

from typing import IO

import numpy as np

from distembed.exchange.export_files import Export, single_lines, vector_chunks
from distembed.model.model import Model


def _npy(model: Model, file: IO[bytes]) -> None:
    header = {"descr": "<f4", "fortran_order": False, "shape": (len(model), model.dim)}
    np.lib.format.write_array_header_1_0(file, header)
    file.writelines(rows.astype("<f4").tobytes() for _, rows in vector_chunks(model))


def _safetensors(model: Model, file: IO[bytes]) -> None:
    import safetensors.numpy

    file.write(safetensors.numpy.save({"embeddings": model.vectors}))


def _words(model: Model, file: IO[bytes]) -> None:
    file.writelines(f"{word}\n".encode() for word in single_lines(model.words, r"[^\S ]"))


NPY = Export("vectors.npy", {"": _npy, ".words.txt": _words}, names=r"\.npy$")
SAFETENSORS = Export(
    "vectors.safetensors",
    {"": _safetensors, ".words.txt": _words},
    r"\.safetensors$",
    extra="safetensors",
)
