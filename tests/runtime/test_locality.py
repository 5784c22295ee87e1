"""Strips and states stay on their workers, and a shared value reaches each worker once."""

from collections import Counter

import numpy as np
import pytest
from dask.utils import key_split
from distributed import Client

from distembed.runtime.cluster_engine import ClusterEngine
from distembed.runtime.graphs import task, tasks
from distembed.runtime.locality import LEAST_BYTES, Home, find_homes, with_preferred_workers


def test_persisted_chunks_are_dealt_in_ranges_by_the_workers_threads():
    read = tasks("read", np.zeros, zip(range(8)))
    weighed = tasks("weigh", np.sqrt, zip(read))
    graph = dict(weighed[0].dask)
    homes = find_homes(graph, {}, [strip.key for strip in weighed])
    [layer] = with_preferred_workers(graph, homes, {"a": 1, "b": 3}).layers.values()
    for strips in (read, weighed):
        assert "".join(layer.annotations["workers"](strip.key) for strip in strips) == "aabbbbbb"


def test_a_task_follows_its_own_largest_input_and_no_shared_one():
    small, large, shared = tasks("held", np.zeros, zip(range(3)))
    held = {small.key: Home(0.1, 1), large.key: Home(0.5, 2), shared.key: Home(0.9, 3)}
    placed, free = tasks("step", max, [(small, large, shared), (shared,)])
    graph = {value.key: value.dask[value.key] for value in (placed, free)}
    assert find_homes(graph, held, ()) == {placed.key: held[large.key]}


@pytest.fixture
def client(scheduler):
    """Dask steals by how long tasks have taken, so a test must do without it."""

    async def stop_stealing(dask_scheduler):
        await dask_scheduler.extensions["stealing"].stop()

    async def start_stealing(dask_scheduler):
        await dask_scheduler.extensions["stealing"].start()

    with Client(scheduler, set_as_default=False) as client:
        client.run_on_scheduler(stop_stealing)
        yield client
        client.run_on_scheduler(start_stealing)


def test_only_the_shared_value_and_small_terms_travel(client):
    def received(dask_worker):
        keys = [key for entry in dask_worker.transfer_incoming_log for key in entry["keys"]]
        dask_worker.transfer_incoming_log.clear()
        return keys

    engine = ClusterEngine(client, None)
    client.run(received)
    read = tasks("read", np.ones, [(LEAST_BYTES // 8,)] * 8)
    strips = engine.persist(tasks("strip", np.sqrt, zip(read)))
    states = engine.persist(tasks("state", np.zeros, [(LEAST_BYTES // 8,)] * 8))
    for _ in range(3):
        terms = tasks("term", np.max, zip(states))
        table = task("table", lambda terms: np.full(LEAST_BYTES // 8, max(terms)), terms)
        arguments = [(strip, state, table) for strip, state in zip(strips, states, strict=True)]
        states = engine.persist(tasks("state", lambda *arrays: sum(arrays), arguments))
    assert engine.compute(tasks("term", np.max, zip(states))) == [7] * 8
    moved = [key for keys in client.run(received).values() for key in keys]
    assert Counter(map(key_split, moved)) == {"table": 3, "term": 12}
