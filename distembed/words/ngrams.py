"""Choosing the character n-grams that get a row in a model's table."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from dask.delayed import Delayed

from distembed.corpus.tokens.segmenter import HAN_AND_KANA, is_much_used
from distembed.model.subwords import ngram_hashes, text_hashes
from distembed.runtime.graphs import task, tasks

NGRAM_SIZES = (4, 5, 6)
# A character of Han, kana or Hangul is a whole syllable, so their words get shorter n-grams too.
SYLLABLE_NGRAM_SIZES = (1, 2, 3)
_SYLLABLES = re.compile(f"[{HAN_AND_KANA}\uac00-\ud7a3]+")


class NgramTable(NamedTuple):
    """The sorted hashes of the chosen n-grams, and the sizes that those may have."""

    hashes: np.ndarray
    sizes: Sequence[int]


def choose_ngrams(spellings: list[Delayed], limit: int) -> Delayed:
    """Return the `NgramTable` of the n-grams that most words share, given chunks of words."""
    has_syllables = task("find-syllables", _has_syllables, spellings)
    hashes = tasks("hash-ngrams", _candidates, [(chunk, has_syllables) for chunk in spellings])
    return task("choose-ngrams", _table, hashes, has_syllables, limit)


def commonest(chunks: Sequence[np.ndarray], limit: int) -> np.ndarray:
    """Return the `limit` commonest of the keys that occur at least twice, sorted.

    A feature that a single word has predicts nothing. Among equally common keys, the lower win.
    """
    keys = np.concatenate(chunks)
    keys.sort()
    repeats = keys[1:][keys[1:] == keys[:-1]]
    is_first = np.ones(len(repeats), bool)
    is_first[1:] = repeats[1:] != repeats[:-1]
    starts = np.flatnonzero(is_first)
    shared = repeats[starts]
    if len(shared) <= limit:
        return shared

    uses = np.diff(starts, append=len(repeats))
    fewest = np.partition(uses, -limit)[-limit]
    is_kept = uses > fewest
    is_kept[np.flatnonzero(uses == fewest)[: limit - is_kept.sum()]] = True
    return shared[is_kept]


def _has_syllables(chunks: Sequence[np.ndarray]) -> bool:
    return is_much_used(np.concatenate(chunks).tolist(), _is_in_syllables)


def _is_in_syllables(word: str) -> bool:
    return _SYLLABLES.fullmatch(word) is not None


def _candidates(spellings: np.ndarray, has_syllables: bool) -> np.ndarray:
    """Return the hashes of some words' n-grams. Only syllables give short ones."""
    words = spellings.tolist()
    hashes, _ = ngram_hashes(words, NGRAM_SIZES)
    if not has_syllables:
        return hashes
    short, _ = ngram_hashes(list(filter(_is_in_syllables, words)), SYLLABLE_NGRAM_SIZES)
    # Every word has the marks of its two ends, and fastText does not take them alone either.
    return np.append(hashes, short[~np.isin(short, text_hashes(["<", ">"]))])


def _table(hashes: Sequence[np.ndarray], has_syllables: bool, limit: int) -> NgramTable:
    sizes = (*SYLLABLE_NGRAM_SIZES, *NGRAM_SIZES) if has_syllables else NGRAM_SIZES
    return NgramTable(commonest(hashes, limit), sizes)
