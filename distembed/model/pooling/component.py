"""The "pooling" stage, which fits SIF's common component on a small seeded sample of the corpus.

The component is the first right singular vector of a matrix of sentence vectors. Short passages of
the corpus stand in for sentences here. A passage is a row of word numbers, in which any number
past the vocabulary means that there is no word.
"""

from __future__ import annotations

import math
from functools import partial

import numpy as np
from dask.delayed import Delayed

from distembed.corpus.texts import Text
from distembed.corpus.tokens.scanner import LINE_END, Tokens
from distembed.corpus.tokens.stream import Segment, batches, chunks_of, segments_of
from distembed.corpus.vocabulary import FEWER_WORDS, Lexicon, Vocabulary, lookup_bytes
from distembed.kernels.pairs import draw_kept
from distembed.model.pooling.averages import sif_weights
from distembed.runtime.graphs import task, tasks
from distembed.runtime.memory import BYTES_PER_WORD, MemoryNeed
from distembed.runtime.stage import JobSize, Stage, StageCost, StageRecord
from distembed.runtime.stage_context import StageContext
from distembed.store.arrays import write_array
from distembed.store.location import Location
from distembed.store.manifest import AnyStage

# The sample has about this many passages, each of at most this many tokens.
_PASSAGES = 2048
_PASSAGE_TOKENS = 20
# A task samples several chunks, since a passage that starts in its last may need one chunk more.
_TOKENS_PER_TASK = 1 << 22
# The memory plan allows for this many distinct words in the sample.
_SAMPLED_WORDS = 16_384


def _fit_component(
    place: Location, vocabulary: Vocabulary, vectors: AnyStage, seed: int, samples: list[np.ndarray]
) -> StageRecord:
    """Pool the sampled passages, and store the direction that they share most."""
    counts = vocabulary.read("counts")[vocabulary.read("targets")]
    frequencies = counts / vocabulary.record["tokens"]
    no_passages = np.empty((0, _PASSAGE_TOKENS), np.int64)
    passages = np.concatenate([no_passages, *samples])
    has_words = (passages < len(counts)).any()
    if not has_words:
        passages = _random_passages(counts, seed)

    # Repeated passages count once. Sorting also makes the order the same for any tasks.
    means = _sif_means(np.unique(passages, axis=0), vectors, frequencies)
    _, eigenvectors = np.linalg.eigh(means.T @ means)
    component = eigenvectors[:, -1]  # The eigenvalues rise.
    return store_component(place, component, len(means), "sampled passages")


def _sif_means(passages: np.ndarray, vectors: AnyStage, frequencies: np.ndarray) -> np.ndarray:
    """Return each passage's SIF-weighted mean, reading only the vectors that it takes."""
    distinct, table_rows = np.unique(passages, return_inverse=True)
    words = distinct[distinct < len(frequencies)]
    table = vectors.array("vectors").take(words)
    table = table * sif_weights(table, frequencies[words])[:, None]
    # The number for "no word" is the largest, and so finds this last row of zeros.
    table = np.pad(table, ((0, 1), (0, 0)))
    sums = sum(table[column] for column in table_rows.reshape(passages.shape).T)
    word_counts = (passages < len(frequencies)).sum(axis=1, keepdims=True)
    return sums / np.maximum(word_counts, 1)


def _sample_passages(lexicon: Lexicon, seed: int, segment: Segment) -> np.ndarray:
    """Return the passages that start in a segment; shape (passages, _PASSAGE_TOKENS)."""
    body = [chunk.tokens() for chunk in segment.body]
    following = segment.margin(1, _PASSAGE_TOKENS)[0]
    tokens = Tokens.join([*body, following, LINE_END])
    body_length = len(tokens.ids) - len(following.ids) - 1
    is_line_end = tokens.spellings.are_line_ends()

    # A draw depends on the seed and the token's position in the corpus, and not on the task.
    chances = np.where(is_line_end, -1, _PASSAGES / lexicon.tokens).astype(np.float32)
    is_drawn = draw_kept(tokens.ids, chances, segment.position, np.uint64(seed))
    starts = np.flatnonzero(is_drawn[:body_length])
    starts = starts[~is_line_end[tokens.ids[starts]]]

    positions = np.minimum(starts[:, None] + np.arange(_PASSAGE_TOKENS), len(tokens.ids) - 1)
    sampled = tokens.select(positions)
    row_of_spelling = lexicon.row_of[lexicon.entries_of(sampled.spellings)]
    passages = row_of_spelling[sampled.ids].astype(np.int64)

    # A passage stops where its line does.
    is_past_line = np.logical_or.accumulate(is_line_end[tokens.ids[positions]], axis=1)
    no_word = lexicon.row_of[-1]
    passages[is_past_line] = no_word
    return passages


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
    return Stage("pooling", StageRecord, inputs, seed, graph, cost, revision=2)


def _graph(
    seed: int,
    ctx: StageContext,
    vocabulary: Vocabulary,
    vectors: AnyStage,
    text: Text | None = None,
) -> Delayed:
    samples = []
    if text:
        lengths = [chunk.length for chunk in chunks_of(text)]
        tokens_per_task = min(_TOKENS_PER_TASK, sum(lengths) / ctx.threads)
        segments = segments_of(text, batches(lengths, tokens_per_task))
        lexicon = task("load-lexicon", Lexicon.load, vocabulary)
        arguments = [(lexicon, seed, segment) for segment in segments]
        samples = tasks("sample-passages", _sample_passages, arguments)
    return task("fit-component", _fit_component, ctx.location, vocabulary, vectors, seed, samples)


def _cost(dim: int, size: JobSize) -> StageCost:
    tokens_per_task = max(1, min(size.tokens, _TOKENS_PER_TASK))
    task_bytes = lookup_bytes(size.words) + 16 * tokens_per_task
    table_bytes = 20 * min(size.words, _SAMPLED_WORDS) * dim
    resident_bytes = size.words * BYTES_PER_WORD + table_bytes
    need = MemoryNeed(task_bytes, resident=resident_bytes, remedy=FEWER_WORDS)
    disk_bytes = 4 * dim
    task_count = 2 + math.ceil(size.tokens / tokens_per_task)
    return StageCost(need, disk_bytes, task_count)
