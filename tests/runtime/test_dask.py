"""A build is an ordinary Dask job: its tools show it, and its settings and clusters run it."""

import signal
import threading
import time

import dask
import numpy as np
import pytest
from dask.diagnostics import Profiler
from dask.utils import key_split
from distributed import Client, LocalCluster, get_task_stream, performance_report

import distembed
from tests.interrupting import after_task, stopped
from tests.servers import Dask, wait_until

NAMES = {"tokenise", "count-words", "count", "write-counts", "weigh", "lanczos-product", "blend"}


def test_the_profiler_sees_every_task_under_its_name(corpus, tmp_path):
    with Profiler() as profile:
        model = distembed.build(corpus, tmp_path, dim=4)
    assert {key_split(task.key) for task in profile.results} >= NAMES
    assert len(profile.results) >= sum(stage["tasks"] for stage in model.info()["stages"].values())


@pytest.mark.parametrize(
    ("settings", "threads"),
    [({"scheduler": "sync"}, "MainThread"), ({"num_workers": 1}, "distembed_0")],
)
def test_dasks_configuration_is_obeyed(corpus, tmp_path, settings, threads):
    seen = set()

    def split(line):
        seen.add(threading.current_thread().name)
        return line.split()

    with dask.config.set(settings):
        distembed.build(corpus, tmp_path, dim=4, tokeniser=split, partition_size=9000)
    assert seen == {threads}


@pytest.mark.slow
def test_an_empty_adaptive_cluster_runs_it_and_reports_it(corpus, model, tmp_path):
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=0, threads_per_worker=1, **loopback) as cluster,
        Client(cluster),
        performance_report(tmp_path / "report.html"),
    ):
        cluster.adapt(minimum=0, maximum=1)
        built = distembed.build(corpus, tmp_path / "m", dim=12)
    assert np.array_equal(built.vectors, model.vectors)
    assert all(name in (tmp_path / "report.html").read_text() for name in NAMES)
    stages = built.info()["stages"].values()
    assert sum(s["bytes_written"] for s in stages) < 2 * sum(s["disk"] for s in stages)


@pytest.mark.slow
def test_a_worker_that_joins_within_a_stage_gets_work(text, tmp_path, monkeypatch):
    def slowly(line):
        time.sleep(0.2 * ("wait" in line))
        return line.split()

    (tmp_path / "text").write_text(text.replace(" to\n", " wait\n"), encoding="utf-8")
    with Dask(tmp_path) as cluster, Client(cluster.address) as client:

        def join():
            cluster.add_worker()
            cluster.wait_for_workers(2)

        cluster.add_worker()
        after_task(monkeypatch.setattr, "corpus", 2, join)
        with get_task_stream(client) as stream:
            distembed.build(
                tmp_path / "text", tmp_path / "m", dim=3, tokeniser=slowly, partition_size=3000
            )
    assert (
        len({task["worker"] for task in stream.data if key_split(task["key"]) == "tokenise"}) == 2
    )


def test_a_killed_client_leaves_nothing_on_the_workers(corpus, model, scheduler, tmp_path):
    flags = "build", corpus, "-o", tmp_path, "--dim", 12, "--scheduler", scheduler
    assert stopped("eigenpairs 30", signal.SIGKILL, *flags).returncode == -signal.SIGKILL
    with Client(scheduler, set_as_default=False) as client:
        wait_until(lambda: not any(client.run(lambda dask_worker: len(dask_worker.data)).values()))
        assert not client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))
    resumed = distembed.build(corpus, tmp_path, dim=12, scheduler=scheduler)
    assert np.array_equal(resumed.vectors, model.vectors)
