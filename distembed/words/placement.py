"""The placement step: words whose evidence the matrix misses are placed among their neighbours.

The matrix can miss a word in three ways. Its neighbours may lie past `--max-contexts`, as in a
shop's long tail. Subsampling may have dropped them all. Or they may form a group of their own,
for which no eigenvector is left. The vector of such a word says nothing about it, and many
unrelated words get the same one. So the text is read again for all the neighbours of these words.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import dask.array
import numpy as np
import scipy.sparse
from dask.delayed import Delayed

from distembed.config import BuildOptions
from distembed.corpus.counting.all_neighbours import count_all_neighbours
from distembed.corpus.counting.cooccurrence import Counts
from distembed.corpus.texts import Text
from distembed.corpus.vocabulary import (
    FEWER_WORDS,
    Vocabulary,
    lookup_bytes,
    read_spellings,
    warn_of_lone_words,
)
from distembed.kernels.sparse import random_rows
from distembed.model.neighbours import unit
from distembed.runtime.collections import array_of, delayed_chunks
from distembed.runtime.graphs import task, tasks
from distembed.runtime.memory import BYTES_PER_WORD, MB, MemoryNeed
from distembed.runtime.stage import JobSize, Stage, StageCost, StageRecord
from distembed.runtime.stage_context import StageContext
from distembed.store.manifest import AnyStage
from distembed.store.tiles import Strips
from distembed.store.vectors import CHUNK_ROWS
from distembed.words.doubts import Doubts, find_doubts, ramp
from distembed.words.propagation import Links, MovingWords, VectorChunks, add_neighbours, propagate
from distembed.words.vectors import vectors_of, write_vectors

# A word's share of placement rises from 0 to 1 between the two ends of each of these ranges.
# The part of its neighbours' weight that lies past the cap:
CAPPED_WEIGHT = (0.4, 0.7)
# For a word that may share its few eigenvectors, the length of its neighbours' mean unit vector.
# Near 1, it belongs to a closed group, and another such group may well have the same vector.
COHERENCE = (0.75, 0.9)
# That holds only of a small group, which has this part of the corpus's tokens.
GROUP_TOKENS = (0.045, 0.035)

_PAIRS_PER_STRIP = 1_000_000
_BYTES_PER_PAIR = 60
_BYTES_PER_TOKEN = 28
# A task that adds up neighbours holds at least this many chunks of their vectors.
_FEWEST_CHUNKS_PER_TASK = 8
_AMPLE_TASK_BYTES = 500 * MB


class PlacementRecord(StageRecord):
    empty_rows: int


class _Words(NamedTuple):
    """The vocabulary as the tasks need it. Words are numbered as in its `words`.

    Attributes
    ----------
    hashes, frequencies, is_capped
        One for each word. A capped word would be a context but for `--max-contexts`.
    moving, doubts
        The words that may move, and why.
    fixed
        The targets, as the vectors have them; then any settled words; then the other contexts.
    """

    hashes: np.ndarray
    frequencies: np.ndarray
    is_capped: np.ndarray
    moving: np.ndarray
    doubts: Doubts
    fixed: np.ndarray


class SettledWords(NamedTuple):
    """Words of the vocabulary that are no targets, but have vectors already, as in an update."""

    words: np.ndarray
    read_vectors: Callable[[], dask.array.Array]


class _Moves(NamedTuple):
    """Rows of the vectors, rising, and the unit vectors that they get."""

    rows: np.ndarray
    vectors: np.ndarray


def place_words(
    options: BuildOptions,
    settled: SettledWords | None,
    ctx: StageContext,
    text: Text,
    vocabulary: Vocabulary,
    counts: Counts,
    eigenpairs: AnyStage,
    source: AnyStage,
) -> Delayed:
    """Store the source's vectors, with those of the missed words replaced."""
    vectors = vectors_of(source, options)
    doubts = find_doubts(vocabulary, counts, eigenpairs)
    if not len(doubts.rows):
        return task("placement-record", _record, vectors.shape, [], write_vectors(ctx, vectors))

    # Count and weigh all neighbours of the doubtful words, a strip of words at a time.
    moving = vocabulary.read("targets")[doubts.rows]
    settled_words = settled.words if settled else np.empty(0, np.int64)
    words = task("read-words", _read_words, vocabulary, settled_words, moving, doubts)
    distance_weights = tuple(counts.record["windows"][0]["weights"])
    strips = _strips(text, vocabulary.read("counts")[moving], len(distance_weights))
    pairs = count_all_neighbours(ctx, text, vocabulary, moving, strips, distance_weights)
    weights = tasks("weigh-neighbours", _weigh, [(words, strip) for strip in pairs])
    weighted_strips = [(words, span, strip) for span, strip in zip(strips, weights, strict=True)]
    links = tasks("link-words", _links, [(words, strip) for strip in weights])

    # Each use reads the vectors again, so that none of them waits in memory for a later use.
    draw = partial(_signatures, options.seed, vectors.shape[1])
    known = [vectors_of(source, options)]
    if settled and len(settled_words):
        known.append(settled.read_vectors())
    chunks, spans = _fixed_vectors(known, _without_vectors(vocabulary, settled_words), words, draw)
    room = (ctx.allowance.task - 16 * MB) // _chunk_bytes(options, spans.size)
    fixed = VectorChunks(chunks, spans, max(room - 2, _FEWEST_CHUNKS_PER_TASK))
    doubtful_vectors = vectors_of(source, options)[doubts.rows]
    starts = delayed_chunks(doubtful_vectors.rechunk({0: strips.widths}, method="tasks"))

    # The neighbours decide how far each word moves.
    zeros = tasks("start-sums", np.zeros_like, zip(starts))
    neighbour_sums = add_neighbours(zeros, links, fixed)
    summed = [(*strip, sums) for strip, sums in zip(weighted_strips, neighbour_sums, strict=True)]
    shares = tasks("share-places", _shares, summed)

    moving_words = MovingWords(
        strips,
        vectors=starts,
        signatures=tasks("draw-vectors", draw, [(words, moving[span]) for span in strips]),
        shares=shares,
        fixed_links=tasks("link-words", _fixed_links, [(words, strip) for strip in links]),
        moving_links=tasks("link-words", _moving_links, weighted_strips),
    )
    places = propagate(moving_words, fixed)

    rows = [doubts.rows[span] for span in strips]
    moves = tasks("list-moves", _moves, zip(rows, shares, places, strict=True))
    writes = write_vectors(ctx, _with_moves(vectors, doubts.rows, strips, moves))
    tallies = tasks("count-moves", _tally, zip(shares, places, strict=True))
    return task("placement-record", _record, vectors.shape, tallies, writes)


def _weigh(words: _Words, pairs: Any) -> Any:
    """Weigh each pair by `log(1 + P(c | t) / P(c))`, so that ubiquitous neighbours count little."""
    totals = np.repeat(pairs.sum(axis=1), np.diff(pairs.indptr))
    weights = np.log1p(pairs.data / totals / words.frequencies[pairs.indices])
    return scipy.sparse.csr_array((weights, pairs.indices, pairs.indptr), pairs.shape)


def _shares(words: _Words, span: slice, weights: Any, neighbour_sums: np.ndarray) -> np.ndarray:
    """Return how far each word goes from its own vector to its neighbours."""
    totals = weights.sum(axis=1)
    has_neighbours = totals > 0
    totals[~has_neighbours] = 1
    capped = ramp(weights @ words.is_capped / totals, CAPPED_WEIGHT)
    closed = ramp(np.linalg.norm(neighbour_sums, axis=1) / totals, COHERENCE)
    # A neighbour that is not even twice as frequent here as elsewhere is no member of the group.
    small = ramp((weights > math.log1p(2)) @ words.frequencies, GROUP_TOKENS)
    reasons = [words.doubts.shares[span], capped, closed * small * words.doubts.may_share[span]]
    return np.where(has_neighbours, np.max(reasons, axis=0), np.float32(0))


def _links(words: _Words, weights: Any) -> Links:
    return Links.of(weights[:, words.fixed])


def _fixed_links(words: _Words, links: Links) -> Links:
    stays = ~np.isin(words.fixed, words.moving, kind="table")
    return Links(*(member[stays[links.columns]] for member in links))


def _moving_links(words: _Words, span: slice, weights: Any) -> Links:
    """A word is its own neighbour too, or the two words of a pair would only change places."""
    among_moving = weights[:, words.moving]
    means = weights.sum(axis=1) / np.maximum(np.diff(weights.indptr), 1)
    itself = scipy.sparse.diags_array(means, offsets=span.start, shape=among_moving.shape)
    return Links.of(among_moving + itself)


def _signatures(seed: int, dim: int, words: _Words, chosen: np.ndarray) -> np.ndarray:
    """Return a random unit vector for each word, which is the same in every build."""
    return unit(random_rows(words.hashes[chosen], np.uint64(seed), dim))


def _fixed_vectors(
    known: list[dask.array.Array], others: np.ndarray, words: Delayed, draw: Any
) -> tuple[list[Delayed], Strips]:
    """Contexts that are no targets, as with `--word-list`, have only their random vectors."""
    chunks = []
    heights: list[int] = []
    for vectors in known:
        chunks += tasks("unit-vectors", unit, zip(delayed_chunks(vectors)))
        heights += vectors.chunks[0]
    spans = Strips.regular(len(others), CHUNK_ROWS)
    chunks += tasks("draw-vectors", draw, [(words, others[span]) for span in spans])
    return chunks, Strips.of_widths([*heights, *spans.widths])


def _without_vectors(vocabulary: Vocabulary, settled: np.ndarray) -> np.ndarray:
    contexts = vocabulary.read("uncapped_contexts")
    with_vectors = np.concatenate([vocabulary.read("targets"), settled])
    return contexts[~np.isin(contexts, with_vectors, kind="table")]


def _read_words(
    vocabulary: Vocabulary, settled: np.ndarray, moving: np.ndarray, doubts: Doubts
) -> _Words:
    others = _without_vectors(vocabulary, settled)
    counts = vocabulary.read("counts")
    is_capped = np.zeros(len(counts), np.float32)
    is_capped[vocabulary.read("uncapped_contexts")[vocabulary.record["contexts"] :]] = 1
    return _Words(
        hashes=read_spellings(vocabulary).hashes(),
        frequencies=(counts / vocabulary.record["tokens"]).astype(np.float32),
        is_capped=is_capped,
        moving=moving,
        doubts=doubts,
        fixed=np.concatenate([vocabulary.read("targets"), settled, others]),
    )


def _strips(text: Text, occurrences: np.ndarray, window: int) -> Strips:
    """Cut the moving words by the most neighbours that they are likely to have."""
    tokens = text.record["tokens"]
    lines = sum(chunk["length"] for chunk in text.record["chunks"]) - tokens
    reach = min(2 * window, tokens / max(lines, 1))
    loads = np.minimum(occurrences * reach, _PAIRS_PER_STRIP / 4)
    return Strips.balanced(loads, math.ceil(loads.sum() / _PAIRS_PER_STRIP), 2 * CHUNK_ROWS)


def _moves(rows: np.ndarray, shares: np.ndarray, places: np.ndarray) -> _Moves:
    return _Moves(rows[shares > 0], places[shares > 0])


def _with_moves(
    vectors: dask.array.Array, rows: np.ndarray, strips: Strips, moves: list[Delayed]
) -> dask.array.Array:
    """Return the vectors with the moves applied. `strips` cuts the moving `rows`."""
    chunks = delayed_chunks(vectors)
    spans = Strips.of_widths(vectors.chunks[0])

    def arguments(chunk: int, _: int) -> list[Any]:
        first, end = np.searchsorted(rows, spans.edges[chunk : chunk + 2]).tolist()
        inside = [moves[strip] for strip in strips.numbers_in(slice(first, end))]
        return [chunks[chunk], spans[chunk], inside]

    return array_of("move-words", _moved, arguments, vectors.chunks)


def _moved(vectors: np.ndarray, span: slice, moves: list[_Moves]) -> np.ndarray:
    """Moved words get the usual length, since not every source has unit vectors."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    usual_length = np.median(lengths[lengths > 0]) if lengths.any() else 1
    vectors = vectors.copy()
    for rows, places in moves:
        inside = slice(*np.searchsorted(rows, [span.start, span.stop]))
        vectors[rows[inside] - span.start] = usual_length * places[inside]
    return vectors


def _tally(shares: np.ndarray, places: np.ndarray) -> tuple[int, int]:
    """Return how many words have moved, and how many have no vector even now."""
    return int(np.count_nonzero(shares)), int(np.count_nonzero(~places.any(axis=1)))


def _record(
    shape: tuple[int, int], tallies: list[tuple[int, int]], _written: Any
) -> PlacementRecord:
    moved = sum(tally[0] for tally in tallies)
    empty = sum(tally[1] for tally in tallies)
    summary = f"{shape[0]:,} x {shape[1]}, {moved:,} placed among their neighbours"
    if empty:
        summary += f", {empty:,} without any"
    return {"summary": summary, "empty_rows": empty}


def placement_stage(
    options: BuildOptions, settled: SettledWords | None = None
) -> Stage[PlacementRecord] | None:
    if not options.placement:
        return None
    stage = Stage(
        "placement",
        PlacementRecord,
        ("text", "vocabulary", "cooccurrence", "eigenpairs", "vectors"),
        options.subset("exponent", "seed"),
        partial(place_words, options, settled),
        partial(_cost, options),
    )
    if settled:  # An update leaves out the words that have no neighbour yet.
        return stage
    return replace(stage, finished=warn_of_lone_words)


def _chunk_bytes(options: BuildOptions, words: int) -> int:
    """Return the size of the largest chunk of vectors, which is a strip of moving words."""
    return 4 * options.dim * min(words, 2 * CHUNK_ROWS)


def _cost(options: BuildOptions, size: JobSize) -> StageCost:
    """A task counts a segment, weighs a strip's pairs, or adds up some chunks of vectors."""
    chunk_bytes = _chunk_bytes(options, size.words)
    pairs = min(_PAIRS_PER_STRIP, size.tokens * 2 * options.window)
    counting = lookup_bytes(size.known) + _BYTES_PER_TOKEN * size.chunk_tokens
    weighing = 16 * MB + _BYTES_PER_PAIR * pairs
    summing = 16 * MB + (_FEWEST_CHUNKS_PER_TASK + 2) * chunk_bytes
    least = max(counting, weighing, summing)
    # With more room, the chains of tasks that add up the neighbours are shorter.
    wanted = max(2 * least, min(8 * options.dim * size.words, _AMPLE_TASK_BYTES))
    need = MemoryNeed(least, wanted, size.known * BYTES_PER_WORD, f"lower --dim or {FEWER_WORDS}")
    chunks = math.ceil(size.words / CHUNK_ROWS)
    return StageCost(need, 4 * size.words * options.dim, 30 + 7 * chunks + size.chunks / 4)
