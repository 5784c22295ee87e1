"""Clusters whose workers join, die, are too small or talk TLS."""

import dask
import numpy as np
import pytest
from distributed import Security

import distembed
from tests.interrupting import after_task
from tests.servers import Dask


def test_workers_die_and_join(corpus, model, tmp_path, monkeypatch):
    with Dask(tmp_path) as cluster:
        options = {"scheduler": cluster.address, "dim": 12, "partition_size": 9000}
        monkeypatch.setattr("distembed.runtime.cluster_engine.WAIT_SECONDS", 0.5)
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

        monkeypatch.setattr("distembed.runtime.cluster_engine.WAIT_SECONDS", 120)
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
