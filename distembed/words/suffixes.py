"""Suffix rules, which are found from the vocabulary and its vectors, in any language.

Two words that share a stem are a pair, and their two suffixes are its rule: "walking" and "walked"
have the rule (ing, ed). A rule is kept if its pairs' vectors are alike on average. Its offset is
their mean difference. Words that a kept rule joins are relatives, and a word moves towards its
relatives and along its rules' offsets. So the forms of a word pool their evidence, and each keeps
the direction of its own form.
"""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from dask.delayed import Delayed

from distembed.corpus.tokens.spellings import Spellings
from distembed.kernels import stems
from distembed.kernels.ngrams import find_keys
from distembed.kernels.stems import ROW_BITS, SUFFIX_BITS, add_rows, row_products
from distembed.model.neighbours import unit
from distembed.runtime.graphs import task, tasks
from distembed.store.arrays import write_array
from distembed.store.location import Location
from distembed.store.manifest import AnyStage
from distembed.store.stacked import StoredVectors
from distembed.store.tiles import Strips
from distembed.store.vectors import CHUNK_ROWS
from distembed.words.ngrams import code_points, commonest
from distembed.words.spelling_weights import trust_in

MOST_SUFFIXES = 1 << SUFFIX_BITS
MOST_RULES = 2048
# A word is paired with at most this many words of one stem, which bounds the work on ids.
MOST_OF_ONE_STEM = 24
# Relatives are among the most frequent words, whose vectors may have this many values in all.
_MOST_RELATIVE_VALUES = 1 << 24
# A rule's mean cosine counts this many further pairs of cosine 0, so that chance makes no rule.
PRIOR_PAIRS = 3.0
# An offset likewise counts this many further pairs that do not differ.
PRIOR_OFFSETS = 3.0
# Cosines are judged against that of a typical good rule, which is lower in a noisier model. Where
# spelling means nothing there is no such rule, and this takes its place.
LEAST_TYPICAL_COSINE = 0.2
# A rule's weight rises from 0 to 1 between these multiples of the typical cosine.
WEAK_RULE = 0.35
STRONG_RULE = 1.3
# A word whose relatives weigh this much in all makes half of its move.
HALF_MOVE_WEIGHT = 0.05
# The move has these shares of the relatives' mean and of the rules' mean offset.
RELATIVES_SHARE = 0.27
OFFSET_SHARE = 0.45
# The rarest words take this much more of each, and a word of this count half as much more.
RARE_RELATIVES_SHARE = 0.45
RARE_OFFSET_SHARE = 0.85
HALF_RARE_COUNT = 200
# Under this typical cosine even frequent words are noisy, and `RELATIVES_SHARE` grows in step.
CLEAR_COSINE = 0.45
# Stems lose the accents of Latin, Greek and Cyrillic letters, which end at this code point.
_ACCENTED_END = 0x500


class Rules(NamedTuple):
    """The rules that are kept.

    Attributes
    ----------
    codes
        Sorted. Each has the numbers of two suffixes, as `stems.pair_cuts` gives them.
    weights
        From 0 to 1, for each rule.
    typical_cosine
        The mean cosine of a typical good rule's pairs.
    """

    codes: np.ndarray
    weights: np.ndarray
    typical_cosine: float


class _Cuts(NamedTuple):
    """For each way to cut one of some words: the word, its stem, and its suffix's key."""

    rows: np.ndarray
    stems: np.ndarray
    suffixes: np.ndarray


class _Pairs(NamedTuple):
    """For each pair: a word's row in its chunk, the other word's row in the model, and their rule.

    The rule is a code at first, and its place among the `Rules` once those are chosen.
    """

    rows: np.ndarray
    others: np.ndarray
    rules: np.ndarray
    cosines: np.ndarray


class _Frequent(NamedTuple):
    """The unit vectors of the words that can be relatives, and the trust in each."""

    vectors: np.ndarray
    trust: np.ndarray


def follow_relatives(
    folder: Location,
    spans: Strips,
    dim: int,
    spellings: list[Delayed],
    counts: list[Delayed],
    vectors: list[Delayed],
    mix: float,
) -> tuple[list[Delayed], Delayed]:
    """Return the chunks of moved unit vectors, and the `Rules` once they are stored."""
    frequent_count = _frequent_word_count(spans.size, dim)
    leading = len(spans.numbers_in(slice(0, frequent_count)))
    leading_spans = list(spans)[:leading]
    frequent = task("gather-frequent", _join, frequent_count, counts[:leading], vectors[:leading])

    cuts = tasks("cut-words", _cut, zip(spellings))
    suffixes = task("choose-suffixes", _choose_suffixes, cuts[:leading])
    packed = tasks("number-suffixes", _pack, [(chunk, suffixes) for chunk in cuts])
    index = task("index-stems", _index, frequent_count, leading_spans, packed[:leading])
    arguments = [(*chunk, suffixes, index, frequent) for chunk in zip(packed, vectors, strict=True)]
    pairs = tasks("pair-words", _pair, arguments)

    arguments = [(pairs[chunk], counts[chunk], frequent) for chunk in range(leading)]
    weights = tasks("weigh-pairs", _weigh, arguments)
    rules = task("choose-rules", _choose_rules, pairs[:leading], weights)
    related = tasks("keep-relatives", _keep_relatives, [(chunk, rules) for chunk in pairs])
    chunks = list(zip(related, counts, vectors, strict=True))
    arguments = [(*chunk, frequent, rules) for chunk in chunks[:leading]]
    offsets = task("mean-offsets", _mean_offsets, tasks("sum-offsets", _sum_offsets, arguments))

    arguments = [(*chunk, frequent, rules, offsets, mix) for chunk in chunks]
    moved = tasks("follow-relatives", _move, arguments)
    return moved, task("write-rules", _write, folder, suffixes, rules, offsets)


def _frequent_word_count(words: int, dim: int) -> int:
    """Return how many words can be relatives."""
    return min(words, 1 << ROW_BITS, _MOST_RELATIVE_VALUES // dim)


def relatives_need(words: int, dim: int) -> int:
    """Return the bytes of the largest task: the frequent words' vectors twice, and their pairs."""
    return _frequent_word_count(words, dim) * (8 * dim + 400)


def _join(size: int, counts: Sequence[np.ndarray], chunks: Sequence[np.ndarray]) -> _Frequent:
    return _Frequent(np.concatenate(chunks)[:size], trust_in(np.concatenate(counts)[:size]))


# Finding the pairs


def _cut(words: Spellings) -> _Cuts:
    return _Cuts(*stems.cut_words(*code_points(words), _unaccented()))


@cache
def _unaccented() -> np.ndarray:
    """Return the letter without its accent for each code point, so that Nächte has Nacht's stem."""
    letters = [unicodedata.normalize("NFD", chr(point))[0] for point in range(_ACCENTED_END)]
    return np.array([ord(letter) for letter in letters], np.uint32)


def _choose_suffixes(chunks: Sequence[_Cuts]) -> np.ndarray:
    return commonest([cuts.suffixes for cuts in chunks], MOST_SUFFIXES)


def _pack(cuts: _Cuts, suffixes: np.ndarray) -> np.ndarray:
    """Return the cuts that leave a chosen suffix, as sorted integers. See `kernels/stems.py`."""
    numbers, found_before = find_keys(suffixes, cuts.suffixes, np.arange(len(cuts.rows) + 1))
    is_found = np.diff(found_before) > 0
    low_bits = (cuts.rows[is_found] << SUFFIX_BITS) | numbers
    return np.sort(cuts.stems[is_found] | low_bits.astype(np.uint64))


def _index(size: int, spans: Sequence[slice], chunks: Sequence[np.ndarray]) -> np.ndarray:
    """Return the sorted cuts of the first `size` words, with their rows in the whole model."""
    kept = []
    for span, cuts in zip(spans, chunks, strict=True):
        rows = (cuts >> SUFFIX_BITS) & ((1 << ROW_BITS) - 1)
        kept.append(cuts[rows < size - span.start] + (span.start << SUFFIX_BITS))
    return np.sort(np.concatenate(kept))


def _pair(
    cuts: np.ndarray,
    vectors: np.ndarray,
    suffixes: np.ndarray,
    index: np.ndarray,
    frequent: _Frequent,
) -> _Pairs:
    rows, others, codes = _match_stems(cuts, suffixes, index)
    return _Pairs(rows, others, codes, row_products(vectors, rows, frequent.vectors, others))


def _match_stems(
    cuts: np.ndarray, suffixes: np.ndarray, index: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return stems.pair_cuts(cuts, index, suffixes & stems.INITIAL_MASK, MOST_OF_ONE_STEM)


# Learning the rules


def _weigh(pairs: _Pairs, counts: np.ndarray, frequent: _Frequent) -> np.ndarray:
    return trust_in(counts)[pairs.rows] * frequent.trust[pairs.others]


def _choose_rules(chunks: Sequence[_Pairs], chunk_weights: Sequence[np.ndarray]) -> Rules:
    totals = np.zeros((MOST_SUFFIXES**2, 2), np.float32)
    for pairs, weights in zip(chunks, chunk_weights, strict=True):
        stems.add_cosines(totals, pairs.rules, weights, pairs.cosines)
    # Most codes have less than one trusted pair, which could not outweigh the prior.
    codes = np.flatnonzero(totals[:, 0] >= 1)
    support, sums = totals[codes].T.astype(np.float64)
    cosines = np.maximum(sums / (support + PRIOR_PAIRS), 0)

    explained = support * cosines**2
    typical = max(float(explained @ cosines / max(explained.sum(), 1)), LEAST_TYPICAL_COSINE)
    rule_weights = np.interp(cosines / typical, [WEAK_RULE, STRONG_RULE], [0, 1]) ** 2
    useful = np.flatnonzero(rule_weights)
    best_first = useful[np.argsort(-explained[useful], kind="stable")]
    kept = np.sort(best_first[:MOST_RULES])
    return Rules(codes[kept], rule_weights[kept].astype(np.float32), typical)


def _keep_relatives(pairs: _Pairs, rules: Rules) -> _Pairs:
    place_of_code = np.zeros(MOST_SUFFIXES**2, np.uint16)  # 0 is for a rule that was not kept.
    place_of_code[rules.codes] = np.arange(1, len(rules.codes) + 1)
    places = place_of_code[pairs.rules]
    kept = np.flatnonzero(places)
    return _Pairs(pairs.rows[kept], pairs.others[kept], places[kept] - 1, pairs.cosines[kept])


def _belief(pairs: _Pairs, frequent: _Frequent, rules: Rules) -> np.ndarray:
    """Return how far to believe each relative. "Cared" fits a rule with "car", but is unlike it."""
    likeness = np.clip(pairs.cosines / np.float32(rules.typical_cosine), 0, 1)
    return likeness * frequent.trust[pairs.others]


def _sum_offsets(
    pairs: _Pairs, counts: np.ndarray, vectors: np.ndarray, frequent: _Frequent, rules: Rules
) -> tuple[np.ndarray, np.ndarray]:
    weights = trust_in(counts)[pairs.rows] * _belief(pairs, frequent, rules)
    sums = np.zeros((len(rules.codes), vectors.shape[1]), np.float32)
    add_rows(sums, pairs.rules, weights, vectors, pairs.rows)
    add_rows(sums, pairs.rules, -weights, frequent.vectors, pairs.others)
    return sums, np.bincount(pairs.rules, weights, len(sums))


def _mean_offsets(chunks: Sequence[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    sums, weights = (np.sum(terms, axis=0) for terms in zip(*chunks, strict=True))
    return sums / (weights[:, None] + PRIOR_OFFSETS).astype(np.float32)


# Using them


def _move(
    pairs: _Pairs,
    counts: np.ndarray,
    vectors: np.ndarray,
    frequent: _Frequent,
    rules: Rules,
    offsets: np.ndarray,
    mix: float,
) -> np.ndarray:
    """Return the words' unit vectors, with their relatives' mean and their rules' mean offset."""
    weights = rules.weights[pairs.rules] * _belief(pairs, frequent, rules)
    totals = np.bincount(pairs.rows, weights, len(vectors)) + HALF_MOVE_WEIGHT
    shares = (mix * weights / totals[pairs.rows]).astype(np.float32)
    rarity = HALF_RARE_COUNT / (counts[pairs.rows] + HALF_RARE_COUNT)
    noise = max(CLEAR_COSINE / rules.typical_cosine, 1)
    pulls = shares * (RELATIVES_SHARE * noise + RARE_RELATIVES_SHARE * rarity).astype(np.float32)
    pushes = shares * (OFFSET_SHARE + RARE_OFFSET_SHARE * rarity).astype(np.float32)

    moved = vectors.copy()
    add_rows(moved, pairs.rows, pulls, frequent.vectors, pairs.others)
    add_rows(moved, pairs.rows, pushes, offsets, pairs.rules)
    return unit(moved)


def _write(folder: Location, suffixes: np.ndarray, rules: Rules, offsets: np.ndarray) -> Rules:
    if len(rules.codes) > 0:
        write_array(folder / "suffixes", suffixes, "suffix")
        write_array(folder / "rules", rules.codes, "rule")
        write_array(folder / "rule_weights", rules.weights, "rule")
        write_array(folder / "offsets", offsets, "rule", "dimension")
    return rules


class StoredRules:
    """The rules that a finished stage has found, for words that came after it.

    The relatives are among the `known` words, whose vectors are read only where a rule leads. The
    `rotation` takes the stage's offsets to the space of those vectors.
    """

    def __init__(
        self,
        stage: AnyStage,
        rotation: np.ndarray,
        known: Spellings,
        known_counts: np.ndarray,
        known_vectors: StoredVectors,
    ) -> None:
        typical_cosine = stage.record["typical_cosine"]
        self._rules = Rules(stage.read("rules"), stage.read("rule_weights"), typical_cosine)
        self._offsets = stage.read("offsets") @ rotation
        self._suffixes = stage.read("suffixes")
        size = _frequent_word_count(len(known), len(rotation))
        self._index = _pack(_cut(known.take(np.arange(size))), self._suffixes)
        self._trust = trust_in(known_counts[:size])
        self._vectors = known_vectors

    def move(
        self, words: list[str], counts: np.ndarray, vectors: np.ndarray, mix: float
    ) -> np.ndarray:
        """Return further words' unit vectors, moved as the stage moved its own."""
        moved = np.empty_like(vectors)
        for span in Strips.regular(len(vectors), CHUNK_ROWS):
            pairs, relatives = self._relatives_of(Spellings.of(words[span]), vectors[span])
            moved[span] = _move(
                pairs, counts[span], vectors[span], relatives, self._rules, self._offsets, mix
            )
        return moved

    def _relatives_of(self, spellings: Spellings, vectors: np.ndarray) -> tuple[_Pairs, _Frequent]:
        cuts = _pack(_cut(spellings), self._suffixes)
        rows, others, codes = _match_stems(cuts, self._suffixes, self._index)
        pairs = _keep_relatives(_Pairs(rows, others, codes, np.zeros(len(rows))), self._rules)
        needed, places = np.unique(pairs.others, return_inverse=True)
        relatives = _Frequent(unit(self._vectors.take(needed.astype(int))), self._trust[needed])
        others = places.astype(np.uint16)
        cosines = row_products(vectors, pairs.rows, relatives.vectors, others)
        return pairs._replace(others=others, cosines=cosines), relatives
