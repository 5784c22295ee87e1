"""`update`: new words get the vectors that a build gives its rare words, and nothing else moves."""

import gzip
import os
import pickle
import shutil
import signal
from collections import Counter

import numpy as np
import pytest

import distembed
from distembed import InputError
from distembed.model.neighbours import unit
from tests.corpora import STEMS, lines_of, topical_text
from tests.interrupting import stopped

# A word of the test's text that is too rare to be among 150 contexts.
RARE = "baruro"


def news(word, stem="bar", lines=5, seed=0):
    """Return lines about one topic, each with the word once."""
    generator = np.random.default_rng(seed)
    topical = [stem + ending for ending in ("ak", "al", "am", "an", "ar", "as", "ako", "alo")]
    text = [
        [*generator.choice(topical, 4), word, *generator.choice(topical, 4)] for _ in range(lines)
    ]
    return "".join(" ".join(line) + "\n" for line in text)


def write(path, text):
    path.write_text(text, encoding="utf-8")
    return path


def topic_of(model, word):
    [(stem, _)] = Counter(near[:3] for near, _ in model.most_similar(word, topn=7)).most_common(1)
    return stem


@pytest.fixture(scope="module")
def new_file(tmp_path_factory):
    text = topical_text(40, seed=5) + "".join(news(f"novel{stem[0]}", stem, 8) for stem in STEMS)
    return write(tmp_path_factory.mktemp("new") / "new.txt", text + news("seldom", lines=2))


@pytest.fixture(scope="module")
def updated(model, new_file, tmp_path_factory):
    return distembed.update(model, new_file, tmp_path_factory.mktemp("updated") / "m.zarr")


def test_new_words_join_their_topics_and_nothing_else_moves(model, updated, text, new_file):
    assert updated.words[: len(model)] == model.words
    assert updated.vectors[: len(model)].tobytes() == model.vectors.tobytes()
    assert sorted(updated.words[len(model) :]) == [f"novel{stem[0]}" for stem in STEMS]
    assert [topic_of(updated, f"novel{stem[0]}") for stem in STEMS] == STEMS

    new_tokens = new_file.read_text(encoding="utf-8").split()
    counts = Counter(text.split() + new_tokens)
    assert updated.counts.tolist() == [counts[word] for word in updated.words]
    info = updated.info()
    assert info["tokens"] == counts.total()
    assert info["updates"]["share"] == pytest.approx(len(new_tokens) / len(text.split()))
    assert (info["updates"]["count"], info["updates"]["words"]) == (1, len(STEMS))
    assert distembed.verify(updated.internal.root.url) == []
    assert distembed.load(model.internal.root.url).info()["updates"] == {}


@pytest.mark.parametrize("pooling", ["hybrid", "compact", "sif", "mean", "rce"])
def test_sentence_vectors_of_known_words_stay_bit_for_bit(model, updated, pooling):
    sentences = ["the barak of celam", "domal in fizak and gulos"]
    assert updated.embed(sentences, pooling).tobytes() == model.embed(sentences, pooling).tobytes()


@pytest.mark.mostly_slow
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"refine": 0, "exponent": 0.5, "directional": 2},
        {"recipe": "ppmi-svd"},
        {"recipe": "hpca"},
        {"recipe": "hpca", "weight": "pmi", "measure": "cosine", "centre": True},
    ],
    ids=str,
)
def test_a_new_twin_of_a_rare_word_gets_that_words_vector(corpus, text, options, small_tiles):
    """The build is the oracle: it reaches the same vector by the solver's own route."""
    fixed = {"dim": 8, "subsample": 0, "subwords": False, "placement": False, "max_contexts": 60}
    model = distembed.build(corpus, **options, **fixed)
    lines = [line.split() for line in text.splitlines() if RARE in line.split()]
    twins = [["twin" if word == RARE else word for word in line] for line in lines]
    updated = distembed.update(model, texts=twins)
    np.testing.assert_allclose(updated["twin"], updated[RARE], atol=2e-4)


def test_new_words_follow_their_spelling_as_well(model):
    blended = distembed.update(model, texts=news("celzak").splitlines(), output="memory://blend")
    plain = distembed.update(model, texts=news("xxxxxx").splitlines(), output="memory://plain")
    guess = model.internal.subwords.guess(["celzak"])[0]
    assert blended["celzak"] @ guess > plain["xxxxxx"] @ guess + 0.2


def test_a_word_seen_twice_a_night_gets_in_with_all_its_evidence(model, model_copy, tmp_path):
    nights = [news("quokka", "dom", 2, seed) + topical_text(5, seed) for seed in range(3)]
    for number, night in enumerate(nights):
        assert "quokka" not in distembed.load(model_copy)
        nightly = distembed.update(model_copy, write(tmp_path / f"{number}.txt", night))
    at_once = distembed.update(model, texts=["".join(nights)], output=tmp_path / "once")
    assert nightly.counts[nightly.index("quokka")] == 6
    assert nightly["quokka"].tobytes() == at_once["quokka"].tobytes()
    assert len(list(model_copy.glob("waiting-*"))) <= 2


def test_only_excerpts_around_unknown_words_wait(corpus):
    model = distembed.build(corpus, dim=4, window=2, subsample=0)
    texts = [
        "barak baral baram x baran barar baras y",
        "celak celal",
        "z domak domal domam w domal",
    ]
    updated = distembed.update(model, texts=[*texts, "v barak baral baram baran barar u"])
    assert [" ".join(line) for line in lines_of(updated.internal.stages["waiting"])] == [
        "baral baram x baran barar baras y",
        "z domak domal domam w domal",
        "v barak baral",
        "baran barar u",
    ]


def test_workers_and_partitions_never_change_a_bit(model, scheduler, tmp_path):
    one_line = (topical_text(60, seed=3) + news("novel", lines=40) * 3).replace("\n", " ")
    file = write(tmp_path / "line.txt", one_line + "\n" + news("other", "cel"))
    ways = [
        {"workers": 1},
        {"partition_size": 300},
        {"scheduler": scheduler, "partition_size": 999},
    ]
    vectors = {
        distembed.update(model, file, tmp_path / str(number), **way).vectors.tobytes()
        for number, way in enumerate(ways)
    }
    assert len(vectors) == 1


def test_no_earlier_text_is_read(model_copy, new_file):
    for chunk in model_copy.glob("tokens/*/*/*/c*"):
        chunk.unlink()
    for chunk in model_copy.glob("cooccurrence-*/tiles/*/*/c*"):
        chunk.unlink()
    assert "novelb" in distembed.update(model_copy, new_file)


@pytest.mark.slow
@pytest.mark.parametrize("partition_size", [4 << 20, 500])
def test_no_file_and_no_line_of_one_is_counted_twice(tmp_path, partition_size):
    folder = tmp_path / "text"
    folder.mkdir()
    write(folder / "a.txt", topical_text(100))
    log = write(folder / "log.txt", topical_text(30, seed=1) + "the barak\n" * 2)
    write(folder / "z.txt", topical_text(20, seed=2))
    path = tmp_path / "m.zarr"
    tokens = distembed.build(folder, path, dim=4, partition_size=partition_size).info()["tokens"]

    def added(corpus=folder):
        nonlocal tokens
        before = tokens
        tokens = distembed.update(path, corpus, partition_size=partition_size).info()["tokens"]
        return tokens - before

    assert added() == 0
    os.utime(log, (2e9, 2e9))
    assert added() == 0
    assert added(shutil.copytree(folder, tmp_path / "moved")) == 0
    for _ in range(2):
        write(log, log.read_text(encoding="utf-8") + "the barak\nof a celak\n")
        assert added() == 5
    write(log, "a correction\n" + log.read_text(encoding="utf-8").partition("\n")[2])
    assert added() == 2
    write(log, "all new today\n")
    assert added() == 3
    (folder / "log.1.gz").write_bytes(gzip.compress(log.read_bytes()))
    assert added() == 0
    assert distembed.verify(path) == []


@pytest.mark.slow
def test_the_builds_lists_limits_and_phrases_hold(corpus):
    text = (news("stop") + news("listed") + news("celak celal", "cel", 6)).splitlines()

    def new_words(**options):
        model = distembed.build(corpus, dim=4, **options)
        return distembed.update(model, texts=text).words[len(model) :]

    assert new_words(stop_words=["the", "stop"]) == ["listed"]
    assert new_words(word_list=["listed", *topical_text().split()]) == ["listed"]
    assert new_words(max_vocab=100) == []
    assert new_words(phrase_list=["barak baral", "listed barak", "celak celal"], min_count=6) == []
    model = distembed.build(corpus, dim=4, phrase_list=["barak baral", "new york"])
    assert "New York" in distembed.update(model, texts=news("new york").splitlines())


def test_new_items_among_a_long_tail_or_among_themselves_get_places():
    generator = np.random.default_rng(0)

    def baskets(items, count):
        return [generator.choice(items, 4, replace=False).tolist() for _ in range(count)]

    aisles = [[f"{aisle}-{item}" for item in range(8)] for aisle in range(30)]
    old = [basket for number, aisle in enumerate(aisles) for basket in baskets(aisle, 70 - number)]
    model = distembed.build(texts=old, recipe="items", dim=16, max_contexts=80)
    new = [["Newcomer", *basket] for basket in baskets(aisles[-1], 6)] + [["alone"]] * 9
    for group in "xy":
        new += baskets([f"{group}-{item}" for item in range(6)], 30)
    updated = distembed.update(model, texts=new)

    def aisles_near(item):
        return {near.partition("-")[0] for near, _ in updated.most_similar(item, topn=5)}

    assert [aisles_near(item) for item in ("Newcomer", "x-0", "y-0")] == [{"29"}, {"x"}, {"y"}]
    assert "alone" not in updated


def test_events_are_grouped_and_a_changed_table_is_refused(tmp_path):
    def events(name, text):
        lines = enumerate(text.splitlines())
        rows = [f"{user},{item}\n" for user, line in lines for item in line.split()]
        return write(tmp_path / name, "user,item\n" + "".join(sorted(rows, key=len)))

    options = {"group_by": "user", "text_field": "item", "recipe": "items", "dim": 8}
    model = distembed.build(events("old.csv", topical_text(300)), **options)
    model = distembed.update(model, events("new.csv", news("novel", "gul")))
    assert topic_of(model, "novel") == "gul"
    with pytest.raises(InputError, match="a file of their own"):
        distembed.update(model, events("new.csv", news("novel", "gul", 6)))


def test_new_words_follow_guidance(model, new_file):
    fish = [word for word in model.words if word.startswith("fiz")]
    gulls = [word for word in model.words if word.startswith("gul")]
    guided = distembed.guide(model, synonyms=list(zip(fish, gulls, strict=False)))
    updated = distembed.update(guided, new_file)
    assert updated["novelf"] @ unit(updated[fish].mean(axis=0)[None])[0] > 0.8
    assert updated.similarity("novelf", "novelg") > 0.4
    with pytest.raises(InputError, match="Build it again from all its text"):
        distembed.guide(updated, synonyms=[("novelf", "novelg")])


def test_an_updated_model_serves_like_any_other(updated, tmp_path):
    path = updated.internal.root.url
    slim = distembed.slim(updated, tmp_path / "slim")
    updated.export(tmp_path / "vectors.parquet")
    imported = distembed.import_vectors(tmp_path / "vectors.parquet", tmp_path / "imported")
    for copy in (slim, updated.save(tmp_path / "copy"), pickle.loads(pickle.dumps(updated))):
        assert copy.words == updated.words
        assert copy.embed("the novelb").tobytes() == updated.embed("the novelb").tobytes()
        assert distembed.verify(copy.internal.root.url) == []
    np.testing.assert_array_equal(imported[updated.words], updated.vectors)
    assert not list((tmp_path / "slim").glob("[twc]*"))  # Tokens, waiting text and counts

    explanation = distembed.explain(path, "novelb", "barak")
    assert "novelb" in explanation["quotes"]["novelb"][0]
    groups = distembed.cluster(path, groups=6)
    assert sum(group["size"] for group in groups) == len(updated)


def test_a_build_of_the_old_text_leaves_nothing_of_an_update(corpus, model_copy, new_file):
    distembed.update(model_copy, new_file)
    assert distembed.build(corpus, model_copy, dim=12).info()["updates"] == {}
    stored = b"".join(file.read_bytes() for file in model_copy.rglob("c*") if file.is_file())
    assert b"novelb" not in stored


@pytest.mark.slow
def test_a_model_that_lacks_something_says_how_to_get_it(model, corpus, new_file, tmp_path):
    lacking = {
        "is slim. Update the whole model": distembed.slim(model, tmp_path / "slim"),
        "without --similarity stored": distembed.build(corpus, dim=4, similarity="stored"),
        "Run its command again": distembed.rce(corpus, dim=4),
    }
    for remedy, other in lacking.items():
        with pytest.raises(InputError, match=remedy):
            distembed.update(other, new_file)

    stale = model.save(tmp_path / "stale")
    distembed.update(stale, new_file)
    with pytest.raises(InputError, match="load it again"):
        distembed.update(stale, texts=["the barak"])


def test_the_command_says_what_it_took(cli, model_copy, new_file):
    status, output, _ = cli("update", model_copy, new_file)
    assert (status, "of which 6 are new" in output) == (0, True)
    assert "counted all of this text already" in cli("update", model_copy, new_file)[2]
    assert "more text) and 6 words, in 1 update." in cli("info", model_copy)[1]


@pytest.mark.slow
@pytest.mark.parametrize("point", ["corpus 1", "waiting 2", "projection 5", "added 4"])
def test_a_killed_update_leaves_the_old_model_and_is_finished_later(
    model, updated, model_copy, new_file, point
):
    killed = stopped(point, signal.SIGKILL, "update", model_copy, new_file)
    assert killed.returncode == -signal.SIGKILL
    assert distembed.load(model_copy).words == model.words
    assert distembed.verify(model_copy) == []
    assert distembed.update(model_copy, new_file).vectors.tobytes() == updated.vectors.tobytes()
