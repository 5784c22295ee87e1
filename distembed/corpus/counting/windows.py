"""The windows that are counted, and how the matrix of their counts is cut into tiles."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from distembed.config import BuildOptions
from distembed.corpus.vocabulary import keep_chances
from distembed.store.tiles import WIDEST_STRIP, Strips

# The window that tells left from right sees only this many of the most frequent contexts.
DIRECTIONAL_CONTEXTS = 8192
# Harmonic weights are whole numbers in exact proportion up to this distance, and rounded past it.
_EXACT_DISTANCES = 10
_NONZEROS_PER_TILE = 600_000
# With these limits, a strip's task stays the same size as the corpus grows.
_MOST_COLUMN_STRIPS = 14
_MOST_TILES_PER_STRIP = 8
# A matrix gets this many strips of context words as soon as each has a tile's worth, and a multiple
# of it later. They are the tasks of each pass, so they then keep up to as many cores evenly busy.
_EVEN_STRIPS = 16
# The dense work for a row takes about as long as that for this many non-zeros.
_NONZEROS_PER_ROW = 200


@dataclass(frozen=True)
class Window:
    """How far contexts reach and what each counts for. It fills a range of the matrix's columns.

    Attributes
    ----------
    weights
        What a context adds at distance 1, 2 and so on. They are integers, so counts are exact.
    subsample
        The frequency above which words are dropped at random, or 0 to keep all.
    contexts
        How many of the most frequent context words it sees.
    sided
        Whether left-hand contexts get one column each and right-hand ones another.
    first_column
        Where its columns start.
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
    def sides(self) -> int:
        return 2 if self.sided else 1

    @property
    def columns(self) -> int:
        return self.contexts * self.sides

    @property
    def span(self) -> slice:
        return slice(self.first_column, self.first_column + self.columns)


def windows_of(options: BuildOptions, contexts: int) -> list[Window]:
    """Return a wide window for topic and, if asked for, a narrow sided one for grammar."""
    wide = Window(
        weights=distance_weights(options.window, options.window_shape),
        subsample=options.subsample,
        contexts=contexts,
        sided=False,
        first_column=0,
        kind=options.contexts,
    )
    if not options.directional:
        return [wide]
    narrow = Window(
        weights=distance_weights(options.directional, options.window_shape),
        subsample=0,
        contexts=min(contexts, DIRECTIONAL_CONTEXTS),
        sided=True,
        first_column=contexts,
    )
    return [wide, narrow]


def distance_weights(width: int, shape: str) -> tuple[int, ...]:
    distances = range(1, width + 1)
    if shape == "harmonic":
        scale = math.lcm(*distances[:_EXACT_DISTANCES])
        return tuple(round(scale / distance) for distance in distances)
    if shape == "linear":
        return tuple(reversed(distances))
    return (1,) * width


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

    def expected_nonzeros(counts: np.ndarray, window: Window, partners: int) -> np.ndarray:
        """For words with these counts, return how many of the possible partners each meets."""
        # The counts are sorted, and a large vocabulary has few different ones.
        firsts = np.flatnonzero(np.diff(counts, prepend=-1))
        kept = counts[firsts] * keep_chances(counts[firsts], tokens, window.subsample)
        pairs = kept * 2 * len(window.weights)
        pairs *= min(1, 2 * contexts.sum() / tokens)  # A band of rare contexts is seldom met.
        # This curve was fitted to real text. It flattens as pairs repeat.
        met = partners * (1 - (1 + 4 * pairs**0.9 / partners) ** -0.25)
        return np.repeat(met, np.diff(firsts, append=len(counts)))

    loads_by_window = [expected_nonzeros(targets, window, window.columns) for window in windows]
    row_loads = np.sum(loads_by_window, axis=0)
    total = row_loads.sum()
    tiles = total / _NONZEROS_PER_TILE
    column_count = min(max(_nearest_even(np.sqrt(tiles)), 1), _MOST_COLUMN_STRIPS)

    # Each window has weights of its own, so no strip spans two.
    column_edges = [0]
    for window, window_loads in zip(windows, loads_by_window, strict=True):
        one_side = expected_nonzeros(contexts[: window.contexts], window, len(targets))
        count = max(1, round(column_count * window_loads.sum() / total))
        strips = Strips.balanced(np.tile(one_side, window.sides), count, WIDEST_STRIP)
        column_edges += [window.first_column + edge for edge in strips.edges[1:]]

    rows = _row_strips(row_loads + _NONZEROS_PER_ROW, min(len(contexts), len(targets)))
    fullest = np.add.reduceat(row_loads, rows.edges[:-1]).max()
    return Tiling(rows, Strips(tuple(column_edges)), int(total), int(fullest))


def _row_strips(loads: np.ndarray, contexts: int) -> Strips:
    """Cut the rows of the context words evenly, and then the others into strips as heavy."""
    tiles = loads[:contexts].sum() / _NONZEROS_PER_TILE
    if tiles < _EVEN_STRIPS:
        count = max(_nearest_even(tiles / 2), 1)
    else:
        count = _EVEN_STRIPS * math.ceil(tiles / (_EVEN_STRIPS * _MOST_TILES_PER_STRIP))
    leading = Strips.balanced(loads[:contexts], count, WIDEST_STRIP)
    if contexts == len(loads):
        return leading
    strip_load = max(tiles / count, 1) * _NONZEROS_PER_TILE
    other_count = math.ceil(loads[contexts:].sum() / strip_load)
    others = Strips.balanced(loads[contexts:], other_count, WIDEST_STRIP)
    return Strips.of_widths(leading.widths + others.widths)


def _nearest_even(number: float) -> int:
    """An even number of tasks keeps both cores of a small machine busy to the end."""
    return 2 * round(number / 2)
