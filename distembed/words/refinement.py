"""The refinement step: passes of a logistic objective over the counts, from the eigenvectors."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np
from dask.delayed import Delayed

from distembed.config import BuildOptions
from distembed.corpus.counting.cooccurrence import Counts
from distembed.corpus.vocabulary import Vocabulary
from distembed.linalg import workbench
from distembed.model.matrices import band_bytes, coarsened
from distembed.model.neighbours import unit
from distembed.runtime.collections import array_of, delayed_chunks
from distembed.runtime.graphs import after, task, tasks, tree
from distembed.runtime.memory import MB, MemoryNeed
from distembed.runtime.stage import JobSize, Stage, StageCost, StageRecord
from distembed.runtime.stage_context import StageContext
from distembed.store.arrays import read_array, write_arrays
from distembed.store.location import Location
from distembed.store.manifest import AnyStage
from distembed.store.metadata import METADATA, read_attributes, write_group
from distembed.store.tiles import SparseBlock, Strips, count_matrix
from distembed.store.vectors import CHUNK_ROWS, plan_vectors
from distembed.words.descent import Contexts, Descent, pair_weights, step
from distembed.words.vectors import vectors_of, write_vectors

# The eigenvectors also saw left and right neighbours, so they know more of grammar.
# Of a small corpus they learn less by heart, and so count for more, up to equally at this size.
SPECTRAL_SHARE, SMALL_CORPUS = 0.15, 2.5e6
_MOST_LONE_PASSES = 4


class RefinementRecord(StageRecord):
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
    ctx: StageContext,
    vocabulary: Vocabulary,
    counts: Counts,
    source: AnyStage,
) -> Delayed:
    """Move the contexts together, a graph to a pass. Then each strip of rarer words follows."""
    strips, window = count_matrix(counts).rows, counts.record["windows"][0]
    spectral = vectors_of(source, options)
    starts = delayed_chunks(spectral.rechunk({0: strips.widths}, method="tasks"))
    rows = np.searchsorted(vocabulary.read("targets"), vocabulary.read("contexts"))
    leading = len(list(strips.covering(slice(0, int(rows[-1]) + 1))))
    totals = counts.read("row_totals")[:, 0] / window["weights"][0]
    weights = pair_weights(totals)
    own_weights = ctx.persist(*tasks("pair-weights", np.array, [(weights[own],) for own in strips]))
    shared = ctx.persist(*tasks("pair-weights", np.array, [(rows,), (weights[: rows[-1] + 1],)]))
    bands = tasks("read-window", partial(_window_counts, counts), zip(strips))
    held = ctx.hold(bands[:leading], band_bytes(counts, strips)[:leading])
    checkpoints = Checkpoints(ctx, leading)
    states, passes = tasks("start-descent", Descent.start, zip(starts[:leading])), options.refine
    states, losses = checkpoints.restore() or (states, [])
    contexts, *states = ctx.persist(_contexts(states, shared), *states)
    for number in range(len(losses), passes):
        states = tasks(
            "refine",
            step,
            [(*own, contexts) for own in zip(held, states, own_weights, strict=False)],
        )
        loss = tree("refine-loss", sum, tasks("refine-loss", attrgetter("loss"), zip(states)), 16)
        contexts, loss, *states = ctx.persist(_contexts(states, shared), loss, *states)
        losses.append(
            float(ctx.compute(loss)[0][0] / max(totals[: strips.edges[leading]].sum(), 1))
        )
        ctx.progress.note(f"pass {number + 1}, loss {losses[-1]:.4f}")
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
    layout = plan_vectors(ctx.location, *spectral.shape).chunk_sizes
    summary = "{:,} x {}, after {} passes".format(*spectral.shape, passes)
    writes = write_vectors(ctx, refined.rechunk(layout, method="tasks"))
    record: dict[str, Any] = {"summary": summary, "losses": losses}
    return after("refinement-record", writes, record)


def _contexts(states: Sequence[Delayed], shared: Sequence[Delayed]) -> Delayed:
    parts = tasks("share-vectors", attrgetter("vectors"), zip(states))
    return task("gather-contexts", Contexts.of, parts, *shared)


def _window_counts(counts: Counts, span: slice) -> SparseBlock:
    """Return a strip's counts of the first window, in units of one adjacent pair."""
    matrix, window = count_matrix(counts), counts.record["windows"][0]
    edges = tuple(edge for edge in matrix.columns.edges if edge <= window["contexts"])
    band, scale = (
        replace(matrix, columns=Strips(edges), windows=Strips((0, edges[-1]))).read_rows(span),
        1 / window["weights"][0],
    )
    tiles = [
        [tile._replace(data=np.multiply(tile.data, scale, dtype=np.float32)) for tile in own]
        for own in band.tiles
    ]
    return coarsened(replace(band, tiles=tiles), band.columns.coarse())


def _follow(
    passes: int,
    share: float,
    counts: SparseBlock,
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


def _cost(options: BuildOptions, size: JobSize) -> StageCost:
    """A process holds the contexts and their state, twice within a pass; a task, one strip's."""
    row, contexts = 4 * (options.dim + 2), len(size.contexts)
    own = 16 * MB + 6 * size.strip_nonzeros + 4 * row * min(size.words, 2 * CHUNK_ROWS)
    need = MemoryNeed(
        own,
        resident=30 * size.words + int(7.5 * row * contexts),
        remedy="lower --max-contexts, or pass --refine 0",
    )
    count = (3 * options.refine + 6) * size.strips + 4 * math.ceil(size.words / CHUNK_ROWS)
    return StageCost(need, 4 * size.words * options.dim, count, scratch=4 * row * contexts)


class Checkpoints:
    """The state of the contexts' strips, saved as often as the solver's."""

    def __init__(self, ctx: StageContext, strips: int) -> None:
        self._work, self._strips, self._saved = ctx, range(strips), time.monotonic()
        self._folder = ctx.temporary / "passes"

    def save(self, states: list[Delayed], losses: list[float]) -> None:
        if time.monotonic() - self._saved >= workbench.CHECKPOINT_SECONDS:
            place = self._folder / len(losses)
            self._work.compute(
                *tasks("write-state", _write, [(place / n, states[n]) for n in self._strips])
            )
            write_group(place, {"losses": losses})
            for name in set(self._folder.children()) - {place.name}:
                (self._folder / name).remove()
            self._saved = time.monotonic()

    def restore(self) -> tuple[list[Delayed], list[float]] | None:
        for number in sorted(map(int, self._folder.children()), reverse=True):
            places = [self._folder / number / strip for strip in self._strips]
            saved = read_attributes(self._folder / number)
            if saved and all(self._work.has(place / METADATA) for place in places):
                return tasks("read-state", _read, zip(places)), saved["losses"]
        return None


def _write(place: Location, state: Descent) -> None:
    write_arrays(place, **state._asdict())


def _read(place: Location) -> Descent:
    return Descent(*(read_array(place / name) for name in Descent._fields))
