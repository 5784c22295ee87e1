"""Judging each word's change against its own sampling noise."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

# The drift is measured on this many of the most frequent words.
DRIFT_WORDS = 5_000
# A word is flagged if its squared distance is this many times what noise explains, and if its
# change also has a size that matters.
_FLAGGED_RATIO = 3.0
_LEAST_SIZE = 0.3
# Any move is large for a word that stands near everything. So its squared distance must also pass
# this share of what a typical word's would be, with an unrelated meaning.
_LEAST_DISTANCE = 0.1
# Fewer occurrences on either side say too little of a word's noise.
_LEAST_OCCURRENCES = 10
# Separate samples give a ratio near 1. One below this shows that they are largely the same text.
_SAME_TEXT_RATIO = 0.4
# The noise is then overstated. This share is kept, since a rare word's lines may all be new.
_SAME_TEXT_NOISE = 2 / 3
# A word's peers are about this many words of like frequency. Where they correct its noise, it must
# lie this many deviations above their median.
_PEERS = 300
_PEER_DEVIATIONS = 4
# Squared lengths below this are rounding.
_TINY = 1e-9


class Contrast(NamedTuple):
    """What the evidence says of each word.

    Attributes
    ----------
    before, after
        Its mean context in each model; shape (words, width).
    noise
        The squared distance between the two that sampling alone would give, on average.
    seen
        On how many occurrences the less certain of the two rests.
    most_inflation
        How many times as large the noise may really be. Above 1, a word's peers decide.
    """

    before: np.ndarray
    after: np.ndarray
    noise: np.ndarray
    seen: np.ndarray
    most_inflation: float = 1.0


class Judgement(NamedTuple):
    """Each shared word's figures, as in `ChangedWord`, and the `order` in which to list them."""

    cosines: np.ndarray
    usual: np.ndarray
    surprises: np.ndarray
    sizes: np.ndarray
    is_judged: np.ndarray
    is_flagged: np.ndarray
    order: np.ndarray
    drift: float


def judge_evidence(contrast: Contrast) -> Judgement:
    """Flag the words whose mean context moved much further than sampling would move it."""
    moves = contrast.after - contrast.before
    distances = _squared_lengths(moves)
    # This would be the squared distance, had the word taken an unrelated meaning.
    lengths = _squared_lengths(contrast.before) + _squared_lengths(contrast.after) + _TINY
    is_seen = contrast.seen >= _LEAST_OCCURRENCES
    raw_ratios = distances / (contrast.noise + _TINY)
    is_same = _have_same_text(raw_ratios, contrast.seen)
    noise = contrast.noise * (_SAME_TEXT_NOISE if is_same.any() else 1)
    usual_factors, outlier_factors = _inflation(raw_ratios, contrast, is_seen)
    least_flagged = _FLAGGED_RATIO * outlier_factors * noise + _TINY
    noise *= usual_factors
    ratios = distances / (noise + _TINY)

    # Noise adds as much to the lengths as to the distance. Without it, this is about 1 - cosine.
    signals = np.maximum(lengths - noise, _TINY)
    sizes = np.clip((distances - noise) / signals, 0, 2)
    typical_signal = float(np.median(signals[is_seen])) if is_seen.any() else 0.0
    matters = (sizes > _LEAST_SIZE) & (distances > _LEAST_DISTANCE * typical_signal)
    is_flagged = is_seen & (distances > least_flagged) & matters

    would_show = is_seen & (lengths > least_flagged)
    is_judged = is_flagged | would_show | is_same

    priorities = np.where(is_seen, ratios, -1 / (1 + ratios))  # The hardly seen come last.
    if is_flagged.any():
        of_meaning = _change_of_meaning(moves, noise, signals, is_seen)
        priorities[is_flagged] = of_meaning[is_flagged]
    frequent_sizes = sizes[:DRIFT_WORDS][is_judged[:DRIFT_WORDS]]
    return Judgement(
        cosines=np.clip(1 - distances / lengths, -1, 1),
        usual=np.clip(1 - noise / lengths, 0, 1),
        surprises=np.sqrt(ratios),
        sizes=sizes,
        is_judged=is_judged,
        is_flagged=is_flagged,
        order=np.lexsort((-priorities, ~is_flagged)),
        drift=float(np.median(frequent_sizes)) if len(frequent_sizes) else 0.0,
    )


def _squared_lengths(rows: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", rows, rows).astype(np.float64)


def _inflation(ratios: np.ndarray, contrast: Contrast, is_seen: np.ndarray) -> np.ndarray:
    """Return two factors for each word, from the distances of its peers; shape (2, words).

    The first corrects its noise. The second raises the bar, so that only outliers pass it.
    """
    factors = np.full((2, len(ratios)), contrast.most_inflation)
    if contrast.most_inflation == 1 or not is_seen.any():
        return factors
    by_count = np.flatnonzero(is_seen)[np.argsort(contrast.seen[is_seen], kind="stable")]
    for peers in np.array_split(by_count, max(1, len(by_count) // _PEERS)):
        # In a normal distribution, the 84th percentile lies one deviation above the median.
        median, upper = np.quantile(ratios[peers], [0.5, 0.84])
        factors[0, peers] = median
        factors[1, peers] = (median + _PEER_DEVIATIONS * (upper - median)) / _FLAGGED_RATIO
    return np.clip(factors, 1, contrast.most_inflation)


def _have_same_text(ratios: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Find the words that are known not to have changed, since both models read the same lines.

    Such text may lie in different chunks, as when a file has been added to, or built twice.
    """
    is_alike = (ratios < _SAME_TEXT_RATIO) & (seen > 0)
    # A few words are alike by chance.
    return is_alike & (2 * is_alike.sum() > np.count_nonzero(seen))


def _change_of_meaning(
    moves: np.ndarray, noise: np.ndarray, signals: np.ndarray, is_seen: np.ndarray
) -> np.ndarray:
    """Return the size of each change, less what a change of style explains.

    A new style moves all words in one direction, which is taken out. It also turns the contexts of
    words like "the" right round, because little sets those apart from the whole text. So a typical
    word's signal is added to each word's own.
    """
    common_move = np.median(moves[is_seen], axis=0)
    shares = moves @ common_move / (common_move @ common_move + _TINY)
    own_moves = moves - np.clip(shares, 0, 2)[:, None] * common_move
    return (_squared_lengths(own_moves) - noise) / (signals + np.median(signals[is_seen]))
