"""The loss of a tile's non-zeros and its gradient, for rows whose width is a multiple of `LINE`.

A pair with the count `n` and the score `s` costs `(n + m) log(1 + exp(s) / k) - n (s - log k)`,
where `m` is `k` times the count that chance would give it. `z (s + 1)² / 2` is taken off, since
the caller charges that to every pair, seen or not.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from distembed.kernels.jit import inlined, kernel
from distembed.kernels.panels import aligned_zeros
from distembed.kernels.simd import (
    LINE,
    lane_sum,
    line_products,
    line_sums,
    load,
    multiply_add,
    prefer_whole_lines,
    prefetch,
    store,
    with_low_halves,
)

NEGATIVES = 100.0
_BATCH = 64  # Its contexts' vectors stay in the first cache between their two uses.
_SQUARE, _LOOKAHEAD = LINE * LINE, np.uint64(12)
_ONES = np.ones(_BATCH, np.float32)
_ONE, _HALF = np.float32(1), np.float32(0.5)
_LOG_2, _ROOT_HALF_BITS = np.float32(np.log(2)), np.float32(0.5**0.5).view(np.int32)
_K, _LOG_K, _LARGEST_SCORE = np.float32(NEGATIVES), np.float32(np.log(NEGATIVES)), np.float32(20)


@cache
def gradient_kernel(width: int) -> Callable[..., float]:
    """Return the kernel for rows of one width, which it keeps in registers."""
    stored = packed_width(width)

    @kernel
    def add_gradient(
        counts: np.ndarray,
        indices: np.ndarray,
        indptr: np.ndarray,
        words: np.ndarray,
        word_weights: np.ndarray,
        contexts: np.ndarray,
        context_weights: np.ndarray,
        gradient: np.ndarray,
        curvature: np.ndarray,
    ) -> float:
        """Add to each row's gradient and curvature, and return the loss.

        `contexts` are packed, so that twice as many fit the cache.
        The weights have two columns, whose products are a pair's chance count and its `z`.
        """
        prefer_whole_lines()
        products, room = np.zeros(_BATCH * LINE, np.float32), np.zeros((5, _BATCH), np.float32)
        scores, chance, spread, bends, losses = room[0], room[1], room[2], room[3], room[4]
        first_row, loss, end = 0, 0.0, np.uint64(len(indices) - 1)
        factors = context_weights.reshape(-1)
        for first in range(0, len(indices), _BATCH):  # A batch runs on through short rows.
            last, row = min(first + _BATCH, len(indices)), first_row
            while indptr[row] < last:
                word = load(words, row * width, width)
                own_chance, own_spread = word_weights[row, 0], word_weights[row, 1]
                for at in _within(indptr, row, first, last):
                    coming = np.int64(indices[min(at + _LOOKAHEAD, end)]) * stored
                    for line in range(0, stored, LINE):
                        prefetch(contexts, coming + line)
                    column, pair = indices[at], at - np.uint64(first)
                    packed = load(contexts, np.int64(column) * stored, stored)
                    context = with_low_halves(packed, width)
                    store(products, pair * np.uint64(LINE), line_products(word, context))
                    chance[pair] = own_chance * factors[2 * column]
                    spread[pair] = own_spread * factors[2 * column + 1]
                row += 1
            for start in range(0, _BATCH, LINE):
                store(scores, start, line_sums(load(products, start * LINE, _SQUARE)))
            losses[last - first :] = 0
            _slopes(scores, counts[first:last], chance, spread, bends, losses)
            loss += lane_sum(line_products(load(losses, 0, _BATCH), load(_ONES, 0, _BATCH)))
            for own in range(first_row, row):
                total, bend = load(gradient, own * width, width), np.float32(0)
                for at in _within(indptr, own, first, last):
                    packed = load(contexts, np.int64(indices[at]) * stored, stored)
                    context = with_low_halves(packed, width)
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


@inlined
def _slopes(
    scores: np.ndarray,
    seen: np.ndarray,
    chance: np.ndarray,
    spread: np.ndarray,
    bends: np.ndarray,
    losses: np.ndarray,
) -> None:
    """Replace each score by the slope of its loss."""
    for at in range(len(seen)):
        score, trials = scores[at], seen[at] + _K * chance[at]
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
        scores[at] = slope - spread[at] * gap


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
    """The exponent's bits, and a series for the rest, which lies within a factor of √2 from 1."""
    bits = np.float32(value).view(np.int32)
    exponent = np.int32(bits - _ROOT_HALF_BITS) >> 23
    rest = np.int32(bits - (exponent << 23)).view(np.float32)
    x = (rest - _ONE) / (rest + _ONE)
    series = np.float32(2) + x * x * (np.float32(2 / 3) + x * x * np.float32(2 / 5))
    return np.float32(np.int32(exponent)) * _LOG_2 + x * series


_HALF_PACKING, _LOW, _SIGN = np.uint32(0x8000), np.uint32(0xFFFF), np.uint32(1 << 31)
_SMALLEST = np.float32(2**-40).view(np.uint32)  # Subnormal numbers are slow to multiply.


def packed_width(width: int) -> int:
    return -(-width // (2 * LINE)) * LINE


def pack(table: np.ndarray) -> np.ndarray:
    """Return the packed rows, and round `table` to what `with_low_halves` makes of them."""
    packed = aligned_zeros(len(table), packed_width(table.shape[1]))
    _pack(table.view(np.uint32), packed.view(np.uint32))
    return packed


@kernel
def _pack(table: np.ndarray, packed: np.ndarray) -> None:
    for row in range(len(table)):
        bits, early, late = packed[row], table[row], table[row, packed.shape[1] :]
        for at in range(len(late)):
            bits[at] = (late[at] + _HALF_PACKING) >> 16
            late[at] = bits[at] << 16
        for at in range(len(bits)):
            size = max(early[at] & ~_SIGN, _SMALLEST) + _HALF_PACKING - bits[at]
            early[at] = bits[at] = early[at] & _SIGN | size & ~_LOW | bits[at]
