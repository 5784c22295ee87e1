"""Each word's mean context in two models' stored counts, for models that no longer have text."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from dask.delayed import Delayed

from distembed.analysis.change.judgement import Contrast
from distembed.analysis.change.space import Space
from distembed.analysis.change.vectors import Side
from distembed.corpus.tokens.spellings import Spellings
from distembed.corpus.vocabulary import keep_chances
from distembed.linalg.sparse_block import SparseBlock
from distembed.runtime.graphs import task, tasks, tree
from distembed.store.layout import METADATA
from distembed.store.location import Location
from distembed.store.manifest import AnyStage
from distembed.store.tiles import TiledMatrix, count_matrix

# Counts do not show which pairs came from one document. So a count `c` is taken to have the
# variance `c + _DISPERSION * c²` of a negative binomial, in which repeats tell less and less.
_DISPERSION = 0.3
# The noise may be this many times what that predicts, if a word's peers say so.
_MOST_INFLATION = 2.0
# A sample of a model's counts ends with the strip of rows that passes this many non-zeros.
_MOST_SAMPLED = 40_000_000
_BYTES_PER_NONZERO = 40


class _Counts(NamedTuple):
    """One model's counts in its wide window, and the strips of rows to read."""

    matrix: TiledMatrix
    window: dict[str, Any]
    vocabulary: AnyStage
    strips: list[int]
    most_nonzeros: int

    @classmethod
    def of(cls, side: Side, is_sampled: bool) -> _Counts:
        stage = side.model.internal.stages["cooccurrence"]
        matrix = count_matrix(stage).first_window()
        nonzeros = stage.record["strip_nonzeros"]
        strips = matrix.rows.numbers_in(slice(0, min(len(side.words), matrix.rows.size)))
        if is_sampled:
            strips = strips[: np.searchsorted(np.cumsum(nonzeros), _MOST_SAMPLED) + 1]
        vocabulary = side.model.internal.stages["vocabulary"]
        return cls(matrix, stage.record["windows"][0], vocabulary, strips, max(nonzeros))


@dataclass(frozen=True)
class CountsEvidence:
    """What to read of two models' counts."""

    old: _Counts
    new: _Counts

    @classmethod
    def of(cls, old: Side, new: Side, is_sampled: bool) -> CountsEvidence:
        return cls(_Counts.of(old, is_sampled), _Counts.of(new, is_sampled))

    def places(self) -> list[Location]:
        """Return some of the objects that the workers must see."""
        return [counts.vocabulary.location / METADATA for counts in (self.old, self.new)]

    def reading_bytes(self) -> int:
        """Return the memory that a task takes for what it reads."""
        return max(self.old.most_nonzeros, self.new.most_nonzeros) * _BYTES_PER_NONZERO

    def contrast(self, space: Delayed) -> Delayed:
        """Return the `Contrast` of all the space's targets."""
        usages = []
        for counts in (self.old, self.new):
            labels = task("match-words", _Labels.of, counts, space, None)
            arguments = [(counts, strip, labels, space) for strip in counts.strips]
            strips = tasks("sum-contexts", _strip_usage, arguments)
            usages.append(task("join-contexts", _joined_usage, strips, labels, space))
        return task("contrast", _contrast, *usages)

    def context_counts(self, space: Delayed, words: list[str]) -> list[Delayed]:
        """Return for each model how often each context stands near each of a few words."""
        totals = []
        for counts in (self.old, self.new):
            labels = task("match-words", _Labels.of, counts, space, Spellings.of(words))
            arguments = [(counts, strip, labels, len(words), space) for strip in counts.strips]
            totals.append(tree("add-counts", sum, tasks("count-contexts", _count, arguments)))
        return totals


class _Labels(NamedTuple):
    """What the rows and the columns of one model's counts stand for.

    Attributes
    ----------
    targets
        Each row's place among the wanted words, or -1.
    occurrences
        How often each row's word occurs.
    contexts
        Each column's row of the space's vectors.
    chances
        The chance that subsampling kept each column's word.
    """

    targets: np.ndarray
    occurrences: np.ndarray
    contexts: np.ndarray
    chances: np.ndarray

    @classmethod
    def of(cls, counts: _Counts, space: Space, wanted: Spellings | None) -> _Labels:
        """Without other `wanted` words, they are the space's targets."""
        wanted = space.targets if wanted is None else wanted
        vocabulary = counts.vocabulary
        words = Spellings.of(vocabulary.read("words"))
        occurrences = vocabulary.read("counts")
        rows = vocabulary.read("targets")
        columns = vocabulary.read("contexts")[: counts.window["contexts"]]
        targets = wanted.find(words).astype(np.int64)[rows]
        targets[targets == len(wanted)] = -1
        tokens = vocabulary.record["tokens"]
        chances = keep_chances(occurrences[columns], tokens, counts.window["subsample"])
        return cls(targets, occurrences[rows], space.contexts.find(words)[columns], chances)


class _Usage(NamedTuple):
    """Some words' mean contexts, the variance of each mean, and how often each word occurs."""

    means: np.ndarray
    variances: np.ndarray
    occurrences: np.ndarray


def _read_pairs(counts: _Counts, strip: int) -> scipy.sparse.csr_array:
    """Read a strip, scaled so that a sum of independent pairs has its mean as variance."""
    weights = np.array(counts.window["weights"], np.float64)
    pairs = SparseBlock.read(counts.matrix, counts.matrix.rows[strip]).tocsr().astype(np.float32)
    pairs.data *= np.float32(weights.sum() / np.square(weights).sum())
    return pairs


def _strip_usage(counts: _Counts, strip: int, labels: _Labels, space: Space) -> _Usage:
    pairs = _read_pairs(counts, strip)
    # Dividing by the chances undoes the subsampling, which differs between the models.
    vectors = (space.vectors[labels.contexts] / labels.chances[:, None]).astype(np.float32)
    totals = pairs @ (space.weights[labels.contexts] / labels.chances).astype(np.float32)
    has_contexts = totals > 0
    totals[~has_contexts] = 1
    means = (pairs @ vectors) / totals[:, None]

    pairs.data += np.float32(_DISPERSION) * np.square(pairs.data)
    variances = (pairs @ np.einsum("ij,ij->i", vectors, vectors)) / np.square(totals)
    occurrences = labels.occurrences[counts.matrix.rows[strip]]
    return _Usage(means, variances, occurrences * has_contexts)


def _joined_usage(strips: Sequence[_Usage], labels: _Labels, space: Space) -> _Usage:
    """Put the rows of the first strips in the order of the space's targets."""
    words = len(space.targets)
    # The spare last row takes the words that are no targets.
    joined = _Usage(np.zeros((words + 1, space.width), np.float32), *np.zeros((2, words + 1)))
    start = 0
    for strip in strips:
        targets = labels.targets[start : start + len(strip.means)]
        for whole, values in zip(joined, strip, strict=True):
            whole[targets] = values
        start += len(targets)
    return _Usage(*(whole[:-1] for whole in joined))


def _contrast(old: _Usage, new: _Usage) -> Contrast:
    return Contrast(
        before=old.means,
        after=new.means,
        noise=old.variances + new.variances,
        seen=np.minimum(old.occurrences, new.occurrences),
        most_inflation=_MOST_INFLATION,
    )


def _count(
    counts: _Counts, strip: int, labels: _Labels, words: int, space: Space
) -> scipy.sparse.csr_array:
    """Return what a strip has of the wanted words' counts; shape (words, contexts + 1)."""
    shape = (words, len(space.vectors))
    targets = labels.targets[counts.matrix.rows[strip]]
    rows = np.flatnonzero(targets >= 0)
    if not len(rows):
        return scipy.sparse.csr_array(shape)
    pairs = _read_pairs(counts, strip)[rows].tocoo()
    places = (targets[rows][pairs.row], labels.contexts[pairs.col])
    return scipy.sparse.csr_array((pairs.data / labels.chances[pairs.col], places), shape)
