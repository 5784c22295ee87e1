"""Choosing the character n-grams that get a row in a model's table."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from dask.delayed import Delayed

from distembed.corpus.tokens.segmenter import HAN_AND_KANA
from distembed.corpus.tokens.spellings import Spellings
from distembed.kernels.ngrams import hash_ngrams
from distembed.kernels.spans import PADDING
from distembed.model.subwords import FNV_OFFSET, FNV_PRIME, text_hashes
from distembed.runtime.graphs import task, tasks

NGRAM_SIZES = (4, 5, 6)
# A character of Han, kana or Hangul is a whole syllable, so their words get shorter n-grams too.
SYLLABLE_NGRAM_SIZES = (1, 2, 3)
_SYLLABLES = re.compile(f"[{HAN_AND_KANA}\uac00-\ud7a3]+")
# That is so if they are over this share of the vocabulary, and not just a few foreign names.
_LEAST_SYLLABIC_SHARE = 0.02
# In UTF-8, a syllable starts with at least this byte.
_SYLLABLE_LEAD = 0xE0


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
    syllabic = tasks("find-syllables", _syllabic_words, zip(spellings))
    sizes = task("choose-sizes", _sizes, spellings[:fitted], syllabic[:fitted])
    arguments = [(*chunk, sizes) for chunk in zip(spellings, syllabic, strict=True)]
    ngrams = tasks("hash-ngrams", _ngrams, arguments)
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
    tied = np.flatnonzero(uses == fewest)
    room = limit - is_kept.sum()
    is_kept[tied[:room]] = True
    return shared[is_kept]


def code_points(words: Spellings) -> tuple[np.ndarray, np.ndarray]:
    """Return the words' code points end to end, and each word's number of them."""
    utf8 = words.letters[:-PADDING]
    points = np.frombuffer(utf8.tobytes().decode().encode("utf-32-le"), np.uint32)
    starts_character = (utf8 & 0xC0) != 0x80
    characters_before = np.append(0, np.cumsum(starts_character))
    return points, np.diff(characters_before[np.cumsum(words.lengths)], prepend=0)


def _syllabic_words(words: Spellings) -> Spellings:
    candidates = np.flatnonzero(words.letters[words.starts()] >= _SYLLABLE_LEAD)
    return Spellings.of(filter(_SYLLABLES.fullmatch, words.take(candidates).to_list()))


def _sizes(words: Sequence[Spellings], syllabic: Sequence[Spellings]) -> Sequence[int]:
    if sum(map(len, syllabic)) > _LEAST_SYLLABIC_SHARE * sum(map(len, words)):
        return (*SYLLABLE_NGRAM_SIZES, *NGRAM_SIZES)
    return NGRAM_SIZES


def are_syllabic(sizes: Sequence[int]) -> bool:
    """Whether a table with n-grams of these sizes has those of syllables."""
    return min(sizes) < min(NGRAM_SIZES)


def _hash(words: Spellings, sizes: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    return hash_ngrams(*code_points(words), min(sizes), max(sizes), FNV_OFFSET, FNV_PRIME)


def _ngrams(words: Spellings, syllabic: Spellings, sizes: Sequence[int]) -> Ngrams:
    hashes, offsets = _hash(words, sizes)
    if not are_syllabic(sizes):
        return Ngrams(hashes, offsets, hashes)

    # The short n-grams of other scripts stay out of the table.
    long, _ = _hash(words, NGRAM_SIZES)
    short, _ = _hash(syllabic, SYLLABLE_NGRAM_SIZES)
    # Every word has the marks of its two ends, and fastText does not take them alone either.
    short = short[~np.isin(short, text_hashes(["<", ">"]))]
    return Ngrams(hashes, offsets, np.append(long, short))


def _table(chunks: Sequence[Ngrams], sizes: Sequence[int], limit: int) -> NgramTable:
    return NgramTable(commonest([chunk.candidates for chunk in chunks], limit), sizes)
