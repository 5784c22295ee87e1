import json
import time

import dask.bag
import numpy as np
import pytest
import zarr
from distributed import Client

import distembed
from distembed.runtime.cluster_engine import ClusterEngine
from distembed.runtime.graphs import task, tasks
from tests.servers import wait_until

pytestmark = pytest.mark.usefixtures("small_tiles")


@pytest.mark.slow
@pytest.mark.parametrize("route", [[], ["--similarity", "stored", "--solver", "randomized"]])
def test_a_cluster_gives_the_local_vectors(cli, corpus, scheduler, tmp_path, route):
    flags = ["--dim", 5, "--max-vocab", 200, "--partition-size", "20kB", "--dedupe", *route]
    places = {"one": ["--workers", 1], "three": ["--workers", 3], "far": ["--scheduler", scheduler]}
    for name, place in places.items():
        assert cli("build", corpus, "-o", tmp_path / name, *flags, *place)[0] == 0
    one, three, far = (distembed.load(tmp_path / name) for name in places)
    assert np.array_equal(one.cooccurrence.compute(), far.cooccurrence.compute())
    assert np.array_equal(one.vectors, three.vectors)
    assert np.array_equal(one.vectors, far.vectors)


def test_the_active_client_and_all_its_workers_are_used(text, scheduler, tmp_path):
    def executed(dask_worker):
        return dask_worker.state.executed_count

    with Client(scheduler) as client:
        before = client.run(executed)
        distembed.build(dask.bag.from_sequence(text.splitlines(), npartitions=4), tmp_path, dim=3)
        assert all(count > before[worker] for worker, count in client.run(executed).items())


def test_a_workers_error_reaches_the_user_as_it_is(cli, scheduler, tmp_path):
    (tmp_path / "old.txt").write_bytes("café au lait".encode("latin-1"))
    status, _, errors = cli(
        "build", tmp_path / "old.txt", "-o", tmp_path / "m", "--scheduler", scheduler
    )
    assert status == 2
    assert "--encoding" in errors


@pytest.mark.slow
def test_sentences_on_a_cluster(corpus, scheduler, tmp_path):
    results = []
    for name, place in (("near", {"workers": 2}), ("far", {"scheduler": scheduler})):
        model = distembed.rce(corpus, tmp_path / name, dim=6, epochs=2, **place)
        model = distembed.fit_sif(model, corpus, **place)
        distembed.embed(
            model, corpus, tmp_path / f"{name}.zarr", pooling="sif", partition_size=30_000, **place
        )
        results.append(zarr.open_array(tmp_path / f"{name}.zarr", mode="r")[:])
    np.testing.assert_allclose(*results, atol=1e-5)


def test_a_worker_of_another_version_is_named_first(cli, corpus, scheduler, tmp_path, monkeypatch):
    monkeypatch.setattr("distembed.runtime.worker_monitor.__version__", "0.0.0")
    status, _, errors = cli("build", corpus, "-o", tmp_path / "m", "--scheduler", scheduler)
    assert status == 2
    assert f"has distembed {distembed.__version__}" in errors
    assert not (tmp_path / "m").exists()


def test_storage_that_workers_cannot_see_is_named_first(corpus, scheduler):
    with pytest.raises(distembed.InputError, match="cannot see memory://only-here"):
        distembed.build(corpus, "memory://only-here", scheduler=scheduler)


def test_a_scheduler_file(model_path, scheduler, tmp_path):
    (tmp_path / "scheduler.json").write_text(json.dumps({"address": scheduler}))
    assert distembed.verify(model_path, scheduler=str(tmp_path / "scheduler.json")) == []


def test_a_failure_waits_for_running_tasks_that_have_no_future(scheduler, tmp_path, monkeypatch):
    def write_slowly(_):
        (tmp_path / "started").touch()
        time.sleep(0.5)
        (tmp_path / "ended").touch()

    def fail(_):
        wait_until((tmp_path / "started").exists)
        raise distembed.InputError("Bad input")

    monkeypatch.setattr("distembed.runtime.cluster_engine._watched_keys", lambda _, keys: [*keys])
    with Client(scheduler, set_as_default=False) as client:
        engine = ClusterEngine(client, None)
        # Persisting two values puts one on each worker, and a task then runs beside its input.
        monkeypatch.setattr("distembed.runtime.locality.LEAST_BYTES", 0)
        first, second = engine.persist(tasks("input", int, [(), ()]))
        steps = [task("write", write_slowly, first), task("fail", fail, second)]
        with pytest.raises(distembed.InputError, match="Bad input"):
            engine.compute([task("record", len, steps)])
        assert (tmp_path / "ended").exists()
