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


class Ngrams(NamedTuple):
    """The hashes of some words' n-grams, with their offsets; and those that may enter the table."""

    hashes: np.ndarray
    offsets: np.ndarray
    candidates: np.ndarray


def choose_ngrams(
    spellings: list[Delayed], fitted: int, limit: int
) -> tuple[list[Delayed], Delayed]:
    """Return each chunk's `Ngrams`, and the `NgramTable` of the first `fitted` chunks of words."""
    sizes = task("choose-sizes", _sizes, spellings[:fitted])
    ngrams = tasks("hash-ngrams", _hash, [(chunk, sizes) for chunk in spellings])
    return ngrams, task("choose-ngrams", _table, ngrams[:fitted], sizes, limit)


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


def _sizes(chunks: Sequence[np.ndarray]) -> Sequence[int]:
    if is_much_used(np.concatenate(chunks).tolist(), _is_in_syllables):
        return (*SYLLABLE_NGRAM_SIZES, *NGRAM_SIZES)
    return NGRAM_SIZES


def _is_in_syllables(word: str) -> bool:
    return _SYLLABLES.fullmatch(word) is not None


def _hash(spellings: np.ndarray, sizes: Sequence[int]) -> Ngrams:
    words = spellings.tolist()
    hashes, offsets = ngram_hashes(words, sizes)
    if len(sizes) == len(NGRAM_SIZES):
        return Ngrams(hashes, offsets, hashes)

    # The short n-grams of other scripts stay out of the table.
    long, _ = ngram_hashes(words, NGRAM_SIZES)
    short, _ = ngram_hashes(list(filter(_is_in_syllables, words)), SYLLABLE_NGRAM_SIZES)
    # Every word has the marks of its two ends, and fastText does not take them alone either.
    short = short[~np.isin(short, text_hashes(["<", ">"]))]
    return Ngrams(hashes, offsets, np.append(long, short))


def _table(chunks: Sequence[Ngrams], sizes: Sequence[int], limit: int) -> NgramTable:
    return NgramTable(commonest([chunk.candidates for chunk in chunks], limit), sizes)
