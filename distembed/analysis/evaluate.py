"""Scoring a model on a benchmark file."""

from collections.abc import Mapping
from functools import cache
from typing import Any, NotRequired, TypedDict, Unpack, cast

import numpy as np

from distembed.analysis.benchmarks.analogies import Analogies
from distembed.analysis.benchmarks.classification import LabelledTexts, score_labelled
from distembed.analysis.benchmarks.files import Benchmark, Files, locations_of, read_benchmark
from distembed.analysis.benchmarks.pairs import Pairs
from distembed.analysis.benchmarks.retrieval import Retrieval, read_retrieval, score_retrieval
from distembed.analysis.benchmarks.sentence_pairs import score_sentences
from distembed.analysis.benchmarks.statistics import Accuracy, CorrelationIntervals, Correlations
from distembed.analysis.benchmarks.word_groups import (
    Categories,
    Outliers,
    score_categories,
    score_outliers,
)
from distembed.analysis.benchmarks.word_vectors import (
    CANDIDATES,
    score_analogies,
    score_lookalikes,
    score_pairs,
)
from distembed.config import FileOptions, PoolingOptions, refuse_unknown
from distembed.config.keywords import PoolingKeywords
from distembed.errors import InputError
from distembed.model.load import as_model
from distembed.model.model import Model
from distembed.model.retrieval.index import Index
from distembed.store.location import Location, PathLike


class Baseline(TypedDict):
    """The scores of TF-IDF or BM25 on the same items, under the keys that `Evaluation` has."""

    name: str
    covered: NotRequired[int]
    score: NotRequired[float | None]
    interval: NotRequired[list[float] | None]
    cosine: NotRequired[Correlations]
    measures: NotRequired[dict[str, float]]
    auc: NotRequired[float]
    average_precision: NotRequired[float]


class Evaluation(TypedDict):
    """A model's result on one benchmark. The `kind` decides which optional keys it has."""

    file: str | None
    kind: str
    items: int
    covered: int
    coverage: float
    score: float | None
    interval: NotRequired[list[float] | CorrelationIntervals | None]
    # Pairs of words or of sentences.
    cosine: NotRequired[Correlations]
    # Word pairs.
    dot: NotRequired[Correlations]
    matrix: NotRequired[Correlations | None]
    # Analogies.
    semantic: NotRequired[Accuracy | None]
    grammatical: NotRequired[Accuracy | None]
    sections: NotRequired[dict[str, Accuracy]]
    # Sentence pairs, search and labelled texts.
    pooling: NotRequired[str]
    baseline: NotRequired[Baseline]
    # Sentence pairs.
    norms: NotRequired[dict[str, dict[str, float]]]
    auc: NotRequired[float]
    average_precision: NotRequired[float]
    # Search.
    measures: NotRequired[dict[str, float]]


def evaluate(
    model: Model | PathLike,
    file: PathLike | None = None,
    *,
    matrix: bool = True,
    candidates: int = CANDIDATES,
    queries: PathLike | None = None,
    documents: Files | None = None,
    train: PathLike | None = None,
    encoding: str | None = None,
    storage_options: Mapping[str, Any] | None = None,
    **pooling: Unpack[PoolingKeywords],
) -> Evaluation:
    """Score a model on a benchmark of words, of sentence pairs, of search or of labelled texts.

    Word pairs and analogies with an unknown word are left out.

    Parameters
    ----------
    model
        A model, or its path.
    file
        Lines of two words or sentences and a score, or of four words; or a table with the
        columns `category` and `word`, `words` and `outliers`, or `text` and `label`; or
        fastText's labelled lines; or a folder in BEIR's layout; or judgements of relevance. Without
        a file, the score is the share of frequent words' neighbours that look like them.
    matrix
        Whether to score the similarity matrix before reduction too, which reads the counts.
    candidates
        Analogies are answered among this many of the most frequent words; 0 for all.
    queries, documents
        The files that judgements of relevance refer to. An index has its own documents.
    train
        Labelled texts to learn from; by default the file's own, in five folds.
    encoding
        The file's encoding, if it is not UTF-8.
    **pooling
        For sentences: the options of `Model.embed`.

    Returns
    -------
    dict
        The `file`, its `kind`, the number of `items`, how many were `covered`, their share
        `coverage`, the `score`, and its 95% `interval`. What is undefined is None.

        - Word pairs score Spearman's correlation of the cosine. `cosine`, `dot`, `matrix` and
          `interval` each have `spearman` and `pearson`.
        - Sentence pairs score Pearson's correlation, have `cosine` and `interval` likewise, and
          add the `norms` of mean and RCE vectors. With two labels they add `auc` and
          `average_precision`.
        - Analogies score accuracy, and add `semantic`, `grammatical` and `sections`.
        - Search scores nDCG@10, and adds other `measures`.
        - Labelled texts score accuracy.

        Sentence pairs, search and labelled texts have TF-IDF's or BM25's scores as `baseline`.

    Examples
    --------
    >>> result = distembed.evaluate("mine.zarr", "pairs.tsv")
    >>> result["kind"], result["items"]
    ('word pairs', 353)
    >>> low, high = result["interval"]["spearman"]
    >>> low < result["score"] < high
    True
    """
    if candidates < 0:
        raise InputError(f"--candidates cannot be {candidates}. Give 0 or more.")
    refuse_unknown(pooling, PoolingOptions.names())
    model = as_model(model, storage_options)
    lacks_documents = queries is not None and documents is None and not isinstance(model, Index)
    lacks_queries = documents and not queries
    lacks_file = (queries or train) and file is None
    if lacks_documents or lacks_queries or lacks_file:
        raise InputError("--queries and --documents go together, and like --train with a file.")
    if file is None:
        result = score_lookalikes(model.words, model.vectors)
        return cast(Evaluation, {"file": None, "coverage": 1.0, **result})

    location = Location.of(file, storage_options)
    encoding = FileOptions(encoding=encoding).encoding
    benchmark: Benchmark
    if queries is not None and documents is not None:
        query_file = Location.of(queries, storage_options)
        document_files = locations_of(documents, storage_options)
        benchmark = read_retrieval(location, query_file, document_files, encoding)
    elif queries is not None and isinstance(model, Index):
        benchmark = read_retrieval(location, Location.of(queries, storage_options), model, encoding)
    else:
        benchmark = read_benchmark(location, encoding)

    training_texts = None
    if train:
        training = read_benchmark(Location.of(train, storage_options), encoding)
        if not (isinstance(training, LabelledTexts) and isinstance(benchmark, LabelledTexts)):
            raise InputError(
                "With --train, each file needs the columns 'text' and 'label', or __label__ lines."
            )
        training_texts = training

    result = score(
        model, benchmark, pooling, matrix, candidates, thorough=True, train=training_texts
    )
    return cast(Evaluation, {"file": str(location), **result})


def score(
    model: Model,
    benchmark: Benchmark,
    pooling: Mapping[str, Any],
    matrix: bool = False,
    candidates: int = CANDIDATES,
    thorough: bool = False,
    train: LabelledTexts | None = None,
) -> dict[str, Any]:
    """Return an `Evaluation` without its `file`, for a benchmark that is already read.

    Unless `thorough`, it leaves out what is slow and only informs a reader: the baselines, the
    norms and the intervals of correlations.
    """
    row_of = cache(model.index)
    if isinstance(benchmark, Analogies):
        result = score_analogies(benchmark, model.vectors, row_of, candidates)
    elif isinstance(benchmark, Categories):
        result = score_categories(benchmark, model.vectors, row_of)
    elif isinstance(benchmark, Outliers):
        result = score_outliers(benchmark, model.vectors, row_of)
    elif isinstance(benchmark, Pairs) and not benchmark.are_sentences:
        entries = model.internal.similarity_entries if matrix else None
        result = score_pairs(benchmark.spelled_for(model), model.vectors, row_of, entries, thorough)
    else:
        options = model.internal.pooling_options(pooling)
        if isinstance(benchmark, Retrieval):
            result = score_retrieval(benchmark, model, options, thorough)
        elif isinstance(benchmark, LabelledTexts):
            result = score_labelled(benchmark, train, model, options, thorough)
        else:
            result = score_sentences(benchmark, model, options, thorough)
    result["coverage"] = result["covered"] / result["items"]
    return result


def covered_items(model: Model, benchmark: Benchmark) -> np.ndarray:
    """Say whether each item counts in the model's score; shape (items,). Every text does."""
    if isinstance(benchmark, Retrieval):
        return np.ones(len(benchmark.queries), bool)
    if isinstance(benchmark, LabelledTexts):
        return np.ones(len(benchmark.texts), bool)
    if isinstance(benchmark, Categories | Outliers):
        return np.array([word in model for word in benchmark.words])
    if isinstance(benchmark, Pairs) and benchmark.are_sentences:
        return np.ones(len(benchmark.items), bool)

    row_of = cache(model.index)

    def are_among_first(words: tuple[str, ...], count: int) -> bool:
        return all(row is not None and row < count for row in map(row_of, words))

    if isinstance(benchmark, Pairs):
        pairs = benchmark.spelled_for(model).items
        return np.array([are_among_first(pair, len(model)) for pair in pairs])
    return np.array([are_among_first(question, CANDIDATES) for question in benchmark.questions])
