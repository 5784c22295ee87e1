"""A run on an object store reads its own output from a local copy, and never a stale one."""

import os
import tempfile

import dask
import numpy as np
import pytest
import s3fs

import distembed
from distembed.config import Resources
from distembed.runtime.runner import open_runner
from distembed.store.arrays import write_array
from distembed.store.inventory import write_inventory
from distembed.store.local_copies import _is_in_memory, keeping_copies
from distembed.store.location import Location
from distembed.store.manifest import StoredStage
from distembed.store.metadata import write_group
from tests.servers import Meddler


@pytest.fixture(autouse=True)
def temporary_folder_on_a_disk():
    if _is_in_memory(tempfile.gettempdir()):
        pytest.skip("No copies are kept where the temporary folder is in memory")


@pytest.mark.slow
def test_a_build_downloads_none_of_its_chunks(s3, corpus, model):
    downloads = []

    def note_download(request):
        if request.command == "GET":
            downloads.append(request.path)

    meddler = Meddler(s3["endpoint_url"])
    meddler.fault = note_download
    with meddler.serving() as endpoint:
        options = s3 | {"endpoint_url": endpoint}
        built = distembed.build(corpus, "s3://test/copied", dim=12, storage_options=options)
        assert [path for path in downloads if "/c." in path] == []
        assert np.array_equal(built.vectors, model.vectors)
        assert any("/vectors/c." in path for path in downloads)


def test_copies_follow_writes_and_deletes_and_end_with_the_run(s3):
    root = Location.of("s3://test/follows", s3)
    chunk = root / "stage/c.0"
    with keeping_copies(root):
        chunk.write(b"first")
        chunk.write(b"second")
        assert chunk.read() == b"second"
        with chunk.writer() as file:
            file.write(b"third")
        assert chunk.read() == b"third"
        chunk.write(b"fourth")
        (root / "stage").remove()
        with pytest.raises(FileNotFoundError):
            chunk.read()
        chunk.write(b"ours")
    s3fs.S3FileSystem(**s3).pipe_file(chunk.url, b"theirs")
    assert chunk.read() == b"theirs"


@pytest.mark.parametrize(
    ("name", "share", "expected"),
    [
        ("stage/c.0", 0.1, b"ours"),
        ("stage/c.0", 0, b"theirs"),
        ("lock/0", 0.1, b"theirs"),
        ("zarr.json", 0.1, b"theirs"),
    ],
)
def test_only_a_stages_objects_are_kept_and_only_while_there_is_room(
    s3, monkeypatch, name, share, expected
):
    monkeypatch.setattr("distembed.store.local_copies._FREE_SPACE_SHARE", share)
    root = Location.of("s3://test/kept", s3)
    with keeping_copies(root):
        (root / name).write(b"ours")
        s3fs.S3FileSystem(**s3).pipe_file((root / name).url, b"theirs")
        assert (root / name).read() == expected


def test_a_run_checks_a_stage_in_the_store_and_not_in_its_copies(s3):
    root = Location.of("s3://test/checked", s3)
    with open_runner(root, Resources(), progress=False) as runner:
        write_array(root / "stage/values", np.arange(3))
        write_inventory(root, "stage")
        write_group(root / "stage", {"summary": "three values"})
        stage = StoredStage.open(root, "stage")
        s3fs.S3FileSystem(**s3).pipe_file((root / "stage/values/c.0").url, b"altered")
        with pytest.raises(distembed.DamagedModelError, match="stage/values/c.0"):
            runner.require_valid(stage)


@pytest.mark.parametrize("folder", ["/dev/shm", "missing"])
def test_a_temporary_folder_in_memory_or_out_of_use_gets_no_copies(s3, monkeypatch, folder):
    monkeypatch.setattr(tempfile, "tempdir", os.path.abspath(folder))
    root = Location.of("s3://test/uncopied", s3)
    with keeping_copies(root):
        (root / "stage/c.0").write(b"ours")
        s3fs.S3FileSystem(**s3).pipe_file((root / "stage/c.0").url, b"theirs")
        assert (root / "stage/c.0").read() == b"theirs"


@pytest.mark.parametrize(("kind", "expected"), [("threads", b"ours"), ("processes", b"theirs")])
def test_tasks_in_other_processes_rule_out_copies(s3, kind, expected):
    root = Location.of(f"s3://test/{kind}", s3)
    with dask.config.set(scheduler=kind), open_runner(root, Resources(), progress=False):
        (root / "stage/c.0").write(b"ours")
        s3fs.S3FileSystem(**s3).pipe_file((root / "stage/c.0").url, b"theirs")
        assert (root / "stage/c.0").read() == expected
