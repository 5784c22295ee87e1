"""Joining known phrases in an array of tokens. `with_phrases` is the same rule for a list."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from distembed.corpus.tokens.scanner import Tokens
from distembed.corpus.tokens.spellings import Spellings
from distembed.corpus.tokens.tokeniser import Phrases

# A phrase's key is a polynomial in its words' hashes, modulo 2**64: `key * _BASE + next hash`.
_BASE = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class PhraseTable:
    """Phrases in the order of their keys, for binary search.

    Attributes
    ----------
    keys
        A 64-bit hash of each phrase's words, rising.
    joined
        Each phrase as one token, such as new_york.
    lengths, scores
        Each phrase's number of words, and its score. Where phrases overlap, the best one wins.
    """

    keys: np.ndarray
    joined: Spellings
    lengths: np.ndarray
    scores: np.ndarray

    @classmethod
    def of(cls, phrases: Phrases) -> PhraseTable:
        lengths = np.array([len(phrase) for phrase in phrases], np.int64)
        scores = np.array(list(phrases.values()))
        joined = Spellings.of("_".join(phrase) for phrase in phrases)

        word_hashes = Spellings.of(word for phrase in phrases for word in phrase).hashes()
        first_words = np.cumsum(lengths) - lengths
        keys = np.zeros(len(phrases), np.uint64)
        for offset in range(lengths.max(initial=0)):
            goes_on = lengths > offset
            keys[goes_on] = keys[goes_on] * _BASE + word_hashes[first_words[goes_on] + offset]

        order = np.argsort(keys)
        return cls(keys[order], joined.take(order), lengths[order], scores[order])

    @property
    def reach(self) -> int:
        """How many tokens each way decide whether a token is joined.

        They are those of its own phrase, and those of any rival that overlaps the phrase's far end.
        """
        return 2 * (int(self.lengths.max(initial=2)) - 1)

    def join(self, tokens: Tokens, margins: Sequence[int] = (0, 0)) -> Tokens:
        """Return the tokens with phrases joined.

        `margins` says how many tokens at the start and at the end are only context, to be dropped.
        """
        starts, phrases = self._matches(tokens)
        wins = self._wins(starts, phrases, len(tokens.ids))
        starts = starts[wins]
        phrases = phrases[wins]

        # A phrase's first token becomes the whole phrase, whose spelling is added to the table.
        used_phrases, rank_among_used = np.unique(phrases, return_inverse=True)
        spellings = Spellings.join([tokens.spellings, self.joined.take(used_phrases)])
        ids = tokens.ids.copy()
        ids[starts] = len(tokens.spellings) + rank_among_used

        # Its other tokens are dropped.
        left, right = margins
        kept = np.zeros(len(ids), bool)
        kept[left : len(ids) - right] = True
        for offset in range(1, self.lengths.max(initial=0)):
            goes_on = self.lengths[phrases] > offset
            kept[starts[goes_on] + offset] = False
        return Tokens(ids, spellings).select(kept)

    def _matches(self, tokens: Tokens) -> tuple[np.ndarray, np.ndarray]:
        """Return where each occurrence of a phrase starts, and which phrase it is."""
        hashes = tokens.spellings.hashes()[tokens.ids]
        starts = [np.empty(0, np.int64)]
        phrases = [np.empty(0, np.int64)]
        keys = hashes
        for offset in range(1, self.lengths.max(initial=0)):
            # The key of the `offset + 1` tokens that start at each position.
            keys = keys[:-1] * _BASE + hashes[offset:]
            candidates = np.searchsorted(self.keys, keys) % len(self.keys)
            matching = np.flatnonzero(self.keys[candidates] == keys)
            starts.append(matching)
            phrases.append(candidates[matching])
        return np.concatenate(starts), np.concatenate(phrases)

    def _wins(self, starts: np.ndarray, phrases: np.ndarray, token_count: int) -> np.ndarray:
        """Say which matches outrank all that they overlap: by score, earlier start, and length."""
        lengths = self.lengths[phrases]
        ranks = np.argsort(np.lexsort((lengths, -starts, self.scores[phrases])))

        # A match claims each of its tokens, and these arrays have an entry for each claim.
        claimants = np.repeat(np.arange(len(starts)), lengths)
        first_claims = np.cumsum(lengths) - lengths
        offsets = np.arange(len(claimants)) - first_claims[claimants]
        positions = starts[claimants] + offsets

        best_ranks = np.zeros(token_count, np.int64)
        np.maximum.at(best_ranks, positions, ranks[claimants])
        is_lost = best_ranks[positions] != ranks[claimants]
        wins = np.ones(len(starts), bool)
        wins[claimants[is_lost]] = False
        return wins
