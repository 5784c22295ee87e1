import pickle
from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import distembed
from distembed.model.pooling import hybrid, rarity

pytestmark = pytest.mark.filterwarnings("ignore::distembed.EmptySentenceWarning")
WORDS = ["the", "of", "barak", "barako", "baral", "celak", "hépak", "hépel", "zq", "x17", "x18"]
SENTENCES = st.lists(st.sampled_from(WORDS), min_size=1, max_size=12)


def features(word):
    lengths = [None] * 4 if any(map(str.isdigit, word)) else [3, 4, 5, None]
    return [(kind, word[:length]) for kind, length in enumerate(lengths)]


def unit(values):
    values = np.asarray(values, float)
    return values / (np.linalg.norm(values, axis=-1, keepdims=True) + 1e-300)


def cosine(first, second):
    keys = sorted({*first, *second})
    return unit([first[key] for key in keys]) @ unit([second[key] for key in keys])


@pytest.fixture(scope="module")
def oracle(model):
    """Return a function that gives a sentence's three parts, with no hashing."""
    tokens, prefixes = model.info()["tokens"], Counter()
    frequencies = dict(zip(model.words, model.counts / tokens, strict=True))
    for word, frequency in frequencies.items():
        prefixes.update(dict.fromkeys(features(word), frequency))

    def weight(frequency):
        return np.log1p(1 / rarity.COMMON / (frequency + 1e-5 + 10 / tokens))

    def meaning(word):
        vector = model.embed([word], "mean")[0]
        return vector * weight(frequencies.get(word, 0)) ** rarity.MEANING_POWER

    moments = sum(f * np.outer(meaning(w), meaning(w)) for w, f in frequencies.items())
    values, axes = np.linalg.eigh(moments)
    whitening = axes / np.sqrt(np.maximum(values, values.mean() / 100)) @ axes.T
    component = model.internal.stages["pooling"].read("component")

    def parts(words):
        total, lexical, pairs = sum(map(meaning, words)), Counter(), Counter()
        for word in words:
            for share, feature in zip(hybrid.PREFIX_WEIGHTS, features(word), strict=True):
                lexical[feature] += share * weight(prefixes[feature])
        for (i, a), (j, b) in combinations(enumerate(words), 2):
            left, right = features(a)[1], features(b)[1]
            size = np.sqrt(weight(frequencies.get(a, 0)) * weight(frequencies.get(b, 0)))
            pairs[min(left, right), max(left, right)] += (
                (j - i <= 4) * ((left < right) - (left > right)) * size
            )
        pairs = Counter({key: value for key, value in pairs.items() if abs(value) > 1e-6})
        return unit((total - total @ component * component) @ whitening), lexical, pairs

    return parts


@pytest.mark.slow
@given(SENTENCES, SENTENCES)
def test_each_part_agrees_with_a_dense_oracle(model, oracle, first, second):
    plain, ordered = (
        model.embed([first, second], "hybrid", width=65_536, order=order, normalise=False)
        for order in (0, 1)
    )
    ours, theirs = oracle(first), oracle(second)
    assert np.allclose(plain[0, : model.dim], ours[0], atol=2e-3)
    lexical, order = unit(plain[:, model.dim :]), unit(ordered - plain)
    assert lexical[0] @ lexical[1] == pytest.approx(cosine(ours[1], theirs[1]), abs=0.02)
    if ours[2] and theirs[2]:
        assert order[0] @ order[1] == pytest.approx(cosine(ours[2], theirs[2]), abs=0.02)


@given(
    st.lists(st.lists(st.sampled_from(WORDS)).map(" ".join), min_size=1),
    st.sampled_from([12, 23, 57]),
)
def test_a_row_does_not_depend_on_its_batch(model, lines, width):
    together = model.embed(lines, "hybrid", width=width, order=0.5)
    assert together.shape == (len(lines), width)
    assert np.array_equal(
        together, [model.embed(s, "hybrid", width=width, order=0.5) for s in lines]
    )
    assert np.allclose(np.linalg.norm(together, axis=1), [bool(line) for line in lines], atol=1e-6)


def test_unseen_codes_count_and_order_tells_who_did_it(model):
    same, other, code = model.embed(["barak E4711", "barak E4712", "e4711"], "hybrid")
    assert same @ code > other @ code + 0.5
    sentences = ["the barak celak the domak", "the domak celak the barak"]
    for pooling in ("hybrid", "compact"):
        assert np.dot(*model.embed(sentences, pooling)) == pytest.approx(1)
        assert np.dot(*model.embed(sentences, pooling, order=0.5)) < 0.85


def test_the_default_is_hybrid(model):
    assert np.array_equal(model.embed(["barak", "4711"]), model.embed(["barak", "4711"], "hybrid"))


def test_compact_is_as_wide_as_the_words_and_needs_a_known_one(model):
    vectors = model.embed(["barak", "4711"], "compact")
    assert (vectors.shape, vectors.any(axis=1).tolist()) == ((2, model.dim), [True, False])


def test_workers_and_chunks_do_not_change_a_bit(model, corpus, text, scheduler, tmp_path):
    options = {"pooling": "hybrid", "width": 300, "order": 0.5}
    distembed.embed(
        model, corpus, tmp_path / "o.npy", scheduler=scheduler, partition_size=9000, **options
    )
    assert np.array_equal(np.load(tmp_path / "o.npy"), model.embed(text.splitlines(), **options))


def test_stored_width_and_order_go_with_the_stored_pooling(corpus, model_copy):
    model = distembed.build(corpus, model_copy, dim=12, pooling="hybrid", width=64, order=0.5)
    assert (len(model.embed("barak")), len(model.embed("barak", "sif"))) == (64, 12)
    vectorizer = pickle.loads(pickle.dumps(distembed.SentenceVectorizer(model, width=40).fit([])))
    assert np.array_equal(vectorizer.transform(["barak the"]), model.embed(["barak the"], width=40))
    assert len(vectorizer.get_feature_names_out()) == 40


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"pooling": "sif", "order": 0.5}, "Add --pooling hybrid"),
        ({"pooling": "compact", "width": 200}, "Add --pooling hybrid"),
        ({"pooling": "hybrid", "width": 11}, "12 dimensions, or more"),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(model, options, remedy):
    with pytest.raises(distembed.InputError, match=remedy):
        model.embed("barak", **options)
