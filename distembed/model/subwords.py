"""Character n-grams of words, and the vectors that they predict."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from distembed.model.neighbours import unit
from distembed.store.arrays import ChunkedArray
from distembed.store.manifest import AnyStage

_FNV_OFFSET, _FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)


def ngram_hashes(words: Collection[str], sizes: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """Hash the n-grams of each "<word>" by FNV-1a over code points.

    Returns the hashes word by word, and the offset at which each word's start.
    """
    text = "".join([f"<{word}>" for word in words]) + " " * max(sizes)
    points = np.frombuffer(text.encode("utf-32-le", "replace"), np.uint32)
    lengths = np.fromiter(map(len, words), np.int64, len(words)) + 2
    room = np.repeat(np.cumsum(lengths), lengths) - np.arange(lengths.sum())
    hashes, running = np.empty((len(room), len(sizes)), np.uint64), np.full(len(room), _FNV_OFFSET)
    for size in range(1, max(sizes) + 1):
        running ^= points[size - 1 :][: len(room)]
        running *= _FNV_PRIME
        if size in sizes:
            hashes[:, sizes.index(size)] = running
    counts = np.maximum(lengths[:, None] - sizes + 1, 0).sum(axis=1)
    return hashes[room[:, None] >= sizes], np.append(0, np.cumsum(counts))


def text_hashes(ngrams: Sequence[str]) -> np.ndarray:
    """Hash n-grams that are spelled out."""
    hashes, points = np.full(len(ngrams), _FNV_OFFSET), np.array(ngrams, str)
    for column in points.view(np.uint32).reshape(len(ngrams), points.itemsize // 4).T:
        hashes = np.where(column > 0, (hashes ^ column) * _FNV_PRIME, hashes)
    return hashes


def table_rows(
    table: np.ndarray, hashes: np.ndarray, offsets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Replace hashes by their rows in a sorted table, leaving out those that it lacks."""
    order = np.argsort(hashes)  # Searching in order is several times faster.
    rows = np.empty(len(hashes), np.int32)
    rows[order] = np.searchsorted(table, hashes[order])
    found = rows < len(table)
    found[found] = table[rows[found]] == hashes[found]
    return rows[found], np.append(0, np.cumsum(found))[offsets].astype(np.int32)


@dataclass(frozen=True)
class Subwords:
    """A model's n-gram table."""

    table: np.ndarray
    stored: ChunkedArray
    sizes: Sequence[int]

    @classmethod
    def open(cls, stages: Mapping[str, AnyStage]) -> Subwords | None:
        """Open the table of the last step that has one."""
        for stage in (stages["vectors"], *reversed(list(stages.values()))):
            if sizes := stage.record.get("ngram_sizes"):
                kind = HashedSubwords if stage.record.get("fasttext_buckets") else cls
                return kind(stage.read("ngrams"), stage.array("coefficients"), sizes)
        return None

    @cached_property
    def coefficients(self) -> np.ndarray:
        return self.stored.read()

    def guess(self, words: Sequence[str]) -> np.ndarray:
        """Return the unit vector that each spelling predicts, or zero if no n-gram is known."""
        rows, offsets = self._rows_of(words)
        sums, sizes = np.zeros((len(words), self.stored.shape[1]), np.float32), np.diff(offsets)
        for step in range(sizes.max(initial=0)):
            longer = np.flatnonzero(sizes > step)
            sums[longer] += self.coefficients[rows[offsets[longer] + step]]
        return unit(sums)

    def _rows_of(self, words: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        return table_rows(self.table, *ngram_hashes(words, self.sizes))


class HashedSubwords(Subwords):
    """fastText's buckets, in which every n-gram has a row."""

    def _rows_of(self, words: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        from gensim.models.fasttext import ft_ngram_hashes

        shape = min(self.sizes), max(self.sizes), self.stored.shape[0]
        lists = [ft_ngram_hashes(word.encode(errors="replace").decode(), *shape) for word in words]
        return np.array([row for own in lists for row in own], np.int64), np.cumsum(
            [0, *map(len, lists)]
        )
