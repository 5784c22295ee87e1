"""Segments: the groups in which an index stores its documents.

A segment holds some megabytes of text, and all that is derived from that text alone. It never
changes, and knows its documents only by the hashes of their text. Their ids and their order are in
the catalogue. So an index follows its corpus by writing only the segments that differ.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from distembed.store.arrays import narrowed, read_array, write_array
from distembed.store.inventory import objects_of_entry
from distembed.store.layout import TOKEN_CACHE
from distembed.store.location import Location
from distembed.store.metadata import write_group

# A posting is one uint32. From the top it holds a passage's number within its segment, whether the
# term is among the first of its document, and how often it occurs.
PASSAGE_SHIFT = 8
IN_HEADING = 0x80
COUNT_MASK = 0x7F


@dataclass(frozen=True)
class Ragged:
    """Rows of different lengths, end to end in one array."""

    values: np.ndarray
    lengths: np.ndarray

    @classmethod
    def join(cls, parts: Sequence[Ragged]) -> Ragged:
        values = np.concatenate([part.values for part in parts])
        return cls(values, np.concatenate([part.lengths for part in parts]))

    def __len__(self) -> int:
        return len(self.lengths)

    def __sizeof__(self) -> int:
        """Dask asks this of a task's result, to know when to spill."""
        return self.values.nbytes + self.lengths.nbytes

    def __getitem__(self, row: int) -> np.ndarray:
        return self.values[self.offsets[row] : self.offsets[row + 1]]

    @cached_property
    def offsets(self) -> np.ndarray:
        """Where each row starts, and where the last one ends; int64."""
        return np.append(0, np.cumsum(self.lengths, dtype=np.int64))

    def row_numbers(self) -> np.ndarray:
        """Return the row of each value."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.lengths)

    def positions(self) -> np.ndarray:
        """Return the position of each value within its row."""
        return np.arange(len(self.values)) - np.repeat(self.offsets[:-1], self.lengths)

    def take(self, rows: np.ndarray) -> Ragged:
        """Return the rows with these numbers."""
        lengths = self.lengths[rows].astype(np.int64)
        shifts = self.offsets[rows] - (np.cumsum(lengths) - lengths)
        return Ragged(self.values[np.repeat(shifts, lengths) + np.arange(lengths.sum())], lengths)

    def where(self, is_kept: np.ndarray) -> Ragged:
        """Return all the rows, each with only those of its values that are kept."""
        kept_before = np.append(0, np.cumsum(is_kept, dtype=np.int32))
        return Ragged(self.values[is_kept], np.diff(kept_before[self.offsets]))


class Postings(NamedTuple):
    """A segment's sorted terms, and for each a row of postings in the order of the passages."""

    terms: np.ndarray
    rows: Ragged


@dataclass(frozen=True)
class Passages:
    """Some passages, as their terms.

    Attributes
    ----------
    sequences
        Each passage's terms in the order of its text, as indices into `terms`.
    terms
        The sorted hashes of the terms that occur.
    words
        The shortest word that gave each of them; an array of strings.
    """

    sequences: Ragged
    terms: np.ndarray
    words: np.ndarray

    @classmethod
    def of(cls, sequences: Ragged, terms: np.ndarray, words: np.ndarray) -> Passages:
        """Take a table of terms in any order, which may repeat some and have unused ones."""
        used = np.flatnonzero(np.bincount(sequences.values, minlength=len(terms)))
        used_words = words[used]
        sizes = np.fromiter(map(len, used_words), np.int64, len(used))
        order = np.lexsort((sizes, terms[used]))
        is_first = np.append(True, np.diff(terms[used][order]) != 0)[: len(used)]
        numbers = np.cumsum(is_first) - 1

        # Of a term's shortest words, the first in the alphabet stands for it.
        shortest = used_words[order][is_first]
        rivals = ~is_first & (sizes[order] == sizes[order][is_first][numbers])
        for number, word in zip(numbers[rivals], used_words[order][rivals], strict=True):
            shortest[number] = min(shortest[number], word)

        new_numbers = np.zeros(len(terms), np.uint32)
        new_numbers[used[order]] = numbers
        renumbered = Ragged(new_numbers[sequences.values], sequences.lengths)
        return cls(renumbered, terms[used][order][is_first], shortest)

    @classmethod
    def join(cls, parts: Sequence[Passages]) -> Passages:
        """Put passages end to end, with one table of terms."""
        shifted = []
        earlier_terms = 0
        for part in parts:
            values = part.sequences.values.astype(np.uint32) + np.uint32(earlier_terms)
            shifted.append(Ragged(values, part.sequences.lengths))
            earlier_terms += len(part.terms)
        terms = np.concatenate([part.terms for part in parts])
        words = np.concatenate([part.words for part in parts])
        return cls.of(Ragged.join(shifted), terms, words)

    def __sizeof__(self) -> int:
        return self.sequences.__sizeof__() + 80 * len(self.terms)

    def take(self, rows: np.ndarray) -> Passages:
        """Return the passages with these numbers, and only their terms."""
        return self.of(self.sequences.take(rows), self.terms, self.words)


@dataclass(frozen=True)
class StoredSegment:
    """A segment's group. Each method reads what it returns."""

    location: Location

    @classmethod
    def named(cls, root: Location, name: str) -> StoredSegment:
        return cls(root / TOKEN_CACHE / name)

    def documents(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the hash of each document's text, and its number of passages."""
        hashes, passage_counts = read_array(self.location / "documents")
        return hashes, passage_counts.astype(np.int64)

    def terms(self) -> np.ndarray:
        return read_array(self.location / "terms")[0]

    def text(self) -> bytes:
        """Return the passages in UTF-8, each ending in "\\n"."""
        return read_array(self.location / "text").tobytes()

    def sequences(self) -> Ragged:
        lengths = read_array(self.location / "lengths")
        return Ragged(read_array(self.location / "sequences"), lengths)

    def passages(self) -> Passages:
        words = read_array(self.location / "words").tobytes().decode().split("\n")[:-1]
        return Passages(self.sequences(), self.terms(), np.array(words, object))

    def postings(self) -> Postings:
        terms, lengths = read_array(self.location / "terms")
        return Postings(terms, Ragged(read_array(self.location / "postings"), lengths))

    def write(
        self,
        hashes: np.ndarray,
        passage_counts: np.ndarray,
        text: bytes,
        passages: Passages,
        postings: Ragged,
        record: Mapping[str, Any],
    ) -> None:
        words = "".join(f"{word}\n" for word in passages.words).encode()
        write_cache_entry(
            self.location,
            record,
            documents=np.stack([hashes, passage_counts.astype(np.uint64)]),
            text=np.frombuffer(text, np.uint8),
            lengths=narrowed(passages.sequences.lengths),
            sequences=narrowed(passages.sequences.values),
            terms=np.stack([passages.terms, postings.lengths.astype(np.uint64)]),
            words=np.frombuffer(words, np.uint8),
            postings=postings.values,
        )


def write_cache_entry(location: Location, record: Mapping[str, Any], **arrays: np.ndarray) -> None:
    """Store arrays as a group that outlives its stage, and so lists its own objects."""
    for name, values in arrays.items():
        write_array(location / name, values)
    write_group(location, {**record, "objects": objects_of_entry(location)})
