"""Joining known phrases in a token stream, as `with_phrases` does in a list."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from distembed.corpus.tokens.scanner import Tokens
from distembed.corpus.tokens.spellings import Spellings
from distembed.corpus.tokens.tokeniser import Phrases

_BASE = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class PhraseTable:
    """Phrases by their sorted hashes, each with its spelling, its number of words and its score."""

    keys: np.ndarray
    joined: Spellings
    lengths: np.ndarray
    scores: np.ndarray

    @classmethod
    def of(cls, phrases: Phrases) -> PhraseTable:
        lengths = np.array([*map(len, phrases)], np.int64)
        hashes = Spellings.of(word for phrase in phrases for word in phrase).hashes()
        keys, starts = np.zeros(len(phrases), np.uint64), np.cumsum(lengths) - lengths
        for at in range(lengths.max(initial=0)):
            keys[lengths > at] = keys[lengths > at] * _BASE + hashes[starts[lengths > at] + at]
        order, joined = np.argsort(keys), Spellings.of(map("_".join, phrases))
        return cls(
            keys[order], joined.take(order), lengths[order], np.array([*phrases.values()])[order]
        )

    @property
    def reach(self) -> int:
        """A token's fate depends on this many tokens each way, wherever the text is cut."""
        return 2 * (int(self.lengths.max(initial=2)) - 1)

    def join(self, tokens: Tokens, margins: Sequence[int] = (0, 0)) -> Tokens:
        """Return the tokens with phrases joined, less the margins that only gave context."""
        starts, phrases = self._winners(self._matches(tokens), len(tokens.ids))
        used, uses = np.unique(phrases, return_inverse=True)
        ids, kept = tokens.ids.copy(), np.zeros(len(tokens.ids), bool)
        ids[starts] = len(tokens.spellings) + uses
        kept[margins[0] : len(ids) - margins[1]] = True
        for at in range(1, self.lengths.max(initial=0)):
            kept[starts[self.lengths[phrases] > at] + at] = False
        return Tokens(ids, Spellings.join([tokens.spellings, self.joined.take(used)])).select(kept)

    def _matches(self, tokens: Tokens) -> np.ndarray:
        """Return where each match starts, and its phrase."""
        keys = hashes = tokens.spellings.hashes()[tokens.ids]
        found = [np.empty((2, 0), np.int64)]
        for at in range(1, self.lengths.max(initial=0)):
            keys = keys[:-1] * _BASE + hashes[at:]
            phrases = np.searchsorted(self.keys, keys) % len(self.keys)
            starts = np.flatnonzero(self.keys[phrases] == keys)
            found.append(np.stack([starts, phrases[starts]]))
        return np.hstack(found)

    def _winners(self, found: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
        starts, phrases = found
        lengths = self.lengths[phrases]
        ranks = np.argsort(np.lexsort((lengths, -starts, self.scores[phrases])))
        matches = np.repeat(np.arange(len(starts)), lengths)
        places = starts[matches] + np.arange(len(matches)) - (np.cumsum(lengths) - lengths)[matches]
        np.maximum.at(best := np.zeros(size, np.int64), places, ranks[matches])
        beaten = matches[best[places] != ranks[matches]]
        return np.delete(starts, beaten), np.delete(phrases, beaten)
