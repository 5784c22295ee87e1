"""The kernels for lists of words, against Python's own dicts, sorting and slices."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from distembed.corpus.tokens.spellings import Spellings
from distembed.corpus.word_counts import Tally, keep_frequent, sort_by_count
from distembed.kernels.pairs import ENDS_LINE, MARKED, excerpt_positions

# A slot holds a word's first twelve bytes, so many of these differ only after them.
WORDS = st.builds(str.__add__, st.sampled_from(["", "twelve bytes"]), st.text("abé語𝔷", max_size=4))


@given(st.lists(WORDS, unique=True, max_size=300), st.lists(WORDS, max_size=300))
def test_words_are_found_as_in_a_dict(known, sought):
    places = {word: place for place, word in enumerate(known)}
    found = Spellings.of(known).find(Spellings.of(sought))
    assert found.tolist() == [places.get(word, len(known)) for word in sought]


@given(st.dictionaries(WORDS, st.sampled_from([1, 2, 3, 2**40]), max_size=80), st.integers(1, 7))
def test_words_are_sorted_by_falling_count_and_then_by_code_point(counts, bucket_count):
    buckets = []
    for bucket in range(bucket_count):
        words = list(counts)[bucket::bucket_count]
        tally = Tally(Spellings.of(words), np.array([counts[word] for word in words], np.int64))
        buckets.append(keep_frequent(tally, min_count=2))
    spellings, sorted_counts = sort_by_count(buckets)
    expected = sorted((-count, word) for word, count in counts.items() if count >= 2)
    assert list(zip((-sorted_counts).tolist(), spellings.to_list(), strict=True)) == expected


@given(st.text(".....m\n", max_size=60), st.integers(1, 4))
def test_excerpts_have_just_the_tokens_within_reach_on_their_line(text, reach):
    text += "\n"

    def is_near(position):
        before = text[max(0, position - reach) : position + 1].rpartition("\n")[2]
        after = text[position : position + reach + 1].partition("\n")[0]
        return "m" in before + after

    expected = []
    for position in range(len(text)):
        if is_near(position):
            expected.append(position)
        elif position and is_near(position - 1):
            expected.append(~position)
    ids = np.array([".m\n".index(token) for token in text], np.uint32)
    kinds = np.array([0, MARKED, ENDS_LINE], np.uint8)
    assert excerpt_positions(ids, kinds, reach).tolist() == expected
