"""A sparse chunk, alone and in a Dask array, gives what the dense array gives."""

import pickle

import dask.array
import numpy as np
import pytest
from dask.sizeof import sizeof
from hypothesis import given
from hypothesis import strategies as st

from distembed.linalg.sparse_block import SparseBlock
from distembed.runtime.collections import array_of
from distembed.store.tiles import Strips
from tests.linalg.tiling import cuts, tiled

VECTOR = np.arange(17.0)
OPERATIONS = {
    "whole": lambda a: a,
    "rectangle": lambda a: a[2:19, 5:12],
    "steps": lambda a: a[::-3, 1::2],
    "nothing": lambda a: a[5:5],
    "row": lambda a: a[-2],
    "column": lambda a: a[:, 3],
    "entry": lambda a: a[4, 9],
    "some rows": lambda a: a[[20, 1, 1, 8]],
    "some columns": lambda a: a[:, [16, 0, 7]],
    "marked rows": lambda a: a[np.arange(23) % 3 == 0],
    "transposed": lambda a: a.T[3:9],
    "sum": lambda a: a.sum(),
    "row sums": lambda a: a.sum(axis=1),
    "column sums": lambda a: a.sum(axis=0, keepdims=True),
    "mean": lambda a: a.mean(axis=0),
    "deviation": lambda a: a.std(axis=1),
    "largest": lambda a: a.max(axis=1),
    "least": lambda a: a.min(),
    "where largest": lambda a: a.argmax(axis=1),
    "non-zeros": lambda a: (a > 0).sum(axis=1),
    "logarithm": lambda a: np.log1p(a),
    "plus one": lambda a: a + 1,
    "squared": lambda a: a * a,
    "by column": lambda a: a * VECTOR,
    "shares": lambda a: a / (a.sum(axis=1, keepdims=True) + 1),
    "converted": lambda a: a.astype(np.float32) / 2,
    "times a vector": lambda a: a @ VECTOR,
    "dot": lambda a: a.dot(np.outer(VECTOR, [1, 2])),
    "gram": lambda a: a @ a.T,
    "stacked": lambda a: np.concatenate([a, a[:4]]),
    "chosen": lambda a: np.where(a > 3, a, -1),
    "flat": lambda a: a.ravel(),
}


def counts(seed):
    generator = np.random.default_rng(seed)
    return generator.integers(1, 300, (23, 17)) * (generator.random((23, 17)) < 0.3)


def assert_same(found, expected, name):
    assert np.shape(found) == np.shape(expected), name
    assert found.dtype == expected.dtype, name
    np.testing.assert_allclose(np.asarray(found), expected, rtol=1e-6, err_msg=name)


@pytest.mark.slow
@given(cuts(23), cuts(17), st.integers(0, 99))
def test_a_block_acts_as_the_dense_array(rows, columns, seed):
    dense = counts(seed)
    block = pickle.loads(pickle.dumps(tiled(dense, columns, rows)))
    for name, operation in OPERATIONS.items():
        assert_same(operation(block), operation(dense), name)


@pytest.mark.parametrize("name", OPERATIONS)
@pytest.mark.parametrize("chunks", [None, (6, 5)])
def test_a_dask_array_of_blocks_acts_as_the_dense_array(name, chunks):
    dense = counts(0)
    rows = Strips((0, 1, 12, 23))
    array = array_of(
        "rows",
        tiled,
        lambda chunk, _: [dense[rows[chunk]], Strips((0, 4, 17))],
        (rows.widths, (17,)),
        meta=SparseBlock.empty(np.int64),
    )
    result = OPERATIONS[name](array.rechunk(chunks) if chunks else array)
    assert isinstance(result, dask.array.Array)
    assert_same(result.compute(scheduler="sync"), OPERATIONS[name](dense), name)


def test_what_leaves_zeros_as_they_are_stays_sparse():
    wide = np.zeros((23, 50_000), np.int64)
    wide[:, :17] = counts(0)
    block = tiled(wide, Strips.regular(50_000, 10_000))
    for result in (block[1:], block.T, np.log1p(block), block * 2, block > 5, block[[1, 2]]):
        assert isinstance(result, SparseBlock)
        assert result.nnz <= np.count_nonzero(wide)
    assert block.nbytes <= sizeof(block) < wide.nbytes / 100


def test_narrow_stored_values_do_not_overflow():
    narrow = tiled(np.full((3, 4), 200, np.uint8), Strips((0, 4)))
    block = SparseBlock(narrow.rows, narrow.columns, narrow.tiles, np.int64)
    assert (block * block).toarray().tolist() == [[40_000] * 4] * 3
    assert (block @ block.T)[0, 0] == 160_000


@given(cuts(17), st.integers(0, 99))
def test_joining_tiles_keeps_the_entries(columns, seed):
    dense = counts(seed).astype(np.float32)
    joined = tiled(dense, columns).coarsened(Strips((0, 17)))
    assert len(joined.columns) == 1
    assert np.array_equal(joined.toarray(), dense)
