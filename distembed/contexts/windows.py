"""The windows that are counted, each of which takes a range of the matrix's columns."""

from __future__ import annotations

import math
from dataclasses import dataclass

from distembed.config import BuildOptions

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
