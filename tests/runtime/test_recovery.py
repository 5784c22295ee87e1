import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest

import distembed
from distembed.store.lease import Lease, hold_lease
from distembed.store.location import Location


def test_a_second_run_exits_with_status_4(cli, corpus, model_copy):
    with hold_lease(Location.of(model_copy)):
        assert cli("build", corpus, "-o", model_copy, "--dim", 3)[0] == 4
    assert distembed.load(model_copy).dim == 12


@pytest.mark.parametrize(("left", "status"), [(100, 4), (-1, 0)])
def test_another_hosts_lock_lasts_for_its_lease(cli, corpus, model_copy, left, status):
    (model_copy / "lock").mkdir()
    held = {"host": "elsewhere", "pid": 1, "born": 0, "token": "t", "expires": time.time() + left}
    (model_copy / "lock/1").write_text(json.dumps(held))
    assert cli("build", corpus, "-o", model_copy, "--dim", 12)[0] == status


def test_of_many_racing_runs_at_most_one_holds_the_lease(tmp_path):
    def attempt(root):
        with suppress(distembed.LockedError):
            return Lease(root)
        return None

    def holds(lease):
        with suppress(distembed.LockedError):
            lease.confirm()
            return True
        return False

    with ThreadPoolExecutor(6) as pool:
        for race in range(30):
            leases = [
                lease
                for lease in pool.map(attempt, [Location.of(tmp_path / str(race))] * 6)
                if lease
            ]
            assert len(leases) == sum(map(holds, leases)) <= 1


def test_a_run_that_lost_its_lease_knows(tmp_path):
    lease = Lease(Location.of(tmp_path))
    (tmp_path / "lock/1").unlink()
    with pytest.raises(distembed.LockedError, match="took over"):
        lease.renew()


@pytest.mark.mostly_slow
@pytest.mark.parametrize("seed", range(4))
def test_verify_finds_every_damaged_object_and_a_rerun_repairs_them(
    cli, corpus, model, model_copy, seed
):
    assert cli("verify", model_copy)[:2] == (0, "The model is whole.\n")
    files = sorted(path for path in model_copy.glob("*/**/*") if path.is_file())
    files = [
        p for p in files if "inventory" not in p.parts and p != model_copy / "tokens/zarr.json"
    ]
    chosen = [files[at] for at in np.random.default_rng(seed).choice(len(files), 6, replace=False)]
    for path in chosen[:3]:
        path.unlink()
    for path in chosen[3:]:
        path.write_bytes(bytes([path.read_bytes()[0] ^ 1]) + path.read_bytes()[1:])
    status, output, _ = cli("verify", model_copy)
    assert (status, sorted(output.split())) == (
        1,
        sorted(str(p.relative_to(model_copy)) for p in chosen),
    )
    assert np.array_equal(distembed.build(corpus, model_copy, dim=12).vectors, model.vectors)
    assert distembed.verify(model_copy) == []


@pytest.mark.slow
def test_a_repair_that_was_interrupted_is_not_taken_for_whole(corpus, tmp_path, monkeypatch):
    options = {"dim": 3, "dedupe": True}
    distembed.build(corpus, tmp_path / "m", partition_size=10_000, **options)
    next(tmp_path.glob("m/unique-*/0-*/ids/c.0")).unlink()
    with monkeypatch.context() as patch:
        patch.setattr("distembed.runtime.runner.write_inventory", lambda *_: sys.exit())
        with pytest.raises(SystemExit):
            distembed.build(corpus, tmp_path / "m", partition_size=30_000, **options)
    assert distembed.verify(tmp_path / "m") != []
    repaired, fresh = (distembed.build(corpus, tmp_path / n, min_count=2, **options) for n in "mf")
    assert np.array_equal(repaired.counts, fresh.counts)
