"""The examples in public docstrings run, and print what they say.

Each starts in a folder with `texts/news.txt`, 300 news articles that come with gensim; `mine.zarr`,
their model of 20 dimensions; and `pairs.tsv`, the pairs of WS-353. `distembed` is imported.
"""

import doctest
import inspect
import shutil

import pytest

import distembed
from distembed.cli.demo import gensim_data

NAMES = [name for name in distembed.__all__ if not name.endswith(("Error", "Warning", "__"))]
METHODS = [name for name, _ in inspect.getmembers(distembed.Model, inspect.isfunction)]
DOCUMENTED = {name: getattr(distembed, name) for name in NAMES} | {
    f"Model.{name}": getattr(distembed.Model, name) for name in METHODS if name[0] != "_"
}


@pytest.fixture(scope="module")
def users_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("examples")
    (folder / "texts").mkdir()
    shutil.copy(gensim_data("lee_background.cor"), folder / "texts/news.txt")
    shutil.copy(gensim_data("wordsim353.tsv"), folder / "pairs.tsv")
    distembed.build(folder / "texts", folder / "mine.zarr", dim=20)
    return folder


@pytest.mark.mostly_slow
@pytest.mark.parametrize("name", DOCUMENTED)
def test_the_example_runs(name, users_folder, tmp_path, monkeypatch):
    text = inspect.getdoc(DOCUMENTED[name])
    test = doctest.DocTestParser().get_doctest(text, {"distembed": distembed}, name, None, 0)
    assert test.examples, f"{name} has no example"
    monkeypatch.chdir(shutil.copytree(users_folder, tmp_path / "user"))
    report = []
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert not runner.run(test, out=report.append).failed, "".join(report)
