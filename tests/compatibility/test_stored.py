"""What a release stored must open, whole, in every later one."""

import json
import pickle
import shutil
import zipfile

import numpy as np
import pytest

import distembed
from distembed.store.manifest import FORMAT_VERSION
from tests.compatibility.freezing import HERE, MODELS, OPTIONS, answers


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def stored(request, tmp_path):
    shutil.unpack_archive(HERE / f"format-{request.param}.zip", tmp_path)
    return tmp_path


def test_it_gives_the_answers_that_it_gave(stored):
    found = answers(stored)
    for key, expected in json.loads((stored / "answers.json").read_text()).items():
        if np.asarray(expected).dtype.kind == "f":
            np.testing.assert_allclose(found[key], expected, atol=1e-5, err_msg=key)
        else:
            assert found[key] == expected, key
    assert [name for name in MODELS if distembed.verify(stored / name)] == []


def test_work_goes_on_from_it(stored):
    assert distembed.rebuild(stored / "rebuild.toml")["release"]["aligned_with"] == 2
    assert distembed.rollback(stored / "collection", 1)["status"] == "current"
    assert distembed.build(stored / "text.txt", stored / "model", **OPTIONS | {"dim": 2}).dim == 2


def test_its_pickles_open(stored, monkeypatch):
    """The first release wrote these, and they name the folder "model"."""
    monkeypatch.chdir(stored)
    expected = json.loads((stored / "answers.json").read_text())
    with zipfile.ZipFile(HERE / "pickles-1.zip") as pickles:
        model, *vectorizers = (pickle.loads(pickles.read(name)) for name in pickles.namelist())
    np.testing.assert_array_equal(model.vectors, np.float32(expected["model vectors"]))
    assert len(vectorizers) == 2
    for vectorizer in vectorizers:
        [vector] = vectorizer.transform(["The bakers sell warm bread."])
        np.testing.assert_allclose(vector, expected["model rce"], atol=1e-5)


def test_a_collection_keeps_its_recipe_until_it_names_another(stored):
    config = stored / "rebuild.toml"
    for named, recipe in (("", "spectral"), ("", "spectral"), ('recipe = "default"', "default")):
        config.write_text(config.read_text() + named)
        distembed.rebuild(config, force=True)
        assert distembed.load(stored / "collection").info()["options"]["recipe"] == recipe
