from collections import Counter

import dask.bag
import numpy as np
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize

import distembed
from distembed.words import subwords
from distembed.words.ngrams import commonest
from tests.corpora import STEMS

pytestmark = pytest.mark.usefixtures("small_tiles")


@pytest.mark.slow
@pytest.mark.parametrize("dim", [5, 37])
def test_the_step_matches_scikit_learns_ridge(corpus, tmp_path, monkeypatch, dim):
    monkeypatch.setattr(subwords, "STEPS", 40)
    monkeypatch.setattr(subwords, "_TABLE_CHUNK_ROWS", 101)
    units = normalize(distembed.build(corpus, tmp_path, dim=dim, subwords=False).vectors)
    model = distembed.build(corpus, tmp_path, dim=dim, subword_mix=2, subword_gate=False)
    ngrams = CountVectorizer(
        analyzer="char", ngram_range=(4, 6), min_df=2, preprocessor="<{}>".format
    )
    features, trust = (
        ngrams.fit_transform(model.words).toarray(),
        model.counts / (model.counts + 30),
    )
    fit = Ridge(10, fit_intercept=False).fit(features, units, sample_weight=trust)
    expected = normalize(trust[:, None] * units + 2 * fit.predict(features))
    np.testing.assert_allclose(model.vectors, expected, atol=1e-4)
    unseen = normalize(fit.predict(ngrams.transform(["hépakos"]).toarray()))[0]
    np.testing.assert_allclose(model["Hépakos"], unseen, atol=1e-4)


def test_unseen_words_land_near_their_relatives(model, cli, model_path):
    for stem in STEMS:
        assert f"{stem}akish" not in model
        assert model.most_similar(f"{stem}akish")[0][0].startswith(stem)
    assert "from its subwords" in cli("similar", model_path, "barakish")[2]
    with pytest.raises(distembed.UnknownWordError):
        model["zzzz"]


def test_the_table_is_bounded(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr(subwords, "_FITTED_WORDS", 150)
    model = distembed.build(corpus, tmp_path, dim=4, max_ngrams=20)
    assert "with 20 n-grams" in model.info()["stages"]["vectors"]["summary"]
    np.testing.assert_allclose(np.linalg.norm(model.vectors, axis=1), 1, rtol=1e-5)


@pytest.mark.parametrize("limit", [1, 7, 30, 1000])
def test_the_commonest_keys_are_kept_and_the_lower_win_a_tie(limit):
    keys = np.random.default_rng(0).integers(100, size=200).astype(np.uint64)
    shared = [(-uses, key) for key, uses in Counter(keys.tolist()).items() if uses > 1]
    expected = sorted(key for _, key in sorted(shared)[:limit])
    assert commonest(np.split(keys, 4), limit).tolist() == expected


def test_words_that_share_no_ngram_keep_their_direction(tmp_path):
    bag = dask.bag.from_sequence(["a b c d e a c"] * 9)
    model = distembed.build(bag, tmp_path / "with", dim=2, subsample=0)
    plain = distembed.build(bag, tmp_path / "without", dim=2, subsample=0, subwords=False)
    np.testing.assert_allclose(model.vectors, normalize(plain.vectors), atol=1e-6)
