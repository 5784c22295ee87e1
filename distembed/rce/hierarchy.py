"""The hierarchy of a sentence's centre words, and the contexts of each (the paper's Table I).

The hierarchy is a binary tree. Its root is the sentence's centre word, and a node's children are
the centres of the words to its left and to its right. So every word is exactly one node.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypedDict

import numpy as np

from distembed.corpus.tokens.scanner import Tokens
from distembed.corpus.tokens.tokeniser import Tokeniser
from distembed.errors import InputError
from distembed.kernels import centres
from distembed.store.arrays import narrowed, read_array, write_arrays
from distembed.store.location import Location


class ContextRow(TypedDict):
    """One centre word with its contexts. `hierarchy` describes the keys."""

    sentence: int
    level: int
    centre: str
    position: int
    span: tuple[int, int]
    local: list[str]
    addon: list[str]


def hierarchy(sentence: str | Sequence[str], window: int = 5) -> list[ContextRow]:
    """Return a sentence's centre words, level by level, with their contexts.

    The centre of `n` words is at offset `n // 2`, and the words on each side have their own.

    Parameters
    ----------
    sentence
        Text, whose case is kept, or its tokens.
    window
        How many words on each side are local contexts.

    Returns
    -------
    list of dict
        For each word: `level` from 0, the `centre` word and its `position`, the `span` that it is
        the centre of, its `local` contexts, and its `addon` contexts, the rest of the span. The
        number of its `sentence` is 0.

    Examples
    --------
    >>> rows = distembed.hierarchy("The quick brown fox jumps over a lazy dog", window=1)
    >>> [(row["level"], row["centre"]) for row in rows[:3]]
    [(0, 'jumps'), (1, 'brown'), (1, 'lazy')]
    >>> rows[1]["local"], rows[1]["addon"]
    (['quick', 'fox'], ['The', 'quick', 'fox'])
    """
    words = Tokeniser(keep_case=True)(sentence) if isinstance(sentence, str) else list(sentence)
    if not words or window < 1:
        raise InputError("A hierarchy needs a sentence with words, and a --window of 1 or more.")
    nodes = Nodes.of(np.array([len(words)]))
    return list(nodes.rows([words], window))


class Nodes(NamedTuple):
    """The hierarchies of some sentences, as arrays with an entry for each node.

    Nodes are in the order of their sentences, and then of their levels. `centre` is the centre of
    the span from `start` up to `stop`, and all three are positions within the sentence.
    """

    sentence: np.ndarray
    level: np.ndarray
    centre: np.ndarray
    start: np.ndarray
    stop: np.ndarray

    @classmethod
    def of(cls, lengths: np.ndarray) -> Nodes:
        """Build the hierarchies of sentences with these numbers of words."""
        return cls(*centres.build_nodes(lengths.astype(np.int64)))

    @classmethod
    def read(cls, chunk: Location) -> Nodes:
        arrays = [read_array(chunk / "nodes" / name).astype(np.int32) for name in cls._fields]
        return cls(*arrays)

    def write(self, chunk: Location) -> None:
        arrays = {name: narrowed(values) for name, values in self._asdict().items()}
        write_arrays(chunk / "nodes", **arrays)

    def count_addon_pairs(self) -> int:
        return int((self.stop - self.start - 1).sum())

    def addon_pairs(self, sentences: Tokens) -> np.ndarray:
        """Return a row (centre, add-on context) for each pair, as positions in the tokens."""
        sentence_starts = np.append(0, sentences.line_ends() + 1)
        return centres.span_pairs(
            sentence_starts, self.sentence, self.centre, self.start, self.stop
        )

    def rows(
        self, sentences: Sequence[list[str]], window: int, first_sentence: int = 0
    ) -> Iterator[ContextRow]:
        """Spell out each node. `first_sentence` is the number to give the first sentence."""
        columns = [values.tolist() for values in self]
        for sentence, level, centre, start, stop in zip(*columns, strict=True):
            words = sentences[sentence]
            before = words[max(0, centre - window) : centre]
            after = words[centre + 1 : centre + 1 + window]
            yield {
                "sentence": first_sentence + sentence,
                "level": level,
                "centre": words[centre],
                "position": centre,
                "span": (start, stop),
                "local": before + after,
                "addon": words[start:centre] + words[centre + 1 : stop],
            }
