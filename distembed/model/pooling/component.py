"""The "pooling" stage, which fits SIF's common component on a small seeded sample of the corpus.

The component is the first right singular vector of a matrix of sentence vectors. Short passages of
the corpus stand in for sentences here. A passage is a row of word numbers, in which any number
past the vocabulary means that there is no word.
"""

from __future__ import annotations

import math
from functools import partial
from typing import NamedTuple

import numpy as np
from dask.delayed import Delayed

from distembed.corpus.texts import Text
from distembed.corpus.tokens.scanner import LINE_END, Tokens
from distembed.corpus.tokens.stream import RIGHT, Segment, chunk_positions, segments_of
from distembed.corpus.vocabulary import FEWER_WORDS, Lexicon, Vocabulary, lookup_bytes
from distembed.kernels.sparse import add_weighted_vectors, random_rows
from distembed.model.pooling.averages import sif_weights
from distembed.runtime.graphs import task, tasks, tree
from distembed.runtime.memory import BYTES_PER_WORD, MemoryNeed
from distembed.runtime.stage import JobSize, Stage, StageCost, StageRecord
from distembed.runtime.stage_context import StageContext
from distembed.store.arrays import ChunkedArray, write_array
from distembed.store.location import Location
from distembed.store.manifest import AnyStage
from distembed.store.vectors import CHUNK_ROWS

# The sample has about this many passages, each of at most this many tokens.
_PASSAGES = 2048
_PASSAGE_TOKENS = 20
# They lie in this many stretches of the corpus, each of this many tokens. So little of a large
# corpus is read.
_STRETCHES = 128
_STRETCH_TOKENS = 2048


def _passage_starts(tokens: int, seed: int) -> np.ndarray:
    """Draw the passages' first tokens, rising. Positions count the tokens without line ends."""
    stretches = _draw(np.arange(math.ceil(tokens / _STRETCH_TOKENS)), _STRETCHES, seed)
    positions = (stretches[:, None] * _STRETCH_TOKENS + np.arange(_STRETCH_TOKENS)).ravel()
    return _draw(positions[positions < tokens], _PASSAGES, seed + 1)


def _draw(numbers: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Return the numbers with the lowest hashes, so that a longer text keeps most of its sample."""
    if len(numbers) <= count:
        return numbers
    hashes = random_rows(numbers.astype(np.uint64), np.uint64(seed), 1)[:, 0]
    return numbers[hashes <= np.partition(hashes, count - 1)[count - 1]]


def _sample_passages(segment: Segment, starts: np.ndarray) -> Tokens:
    """Return the passages that start in a chunk, each filled up with line ends."""
    [chunk] = segment.body
    following, _ = segment.margin(RIGHT, _PASSAGE_TOKENS)
    tokens = Tokens.join([chunk.tokens(), following, LINE_END])
    line_ends = tokens.line_ends()
    words_before_end = line_ends - np.arange(len(line_ends))
    starts = starts - segment.position
    lines = np.searchsorted(words_before_end, starts, "right")
    positions = (starts + lines)[:, None] + np.arange(_PASSAGE_TOKENS)
    return tokens.select(np.minimum(positions, line_ends[lines, None]).ravel())


class _Passages(NamedTuple):
    """Each token's row of the vectors, its frequency, and whether it has a row at all."""

    rows: np.ndarray
    frequencies: np.ndarray
    has_word: np.ndarray


def _look_up(vocabulary: Vocabulary, seed: int, samples: list[Tokens]) -> _Passages:
    lexicon = Lexicon.load(vocabulary)
    counts = lexicon.counts[vocabulary.read("targets")]
    sampled = Tokens.join(samples)
    row_of_spelling = lexicon.row_of[lexicon.entries_of(sampled.spellings)]
    rows = row_of_spelling[sampled.ids].astype(np.int64).reshape(-1, _PASSAGE_TOKENS)
    if not (rows < len(counts)).any():
        rows = _random_passages(counts, seed)
    rows = np.unique(rows, axis=0)  # Repeated passages count once.
    frequencies = np.append(counts, 0)[rows] / lexicon.tokens
    return _Passages(rows, frequencies, rows < len(counts))


def _sif_sums(vectors: ChunkedArray, chunk: int, passages: _Passages) -> np.ndarray:
    """Return each passage's SIF-weighted sum of those of its words that one chunk has."""
    span, _ = vectors.extent(chunk, 0)
    is_inside = (span.start <= passages.rows) & (passages.rows < span.stop)
    sums = np.zeros((len(passages.rows), vectors.shape[1]), np.float32)
    if is_inside.any():
        table = vectors.read_chunk(chunk, 0)[passages.rows[is_inside] - span.start]
        weights = sif_weights(table, passages.frequencies[is_inside]).astype(np.float32)
        owners = np.nonzero(is_inside)[0].astype(np.int32)
        add_weighted_vectors(owners, np.arange(len(table), dtype=np.int32), weights, table, sums)
    return sums


def _fit_component(place: Location, passages: _Passages, sums: np.ndarray) -> StageRecord:
    """Store the direction that the passages' means share most."""
    means = sums / np.maximum(passages.has_word.sum(axis=1, keepdims=True), 1)
    _, eigenvectors = np.linalg.eigh(means.T @ means)
    component = eigenvectors[:, -1]  # The eigenvalues rise.
    return store_component(place, component, len(means), "sampled passages")


def _random_passages(counts: np.ndarray, seed: int) -> np.ndarray:
    """Make up passages by drawing each word by its frequency."""
    generator = np.random.default_rng(seed)
    return generator.choice(len(counts), (_PASSAGES, _PASSAGE_TOKENS), p=counts / counts.sum())


def store_component(place: Location, component: np.ndarray, rows: int, source: str) -> StageRecord:
    """Write a component that was fitted on so many `rows` of a `source`, such as "sentences"."""
    # A singular vector's sign is arbitrary, so make its largest entry positive.
    largest = component[np.abs(component).argmax()]
    signed = component * np.sign(largest)
    write_array(place / "component", signed.astype(np.float32), "dimension")
    return {"summary": f"SIF component of {rows:,} {source}"}


# The stage, its graph and its cost.


def pooling_stage(dim: int, seed: int, with_text: bool = True) -> Stage[StageRecord]:
    """Return the stage. Without text to sample, it makes up passages from the words' counts."""
    inputs = ("vocabulary", "vectors", "text") if with_text else ("vocabulary", "vectors")
    graph = partial(_graph, seed)
    cost = partial(_cost, dim)
    return Stage("pooling", StageRecord, inputs, seed, graph, cost, revision=3)


def _graph(
    seed: int,
    ctx: StageContext,
    vocabulary: Vocabulary,
    vectors: AnyStage,
    text: Text | None = None,
) -> Delayed:
    samples = []
    if text:
        starts = _passage_starts(text.record["tokens"], seed)
        edges = np.searchsorted(starts, chunk_positions(text))
        sampled = np.flatnonzero(np.diff(edges)).tolist()
        segments = segments_of(text, [slice(chunk, chunk + 1) for chunk in sampled])
        by_chunk = [starts[edges[chunk] : edges[chunk + 1]] for chunk in sampled]
        samples = tasks("sample-passages", _sample_passages, zip(segments, by_chunk, strict=True))
    passages = task("number-passages", _look_up, vocabulary, seed, samples)
    array = vectors.array("vectors")
    arguments = [(array, chunk, passages) for chunk in range(array.grid[0])]
    sums = tree("add-passages", sum, tasks("pool-passages", _sif_sums, arguments))
    return task("fit-component", _fit_component, ctx.location, passages, sums)


def _cost(dim: int, size: JobSize) -> StageCost:
    """A task reads a chunk of tokens, looks the passages' words up, or reads a chunk of vectors."""
    table_bytes = 4 * dim * (CHUNK_ROWS + _PASSAGES * _PASSAGE_TOKENS)
    task_bytes = lookup_bytes(size.words) + max(16 * size.chunk_tokens, table_bytes)
    need = MemoryNeed(task_bytes, resident=size.words * BYTES_PER_WORD, remedy=FEWER_WORDS)
    task_count = 2 + min(size.chunks, _STRETCHES) + 4 * size.words / (3 * CHUNK_ROWS)
    return StageCost(need, 4 * dim, task_count)
