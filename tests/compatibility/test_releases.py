"""What a release stored must open, whole, in every later one."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import zarr

import distembed
from tests.compatibility.freezing import HERE, MODELS, OPTIONS, answers


@pytest.fixture(params=sorted(HERE.glob("release-*.zip")), ids=lambda path: path.stem, autouse=True)
def stored(request, tmp_path, monkeypatch):
    shutil.unpack_archive(request.param, tmp_path)
    monkeypatch.chdir(tmp_path)


def test_it_gives_the_answers_that_it_gave():
    found = answers()
    for key, expected in json.loads(Path("answers.json").read_text()).items():
        if np.asarray(expected).dtype.kind == "f":
            np.testing.assert_allclose(found[key], expected, atol=1e-5, err_msg=key)
        else:
            assert found[key] == expected, key
    assert [name for name in MODELS if distembed.verify(name)] == []


def test_a_collection_goes_on_from_it():
    config = Path("rebuild.toml")
    config.write_text(config.read_text().replace("warm_passes = 2", ""))  # As the changelog says.
    assert distembed.rebuild("rebuild.toml")["release"]["aligned_with"] == 2
    assert distembed.rollback("collection", 1)["status"] == "current"
    assert distembed.verify("collection") == []


@pytest.mark.parametrize("name", ["default", "guided", "items", "slim", "imported"])
def test_a_model_is_copied_slimmed_guided_and_built_over(name):
    model = distembed.load(name)
    for copy in (model.save("saved"), distembed.slim(model, "slimmed")):
        assert copy.words == model.words
        assert np.array_equal(copy.vectors, model.vectors)
    pair = model.words[1], model.words[-1]
    assert distembed.guide(model, synonyms=[pair]).similarity(*pair) > model.similarity(*pair)
    assert distembed.build("text.txt", name, **OPTIONS | {"dim": 2}).dim == 2


def test_a_users_attributes_are_no_damage():
    for document in Path().rglob("zarr.json"):
        zarr.open(document.parent, mode="r+").attrs["note"] = "mine"
    assert [name for name in MODELS if distembed.verify(name)] == []
