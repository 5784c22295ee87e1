"""The level penalty of the paper's Eq. 6, `λ Σₖ |xᵏ - xᵏ⁻¹|²`, summed over the sentences.

Each step `xᵏ - xᵏ⁻¹` is a weighted mean of its sentence's word vectors. With those weights as the
rows of a sparse matrix `D`, and the word vectors as the rows of `W`, the penalty is `λ |D W|²`.
Its value and its gradient both follow from `Dᵀ D W`, which is a sum over batches of sentences.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from dask.delayed import Delayed

from distembed.config import PoolingOptions
from distembed.corpus.tokens.stream import Chunk, chunks_of
from distembed.corpus.vocabulary import Lexicon, Vocabulary
from distembed.kernels.levels import add_level_terms
from distembed.kernels.panels import aligned_zeros, as_panels
from distembed.model.pooling.batch import per_sentence
from distembed.rce.pooling import depths_of, level_steps, opens_clause
from distembed.runtime.graphs import task, tasks, tree
from distembed.runtime.stage_context import StageContext
from distembed.store.manifest import AnyStage
from distembed.store.tiles import Strips
from distembed.words.descent import Penalty

# A batch has about this many tokens. With a large vocabulary it has this many for each word,
# since every batch gives a whole table of products to add up.
_BATCH_TOKENS = 1 << 20
_TOKENS_PER_WORD = 16
# What a batch takes for each token while it is held.
_HELD_BYTES_PER_TOKEN = 6


class Batch(NamedTuple):
    """Some sentences end to end as rows of `W`, and each one's number of words and of levels."""

    words: np.ndarray
    lengths: np.ndarray
    depths: np.ndarray

    def __sizeof__(self) -> int:
        """Dask asks this of a task's result, to know when to spill."""
        return sum(values.nbytes for values in self)


class LevelSums(NamedTuple):
    """`Dᵀ D W`, which is as wide as `as_panels` makes `W`, and the column sums of `D`."""

    products: np.ndarray
    totals: np.ndarray

    def __sizeof__(self) -> int:
        return self.products.nbytes + self.totals.nbytes

    def penalty(self, vectors: np.ndarray, strength: float) -> Penalty:
        """Return `λ |D W|²`, its gradient `2λ Dᵀ D W`, and the row sums of its Hessian."""
        products = self.products[:, : vectors.shape[1]]
        value = strength * np.einsum("ij,ij->i", vectors, products).sum(dtype=np.float64)
        # Each row of D sums to 1, so the row sums of DᵀD are the column sums of D.
        curvature = (2 * strength * self.totals).astype(np.float32)
        return Penalty(float(value), np.float32(2 * strength) * products, curvature)


def level_sums(batch: Batch, vectors: np.ndarray) -> LevelSums:
    """Return one batch's term of the sums."""
    # Sentences of one length have the same weights, which are worked out once.
    lengths, length_numbers = np.unique(batch.lengths, return_inverse=True)
    levels = max(2, int(batch.depths.max(initial=0)))
    tables = [level_steps(length, levels)[1:].T for length in lengths.tolist()]
    weights = np.ascontiguousarray(np.concatenate(tables), np.float32)
    first_weights = (np.cumsum(lengths) - lengths)[length_numbers]

    panels = as_panels(vectors)
    sums = LevelSums(aligned_zeros(*panels.shape), np.zeros(len(vectors)))
    offsets = np.append(0, np.cumsum(batch.lengths))
    step_counts = np.maximum(batch.depths - 1, 0)
    steps = aligned_zeros(levels, panels.shape[1]).ravel()
    add_level_terms(batch.words, offsets, step_counts, first_weights, weights, panels, *sums, steps)
    return sums


def add_sums(terms: Sequence[LevelSums]) -> LevelSums:
    products = terms[0].products.copy()
    for term in terms[1:]:
        products += term.products
    return LevelSums(products, np.sum([term.totals for term in terms], axis=0))


@dataclass(frozen=True)
class Sentences:
    """The batches of a `contexts` stage. The first are held in memory, as far as there is room.

    Batches are cut by the sentences' numbers, so that their sums do not depend on the partitions.
    """

    batches: list[Delayed]

    @classmethod
    def hold(
        cls, ctx: StageContext, contexts: AnyStage, vocabulary: Vocabulary, options: PoolingOptions
    ) -> Sentences:
        chunks = chunks_of(contexts)
        sentences_of_chunk = Strips.of_widths([chunk.lines for chunk in chunks])
        tokens = contexts.record["tokens"]
        count = batch_count(tokens, vocabulary.record["targets"])
        spans = Strips.regular(sentences_of_chunk.size, math.ceil(sentences_of_chunk.size / count))

        [lexicon] = ctx.persist(task("load-lexicon", Lexicon.load, vocabulary))
        arguments = []
        for span in spans:
            parts = [(chunks[number], lines) for number, lines in sentences_of_chunk.covering(span)]
            arguments.append((lexicon, parts))
        batches = tasks("read-sentences", partial(_read_batch, options), arguments)

        held_count = 0
        while held_count < len(batches) and ctx.reserve(_HELD_BYTES_PER_TOKEN * tokens / count):
            held_count += 1
        return cls(ctx.persist(*batches[:held_count]) + batches[held_count:])

    def level_sums(self, vectors: Delayed) -> Delayed:
        """Return the `LevelSums` of all the sentences, added up in a fixed order."""
        panels = task("pad-vectors", as_panels, vectors)
        terms = tasks("level-terms", level_sums, [(batch, panels) for batch in self.batches])
        return tree("level-sum", add_sums, terms, fan_in=2)


def batch_count(tokens: int, words: int) -> int:
    return max(1, math.ceil(tokens / max(_BATCH_TOKENS, _TOKENS_PER_WORD * words)))


def _read_batch(
    options: PoolingOptions, lexicon: Lexicon, parts: Sequence[tuple[Chunk, slice]]
) -> Batch:
    """Read some lines of each of some chunks. Words without vectors are skipped."""
    words = []
    lengths = []
    clause_counts = []
    target_count = int(lexicon.row_of[-1])  # A line end's row is one past the last.
    for chunk, lines in parts:
        tokens = chunk.tokens()
        line_ends = tokens.line_ends()
        rows = lexicon.row_of[lexicon.entries_of(tokens.spellings)][tokens.ids]
        has_vector = rows < target_count
        chunk_lengths = per_sentence(has_vector, line_ends)
        offsets = np.append(0, np.cumsum(chunk_lengths))
        words.append(rows[has_vector][offsets[lines.start] : offsets[lines.stop]].astype(np.int32))
        lengths.append(chunk_lengths[lines])

        is_clause_word = np.zeros(len(tokens.spellings), bool)
        if options.depth == "adaptive":
            is_clause_word = opens_clause(tokens.spellings.to_list(), options.listed_clause_words)
        clause_counts.append(per_sentence(is_clause_word[tokens.ids], line_ends)[lines])
    all_lengths = np.concatenate(lengths)
    depths = depths_of(options.depth, all_lengths, np.concatenate(clause_counts))
    return Batch(np.concatenate(words), all_lengths, depths)
