import itertools
from collections import Counter

import numpy as np
import pytest

import distembed
from tests.corpora import lines_of, topical_text

TEXT = topical_text(300).replace(" in ", " in New York ").replace(" to ", " to hong kong dollar ")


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
    assert model._phrases == pytest.approx({p: s for p, s in scores.items() if s >= 0.5})
    assert lines_of(model._stages["phrases"]) == [
        model.tokenise(line) for line in TEXT.splitlines()
    ]
    assert model.counts[model.index("New York")] == pairs["new", "york"]
    assert model.tokenise("I love New York.") == ["i", "love", "new_york"]


def test_text_without_phrases_is_unchanged(corpus, model, tmp_path):
    joined = distembed.build(corpus, tmp_path, dim=12, phrases=True, phrase_threshold=0.99)
    assert np.array_equal(joined.vectors, model.vectors)
