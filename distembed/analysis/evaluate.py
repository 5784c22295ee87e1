"""Scoring a model on a benchmark file."""

import os
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any

import numpy as np

from distembed.analysis.benchmarks.classification import LabelledTexts, score_labelled
from distembed.analysis.benchmarks.files import Analogies, Benchmark, Pairs, read_benchmark
from distembed.analysis.benchmarks.retrieval import Retrieval, read_retrieval, score_retrieval
from distembed.analysis.benchmarks.sentence_pairs import score_sentences
from distembed.analysis.benchmarks.statistics import correlation_intervals, correlations
from distembed.analysis.benchmarks.word_groups import (
    Categories,
    Outliers,
    score_categories,
    score_outliers,
)
from distembed.analysis.benchmarks.word_vectors import CANDIDATES, score_analogies, score_lookalikes
from distembed.config import FileOptions, PoolingOptions, refuse_unknown
from distembed.errors import InputError
from distembed.model.load import as_model
from distembed.model.model import Model
from distembed.model.neighbours import unit
from distembed.store.location import Location, PathLike


def evaluate(
    model: Model | PathLike,
    file: PathLike | None = None,
    *,
    matrix: bool = True,
    candidates: int = CANDIDATES,
    queries: PathLike | None = None,
    documents: PathLike | Iterable[PathLike] | None = None,
    train: PathLike | None = None,
    encoding: str | None = None,
    storage_options: Mapping[str, Any] | None = None,
    **pooling: Any,
) -> dict[str, Any]:
    """Score a model on a benchmark of words, of sentence pairs, of search or of labelled texts.

    Word pairs and analogies with an unknown word are left out.

    Parameters
    ----------
    model
        A model, or its path.
    file
        Lines of two words or sentences and a score, or of four words; or a table with the
        columns `category` and `word`, `words` and `outliers`, or `text` and `label`; or a folder
        in BEIR's layout; or judgements of relevance. Without a file, the score is the share of
        frequent words' neighbours that look like them.
    matrix
        Whether to score the similarity matrix before reduction too, which reads the counts.
    candidates
        Analogies are answered among this many of the most frequent words; 0 for all.
    queries, documents
        The files that judgements of relevance refer to.
    train
        Labelled texts to learn from; by default the file's own, in five folds.
    encoding
        The file's encoding, if it is not UTF-8.
    **pooling
        For sentences: the options of `Model.embed`.

    Returns
    -------
    dict
        `file`, `kind`, the number of `items`, how many were `covered`, their share `coverage`,
        `score`, and its 95% `interval`. Word pairs score Spearman's correlation of the cosine,
        and sentences Pearson's; for them, `interval` and `cosine` each have `spearman` and
        `pearson`. Word pairs add `dot` and `matrix`, and sentences the `norms` of mean and RCE
        vectors. Analogies add `semantic`, `grammatical` and `sections`. What is undefined is None.
        Search scores nDCG@10 and adds `measures`; labelled texts score accuracy; pairs with two
        labels add `auc` and `average_precision`. These have TF-IDF's or BM25's as `baseline`.
    """
    if candidates < 0:
        raise InputError(f"--candidates cannot be {candidates}. Give 0 or more.")
    refuse_unknown(pooling, PoolingOptions.names())
    if (queries is None) != (documents is None) or ((queries or train) and file is None):
        raise InputError("--queries and --documents go together, and like --train with a file.")
    if file is None:
        opened = as_model(model, storage_options)
        return {"file": None, "coverage": 1.0} | score_lookalikes(opened.words, opened.vectors)
    location = Location.of(file, storage_options)
    encoding, benchmark = FileOptions(encoding=encoding).encoding, None
    if queries is not None and documents is not None:
        listed = [documents] if isinstance(documents, str | os.PathLike) else documents
        places = [Location.of(name, storage_options) for name in (queries, *listed)]
        benchmark = read_retrieval(location, places[0], places[1:], encoding)
    scored = benchmark or read_benchmark(location, encoding)
    lessons = read_benchmark(Location.of(train, storage_options), encoding) if train else None
    if lessons and not (isinstance(lessons, LabelledTexts) and isinstance(scored, LabelledTexts)):
        raise InputError("With --train, both files need the columns 'text' and 'label'.")
    opened = as_model(model, storage_options)
    return {"file": str(location)} | score(
        opened, scored, pooling, matrix, candidates, True, lessons
    )


def score(
    model: Model,
    benchmark: Benchmark,
    pooling: Mapping[str, Any],
    matrix: bool = False,
    candidates: int = CANDIDATES,
    thorough: bool = False,
    train: Any = None,
) -> dict[str, Any]:
    index = cache(model.index)
    if isinstance(benchmark, Analogies):
        result = score_analogies(benchmark, model.vectors, index, candidates)
    elif isinstance(benchmark, Categories):
        result = score_categories(benchmark, model.vectors, index)
    elif isinstance(benchmark, Outliers):
        result = score_outliers(benchmark, model.vectors, index)
    elif isinstance(benchmark, Retrieval):
        result = score_retrieval(
            benchmark, model, model.internal.pooling_options(pooling), thorough
        )
    elif isinstance(benchmark, LabelledTexts):
        result = score_labelled(
            benchmark, train, model, model.internal.pooling_options(pooling), thorough
        )
    elif benchmark.are_sentences:
        result = score_sentences(
            benchmark, model, model.internal.pooling_options(pooling), thorough
        )
    else:
        entries = model.internal.similarity_entries if matrix else None
        result = score_pairs(benchmark.spelled_for(model), model.vectors, index, entries, thorough)
    return result | {"coverage": result["covered"] / result["items"]}


def covered_items(model: Model, benchmark: Benchmark) -> np.ndarray:
    """Return whether each item counts in the model's score. Every text does."""
    if isinstance(benchmark, Retrieval | LabelledTexts):
        return np.ones(
            len(benchmark.queries if isinstance(benchmark, Retrieval) else benchmark.texts), bool
        )
    if isinstance(benchmark, Categories | Outliers):
        return np.array([word in model for word in benchmark.words])
    if isinstance(benchmark, Pairs) and benchmark.are_sentences:
        return np.ones(len(benchmark.items), bool)
    index, is_pairs = cache(model.index), isinstance(benchmark, Pairs)
    items = (
        benchmark.spelled_for(model).items if isinstance(benchmark, Pairs) else benchmark.questions
    )
    last = len(model) if is_pairs else CANDIDATES
    return np.array(
        [all((row := index(w)) is not None and row < last for w in own) for own in items]
    )


def score_pairs(
    benchmark: Pairs,
    vectors: np.ndarray,
    index: Callable[[str], int | None],
    entries: Callable[[np.ndarray, np.ndarray], np.ndarray | None] | None = None,
    thorough: bool = False,
) -> dict[str, Any]:
    rows = [(index(first), index(second)) for first, second in benchmark.items]
    covered = np.array([None not in pair for pair in rows])
    first, second = np.array([pair for pair in rows if None not in pair], int).reshape(-1, 2).T
    human = benchmark.scores[covered]
    cosines = np.sum(unit(vectors[first]) * unit(vectors[second]), axis=1)
    cosine = correlations(cosines, human)
    before_reduction = entries(first, second) if entries and len(human) else None
    return {
        "kind": "word pairs",
        "items": len(rows),
        "covered": len(human),
        "score": cosine["spearman"],
        "cosine": cosine,
        **({"interval": correlation_intervals(cosines, human)} if thorough else {}),
        "dot": correlations(np.sum(vectors[first] * vectors[second], axis=1, dtype=float), human),
        "matrix": None if before_reduction is None else correlations(before_reduction, human),
    }
