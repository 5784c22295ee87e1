"""The loss of a tile's non-zeros and its gradient, for rows whose width is a multiple of `LINE`.

A pair with the count `n` and the score `s` costs `(n + m) log(1 + exp(s) / k) - n (s - log k)`,
where `m` is `k` times the count that chance would give it. `z (s + 1)² / 2` is taken off, since
the caller charges that to every pair, seen or not.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from distembed.kernels.jit import inlined, kernel
from distembed.kernels.simd import (
    LINE,
    lane_sum,
    line_products,
    line_sums,
    load,
    multiply_add,
    prefetch,
    store,
)

NEGATIVES = 100.0
_BATCH = 128  # Its contexts' vectors stay in the first cache between their two uses.
_SQUARE, _LOOKAHEAD = LINE * LINE, np.uint64(12)
_ONES = np.ones(_BATCH, np.float32)
_ONE, _HALF = np.float32(1), np.float32(0.5)
_K, _LOG_K, _LARGEST_SCORE = np.float32(NEGATIVES), np.float32(np.log(NEGATIVES)), np.float32(20)


@cache
def gradient_kernel(width: int) -> Callable[..., float]:
    """Return the kernel for rows of one width, which it keeps in registers."""

    @kernel
    def add_gradient(
        counts: np.ndarray,
        indices: np.ndarray,
        indptr: np.ndarray,
        words: np.ndarray,
        word_weights: np.ndarray,
        contexts: np.ndarray,
        context_weights: np.ndarray,
        unit: np.float32,
        gradient: np.ndarray,
        curvature: np.ndarray,
    ) -> float:
        """Add to each row's gradient and curvature, and return the loss.

        `contexts` are 16-bit multiples of `unit`, which halves the reads that bound the time.
        The weights have two columns, whose products are a pair's chance count and its `z`.
        """
        products, room = np.zeros(_BATCH * LINE, np.float32), np.zeros((5, _BATCH), np.float32)
        scores, chance, spread, bends, losses = room[0], room[1], room[2], room[3], room[4]
        first_row, loss, end = 0, 0.0, np.uint64(len(indices) - 1)
        for first in range(0, len(indices), _BATCH):  # A batch runs on through short rows.
            last, row = min(first + _BATCH, len(indices)), first_row
            while indptr[row] < last:
                word = load(words, row * width, width)
                own_chance, own_spread = word_weights[row, 0], word_weights[row, 1]
                for at in _within(indptr, row, first, last):
                    coming = np.int64(indices[min(at + _LOOKAHEAD, end)]) * width
                    for line in range(0, width, 2 * LINE):
                        prefetch(contexts, coming + line)
                    column, pair = indices[at], at - np.uint64(first)
                    context = load(contexts, np.int64(column) * width, width)
                    store(products, pair * np.uint64(LINE), line_products(word, context))
                    chance[pair] = own_chance * context_weights[column, 0]
                    spread[pair] = own_spread * context_weights[column, 1]
                row += 1
            for start in range(0, _BATCH, LINE):
                store(scores, start, line_sums(load(products, start * LINE, _SQUARE)))
            losses[last - first :] = 0
            _slopes(scores, unit, counts[first:last], chance, spread, bends, losses)
            loss += lane_sum(line_products(load(losses, 0, _BATCH), load(_ONES, 0, _BATCH)))
            for own in range(first_row, row):
                total, bend = load(gradient, own * width, width), np.float32(0)
                for at in _within(indptr, own, first, last):
                    context = load(contexts, np.int64(indices[at]) * width, width)
                    total = multiply_add(scores[at - np.uint64(first)], context, total)
                    bend += bends[at - np.uint64(first)]
                store(gradient, own * width, total)
                curvature[own] += bend
            first_row = row - 1
        return loss

    return add_gradient


@inlined
def _within(indptr: np.ndarray, row: int, first: int, last: int) -> range:
    return range(np.uint64(max(indptr[row], first)), np.uint64(min(indptr[row + 1], last)))


@kernel
def _slopes(
    scores: np.ndarray,
    unit: np.float32,
    seen: np.ndarray,
    chance: np.ndarray,
    spread: np.ndarray,
    bends: np.ndarray,
    losses: np.ndarray,
) -> None:
    """Replace each score by the slope of its loss. Both are in the contexts' `unit`."""
    for at in range(len(seen)):
        score, trials = scores[at] * unit, seen[at] + _K * chance[at]
        odds = _exp(score) * (_ONE / _K)
        share = odds / (_ONE + odds)
        slope, gap = trials * share - seen[at], score + _ONE
        # Far from the optimum the loss is flat, and its true curvature would overshoot.
        bend, floor = trials * share * (_ONE - share), _HALF * abs(slope)
        bends[at] = (bend if bend > floor else floor) - spread[at]
        losses[at] = (
            trials * _log(_ONE + odds)
            - seen[at] * (score - _LOG_K)
            - _HALF * spread[at] * gap * gap
        )
        scores[at] = (slope - spread[at] * gap) * unit


@inlined
def _exp(value: np.float32) -> np.float32:
    """A series and six squarings, which unlike the C library's function fill vector registers."""
    value = value if value < _LARGEST_SCORE else _LARGEST_SCORE
    x = (value if value > -_LARGEST_SCORE else -_LARGEST_SCORE) * np.float32(1 / 64)
    power = _ONE + x * (_ONE + x * (_HALF + x * (np.float32(1 / 6) + x * np.float32(1 / 24))))
    for _ in range(6):
        power *= power
    return power


@inlined
def _log(value: np.float32) -> np.float32:
    """Three square roots and a series, for values of 1 or more."""
    root = np.sqrt(np.sqrt(np.sqrt(value)))
    x = (root - _ONE) / (root + _ONE)
    square = x * x
    tail = np.float32(1 / 3) + square * (np.float32(1 / 5) + square * np.float32(1 / 7))
    return np.float32(16) * x * (_ONE + square * tail)
