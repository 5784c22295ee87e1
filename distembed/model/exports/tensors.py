"""The bare matrix, as NumPy's or a safetensors file, with a list of its words beside it."""

import io
import json
from functools import partial
from typing import IO

import numpy as np

from distembed.corpus.files.own_outputs import first_bytes
from distembed.errors import InputError
from distembed.model.exports.export import Export, origin_of, single_lines, vector_chunks
from distembed.model.imports.vector_tables import (
    NPY_MAGIC,
    TENSOR_NAME,
    WORDS_ENDING,
    is_matrix_file,
    lines_of,
    read_matrix_header,
    side_file,
)
from distembed.model.model import Model
from distembed.store.location import Location


def _npy(model: Model, file: IO[bytes]) -> None:
    header = {"descr": "<f4", "fortran_order": False, "shape": (len(model), model.dim)}
    np.lib.format.write_array_header_1_0(file, header)
    file.writelines(rows.astype("<f4").tobytes() for _, rows in vector_chunks(model))


def _safetensors(model: Model, file: IO[bytes]) -> None:
    import safetensors.numpy

    metadata = {"distembed": json.dumps(origin_of(model))}
    file.write(safetensors.numpy.save({TENSOR_NAME: model.vectors}, metadata))


def _words(model: Model, file: IO[bytes]) -> None:
    file.writelines(f"{word}\n".encode() for word in single_lines(model.words, r"[^\S ]"))


def _has_its_words(place: Location) -> bool:
    """A matrix or a word list alone could be anyone's. An export has a word for each row."""
    head = first_bytes(place)
    header = read_matrix_header(io.BytesIO(head), head) if is_matrix_file(head) else None
    if header is None:
        return False
    shape, dtype = header
    try:
        words = sum(1 for _ in lines_of(side_file(place, WORDS_ENDING)))
    except InputError:
        return False
    return dtype == np.float32 and shape[0] == words


def _recognises(place: Location, as_npy: bool) -> bool:
    return first_bytes(place).startswith(NPY_MAGIC) == as_npy and _has_its_words(place)


def _is_word_list(place: Location) -> bool:
    """Either kind of matrix may own the list, since v.npy and v.safetensors share one."""
    if not place.name.endswith(WORDS_ENDING):
        return False
    siblings = (place.parent / name for name in place.parent.children())
    return any(
        side_file(sibling, WORDS_ENDING) == place and _has_its_words(sibling)
        for sibling in siblings
    )


NPY = Export(
    "vectors.npy",
    {"": _npy, WORDS_ENDING: _words},
    names=r"\.npy$",
    recognises=partial(_recognises, as_npy=True),
    recognises_side_file=_is_word_list,
)
SAFETENSORS = Export(
    "vectors.safetensors",
    {"": _safetensors, WORDS_ENDING: _words},
    names=r"\.safetensors$",
    extra="safetensors",
    recognises=partial(_recognises, as_npy=False),
    recognises_side_file=_is_word_list,
)
