"""Which row and columns of the matrix each word of a vocabulary has."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from distembed.contexts.windows import Window
from distembed.corpus.lexicon import Lexicon
from distembed.corpus.vocabulary import Vocabulary
from distembed.kernels.pairs import BREAK


@dataclass(frozen=True)
class Numbering:
    """For each entry of the lexicon, its row and its column in each window, or one past the last.

    Windows are known by their `first_column`.
    """

    lexicon: Lexicon
    rows: np.ndarray
    columns: Mapping[int, np.ndarray]

    @classmethod
    def load(cls, vocabulary: Vocabulary, windows: Sequence[Window]) -> Numbering:
        lexicon, columns = Lexicon.load(vocabulary), {}
        for window in windows:
            ranks = lexicon.context_of[:-1]
            seen = np.where(ranks < window.contexts, ranks, np.uint32(window.columns))
            columns[window.first_column] = np.append(seen, BREAK)
        return cls(lexicon, lexicon.row_of, columns)

    def within(self, later: Numbering) -> Numbering:
        """Give the words that have a row or a column here the one that they have `later`."""
        entries = later.lexicon.spellings.find(self.lexicon.spellings)
        unknown = len(later.lexicon.spellings)
        entries = np.append(entries, [unknown, unknown + 1])

        def moved(own: np.ndarray, new: np.ndarray) -> np.ndarray:
            return new[np.where(own == own[-2], unknown, entries)]

        pairs = zip(self.columns.values(), later.columns.items(), strict=True)
        columns = {first: moved(own, new) for own, (first, new) in pairs}
        return Numbering(self.lexicon, moved(self.rows, later.rows), columns)
