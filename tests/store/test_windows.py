"""Windows's rules for files, imposed on whichever system runs the tests."""

import errno
import ntpath
import os
from types import SimpleNamespace

import psutil
import pytest
from fsspec.implementations.memory import MemoryFileSystem

from distembed.store import local_files, location
from distembed.store.location import Location


@pytest.fixture
def windows(monkeypatch):
    monkeypatch.setattr(local_files, "WINDOWS", True, raising=False)


@pytest.fixture
def windows_paths(windows, monkeypatch):
    monkeypatch.setattr(location, "os", SimpleNamespace(path=ntpath, sep="\\", fspath=os.fspath))


def test_an_output_is_closed_before_it_is_uploaded(monkeypatch):
    put_file = MemoryFileSystem.put_file

    def put_unless_open(filesystem, source, target):
        if any(os.path.samefile(file.path, source) for file in psutil.Process().open_files()):
            raise PermissionError(errno.EACCES, "The file is in use")
        put_file(filesystem, source, target)

    monkeypatch.setattr(MemoryFileSystem, "put_file", put_unless_open)
    place = Location.of("memory://outputs/vectors.txt")
    with place.writer() as file:
        file.write(b"whole")
    assert place.read() == b"whole"


def test_a_file_is_replaced_once_its_reader_has_closed_it(windows, tmp_path, monkeypatch):
    replace = os.replace
    refusals = [PermissionError(errno.EACCES, "The file is in use")] * 2

    def replace_after_reader(source, target):
        if refusals:
            raise refusals.pop()
        replace(source, target)

    monkeypatch.setattr(os, "replace", replace_after_reader)
    Location.of(tmp_path / "manifest").write(b"new")
    assert (tmp_path / "manifest").read_bytes() == b"new"


def test_a_file_is_synced_through_a_handle_that_can_write(windows, tmp_path, monkeypatch):
    synced = []

    def fsync(descriptor):
        os.write(descriptor, b"")  # This fails with EBADF on any other handle, as Windows does.
        synced.append(os.fstat(descriptor).st_ino)

    monkeypatch.setattr(os, "fsync", fsync)
    (tmp_path / "chunk").write_bytes(b"x")
    Location.of(tmp_path).sync(["chunk"])
    assert synced == [(tmp_path / "chunk").stat().st_ino]


def test_a_place_has_one_spelling(windows_paths):
    release = Location.of(r"C:\models\releases\1")
    assert Location.of("C:/models") / "releases/1" == release
    assert Location.of("file:///C:/models/releases/1") == release
    assert (Location.of("s3://bucket") / "releases/1").url == "s3://bucket/releases/1"
