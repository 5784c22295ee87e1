"""Clusters whose workers join, die, are too small or talk TLS."""

import re
import shutil
import signal

import dask
import numpy as np
import pytest
from distributed import Client, Security

import distembed
from tests.disks import with_own_disk
from tests.interrupting import after_task
from tests.servers import Dask


@pytest.mark.slow
def test_workers_die_and_join(corpus, model, tmp_path, monkeypatch):
    with Dask(tmp_path) as cluster:
        options = {"scheduler": cluster.address, "dim": 12, "partition_size": 9000}
        monkeypatch.setattr("distembed.runtime.worker_monitor.WAIT_SECONDS", 0.5)
        with pytest.raises(distembed.DistembedError, match="No worker joined"):
            distembed.build(corpus, tmp_path / "m", **options)

        cluster.add_worker()
        cluster.add_worker()
        cluster.wait_for_workers(2)
        after_task(monkeypatch.setattr, "corpus", 3, cluster.workers[0].kill)
        after_task(monkeypatch.setattr, "cooccurrence", 3, cluster.workers[1].kill)
        with pytest.raises(distembed.DistembedError, match="No worker joined"):
            distembed.build(corpus, tmp_path / "m", **options)

        def replace_the_only_worker():
            cluster.workers[2].kill()
            cluster.add_worker()

        monkeypatch.setattr("distembed.runtime.worker_monitor.WAIT_SECONDS", 120)
        after_task(monkeypatch.setattr, "eigenpairs", 9, replace_the_only_worker)
        cluster.add_worker()
        built = distembed.build(corpus, tmp_path / "m", **options)
        assert len(cluster.workers) == 4
        assert np.array_equal(built.vectors, model.vectors)

        after_task(monkeypatch.setattr, "corpus", 2, cluster.scheduler.kill)
        with (
            dask.config.set({"distributed.comm.timeouts.connect": "2s"}),
            pytest.raises(distembed.DistembedError, match="scheduler was lost"),
        ):
            distembed.build(corpus, tmp_path / "other", **options)


@pytest.mark.slow
def test_tls_follows_dasks_configuration(corpus, model, tmp_path, monkeypatch):
    security = Security.temporary()
    (tmp_path / "cert.pem").write_text(security.tls_ca_file)
    (tmp_path / "key.pem").write_text(security.tls_client_key)
    cert, key = str(tmp_path / "cert.pem"), str(tmp_path / "key.pem")
    flags = ["--protocol", "tls", "--tls-ca-file", cert, "--tls-cert", cert, "--tls-key", key]
    tls = {"ca-file": cert, "client.cert": cert, "client.key": key}
    with Dask(tmp_path, *flags) as cluster:
        cluster.add_worker()
        with pytest.raises(distembed.DistembedError, match="TLS"):
            distembed.build(corpus, tmp_path / "m", scheduler=cluster.address)
        with dask.config.set({f"distributed.comm.tls.{name}": tls[name] for name in tls}):
            built = distembed.build(corpus, tmp_path / "m", dim=12, scheduler=cluster.address)
    assert np.array_equal(built.vectors, model.vectors)


def test_the_schedulers_own_limit_on_waiting_for_workers_holds(corpus, tmp_path, monkeypatch):
    monkeypatch.setenv("DASK_DISTRIBUTED__SCHEDULER__NO_WORKERS_TIMEOUT", "1s")
    with Dask(tmp_path) as cluster, pytest.raises(distembed.DistembedError, match="no-workers-"):
        distembed.build(corpus, tmp_path / "m", scheduler=cluster.address)


def test_workers_that_are_too_small_are_refused(corpus, tmp_path):
    with Dask(tmp_path) as cluster:
        cluster.add_worker("--memory-limit", "500MB")
        with pytest.raises(distembed.InputError, match="may use 375 MB. Give workers more"):
            distembed.build(corpus, tmp_path / "m", scheduler=cluster.address)


def test_a_worker_without_distembed_is_named_first(corpus, tmp_path):
    with Dask(tmp_path) as cluster:
        cluster.add_worker("--preload", "import sys; sys.modules['distembed'] = None")
        with pytest.raises(distembed.InputError, match="has no distembed"):
            distembed.build(corpus, tmp_path / "m", scheduler=cluster.address)
    assert not (tmp_path / "m").exists()


def test_a_scheduler_without_distembed_is_named(corpus, tmp_path):
    with Dask(tmp_path) as cluster, Client(cluster.address) as client:
        cluster.add_worker()
        client.run_on_scheduler(exec, "import sys; sys.modules['distembed.version'] = None")
        with pytest.raises(distembed.InputError, match="The scheduler has no distembed"):
            distembed.build(corpus, tmp_path / "m")


@pytest.mark.parametrize(
    ("hidden", "message"), [("text", "is another copy than the one"), ("models", "cannot see")]
)
@pytest.mark.slow
def test_a_late_worker_with_other_files_is_named(
    corpus, model, tmp_path, monkeypatch, hidden, message
):
    for name in ("text", "models"):
        (tmp_path / name).mkdir()
    job, options = (shutil.copy(corpus, tmp_path / "text/a"), tmp_path / "models/m"), {"dim": 12}
    own_disk = with_own_disk(tmp_path / hidden, then=f"head -c 99999 {corpus} > a")
    with Dask(tmp_path) as cluster:

        def exchange_workers():
            cluster.workers[0].kill()
            cluster.add_worker(within=own_disk)

        cluster.add_worker()
        after_task(monkeypatch.setattr, "corpus", 2, exchange_workers)
        with pytest.raises(distembed.InputError, match=f"On worker tcp://127.*{message}"):
            distembed.build(*job, scheduler=cluster.address, partition_size=900, **options)
    assert np.array_equal(distembed.build(*job, **options).vectors, model.vectors)


@pytest.mark.slow
def test_a_frozen_worker_is_named_and_outlived(corpus, model, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("distembed.runtime.worker_monitor.SILENT_SECONDS", 3)
    monkeypatch.setenv("DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL", "7s")
    with Dask(tmp_path) as cluster:
        cluster.add_worker()
        cluster.add_worker()
        cluster.wait_for_workers(2)
        after_task(
            monkeypatch.setattr, "corpus", 3, lambda: cluster.workers[0].send_signal(signal.SIGSTOP)
        )
        built = distembed.build(
            corpus, tmp_path / "m", dim=12, scheduler=cluster.address, partition_size=9000
        )
    assert re.search(r"Worker tcp://127\S+ has been silent", caplog.text)
    assert np.array_equal(built.vectors, model.vectors)
