"""Scoring passages by the exact terms that they share with a query.

The score is BM25, with two small additions: for terms at the start of a document, which is
usually its title, and for terms that stand next to each other as they do in the query. A passage
of a long document also gets a share of that whole document's BM25.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from distembed.model.retrieval.encoder import inverse_frequencies
from distembed.model.retrieval.segments import (
    COUNT_MASK,
    IN_HEADING,
    PASSAGE_SHIFT,
    Postings,
    Ragged,
)

# BM25's k1 and b: how soon repeats of a term stop counting, and how far length counts against a
# passage.
K1 = 0.9
B = 0.5
# A stop word weighs this much in a query. It can still be found.
STOP_WEIGHT = 0.1
# A term in a heading adds this much of its IDF, and a pair of neighbours this much of its BM25.
HEADING_WEIGHT = 0.5
PAIR_WEIGHT = 0.25
# The whole document's BM25 counts this much beside its passage's, and has the usual k1 and b.
DOCUMENT_WEIGHT = 0.35
DOCUMENT_K1 = 1.5
DOCUMENT_B = 0.75
# A term of more passages than this is slow to add up. It is left out if it weighs less than this
# share of the query's weightiest term.
_MANY_HOLDERS = 50_000
_NEGLIGIBLE_SHARE = 0.1


class Occurrences(NamedTuple):
    """A query's term: its weight, the rising passages that hold it, and how often each does."""

    weight: float
    passages: np.ndarray
    counts: np.ndarray


class Matches(NamedTuple):
    """What a query's terms give.

    Attributes
    ----------
    scores
        Float32, shape (passages,).
    idfs
        The IDF of each of its terms that occurs.
    first_holders
        The passages that hold its first term.
    occurrences
        Those of each term that the scores include.
    """

    scores: np.ndarray
    idfs: dict[int, float]
    first_holders: np.ndarray
    occurrences: list[Occurrences]


class TermScorer:
    """The postings and the sequences of all segments. Passages are numbered through them.

    A text may be stored in several segments. Only one copy `is_counted`, so that scores do not
    depend on how the documents lie in segments.
    """

    def __init__(
        self,
        postings: Sequence[Postings],
        sequences: Sequence[Ragged],
        passage_counts: np.ndarray,
        is_counted: np.ndarray,
        stop_terms: frozenset[int],
    ) -> None:
        self._postings = postings
        self._sequences = sequences
        self.is_counted = is_counted
        self._stop_terms = stop_terms
        self._first_passages = np.cumsum([0, *map(len, sequences)])

        lengths = np.concatenate([rows.lengths for rows in sequences]).astype(np.int64)
        counted_lengths = lengths[is_counted & (lengths > 0)]
        self._passage_count = len(counted_lengths)
        relative_lengths = lengths / counted_lengths.mean()
        self._dampings = (K1 * (1 - B + B * relative_lengths)).astype(np.float32)

        # `passage_counts` says how many passages each document has.
        self._document_edges = np.append(0, np.cumsum(passage_counts))
        firsts = self._document_edges[:-1]
        document_lengths = np.add.reduceat(lengths, firsts)
        mean_length = document_lengths[is_counted[firsts] & (document_lengths > 0)].mean()
        relative_lengths = document_lengths / mean_length
        self._document_dampings = DOCUMENT_K1 * (1 - DOCUMENT_B + DOCUMENT_B * relative_lengths)

    def matches(self, terms: np.ndarray) -> Matches:
        """Score every passage by a query's terms, which are in the query's order."""
        repeats = Counter(terms.tolist())
        found = {}
        idfs = {}
        weights = {}
        for term, rows in zip(repeats, self._rows_of(list(repeats)), strict=True):
            if rows:
                found[term] = self._counted(rows)
                holders = np.array(len(found[term][0]))
                idfs[term] = float(inverse_frequencies(holders, self._passage_count))
                importance = STOP_WEIGHT if term in self._stop_terms else 1
                weights[term] = repeats[term] * importance * idfs[term]

        scores = np.zeros(len(self._dampings), np.float32)
        occurrences = []
        negligible = _NEGLIGIBLE_SHARE * max(weights.values(), default=0)
        for term, (passages, postings) in found.items():
            if len(passages) > _MANY_HOLDERS and weights[term] < negligible:
                continue
            counts = postings & COUNT_MASK
            occurrences.append(Occurrences(weights[term], passages, counts))
            gains = self._saturated(counts, passages)
            gains += np.float32(HEADING_WEIGHT / IN_HEADING) * (postings & IN_HEADING)
            scores[passages] += np.float32(weights[term]) * gains

        first = next(iter(repeats), None)
        first_holders = found[first][0] if first in found else np.empty(0, np.int64)
        return Matches(scores, idfs, first_holders, occurrences)

    def document_scores(self, matches: Matches, passages: np.ndarray) -> np.ndarray:
        """Score the whole document of each of some passages; shape (passages,)."""
        documents = self._document_edges.searchsorted(passages, "right") - 1
        edges = self._document_edges[np.stack([documents, documents + 1])]
        dampings = self._document_dampings[documents]
        scores = np.zeros(len(passages), np.float32)
        for weight, holders, counts in matches.occurrences:
            counts_before = np.append(0, np.cumsum(counts, dtype=np.int64))
            starts, stops = counts_before[holders.searchsorted(edges)]
            totals = stops - starts
            scores += DOCUMENT_WEIGHT * weight * totals * (DOCUMENT_K1 + 1) / (totals + dampings)
        return scores

    def pair_scores(
        self, terms: np.ndarray, idfs: dict[int, float], passages: np.ndarray
    ) -> np.ndarray:
        """Score some passages by the query's pairs of neighbouring terms; shape (passages,)."""
        pairs = [pair for pair in pairwise(terms.tolist()) if idfs.keys() >= set(pair)]
        scores = np.zeros(len(passages), np.float32)
        if not pairs or not len(passages):
            return scores
        text = self._terms_in(passages)
        rows = text.row_numbers()
        is_within_row = rows[:-1] == rows[1:]
        for first, second in pairs:
            starts = np.flatnonzero(text.values[:-1] == np.uint64(first))
            is_pair = (text.values[starts + 1] == np.uint64(second)) & is_within_row[starts]
            counts = np.bincount(rows[starts[is_pair]], minlength=len(passages))
            # Pairs have no postings, and so no IDF. One with a common word must count for little.
            idf = min(idfs[first], idfs[second])
            scores += np.float32(PAIR_WEIGHT * idf) * self._saturated(counts, passages)
        return scores

    def _saturated(self, counts: np.ndarray, passages: np.ndarray) -> np.ndarray:
        counts = counts.astype(np.float32)
        return counts * np.float32(K1 + 1) / (counts + self._dampings[passages])

    def _rows_of(self, terms: list[int]) -> list[list[tuple[int, np.ndarray]]]:
        """Return for each term its rows of postings, each with its segment's first passage."""
        wanted = np.array(terms, np.uint64)
        rows: list[list[tuple[int, np.ndarray]]] = [[] for _ in terms]
        for first_passage, segment in zip(self._first_passages, self._postings, strict=False):
            numbers, is_there = find_sorted(segment.terms, wanted)
            for index in np.flatnonzero(is_there).tolist():
                rows[index].append((first_passage, segment.rows[numbers[index]]))
        return rows

    def _counted(self, rows: list[tuple[int, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
        """Return the counted passages that hold a term, and the low bytes of their postings."""
        passages = np.concatenate([(row >> PASSAGE_SHIFT) + first for first, row in rows])
        low_bytes = np.concatenate([row.astype(np.uint8) for _, row in rows])
        is_counted = self.is_counted[passages]
        return passages[is_counted], low_bytes[is_counted]

    def _terms_in(self, passages: np.ndarray) -> Ragged:
        """Return the hashes of these passages' terms, in the order of their text."""
        segments = np.searchsorted(self._first_passages, passages, "right") - 1
        numbers = passages - self._first_passages[segments]
        rows = [
            self._postings[segment].terms[self._sequences[segment][number]]
            for segment, number in zip(segments.tolist(), numbers.tolist(), strict=True)
        ]
        return Ragged(np.concatenate(rows), np.array([len(row) for row in rows]))


def find_sorted(table: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each value's index in a sorted table, and whether the table has it at all."""
    if not len(table):
        return np.zeros(len(values), np.int64), np.zeros(len(values), bool)
    indices = np.minimum(table.searchsorted(values), len(table) - 1)
    return indices, table[indices] == values
