"""A build is an ordinary Dask job: its tools show it, and its settings and clusters run it."""

import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import dask
import numpy as np
import pytest
from dask.callbacks import Callback
from dask.diagnostics import Profiler
from dask.utils import key_split
from distributed import Client, LocalCluster, get_task_stream, performance_report

import distembed
from tests.interrupting import after_task, stopped
from tests.servers import Dask, wait_until

NAMES = {"tokenise", "count-words", "count", "write-counts", "weigh", "lanczos-product", "blend"}
# Tasks of the runner, which belong to no stage.
HOUSEKEEPING = {"list", "verify"}


def test_the_profiler_sees_exactly_the_tasks_that_the_stages_count(corpus, tmp_path):
    with Profiler() as profile:
        model = distembed.build(corpus, tmp_path, dim=4)
    seen = Counter(key_split(task.key) for task in profile.results)
    assert seen.keys() >= NAMES
    stages = model.info()["stages"].values()
    counted = sum(count for name, count in seen.items() if name not in HOUSEKEEPING)
    assert counted == sum(stage["tasks"] for stage in stages)


def test_the_text_is_read_and_chunks_are_written_within_tasks(corpus, tmp_path):
    running = []
    words_by_task = Counter()
    counts_written_by = set()

    def split(line):
        words_by_task[running[-1] if running else None] += len(line.split())
        return line.split()

    def count_chunks():
        return len(list(tmp_path.glob("cooccurrence-*/*/**/c.*")))

    def before(key, *_):
        running.extend([count_chunks(), key])

    def after(key, *_):
        if count_chunks() > running[0]:
            counts_written_by.add(key_split(key))
        running.clear()

    with dask.config.set(scheduler="sync"), Callback(pretask=before, posttask=after):
        distembed.build(corpus, tmp_path, dim=4, tokeniser=split, partition_size=9000)
    words = [count for key, count in words_by_task.items() if key and key_split(key) == "tokenise"]
    assert sum(words) == len(corpus.read_text(encoding="utf-8").split())
    assert len(words) >= corpus.stat().st_size // 9000 > 1
    assert "write-counts" in counts_written_by


def test_the_users_own_pool_and_callbacks_are_used_and_left_as_they_were(corpus, tmp_path):
    threads = set()
    with (
        ThreadPoolExecutor(1) as pool,
        dask.config.set(pool=pool),
        Callback(posttask=lambda *facts: threads.add(facts[-1])),
    ):
        active = set(Callback.active)
        distembed.build(corpus, tmp_path, dim=4)
        assert Callback.active == active
        assert threads == {pool.submit(threading.get_ident).result()}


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
        Client(cluster) as client,
        performance_report(tmp_path / "report.html"),
    ):
        cluster.adapt(minimum=0, maximum=1)
        built = distembed.build(corpus, tmp_path / "m", dim=12)
        assert client.submit(abs, -1).result() == 1  # The build has left the Client open.
    assert np.array_equal(built.vectors, model.vectors)
    # The quotes tell a task's name from the words of the page's own scripts.
    report = (tmp_path / "report.html").read_text()
    assert [name for name in NAMES if f'"{name}"' not in report] == []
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


@pytest.mark.slow
def test_a_killed_client_leaves_nothing_on_the_workers(corpus, model, scheduler, tmp_path):
    flags = "build", corpus, "-o", tmp_path, "--dim", 12, "--scheduler", scheduler
    assert stopped("eigenpairs 30", signal.SIGKILL, *flags).returncode == -signal.SIGKILL
    with Client(scheduler, set_as_default=False) as client:
        wait_until(lambda: not any(client.run(lambda dask_worker: len(dask_worker.data)).values()))
        assert not client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))
    resumed = distembed.build(corpus, tmp_path, dim=12, scheduler=scheduler)
    assert np.array_equal(resumed.vectors, model.vectors)
