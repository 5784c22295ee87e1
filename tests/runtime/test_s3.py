import threading
from fnmatch import fnmatch

import numpy as np
import pytest

import distembed
from distembed.store.lease import hold_lease
from distembed.store.location import Location
from tests.interrupting import after_task
from tests.servers import free_ports


@pytest.mark.slow
def test_a_cluster_reads_and_writes_only_s3(s3, scheduler, corpus, model, text):
    Location.of("s3://test/texts/a.txt", s3).write(corpus.read_bytes())
    Location.of("s3://test/texts/.hidden", s3).write(b"never read " * 9)
    far = {"storage_options": s3, "scheduler": scheduler, "partition_size": 100_000}
    remote = distembed.build("s3://test/texts", "s3://test/model", dim=12, **far)
    assert np.array_equal(remote.vectors, model.vectors)
    distembed.embed(remote, "s3://test/texts/*.txt", "s3://test/out.zarr", **far)
    line = text.splitlines()[3]
    assert distembed.search(remote, "s3://test/out.zarr", line, storage_options=s3)[0]["row"] == 3
    root = Location.of("s3://test/model", s3)
    assert not any(b"not-a-secret" in (root / name).read() for name in root.files())


@pytest.mark.slow
def test_damage_on_s3_is_found_and_repaired(s3, corpus, model):
    distembed.build(corpus, "s3://test/damaged", dim=12, storage_options=s3)
    root = Location.of("s3://test/damaged", s3)
    [name] = [name for name in root.files() if fnmatch(name, "vectors-*/vectors/c.0.0")]
    (root / name).remove()
    assert distembed.verify(root.url, storage_options=s3) == [name]
    assert np.array_equal(
        distembed.build(corpus, root.url, dim=12, storage_options=s3).vectors, model.vectors
    )


def test_the_lease_on_s3_is_a_conditional_write(s3):
    root = Location.of("s3://test/locked", s3)
    assert [(root / "key").create(content) for content in (b"first", b"second")] == [True, False]
    with hold_lease(root), pytest.raises(distembed.LockedError), hold_lease(root):
        pass
    with hold_lease(root) as lease:
        lease.confirm()


@pytest.mark.slow
def test_a_build_rides_out_a_restart_of_the_server(
    s3_server, s3, corpus, model, tmp_path, monkeypatch
):
    restart = threading.Timer(1, s3_server.start)

    def interrupt():
        s3_server.kill()
        restart.start()

    after_task(monkeypatch.setattr, "cooccurrence", 1, interrupt)
    built = distembed.build(corpus, "s3://test/interrupted", dim=12, storage_options=s3)
    restart.join()
    assert np.array_equal(built.vectors, model.vectors)


def test_a_server_that_stays_away_is_a_clear_error(s3, corpus, monkeypatch):
    monkeypatch.setattr("distembed.store.remote.PATIENCE_SECONDS", 0.3)
    [port] = free_ports(1)
    gone = s3 | {"endpoint_url": f"http://127.0.0.1:{port}"}
    with pytest.raises(ConnectionError, match="s3://gone/m/zarr.json stays out of reach"):
        distembed.build(corpus, "s3://gone/m", storage_options=gone)


def test_a_name_with_brackets_is_no_pattern(s3):
    odd, other = (Location.of(f"s3://test/{name}", s3) for name in ("run[1]", "run1"))
    for folder in (odd, other):
        (folder / "a").write(b"x")
    odd.remove()
    assert (odd.files(), other.files()) == ({}, {"a": 1})
