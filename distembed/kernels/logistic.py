"""The loss of a tile's non-zeros and its gradient, for rows whose width is a multiple of `LINE`.

A pair with the count `n` and the score `s` costs `(n + m) log(1 + exp(s) / k) - n (s - log k)`,
where `m` is `k` times the count that chance would give it. `z (s + 1)² / 2` is taken off, since
the caller charges that to every pair, seen or not.

The contexts' vectors are packed, so that twice as many fit the cache. A packed row keeps its first
half in the high 16 bits of its floats, and its second half in their low 16 bits. A value of the
first half is read as it stands, with the low bits as a small error that `pack` allows for.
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

# The `k` of the loss: the number of negative samples that it stands for.
NEGATIVES = 100.0
# The pairs in a batch. Its contexts' vectors stay in the first cache between their two uses.
_BATCH = 64
# A context's vector is prefetched this many pairs ahead.
_LOOKAHEAD = np.uint64(12)
# `line_sums` takes this many values at a time.
_SQUARE = LINE * LINE

# These are float32, since a Python float would turn the arithmetic into float64.
_ONES = np.ones(_BATCH, np.float32)
_ONE = np.float32(1)
_HALF = np.float32(0.5)
_K = np.float32(NEGATIVES)
_LOG_K = np.float32(np.log(NEGATIVES))
_LOG_2 = np.float32(np.log(2))
# `_exp` clips its argument to this size, within which its series holds.
_LARGEST_SCORE = np.float32(20)
# The bits of √½ as a float32.
_ROOT_HALF_BITS = np.float32(0.5**0.5).view(np.int32)

# Masks of a float32's bits.
_SIGN_BIT = np.uint32(1 << 31)
_LOW_HALF = np.uint32(0xFFFF)
# Adding this before the low half is dropped rounds to the nearest.
_ROUNDING = np.uint32(0x8000)
# A packed float is no smaller than this, since subnormal numbers are slow to multiply.
_SMALLEST_BITS = np.float32(2**-40).view(np.uint32)


@cache
def gradient_kernel(width: int) -> Callable[..., float]:
    """Return the kernel for rows of one width, which it keeps in registers."""
    stored_width = packed_width(width)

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
        """Add to each row's gradient and curvature, and return the loss of a CSR tile.

        `words` and `gradient` have shape (rows, width), and `contexts` comes from `pack`. Both
        weights have two columns, whose products are a pair's chance count and its `z`.
        """
        prefer_whole_lines()
        # For each pair of a batch, one line whose sum is its score.
        products = np.zeros(_BATCH * LINE, np.float32)
        buffers = np.zeros((5, _BATCH), np.float32)
        scores = buffers[0]
        chance_counts = buffers[1]
        z_weights = buffers[2]
        curvatures = buffers[3]
        losses = buffers[4]
        first_row = 0
        loss = 0.0
        last_entry = np.uint64(len(indices) - 1)
        context_factors = context_weights.reshape(-1)
        for first in range(0, len(indices), _BATCH):  # A batch runs on through short rows.
            last = min(first + _BATCH, len(indices))

            # First, score each pair of the batch.
            row = first_row
            while indptr[row] < last:
                word = load(words, row * width, width)
                word_chance = word_weights[row, 0]
                word_z = word_weights[row, 1]
                for entry in _within(indptr, row, first, last):
                    upcoming = np.int64(indices[min(entry + _LOOKAHEAD, last_entry)]) * stored_width
                    for line in range(0, stored_width, LINE):
                        prefetch(contexts, upcoming + line)
                    column = indices[entry]
                    pair = entry - np.uint64(first)
                    packed = load(contexts, np.int64(column) * stored_width, stored_width)
                    context = with_low_halves(packed, width)
                    store(products, pair * np.uint64(LINE), line_products(word, context))
                    chance_counts[pair] = word_chance * context_factors[2 * column]
                    z_weights[pair] = word_z * context_factors[2 * column + 1]
                row += 1
            for start in range(0, _BATCH, LINE):
                store(scores, start, line_sums(load(products, start * LINE, _SQUARE)))

            # Second, turn the scores into slopes, in place. The last batch may be short.
            losses[last - first :] = 0
            _slopes(scores, counts[first:last], chance_counts, z_weights, curvatures, losses)
            loss += lane_sum(line_products(load(losses, 0, _BATCH), load(_ONES, 0, _BATCH)))

            # Third, add each context's vector, times its slope, to its word's gradient.
            for batch_row in range(first_row, row):
                row_gradient = load(gradient, batch_row * width, width)
                row_curvature = np.float32(0)
                for entry in _within(indptr, batch_row, first, last):
                    packed = load(contexts, np.int64(indices[entry]) * stored_width, stored_width)
                    context = with_low_halves(packed, width)
                    slope = scores[entry - np.uint64(first)]
                    row_gradient = multiply_add(slope, context, row_gradient)
                    row_curvature += curvatures[entry - np.uint64(first)]
                store(gradient, batch_row * width, row_gradient)
                curvature[batch_row] += row_curvature
            first_row = row - 1  # That row may go on in the next batch.
        return loss

    return add_gradient


@inlined
def _within(indptr: np.ndarray, row: int, first: int, last: int) -> range:
    """Return those of a row's entries that lie from `first` to before `last`."""
    return range(np.uint64(max(indptr[row], first)), np.uint64(min(indptr[row + 1], last)))


@inlined
def _slopes(
    scores: np.ndarray,
    counts: np.ndarray,
    chance_counts: np.ndarray,
    z_weights: np.ndarray,
    curvatures: np.ndarray,
    losses: np.ndarray,
) -> None:
    """Replace each score by the slope of its loss, and fill in `curvatures` and `losses`."""
    for pair in range(len(counts)):
        score = scores[pair]
        trials = counts[pair] + _K * chance_counts[pair]
        odds = _exp(score) * (_ONE / _K)
        probability = odds / (_ONE + odds)
        slope = trials * probability - counts[pair]
        gap = score + _ONE
        curvature = trials * probability * (_ONE - probability)
        # Far from the optimum the loss is flat, and its true curvature would overshoot.
        floor = _HALF * abs(slope)
        curvatures[pair] = (curvature if curvature > floor else floor) - z_weights[pair]
        losses[pair] = (
            trials * _log(_ONE + odds)
            - counts[pair] * (score - _LOG_K)
            - _HALF * z_weights[pair] * gap * gap
        )
        scores[pair] = slope - z_weights[pair] * gap


@inlined
def _exp(value: np.float32) -> np.float32:
    """Return exp(value / 64) by Taylor's series, squared six times.

    Unlike a call to the C library, this lets the loop around it fill vector registers.
    """
    value = value if value < _LARGEST_SCORE else _LARGEST_SCORE
    x = (value if value > -_LARGEST_SCORE else -_LARGEST_SCORE) * np.float32(1 / 64)
    power = _ONE + x * (_ONE + x * (_HALF + x * (np.float32(1 / 6) + x * np.float32(1 / 24))))
    for _ in range(6):
        power *= power
    return power


@inlined
def _log(value: np.float32) -> np.float32:
    """Return the logarithm of `mantissa * 2**exponent`, with a mantissa from √½ to √2."""
    bits = np.float32(value).view(np.int32)
    exponent = np.int32(bits - _ROOT_HALF_BITS) >> 23  # A float32 has 23 bits of fraction.
    mantissa = np.int32(bits - (exponent << 23)).view(np.float32)
    # log(mantissa) = 2 artanh(x) = 2x + 2x³/3 + 2x⁵/5 + ...
    x = (mantissa - _ONE) / (mantissa + _ONE)
    series = np.float32(2) + x * x * (np.float32(2 / 3) + x * x * np.float32(2 / 5))
    return np.float32(np.int32(exponent)) * _LOG_2 + x * series


def packed_width(width: int) -> int:
    """Return half a width, rounded up to whole lines."""
    return (width + 2 * LINE - 1) // (2 * LINE) * LINE


def pack(table: np.ndarray) -> np.ndarray:
    """Return the packed rows, and round `table` to what `with_low_halves` makes of them."""
    packed = aligned_zeros(len(table), packed_width(table.shape[1]))
    pack_rows(table.view(np.uint32), packed.view(np.uint32))
    return packed


@kernel
def pack_rows(table: np.ndarray, packed: np.ndarray) -> None:
    """Do the work of `pack` on the floats' bits."""
    for row in range(len(table)):
        bits = packed[row]
        first_half = table[row]
        second_half = table[row, packed.shape[1] :]
        for column in range(len(second_half)):
            bits[column] = (second_half[column] + _ROUNDING) >> 16
            second_half[column] = bits[column] << 16
        for column in range(len(bits)):
            # The low bits are taken now. Choose the high ones that bring the whole float nearest.
            magnitude = max(first_half[column] & ~_SIGN_BIT, _SMALLEST_BITS)
            rounded = magnitude + _ROUNDING - bits[column]
            combined = (first_half[column] & _SIGN_BIT) | (rounded & ~_LOW_HALF) | bits[column]
            first_half[column] = combined
            bits[column] = combined
