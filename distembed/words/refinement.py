"""The refinement step: passes of a logistic objective over the counts, from the eigenvectors."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np
from dask.delayed import Delayed

from distembed.config import BuildOptions
from distembed.contexts.cooccurrence import Counts
from distembed.corpus.vocabulary import Vocabulary
from distembed.model.neighbours import unit
from distembed.model.vector_array import CHUNK_ROWS, plan_vectors
from distembed.model.weighted_rows import count_matrix
from distembed.runtime.budget import MB, Need
from distembed.runtime.dask_collections import array_of, parts_of
from distembed.runtime.graphs import after, task, tasks, tree
from distembed.runtime.stages import Cost, Record, Size, Stage
from distembed.runtime.work import Work
from distembed.store.manifest import AnyStage
from distembed.store.tiles import Band, Strips
from distembed.words.descent import Contexts, Descent, pair_weights, step
from distembed.words.descent_states import Checkpoints
from distembed.words.matrix import band_bytes, coarsened
from distembed.words.vectors import vectors_of, write_vectors

# The eigenvectors also saw left and right neighbours, so they know more of grammar.
# Of a small corpus they learn less by heart, and so count for more, up to equally at this size.
SPECTRAL_SHARE, SMALL_CORPUS = 0.15, 2.5e6
_MOST_LONE_PASSES = 4


class RefinementRecord(Record):
    losses: list[float]


def refinement_stage(options: BuildOptions) -> Stage[RefinementRecord] | None:
    if not options.refine:
        return None
    inputs = "vocabulary", "cooccurrence", "vectors"
    settings = options.subset("exponent", "refine")
    graph, cost = partial(refine, options), partial(_cost, options)
    return Stage("refinement", RefinementRecord, inputs, settings, graph, cost, revision=3)


def refine(
    options: BuildOptions,
    work: Work,
    vocabulary: Vocabulary,
    counts: Counts,
    source: AnyStage,
) -> Delayed:
    """Move the contexts together, a graph to a pass. Then each strip of rarer words follows."""
    strips, window = count_matrix(counts).rows, counts.record["windows"][0]
    spectral = vectors_of(source, options)
    starts = parts_of(spectral.rechunk({0: strips.widths}, method="tasks"))
    rows = np.searchsorted(vocabulary.read("targets"), vocabulary.read("contexts"))
    leading = len(list(strips.covering(slice(0, int(rows[-1]) + 1))))
    totals = counts.read("row_totals")[:, 0] / window["weights"][0]
    weights = pair_weights(totals)
    own_weights = work.persist(
        *tasks("pair-weights", np.array, [(weights[own],) for own in strips])
    )
    shared = work.persist(*tasks("pair-weights", np.array, [(rows,), (weights[: rows[-1] + 1],)]))
    bands = tasks("read-window", partial(_window_counts, counts), zip(strips))
    held = work.hold(bands[:leading], band_bytes(counts, strips)[:leading])
    checkpoints = Checkpoints(work, leading)
    states, passes = tasks("start-descent", Descent.start, zip(starts[:leading])), options.refine
    states, losses = checkpoints.restore() or (states, [])
    contexts, *states = work.persist(_contexts(states, shared), *states)
    for number in range(len(losses), passes):
        states = tasks(
            "refine",
            step,
            [(*own, contexts) for own in zip(held, states, own_weights, strict=False)],
        )
        loss = tree("refine-loss", sum, tasks("refine-loss", attrgetter("loss"), zip(states)), 16)
        contexts, loss, *states = work.persist(_contexts(states, shared), loss, *states)
        losses.append(
            float(work.compute(loss)[0][0] / max(totals[: strips.edges[leading]].sum(), 1))
        )
        work.progress.note(f"pass {number + 1}, loss {losses[-1]:.4f}")
        checkpoints.save(states, losses)
    share = float(np.clip(SMALL_CORPUS / vocabulary.record["tokens"], SPECTRAL_SHARE, 1))
    follow, rare = (
        partial(_follow, options.refine, share),
        zip(bands, starts, own_weights, strict=True),
    )
    parts = tasks("centre-vectors", partial(_result, share), [(own, contexts) for own in states])
    parts += tasks("refine-rare", follow, [(*own, contexts) for own in rare][leading:])
    chunks = strips.widths, spectral.chunks[1]
    refined = array_of("refined-vectors", np.asarray, lambda at, _: [parts[at]], chunks)
    layout = plan_vectors(work.location, *spectral.shape).chunk_sizes
    summary = "{:,} x {}, after {} passes".format(*spectral.shape, passes)
    writes = write_vectors(work, refined.rechunk(layout, method="tasks"))
    record: dict[str, Any] = {"summary": summary, "losses": losses}
    return after("refinement-record", writes, record)


def _contexts(states: Sequence[Delayed], shared: Sequence[Delayed]) -> Delayed:
    parts = tasks("share-vectors", attrgetter("vectors"), zip(states))
    return task("gather-contexts", Contexts.of, parts, *shared)


def _window_counts(counts: Counts, span: slice) -> Band:
    """Return a strip's counts of the first window, in units of one adjacent pair."""
    matrix, window = count_matrix(counts), counts.record["windows"][0]
    edges = tuple(edge for edge in matrix.columns.edges if edge <= window["contexts"])
    band, scale = replace(matrix, columns=Strips(edges)).read_band(span), 1 / window["weights"][0]
    tiles = [
        [tile._replace(data=np.multiply(tile.data, scale, dtype=np.float32)) for tile in own]
        for own in band.tiles
    ]
    return coarsened(replace(band, tiles=tiles), band.columns.coarse())


def _follow(
    passes: int,
    share: float,
    counts: Band,
    spectral: np.ndarray,
    weights: np.ndarray,
    contexts: Contexts,
) -> np.ndarray:
    state = Descent.start(spectral)
    for _ in range(min(passes, _MOST_LONE_PASSES)):
        state = step(counts, state, weights, contexts)
    return _result(share, state, contexts)


def _result(share: float, state: Descent, contexts: Contexts) -> np.ndarray:
    """A word without any context has a zero vector, and keeps it."""
    spectral = unit(state.origins[:, :-1])
    refined = unit(contexts.standardised(state.vectors[:, :-1])) * spectral.any(
        axis=1, keepdims=True
    )
    return unit(refined + np.float32(share) * spectral)


def _cost(options: BuildOptions, size: Size) -> Cost:
    """A process holds the contexts and their state, twice within a pass; a task, one strip's."""
    row, contexts = 4 * (options.dim + 2), len(size.contexts)
    own = 16 * MB + 6 * size.strip_nonzeros + 4 * row * min(size.words, 2 * CHUNK_ROWS)
    need = Need(
        own,
        resident=30 * size.words + int(7.5 * row * contexts),
        remedy="lower --max-contexts, or pass --refine 0",
    )
    count = (3 * options.refine + 6) * size.strips + 4 * math.ceil(size.words / CHUNK_ROWS)
    return Cost(need, 4 * size.words * options.dim, count, scratch=4 * row * contexts)
