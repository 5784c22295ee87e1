import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import threadpool_info, threadpool_limits

from distembed.runtime.blas import one_blas_thread
from distembed.runtime.collections import array_of, hold_rows
from distembed.runtime.engine import RunSettings
from distembed.runtime.graphs import ByTarget, Call, shuffle, task, tasks, tree
from distembed.runtime.memory import Allowance
from distembed.store.location import Location
from distembed.store.tiles import Tile
from tests.engines import open_work


def blas_threads():
    return max(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")


def joined(_target, pieces):
    return "".join(pieces)


def sources(count, targets):
    return tasks(
        "send",
        lambda n: ByTarget({t: f"{n}>{t} " for t in targets if (n + t) % 3}),
        zip(range(count)),
    )


@given(st.integers(1, 40), st.sets(st.integers(0, 30), min_size=1), st.integers(2, 5))
def test_a_shuffle_delivers_every_piece_in_order(tmp_path_factory, count, targets, fan_in):
    targets = sorted(targets)
    found = shuffle("test", sources(count, targets), targets, joined, fan_in)
    assert max(map(len, found)) <= fan_in
    with open_work(tmp_path_factory.getbasetemp(), workers=1) as ctx:
        texts = ctx.compute(*tasks("take", lambda own: "".join(filter(None, own)), zip(found)))
    assert texts == ["".join(f"{n}>{t} " for n in range(count) if (n + t) % 3) for t in targets]


def test_a_shuffle_is_not_quadratic():
    found = shuffle("test", sources(256, range(256)), range(256), joined)
    assert len(found[0][0].dask) < 256 * 256 / 7


@given(st.integers(1, 70), st.integers(2, 9))
def test_a_tree_keeps_the_order(count, fan_in):
    total = tree("join", "".join, tasks("name", "{} ".format, zip(range(count))), fan_in)
    assert total.compute(scheduler="sync").split() == [*map(str, range(count))]


def test_results_beyond_the_allowance_wait_on_disk(tmp_path):
    def total(parts):
        return sum(part.sum() for part in parts)

    parts = tasks("make", np.full, [(1000, n) for n in range(9)])
    spilled = task("look", lambda _: len(list(tmp_path.glob("*/*"))), task("total", total, parts))
    with open_work(tmp_path, workers=1) as ctx:
        settings = RunSettings(None, Allowance(1, 0, 20_000), Location.of(tmp_path))
        files, *values = ctx.engine.compute([spilled, *parts], settings)
    assert files >= 6
    assert total(values) == 36_000
    assert not list(tmp_path.iterdir())


def test_what_is_held_is_made_once(tmp_path):
    made = []

    def make(chunk):
        made.append(chunk)
        return np.array([chunk])

    array = array_of("make", make, lambda chunk: [chunk], [(1, 1, 1)], int)
    with open_work(tmp_path) as ctx:
        held = hold_rows(ctx, array, [1, 1, 1e15])
        for _ in range(2):
            assert ctx.compute(-held)[0].tolist() == [0, -1, -2]
    assert sorted(made) == [0, 1, 2, 2]


def test_blas_has_one_thread_whichever_thread_limited_it_before():
    def threads():
        with one_blas_thread():
            return blas_threads()

    with threadpool_limits(2), ThreadPoolExecutor(1) as pool:
        assert pool.submit(threads).result() == 1
        assert blas_threads() == 2


def test_a_blas_that_is_loaded_later_is_limited_too():
    program = """
import numpy
from threadpoolctl import threadpool_info
from distembed.runtime.blas import one_blas_thread

with one_blas_thread():
    import scipy.linalg
    with one_blas_thread():
        print(max(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"))
"""
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "2"}
    assert subprocess.check_output([sys.executable, "-c", program], env=environment).strip() == b"1"


def test_a_task_gets_the_same_bits_from_arrays_that_arrive_misaligned():
    def sums(blocks, tile, same):
        assert blocks[0] is same
        assert same.flags.aligned
        return (blocks[0].T @ same).tobytes(), tile.data.sum()

    def misaligned(array):
        return np.frombuffer(b" " + array.tobytes(), array.dtype, offset=1).reshape(array.shape)

    generator = np.random.default_rng(0)
    arrays = generator.standard_normal((8192, 32), np.float32), generator.standard_normal(99_999)
    results = [
        Call("sum", sums)([block], Tile(mean, None, None), block)
        for block, mean in (arrays, map(misaligned, arrays))
    ]
    assert results[0] == results[1]


def test_the_blas_limit_returns_after_other_code_has_raised_it():
    with one_blas_thread(), threadpool_limits(2), one_blas_thread():
        assert blas_threads() == 1
