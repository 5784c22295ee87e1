"""Models of text in the world's scripts, from the build to queries and exports."""

import json
import logging
import random
from collections import Counter

import numpy as np
import pytest
from gensim.models import KeyedVectors, fasttext
from model2vec import StaticModel

import distembed
from distembed.model import internals
from distembed.model.model import Model
from distembed.model.neighbours import unit

SMALL = {"dim": 4, "min_count": 1, "subsample": 0, "workers": 1}
# Each word as it is spelled in the vocabulary, and the other ways in which people type it.
SPELLINGS = {
    "fish": ["ﬁsh", "ＦＩＳＨ"],
    "office": ["oﬃce"],
    "データ": ["ﾃﾞｰﾀ"],
    "الكتاب": ["الكتـــاب", "ﺍﻟﻜﺘﺎﺏ"],
    "м'ясо": ["м’ясо", "мʼясо"],
    "col·legi": ["coŀlegi"],
    "תנ״ך": ['תנ"ך'],
    "ג׳ירפה": ["ג'ירפה"],
}
TOPICS = [
    ["火车", "汽车", "电车", "车站", "卡车", "车票", "司机", "马车"],
    ["学生", "学校", "大学", "学习", "老师", "数学", "小学", "科学"],
]


def counts_of(model):
    return dict(zip(model.words, model.counts.tolist(), strict=True))


def random_lines(choices, count=300):
    draws = random.Random(0)
    return [draws.choices(draws.choice(choices), k=8) for _ in range(count)]


def exported(model, folder):
    model.export(folder / "model2vec")
    return StaticModel.from_pretrained(folder / "model2vec")


@pytest.fixture(scope="module")
def typed(tmp_path_factory):
    """A model of words in all their spellings, and the counts that the plain spellings have."""
    draws = random.Random(1)
    lines = random_lines([list(SPELLINGS)])
    text = "".join(
        " ".join(draws.choice([word, *SPELLINGS[word]]) for word in line) + "\n" for line in lines
    )
    path = tmp_path_factory.mktemp("typed") / "text.txt"
    path.write_text(text, "utf-8")
    return distembed.build(path, **SMALL), Counter(word for line in lines for word in line), path


@pytest.fixture(scope="module")
def chinese(tmp_path_factory):
    path = tmp_path_factory.mktemp("chinese") / "text.txt"
    lines = ["和".join(line) + "。\n" for line in random_lines(TOPICS)]
    path.write_text("".join(lines), "utf-8")
    return distembed.build(path, **SMALL | {"dim": 6})


def test_all_spellings_count_as_one_word(typed):
    model, counts, _ = typed
    assert counts_of(model) == counts


@pytest.mark.parametrize("word", SPELLINGS)
def test_a_query_may_have_any_spelling(typed, word):
    model = typed[0]
    for spelling in SPELLINGS[word]:
        assert model.index(spelling) == model.index(word)
        assert model.tokenise(f"({spelling})") == [word]
        assert np.array_equal(model.embed(f"{spelling} office"), model.embed(f"{word} office"))
        assert np.array_equal(model.embed([[spelling]]), model.embed([[word]]))


def test_lists_and_benchmarks_may_have_any_spelling(typed, tmp_path):
    model, counts, path = typed
    stopped = distembed.build(path, stop_words=["ﬁsh", "мʼясо", 'תנ"ך'], **SMALL)
    assert set(counts) - set(stopped.words) == {"fish", "м'ясо", "תנ״ך"}
    pairs = "ﬁsh\toﬃce\t1\nﾃﾞｰﾀ\tмʼясо\t2\nالكتـــاب\tcoŀlegi\t3\nfish\tм’ясо\t4\n"
    (tmp_path / "pairs.tsv").write_text(pairs, "utf-8")
    assert distembed.evaluate(model, tmp_path / "pairs.tsv")["covered"] == 4


def test_a_model_that_states_no_version_keeps_the_first_rules(typed):
    model = typed[0]
    manifest = json.loads(json.dumps(model.internal.manifest))
    assert manifest["tokeniser"].pop("segmenter").startswith("icu4py ")
    del manifest["tokeniser"]["version"]
    old = Model(model.internal.root, manifest)
    assert old.tokenise("ﬁsh м'ясо 我们学习") == ["ﬁsh", "м", "ясо", "我们学习"]
    assert not np.array_equal(old.embed("ﬁsh"), old.embed("fish"))
    assert "build the model again" in old.internal.why_unknown("сім'я")


@pytest.mark.parametrize(
    ("word", "advice"),
    [
        ("a_b", "--tokeniser identifiers."),
        ("don't", "--tokeniser whitespace."),
        ("火车司机", "--phrase-list."),
    ],
)
def test_the_hint_for_a_split_word_names_what_keeps_it_whole(chinese, word, advice):
    assert chinese.internal.why_unknown(word).endswith(advice)


def test_raw_text_gives_its_words_in_builds_and_queries(chinese):
    assert set(chinese.words) == {"和", *TOPICS[0], *TOPICS[1]}
    assert chinese.tokenise("老师和学生") == ["老师", "和", "学生"]
    assert np.array_equal(chinese.embed(["老师和学生"]), chinese.embed([["老师", "和", "学生"]]))


def test_a_listed_phrase_is_found_as_people_type_it(tmp_path):
    lines = ["和".join(line) + "，火车司机" for line in random_lines(TOPICS)]
    model = distembed.build(texts=lines, phrase_list=["火车司机"], pooling="sif", **SMALL)
    assert model.index("火车司机") == model.index("火车_司机")
    np.testing.assert_allclose(
        exported(model, tmp_path).encode(lines[:9]), model.embed(lines[:9]), atol=1e-4
    )


def test_an_unseen_word_is_guessed_from_its_characters(chinese, tmp_path):
    unseen = {"货车": TOPICS[0], "车厢": TOPICS[0], "化学": TOPICS[1], "学院": TOPICS[1]}
    chinese.export(tmp_path / "fasttext.bin")
    theirs = fasttext.load_facebook_vectors(str(tmp_path / "fasttext.bin"))
    with pytest.warns(distembed.UnknownWordWarning):
        guesses = chinese[list(unseen)]
    for guess, topic in zip(guesses, unseen.values(), strict=True):
        assert chinese.most_similar(guess)[0][0] in topic
    assert np.median(np.sum(unit(theirs[list(unseen)]) * guesses, axis=1)) > 0.99
    np.testing.assert_allclose(theirs[chinese.words], chinese.vectors, atol=1e-5)


def test_a_few_foreign_names_do_not_change_the_ngrams(text):
    model = distembed.build(texts=[text + "火车 汽车\n" * 9], **SMALL)
    assert "火车" in model
    assert list(model.internal.subwords.sizes) == [4, 5, 6]


def test_imported_words_are_found_in_raw_text():
    words = ["自然语言", "处理", "喜", "欢", "我们", "T恤", "ａｂ", "ภาษาไทย", "ง่าย", "fish"]
    keyed = KeyedVectors(4)
    keyed.add_vectors(words, np.random.default_rng(0).normal(size=(len(words), 4)))
    model = distembed.import_vectors(keyed, keep_case=False)
    text = "我们喜欢自然语言处理。 T恤 ＡＢ ภาษาไทยง่าย ﬁsh"
    tokens = ["我们", "喜", "欢", "自然语言", "处理", "T恤", "ａｂ", "ภาษาไทย", "ง่าย", "fish"]
    assert model.tokenise(text) == tokens
    np.testing.assert_allclose(model.embed([text]), model.embed([tokens]), atol=1e-6)


def test_another_version_of_the_segmenter_is_mentioned(chinese, model, monkeypatch, caplog):
    monkeypatch.setattr(internals, "installed_segmenter", lambda: "icu4py 99")
    for built, is_mentioned in ((model, False), (chinese, True)):
        with caplog.at_level(logging.WARNING, "distembed"):
            Model(built.internal.root, built.internal.manifest).embed("老师 barak")
        assert ("icu4py 99" in caplog.text) == is_mentioned


@pytest.mark.mostly_slow
@pytest.mark.parametrize("tokeniser", ["words", "identifiers", "whitespace"])
@pytest.mark.parametrize("phrases", [None, ["fish office"]])
def test_model2vec_folds_as_the_model_does(tmp_path, tokeniser, phrases):
    words = [spelling for word in SPELLINGS for spelling in (word, *SPELLINGS[word])]
    words += ["x²", "x2", "x₂", "½", "Acme™", "'сім'я'", 'ב"הארץ"', "a·b", "don't", "µm", "μm"]
    words += [f"w{number}" for number in range(60)]
    lines = [" ".join(line) for line in random_lines([words])]
    options = {"tokeniser": tokeniser, "phrase_list": phrases, "pooling": "sif"}
    model = distembed.build(texts=lines, **options, **SMALL)
    static = exported(model, tmp_path)
    for text in words + lines[:20]:
        np.testing.assert_allclose(static.encode(text), model.embed(text), atol=1e-4, err_msg=text)


def test_model2vec_finds_words_without_spaces_and_says_how(chinese, tmp_path, caplog):
    static = exported(chinese, tmp_path)
    assert "cannot run the model's segmenter" in caplog.text
    [ids] = static.tokenize(["老师和学生，火车"])
    assert [static.tokens[number] for number in ids] == ["老师", "和", "学生", "火车"]
