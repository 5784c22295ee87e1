"""Counts and positions beyond 32 bits, without a text that long."""

import numpy as np

from distembed.corpus.tokens.spellings import Spellings
from distembed.corpus.word_counts import Tally, add_tallies, keep_frequent, sort_by_count
from distembed.kernels.pairs import draw_kept


def test_words_are_added_up_and_ranked_beyond_32_bits():
    chunk = Tally(Spellings.of(["less", "more"]), np.array([2**30, 2**31], np.uint32))
    other_bucket = Tally(Spellings.of(["between"]), np.array([2**32 - 1], np.uint32))
    buckets = [keep_frequent(add_tallies(tallies), 5) for tallies in ([chunk] * 2, [other_bucket])]
    spellings, counts = sort_by_count(buckets)
    assert spellings.to_list() == ["more", "between", "less"]
    assert counts.tolist() == [2**32, 2**32 - 1, 2**31]


def test_subsampling_draws_go_on_beyond_32_bits_and_do_not_repeat():
    def draws(first_position, count):
        chances = np.array([0.5], np.float32)
        return draw_kept(np.zeros(count, np.uint32), chances, first_position, np.uint64(0))

    assert np.array_equal(draws(2**32 - 100, 200)[100:], draws(2**32, 100))
    assert not np.array_equal(draws(2**32, 100), draws(0, 100))
