"""Scoring a model on a benchmark file."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np

from distembed.config import PoolingOptions, refuse_unknown
from distembed.errors import InputError
from distembed.evaluation.analogies import CANDIDATES, score_analogies
from distembed.evaluation.benchmark_files import Analogies, Pairs, read_benchmark
from distembed.evaluation.correlation import correlations
from distembed.evaluation.sentence_pairs import score_sentences
from distembed.model.model import Model, as_model
from distembed.model.neighbours import unit
from distembed.store.location import Location, PathLike


def evaluate(
    model: Model | PathLike,
    file: PathLike,
    *,
    matrix: bool = True,
    candidates: int = CANDIDATES,
    encoding: str | None = None,
    storage_options: Mapping[str, Any] | None = None,
    **pooling: Any,
) -> dict[str, Any]:
    """Score a model on word pairs, analogies or sentence pairs.

    Word pairs and analogies with an unknown word are left out.

    Parameters
    ----------
    model
        A model, or its path.
    file
        Lines of two words or sentences and a score, or of four words.
    matrix
        Whether to score the similarity matrix before reduction too, which reads the counts.
    candidates
        Analogies are answered among this many of the most frequent words; 0 for all.
    encoding
        The file's encoding, if it is not UTF-8.
    **pooling
        For sentences: `pooling`, `depth` and `clause_words`, as in `Model.embed`.

    Returns
    -------
    dict
        `file`, `kind`, the number of `items`, how many were `covered`, their share `coverage`,
        and `score`: Spearman's correlation of the cosine, or the share of analogies answered.
        Pairs add `cosine`, `dot` and `matrix`, each with `spearman` and `pearson`; analogies add
        `sections`. For sentences, `score` is Pearson's correlation; they add `cosine`, its 95%
        `interval`, and the `norms` of mean and RCE vectors. An undefined score is None.
    """
    if candidates < 0:
        raise InputError(f"--candidates cannot be {candidates}. Give 0 or more.")
    location = Location.of(file, storage_options)
    benchmark = read_benchmark(location, encoding)
    refuse_unknown(pooling, PoolingOptions.names())
    return {"file": str(location)} | score(
        as_model(model, storage_options), benchmark, pooling, matrix, candidates, thorough=True
    )


def score(
    model: Model,
    benchmark: Pairs | Analogies,
    pooling: Mapping[str, Any],
    matrix: bool = False,
    candidates: int = CANDIDATES,
    thorough: bool = False,
) -> dict[str, Any]:
    index = cache(model.index)
    if isinstance(benchmark, Analogies):
        result = score_analogies(benchmark, model.vectors, index, candidates)
    elif benchmark.are_sentences:
        result = score_sentences(benchmark, model, model._pooling(pooling), thorough)
    else:
        result = score_pairs(benchmark, model.vectors, index, model._entries if matrix else None)
    return result | {"coverage": result["covered"] / result["items"]}


def covered_items(model: Model, benchmark: Pairs | Analogies) -> np.ndarray:
    """Return whether each item counts in the model's score. Every pair of sentences does."""
    if isinstance(benchmark, Pairs) and benchmark.are_sentences:
        return np.ones(len(benchmark.items), bool)
    index, is_pairs = cache(model.index), isinstance(benchmark, Pairs)
    items = benchmark.items if isinstance(benchmark, Pairs) else benchmark.questions
    last = len(model) if is_pairs else CANDIDATES
    return np.array(
        [all((row := index(w)) is not None and row < last for w in own) for own in items]
    )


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
