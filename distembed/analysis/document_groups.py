"""Grouping an index's documents, and naming each group by its typical terms.

k-means is fitted on a sample, and every document then joins its nearest centre. A document's
vector is the encoder's without the IDF: rare terms tell two documents apart, which search needs,
but common ones say what a document is about.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.sparse
from threadpoolctl import threadpool_limits

from distembed.analysis.kmeans import LABEL_WORDS, assign, require_distinct
from distembed.config import ClusterOptions
from distembed.model.neighbours import unit
from distembed.model.retrieval.catalogue import Catalogue
from distembed.model.retrieval.encoder import WIDTH
from distembed.model.retrieval.index import Index
from distembed.model.retrieval.segments import Ragged, StoredSegment
from distembed.runtime.graphs import task, tasks
from distembed.runtime.memory import BYTES_PER_WORD, MB, MemoryNeed
from distembed.runtime.stage_context import StageContext
from distembed.sentences.indexing.analysis import term_counts
from distembed.sentences.indexing.passage_vectors import PASSAGES_AT_ONCE, TermTable
from distembed.store.manifest import AnyStage

# The sample has about this many documents, or this many for each group if that is more.
_SAMPLED_DOCUMENTS = 40_000
_SAMPLED_PER_GROUP = 20
# k-means starts so many times, each in a task of its own, and the closest fit is kept.
_STARTS = 6
_MOST_PASSES = 50


class DocumentGroups(NamedTuple):
    """The result for a catalogue.

    Attributes
    ----------
    rows
        Each document's first row in the catalogue.
    groups, closeness
        Each document's group, or -1 if it has no known term, and its product with that centre.
    labels
        The typical terms of each group.
    """

    catalogue: Catalogue
    rows: np.ndarray
    groups: np.ndarray
    closeness: np.ndarray
    labels: list[list[str]]


class _Sample(NamedTuple):
    """Some documents' hashes, their unit vectors, and the distinct terms of each."""

    hashes: np.ndarray
    vectors: np.ndarray
    terms: Ragged

    def __sizeof__(self) -> int:
        return self.vectors.nbytes + self.terms.__sizeof__()


def memory_need(index: Index, groups: int) -> MemoryNeed:
    rows = index.internal.stages["corpus"].record["rows"]
    sample_bytes = 4 * WIDTH * min(rows, _sample_size(groups))
    resident = len(index) * (4 * WIDTH + BYTES_PER_WORD) + 2 * sample_bytes + 100 * rows
    return MemoryNeed(96 * MB + 2 * sample_bytes, resident=resident, remedy="lower --groups")


def group_documents(ctx: StageContext, index: Index, options: ClusterOptions) -> DocumentGroups:
    stages = index.internal.stages
    corpus = stages["corpus"]
    segments = [StoredSegment.named(corpus.root, name) for name in corpus.record["parts"]]
    [table] = ctx.persist(
        task("load-encoder", _load_table, stages["vocabulary"], stages["vectors"])
    )

    share = min(1, _sample_size(options.groups) / corpus.record["rows"])
    arguments = [(table, segment) for segment in segments]
    drawn = tasks("sample-documents", partial(_draw, share), arguments)
    [sample] = ctx.persist(task("join-samples", _join, drawn))
    starts = [(sample, options.groups, [options.seed, start]) for start in range(_STARTS)]
    fits = ctx.compute(*tasks("fit-centres", _fit, starts))
    _, centres = min(fits, key=lambda fit: fit[0])

    label_rows, *assigned = ctx.compute(
        task("find-typical-terms", _typical_terms, sample, centres, len(index)),
        *tasks("assign-groups", _assign, [(table, segment, centres) for segment in segments]),
    )
    hashes, groups, closeness = (np.concatenate(arrays) for arrays in zip(*assigned, strict=True))

    catalogue = Catalogue.read(corpus.location)
    rows = catalogue.first_rows()
    order = np.argsort(hashes)
    stored = order[hashes[order].searchsorted(catalogue.hashes[rows])]
    labels = [[index.words[row] for row in group_rows] for group_rows in label_rows]
    return DocumentGroups(catalogue, rows, groups[stored], closeness[stored], labels)


def first_passages(index: Index, hashes: Sequence[int]) -> list[str]:
    """Return the start of each text that has one of these hashes."""
    corpus = index.internal.stages["corpus"]
    found: dict[int, str] = {}
    for name in corpus.record["parts"]:
        segment = StoredSegment.named(corpus.root, name)
        stored_hashes, passage_counts = segment.documents()
        documents = np.flatnonzero(np.isin(stored_hashes, np.array(hashes, np.uint64)))
        if len(documents):
            lines = segment.text().split(b"\n")
            first_lines = np.cumsum(passage_counts) - passage_counts
            for document in documents:
                words = lines[first_lines[document]].decode().split()
                found[int(stored_hashes[document])] = " ".join(words)
    return [found[text_hash] for text_hash in hashes]


def _sample_size(groups: int) -> int:
    return max(_SAMPLED_DOCUMENTS, _SAMPLED_PER_GROUP * groups)


def _load_table(vocabulary: AnyStage, vectors: AnyStage) -> TermTable:
    table = TermTable.load(vocabulary, vectors)
    np.divide(table.vectors, vocabulary.read("idfs")[:, None], out=table.vectors)
    return table


def _documents(table: TermTable, segment: StoredSegment) -> tuple[np.ndarray, Ragged]:
    """Return the hash of each document, and the known terms of all its passages."""
    hashes, passage_counts = segment.documents()
    passages = table.known_sequences(segment)
    edges = passages.offsets[np.append(0, np.cumsum(passage_counts))]
    return hashes, Ragged(passages.values, np.diff(edges))


def _draw(share: float, table: TermTable, segment: StoredSegment) -> _Sample:
    hashes, documents = _documents(table, segment)
    chosen = np.flatnonzero((hashes / 2**64 <= share) & (documents.lengths > 0))
    sampled = documents.take(chosen)
    _, terms, offsets = term_counts(sampled, len(table.terms))
    return _Sample(hashes[chosen], unit(table.sums(sampled)), Ragged(terms, np.diff(offsets)))


def _join(samples: Sequence[_Sample]) -> _Sample:
    """Take each text once, in the order of the hashes, which does not depend on the segments."""
    all_hashes = np.concatenate([sample.hashes for sample in samples])
    hashes, rows = np.unique(all_hashes, return_index=True)
    vectors = np.concatenate([sample.vectors for sample in samples])[rows]
    return _Sample(hashes, vectors, Ragged.join([sample.terms for sample in samples]).take(rows))


def _fit(sample: _Sample, groups: int, seed: list[int]) -> tuple[float, np.ndarray]:
    """Run k-means once. Return the sum of squared distances, and the centres."""
    from sklearn.cluster import KMeans

    require_distinct(sample.vectors, groups)
    state = int(np.random.default_rng(seed).integers(2**32))
    kmeans = KMeans(groups, n_init=1, max_iter=_MOST_PASSES, random_state=state)
    with threadpool_limits(1, "openmp"):  # Its sums would depend on the number of threads.
        kmeans.fit(sample.vectors)
    return float(kmeans.inertia_), kmeans.cluster_centers_


def _assign(
    table: TermTable, segment: StoredSegment, centres: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    hashes, documents = _documents(table, segment)
    groups = np.empty(len(hashes), np.int32)
    closeness = np.empty(len(hashes), np.float32)
    for start in range(0, len(hashes), PASSAGES_AT_ONCE):
        rows = np.arange(start, min(start + PASSAGES_AT_ONCE, len(hashes)))
        # In double precision, a row's result does not depend on the rows beside it.
        sums = table.sums(documents.take(rows)).astype(np.float64)
        groups[rows], closeness[rows] = assign(sums, centres)
    return hashes.copy(), groups, closeness


def _typical_terms(sample: _Sample, centres: np.ndarray, term_count: int) -> list[list[int]]:
    """Return for each group the terms that many of its documents hold, and few of the others."""
    groups, _ = assign(sample.vectors, centres)
    entry_groups = np.repeat(groups, sample.terms.lengths)
    entries = (np.ones(len(entry_groups)), (entry_groups, sample.terms.values))
    holders = scipy.sparse.coo_array(entries, (len(centres), term_count)).tocsr()
    overall_shares = holders.sum(axis=0) / len(groups)

    labels = []
    for group, size in enumerate(np.bincount(groups, minlength=len(centres))):
        entries_of_group = slice(holders.indptr[group], holders.indptr[group + 1])
        terms = holders.indices[entries_of_group]
        shares = holders.data[entries_of_group] / size
        scores = shares * np.log(shares / overall_shares[terms])
        labels.append(terms[np.argsort(-scores, kind="stable")[:LABEL_WORDS]].tolist())
    return labels
