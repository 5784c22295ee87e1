"""The vocabulary as tables in which tasks look up their tokens."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from distembed.corpus.vocabulary import Vocabulary
from distembed.runtime.budget import MB
from distembed.tokens.spellings import Spellings


def keep_chances(counts: np.ndarray, tokens: int, subsample: float) -> np.ndarray:
    return (
        np.minimum(1, np.sqrt(subsample * tokens / counts)) if subsample else np.ones(len(counts))
    )


def lookup_bytes(words: int) -> int:
    """Return what a task takes to find its tokens in the vocabulary."""
    return 16 * MB + 50 * words


@dataclass(frozen=True)
class Lexicon:
    """The vocabulary as lookup tables. Two extra entries are for unknown words and line ends."""

    spellings: Spellings
    counts: np.ndarray
    row_of: np.ndarray
    context_of: np.ndarray
    tokens: int

    @classmethod
    def load(cls, vocabulary: Vocabulary) -> Lexicon:
        counts = vocabulary.read("counts")

        def ranks(chosen: np.ndarray) -> np.ndarray:
            table = np.full(len(counts) + 2, len(chosen), np.uint32)
            table[chosen] = np.arange(len(chosen))
            return table

        spellings = Spellings.of(vocabulary.read("words"))
        tables = ranks(vocabulary.read("targets")), ranks(vocabulary.read("contexts"))
        return cls(spellings, counts, *tables, vocabulary.record["tokens"])

    def words_of(self, spellings: Spellings) -> np.ndarray:
        """Return each spelling's entry in the tables."""
        return self.spellings.find(spellings) + spellings.are_line_ends()

    def chances(self, subsample: float) -> np.ndarray:
        """Return each entry's chance of being kept, or -1 for a line end."""
        known = keep_chances(self.counts, self.tokens, subsample)
        return np.append(known, [1, -1]).astype(np.float32)
