"""The loss of a tile's non-zeros and its gradient, for rows whose width is a multiple of `LINE`.

A pair with the count `n` and the score `s` costs `(n + m) log(1 + exp(s) / k) - n (s - log k)`,
where `m` is `k` times the count that chance would give it. `z (s + 1)² / 2` is taken off, since
the caller charges that to every pair, seen or not.
"""

import numpy as np

from distembed.kernels.jit import kernel
from distembed.kernels.simd import lane_sum, load, multiply_add, store

LINE = 16
NEGATIVES = 100.0
_BATCH = 64  # Its contexts' vectors stay in the first cache between their two uses.
_ZEROS = np.zeros(LINE, np.float32)
_ONE, _HALF = np.float32(1), np.float32(0.5)
_K, _LOG_K, _LARGEST_SCORE = np.float32(NEGATIVES), np.float32(np.log(NEGATIVES)), np.float32(20)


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

    The weights have two columns, whose products are a pair's chance count and its `z`.
    """
    width, loss = words.shape[1], 0.0
    starts = np.zeros(_BATCH, np.int64)
    seen, chance, spread = (
        np.zeros(_BATCH, np.float32),
        np.zeros(_BATCH, np.float32),
        np.zeros(_BATCH, np.float32),
    )
    scores, bends, losses = (
        np.zeros(_BATCH, np.float32),
        np.zeros(_BATCH, np.float32),
        np.zeros(_BATCH, np.float32),
    )
    for row in range(len(indptr) - 1):
        own_chance, own_spread = word_weights[row, 0], word_weights[row, 1]
        for first in range(indptr[row], indptr[row + 1], _BATCH):
            size = min(_BATCH, indptr[row + 1] - first)
            for at in range(size):
                column = indices[np.uint64(first + at)]
                starts[at], seen[at] = np.int64(column) * width, counts[np.uint64(first + at)]
                chance[at] = own_chance * context_weights[column, 0]
                spread[at] = own_spread * context_weights[column, 1]
            whole = (size + LINE - 1) // LINE * LINE
            for at in range(size, whole):  # These add nothing.
                seen[at] = chance[at] = spread[at] = 0
            _score(words, row * width, contexts, starts, size, scores)
            _slopes(scores, seen, chance, spread, whole, bends, losses)
            _add_contexts(gradient, row * width, contexts, starts, size, scores)
            for at in range(0, whole, LINE):
                curvature[row] += lane_sum(load(bends, at, LINE))
                loss += lane_sum(load(losses, at, LINE))
    return loss


@kernel
def _score(
    words: np.ndarray,
    own: int,
    contexts: np.ndarray,
    starts: np.ndarray,
    size: int,
    out: np.ndarray,
) -> None:
    """Take four inner products at a time, so that none waits for its own additions."""
    for at in range(0, size, 4):
        a = b = c = d = load(_ZEROS, 0, LINE)
        for column in range(0, words.shape[1], LINE):
            word = load(words, own + column, LINE)
            a = multiply_add(word, load(contexts, starts[at] + column, LINE), a)
            b = multiply_add(word, load(contexts, starts[at + 1] + column, LINE), b)
            c = multiply_add(word, load(contexts, starts[at + 2] + column, LINE), c)
            d = multiply_add(word, load(contexts, starts[at + 3] + column, LINE), d)
        out[at], out[at + 1], out[at + 2], out[at + 3] = (
            lane_sum(a),
            lane_sum(b),
            lane_sum(c),
            lane_sum(d),
        )


@kernel
def _add_contexts(
    out: np.ndarray, own: int, contexts: np.ndarray, starts: np.ndarray, size: int, by: np.ndarray
) -> None:
    for at in range(0, size, 4):
        a, b, c, d = starts[at], starts[at + 1], starts[at + 2], starts[at + 3]
        by_a, by_b, by_c, by_d = by[at], by[at + 1], by[at + 2], by[at + 3]
        for column in range(0, out.shape[1], LINE):
            total = multiply_add(
                by_a, load(contexts, a + column, LINE), load(out, own + column, LINE)
            )
            total = multiply_add(by_b, load(contexts, b + column, LINE), total)
            total = multiply_add(by_c, load(contexts, c + column, LINE), total)
            store(out, own + column, multiply_add(by_d, load(contexts, d + column, LINE), total))


@kernel
def _slopes(
    scores: np.ndarray,
    seen: np.ndarray,
    chance: np.ndarray,
    spread: np.ndarray,
    size: int,
    bends: np.ndarray,
    losses: np.ndarray,
) -> None:
    """Replace each score by the slope of its loss."""
    for at in range(size):
        score, trials = scores[at], seen[at] + _K * chance[at]
        odds = _exp(score) / _K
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


@kernel
def _exp(value: np.float32) -> np.float32:
    """A series and six squarings, which unlike the C library's function fill vector registers."""
    value = value if value < _LARGEST_SCORE else _LARGEST_SCORE
    x = (value if value > -_LARGEST_SCORE else -_LARGEST_SCORE) * np.float32(1 / 64)
    power = _ONE + x * (_ONE + x * (_HALF + x * (np.float32(1 / 6) + x * np.float32(1 / 24))))
    for _ in range(6):
        power *= power
    return power


@kernel
def _log(value: np.float32) -> np.float32:
    """Three square roots and a series, for values of 1 or more."""
    root = np.sqrt(np.sqrt(np.sqrt(value)))
    x = (root - _ONE) / (root + _ONE)
    square = x * x
    tail = np.float32(1 / 3) + square * (np.float32(1 / 5) + square * np.float32(1 / 7))
    return np.float32(16) * x * (_ONE + square * tail)
