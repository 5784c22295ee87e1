"""Starting the eigensolver from an earlier model's eigenvectors, or from the words themselves."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import dask.array
import numpy as np

from distembed.corpus.tokens.spellings import Spellings
from distembed.corpus.vocabulary import read_spellings
from distembed.kernels.sparse import random_rows
from distembed.runtime.collections import array_of
from distembed.runtime.graphs import ByTarget, shuffle, task, tasks
from distembed.store.manifest import AnyStage
from distembed.store.tiles import Strips
from distembed.words.coordinates import Eigenpairs, read_coordinates
from distembed.words.weights import windows_of

# The length of the noise in each column, for the words that the earlier model had and for new ones.
_NOISE = 0.02
_NEW_WORDS_NOISE = 10

Stages = Mapping[str, AnyStage]


class _Words(NamedTuple):
    """Each earlier word's row now, or one past the last; and the roots of the masses now."""

    rows: np.ndarray
    root_masses: np.ndarray


class _MovedRows(NamedTuple):
    """Some earlier words' rows now, and their folded coordinates."""

    rows: np.ndarray
    values: np.ndarray


def spare_count(dim: int) -> int:
    """Return how many eigenvectors past `dim` to keep, since new text reorders the last ones."""
    return max(8, dim // 4)


def hashed_start(
    vocabulary: AnyStage, counts: AnyStage, chunks: Strips, seed: int, width: int
) -> dask.array.Array:
    """Return a random block with a row for each column of the counts, drawn from its word.

    A short solve's result depends on its start. This one is nearly the same for any similar text.
    """
    hashes = task("hash-contexts", _column_hashes, vocabulary, counts)

    def arguments(chunk: int, _: int) -> list[Any]:
        return [hashes, chunks[chunk], seed, width]

    return array_of("random-block", _random_rows, arguments, (chunks.widths, (width,)))


def _column_hashes(vocabulary: AnyStage, counts: AnyStage) -> np.ndarray:
    """A context has a column in each window, or one for each side, and they must differ."""
    hashes = read_spellings(vocabulary).take(vocabulary.read("contexts")).hashes()
    sizes = [window.contexts for window in windows_of(counts) for _ in range(window.sides)]
    return np.concatenate([hashes[:size] + np.uint64(number) for number, size in enumerate(sizes)])


def _random_rows(hashes: np.ndarray, span: slice, seed: int, width: int) -> np.ndarray:
    return random_rows(hashes[span].copy(), np.uint64(seed), width)


def warm_start(
    old: Stages, new: Stages, chunks: Strips, seed: int
) -> Callable[[int], dask.array.Array] | None:
    """Return a solver's `guess` in these chunks of rows, if the old model has eigenvectors."""
    if "eigenpairs" not in old:
        return None
    return partial(_guess, old, new, chunks, seed)


def _guess(old: Stages, new: Stages, chunks: Strips, seed: int, width: int) -> dask.array.Array:
    """Return `width` sums of the earlier eigenvectors, not orthonormal.

    Column `j` adds up vectors `j`, `j + width` and so on, whose eigenvalues are far enough apart
    for a few products to separate them. Noise lets the solver find new directions.
    """
    words = task("match-words", _matched, old["vocabulary"], new["vocabulary"], new["weights"])
    old_strips = Strips(tuple(old["eigenpairs"].record["row_edges"]))
    fold = partial(_folded, old["eigenpairs"], chunks, width)
    folded = tasks("fold-eigenvectors", fold, [(span, words) for span in old_strips])
    sources = shuffle("guess", folded, range(len(chunks)), _joined)

    def arguments(chunk: int, _: int) -> list[Any]:
        return [chunks[chunk], width, [seed, chunk], words, sources[chunk]]

    return array_of("guess-block", _with_noise, arguments, (chunks.widths, (width,)))


def _matched(old: AnyStage, new: AnyStage, weights: AnyStage) -> _Words:
    return _Words(_targets(new).find(_targets(old)), weights.read("root_masses"))


def _targets(vocabulary: AnyStage) -> Spellings:
    return read_spellings(vocabulary).take(vocabulary.read("targets"))


def _folded(old: Eigenpairs, chunks: Strips, width: int, span: slice, words: _Words) -> ByTarget:
    """Return a range of the earlier words' sums, by the chunk in which each word is now."""
    columns = np.arange(len(old.record["signs"]))
    folding = np.eye(width, dtype=np.float32)[columns % width]
    values = read_coordinates(old, span) @ folding
    rows = words.rows[span]
    chunk_of_row = np.searchsorted(chunks.edges, rows, "right") - 1
    by_chunk = ByTarget()
    for chunk in np.unique(chunk_of_row).tolist():
        inside = chunk_of_row == chunk
        by_chunk[chunk] = _MovedRows(rows[inside], values[inside])
    return by_chunk


def _joined(_chunk: int, sources: list[_MovedRows]) -> _MovedRows:
    rows, values = zip(*sources, strict=True)
    return _MovedRows(np.concatenate(rows), np.concatenate(values))


def _with_noise(
    span: slice, width: int, seed: list[int], words: _Words, sources: list[_MovedRows | None]
) -> np.ndarray:
    """Add a little noise to known words, and give new ones much.

    New words that keep to themselves, as another language does, leave no residual in the old
    vectors, so the solver would stop before it saw them. Their leading direction has one sign.
    """
    generator = np.random.default_rng(seed)
    root_masses = words.root_masses[span]
    uniform = generator.random((len(root_masses), width), np.float32) - np.float32(0.5)
    column_length = np.sqrt(len(words.root_masses) / 12)  # Uniform noise has the variance 1/12.
    block = uniform * np.float32(_NOISE / column_length)

    is_new = np.ones(len(root_masses), bool)
    for rows, values in filter(None, sources):
        block[rows - span.start] += words.root_masses[rows, None] * values
        is_new[rows - span.start] = False
    shares = root_masses[is_new, None] / np.linalg.norm(words.root_masses)
    block[is_new] = _NEW_WORDS_NOISE * shares * generator.normal(1, 1, block[is_new].shape)
    return block
