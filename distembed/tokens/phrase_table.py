"""Joining known pairs of words in a token stream."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from distembed.store.arrays import read_array
from distembed.store.location import Location
from distembed.tokens.scanner import Tokens
from distembed.tokens.spellings import Spellings
from distembed.tokens.tokeniser import choose_joins


@dataclass(frozen=True)
class PhraseTable:
    """Pairs as sorted keys, `first * base + second`, and then one key that stands for none."""

    words: Spellings
    keys: np.ndarray
    scores: np.ndarray

    @classmethod
    def load(cls, stage: Location) -> PhraseTable:
        firsts, seconds, scores = (read_array(stage / n) for n in ("firsts", "seconds", "scores"))
        both = Spellings.of([*firsts, *seconds])
        numbers, distinct = both.intern()
        base = len(distinct) + 1
        keys = np.array([base, 1]) @ numbers.reshape(2, -1).astype(np.int64)
        order = np.argsort(keys)
        return cls(
            both.take(distinct), np.append(keys[order], base**2), np.append(scores[order], -np.inf)
        )

    def join(self, tokens: Tokens, margins: Sequence[int] = (0, 0)) -> Tokens:
        """Return the tokens with phrases joined, less the margins that only gave context."""
        base = len(self.words) + 1
        words = self.words.find(tokens.spellings).astype(np.int64)[tokens.ids]
        wanted = words[:-1] * base + words[1:]
        phrases = np.searchsorted(self.keys, wanted)
        phrases[self.keys[phrases] != wanted] = -1
        joins = np.flatnonzero(choose_joins(self.scores[phrases]))
        used, uses = np.unique(phrases[joins], return_inverse=True)
        firsts, seconds = (
            self.words.take(part).to_list() for part in np.divmod(self.keys[used], base)
        )
        spellings = Spellings.join(
            [tokens.spellings, Spellings.of(map("{}_{}".format, firsts, seconds))]
        )
        ids, kept = tokens.ids.copy(), np.zeros(len(words), bool)
        ids[joins] = len(tokens.spellings) + uses
        kept[margins[0] : len(words) - margins[1]] = True
        kept[joins + 1] = False
        return Tokens(ids, spellings).select(kept)
