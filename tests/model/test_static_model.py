import random

import numpy as np
import pytest
from gensim.models import KeyedVectors
from model2vec import StaticModel

import distembed

WORDS = [
    *("the", "river", "new", "york", "city", "ΟΔΟΣ", "ΣΟΦΟΣ.", "Σ", "ΟΔΌΣ'Α", "İSTANBUL", "ILIK"),
    *("می\u200cروم", "co\u00adoperate", "don’t", "cafe\u0301", "C++", "v1.2", "pg_stat", "x²"),
    *("½cup", "हिन्दी", "a‿b", "Straße", "J\u030cak", "❤️love", "\ufeffmark", "a\x1fb", "語"),
]


def exported(model, folder):
    model.export(folder / "model2vec")
    return StaticModel.from_pretrained(folder / "model2vec")


def lines_of(words, count):
    draws = random.Random(0)
    return [" ".join(draws.choices(words, k=8)) for _ in range(count)]


def test_a_long_text_is_read_to_its_end(corpus, model_copy, tmp_path):
    model = distembed.build(corpus, model_copy, dim=12, pooling="sif")
    text = "barak " * 600 + "celak " * 6000
    assert exported(model, tmp_path).encode(text) @ model.embed(text) > 0.9999


@pytest.mark.mostly_slow
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"keep_case": True},
        {"language": "tr"},
        {"tokeniser": "identifiers"},
        {"tokeniser": "whitespace"},
    ],
    ids=str,
)
@pytest.mark.parametrize("has_phrases", [False, True])
@pytest.mark.filterwarnings("ignore:The text is full of words like")
def test_text_is_split_as_the_model_splits_it(tmp_path, options, has_phrases):
    lines = lines_of([*WORDS, "new york", "New  York city"], 400)
    if has_phrases:
        (tmp_path / "phrases").write_text("new york\nnew york city\n")
        options = options | {"phrase_list": tmp_path / "phrases"}
    model = distembed.build(texts=lines, dim=8, pooling="sif", min_count=1, **options)
    texts = WORDS + lines[:100]
    assert np.allclose(exported(model, tmp_path).encode(texts), model.embed(texts), atol=1e-4)


@pytest.mark.parametrize("keep_case", [False, True])
def test_imported_words_are_found_as_the_model_finds_them(tmp_path, keep_case):
    words = ["the", "cat", "C++", "c", "U.S.", "well", "known", "e-mail", ".", "😂", "Rome", "οδος"]
    keyed = KeyedVectors(8)
    keyed.add_vectors(words, np.random.default_rng(0).normal(size=(len(words), 8)))
    model = distembed.import_vectors(keyed, keep_case=keep_case)
    static = exported(model, tmp_path)
    pieces = ["The", "“cat”", "cat.", "C++,", "U.S.", "well-known", "(e-mail)", ".", "😂", "Rome"]
    pieces += ["ΟΔΟΣ", "cat/the", "the category"]
    for piece in pieces:
        known = [word for word in model.tokenise(piece) if word in model]
        expected = static.embedding[[static.tokenize([word])[0][0] for word in known]]
        assert np.array_equal(static.encode_as_sequence(piece), expected), piece
    assert len({tuple(ids) for ids in static.tokenize(words)}) == len(words)
