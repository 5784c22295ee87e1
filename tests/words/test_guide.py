import json
import shutil

import numpy as np
import pytest

import distembed
from distembed.corpus.lists.relations import ListEntry, read_entries
from distembed.corpus.lists.wordnet import read_wordnet
from distembed.store.location import Location
from tests.corpora import topical_text

LISTS = {"synonyms": [("barak", "celak")], "antonyms": [("domak", "domako")]}


def cosine(model, a, b):
    return float(model[a] @ model[b])


@pytest.fixture(scope="module")
def guided(model, tmp_path_factory):
    return distembed.guide(model, tmp_path_factory.mktemp("guided"), **LISTS)


def test_named_words_move_and_their_neighbours_follow(model, guided):
    neighbour = model.most_similar("barak")[0][0]
    assert cosine(guided, "barak", "celak") > cosine(model, "barak", "celak") + 0.4
    assert cosine(guided, "domak", "domako") < cosine(model, "domak", "domako") - 0.05
    assert guided[neighbour] @ model["celak"] > cosine(model, neighbour, "celak") + 0.1
    assert guided["fizak"] @ model["fizak"] > 0.99
    assert guided.most_similar("gulakk")[0][0].startswith("gul")
    assert distembed.verify(guided.internal.root.url) == []


def test_any_workers_and_a_slim_source_give_the_same_bits(model, guided, scheduler, tmp_path):
    slim = distembed.slim(model, tmp_path / "slim")
    again = distembed.guide(slim, tmp_path / "slim", scheduler=scheduler, **LISTS)
    assert np.array_equal(again.vectors, guided.vectors)
    assert np.array_equal(distembed.slim(again)["gulakk"], guided["gulakk"])


def test_guiding_twice_keeps_what_the_corpus_said(model, guided, tmp_path):
    twice = distembed.guide(guided, tmp_path, synonyms=[("barak", "celak")])
    owed = distembed.explain(twice, "barak", "celak")["owed"]
    assert owed["corpus"] + owed["spelling"] == pytest.approx(cosine(model, "barak", "celak"))
    assert sum(owed.values()) == pytest.approx(cosine(twice, "barak", "celak"))


@pytest.mark.mostly_slow
@pytest.mark.parametrize("dim", [8, 12, 20])
def test_a_pupil_takes_on_its_teachers_similarities(model, tmp_path, dim):
    (tmp_path / "few.txt").write_text(topical_text(80, seed=3), "utf-8")
    pupil = distembed.build(tmp_path / "few.txt", tmp_path / "pupil", dim=dim, min_count=2)
    model.export(tmp_path / "teacher.txt")
    taught = distembed.guide(pupil, tmp_path / "taught", teacher=tmp_path / "teacher.txt")
    goal = np.array([model[word] for word in pupil.words])
    before, after = (
        np.abs(m.vectors @ m.vectors.T - goal @ goal.T).mean() for m in (pupil, taught)
    )
    assert after < 0.8 * before


def test_the_command_guides_imported_vectors_and_says_what_it_used(cli, tmp_path):
    (tmp_path / "v.txt").write_text("a 1 0 0\nb 0 1 0\nc 0 0 1\n")
    (tmp_path / "s.txt").write_text("a, b\na, \x1b[2J\n")
    distembed.import_vectors(tmp_path / "v.txt", tmp_path / "m")
    command = "guide", tmp_path / "m", "-o", tmp_path / "g", "--synonyms", tmp_path / "s.txt"
    _, out, errors = cli(*command, "--json")
    assert json.loads(out)["guidance"]["synonyms"]["used"] == 1
    assert "1 of 2 entries" in errors
    assert "\x1b" not in errors
    assert cosine(distembed.load(tmp_path / "g"), "a", "b") > 0.6
    (tmp_path / "s.txt").write_text("a/b")
    assert "check the separators" in cli(*command)[2]


@pytest.mark.parametrize(
    "content",
    [
        "a b 0.5\nc d e",
        "# Mine\r\na\tb\t0.5\r\n\r\nc\td\te\t",
        '\ufeffword1,word2,word3,weight\n"a",b,,.5\n,,\nc, d, e\n',
        "My list\nweight,word1,word2,word3,note\n0.5,a,b,,mine\n,c,d,e,",
        "Word;Synonym\na;b;0,5\nc;d;e",
    ],
)
def test_layouts_of_lists(tmp_path, content):
    (tmp_path / "f").write_bytes(content.encode())
    assert read_entries(tmp_path / "f", None, None) == [
        ListEntry(("a", "b"), 0.5),
        ListEntry(("c", "d", "e")),
    ]


def test_solrs_mappings_and_escapes(tmp_path):
    (tmp_path / "f").write_text("i-pod, i pod => ipod\na\\,b, c\\=>d\n")
    pairs = [pair for entry in read_entries(tmp_path / "f", None, None) for pair in entry.pairs()]
    assert pairs == [("i-pod", "ipod"), ("i pod", "ipod"), ("a,b", "c=>d")]


def test_wordnet_weighs_pairs_by_their_senses(tmp_path):
    (tmp_path / "data.noun").write_text(
        "  1 licence\n01 03 n 02 Day 0 day_time 0 001 ! 02 n 0101 | light\n"
        "02 03 n 01 night 0 001 ! 01 n 0101 | dark\n03 03 n 01 day 0 000 | 24 hours\n"
    )
    (tmp_path / "index.noun").write_text(
        "day n 2 1 ! 2 0 03 01\nday_time n 1 0 1 0 01\nnight n 1 1 ! 1 0 02\n"
    )
    assert read_wordnet(Location.of(tmp_path)) == (
        [ListEntry(("day", "day time"), 0.5)],
        [ListEntry(("day", "night"), 2**-0.5)],
    )


@pytest.mark.slow
def test_a_rebuild_applies_guidance_and_notices_a_changed_list(corpus, tmp_path):
    shutil.copy(corpus, tmp_path / "text.txt")
    config, words = tmp_path / "c.toml", tmp_path / "s.csv"
    config.write_text('corpus = "text.txt"\noutput = "out"\ndim = 12\n[guide]\nsynonyms = "s.csv"')
    for partner in ("celak", "domak"):
        words.write_text(f"barak,{partner}")
        assert [distembed.rebuild(config)["status"] for _ in range(2)] == ["published", "unchanged"]
        assert distembed.explain(tmp_path / "out", "barak", partner)["owed"]["guidance"] > 0.3
    current = distembed.load(tmp_path / "out")
    (current.internal.stages["guidance"].location / "vectors/c.0.0").remove()
    assert distembed.rebuild(config)["status"] == "unchanged"
    assert distembed.verify(tmp_path / "out") == []
