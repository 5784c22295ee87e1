import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import distembed
from tests.interrupting import stopped

STEPS = [
    "cooccurrence 1",
    "distembed.releases.next_release:align after",
    "distembed.releases.next_release:write_release before",
    "distembed.model.catalogue:Catalogue.commit before",
    "distembed.model.catalogue:Catalogue.commit after",
    "distembed.model.catalogue:prune before",
]


def read_until(ended, place, storage):
    """Return what each reading of the collection gave, by release."""
    seen, last = {}, False
    while not last:
        last = ended.wait(0.05)
        model = distembed.load(place, storage_options=storage)
        assert len(model.words) == len(model.vectors)
        found = np.concatenate([model.vectors.ravel(), model.embed("barakks the celal")])
        assert np.array_equal(seen.setdefault(model.release, found), found)
    return seen


@pytest.mark.parametrize("store", ["disk", "s3"])
@pytest.mark.slow
def test_a_reader_always_gets_one_whole_release(nightly, request, store):
    server = request.getfixturevalue("s3_server") if store == "s3" else None
    place = "s3://test/collection" if server else str(nightly.output)
    storage, environment = (server.options, server.environment) if server else (None, None)
    nightly.configure('[release]\nkeep = 1\nexports = ["glove"]', output=place)
    distembed.rebuild(nightly.config, storage_options=storage)
    with ThreadPoolExecutor(1) as pool:
        reading = pool.submit(read_until, ended := threading.Event(), place, storage)
        try:
            for step in STEPS:
                if step in (STEPS[0], STEPS[-1]):
                    nightly.write(1 + STEPS.index(step))
                run = stopped(
                    step, signal.SIGKILL, "rebuild", nightly.config, environment=environment
                )
                assert run.returncode == -signal.SIGKILL, run.stderr
            (nightly.text / "00.txt").unlink()
            with pytest.raises(distembed.GateError):
                distembed.rebuild(nightly.config, storage_options=storage)
            nightly.write(0, lines=1000)
            distembed.rebuild(nightly.config, storage_options=storage)
        finally:
            ended.set()
        assert sorted(reading.result()) == [1, 2, 3, 5]
    assert distembed.verify(place, storage_options=storage) == []


@pytest.mark.slow
def test_a_cluster_rebuilds_on_s3(nightly, s3, scheduler):
    vectors = []
    for output, place in (("models", {}), ("s3://test/far", {"scheduler": scheduler})):
        nightly.configure(output=output)
        for lines in (50, 60):
            nightly.write(1, lines)
            summary = distembed.rebuild(nightly.config, storage_options=s3, **place)
        vectors.append(distembed.load(summary["collection"], storage_options=s3).vectors)
    assert np.array_equal(*vectors)
