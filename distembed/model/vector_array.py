"""The array of word vectors that every kind of model ends in."""

import numpy as np

from distembed.store.arrays import ChunkedArray
from distembed.store.location import Location

CHUNK_ROWS = 8192


def create_vectors(stage: Location, words: int, dim: int) -> ChunkedArray:
    chunks = -(-words // CHUNK_ROWS)
    return ChunkedArray.create(stage / "vectors", (words, dim), (-(-words // chunks), dim))


def write_whole_vectors(stage: Location, values: np.ndarray) -> None:
    vectors = create_vectors(stage, *values.shape)
    for index in vectors.indices():
        vectors.write_chunk(values[vectors.extent(*index)], *index)
