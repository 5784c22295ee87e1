"""Building word vectors: the paper's five steps, with reading before and subwords after."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from distembed.config import BuildOptions
from distembed.contexts.cooccurrence import count_cooccurrences
from distembed.contexts.pipeline import make_model, prepare_text
from distembed.contexts.windows import windows_of
from distembed.corpus.tokenisation import Corpus, Sources
from distembed.errors import InputError
from distembed.linalg.problem import Operator
from distembed.model.model import Model
from distembed.model.similarity_blocks import StoredSimilarity
from distembed.model.weighted_rows import WeightedRows
from distembed.runtime.runner import Runner
from distembed.sentences.component import fit_component
from distembed.store.location import PathLike
from distembed.store.manifest import Stage
from distembed.words.eigenpairs import decompose, solver_need
from distembed.words.implicit import ImplicitOperator
from distembed.words.similarity import StoredOperator, find_means, require_room, store_similarity
from distembed.words.subwords import blend_subwords, subword_need
from distembed.words.vectors import write_vectors
from distembed.words.warm_start import WarmStart, spare_count
from distembed.words.weights import weigh_rows


def build(
    corpus: Corpus,
    output: PathLike,
    *,
    storage_options: Mapping[str, Any] | None = None,
    progress: bool = True,
    **options: Any,
) -> Model:
    """Build word vectors from text, reusing every stage that `output` already holds.

    Parameters
    ----------
    corpus
        A file, folder, glob or URL; a list of them; or a dask.bag of strings or token lists.
    output
        The model's folder or URL. It must be new, empty, or a model.
    storage_options
        Settings for fsspec, such as credentials. They are never stored.
    progress
        Whether to draw progress bars when stderr is a terminal.
    **options
        Any flag of `distembed build`, with underscores: `dim=300`, `centre=False`, `workers=4`.
        Without `workers` or `scheduler`, the active Dask Client is used if there is one.

    Returns
    -------
    Model

    Raises
    ------
    InputError
        If an option, a file or the output cannot be used. The message gives the remedy.
    """
    return make_model(
        word_vector_stages, BuildOptions, corpus, output, storage_options, progress, options
    )


def word_vector_stages(
    runner: Runner,
    sources: Sources,
    options: BuildOptions,
    previous: Mapping[str, Stage] | None = None,
) -> list[Stage]:
    """Return the stages in order.

    For a release, `previous` has the stages of the one before, or is empty. The solver starts from
    them, and leaves spare eigenvectors for the next.
    """
    *earlier, text, vocabulary = prepare_text(runner, sources, options)
    _require_feasible(runner, vocabulary, options)
    windows = windows_of(options, vocabulary.record["contexts"])
    counts = count_cooccurrences(runner, text, vocabulary, windows, options.seed)
    weights = weigh_rows(runner, vocabulary, counts, options)
    rows = WeightedRows.open(counts, weights, runner.executor.memory)
    matrix = _similarity(runner, counts, weights, rows, options)
    start = WarmStart.of(previous or {}, vocabulary, rows)
    spare = 0 if previous is None else spare_count(options.dim)
    eigenpairs = decompose(runner, matrix.stages[-1], matrix.operator, options, start, spare)
    runner.executor.release_memory()
    if options.subwords:
        vectors = blend_subwords(runner, vocabulary, eigenpairs, options)
    else:
        vectors = write_vectors(runner, eigenpairs, options)
    pooling = fit_component(runner, text, vocabulary, vectors, options.seed)
    return [*earlier, text, vocabulary, counts, *matrix.stages, eigenpairs, vectors, pooling]


@dataclass(frozen=True)
class _Matrix:
    operator: Operator
    stages: list[Stage]


def _similarity(
    runner: Runner, counts: Stage, weights: Stage, rows: WeightedRows, options: BuildOptions
) -> _Matrix:
    """Compare the rows and centre the result, by the route that the options name."""
    if options.similarity == "implicit":
        return _Matrix(ImplicitOperator(rows, options.centre), [weights])
    similarity = store_similarity(runner, counts, weights, rows)
    runner.executor.release_memory()
    means = find_means(runner, similarity, rows)
    stored = StoredSimilarity.open(similarity, means, rows.memory)
    return _Matrix(StoredOperator(stored, rows, options.centre), [weights, similarity, means])


def _require_feasible(runner: Runner, vocabulary: Stage, options: BuildOptions) -> None:
    words = vocabulary.record["targets"]
    if words < options.dim:
        raise InputError(
            f"Only {words:,} words get vectors, fewer than --dim {options.dim}. "
            "Lower --dim or --min-count, widen --target-band, or add text."
        )
    runner.executor.budget.allow("eigenpairs", solver_need(words, options))
    if options.subwords:
        runner.executor.budget.allow("vectors", subword_need(words, options))
    if options.similarity == "stored":  # Its stage checks again, without counting other stages.
        require_room(runner.root, words)
