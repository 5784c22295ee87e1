"""SIF's common component, fitted on a small seeded sample of the corpus."""

from functools import partial

import numpy as np

from distembed.contexts.windows import Lexicon
from distembed.kernels.pairs import DRAW_REACH, draw_kept
from distembed.model.poolings.sif import sif_weights
from distembed.runtime import needs
from distembed.runtime.runner import Record, Runner
from distembed.runtime.work import Work
from distembed.store.arrays import write_array
from distembed.store.manifest import Stage
from distembed.store.memory import Memory
from distembed.tokens.scanner import LINE_END, Tokens
from distembed.tokens.stream import Segment, batches, chunks_of

_SNIPPETS = 2048
_SNIPPET_TOKENS = 20


def fit_component(
    runner: Runner, text: Stage | None, vocabulary: Stage, vectors: Stage, seed: int
) -> Stage:
    """Sample runs of words from the text; without text, draw words by their frequency."""

    def make(work: Work) -> Record:
        counts = vocabulary.read("counts")[vocabulary.read("targets")]
        snippets = np.empty((0, _SNIPPET_TOKENS), np.int64)
        if text:
            snippets = np.concatenate(
                work.map(partial(_sample, vocabulary, seed, work.memory), _segments(text, work))
            )
        if not (snippets < len(counts)).any():
            shape = _SNIPPETS, _SNIPPET_TOKENS
            snippets = np.random.default_rng(seed).choice(
                len(counts), shape, p=counts / counts.sum()
            )
        frequencies = counts / vocabulary.record["tokens"]
        sentences = _sif_means(np.unique(snippets, axis=0), vectors, frequencies)
        return store_component(
            work,
            np.linalg.eigh(sentences.T @ sentences)[1][:, -1],
            len(sentences),
            "sampled passages",
        )

    words, dim = vectors.array("vectors").shape
    need = needs.pooling(words, min(vocabulary.record["tokens"], needs.POOLED_TOKENS), dim)
    return runner.stage("pooling", [vectors], seed, make, need)


def store_component(work: Work, component: np.ndarray, rows: int, source: str) -> Record:
    signed = component * np.sign(component[np.abs(component).argmax()])
    write_array(work.location / "component", signed.astype(np.float32))
    return {"summary": f"SIF component of {rows:,} {source}"}


def _segments(text: Stage, work: Work) -> list[Segment]:
    """Take several chunks a task, since each margin costs the reading of one more."""
    chunks = chunks_of(text)
    lengths = [chunk.length for chunk in chunks]
    limit = min(needs.POOLED_TOKENS, sum(lengths) / work.sizing.workers)
    return [Segment.of(chunks, body) for body in batches(lengths, limit)]


def _sample(vocabulary: Stage, seed: int, memory: Memory, segment: Segment) -> np.ndarray:
    """Return the rows of the words in runs that start at drawn tokens and stay in their line."""
    lexicon = memory.recent.fetch(vocabulary.folder, lambda: Lexicon.load(vocabulary))
    left, right = segment.margin(-1, DRAW_REACH)[0], segment.margin(1, _SNIPPET_TOKENS)[0]
    tokens = Tokens.join([left, *(chunk.tokens() for chunk in segment.body), right, LINE_END])
    line_ends = tokens.spellings.are_line_ends()
    chances = np.where(line_ends, -1, _SNIPPETS / lexicon.tokens).astype(np.float32)
    drawn = draw_kept(tokens.ids, tokens.spellings.hashes(), chances, np.uint64(seed))
    starts = np.flatnonzero(drawn[len(left.ids) : -len(right.ids) - 1]) + len(left.ids)
    starts = starts[~line_ends[tokens.ids[starts]]]
    positions = np.minimum(starts[:, None] + np.arange(_SNIPPET_TOKENS), len(tokens.ids) - 1)
    sampled = tokens.select(positions)
    rows = lexicon.row_of[lexicon.words_of(sampled.spellings)][sampled.ids].astype(np.int64)
    rows[np.logical_or.accumulate(line_ends[tokens.ids[positions]], axis=1)] = lexicon.row_of[-1]
    return rows


def _sif_means(snippets: np.ndarray, vectors: Stage, frequencies: np.ndarray) -> np.ndarray:
    """Pool rows of word numbers, in which a number past the vocabulary is no word."""
    words, places = np.unique(snippets, return_inverse=True)
    known = words[words < len(frequencies)]
    table = vectors.array("vectors").take(known)
    table = np.pad(table * sif_weights(table, frequencies[known])[:, None], ((0, 1), (0, 0)))
    sums = sum(table[column] for column in places.reshape(snippets.shape).T)
    return sums / np.maximum((snippets < len(frequencies)).sum(axis=1, keepdims=True), 1)
