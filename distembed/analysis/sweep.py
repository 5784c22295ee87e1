"""Trying a grid of options against benchmark files."""

import itertools
import logging
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from distembed.analysis.benchmarks.files import Benchmark, Files, read_benchmarks
from distembed.analysis.evaluate import score
from distembed.config import BuildOptions, ModelOptions, RceOptions, Resources, refuse_unknown
from distembed.corpus.given_texts import Corpus, Stream, find_sources
from distembed.corpus.lists.word_lists import with_word_lists
from distembed.errors import InputError
from distembed.model.model import Model
from distembed.rce.rce import rce_stages
from distembed.runtime.runner import Runner, open_runner
from distembed.runtime.stage import Stage
from distembed.store.location import Location, PathLike
from distembed.words.build import word_vector_stages
from distembed.words.pipeline import describe_model, tokeniser_function

Benchmarks = dict[str, Benchmark]
_METHODS: dict[str, tuple[type[ModelOptions], Callable[..., Iterable[Stage[Any]]]]] = {
    "build": (BuildOptions, word_vector_stages),
    "rce": (RceOptions, rce_stages),
}
logger = logging.getLogger(__name__)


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
    **options: Any,
) -> list[dict[str, Any]]:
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
    """
    if method not in _METHODS:
        raise InputError(f"--method cannot be {method!r}. Choose build or rce.")
    kind, stages = _METHODS[method]
    refuse_unknown(options, kind.names() + Resources.names(), f" of {method}")
    refuse_unknown(grid, kind.names(), " that a sweep can vary")
    choices = [(each, with_word_lists(kind.pick(options | each))) for each in _combinations(grid)]
    choosing, reporting = (
        read_benchmarks(f, options.get("encoding"), storage_options) for f in (benchmarks, held_out)
    )
    if not choosing or choosing.keys() & reporting.keys():
        raise InputError("A sweep needs a --benchmark to choose by that is not also --held-out.")
    sources, root = find_sources(corpus, storage_options), Location.of(output, storage_options)
    if isinstance(sources, Stream):
        raise InputError("A sweep reads its corpus again for each trial. Give files or a dask.bag.")
    trials: list[tuple[dict[str, Any], Model | None]] = []
    with open_runner(root, Resources.pick(options), progress) as runner:
        for combination, chosen in choices:
            logger.info("Trial %d of %d: %s", len(trials) + 1, len(choices), combination)
            runner.clear_bars()
            outcome, model = _try(runner, stages(sources, chosen), chosen, choosing)
            trials.append(({"options": combination, **outcome}, model))
        trials.sort(key=lambda trial: (trial[0]["mean"] is None, -(trial[0]["mean"] or 0)))
        best, model = trials[0]
        if model is None:
            raise InputError(best["error"])
        if all(result["score"] is None for result in best["results"]):
            raise InputError("The vocabulary covers no benchmark. Give files about its words.")
        best["held_out"] = _score_all(model, reporting)
        runner.publish(model.internal.manifest)
    return [trial for trial, _ in trials]


def _try(
    runner: Runner, stages: Iterable[Stage[Any]], options: ModelOptions, files: Benchmarks
) -> tuple[dict[str, Any], Model | None]:
    root, started = runner.root, time.perf_counter()
    try:
        manifest = describe_model(runner.run(stages), options)
    except InputError as error:
        return {"results": [], "mean": None, "error": str(error)}, None
    function = tokeniser_function(options)
    results = _score_all(Model(root, manifest, function), files)
    mean = sum(result["score"] or 0 for result in results) / len(results)
    outcome = {"results": results, "mean": mean, "seconds": round(time.perf_counter() - started, 3)}
    # A fresh model, which has not loaded its vectors.
    return outcome, Model(root, manifest, function)


def _score_all(model: Model, files: Benchmarks) -> list[dict[str, Any]]:
    return [{"file": name} | score(model, file, {}) for name, file in files.items()]


def _combinations(grid: Mapping[str, Iterable[Any]]) -> list[dict[str, Any]]:
    values = [
        list(each) if isinstance(each, Iterable) and not isinstance(each, str) else [each]
        for each in grid.values()
    ]
    if not (values and all(values)):
        raise InputError("A sweep needs values to try. Give some, as in --grid window=2,5.")
    return [dict(zip(grid, choice, strict=True)) for choice in itertools.product(*values)]
