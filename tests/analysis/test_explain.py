import json
import subprocess
import sys

import numpy as np
import pytest

import distembed
from tests import oracle


def test_shares_agree_with_a_dense_oracle(small_tiles, corpus, text, tmp_path):
    model = distembed.build(corpus, tmp_path, dim=5, recipe="tf-cosine", context_band=(0, 1))
    lines, words = [line.split() for line in text.splitlines()], model.words
    counts = oracle.count(lines, words, words, [1] * 5)[[7, -3]]
    first, second = counts / np.linalg.norm(counts, axis=1, keepdims=True)
    found = distembed.explain(model, words[7], words[-3], topn=4)
    assert found["similarity"] == pytest.approx(first @ second, abs=1e-6)
    assert sum(own["share"] for own in found["alike"]) + found["rest"] == pytest.approx(
        found["similarity"]
    )
    for kind, shares in (("alike", first * second), ("apart", (first - second) ** 2 / 2)):
        assert np.allclose(
            [own["share"] for own in found[kind]], np.sort(shares)[:-5:-1], atol=1e-6
        )
        for own in found[kind]:
            assert own["counts"] == counts[:, words.index(own["context"])].tolist()
    assert found["owed"] == {"corpus": found["cosine"], "spelling": 0, "guidance": 0}


@pytest.mark.parametrize("refine", [0, 8])
def test_spelling_is_owed_what_it_changed(corpus, model_copy, refine):
    plain = distembed.build(corpus, model_copy, dim=12, refine=refine, subwords=False)
    expected = dict(plain.most_similar("barak", topn=len(plain)))["barako"]
    model = distembed.build(corpus, model_copy, dim=12, refine=refine)
    found = distembed.explain(model, "Barak", "barako")
    assert found["owed"]["corpus"] == pytest.approx(expected, abs=1e-5)
    assert sum(found["owed"].values()) == pytest.approx(model["barak"] @ model["barako"])


def test_an_explanation_does_not_wait_for_dask(model_path):
    script = (
        "import sys, distembed; assert distembed.explain(sys.argv[1], 'barak', 'hépak')['alike'];"
        "assert 'dask.array' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, model_path], check=True)


def test_quotes_are_passages_of_the_corpus(cli, model_path, text):
    found = json.loads(cli("explain", model_path, "barak", "hépak", "--json")[1])
    for word, passages in found["quotes"].items():
        assert [word in own.split() and own in text for own in passages] == [True, True]
    assert "apart" in cli("explain", model_path, "barak", "hépak")[1]


def test_missing_evidence_is_named(cli, model, tmp_path):
    distembed.slim(model, tmp_path / "slim")
    distembed.import_vectors(model.to_gensim(), tmp_path / "imported")
    for kind in ("slim", "imported"):
        assert f"This model is {kind}" in cli("explain", tmp_path / kind, "barak", "celak")[1]
    assert "only its spelling" in distembed.explain(model, "barakk", "barak")["notes"][0]
