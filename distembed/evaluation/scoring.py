"""Scoring a model on a benchmark file."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from distembed.errors import InputError
from distembed.evaluation.analogies import CANDIDATES, score_analogies
from distembed.evaluation.correlation import correlations
from distembed.evaluation.files import Analogies, Pairs, read_benchmark
from distembed.model.model import Model, load
from distembed.model.neighbours import unit
from distembed.store.location import Location, PathLike


def evaluate(
    model: Model | PathLike,
    file: PathLike,
    *,
    matrix: bool = True,
    candidates: int = CANDIDATES,
    encoding: str | None = None,
) -> dict[str, Any]:
    """Score a model on word pairs or analogies. Items with an unknown word are left out.

    Parameters
    ----------
    model
        A model, or its path.
    file
        Lines of two words and a score, or of four words.
    matrix
        Whether to score the similarity matrix before reduction too, which reads the counts.
    candidates
        Analogies are answered among this many of the most frequent words; 0 for all.
    encoding
        The file's encoding, if it is not UTF-8.

    Returns
    -------
    dict
        `file`, `kind`, the number of `items`, how many were `covered`, their share `coverage`,
        and `score`: Spearman's correlation of the cosine, or the share of analogies answered.
        Pairs add `cosine`, `dot` and `matrix`, each with `spearman` and `pearson`; analogies add
        `sections`. A score that is undefined is None.
    """
    if candidates < 0:
        raise InputError(f"--candidates cannot be {candidates}. Give 0 or more.")
    location = Location.of(file)
    benchmark = read_benchmark(location, encoding)
    model = model if isinstance(model, Model) else load(model)
    return {"file": str(location)} | score(model, benchmark, matrix, candidates)


def score(
    model: Model, benchmark: Pairs | Analogies, matrix: bool, candidates: int = CANDIDATES
) -> dict[str, Any]:
    index = cache(model.index)
    if isinstance(benchmark, Analogies):
        result = score_analogies(benchmark, model.vectors, index, candidates)
    else:
        result = score_pairs(benchmark, model.vectors, index, model._entries if matrix else None)
    return result | {"coverage": result["covered"] / result["items"]}


def score_pairs(
    benchmark: Pairs,
    vectors: np.ndarray,
    index: Callable[[str], int | None],
    entries: Callable[[np.ndarray, np.ndarray], np.ndarray | None] | None = None,
) -> dict[str, Any]:
    rows = [(index(first), index(second)) for first, second in benchmark.items]
    covered = np.array([None not in pair for pair in rows])
    first, second = np.array([pair for pair in rows if None not in pair], int).reshape(-1, 2).T
    human = benchmark.scores[covered]
    cosine = correlations(np.sum(unit(vectors[first]) * unit(vectors[second]), axis=1), human)
    before_reduction = entries(first, second) if entries and len(human) else None
    return {
        "kind": "word pairs",
        "items": len(rows),
        "covered": len(human),
        "score": cosine["spearman"],
        "cosine": cosine,
        "dot": correlations(np.sum(vectors[first] * vectors[second], axis=1, dtype=float), human),
        "matrix": None if before_reduction is None else correlations(before_reduction, human),
    }
