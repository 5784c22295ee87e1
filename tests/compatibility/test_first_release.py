"""What the first release stored must open, whole, in every later one."""

import json
import pickle
import shutil
import zipfile

import numpy as np
import pytest

import distembed
from distembed.store.location import Location
from distembed.store.manifest import read_manifest
from tests.compatibility.freezing import HERE, OPTIONS

MODELS = ["model", "slim", "rce", "collection", "collection/releases/1", "collection/releases/3"]


def answers(folder):
    """Return what each stored thing gives through the public interface."""
    found = {}
    for name in MODELS:
        model = distembed.load(folder / name)
        facts = {"words": model.words, "counts": model.counts, "vectors": model.vectors}
        facts |= {p: model.embed("The bakers sell warm bread.", p) for p in ("sif", "rce")}
        if name == "rce":
            facts["contexts"] = [
                row["centre"] for row in model.contexts().compute(scheduler="sync")
            ]
        elif name != "slim":
            facts["cooccurrence"] = model.cooccurrence[:4].compute()
            facts["similarity"] = model.similarity()[:4].compute()
        found |= {f"{name} {key}": np.asarray(value).tolist() for key, value in facts.items()}
    found["releases"] = [each["status"] for each in distembed.list_releases(folder / "collection")]
    for name in ("sentences.zarr", "sentences.parquet"):
        matches = distembed.search(folder / "model", folder / name, "a boat at sea", topn=2)
        found[name] = [match["labels"]["text"] for match in matches]
    return found


@pytest.fixture
def stored(tmp_path):
    shutil.unpack_archive(HERE / "format-1.zip", tmp_path)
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


def test_its_releases_have_the_facts_of_later_ones(stored):
    path = stored / "collection/zarr.json"
    path.write_text(path.read_text().replace('"exports": []', '"exports": ["vectors.txt"]'))
    manifest = read_manifest(Location.of(stored / "collection"))
    for release in [manifest["release"], *manifest["collection"]["releases"]]:
        assert release["checksums"] == {"vectors.txt": None}
        assert release["comparable"] == []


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


@pytest.mark.slow
def test_a_collection_keeps_its_recipe_until_it_names_another(stored):
    config = stored / "rebuild.toml"
    for named, recipe in (("", "spectral"), ("", "spectral"), ('recipe = "default"', "default")):
        config.write_text(config.read_text() + named)
        distembed.rebuild(config, force=True)
        assert distembed.load(stored / "collection").info()["options"]["recipe"] == recipe
