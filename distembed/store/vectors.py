"""The array of word vectors that every kind of model ends in."""

import math

import numpy as np

from distembed.store.arrays import ChunkedArray
from distembed.store.location import Location

# The most words in a chunk. Looking up one word reads one chunk.
CHUNK_ROWS = 8192


def plan_vectors(stage: Location, words: int, dim: int) -> ChunkedArray:
    """Describe a stage's float32 array of shape (words, dim), in chunks of equal size."""
    chunk_count = max(1, math.ceil(words / CHUNK_ROWS))
    chunk_rows = math.ceil(words / chunk_count)
    return ChunkedArray.plan(
        stage / "vectors", (words, dim), (chunk_rows, dim), dimensions=("word", "dimension")
    )


def create_vectors(stage: Location, words: int, dim: int) -> ChunkedArray:
    """Write the array's metadata, and leave its chunks to the caller."""
    vectors = plan_vectors(stage, words, dim)
    vectors.write_metadata()
    return vectors


def write_whole_vectors(stage: Location, values: np.ndarray) -> None:
    """Store vectors of shape (words, dim) that are in memory."""
    words, dim = values.shape
    create_vectors(stage, words, dim).write(values)
