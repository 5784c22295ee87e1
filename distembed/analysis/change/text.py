"""Each word's mean context in two models' stored text, and the sampling noise of their difference.

The chunks fall into three strata: those that both models have, those that were removed, and those
that were added. The first is read once, and cancels from the difference as far as it can.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import scipy.sparse
from dask.delayed import Delayed

from distembed.analysis.change.judgement import Contrast
from distembed.analysis.change.space import Space
from distembed.corpus.tokens.spellings import Spellings
from distembed.corpus.tokens.stream import Chunk, batches, chunks_of
from distembed.kernels.usage import add_contexts
from distembed.model.model import Model
from distembed.runtime.graphs import task, tasks, tree
from distembed.store.layout import METADATA
from distembed.store.location import Location

# A word's context reaches this many tokens to each side.
_REACH = 5
# The word on either side of it counts again, with this many times the weight of a usual token.
_ADJACENT_WEIGHT = 2
# The occurrences within a block of text are not taken as independent. The tokens do not say where
# documents end, and a block should hold whole ones. So a stratum has only about this many blocks,
# unless it has more chunks.
_BLOCKS = 32
_SHORTEST_BLOCK = 2000
# A word's own variances are drawn towards those of all words, as if by this many observations.
_PRIOR_WEIGHT = 5
_LEAST_VARIANCE = 1e-6
# A sample has about this many tokens of a stratum at most. Of the shared text it has half as
# many as were removed or added, but at least the second number.
_MOST_SAMPLED = 16_000_000
_LEAST_SAMPLED = 1_500_000
_TOKENS_PER_TASK = 3_000_000
# A chunk's tokens take this much while a task counts the contexts of some words.
_BYTES_PER_TOKEN = 40


class Stratum(NamedTuple):
    """The chunks to read of some text, and how many times as long all of that text is."""

    chunks: list[Chunk]
    scale: float

    @classmethod
    def sample(cls, chunks: list[Chunk], most_tokens: float) -> Stratum:
        """Take chunks at even steps through the text, so that two like texts give like samples."""
        tokens = _length(chunks)
        if tokens <= most_tokens:
            return cls(chunks, 1.0)
        count = max(round(len(chunks) * most_tokens / tokens), 1)
        ends = np.cumsum([chunk.length for chunk in chunks])
        numbers = np.searchsorted(ends, (np.arange(count) + 0.5) * tokens / count)
        chosen = [chunks[number] for number in np.unique(numbers)]
        return cls(chosen, tokens / _length(chosen))

    def groups(self) -> list[list[Chunk]]:
        """Return the chunks of each task. There is one task even for no chunks."""
        if not self.chunks:
            return [[]]
        spans = batches([chunk.length for chunk in self.chunks], _TOKENS_PER_TASK)
        return [self.chunks[span] for span in spans]


@dataclass(frozen=True)
class TextEvidence:
    """What to read of two models' text."""

    shared: Stratum
    removed: Stratum
    added: Stratum

    @classmethod
    def of(cls, old: Model, new: Model, is_sampled: bool) -> TextEvidence:
        before = _chunks_by_place(old)
        after = _chunks_by_place(new)
        shared = [chunk for place, chunk in after.items() if place in before]
        removed = [chunk for place, chunk in before.items() if place not in after]
        added = [chunk for place, chunk in after.items() if place not in before]
        if not is_sampled:
            return cls(Stratum(shared, 1.0), Stratum(removed, 1.0), Stratum(added, 1.0))
        differing = max(_length(removed), _length(added))
        return cls(
            Stratum.sample(shared, np.clip(differing / 2, _LEAST_SAMPLED, _MOST_SAMPLED)),
            Stratum.sample(removed, _MOST_SAMPLED),
            Stratum.sample(added, _MOST_SAMPLED),
        )

    @property
    def strata(self) -> list[Stratum]:
        return [self.shared, self.removed, self.added]

    def places(self) -> list[Location]:
        """Return some of the objects that the workers must see."""
        return [stratum.chunks[0].location / METADATA for stratum in self.strata if stratum.chunks]

    def reading_bytes(self) -> int:
        """Return the memory that a task takes for what it reads."""
        longest = max(chunk.length for stratum in self.strata for chunk in stratum.chunks)
        return longest * _BYTES_PER_TOKEN

    def contrast(self, space: Delayed) -> Delayed:
        """Return the `Contrast` of all the space's targets."""
        vectors = task("place-vectors", _vectors_by_place, space)
        usages = []
        for stratum in self.strata:
            block_length = max(_length(stratum.chunks) // _BLOCKS, _SHORTEST_BLOCK)
            arguments = [(group, block_length, space, vectors) for group in stratum.groups()]
            terms = tasks("sum-contexts", _sum, arguments)
            sums = tree("add-contexts", _Sums.add, terms, fan_in=2)
            usages.append(task("estimate-noise", _usage, sums, stratum.scale))
        return task("contrast", _contrast, *usages)

    def context_counts(self, space: Delayed, words: list[str]) -> list[Delayed]:
        """Return for each model how often each context stands near each of a few words."""
        totals = []
        for stratum in self.strata:
            arguments = [
                (group, stratum.scale, Spellings.of(words), space) for group in stratum.groups()
            ]
            totals.append(tree("add-counts", sum, tasks("count-contexts", _count, arguments)))
        shared, removed, added = totals
        return tasks("add-counts", sum, [([shared, removed],), ([shared, added],)])


def _chunks_by_place(model: Model) -> dict[str, Chunk]:
    chunks = [chunk for text in model.internal.texts() for chunk in chunks_of(text)]
    return {chunk.location.url: chunk for chunk in chunks}


def _length(chunks: Sequence[Chunk]) -> int:
    return sum(chunk.length for chunk in chunks)


# From sums to means and their noise


class _Sums(NamedTuple):
    """For each word, the sums of `s`, `n`, 1, `n²` and `|s|² / n` over the blocks that have it.

    It occurs `n` times in a block, and `s` is the sum of its contexts there.
    """

    contexts: np.ndarray
    occurrences: np.ndarray
    blocks: np.ndarray
    squared_occurrences: np.ndarray
    squared_contexts: np.ndarray

    @staticmethod
    def add(terms: Sequence[_Sums]) -> _Sums:
        first, second = terms
        return _Sums(*map(np.add, first, second))


class _Usage(NamedTuple):
    """Each word's mean context in one stratum, and the variance of that mean.

    `seen` counts the occurrences that were read, and `total` estimates all of them.
    """

    means: np.ndarray
    variances: np.ndarray
    seen: np.ndarray
    total: np.ndarray


def _usage(sums: _Sums, scale: float) -> _Usage:
    """Estimate the variance of each mean by an analysis of variance with a random effect.

    A context is the word's mean, plus what its block adds, plus what the occurrence adds. More
    occurrences in the same block do not average the block's part away.
    """
    occurrences = np.maximum(sums.occurrences, 1)
    means = sums.contexts / occurrences[:, None].astype(np.float32)

    # Contexts have unit length, so the sum of their squares is their number.
    within_squares = sums.occurrences - sums.squared_contexts
    repeats = sums.occurrences - sums.blocks
    within = _shrunk(within_squares, repeats, _usual(within_squares, repeats, default=1.0))

    strengths = np.einsum("ij,ij->i", means, means)
    between_squares = sums.squared_contexts - occurrences * strengths
    excess = between_squares - np.maximum(sums.blocks - 1, 0) * within
    spread = sums.occurrences - sums.squared_occurrences / occurrences
    usual_between = _usual(excess, spread, default=0.0)
    # A long mean from few blocks may be all theirs, so its blocks are expected to differ more.
    usual_strength = _usual(strengths * spread, spread, default=1.0)
    expected = usual_between * np.maximum(strengths / usual_strength, 1)
    between = _shrunk(excess, spread, expected)

    # This is 1 for a word that only one block has, and 1 / k for one that k blocks have equally.
    concentration = sums.squared_occurrences / occurrences**2
    variances = within / occurrences + between * concentration
    return _Usage(means, variances, sums.occurrences, sums.occurrences * scale)


def _usual(squares: np.ndarray, degrees: np.ndarray, default: float) -> float:
    """Return the mean of `squares / degrees` among the words that have enough degrees."""
    is_known = degrees >= _PRIOR_WEIGHT
    if not is_known.any():
        return default
    return max(float(np.mean(squares[is_known] / degrees[is_known])), _LEAST_VARIANCE)


def _shrunk(squares: np.ndarray, degrees: np.ndarray, prior: float | np.ndarray) -> np.ndarray:
    """Return `squares / degrees`, drawn towards the prior where the degrees are few."""
    return (np.maximum(squares, 0) + _PRIOR_WEIGHT * prior) / (degrees + _PRIOR_WEIGHT)


def _contrast(shared: _Usage, removed: _Usage, added: _Usage) -> Contrast:
    """Mix the strata into each model's whole text."""
    removed_share = removed.total / np.maximum(shared.total + removed.total, 1)
    added_share = added.total / np.maximum(shared.total + added.total, 1)
    # The shared text is noise only as far as it has more weight in one model than in the other.
    noise = (
        (removed_share - added_share) ** 2 * shared.variances
        + removed_share**2 * removed.variances
        + added_share**2 * added.variances
    )
    return Contrast(
        before=_mixed(shared.means, removed.means, removed_share),
        after=_mixed(shared.means, added.means, added_share),
        noise=noise,
        seen=shared.seen + np.minimum(removed.seen, added.seen),
    )


def _mixed(first: np.ndarray, second: np.ndarray, share_of_second: np.ndarray) -> np.ndarray:
    return first + share_of_second[:, None].astype(np.float32) * (second - first)


# Reading the chunks


def _vectors_by_place(space: Space) -> np.ndarray:
    """Return the table of `add_contexts`.

    The two words beside an occurrence tell most of how it is used, and depend least on the
    document's topic. So they count again, even if they are frequent. Shifting their axes makes
    "the _", "_ the" and a "the" nearby three unrelated vectors.
    """
    weights = space.weights[:-1]
    adjacent = space.vectors.copy()
    gain = _ADJACENT_WEIGHT * np.average(weights, weights=space.frequencies)
    adjacent[:-1] *= (gain / weights)[:, None]
    places = [space.vectors, np.roll(adjacent, 1, axis=1), np.roll(adjacent, 2, axis=1)]
    table = np.stack(places, axis=1)
    largest = max(table.max(), -table.min(), np.finfo(np.float32).eps)
    table *= np.iinfo(np.int16).max / largest
    return np.rint(table, out=table).astype(np.int16)


def _sum(chunks: Sequence[Chunk], block_length: int, space: Space, vectors: np.ndarray) -> _Sums:
    words = len(space.targets)
    sums = _Sums(np.zeros((words, space.width), np.float32), *np.zeros((4, words)))
    block_sums = np.zeros_like(sums.contexts)
    block_counts = np.zeros(words, np.int64)

    for chunk in chunks:
        tokens = chunk.tokens()
        target_of = space.targets.find(tokens.spellings)
        context_of = _context_rows(space, tokens.spellings)
        blocks = max(round(chunk.length / block_length), 1)
        for start, stop in pairwise(np.linspace(0, chunk.length, blocks + 1).astype(int)):
            ids = tokens.ids[start:stop]
            add_contexts(ids, target_of, context_of, vectors, _REACH, block_sums, block_counts)
            _close_block(sums, block_sums, block_counts)
    return sums


def _close_block(sums: _Sums, block_sums: np.ndarray, block_counts: np.ndarray) -> None:
    """Add a block to the sums, and clear it for the next."""
    rows = np.flatnonzero(block_counts)
    contexts = block_sums[rows]
    counts = block_counts[rows]
    sums.contexts[rows] += contexts
    sums.occurrences[rows] += counts
    sums.blocks[rows] += 1
    sums.squared_occurrences[rows] += counts**2
    sums.squared_contexts[rows] += np.einsum("ij,ij->i", contexts, contexts) / counts
    block_sums[rows] = 0
    block_counts[rows] = 0


def _context_rows(space: Space, spellings: Spellings) -> np.ndarray:
    """Return each spelling's row of the space's vectors, or -1 for a line end."""
    rows = space.contexts.find(spellings).astype(np.int32)
    rows[spellings.are_line_ends()] = -1
    return rows


def _count(
    chunks: Sequence[Chunk], scale: float, words: Spellings, space: Space
) -> scipy.sparse.csr_array:
    """Count the contexts of some words; shape (words, contexts + 1)."""
    shape = (len(words), len(space.vectors))
    counts = scipy.sparse.csr_array(shape)
    for chunk in chunks:
        tokens = chunk.tokens()
        word_of = words.find(tokens.spellings)
        context_of = _context_rows(space, tokens.spellings)
        occurrences = np.flatnonzero((word_of < len(words))[tokens.ids])
        for step in (-1, 1):
            positions = occurrences
            for distance in range(step, step * (_REACH + 1), step):
                # An occurrence drops out once it meets the end of the chunk or of its line.
                positions = positions[positions + distance >= 0]
                positions = positions[positions + distance < chunk.length]
                columns = context_of[tokens.ids[positions + distance]]
                positions = positions[columns >= 0]
                pairs = (word_of[tokens.ids[positions]], columns[columns >= 0])
                counts += scipy.sparse.csr_array((np.full(len(positions), scale), pairs), shape)
    return counts
