"""The windows that are counted, each of which takes a range of the matrix's columns."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from distembed.config import BuildOptions
from distembed.corpus.vocabulary import keep_chances
from distembed.store.tiles import WIDEST_STRIP, Strips

DIRECTIONAL_CONTEXTS = 8192
_EXACT_DISTANCES = 10


@dataclass(frozen=True)
class Window:
    """How far contexts reach, and what each counts for.

    Attributes
    ----------
    weights
        What a context adds at distance 1, 2, ...; integers, so that counts are exact.
    contexts
        How many of the most frequent context words it sees.
    sided
        Whether left-hand contexts get one column each and right-hand ones another.
    kind
        Its name in `CONTEXTS`.
    """

    weights: tuple[int, ...]
    subsample: float
    contexts: int
    sided: bool
    first_column: int
    kind: str = "window"

    @property
    def columns(self) -> int:
        return self.contexts * (1 + self.sided)

    @property
    def span(self) -> slice:
        return slice(self.first_column, self.first_column + self.columns)


def windows_of(options: BuildOptions, contexts: int) -> list[Window]:
    weights = distance_weights(options.window, options.window_shape)
    windows = [Window(weights, options.subsample, contexts, False, 0, options.contexts)]
    if options.directional:
        weights = distance_weights(options.directional, options.window_shape)
        windows.append(Window(weights, 0, min(contexts, DIRECTIONAL_CONTEXTS), True, contexts))
    return windows


def distance_weights(width: int, shape: str) -> tuple[int, ...]:
    distances = range(1, width + 1)
    if shape == "harmonic":
        scale = math.lcm(*distances[:_EXACT_DISTANCES])
        return tuple(round(scale / distance) for distance in distances)
    return tuple(reversed(distances)) if shape == "linear" else (1,) * width


_NONZEROS_PER_TILE = 600_000
_MOST_TILES_PER_STRIP = 14  # So a strip's task stays the same size as the corpus grows.


@dataclass(frozen=True)
class Tiling:
    """Strips of rows and columns, with the non-zeros expected in all and in the fullest strip."""

    rows: Strips
    columns: Strips
    nonzeros: int
    strip_nonzeros: int


def plan_tiles(
    targets: np.ndarray, contexts: np.ndarray, tokens: int, windows: list[Window]
) -> Tiling:
    """Balance strips by expected non-zeros, from the counts of the targets and contexts alone.

    Nothing about the workers enters, so floating-point sums over tiles are the same on any number.
    """

    def expected(counts: np.ndarray, window: Window, partners: int) -> np.ndarray:
        pairs = counts * keep_chances(counts, tokens, window.subsample) * 2 * len(window.weights)
        pairs *= min(1, 2 * contexts.sum() / tokens)  # A band of rare contexts is seldom met.
        return partners * (1 - (1 + 4 * pairs**0.9 / partners) ** -0.25)

    row_loads = np.sum([expected(targets, window, window.columns) for window in windows], axis=0)
    total = row_loads.sum()
    tiles = total / _NONZEROS_PER_TILE
    across = min(2 * round(np.sqrt(tiles) / 2) or 1, _MOST_TILES_PER_STRIP)
    edges = [0]
    for window in windows:  # Windows are weighted apart, so no strip spans two.
        loads = np.tile(
            expected(contexts[: window.contexts], window, len(targets)), 1 + window.sided
        )
        share = max(1, round(across * expected(targets, window, window.columns).sum() / total))
        strips = Strips.balanced(loads, share, WIDEST_STRIP)
        edges += [window.first_column + edge for edge in strips.edges[1:]]
    down = max(across, 2 * round(tiles / _MOST_TILES_PER_STRIP / 2))
    rows = Strips.balanced(row_loads, down, WIDEST_STRIP)
    fullest = np.add.reduceat(row_loads, rows.edges[:-1]).max()
    return Tiling(rows, Strips(tuple(edges)), int(total), int(fullest))
