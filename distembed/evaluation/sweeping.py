"""Trying a grid of options against benchmark files."""

import itertools
import logging
import os
import time
from collections.abc import Iterable, Mapping
from typing import Any

from distembed.corpus.preparing import Inputs, describe_model
from distembed.corpus.tokenising import Corpus
from distembed.errors import InputError
from distembed.evaluation.files import read_benchmark
from distembed.evaluation.scoring import score
from distembed.model.model import Model
from distembed.options import BuildOptions, Resources, refuse_unknown
from distembed.runtime.runner import open_runner
from distembed.store.location import Location, PathLike
from distembed.store.manifest import publish
from distembed.words.build import word_vector_stages

logger = logging.getLogger(__name__)


def sweep(
    corpus: Corpus,
    output: PathLike,
    benchmarks: PathLike | Iterable[PathLike],
    grid: Mapping[str, Iterable[Any]],
    *,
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

    Returns
    -------
    list of dict
        The trials, best first: their `options`, a result of `evaluate` for each file in
        `results`, the `mean` of those scores, and `seconds`. A trial that the corpus cannot
        support has an `error` and no mean.
    """
    refuse_unknown(options, BuildOptions.names() + Resources.names())
    combinations = _combinations(grid)
    chosen = [BuildOptions.pick(options | combination) for combination in combinations]
    names = [benchmarks] if isinstance(benchmarks, str | os.PathLike) else benchmarks
    files = {str(place): read_benchmark(place) for place in map(Location.of, names)}
    if not files:
        raise InputError("A sweep needs something to score. Give --benchmark FILE.")
    inputs = Inputs.gather(corpus, chosen[0], storage_options)
    every_input = [inputs.with_options(trial) for trial in chosen]
    trials: list[tuple[dict[str, Any], Any]] = []
    with open_runner(
        Location.of(output, storage_options), Resources.pick(options), progress
    ) as runner:
        for combination, trial_options, trial_inputs in zip(
            combinations, chosen, every_input, strict=True
        ):
            logger.info("Trial %d of %d: %s", len(trials) + 1, len(chosen), combination)
            runner.clear_bars()
            started, manifest = time.perf_counter(), None
            try:
                stages = word_vector_stages(runner, trial_inputs, trial_options)
            except InputError as error:
                outcome: dict[str, Any] = {"results": [], "mean": None, "error": str(error)}
            else:
                manifest = describe_model(stages, trial_inputs, trial_options)
                model = Model(runner.root, manifest)
                results: list[dict[str, Any]] = [
                    {"file": name} | score(model, file, False) for name, file in files.items()
                ]
                scores = [result["score"] or 0 for result in results]
                outcome = {"results": results, "mean": sum(scores) / len(scores)}
            seconds = round(time.perf_counter() - started, 3)
            trials.append(({"options": combination, **outcome, "seconds": seconds}, manifest))
        trials.sort(key=lambda trial: (trial[0]["mean"] is None, -(trial[0]["mean"] or 0)))
        best, manifest = trials[0]
        if manifest is None:
            raise InputError(best["error"])
        if all(result["score"] is None for result in best["results"]):
            raise InputError("The vocabulary covers no benchmark. Give files about its words.")
        publish(runner.root, manifest)
    return [trial for trial, _ in trials]


def _combinations(grid: Mapping[str, Iterable[Any]]) -> list[dict[str, Any]]:
    refuse_unknown(grid, BuildOptions.names(), " that a sweep can vary")
    values = [
        list(each) if isinstance(each, Iterable) and not isinstance(each, str) else [each]
        for each in grid.values()
    ]
    if not (values and all(values)):
        raise InputError("A sweep needs values to try. Give some, as in --grid window=2,5.")
    return [dict(zip(grid, choice, strict=True)) for choice in itertools.product(*values)]
