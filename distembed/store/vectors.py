"""The array of word vectors that every kind of model ends in."""

import numpy as np

from distembed.store.arrays import ChunkedArray
from distembed.store.location import Location

CHUNK_ROWS = 8192


def plan_vectors(stage: Location, words: int, dim: int) -> ChunkedArray:
    rows = -(-words // -(-words // CHUNK_ROWS))
    return ChunkedArray.plan(
        stage / "vectors", (words, dim), (rows, dim), dimensions=("word", "dimension")
    )


def create_vectors(stage: Location, words: int, dim: int) -> ChunkedArray:
    (vectors := plan_vectors(stage, words, dim)).write_metadata()
    return vectors


def write_whole_vectors(stage: Location, values: np.ndarray) -> None:
    vectors = create_vectors(stage, *values.shape)
    for index in vectors.indices():
        vectors.write_chunk(values[vectors.extent(*index)], *index)
