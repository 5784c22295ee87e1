"""The `vectors` stage of an index: contrastive training of the span encoder.

A training pair is a short span of a passage, which stands for a query, and the rest of that
passage. In a batch of such pairs, each span must pick its own passage by cosine:

    loss = -Σᵢ log softmaxⱼ(cos(spanᵢ, passageⱼ) / TEMPERATURE)[i]

Several replicas train from the same start on different draws, each in a task of its own, and their
tables are averaged. That is better than any one of them, and no task waits for another.
"""

from __future__ import annotations

import math
from functools import partial

import numpy as np
from dask.delayed import Delayed

from distembed.kernels.panels import aligned_zeros
from distembed.kernels.postings import take_steps
from distembed.kernels.sparse import add_product, add_transposed_product
from distembed.model.retrieval.encoder import WIDTH, saturated
from distembed.model.retrieval.segments import Ragged
from distembed.runtime.graphs import task, tasks
from distembed.runtime.memory import MB, MemoryNeed
from distembed.runtime.stage import Stage, StageCost, StageRecord
from distembed.runtime.stage_context import StageContext
from distembed.sentences.indexing.analysis import term_counts
from distembed.sentences.indexing.sample import Sample, SampleRecord, read_sequences
from distembed.sentences.indexing.start import StartRecord
from distembed.store.arrays import read_array, write_arrays
from distembed.store.layout import METADATA
from distembed.store.location import Location
from distembed.store.manifest import StoredStage
from distembed.store.tiles import Tile
from distembed.store.vectors import write_whole_vectors

TEMPERATURE = 0.125
BATCH = 512
# The rate falls evenly from this to zero.
RATE = 0.07
# A span has from so many terms to so many, but at most half of its passage.
SHORTEST_SPAN = 3
LONGEST_SPAN = 12
# The chance that a span stays in its passage, which keeps exact matches rewarding.
SPAN_STAYS = 0.05
# The chance that any other term is left out of a passage.
DROPOUT = 0.1
# A replica takes so many steps, unless together they need more to see each passage so many times.
_USUAL_STEPS = 110
_EPOCHS = 2
# But it takes only one step for so many passages. It would learn a small collection by heart.
_PASSAGES_PER_STEP = 30
# A sample of more passages than this gets four replicas rather than two.
_LARGE_SAMPLE = 1 << 15
# The user's pairs fill at most this share of a batch, and a replica sees each so many times.
_PAIR_SHARE = 0.25
_PAIR_EPOCHS = 10


def loss_and_gradient(table: np.ndarray, texts: Tile) -> tuple[float, np.ndarray, np.ndarray]:
    """Return a batch's loss, the rows of the table that it uses, and their gradient.

    `texts` has a row of weights for each span, and then one for each span's passage.
    """
    count = (len(texts.indptr) - 1) // 2
    sums = aligned_zeros(2 * count, table.shape[1])
    add_product(*texts, table, sums)
    lengths = np.maximum(np.sqrt(np.einsum("ij,ij->i", sums, sums)), np.float32(1e-6))
    units = sums / lengths[:, None]
    spans = units[:count]
    passages = units[count:]

    # A cosine is at most 1, so nothing overflows.
    chances = np.exp((spans @ passages.T - 1) / np.float32(TEMPERATURE))
    chances /= chances.sum(axis=1, keepdims=True)
    loss = -float(np.log(chances.diagonal()).sum())

    # Go back through the softmax, the scaling to unit length, and the sums.
    chances[np.diag_indices(count)] -= 1
    slopes = np.vstack([chances @ passages, chances.T @ spans])
    slopes -= units * np.einsum("ij,ij->i", slopes, units)[:, None]
    is_used = np.zeros(len(table), bool)
    is_used[texts.indices] = True
    rows = np.flatnonzero(is_used)
    slots = (np.cumsum(is_used, dtype=np.int32) - 1)[texts.indices]
    gradient = aligned_zeros(len(rows), table.shape[1])
    # A text of zero vectors has no direction yet, and would get an endless slope.
    scales = 1 / (np.float32(TEMPERATURE) * np.where(lengths > 1e-5, lengths, np.float32(1)))
    add_transposed_product(texts.data, slots, texts.indptr, scales, slopes, gradient)
    return loss, rows, gradient


def train(
    table: np.ndarray, own_columns: int, batches: Batches, steps: int
) -> tuple[np.ndarray, list[float]]:
    """Train a table in place, and return it with the mean loss of each step.

    Each row's step is divided by the root mean square of its gradients so far, as in Adam. One
    number for a row does as well as one for each entry, and takes no memory.
    """
    squares = np.zeros(len(table), np.float32)
    losses = []
    for step in range(steps):
        texts = batches.draw()
        loss, rows, gradient = loss_and_gradient(table, texts)
        gradient[:, own_columns:] = 0
        squares[rows] += np.einsum("ij,ij->i", gradient, gradient) / own_columns
        typical_slopes = np.sqrt(squares[rows] / (step + 1)) + np.float32(1e-9)
        rate = np.float32(RATE * (1 - step / steps))
        take_steps(table, rows, gradient, rate / typical_slopes)
        losses.append(2 * loss / (len(texts.indptr) - 1))
    return table, losses


class Batches:
    """Draws training pairs from a sample."""

    def __init__(self, sample: Sample, steps: int, seed: list[int]) -> None:
        self._random = np.random.default_rng(seed)
        self._sequences = read_sequences(sample)
        self._idfs = sample.read("idfs")
        passages = sample.record["passages"]
        lengths = self._sequences.lengths
        self._passages = np.flatnonzero(lengths[:passages] >= 2)
        # The first text of each pair whose two texts both have terms.
        firsts = np.arange(passages, len(lengths), 2)
        self._pairs = firsts[(lengths[firsts] > 0) & (lengths[firsts + 1] > 0)]
        wanted_pairs = math.ceil(_PAIR_EPOCHS * len(self._pairs) / steps)
        self._pair_count = min(wanted_pairs, len(self._pairs), int(_PAIR_SHARE * BATCH))
        self._span_count = min(BATCH - self._pair_count, len(self._passages))

    @property
    def size(self) -> int:
        return self._pair_count + self._span_count

    def draw(self) -> Tile:
        """Return a batch, as `loss_and_gradient` takes it."""
        random = self._random
        chosen = random.choice(self._passages, self._span_count, replace=False)
        passages = self._sequences.take(chosen)
        span_lengths = random.integers(SHORTEST_SPAN, LONGEST_SPAN + 1, len(passages))
        span_lengths = np.minimum(span_lengths, passages.lengths // 2)
        span_starts = random.integers(0, passages.lengths - span_lengths + 1)

        within_span = passages.positions() - np.repeat(span_starts, passages.lengths)
        is_in_span = (within_span >= 0) & (within_span < np.repeat(span_lengths, passages.lengths))
        span_stays = np.repeat(random.random(len(passages)) < SPAN_STAYS, passages.lengths)
        is_kept = (span_stays | ~is_in_span) & (random.random(len(is_in_span)) >= DROPOUT)

        pairs = random.choice(self._pairs, self._pair_count, replace=False)
        queries = [passages.where(is_in_span), self._sequences.take(pairs)]
        answers = [passages.where(is_kept), self._sequences.take(pairs + 1)]
        counts, terms, offsets = term_counts(Ragged.join(queries + answers), len(self._idfs))
        return Tile(saturated(counts) * self._idfs[terms], terms, offsets)


class TrainingRecord(StageRecord):
    """The mean loss in each tenth of the training."""

    losses: list[float]


def training_stage(sample: SampleRecord, seed: int) -> Stage[TrainingRecord]:
    table_bytes = 4 * WIDTH * sample["terms"]
    need = MemoryNeed(48 * MB + 2 * table_bytes + 2 * sample["tokens"])
    graph = partial(_graph, seed)
    inputs = ("sample", "start")
    return Stage("vectors", TrainingRecord, inputs, seed, graph, lambda _: StageCost(need))


def _graph(
    seed: int, ctx: StageContext, sample: Sample, start: StoredStage[StartRecord]
) -> Delayed:
    examples = sample.record["passages"] + sample.record["pairs"]
    replicas = 4 if examples > _LARGE_SAMPLE else 2
    steps = max(_USUAL_STEPS, math.ceil(_EPOCHS * examples / (replicas * BATCH)))
    steps = min(steps, math.ceil(examples / _PASSAGES_PER_STEP))

    # Each replica is stored, so that a stopped run keeps it, and no process holds them all.
    places = [ctx.temporary / "replicas" / number for number in range(replicas)]
    untrained = [
        (place, [seed, number])
        for number, place in enumerate(places)
        if not ctx.has(place / METADATA)
    ]
    trained = tasks("train-replica", partial(_train_replica, sample, start, steps), untrained)
    return task("average-replicas", _average, ctx.location, sample, places, steps, trained)


def _train_replica(
    sample: Sample, start: StoredStage[StartRecord], steps: int, place: Location, seed: list[int]
) -> None:
    batches = Batches(sample, steps, seed)
    if batches.size < 2:  # There is nothing to tell apart.
        steps = 0
    table, losses = train(start.read("table"), start.record["own_columns"], batches, steps)
    write_arrays(place, table=table, losses=np.array(losses))


def _average(
    place: Location, sample: Sample, replicas: list[Location], steps: int, _trained: list[None]
) -> TrainingRecord:
    table = read_array(replicas[0] / "table")
    for replica in replicas[1:]:
        table += read_array(replica / "table")
    table *= sample.read("idfs")[:, None] / len(replicas)
    write_whole_vectors(place, table)

    losses = np.mean([read_array(replica / "losses") for replica in replicas], axis=0)
    tenths = [float(part.mean()) for part in np.array_split(losses, 10) if len(part)]
    summary = f"{len(table):,} x {WIDTH}, after {len(replicas)} x {steps} steps"
    return {"summary": summary, "losses": tenths}
