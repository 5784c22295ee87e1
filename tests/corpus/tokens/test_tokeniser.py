import unicodedata

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import distembed
from distembed.corpus.tokens.scanner import scan
from distembed.corpus.tokens.spellings import Spellings
from distembed.corpus.tokens.tokeniser import LONGEST_TOKEN, Tokeniser

TRICKY = "aAeEIİıΣσ1 \n\t-’'=._+#\u0301\u0307\u0338\u00a0\ufe0f\ufeff\0हि्ß𝒜가\u1100\u1161"
SCRIPTS = "мя'’ʼ`l·ŀ\u0387גהם\u05bc׳״\"”ـﻛﷺﹰﬁＡ＇ｶﾞー手机年のコ⼈\U000e0100\u00adไทย่ๆ a"
TEXTS = st.text(
    st.sampled_from(TRICKY) | st.sampled_from(SCRIPTS) | st.characters(codec="utf-8"), max_size=60
) | st.text(SCRIPTS, max_size=30)
TOKENISERS = st.builds(
    Tokeniser,
    st.sampled_from(["words", "identifiers", "whitespace"]),
    st.booleans(),
    st.sampled_from([None, "", "tr"]),
    version=st.sampled_from([1, 2, 2]),
)


def fast(text, tokeniser):
    return [[t for t in line if t] for line in scan(f"{text}\n".encode(), tokeniser).to_lines()]


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("Well-known, isn't it?", ["well", "known", "isn", "t", "it"]),
        ("हिन्दी भाषा", ["हिन्दी", "भाषा"]),
        ("Straße CAFÉ cafe\u0301", ["straße", "café", "café"]),
        ("no\u00a0break 007 a_b", ["no", "break", "007", "a", "b"]),
        ("I ❤\ufe0f it", ["i", "it"]),
        (f"a {'x' * LONGEST_TOKEN} {'y' * (LONGEST_TOKEN + 1)}", ["a", "x" * LONGEST_TOKEN]),
    ],
)
def test_the_default_rules(text, tokens):
    assert Tokeniser()(text) == tokens
    assert fast(text, Tokeniser()) == [tokens]


def test_identifiers_stay_whole():
    text = "(pg_stat_activity), C++/C# v1.2. well-known utf-8 std::vector __init__ học_sinh"
    whole = "pg_stat_activity c++ c# v1.2 well known utf-8 std::vector __init__ học_sinh"
    assert fast(text, Tokeniser("identifiers")) == [whole.split()]


@pytest.mark.parametrize(
    ("rules", "tokens"),
    [
        ({"keeps_dot": True}, "i\u0307stanbul işik"),
        ({}, "istanbul işik"),
        ({"language": "tr"}, "istanbul ışık"),
    ],
)
def test_dotted_and_dotless_capitals(rules, tokens):
    assert fast("İstanbul IŞIK", Tokeniser(**rules)) == [tokens.split()]


def test_the_tokeniser_owns_up_to_split_compounds(cli, tmp_path):
    (tmp_path / "t").write_text("học_sinh đi học ở trường_học này\n" * 30, "utf-8")
    with pytest.warns(distembed.CorpusWarning, match="--tokeniser identifiers"):
        model = distembed.build(tmp_path / "t", dim=2, subwords=False, subsample=0)
    for word, fate in (("học_sinh", "splits it into 'học', 'sinh'"), ("😂", "drops it")):
        with pytest.raises(distembed.UnknownWordError, match=fate):
            model[word]


def test_splitting_on_white_space_and_keeping_case():
    text = "<unk> Don’t don't C++"
    assert fast(text, Tokeniser("whitespace", True)) == [["<unk>", "Don't", "don't", "C++"]]


@settings(max_examples=500)
@given(TEXTS, TOKENISERS)
def test_the_fast_tokeniser_equals_the_plain_one(text, tokeniser):
    assert fast(text, tokeniser) == [tokeniser(line) for line in text.split("\n")]


@given(TEXTS, TOKENISERS)
def test_composed_and_decomposed_text_are_alike(text, tokeniser):
    composed, decomposed = (unicodedata.normalize(form, text) for form in ("NFC", "NFD"))
    assert fast(composed, tokeniser) == fast(decomposed, tokeniser)


def test_a_table_that_outgrows_its_first_size():
    words = [f"w{number}" * (1 + number % 3) for number in range(200_000)]
    numbers, firsts = Spellings.of(words + words[::-1]).intern()
    assert len(firsts) == len(words)
    assert np.array_equal(numbers[len(words) :], numbers[: len(words)][::-1])


def test_long_tokens_that_start_alike_stay_apart():
    words = [f"abcdefghijkl{number or ''}" for number in range(5000)] + ["a", "a\0", ""]
    assert Spellings.of(words * 2).intern()[0].tolist() == [*range(len(words))] * 2
