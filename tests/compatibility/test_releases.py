"""What a release stored must open, whole, in every later one."""

import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import zarr

import distembed
from distembed.corpus.tokens.stream import chunks_of
from distembed.store.layout import FORMAT_VERSION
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


def test_it_keeps_its_tokeniser_in_every_copy():
    model = distembed.load("default")
    copies = [model.save("saved"), distembed.slim(model, "slimmed"), distembed.load("collection")]
    for opened in (model, *copies):
        assert opened.tokenise("ﬁsh м'ясо 我们学习") == ["ﬁsh", "м", "ясо", "我们学习"]


def stored_format(folder):
    return zarr.open_group(folder, mode="r").attrs["distembed"]["format"]


@pytest.mark.parametrize("change", ["guide", "slim"])
def test_a_model_that_gains_new_stages_says_so_to_older_releases(change):
    if change == "guide":
        distembed.guide("default", "default", synonyms=[("boat", "ship")])
    else:
        distembed.slim("default")
    assert stored_format("default") == stored_format("default/spare") == FORMAT_VERSION
    assert distembed.verify("default") == []


def test_its_tokens_are_read():
    model = distembed.load("default")
    counts = Counter()
    for chunk in chunks_of(model.internal.stages["corpus"]):
        tokens = chunk.tokens()
        assert np.array_equal(chunk.counted_spellings()[1], tokens.counts())
        counts.update(np.array(tokens.spellings.to_list())[tokens.ids].tolist())
    assert [counts[word] for word in model.words] == model.counts.tolist()


def test_a_users_attributes_are_no_damage():
    for document in Path().rglob("zarr.json"):
        zarr.open(document.parent, mode="r+").attrs["note"] = "mine"
    assert [name for name in MODELS if distembed.verify(name)] == []
