"""The method in dense float64 NumPy, written from its definition and sharing no product code."""

from collections import Counter

import numpy as np
from scipy.spatial.distance import cdist


def vocabulary(lines, min_count=5, band=(0, 1)):
    counts = Counter(token for line in lines for token in line)
    total = counts.total()
    words = [w for w, n in counts.items() if n >= min_count and band[0] <= n / total <= band[1]]
    return sorted(words, key=lambda word: (-counts[word], word)), counts


def count(lines, targets, contexts, weights, sides=(-1, 1)):
    row, column = ({word: at for at, word in enumerate(words)} for words in (targets, contexts))
    matrix = np.zeros((len(targets), len(contexts)), np.int64)
    for line in lines:
        for at, word in enumerate(line):
            for side in sides:
                for distance, weight in enumerate(weights, 1):
                    other = at + side * distance
                    if word in row and 0 <= other < len(line) and line[other] in column:
                        matrix[row[word], column[line[other]]] += weight
    return matrix


def weigh(matrix, weight, target_counts, context_counts, tokens, shift=1):
    matrix = matrix.astype(float)
    if weight == "tf":
        return matrix
    if weight == "cp":
        return matrix / context_counts
    ratio = matrix * tokens / np.outer(target_counts, context_counts)
    pmi = np.log(ratio / shift, where=matrix > 0, out=np.zeros_like(matrix))
    return pmi if weight == "pmi" else np.maximum(pmi, 0)


def smoothed_ratio(matrix, power, prior=0):
    """Return P(c | t) / P(c), with the context totals raised to a power."""
    totals = matrix.sum(axis=0) ** power
    with np.errstate(invalid="ignore"):
        ratio = matrix / (matrix.sum(axis=1, keepdims=True) + prior) / (totals / totals.sum())
    return np.nan_to_num(ratio)


def similarity(rows, measure):
    if measure == "euclidean":
        return 1 / (1 + cdist(rows, rows))
    with np.errstate(invalid="ignore"):
        if measure == "cosine":
            rows = np.nan_to_num(rows / np.linalg.norm(rows, axis=1, keepdims=True))
        elif measure != "dot":
            rows = np.nan_to_num(np.sqrt(rows / rows.sum(axis=1, keepdims=True)))
    return 1 - cdist(rows, rows) / np.sqrt(2) if measure == "hellinger-distance" else rows @ rows.T


def centre(matrix, masses):
    means = np.average(matrix, axis=1, weights=masses)
    return matrix - means[:, None] - means + np.average(means, weights=masses)


def embed(matrix, masses, dim, exponent):
    roots = np.sqrt(masses)
    values, vectors = np.linalg.eigh(roots[:, None] * matrix * roots)
    values, vectors = values[::-1][:dim], vectors[:, ::-1][:, :dim]
    return values, matrix @ (roots[:, None] * vectors) * values ** (exponent - 1)


def assert_same_geometry(vectors, expected, tolerance=2e-3):
    """Compare inner products, which neither signs nor close eigenvalues affect."""
    products, wanted = vectors @ vectors.T, expected @ expected.T
    assert np.abs(products - wanted).max() <= tolerance * np.abs(wanted).max()


def recursive_vector(vectors, depth):
    """Eq. 8 of the RCE paper, as it is written."""
    if depth == 1:
        return vectors.mean(axis=0)
    halves = [half for half in np.split(vectors, [len(vectors) // 2]) if len(half)]
    return vectors.mean(axis=0) + np.mean([recursive_vector(h, depth - 1) for h in halves], axis=0)


def sif_rows(model, words):
    tokens = model.info()["tokens"]
    counts = np.array([model.counts[model.index(w)] if w in model else 0 for w in words])
    vectors = np.array([model[word] for word in words], float)
    weights = 1e-3 / (1e-3 + counts / tokens) / np.linalg.norm(vectors, axis=1)
    return weights[:, None] * vectors
