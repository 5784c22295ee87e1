"""Both engines take delayed values, arrays and bags, and run their tasks alike."""

import gc
import operator
import time
import uuid
import weakref
from dataclasses import replace
from functools import partial

import dask.array
import dask.bag
import numpy as np
import pytest
from threadpoolctl import threadpool_info

from distembed.errors import WorkerError
from distembed.runtime.graphs import Call, task, tasks
from distembed.store.location import Location
from tests.engines import open_work

MATRIX = np.arange(24.0).reshape(6, 4)


@pytest.fixture(params=["local", "cluster"])
def ctx(request, tmp_path):
    place = {"workers": 2}
    if request.param == "cluster":
        place = {"scheduler": request.getfixturevalue("scheduler")}
    with open_work(tmp_path, **place) as context:
        yield context


def matrix():
    return dask.array.from_array(MATRIX, chunks=(2, 4))


def mapped(name, function, array, **keywords):
    return array.map_blocks(Call(name, function), meta=np.empty((0, 0)), **keywords)


def column_sums(array, function=np.sum):
    call = Call("sum", function)
    return dask.array.reduction(array, call, call, axis=0, dtype=float, meta=np.empty(0))


def test_any_mix_of_collections_is_computed(ctx):
    def shift(chunk, step, block_id=None):
        return chunk + step * block_id[0]

    shifted = mapped("shift", shift, matrix(), step=10)
    numbers = dask.bag.from_sequence(range(7), npartitions=3).map(Call("negate", operator.neg))
    total = numbers.fold(Call("add", operator.add))
    found = ctx.compute(shifted, column_sums(matrix()), numbers, total, task("pair", divmod, 7, 2))
    assert np.array_equal(found[0], MATRIX + 10 * (np.arange(6)[:, None] // 2))
    assert np.array_equal(found[1], MATRIX.sum(axis=0))
    assert found[2:] == [[0, -1, -2, -3, -4, -5, -6], -21, (3, 1)]
    assert ctx.progress.done == ctx.progress.planned > 0
    assert ctx.compute() == ctx.persist() == []


def test_what_is_persisted_is_not_computed_again(ctx, tmp_path):
    def noted(value):
        (tmp_path / f"call-{uuid.uuid4().hex}").touch()
        return value

    original = mapped("note", noted, matrix())
    numbers = dask.bag.from_sequence(range(4), npartitions=2).map_partitions(Call("note", noted))
    array, bag, value = ctx.persist(original, numbers, task("note", noted, (len, "a tuple")))
    chunks = array.to_delayed(optimize_graph=False).ravel()
    difference = dask.array.blockwise(
        Call("subtract", np.subtract), "ij", array, "ij", original, "ij", meta=np.empty((0, 0))
    )
    assert np.array_equal(ctx.compute(array)[0], MATRIX)
    assert np.array_equal(ctx.compute(array.blocks[1])[0], MATRIX[2:4])
    assert ctx.compute(*tasks("sum", np.sum, zip(chunks))) == [28, 92, 156]
    assert not ctx.compute(difference)[0].any()
    assert ctx.compute(bag.sum(), task("last", operator.getitem, value, 1)) == [6, "a tuple"]
    assert ctx.compute(*ctx.persist(value)) == [(len, "a tuple")]
    assert len(list(tmp_path.glob("call-*"))) == 3 + 2 + 1


def test_no_task_is_still_writing_once_a_failure_is_raised(ctx, tmp_path):
    def write_or_fail(fail):
        if fail:
            while not (tmp_path / "started").exists():
                time.sleep(0.01)
            raise ValueError("It failed")
        (tmp_path / "started").touch()
        time.sleep(1)
        (tmp_path / "written").touch()

    with pytest.raises(ValueError, match="It failed"):
        ctx.compute(*tasks("write", write_or_fail, [(False,), (True,)]))
    assert (tmp_path / "written").exists()


def test_persisted_results_go_with_their_collection(tmp_path):
    gc.disable()
    try:
        with open_work(tmp_path) as ctx:
            [array] = ctx.persist(mapped("copy", np.copy, matrix()))
            first = array.to_delayed(optimize_graph=False)[0, 0]
            [reference, _] = ctx.compute(task("refer", weakref.ref, first), array)
            assert reference() is not None
            del array, first
            assert reference() is None
    finally:
        gc.enable()


def test_tasks_of_collections_have_one_blas_thread_and_aligned_arrays(ctx):
    def misaligned(chunk):
        return np.frombuffer(b" " + chunk.tobytes(), chunk.dtype, offset=1).reshape(chunk.shape)

    def checked_sum(chunk, axis, keepdims):
        pools = [pool for pool in threadpool_info() if pool["user_api"] == "blas"]
        assert max(pool["num_threads"] for pool in pools) == 1
        assert chunk.flags.aligned
        return chunk.sum(axis=axis, keepdims=keepdims)

    sums = column_sums(mapped("misalign", misaligned, matrix()), checked_sum)
    assert np.array_equal(ctx.compute(sums)[0], MATRIX.sum(axis=0))


@pytest.mark.parametrize(
    "collection",
    [
        lambda: mapped("copy", np.copy, matrix()),
        lambda: dask.array.from_array(MATRIX, name=False).sum(),
        lambda: dask.bag.from_sequence(range(4)).map(partial(Call("add", operator.add), 1)),
    ],
)
def test_no_task_runs_on_a_worker_that_is_not_admitted(scheduler, tmp_path, collection):
    with open_work(tmp_path, scheduler=scheduler) as ctx:
        admission = ctx.engine._admission
        ctx.engine.require_shared(Location.of(tmp_path / "missing"))
        with pytest.raises(WorkerError, match="On worker .* cannot see"):
            ctx.persist(collection())
        ctx.engine._admission = replace(admission, version="0.0.0")
        with pytest.raises(WorkerError, match="On worker .* Install 0.0.0"):
            ctx.persist(collection())
