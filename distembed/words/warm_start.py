"""Starting the eigensolver from the eigenvectors of an earlier model."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from distembed.corpus.tokens.spellings import Spellings
from distembed.linalg.tall import Tall
from distembed.runtime.graphs import Pieces, shuffle, task, tasks
from distembed.store.manifest import AnyStage
from distembed.store.tiles import Strips
from distembed.words.coordinates import Eigenpairs, read_coordinates

_NOISE, _NEW_WORDS_NOISE = 0.02, 10


def spare_count(dim: int) -> int:
    """Return how many eigenvectors past `dim` to keep, since new text reorders the last ones."""
    return max(8, dim // 4)


class _Words(NamedTuple):
    """Each earlier word's row now, or one past the last; and the roots of the masses now."""

    rows: np.ndarray
    roots: np.ndarray


def warm_start(
    old: Mapping[str, AnyStage], new: Mapping[str, AnyStage], bands: Strips, seed: int
) -> Callable[[int], Tall] | None:
    return partial(_guess, old, new, bands, seed) if "eigenpairs" in old else None


def _guess(
    old: Mapping[str, AnyStage], new: Mapping[str, AnyStage], bands: Strips, seed: int, width: int
) -> Tall:
    """Return `width` sums of the earlier eigenvectors, not orthonormal.

    Column `j` adds up vectors `j`, `j + width` and so on, whose eigenvalues are far enough apart
    for a few products to separate them. Noise lets the solver find new directions.
    """
    words = task("match-words", _matched, old["vocabulary"], new["vocabulary"], new["weights"])
    spans = Strips(tuple(old["eigenpairs"].record["row_edges"]))
    fold = partial(_folded, old["eigenpairs"], bands, width)
    folded = tasks("fold-eigenvectors", fold, [(span, words) for span in spans])
    pieces = enumerate(shuffle("guess", folded, range(len(bands)), _joined))
    arguments = [(bands[at], width, [seed, at], words, own) for at, own in pieces]
    return Tall(tasks("guess-block", _with_noise, arguments), width)


def _matched(old: AnyStage, new: AnyStage, weights: AnyStage) -> _Words:
    before, now = (Spellings.of(v.read("words")[v.read("targets")]) for v in (old, new))
    return _Words(now.find(before), weights.read("root_masses"))


def _folded(old: Eigenpairs, bands: Strips, width: int, span: slice, words: _Words) -> Pieces:
    folding = np.eye(width, dtype=np.float32)[np.arange(len(old.record["signs"])) % width]
    values, rows = read_coordinates(old, span) @ folding, words.rows[span]
    band_of = np.searchsorted(bands.edges, rows, "right") - 1
    return Pieces(
        {at: (rows[band_of == at], values[band_of == at]) for at in np.unique(band_of).tolist()}
    )


def _joined(_band: int, pieces: list[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, ...]:
    return tuple(map(np.concatenate, zip(*pieces, strict=True)))


def _with_noise(
    band: slice, width: int, seed: list[int], words: _Words, pieces: list[Any]
) -> np.ndarray:
    """Add a little noise to known words, and give new ones much.

    New words that keep to themselves, as another language does, leave no residual in the old
    vectors, so the solver would stop before it saw them. Their leading direction has one sign.
    """
    generator, roots = np.random.default_rng(seed), words.roots[band]
    block, is_new = generator.random((len(roots), width), np.float32), np.ones(len(roots), bool)
    block = (block - np.float32(0.5)) * np.float32(_NOISE / np.sqrt(len(words.roots) / 12))
    for rows, values in filter(None, pieces):
        block[rows - band.start] += words.roots[rows, None] * values
        is_new[rows - band.start] = False
    shares = roots[is_new, None] / np.linalg.norm(words.roots)
    block[is_new] = _NEW_WORDS_NOISE * shares * generator.normal(1, 1, block[is_new].shape)
    return block
