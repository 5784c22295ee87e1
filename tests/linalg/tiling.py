"""Cutting small dense matrices as awkwardly as large sparse ones are."""

import numpy as np
import scipy.sparse
from hypothesis import strategies as st

from distembed.linalg.sparse_block import SparseBlock
from distembed.store.tiles import Strips, Tile


def cuts(size):
    inner_edges = st.sets(st.integers(1, size - 1), max_size=4)
    return inner_edges.map(lambda edges: Strips((0, *sorted(edges), size)))


def tiled(matrix, columns, rows=None):
    rows = rows or Strips.regular(len(matrix), 7)
    tiles = [[_tile(matrix[strip, span]) for span in columns] for strip in rows]
    return SparseBlock(rows, columns, tiles, matrix.dtype)


def _tile(values):
    sparse = scipy.sparse.csr_array(values)
    return Tile(sparse.data, sparse.indices.astype(np.uint16), sparse.indptr.astype(np.int32))
