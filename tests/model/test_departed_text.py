"""What has left the corpus leaves the model, and a slim model holds only what serving needs."""

import json
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
import zarr

import distembed
from tests.corpora import topical_text

PRIVATE = "patient raresecret has\n" + "the commonsecret of\n" * 6


def secrets_in(folder):
    """Look through every array and every attribute, as anyone with zarr could."""
    content = []
    for path in Path(folder).rglob("zarr.json"):
        content.append(path.read_text())
        if json.loads(content[-1])["node_type"] == "array":
            values = zarr.open_array(path.parent, mode="r")[...]
            is_text = values.dtype.kind in "OT"
            content.append(" ".join(values) if is_text else values.tobytes().decode("latin-1"))
    return {word for word in ("raresecret", "commonsecret") if word in "".join(content)}


@pytest.fixture(autouse=True)
def texts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    os.mkdir("texts")
    Path("texts/a.txt").write_text(topical_text(300), encoding="utf-8")
    Path("texts/private.txt").write_text(PRIVATE)


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"phrases": True, "dedupe": True}, {"min_count": 7}])
def test_one_build_without_a_file_removes_its_text(options):
    distembed.build("texts", "m", dim=4, **options)
    assert "raresecret" in secrets_in("m")
    os.remove("texts/private.txt")
    distembed.build("texts", "m", dim=4, **options)
    assert secrets_in("m") == set()
    assert distembed.verify("m") == []


@pytest.mark.slow
def test_a_slim_copy_keeps_nothing_of_the_model_that_it_replaces():
    distembed.build("texts", "serving", dim=4)
    distembed.slim(distembed.build("texts/a.txt", dim=4), "serving")
    assert secrets_in("serving") == set()
    stages = zarr.open_group("serving", mode="r").attrs["distembed"]["stages"]
    assert set(os.listdir("serving")) == {"zarr.json", "spare", *stages.values()}


@pytest.mark.mostly_slow
@pytest.mark.parametrize(
    "options",
    [
        {"stop_words": ["commonsecret"]},
        {"max_vocab": 40},
        {"max_vocab": 40, "phrases": True, "phrase_threshold": 0.1},
        {"min_count": 7, "phrase_list": ["patient raresecret"]},
    ],
)
def test_a_slim_model_lists_no_word_that_was_excluded(options):
    whole = distembed.build("texts", "m", dim=4, **options)
    guided = distembed.guide(whole, synonyms=[("the", "of", "raresecret")])
    slim = distembed.slim(guided, "slim")
    assert secrets_in("slim") == set()
    assert b"secret" not in pickle.dumps(guided)
    assert (slim.words, slim.counts.tolist()) == (whole.words, whole.counts.tolist())


@pytest.mark.slow
def test_older_releases_lose_the_tokens_of_a_file_that_has_left():
    Path("c.toml").write_text('corpus = "texts"\noutput = "c"\n[build]\ndim = 4\nmin_count = 7\n')
    distembed.rebuild("c.toml")
    Path("texts/b.txt").write_text(topical_text(20, 1), encoding="utf-8")
    distembed.rebuild("c.toml")
    first = distembed.load("c/releases/1")
    assert distembed.explain(first, "the", "of")["quotes"]
    os.remove("texts/private.txt")
    distembed.rebuild("c.toml")
    assert secrets_in("c") == set()
    assert distembed.verify("c") == []
    assert np.array_equal(distembed.load("c/releases/1").vectors, first.vectors)


def test_an_open_model_outlives_one_build_and_then_asks_to_be_loaded_again():
    distembed.build("texts", "m", dim=4)
    first, second = distembed.load("m"), distembed.load("m")
    pickled = pickle.dumps(first)
    Path("texts/b.txt").write_text(topical_text(20, 1), encoding="utf-8")
    distembed.build("texts", "m", dim=5)
    assert first.embed("the barak", "compact").shape == (4,)
    distembed.build("texts", "m", dim=6)
    for use in (lambda: second.vectors, lambda: second.words, lambda: pickle.loads(pickled)):
        with pytest.raises(distembed.ReplacedModelError, match="Load it again"):
            use()
