"""The centre-word hierarchy of sentences, as one row per node."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from distembed.corpus.tokens.scanner import Tokens
from distembed.corpus.tokens.tokeniser import Tokeniser
from distembed.errors import InputError
from distembed.kernels import centres
from distembed.store.arrays import narrowed, read_array, write_arrays
from distembed.store.location import Location


class Nodes(NamedTuple):
    """Nodes by sentence and then by level. `centre`, `start` and `stop` count within it."""

    sentence: np.ndarray
    level: np.ndarray
    centre: np.ndarray
    start: np.ndarray
    stop: np.ndarray

    @classmethod
    def of(cls, lengths: np.ndarray) -> Nodes:
        return cls(*centres.build_nodes(lengths.astype(np.int64)))

    @classmethod
    def read(cls, chunk: Location) -> Nodes:
        return cls(*(read_array(chunk / "nodes" / name).astype(np.int32) for name in cls._fields))

    def write(self, chunk: Location) -> None:
        write_arrays(chunk / "nodes", **{name: narrowed(v) for name, v in self._asdict().items()})

    def addon_pairs(self, tokens: Tokens) -> np.ndarray:
        """Return the positions in `tokens` of each centre and each other word of its span."""
        firsts = np.append(0, tokens.line_ends() + 1)
        return centres.span_pairs(firsts, self.sentence, self.centre, self.start, self.stop)

    def rows(
        self, sentences: Sequence[list[str]], window: int, first_sentence: int = 0
    ) -> Iterator[dict[str, Any]]:
        """Expand each node to its words."""
        for sentence, level, centre, start, stop in zip(
            *(part.tolist() for part in self), strict=True
        ):
            words = sentences[sentence]
            yield {
                "sentence": first_sentence + sentence,
                "level": level,
                "centre": words[centre],
                "position": centre,
                "span": (start, stop),
                "local": words[max(0, centre - window) : centre] + words[centre + 1 :][:window],
                "addon": words[start:centre] + words[centre + 1 : stop],
            }


def hierarchy(sentence: str | Sequence[str], window: int = 5) -> list[dict[str, Any]]:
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
        the centre of, its `local` contexts, and its `addon` contexts, the rest of the span.
    """
    words = Tokeniser(keep_case=True)(sentence) if isinstance(sentence, str) else list(sentence)
    if not words or window < 1:
        raise InputError("A hierarchy needs a sentence with words, and a --window of 1 or more.")
    return list(Nodes.of(np.array([len(words)])).rows([words], window))
