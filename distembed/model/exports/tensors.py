"""The bare matrix, as a NumPy or safetensors file, with a list of its words beside it."""

import io
import json
from typing import IO

import numpy as np

from distembed.corpus.files.own_outputs import first_bytes
from distembed.corpus.files.text_files import lines_of
from distembed.errors import InputError
from distembed.model.exports.export import TARGET, Export, escaped_words, origin_of, vector_chunks
from distembed.model.imports.vector_tables import (
    NPY_MAGIC,
    TENSOR_NAME,
    WORDS_ENDING,
    is_matrix_file,
    read_matrix_header,
    side_file,
)
from distembed.model.model import Model
from distembed.store.location import Location

# A word has a line to itself, so of all white space it may keep only plain spaces.
_OTHER_THAN_SPACES = r"[^\S ]"


def _write_npy(model: Model, file: IO[bytes]) -> None:
    header = {"descr": "<f4", "fortran_order": False, "shape": (len(model), model.dim)}
    np.lib.format.write_array_header_1_0(file, header)
    for _, vectors in vector_chunks(model):
        file.write(vectors.astype("<f4").tobytes())


def _write_safetensors(model: Model, file: IO[bytes]) -> None:
    import safetensors.numpy

    metadata = {"distembed": json.dumps(origin_of(model))}
    file.write(safetensors.numpy.save({TENSOR_NAME: model.vectors}, metadata))


def _write_words(model: Model, file: IO[bytes]) -> None:
    for word in escaped_words(model.words, _OTHER_THAN_SPACES):
        file.write(f"{word}\n".encode())


def _is_npy(place: Location) -> bool:
    return first_bytes(place).startswith(NPY_MAGIC) and _is_matrix_with_words(place)


def _is_safetensors(place: Location) -> bool:
    return not first_bytes(place).startswith(NPY_MAGIC) and _is_matrix_with_words(place)


def _is_matrix_with_words(place: Location) -> bool:
    """A matrix or a word list alone could be anyone's. An export has a word for each row."""
    head = first_bytes(place)
    if not is_matrix_file(head):
        return False
    header = read_matrix_header(io.BytesIO(head), head)
    if header is None:
        return False
    try:
        word_count = sum(1 for _ in lines_of(side_file(place, WORDS_ENDING)))
    except InputError:
        return False
    return header.dtype == np.float32 and header.rows == word_count


def _is_word_list(place: Location) -> bool:
    """Either kind of matrix may own the list, since v.npy and v.safetensors share one."""
    if not place.name.endswith(WORDS_ENDING):
        return False
    for name in place.parent.children():
        sibling = place.parent / name
        if side_file(sibling, WORDS_ENDING) == place and _is_matrix_with_words(sibling):
            return True
    return False


NPY = Export(
    "vectors.npy",
    files={TARGET: _write_npy, WORDS_ENDING: _write_words},
    names=r"\.npy$",
    recognises=_is_npy,
    recognises_side_file=_is_word_list,
)
SAFETENSORS = Export(
    "vectors.safetensors",
    files={TARGET: _write_safetensors, WORDS_ENDING: _write_words},
    names=r"\.safetensors$",
    extra="safetensors",
    recognises=_is_safetensors,
    recognises_side_file=_is_word_list,
)
