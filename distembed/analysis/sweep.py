"""Trying a grid of options against benchmark files."""

import itertools
import logging
import time
from collections.abc import Iterable, Mapping
from typing import Any, NotRequired, TypedDict, Unpack, cast

from distembed.analysis.benchmarks.files import Benchmark, Files, read_benchmarks
from distembed.analysis.evaluate import Evaluation, score
from distembed.config import ModelOptions, Resources, refuse_unknown
from distembed.config.extensions import METHODS
from distembed.config.keywords import SweepKeywords
from distembed.config.model_options import options_class_of
from distembed.corpus.given_texts import Corpus, Stream, find_sources, pick_text_options
from distembed.corpus.lists.word_lists import with_word_lists
from distembed.errors import InputError
from distembed.model.model import Model
from distembed.runtime.runner import Runner, open_runner
from distembed.runtime.stage import Stage
from distembed.store.location import Location, PathLike
from distembed.words.pipeline import describe_model, tokeniser_function

logger = logging.getLogger(__name__)


class Trial(TypedDict):
    """One combination of the grid's values, and how its model scored."""

    options: dict[str, Any]
    results: list[Evaluation]
    mean: float | None
    seconds: NotRequired[float]
    error: NotRequired[str]
    held_out: NotRequired[list[Evaluation]]


def sweep(
    corpus: Corpus,
    output: PathLike,
    benchmarks: Files,
    grid: Mapping[str, Iterable[Any]],
    *,
    method: str = "build",
    held_out: Files = (),
    storage_options: Mapping[str, Any] | None = None,
    progress: bool = True,
    **options: Unpack[SweepKeywords],
) -> list[Trial]:
    """Build every combination of some options, rank them, and keep the best as `output`.

    Each stage is computed once for all the trials that share it.

    Parameters
    ----------
    corpus, output, storage_options, progress, **options
        As for `build`. The grid overrules `options`.
    benchmarks
        Files that `evaluate` reads.
    grid
        The values to try for each option, as in `{"dim": [50, 100], "window": [2, 5]}`.
    method
        "build" or "rce".
    held_out
        Files that play no part in the choice. Only the best trial is scored on them.

    Returns
    -------
    list of dict
        The trials, best first: their `options`, a result of `evaluate` for each file in
        `results`, the `mean` of those scores, and `seconds`. A trial that the corpus cannot
        support has an `error` and no mean. The best has its `held_out` results.

    Examples
    --------
    >>> trials = distembed.sweep("texts", "best.zarr", "pairs.tsv", {"dim": [10, 20]})
    >>> len(trials)
    2
    >>> distembed.load("best.zarr").dim == trials[0]["options"]["dim"]
    True
    """
    options_class = options_class_of(method)
    refuse_unknown(options, options_class.names() + Resources.names(), f" of {method}")
    refuse_unknown(grid, options_class.names(), " that a sweep can vary")
    # Every trial's options are checked, and every file is read, before the first build starts.
    combinations = _combinations(grid)
    sources = find_sources(corpus, storage_options)
    trial_options = [
        with_word_lists(pick_text_options(options_class, {**options, **combination}, sources))
        for combination in combinations
    ]
    tuning_files = read_benchmarks(benchmarks, options.get("encoding"), storage_options)
    held_out_files = read_benchmarks(held_out, options.get("encoding"), storage_options)
    if not tuning_files or tuning_files.keys() & held_out_files.keys():
        raise InputError("A sweep needs a --benchmark to choose by that is not also --held-out.")
    root = Location.of(output, storage_options)
    if isinstance(sources, Stream):
        raise InputError("A sweep reads its corpus again for each trial. Give files or a dask.bag.")

    outcomes: list[tuple[Trial, Model | None]] = []
    with open_runner(root, Resources.pick(options), progress) as runner:
        for combination, chosen in zip(combinations, trial_options, strict=True):
            logger.info("Trial %d of %d: %s", len(outcomes) + 1, len(combinations), combination)
            runner.clear_bars()
            stages = METHODS[method](sources, chosen)
            outcomes.append(_run_trial(runner, stages, combination, chosen, tuning_files))

        outcomes.sort(key=lambda outcome: _merit(outcome[0]), reverse=True)
        best, model = outcomes[0]
        if model is None:
            raise InputError(best["error"])
        if all(result["score"] is None for result in best["results"]):
            raise InputError("The vocabulary covers no benchmark. Give files about its words.")
        best["held_out"] = _score_all(model, held_out_files)
        runner.publish(model.internal.manifest)
    return [trial for trial, _ in outcomes]


def _combinations(grid: Mapping[str, Iterable[Any]]) -> list[dict[str, Any]]:
    """Return every way to take one value for each option. A lone value needs no list."""
    axes = []
    for values in grid.values():
        is_several = isinstance(values, Iterable) and not isinstance(values, str)
        axes.append(list(values) if is_several else [values])
    if not axes or not all(axes):
        raise InputError("A sweep needs values to try. Give some, as in --grid window=2,5.")
    return [dict(zip(grid, choice, strict=True)) for choice in itertools.product(*axes)]


def _run_trial(
    runner: Runner,
    stages: Iterable[Stage[Any]],
    combination: dict[str, Any],
    options: ModelOptions,
    files: Mapping[str, Benchmark],
) -> tuple[Trial, Model | None]:
    """Build and score a model without publishing it. If the corpus refuses, there is no model."""
    started = time.perf_counter()
    try:
        manifest = describe_model(runner.run(stages), options)
    except InputError as error:
        return {"options": combination, "results": [], "mean": None, "error": str(error)}, None

    function = tokeniser_function(options)
    results = _score_all(Model(runner.root, manifest, function), files)
    scores = [result["score"] for result in results if result["score"] is not None]
    trial: Trial = {
        "options": combination,
        "results": results,
        "mean": sum(scores) / len(results),  # An undefined score counts as 0.
        "seconds": round(time.perf_counter() - started, 3),
    }
    # A fresh model has not loaded its vectors, so the trials do not pile up in memory.
    return trial, Model(runner.root, manifest, function)


def _merit(trial: Trial) -> float:
    """Rank a trial by its mean score, and one that failed below all others."""
    return float("-inf") if trial["mean"] is None else trial["mean"]


def _score_all(model: Model, files: Mapping[str, Benchmark]) -> list[Evaluation]:
    return [
        cast(Evaluation, {"file": name, **score(model, benchmark, {})})
        for name, benchmark in files.items()
    ]
