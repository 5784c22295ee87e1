import itertools
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import distembed
from distembed.corpus.tokens.phrase_table import PhraseTable
from distembed.corpus.tokens.scanner import scan
from distembed.corpus.tokens.tokeniser import Tokeniser, with_phrases
from tests.corpora import lines_of, topical_text

TEXT = topical_text(300).replace(" in ", " in New York ").replace(" to ", " to hong kong dollar ")


@pytest.mark.slow
@pytest.mark.parametrize("size", [257, 10**6])
def test_phrases_are_the_pairs_of_high_npmi_wherever_the_text_is_cut(tmp_path, small_tiles, size):
    (tmp_path / "text").write_text(TEXT, encoding="utf-8")
    model = distembed.build(
        tmp_path / "text", tmp_path / "m", dim=4, phrases=True, partition_size=size
    )
    lines = [line.split() for line in TEXT.lower().splitlines()]
    words = Counter(itertools.chain(*lines))
    pairs = Counter(pair for line in lines for pair in itertools.pairwise(line))
    scores = {
        (a, b): np.log(n * words.total() / words[a] / words[b]) / np.log(words.total() / n)
        for (a, b), n in pairs.items()
        if n >= 5
    }
    assert model.internal.phrases[0][0] == pytest.approx(
        {p: s for p, s in scores.items() if s >= 0.5}
    )
    assert lines_of(model.internal.stages["phrases"]) == [
        model.tokenise(line) for line in TEXT.splitlines()
    ]
    assert model.counts[model.index("New York")] == pairs["new", "york"]
    assert model.tokenise("I love New York.") == ["i", "love", "new_york"]


def test_text_without_phrases_is_unchanged(corpus, model, tmp_path):
    joined = distembed.build(corpus, tmp_path, dim=12, phrases=True, phrase_threshold=0.99)
    assert np.array_equal(joined.vectors, model.vectors)


@pytest.mark.slow
@pytest.mark.parametrize("size", [257, 10**6])
def test_long_and_listed_phrases_wherever_the_text_is_cut(tmp_path, size):
    (tmp_path / "text").write_text(TEXT, encoding="utf-8")
    options = {
        "phrases": True,
        "phrase_length": 3,
        "phrase_list": ["In New York", "the the", "of x"],
    }
    model = distembed.build(tmp_path / "text", dim=4, partition_size=size, **options)
    assert {"in_new_york", "the_the"} < set(model.words)
    assert max(word.count("_") for word in model.words if "hong" in word) >= 1
    assert max(word.count("_") for word in model.words) == 2
    slim = distembed.slim(model, tmp_path / "slim")
    assert lines_of(model.internal.stages["longer"]) == [*map(slim.tokenise, TEXT.splitlines())]
    assert np.array_equal(slim.embed("in New York", "mean", normalise=False), model["in new york"])


PHRASES = st.dictionaries(
    st.text("abc", min_size=2, max_size=4).map(tuple), st.sampled_from([1.0, 2.0])
)


@given(PHRASES, st.text("abc", min_size=1))
def test_the_table_joins_as_the_plain_rule_does(phrases, letters):
    tokens = scan(f"{' '.join(letters)}\n".encode(), Tokeniser())
    assert PhraseTable.of(phrases).join(tokens).to_lines() == [with_phrases([*letters], phrases, 4)]
