"""The work for each word in a pass of refinement, before and after that for its pairs.

`words/descent.py` has the method. As arrays, these steps would go through memory some twenty times.
"""

import numpy as np

from distembed.kernels.jit import inlined, kernel
from distembed.kernels.simd import LINE, lane_sum, line_products, load, multiply_add

_ZEROS = np.zeros(LINE, np.float32)
_ONES = np.ones(LINE, np.float32)


@inlined
def _dot(first: np.ndarray, second: np.ndarray) -> np.float32:
    """Return the inner product of two contiguous rows, a line at a time."""
    sums = load(_ZEROS, 0, LINE)
    whole_lines = len(first) // LINE * LINE
    for start in range(0, whole_lines, LINE):
        sums = multiply_add(load(first, start, LINE), load(second, start, LINE), sums)
    total = lane_sum(line_products(sums, load(_ONES, 0, LINE)))
    for axis in range(whole_lines, len(first)):
        total += first[axis] * second[axis]
    return total


@kernel
def charge_unseen_pairs(
    words: np.ndarray,
    weights: np.ndarray,
    total: np.ndarray,
    total_weight: np.float32,
    gradient: np.ndarray,
) -> float:
    """Return the loss if every pair were unseen, at `weight * (score + 1)² / 2` each.

    `gradient` comes as `words @ gram`, and leaves as that loss's gradient.
    """
    loss = 0.0
    for row in range(len(words)):
        word = words[row]
        slopes = gradient[row]
        weight = weights[row, 1]
        squares = _dot(word, slopes) + 2 * _dot(word, total) + total_weight
        loss += weight * squares / 2
        for axis in range(len(slopes)):
            slopes[axis] = weight * (slopes[axis] + total[axis])
    return loss


@kernel
def take_steps(
    steps: np.ndarray,
    curvature: np.ndarray,
    vectors: np.ndarray,
    origins: np.ndarray,
    velocities: np.ndarray,
    last_steps: np.ndarray,
    rates: np.ndarray,
    constants: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Scale the preconditioned gradient in `steps`, and return new vectors, velocities and rates.

    `constants` has the anchor, the longest step, the momentum, and the factors of a word's rate for
    when it keeps its direction and when it turns back.
    """
    anchor, longest_step, momentum, faster, slower = constants
    new_vectors = np.empty_like(vectors)
    new_velocities = np.empty_like(velocities)
    new_rates = rates.copy()
    for row in range(len(steps)):
        step = steps[row]
        for axis in range(len(step)):
            step[axis] += anchor * (vectors[row, axis] - origins[row, axis])

        agreement = _dot(step, last_steps[row])
        if agreement != 0:
            new_rates[row, 0] *= faster if agreement > 0 else slower
        length = max(np.sqrt(_dot(step, step)), np.float32(1e-9))
        newton_scale = np.float32(1) / (curvature[row] + anchor)
        scale = new_rates[row, 0] * min(newton_scale, longest_step / length)

        # Nesterov's momentum: the word also moves by the velocity that it will have next.
        for axis in range(len(step)):
            step[axis] *= scale
        for axis in range(len(step)):
            new_velocities[row, axis] = momentum * velocities[row, axis] - step[axis]
        for axis in range(len(step)):
            ahead = momentum * new_velocities[row, axis] - step[axis]
            new_vectors[row, axis] = vectors[row, axis] + ahead
    return new_vectors, new_velocities, new_rates
