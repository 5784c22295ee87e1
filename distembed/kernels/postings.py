"""Loops over passages, which are rows of term numbers: `terms[offsets[k] : offsets[k + 1]]`."""

import numpy as np

from distembed.kernels.jit import kernel


@kernel
def count_terms(
    terms: np.ndarray, offsets: np.ndarray, term_count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each row's distinct terms with their counts, as `data`, `indices` and `indptr`.

    A row's terms are in the order in which they first occur.
    """
    counts = np.empty(len(terms), np.float32)
    indices = np.empty(len(terms), np.int32)
    indptr = np.zeros(len(offsets), np.int32)
    # An entry from before the current row's start belongs to an earlier row.
    latest_entry = np.empty(term_count, np.int32)
    latest_entry[:] = -1
    filled = 0
    for row in range(len(offsets) - 1):
        for position in range(offsets[row], offsets[row + 1]):
            term = terms[position]
            if latest_entry[term] < indptr[row]:
                latest_entry[term] = filled
                indices[filled] = term
                counts[filled] = 0
                filled += 1
            counts[latest_entry[term]] += 1
        indptr[row + 1] = filled
    return counts[:filled], indices[:filled], indptr


@kernel
def group_by_term(
    values: np.ndarray, terms: np.ndarray, ends: np.ndarray, grouped: np.ndarray
) -> None:
    """Append each value to its term's row of `grouped`, and advance where that row `ends`."""
    for entry in range(len(values)):
        grouped[ends[terms[entry]]] = values[entry]
        ends[terms[entry]] += 1


@kernel
def take_steps(
    table: np.ndarray, rows: np.ndarray, gradient: np.ndarray, step_sizes: np.ndarray
) -> None:
    """`table[rows] -= step_sizes[:, None] * gradient`, without NumPy's three copies."""
    for entry in range(len(rows)):
        vector = table[rows[entry]]
        slopes = gradient[entry]
        size = step_sizes[entry]
        for axis in range(len(slopes)):
            vector[axis] -= size * slopes[axis]
