"""Answering a query from an index that is in memory.

One rule serves every collection:

1. Score each passage by its exact terms, as a share of the best passage's score.
2. Add the cosine of the encoder's vectors for the query and the passage.
3. Move the query's vector towards the best passages so far, and take the cosines again. That finds
   passages on the same subject which use other words.
4. A document scores as its best passage.

Cosines are only worked out for candidates: the passages that lead by their terms, and those whose
vectors agree best with the query's in their signs.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypedDict

import numpy as np

from distembed.model.neighbours import unit
from distembed.model.retrieval.catalogue import Catalogue, line_offsets
from distembed.model.retrieval.encoder import WIDTH, Encoder
from distembed.model.retrieval.segments import Postings, Ragged, StoredSegment
from distembed.model.retrieval.term_scores import Matches, TermScorer
from distembed.store.arrays import read_array
from distembed.store.layout import TOKEN_CACHE
from distembed.store.manifest import AnyStage

# The weight of the cosine, beside 1 for the terms.
COSINE_WEIGHT = 1.25
# So many passages move the query's vector, and together they weigh this much beside its own 1.
FEEDBACK_PASSAGES = 10
FEEDBACK_WEIGHT = 1.5
# A passage that is this far behind the best has 1/e of its say. So one clear hit is not diluted.
FEEDBACK_TEMPERATURE = 0.1
# Terms and vectors each name at least this many candidates, and this many for each hit.
_CANDIDATES = 500
_CANDIDATES_PER_HIT = 5
# Pairs of neighbouring terms are looked for in this many of the passages that lead by terms.
_PASSAGES_WITH_PAIRS = 50
# Signs are compared for this many passages at a time, so that they stay in the cache.
_SIGNS_AT_ONCE = 1 << 15
_READING_THREADS = 4


class DocumentHit(TypedDict):
    """A document's id, or else its file's name; its score of at most 1; and its best passage."""

    id: Any
    score: float
    passage: str


class _LoadedSegment(NamedTuple):
    hashes: np.ndarray
    passage_counts: np.ndarray
    text: Ragged
    sequences: Ragged
    postings: Postings


class Searcher:
    """All of an index, read into memory. Passages are numbered through the segments."""

    def __init__(self, stages: Mapping[str, AnyStage], encoder: Encoder) -> None:
        corpus = stages["corpus"]
        self.encoder = encoder
        self.catalogue = Catalogue.read(corpus.location)
        stored = [StoredSegment.named(corpus.root, name) for name in corpus.record["parts"]]
        with ThreadPoolExecutor(_READING_THREADS) as pool:
            segments = list(pool.map(_load, stored))
            self._texts = [segment.text for segment in segments]
            self._first_passages = np.cumsum([0, *map(len, self._texts)])
            self._read_vectors(stages["passages"], pool)

        # Each stored text, and the catalogue's rows that have it.
        hashes = np.concatenate([segment.hashes for segment in segments])
        passage_counts = np.concatenate([segment.passage_counts for segment in segments])
        self._rows_by_hash = np.argsort(self.catalogue.hashes, kind="stable")
        self._sorted_hashes = self.catalogue.hashes[self._rows_by_hash]
        self._hashes = np.repeat(hashes, passage_counts)

        is_first_copy = np.zeros(len(hashes), bool)
        is_first_copy[np.unique(hashes, return_index=True)[1]] = True
        is_counted = np.repeat(is_first_copy, passage_counts)
        self._are_without_vector = np.flatnonzero(~is_counted | ~self._vectors.any(axis=1))
        self.term_scorer = TermScorer(
            [segment.postings for segment in segments],
            [segment.sequences for segment in segments],
            passage_counts,
            is_counted,
            encoder.analyser.stop_terms,
        )

    def _read_vectors(self, stage: AnyStage, pool: ThreadPoolExecutor) -> None:
        self._vectors = np.empty((self._first_passages[-1], WIDTH), np.int8)
        # Each row holds 64 signs of every passage.
        self._signs = np.empty((WIDTH // 64, len(self._vectors)), np.uint64)

        def read(name: str, first_passage: int) -> None:
            vectors = read_array(stage.root / TOKEN_CACHE / name / "vectors")
            passages = slice(first_passage, first_passage + len(vectors))
            self._vectors[passages] = vectors
            self._signs[:, passages] = _packed_signs(vectors).T

        list(pool.map(read, stage.record["parts"], self._first_passages))

    def search(self, query: str, topn: int) -> list[DocumentHit]:
        """Return the best documents. There are none if no word of the query is known."""
        analyser = self.encoder.analyser
        terms = analyser.terms(analyser.words(query))
        matches = self.term_scorer.matches(terms)
        vector = unit(self.encoder.sum_of(terms)[None])[0]
        agreements = self._agreements(vector)
        is_one_word = analyser.is_one_word(query)

        # A few long documents may have all the candidates, so take more until there are enough.
        count = max(_CANDIDATES, _CANDIDATES_PER_HIT * topn)
        while True:
            candidates = np.union1d(_leaders(matches.scores, count), _leaders(agreements, count))
            if not len(candidates):
                return []
            candidates = self._in_corpus_order(candidates)
            scores = self._scores(candidates, terms, matches, vector)
            if is_one_word and len(matches.first_holders):
                # Whoever looks up a name wants the passages that have it, before all others.
                scores = (scores + np.isin(candidates, matches.first_holders)) / 2
            hits = self._best_documents(candidates, scores, topn)
            if len(hits) == topn or len(candidates) < count:
                return hits
            count *= 8

    def _scores(
        self, candidates: np.ndarray, terms: np.ndarray, matches: Matches, vector: np.ndarray
    ) -> np.ndarray:
        """Take steps 1 to 3 of the rule, and scale the result so that it is at most 1."""
        by_terms = matches.scores[candidates]
        by_terms += self.term_scorer.document_scores(matches, candidates)
        leaders = _leaders(by_terms, _PASSAGES_WITH_PAIRS)[:_CANDIDATES]
        by_terms[leaders] += self.term_scorer.pair_scores(terms, matches.idfs, candidates[leaders])
        if by_terms.any():
            by_terms /= by_terms.max()

        vectors = unit(self._vectors[candidates].astype(np.float32))
        first_scores = by_terms + COSINE_WEIGHT * (vectors @ vector)

        best = np.argsort(-first_scores, kind="stable")[:FEEDBACK_PASSAGES]
        shares = np.exp((first_scores[best] - first_scores[best[0]]) / FEEDBACK_TEMPERATURE)
        moved = vector + FEEDBACK_WEIGHT * (shares / shares.sum()) @ vectors[best]
        cosines = vectors @ unit(moved[None])[0]
        return (by_terms + COSINE_WEIGHT * cosines) / (1 + COSINE_WEIGHT)

    def _agreements(self, vector: np.ndarray) -> np.ndarray:
        """Count the signs that each passage's vector shares with this one; 0 if either is zero."""
        agreements = np.zeros(len(self._vectors), np.int16)
        if not vector.any():
            return agreements
        opposite = ~_packed_signs(vector[None])[0]
        for start in range(0, len(agreements), _SIGNS_AT_ONCE):
            passages = slice(start, start + _SIGNS_AT_ONCE)
            for signs, query_signs in zip(self._signs, opposite, strict=True):
                agreements[passages] += np.bitwise_count(signs[passages] ^ query_signs)
        agreements[self._are_without_vector] = 0
        return agreements

    def _in_corpus_order(self, passages: np.ndarray) -> np.ndarray:
        """Sort rising passages by their documents, so that ties do not depend on the segments."""
        first_rows = self._rows_by_hash[self._sorted_hashes.searchsorted(self._hashes[passages])]
        return passages[np.argsort(first_rows, kind="stable")]

    def _best_documents(
        self, passages: np.ndarray, scores: np.ndarray, topn: int
    ) -> list[DocumentHit]:
        """Return each id once, at its best passage. Of equal scores, the earlier wins."""
        hits: dict[Any, DocumentHit] = {}
        seen_texts = set()
        for index in np.argsort(-scores, kind="stable").tolist():
            passage = passages[index]
            if self._hashes[passage] in seen_texts:
                continue
            seen_texts.add(self._hashes[passage])
            for document_id in self._ids_of(self._hashes[passage]):
                if str(document_id) not in hits:
                    score = float(scores[index])
                    text = self.passage(passage)
                    hits[str(document_id)] = DocumentHit(id=document_id, score=score, passage=text)
                if len(hits) == topn:
                    return list(hits.values())
        return list(hits.values())

    def _ids_of(self, text_hash: np.uint64) -> Iterator[Any]:
        """Yield the id of each of the catalogue's rows that has this text."""
        start = self._sorted_hashes.searchsorted(text_hash, "left")
        stop = self._sorted_hashes.searchsorted(text_hash, "right")
        return (self.catalogue.id_of(int(row)) for row in self._rows_by_hash[start:stop])

    def passage(self, number: int) -> str:
        """Return a passage's text, with single spaces between its words."""
        segment = int(np.searchsorted(self._first_passages, number, "right")) - 1
        text = self._texts[segment][number - self._first_passages[segment]]
        return " ".join(text.tobytes().decode().split())

    def documents(self) -> dict[str, str]:
        """Return the text of every document, by its id as a string."""
        passages_by_hash: dict[int, list[str]] = {}
        for number in np.flatnonzero(self.term_scorer.is_counted).tolist():
            text_hash = int(self._hashes[number])
            passages_by_hash.setdefault(text_hash, []).append(self.passage(number))
        passages_by_id: dict[str, list[str]] = {}
        for row, text_hash in enumerate(self.catalogue.hashes.tolist()):
            document_id = str(self.catalogue.id_of(row))
            passages_by_id.setdefault(document_id, []).extend(passages_by_hash[text_hash])
        return {name: " ".join(passages) for name, passages in passages_by_id.items()}


def _load(segment: StoredSegment) -> _LoadedSegment:
    hashes, passage_counts = segment.documents()
    text = segment.text()
    lines = Ragged(np.frombuffer(text, np.uint8), np.diff(line_offsets(text)))
    return _LoadedSegment(hashes, passage_counts, lines, segment.sequences(), segment.postings())


def _packed_signs(vectors: np.ndarray) -> np.ndarray:
    """Return a bit for each positive number; uint64, shape (vectors, WIDTH / 64)."""
    return np.packbits(vectors > 0, axis=1).view(np.uint64)


def _leaders(scores: np.ndarray, count: int) -> np.ndarray:
    """Return the indices of the `count` highest scores above zero, and of any that tie."""
    # The leaders among every 16th score give a floor, which spares a large index most of the work.
    floor = _nth_highest(scores[::16], count)
    above_floor = np.flatnonzero(scores >= floor if floor > 0 else scores > 0)
    values = scores[above_floor]
    return above_floor[values >= _nth_highest(values, count)]


def _nth_highest(scores: np.ndarray, count: int) -> float:
    """Return the lowest of the `count` highest scores, or 0 if there are not so many."""
    if len(scores) < count:
        return 0
    return np.sort(scores)[-count]
