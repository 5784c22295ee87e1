import os
import pickle
import subprocess
import sys

import dask.bag
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import normalize

import distembed
from distembed.rce.pooling import level_steps
from tests.oracle import recursive_vector, sif_rows

POOLINGS = ["mean", "rce", "sif", "rce-sif"]


def test_the_weights_of_five_words():
    assert level_steps(5, 3).sum(axis=0) == pytest.approx([0.7, 0.7, 37 / 60, 59 / 120, 59 / 120])


@given(st.lists(st.integers(0, 200), min_size=1, max_size=40), st.sampled_from(["full", 1, 2, 7]))
def test_eq_8_matches_its_recursion(model, rows, depth):
    words, vectors = [model.words[row] for row in rows], model.vectors[rows].astype(float)
    levels = len(rows).bit_length() if depth == "full" else depth
    expected = np.array([recursive_vector(vectors, level + 1) for level in range(levels)])
    text = " ".join([words[0], "zzzz", *words[1:]])
    np.testing.assert_allclose(model.levels(text, depth), expected, atol=1e-5)
    np.testing.assert_allclose(
        model.embed([text], "rce", depth=depth), normalize(expected[-1:]), atol=1e-5
    )


def test_adaptive_depth_counts_clauses(model):
    plain = " ".join(model.words[10:50])
    sentences = [plain, f"{plain} which", f"If {plain} which", "which if that barak"]
    assert [len(model.levels(s, "adaptive")) for s in sentences] == [2, 3, 4, 1]
    own = model.embed([f"{plain} zzzz"], "rce", depth="adaptive", clause_words=["ZZZZ"])
    np.testing.assert_array_equal(own, model.embed([plain], "rce", depth=3))


@pytest.mark.parametrize("pooling", ["mean", "sif", "rce-sif"])
def test_weighted_poolings(model, pooling):
    words = ["the", "barak", "barakish", "of", "celal"]
    rows = (
        np.array([model[word] for word in words]) if pooling == "mean" else sif_rows(model, words)
    )
    expected = recursive_vector(rows, 3 if pooling == "rce-sif" else 1)
    if pooling != "mean":
        expected -= expected @ model.internal.pooler.component * model.internal.pooler.component
    np.testing.assert_allclose(
        model.embed([words], pooling)[0], normalize([expected])[0], atol=1e-5
    )


@pytest.mark.parametrize("pooling", POOLINGS)
def test_a_vector_does_not_depend_on_its_batch(model, text, pooling):
    lines = [*text.splitlines()[:60], "barakish domalish"]
    assert np.array_equal(
        model.embed(lines, pooling), [model.embed(line, pooling) for line in lines]
    )


def test_empty_sentences_are_zero_and_counted(model):
    with pytest.warns(distembed.EmptySentenceWarning, match="4 of 5"):
        vectors = model.embed(["", "zzzz", "barak\r\nthe", None, float("nan")], "compact")
    assert vectors.any(axis=1).tolist() == [False, False, True, False, False]
    assert model.embed([]).shape == (0, 1024)


@pytest.mark.slow
def test_the_sampled_component_is_the_corpuss_and_ignores_partitions(model, corpus, text, tmp_path):
    means = [
        sif_rows(model, line.split()).mean(axis=0) for line in text.splitlines() if len(line) > 60
    ]
    values = np.linalg.svd(means, compute_uv=False)
    assert np.linalg.norm(np.array(means) @ model.internal.pooler.component) > 0.9 * values[0]
    other = distembed.build(corpus, tmp_path, dim=12, partition_size=5000)
    assert np.array_equal(other.internal.pooler.component, model.internal.pooler.component)


def test_refitting_finds_the_first_singular_direction(model_copy, text, monkeypatch):
    monkeypatch.setattr("distembed.sentences.fit_sif.CHUNK_ROWS", 37)
    lines = [line for line in text.splitlines() if "bar" in line][:115]
    distembed.fit_sif(model_copy, dask.bag.from_sequence(lines, npartitions=3))
    model = distembed.load(model_copy)
    direction = np.linalg.svd([sif_rows(model, line.split()).mean(axis=0) for line in lines])[2][0]
    assert abs(direction @ model.internal.pooler.component) == pytest.approx(1, abs=1e-5)


def test_phrases_are_joined_before_pooling(text, tmp_path):
    bag = dask.bag.from_sequence(text.replace(" in ", " new york ").splitlines(), npartitions=1)
    model = distembed.build(bag, tmp_path, dim=4, phrases=True)
    np.testing.assert_allclose(model.embed("New York", "mean"), model["new_york"], atol=1e-6)


def test_the_vectorizer_works_in_a_pipeline(model_path, text):
    lines = [line for line in text.splitlines() if len(line) > 60][:150]
    labels = ["bar" in line or "cel" in line for line in lines]
    pipeline = make_pipeline(distembed.SentenceVectorizer(model_path), LogisticRegression(C=100))
    search = GridSearchCV(pipeline, {"sentencevectorizer__pooling": ["rce", "sif"]}, cv=2)
    assert search.fit(lines, labels).best_score_ > 0.9
    assert pickle.loads(pickle.dumps(search)).score(lines, labels) > 0.9


PIECES = [
    "barak",
    "Celak",
    "the",
    "of",
    "x17",
    "C++",
    "İ",
    "ﬁ",
    "手机",
    "м’я",
    "e\u0301",
    "z" * 101,
]
PIECES += ["z" * 101, " ", " ", "\t", "\u00a0", "\ufeff", "\0", ".", "'", "-", "_"]
LINES = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


@pytest.fixture(scope="module", params=["phrases", "identifiers", "whitespace", "lists", "index"])
def any_kind_of_model(request, text, tmp_path_factory):
    folder = tmp_path_factory.mktemp("kind")
    lines = text.splitlines()[:300]
    if request.param == "index":
        (folder / "text.txt").write_text("\n".join(lines), encoding="utf-8")
        return distembed.index(folder / "text.txt", folder / "index", unit="line")
    if request.param == "lists":
        return distembed.build(texts=[line.split() for line in lines], dim=4)
    if request.param == "phrases":
        phrases = ["barak the", "the of", "of the barak"]
        return distembed.build(texts=lines + phrases * 9, dim=4, phrase_list=phrases)
    return distembed.build(texts=lines, dim=4, tokeniser=request.param)


@pytest.mark.mostly_slow
@given(st.lists(LINES | st.lists(LINES, max_size=4), max_size=5))
def test_short_and_long_texts_get_the_same_tokens(any_kind_of_model, items):
    def lines():
        batches = any_kind_of_model.internal.pooler.scan_items(items)
        return [line for tokens in batches for line in tokens.to_lines()]

    as_short = lines()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("distembed.model.pooling.pooler._SHORT_TEXT_BYTES", -1)
        assert lines() == as_short


SERVE = """
import sys, distembed
model = distembed.load(sys.argv[1])
for pooling in ("hybrid", "compact", "mean", "rce", "sif", "rce-sif", "saturated", None):
    assert model.embed("The barak of Celaks, née 手机.", pooling).any()
model.embed(["barak the celak"], "hybrid", order=0.5)
assert model.most_similar(model.words[20])
if isinstance(model, distembed.Index):
    assert model.search("barak")
"""


@pytest.mark.slow
def test_serving_compiles_nothing(any_kind_of_model, tmp_path):
    distembed.slim(any_kind_of_model, tmp_path / "slim")
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    subprocess.run([sys.executable, "-c", SERVE, tmp_path / "slim"], env=environment, check=True)
    assert list(tmp_path.glob("cache/**/*.kernel")) == []
