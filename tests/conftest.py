import logging
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

import distembed
from distembed.cli.main import run
from tests import servers
from tests.corpora import topical_text

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)  # The marks must be there before `-m` selects by them.
def pytest_collection_modifyitems(items):
    """Mark as slow the tests that start servers, and all but one case of a `mostly_slow` test."""
    seen = set()
    for item in items:
        if {"scheduler", "s3_server"} & set(item.fixturenames):
            item.add_marker("slow")
        if item.get_closest_marker("mostly_slow"):
            if item.function in seen:
                item.add_marker("slow")
            seen.add(item.function)


def pytest_make_parametrize_id(val, argname):
    """Keep the bytes of a file out of a test's name.

    Archives and gzip files hold the time at which they were made, and parallel runs stop unless
    every process collects the same names.
    """
    return argname if isinstance(val, bytes) else None


@pytest.fixture(scope="session")
def text():
    return topical_text()


@pytest.fixture(scope="session")
def corpus(text, tmp_path_factory):
    path = tmp_path_factory.mktemp("corpus") / "corpus.txt"
    path.write_text(text, encoding="utf-8")
    return path


@pytest.fixture(scope="session")
def model_path(corpus, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.zarr"
    distembed.build(corpus, path, dim=12)
    return path


@pytest.fixture(scope="session")
def model(model_path):
    return distembed.load(model_path)


@pytest.fixture
def model_copy(model_path, tmp_path):
    return shutil.copytree(model_path, tmp_path / "copy.zarr")


@pytest.fixture
def small_tiles(monkeypatch):
    """Cut a test's small matrices as awkwardly as a large corpus's."""
    monkeypatch.setattr("distembed.corpus.counting.windows._NONZEROS_PER_TILE", 5000)
    monkeypatch.setattr("distembed.corpus.counting.windows.WIDEST_STRIP", 131)
    monkeypatch.setattr("distembed.store.vectors.CHUNK_ROWS", 97)
    monkeypatch.setattr("distembed.model.matrices.MOST_CHUNK_ROWS", 190)
    monkeypatch.setattr("distembed.store.tiles.WIDEST_STRIP", 300)
    monkeypatch.setattr("distembed.words.coordinates.CHUNK_ROWS", 53)
    monkeypatch.setattr("distembed.model.similarity.BLOCK_WORDS", 113)


@pytest.fixture
def cli(capsys):
    """Run a command line, and return its exit status, stdout and stderr."""

    def invoke(*arguments):
        capsys.readouterr()
        return run([str(argument) for argument in arguments]), *capsys.readouterr()

    yield invoke
    logging.getLogger("distembed").handlers = []


@pytest.fixture(scope="session")
def data():
    folder = os.environ.get("DISTEMBED_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("DISTEMBED_DATA does not name the folder of public data sets")
    return Path(folder)


@pytest.fixture(scope="session")
def scheduler(tmp_path_factory):
    with servers.cluster(tmp_path_factory.mktemp("cluster")) as address:
        yield address


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    if not shutil.which("weed"):
        pytest.skip("SeaweedFS's weed is not on the PATH")
    with servers.SeaweedFS(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture(scope="session")
def s3(s3_server):
    return s3_server.options
