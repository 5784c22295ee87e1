"""SIF's common component, fitted on a small seeded sample of the corpus."""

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

_SNIPPETS = 2048
_SNIPPET_TOKENS = 20
_TOKENS_PER_TASK = 1 << 22  # Several chunks, since each margin costs the reading of one more.


def pooling_stage(dim: int, seed: int, with_text: bool = True) -> Stage[StageRecord]:
    """Sample runs of words from the text; without text, draw words by their frequency."""
    inputs = ("vocabulary", "vectors", "text")[: 2 + with_text]
    graph = partial(fit_component, seed)
    return Stage("pooling", StageRecord, inputs, seed, graph, partial(_cost, dim), revision=2)


def fit_component(
    seed: int,
    ctx: StageContext,
    vocabulary: Vocabulary,
    vectors: AnyStage,
    text: Text | None = None,
) -> Delayed:
    samples = []
    if text:
        lengths = [chunk.length for chunk in chunks_of(text)]
        spans = batches(lengths, min(_TOKENS_PER_TASK, sum(lengths) / ctx.threads))
        lexicon = task("load-lexicon", Lexicon.load, vocabulary)
        samples = tasks(
            "sample-passages", _sample, [(lexicon, seed, s) for s in segments_of(text, spans)]
        )
    return task("fit-component", _fit, ctx.location, vocabulary, vectors, seed, samples)


def store_component(place: Location, component: np.ndarray, rows: int, source: str) -> StageRecord:
    signed = component * np.sign(component[np.abs(component).argmax()])
    write_array(place / "component", signed.astype(np.float32), "dimension")
    return {"summary": f"SIF component of {rows:,} {source}"}


def _cost(dim: int, size: JobSize) -> StageCost:
    sampled = min(size.tokens, _TOKENS_PER_TASK)
    resident = size.words * BYTES_PER_WORD + 20 * min(size.words, 16_384) * dim
    need = MemoryNeed(
        lookup_bytes(size.words) + 16 * sampled, resident=resident, remedy=FEWER_WORDS
    )
    return StageCost(need, 4 * dim, 2 + math.ceil(size.tokens / sampled))


def _fit(
    place: Location, vocabulary: Vocabulary, vectors: AnyStage, seed: int, samples: list[np.ndarray]
) -> StageRecord:
    counts = vocabulary.read("counts")[vocabulary.read("targets")]
    snippets = np.concatenate([np.empty((0, _SNIPPET_TOKENS), np.int64), *samples])
    if not (snippets < len(counts)).any():
        shape = _SNIPPETS, _SNIPPET_TOKENS
        snippets = np.random.default_rng(seed).choice(len(counts), shape, p=counts / counts.sum())
    frequencies = counts / vocabulary.record["tokens"]
    sentences = _sif_means(np.unique(snippets, axis=0), vectors, frequencies)
    component = np.linalg.eigh(sentences.T @ sentences)[1][:, -1]
    return store_component(place, component, len(sentences), "sampled passages")


def _sample(lexicon: Lexicon, seed: int, segment: Segment) -> np.ndarray:
    """Return the rows of the words in runs that start at drawn tokens and stay in their line."""
    right = segment.margin(1, _SNIPPET_TOKENS)[0]
    tokens = Tokens.join([*(chunk.tokens() for chunk in segment.body), right, LINE_END])
    line_ends = tokens.spellings.are_line_ends()
    chances = np.where(line_ends, -1, _SNIPPETS / lexicon.tokens).astype(np.float32)
    drawn = draw_kept(tokens.ids, chances, segment.position, np.uint64(seed))
    starts = np.flatnonzero(drawn[: -len(right.ids) - 1])
    starts = starts[~line_ends[tokens.ids[starts]]]
    positions = np.minimum(starts[:, None] + np.arange(_SNIPPET_TOKENS), len(tokens.ids) - 1)
    sampled = tokens.select(positions)
    rows = lexicon.row_of[lexicon.words_of(sampled.spellings)][sampled.ids].astype(np.int64)
    rows[np.logical_or.accumulate(line_ends[tokens.ids[positions]], axis=1)] = lexicon.row_of[-1]
    return rows


def _sif_means(snippets: np.ndarray, vectors: AnyStage, frequencies: np.ndarray) -> np.ndarray:
    """Pool rows of word numbers, in which a number past the vocabulary is no word."""
    words, places = np.unique(snippets, return_inverse=True)
    known = words[words < len(frequencies)]
    table = vectors.array("vectors").take(known)
    table = np.pad(table * sif_weights(table, frequencies[known])[:, None], ((0, 1), (0, 0)))
    sums = sum(table[column] for column in places.reshape(snippets.shape).T)
    return sums / np.maximum((snippets < len(frequencies)).sum(axis=1, keepdims=True), 1)
