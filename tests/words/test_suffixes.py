import itertools
import unicodedata
from collections import Counter, defaultdict

import numpy as np
import pytest
from sklearn.preprocessing import normalize

import distembed
from distembed.config import Resources
from distembed.releases.alignment import align
from distembed.runtime.runner import open_runner
from distembed.words import spelling_weights, suffixes

STEMS = ["".join(letters) for letters in itertools.product("bdgk", "aiu", "lmr", ["", "ot"])]
# Each form follows a marker of its own, as a verb follows "has" or "is".
MARKERS = {"": "to", "en": "they", "te": "once", "ung": "the"}
OPTIONS = {"dim": 40, "subsample": 0, "placement": False}


def spell(stem, suffix):
    return stem.replace("a", "ä") + suffix if suffix == "te" else stem + suffix


def line_about(number, word, suffix, generator):
    """Return a line that has the word after its marker, among words of the stem's topic."""
    topics = [f"t{topic}" for topic in (number + generator.integers(3, size=4)) % len(STEMS)]
    return [*topics[:2], MARKERS[suffix], word, *topics[2:]]


@pytest.fixture(scope="module")
def lines():
    """No line has the last form of every sixth stem. "Balten" means what another stem does."""
    generator = np.random.default_rng(0)
    lines = [line_about(30, "balten", "en", generator) for _ in range(20)]
    for (number, stem), suffix in itertools.product(enumerate(STEMS), MARKERS):
        if suffix != "ung" or number % 6:
            for _ in range(generator.integers(5, 30)):
                lines.append(line_about(number, spell(stem, suffix), suffix, generator))
    return lines


@pytest.fixture(scope="module")
def inflected(lines):
    return distembed.build(texts=lines, **OPTIONS)


def unaccented(text):
    return "".join(unicodedata.normalize("NFD", letter)[0] for letter in text)


def moved_by_hand(words, counts, vectors, frequent, mix):
    """Follow the manual's recipe, with strings and loops."""
    cuts = [[(w[:cut], w[cut:]) for cut in range(max(3, len(w) - 4), len(w) + 1)] for w in words]
    uses = Counter(suffix for of_word in cuts for _, suffix in of_word)
    trust = counts / (counts + 30)
    beginnings = [unaccented(word[:3]) for word in words]
    pairs = defaultdict(list)
    for word, other in itertools.product(range(len(words)), range(frequent)):
        if beginnings[word] == beginnings[other]:
            for (stem, first), (theirs, second) in itertools.product(cuts[word], cuts[other]):
                is_pair = unaccented(stem) == unaccented(theirs) and first[:1] != second[:1]
                if is_pair and min(uses[first], uses[second]) > 1:
                    pairs[first, second].append((word, other))

    def cosines(rows, others):
        return (vectors[rows] * vectors[others]).sum(axis=1)

    rules = []
    for rows, others in (np.transpose(of_rule) for of_rule in pairs.values()):
        weights = trust[rows] * trust[others]
        if weights.sum() >= 1:
            mean = max(weights @ cosines(rows, others) / (weights.sum() + 3), 0)
            rules.append((rows, others, weights.sum(), mean))
    support, means = np.array([rule[2:] for rule in rules]).T
    typical = np.average(means, weights=support * means**2)

    sums = np.zeros((2, *vectors.shape))
    totals = np.full((len(words), 1), 0.05)
    for rows, others, _, mean in rules:
        belief = np.clip(cosines(rows, others) / typical, 0, 1) * trust[others]
        differences = vectors[rows] - vectors[others]
        offset = (trust[rows] * belief) @ differences / (trust[rows] @ belief + 3)
        weights = np.clip((mean / typical - 0.35) / 0.95, 0, 1) ** 2 * belief[:, None]
        np.add.at(sums[0], rows, weights * vectors[others])
        np.add.at(sums[1], rows, weights * offset)
        np.add.at(totals, rows, weights)
    rarity = 200 / (counts[:, None] + 200)
    towards = (0.27 * max(0.45 / typical, 1) + 0.45 * rarity) * sums[0]
    along = (0.45 + 0.85 * rarity) * sums[1]
    return normalize(vectors + mix * (towards + along) / totals)


@pytest.mark.usefixtures("small_tiles")
def test_the_moves_match_the_recipe(lines, monkeypatch):
    monkeypatch.setattr(spelling_weights, "GREATEST_SHARE", 0)
    # The last words are no relatives, though their chunk has some.
    monkeypatch.setattr(suffixes, "_MOST_RELATIVE_VALUES", 330 * OPTIONS["dim"])
    model = distembed.build(texts=lines, subword_mix=0.7, **OPTIONS)
    before = model.internal.stages["refinement"].read("vectors").astype(float)
    expected = moved_by_hand(model.words, model.counts, before, 330, mix=0.7)
    assert np.abs(expected - before).max() > 0.05
    np.testing.assert_allclose(model.vectors, expected, atol=1e-5)


def test_forms_line_up_and_a_false_relative_keeps_its_meaning(inflected):
    assert "suffix rules" in inflected.info()["stages"]["vectors"]["summary"]
    before = inflected.internal.stages["refinement"].read("vectors")

    def alignment(vectors):
        past = [inflected.index(spell(stem, "te")) for stem in STEMS]
        plain = [inflected.index(stem) for stem in STEMS]
        return np.linalg.norm(normalize(vectors[past] - vectors[plain]).mean(axis=0))

    assert 1 - alignment(inflected.vectors) < 0.7 * (1 - alignment(before))
    meant = inflected.similarity("balten", STEMS[30] + "en")
    assert meant > inflected.similarity("balten", "balen") + 0.1


def new_forms():
    generator = np.random.default_rng(1)
    numbers = [number for number in range(0, len(STEMS), 6) for _ in range(5)]
    return [line_about(number, STEMS[number] + "ung", "ung", generator) for number in numbers]


def test_an_update_moves_new_words_as_a_build_would(inflected, lines, monkeypatch):
    words = [stem + "ung" for stem in STEMS[::6]]

    def cosines(model):
        return np.array([[model.similarity(word, stem) for stem in STEMS] for word in words])

    expected = cosines(distembed.build(texts=lines + new_forms(), **OPTIONS))
    updated = cosines(distembed.update(inflected, texts=new_forms(), output="memory://moved"))
    monkeypatch.setattr("distembed.words.updating.added._suffix_rules", lambda *_: None)
    unmoved = cosines(distembed.update(inflected, texts=new_forms(), output="memory://unmoved"))
    assert np.abs(updated - expected).mean() < 0.8 * np.abs(unmoved - expected).mean()


@pytest.mark.slow
@pytest.mark.parametrize("is_guided", [False, True])
def test_offsets_turn_with_an_aligned_model(lines, tmp_path, is_guided):
    model = distembed.build(texts=lines, output=tmp_path / "new", **OPTIONS)
    if is_guided:
        model = distembed.guide(model, tmp_path / "new", synonyms=[("t1", "t2")])
    plain = distembed.update(model, texts=new_forms(), output=tmp_path / "plain")

    target = distembed.build(texts=lines[::2], **OPTIONS)
    with open_runner(model.internal.root, Resources(), progress=False) as runner:
        folders = {name: stage.folder for name, stage in align(runner, target, model).items()}
        manifest = model.internal.manifest
        runner.publish({**manifest, "stages": {**manifest["stages"], **folders}})
    turned = distembed.update(tmp_path / "new", texts=new_forms())
    rotation = turned.internal.stages["vectors"].read("rotation")
    np.testing.assert_allclose(turned.vectors, plain.vectors @ rotation, atol=1e-4)
