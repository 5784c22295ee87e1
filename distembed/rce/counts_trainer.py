"""RCE's default trainer: whole-matrix passes over the counts of the flattened contexts.

Skip-gram's loss depends on the text only through how often each word meets each context, and
refinement lowers it from those counts. This adds the level penalty to each of refinement's passes,
which makes the paper's Eq. 6. The penalty ties every word to the others in its sentences, so here
all words move together, and not only the frequent ones.

A last step, which is not the paper's, sets each word's length by its frequency and evens out the
strongest directions.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import TypedDict

import numpy as np
from dask.delayed import Delayed

from distembed.config import RceOptions
from distembed.corpus.counting.cooccurrence import Counts
from distembed.corpus.vocabulary import FEWER_WORDS, Vocabulary
from distembed.kernels.panels import whole_panels
from distembed.model.neighbours import unit
from distembed.rce.penalty import LevelSums, Sentences, batch_count
from distembed.runtime.collections import array_of
from distembed.runtime.graphs import after, task, tasks
from distembed.runtime.memory import BYTES_PER_WORD, MB, MemoryNeed
from distembed.runtime.stage import JobSize, Stage, StageCost, StageRecord
from distembed.runtime.stage_context import StageContext
from distembed.store.manifest import AnyStage
from distembed.store.tiles import Strips
from distembed.store.vectors import CHUNK_ROWS
from distembed.words.descent import Descent
from distembed.words.refinement import Passes
from distembed.words.vectors import write_vectors

PASSES = 8
RATE = 0.2
START_BIAS = -0.3
# In the end, a word of this frequency gets half the length of a rare one.
HALF_LENGTH_FREQUENCY = 0.01
# And each direction is divided by the root of its variance over the sentences plus this many times
# the mean variance. That stops a few directions from deciding every cosine.
VARIANCE_FLOOR = 3.0
# With only this many sentences for each dimension the variances are unsure, and the floor doubles.
_FEW_SENTENCES = 10


class PassRecord(TypedDict):
    """A pass's number from 1, and Eq. 6 before it: its two terms and their sum."""

    epoch: int
    skip_gram: float
    penalty: float
    loss: float


class CountsTrainingRecord(StageRecord):
    training: list[PassRecord]


def train(
    options: RceOptions,
    ctx: StageContext,
    contexts: AnyStage,
    vocabulary: Vocabulary,
    counts: Counts,
    start: AnyStage,
) -> Delayed:
    """Run the passes that are left, one graph each, and return the task that stores the vectors."""
    sentences = Sentences.hold(ctx, contexts, vocabulary, options)
    passes = Passes(ctx, vocabulary, counts, start, options.counting, moves_all=True)

    def penalty_of(states: Sequence[Delayed]) -> Delayed:
        vectors = _joined(tasks("share-vectors", _without_biases, zip(states)))
        sums = sentences.level_sums(vectors)
        return task("level-penalty", LevelSums.penalty, sums, vectors, options.lambda_)

    states, _, losses = passes.run(
        PASSES, penalty_of if options.lambda_ else None, RATE, START_BIAS
    )

    frequencies = vocabulary.read("counts")[vocabulary.read("targets")] / contexts.record["tokens"]
    lengths = HALF_LENGTH_FREQUENCY / (HALF_LENGTH_FREQUENCY + frequencies.astype(np.float32))
    strip_lengths = [lengths[rows] for rows in Strips.of_widths(passes.chunks[0])]
    strips = tasks("set-lengths", _with_lengths, zip(states, strip_lengths, strict=True))
    vectors = _joined(strips)
    sums = sentences.level_sums(vectors)
    whitening = task("find-whitening", _whitening, sums, vectors, contexts.record["sentences"])
    chunks = tasks("whiten", np.matmul, [(strip, whitening) for strip in strips])
    trained = array_of("trained-vectors", np.asarray, lambda row, _: [chunks[row]], passes.chunks)

    history = []
    for number, (by_rows, penalty) in enumerate(losses, 1):
        skip_gram = by_rows / 2  # The rows' losses have each pair twice, once from each side.
        history.append(
            PassRecord(epoch=number, skip_gram=skip_gram, penalty=penalty, loss=skip_gram + penalty)
        )
    words, dim = trained.shape
    record = {"summary": f"{words:,} x {dim}, after {PASSES} passes", "training": history}
    return after("training-record", write_vectors(ctx, trained), record)


def _without_biases(state: Descent) -> np.ndarray:
    return np.ascontiguousarray(state.vectors[:, :-1])


def _joined(strips: Sequence[Delayed]) -> Delayed:
    return task("gather-vectors", np.concatenate, list(strips))


def _with_lengths(state: Descent, lengths: np.ndarray) -> np.ndarray:
    """Return the vectors at these lengths. A word without any context keeps its zeros.

    Eq. 8 gives a word as much say as it is long. The penalty shortens frequent words, but too
    little, and skip-gram lengthens words of middling frequency more than rare ones.
    """
    has_contexts = state.origins[:, :-1].any(axis=1)
    return unit(_without_biases(state)) * (lengths * has_contexts)[:, None]


def _whitening(sums: LevelSums, vectors: np.ndarray, sentence_count: int) -> np.ndarray:
    """Return the matrix that evens out the directions of the sentences; shape (dim, dim)."""
    dim = vectors.shape[1]
    moments = (vectors.T @ sums.products[:, :dim]).astype(np.float64)  # (D W)ᵀ (D W)
    if not moments.any():  # No sentence has a second level.
        return np.eye(dim, dtype=np.float32)
    variances, axes = np.linalg.eigh((moments + moments.T) / 2)
    floor = VARIANCE_FLOOR * (1 + _FEW_SENTENCES * dim / sentence_count)
    scales = np.sqrt(floor / (np.maximum(variances, 0) / variances.mean() + floor))
    return (axes * scales @ axes.T).astype(np.float32)


def counts_training_stage(options: RceOptions) -> Stage[CountsTrainingRecord]:
    settings = [options.lambda_, options.depth, options.listed_clause_words]
    return Stage(
        "vectors",
        CountsTrainingRecord,
        inputs=("contexts", "vocabulary", "cooccurrence", "vectors"),
        settings=settings,
        graph=partial(train, options),
        cost=partial(_cost, options),
    )


def _cost(options: RceOptions, size: JobSize) -> StageCost:
    """A process holds every word's state, twice within a pass. A task may hold a whole table."""
    table_bytes = 4 * size.words * whole_panels(options.dim)
    batches = batch_count(size.tokens, size.words)
    stepping = 6 * size.strip_nonzeros + 16 * (options.dim + 2) * min(size.words, 2 * CHUNK_ROWS)
    summing = table_bytes + 12 * size.tokens // batches + 24 * size.chunk_tokens
    need = MemoryNeed(
        16 * MB + max(stepping, summing),
        resident=BYTES_PER_WORD * size.known + 10 * table_bytes,
        remedy=f"lower --dim or {FEWER_WORDS}",
    )
    per_pass = 5 * size.strips + 2 * batches
    return StageCost(
        need,
        disk=4 * size.words * options.dim,
        tasks=(PASSES + 1) * per_pass + 4 * math.ceil(size.words / CHUNK_ROWS),
        scratch=4 * table_bytes,
    )
