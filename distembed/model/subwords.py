"""Vectors for unseen words, from the character n-grams of their spellings.

A word is marked at both ends, as in "<cat>", and its guessed vector is the sum of a stored row for
each of its n-grams. `words/subwords.py` fits those rows. An n-gram is known by its 64-bit FNV-1a
hash, taken over code points.

Words have different numbers of n-grams, so these are listed word after word in one flat array,
with `offsets`: those of word `k` are at `offsets[k]:offsets[k + 1]`.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from distembed.model.neighbours import unit
from distembed.store.arrays import ChunkedArray
from distembed.store.manifest import AnyStage

# FNV-1a starts from the offset. It takes in a character by XOR, and then multiplies by the prime.
FNV_OFFSET = np.uint64(0xCBF29CE484222325)
FNV_PRIME = np.uint64(0x100000001B3)


@dataclass(frozen=True)
class Subwords:
    """A model's n-gram table.

    Attributes
    ----------
    table
        The sorted hashes of the known n-grams; uint64, shape (ngrams,).
    stored
        A row for each of them, on disk; shape (ngrams, dim).
    sizes
        The lengths of the n-grams, in characters.
    """

    table: np.ndarray
    stored: ChunkedArray
    sizes: Sequence[int]

    @classmethod
    def open(cls, stages: Mapping[str, AnyStage]) -> Subwords | None:
        """Open the table of the final vectors, or else that of the last stage that has one."""
        latest_first = [stages["vectors"], *reversed(list(stages.values()))]
        for stage in latest_first:
            sizes = stage.record.get("ngram_sizes")
            if sizes:
                kind = FastTextSubwords if stage.record.get("fasttext_buckets") else cls
                return kind(stage.read("ngrams"), stage.array("coefficients"), sizes)
        return None

    @cached_property
    def coefficients(self) -> np.ndarray:
        """The `stored` rows, in memory."""
        return self.stored.read()

    def guess(self, words: Sequence[str]) -> np.ndarray:
        """Return the unit vector that each spelling predicts, or zero if no n-gram is known."""
        return unit(self.predict(words))

    def predict(self, words: Sequence[str]) -> np.ndarray:
        """Return the sum of the rows of each spelling's known n-grams."""
        rows, offsets = self._rows_of(words)
        ngram_counts = np.diff(offsets)
        sums = np.zeros((len(words), self.stored.shape[1]), np.float32)
        # Add every word's first n-gram, then every word's second, and so on. A sparse product
        # would do the same, but a lookup must not import SciPy.
        for position in range(ngram_counts.max(initial=0)):
            unfinished = np.flatnonzero(ngram_counts > position)
            sums[unfinished] += self.coefficients[rows[offsets[unfinished] + position]]
        return sums

    def _rows_of(self, words: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows of the words' known n-grams, and their offsets."""
        hashes, offsets = ngram_hashes(words, self.sizes)
        return table_rows(self.table, hashes, offsets)


class FastTextSubwords(Subwords):
    """Imported fastText buckets. Every n-gram hashes to some row, so the `table` is empty."""

    def _rows_of(self, words: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        from gensim.models.fasttext import ft_ngram_hashes

        buckets = self.stored.shape[0]
        rows: list[int] = []
        offsets = [0]
        for word in words:
            encodable = word.encode(errors="replace").decode()
            rows += ft_ngram_hashes(encodable, min(self.sizes), max(self.sizes), buckets)
            offsets.append(len(rows))
        return np.array(rows, np.int64), np.array(offsets)


def ngram_hashes(words: Collection[str], sizes: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """Return the hashes of the words' n-grams of these sizes, and their offsets."""
    # All words are hashed at once, as one text. The padding lets an n-gram start anywhere in it.
    text = "<" + "><".join(words) + ">" + " " * max(sizes)
    code_points = np.frombuffer(text.encode("utf-32-le", "replace"), np.uint32)
    lengths = np.fromiter(map(len, words), np.int64, len(words)) + len("<>")
    positions = int(lengths.sum())

    # `running[p]` is the hash of the `size` characters from position `p` on.
    hashes = np.empty((positions, len(sizes)), np.uint64)
    running = np.full(positions, FNV_OFFSET)
    for size in range(1, max(sizes) + 1):
        running ^= code_points[size - 1 :][:positions]
        running *= FNV_PRIME
        if size in sizes:
            hashes[:, sizes.index(size)] = running

    # Keep the n-grams that end within the word where they start.
    characters_left = np.repeat(np.cumsum(lengths), lengths) - np.arange(positions)
    fits = characters_left[:, None] >= sizes
    ngram_counts = np.maximum(lengths[:, None] - sizes + 1, 0).sum(axis=1)
    return hashes[fits], np.append(0, np.cumsum(ngram_counts))


def text_hashes(ngrams: Sequence[str]) -> np.ndarray:
    """Hash n-grams that are spelled out, as `ngram_hashes` would; shape (ngrams,)."""
    # NumPy holds strings as four bytes to a code point, and pads the shorter ones with zeros.
    padded = np.array(ngrams, str)
    code_points = padded.view(np.uint32).reshape(len(ngrams), padded.itemsize // 4)
    hashes = np.full(len(ngrams), FNV_OFFSET)
    for column in code_points.T:
        hashes = np.where(column > 0, (hashes ^ column) * FNV_PRIME, hashes)
    return hashes


def table_rows(
    table: np.ndarray, hashes: np.ndarray, offsets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows of the hashes that are in a sorted table, and the offsets of those."""
    order = np.argsort(hashes)  # Searching in order is several times faster.
    rows = np.empty(len(hashes), np.int32)
    rows[order] = np.searchsorted(table, hashes[order])
    found = rows < len(table)
    found[found] = table[rows[found]] == hashes[found]
    found_before = np.append(0, np.cumsum(found))
    return rows[found], found_before[offsets].astype(np.int32)
