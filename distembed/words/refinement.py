"""The refinement step: passes of a logistic objective over the counts, from the eigenvectors.

The most frequent words are the contexts, and fill the leading strips of rows. They move together,
one graph to a pass. Each strip of rarer words then follows on its own, against the final contexts.
"""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from operator import attrgetter
from typing import Any

import dask.array
import numpy as np
from dask.delayed import Delayed

from distembed.config import BuildOptions
from distembed.corpus.counting.cooccurrence import Counts
from distembed.corpus.vocabulary import Vocabulary
from distembed.linalg import block_store
from distembed.linalg.sparse_block import SparseBlock
from distembed.model.matrices import chunk_bytes, read_counts
from distembed.model.neighbours import unit
from distembed.runtime.collections import array_of, blockwise, delayed_chunks, hold_rows
from distembed.runtime.graphs import after, task, tasks, tree
from distembed.runtime.memory import MB, MemoryNeed
from distembed.runtime.stage import JobSize, Stage, StageCost, StageRecord
from distembed.runtime.stage_context import StageContext
from distembed.store.arrays import read_array, write_array, write_arrays
from distembed.store.layout import METADATA
from distembed.store.location import Location
from distembed.store.manifest import AnyStage
from distembed.store.metadata import read_attributes, write_group
from distembed.store.tiles import count_matrix
from distembed.store.vectors import CHUNK_ROWS
from distembed.words.descent import (
    RATE,
    START_BIAS,
    ContextRows,
    Contexts,
    Descent,
    Penalty,
    pair_weights,
    step,
)
from distembed.words.vectors import vectors_of, write_vectors

# The result keeps this share of the eigenvectors, which also saw left and right neighbours and so
# know more of grammar.
SPECTRAL_SHARE = 0.15
# They learn less of a small corpus by heart, so their share rises to 1 at this many tokens.
SMALL_CORPUS = 2.5e6
# In such a corpus each dimension counts for less than the one before, and this one for half.
HALVED_DIMENSION = 100
# Against fixed contexts, a rare word settles in this many passes.
_MOST_RARE_PASSES = 3


# For each pass, the rows' loss before it, and the penalty's.
Losses = list[list[float]]


class RefinementRecord(StageRecord):
    losses: list[float]
    spectral_share: float


def refine(
    options: BuildOptions,
    ctx: StageContext,
    vocabulary: Vocabulary,
    counts: Counts,
    source: AnyStage,
) -> Delayed:
    """Store the source's vectors, refined."""
    passes = Passes(ctx, vocabulary, counts, source, options)
    states, contexts, losses = passes.run(options.refine)

    share = float(np.clip(SMALL_CORPUS / vocabulary.record["tokens"], SPECTRAL_SHARE, 1))
    chunks = tasks("centre-vectors", _final_vectors, [(share, state, contexts) for state in states])
    arguments = [(*strip, contexts) for strip in passes.other_strips()]
    chunks += tasks("refine-rare", partial(_refine_rare, options.refine, share), arguments)
    refined = array_of("refined-vectors", np.asarray, lambda row, _: [chunks[row]], passes.chunks)

    words, dim = refined.shape
    record: dict[str, Any] = {
        "summary": f"{words:,} x {dim}, after {options.refine} passes",
        "losses": [loss / passes.pair_count for loss, _ in losses],
        "spectral_share": share,
    }
    writes = [*write_vectors(ctx, refined), passes.write_contexts(states)]
    return after("refinement-record", writes, record)


class Passes:
    """Passes in which the leading strips of words move together, from the vectors of a `source`.

    Those are the strips that hold the contexts, or all if `moves_all`.

    Attributes
    ----------
    chunks
        The chunks of an array with a strip of vectors in each.
    pair_count
        The pairs that the leading strips' words are in.
    """

    def __init__(
        self,
        ctx: StageContext,
        vocabulary: Vocabulary,
        counts: Counts,
        source: AnyStage,
        options: BuildOptions,
        moves_all: bool = False,
    ) -> None:
        self._ctx = ctx
        strips = count_matrix(counts).rows
        self._strips = strips
        spectral = vectors_of(source, options).rechunk({0: strips.widths}, method="tasks")
        self.chunks = spectral.chunks
        self._starts = delayed_chunks(spectral)
        totals = _pair_totals(counts)
        weights = pair_weights(totals, totals)
        self._weights = _on_workers(ctx, [weights[span] for span in strips])

        context_rows = _context_rows(vocabulary)
        context_span = slice(0, int(context_rows[-1]) + 1)
        self._context_strips = len(strips.numbers_in(context_span))
        # For each strip that has contexts, their rows within it.
        by_strip = np.split(context_rows, np.searchsorted(context_rows, strips.edges[1:-1]))
        starts = strips.edges[: self._context_strips]
        within = [rows - start for rows, start in zip(by_strip, starts, strict=False)]
        self._context_rows = _on_workers(ctx, within)
        leading = len(strips) if moves_all else self._context_strips
        self._leading = leading
        self.pair_count = float(max(totals[: strips.edges[leading]].sum(), 1))

        pairs = pairs_array(counts)
        held = hold_rows(ctx, pairs.blocks[:leading], chunk_bytes(counts, strips)[:leading])
        self._pairs = delayed_chunks(held) + delayed_chunks(pairs)[leading:]

    def run(
        self,
        count: int,
        penalty_of: Callable[[Sequence[Delayed]], Delayed] | None = None,
        rate: float = RATE,
        bias: float = START_BIAS,
    ) -> tuple[list[Delayed], Delayed, Losses]:
        """Return the leading strips' states and the `Contexts` after so many passes.

        `penalty_of` takes the states of all strips, and gives their `Penalty`.
        """
        ctx = self._ctx
        checkpoints = _Checkpoints(ctx, self._leading)
        starts = [(start, rate, bias) for start in self._starts[: self._leading]]
        fresh_states = tasks("start-descent", Descent.start, starts)
        states, losses = checkpoints.restore() or (fresh_states, [])
        contexts, *states = ctx.persist(self._contexts_of(states), *states)
        while len(losses) < count:
            penalties, penalty_value = self._penalties(states, penalty_of)
            arguments = [
                (
                    self._pairs[strip],
                    states[strip],
                    self._weights[strip],
                    contexts,
                    penalties[strip],
                )
                for strip in range(self._leading)
            ]
            states = tasks("refine", step, arguments)
            contexts, loss, penalty, *states = ctx.persist(
                self._contexts_of(states), _total_loss(states), penalty_value, *states
            )
            losses.append([np.asarray(term).item() for term in ctx.compute(loss, penalty)])
            ctx.progress.note(f"pass {len(losses)}, loss {losses[-1][0] / self.pair_count:.4f}")
            checkpoints.save(states, losses)
        return states, contexts, losses

    def other_strips(self) -> list[tuple[Delayed, Delayed, Delayed]]:
        """Return the pairs, the start and the weights of each strip that has not moved."""
        return list(zip(self._pairs, self._starts, self._weights, strict=True))[self._leading :]

    def write_contexts(self, states: Sequence[Delayed]) -> Delayed:
        """Return the task that stores the contexts' vectors and biases, for `FixedContexts`."""
        arguments = zip(states, self._context_rows, strict=False)
        vectors = tasks("share-vectors", _context_vectors, arguments)
        return task("write-contexts", _write_contexts, self._ctx.location / "contexts", vectors)

    def _contexts_of(self, states: Sequence[Delayed]) -> Delayed:
        """Each strip packs its own contexts, so that little is left to do in one task."""
        arguments = zip(states, self._weights, self._context_rows, strict=False)
        parts = tasks("pack-contexts", _pack_contexts, arguments)
        return task("gather-table", Contexts.of, sum(self.chunks[1]), parts)

    def _penalties(
        self, states: Sequence[Delayed], penalty_of: Callable[[Sequence[Delayed]], Delayed] | None
    ) -> tuple[Sequence[Delayed | None], Delayed]:
        """Return each strip's part of the penalty, and the penalty's value."""
        if penalty_of is None:
            return [None] * len(states), task("refine-loss", float, 0)
        whole = penalty_of(states)
        parts = tasks("split-penalty", Penalty.of_rows, [(whole, rows) for rows in self._strips])
        return parts, task("refine-loss", attrgetter("value"), whole)


@dataclass(frozen=True)
class FixedContexts:
    """The contexts as a finished refinement left them, against which further words can follow.

    `totals` are the pairs of all the words that it refined.
    """

    contexts: Contexts
    totals: np.ndarray
    passes: int
    spectral_share: float

    @classmethod
    def read(cls, stages: Mapping[str, AnyStage]) -> FixedContexts:
        refined = next(stage for stage in stages.values() if "spectral_share" in stage.record)
        totals = _pair_totals(stages["cooccurrence"])
        weights = pair_weights(totals[_context_rows(stages["vocabulary"])], totals)
        vectors = refined.read("contexts")
        contexts = Contexts.of(vectors.shape[1] - 1, [ContextRows.of(vectors, weights)])
        passes = len(refined.record["losses"])
        return cls(contexts, totals, passes, refined.record["spectral_share"])

    def refine(self, pairs: SparseBlock, spectral: np.ndarray) -> np.ndarray:
        """Return the unit vectors of the words with these pairs, as for any rare words."""
        weights = pair_weights(pairs.tocsr().sum(axis=1, dtype=np.float64), self.totals)
        share = self.spectral_share
        return _refine_rare(self.passes, share, pairs, spectral, weights, self.contexts)


def _pair_totals(counts: Counts) -> np.ndarray:
    """Return each word's total in the first window, in units of one adjacent pair."""
    return counts.read("row_totals")[:, 0] / counts.record["windows"][0]["weights"][0]


def _context_rows(vocabulary: Vocabulary) -> np.ndarray:
    return np.searchsorted(vocabulary.read("targets"), vocabulary.read("contexts"))


def _pack_contexts(state: Descent, weights: np.ndarray, rows: np.ndarray) -> ContextRows:
    return ContextRows.of(state.vectors[rows], weights[rows])


def _context_vectors(state: Descent, rows: np.ndarray) -> np.ndarray:
    return state.vectors[rows]


def _write_contexts(location: Location, chunks: Sequence[np.ndarray]) -> None:
    write_array(location, np.concatenate(chunks), "context", "dimension_and_bias")


def pairs_array(counts: Counts) -> dask.array.Array:
    """Return the first window's counts in units of one adjacent pair, a strip to a chunk."""
    matrix = count_matrix(counts).first_window()
    in_pairs = partial(_in_pairs, 1 / counts.record["windows"][0]["weights"][0])
    window = read_counts(matrix, matrix.rows)
    meta = SparseBlock.empty(np.float32)
    return blockwise("scale-counts", in_pairs, "ij", (window, "ij"), meta=meta)


def _in_pairs(scale: float, counts: SparseBlock) -> SparseBlock:
    scaled = counts.with_data(lambda data: np.multiply(data, scale, dtype=np.float32), np.float32)
    return scaled.coarsened(counts.columns.coarse())


def _on_workers(ctx: StageContext, arrays: Sequence[np.ndarray]) -> list[Delayed]:
    """Send arrays once, rather than with the graph of every pass."""
    return ctx.persist(*tasks("pair-weights", np.array, zip(arrays)))


def _total_loss(states: Sequence[Delayed]) -> Delayed:
    losses = tasks("refine-loss", attrgetter("loss"), zip(states))
    return tree("refine-loss", sum, losses, fan_in=16)


def _refine_rare(
    passes: int,
    share: float,
    pairs: SparseBlock,
    spectral: np.ndarray,
    weights: np.ndarray,
    contexts: Contexts,
) -> np.ndarray:
    state = Descent.start(spectral, RATE, START_BIAS)
    for _ in range(min(passes, _MOST_RARE_PASSES)):
        state = step(pairs, state, weights, contexts)
    return _final_vectors(share, state, contexts)


def _final_vectors(share: float, state: Descent, contexts: Contexts) -> np.ndarray:
    """Return unit vectors without their biases. A word without any context keeps its zeros."""
    spectral = unit(state.origins[:, :-1])
    has_contexts = spectral.any(axis=1, keepdims=True)
    refined = unit(contexts.standardised(state.vectors[:, :-1])) * has_contexts
    # The later eigenvectors of a small corpus are mostly noise, which makes rare words hubs.
    smallness = (share - SPECTRAL_SHARE) / (1 - SPECTRAL_SHARE)
    damping = 1 + smallness * np.arange(spectral.shape[1], dtype=np.float32) / HALVED_DIMENSION
    return unit((refined + np.float32(share) * spectral) / damping)


class _Checkpoints:
    """The states of the leading strips, saved as often as the solver's."""

    def __init__(self, ctx: StageContext, strip_count: int) -> None:
        self._ctx = ctx
        self._strip_count = strip_count
        self._folder = ctx.temporary / "passes"
        self._last_saved = time.monotonic()

    def save(self, states: list[Delayed], losses: Losses) -> None:
        if time.monotonic() - self._last_saved < block_store.CHECKPOINT_SECONDS:
            return
        passes = len(losses)
        writes = zip(self._locations(passes), states, strict=True)
        self._ctx.compute(*tasks("write-state", _write_state, writes))
        write_group(self._folder / passes, {"losses": losses})
        for name in set(self._folder.children()) - {str(passes)}:
            (self._folder / name).remove()
        self._last_saved = time.monotonic()

    def restore(self) -> tuple[list[Delayed], Losses] | None:
        """Return the states and the losses of the last pass that was saved whole."""
        for passes in sorted(map(int, self._folder.children()), reverse=True):
            locations = self._locations(passes)
            saved = read_attributes(self._folder / passes)
            if saved and all(self._ctx.has(location / METADATA) for location in locations):
                return tasks("read-state", _read_state, zip(locations)), saved["losses"]
        return None

    def _locations(self, passes: int) -> list[Location]:
        return [self._folder / passes / strip for strip in range(self._strip_count)]


def _write_state(location: Location, state: Descent) -> None:
    write_arrays(location, **state._asdict())


def _read_state(location: Location) -> Descent:
    return Descent(*(read_array(location / name) for name in Descent._fields))


def refinement_stage(options: BuildOptions) -> Stage[RefinementRecord] | None:
    if not options.refine:
        return None
    return Stage(
        "refinement",
        RefinementRecord,
        inputs=("vocabulary", "cooccurrence", "vectors"),
        settings=options.subset("exponent", "refine"),
        graph=partial(refine, options),
        cost=partial(_cost, options),
        revision=5,
    )


def _cost(options: BuildOptions, size: JobSize) -> StageCost:
    """A process holds the contexts and their state, twice within a pass. A task holds a strip's."""
    row_bytes = 4 * (options.dim + 2)
    context_bytes = row_bytes * len(size.contexts)
    state_bytes = 4 * row_bytes * min(size.words, 2 * CHUNK_ROWS)
    need = MemoryNeed(
        16 * MB + 6 * size.strip_nonzeros + state_bytes,
        resident=30 * size.words + int(7.5 * context_bytes),
        remedy="lower --max-contexts, or pass --refine 0",
    )
    return StageCost(
        need,
        disk=4 * size.words * options.dim + context_bytes,
        tasks=(3 * options.refine + 7) * size.strips + 4 * math.ceil(size.words / CHUNK_ROWS),
        scratch=4 * context_bytes,
    )
