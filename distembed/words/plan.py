"""Estimating a build's memory, disk and tasks from a sample of its corpus."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypedDict, Unpack

import numpy as np

from distembed.config import ModelOptions, Resources, refuse_unknown
from distembed.config.extensions import METHODS
from distembed.config.keywords import SweepKeywords
from distembed.config.model_options import options_class_of
from distembed.corpus.files.source_file import SourceFile
from distembed.corpus.formats.layout import ReadOptions
from distembed.corpus.formats.record_batches import ROW_OVERHEAD
from distembed.corpus.given_texts import Corpus, find_sources, pick_text_options
from distembed.corpus.partition_tokeniser import PartitionTokeniser
from distembed.corpus.reading.samples import sample_text
from distembed.corpus.tokenisation import tokeniser_of
from distembed.errors import InputError
from distembed.runtime.connection import open_engine
from distembed.runtime.memory import MemoryBudget
from distembed.runtime.stage import JobSize, StageCost, costs_of
from distembed.store.location import Location
from distembed.words.pipeline import tokeniser_function

# Heaps' exponent falls as a corpus grows, so that of a sample is too high for the whole.
_HEAPS_DAMPING = 0.85
# This is taken where the sample is too small to show the exponent.
_USUAL_HEAPS_EXPONENT = 0.6


class StagePlan(TypedDict):
    """One stage's least memory in one process and its output, in bytes, and its tasks."""

    least_memory: int
    disk: int
    tasks: int


class Plan(TypedDict):
    """What a build is expected to take. Sizes are in bytes.

    Attributes
    ----------
    tokens, words, nonzeros
        The sizes of the corpus, of the vocabulary and of the counts.
    least_memory, memory
        What one process needs at least, and its budget.
    disk, scratch
        The size of the model, and the most that passes through the disk besides.
    tasks, stages
        The tasks in all, and the figures of each stage.
    problem
        Why the build would be refused, or None.
    """

    tokens: int
    words: int
    nonzeros: int
    least_memory: int
    memory: float
    disk: int
    scratch: int
    tasks: int
    stages: dict[str, StagePlan]
    problem: str | None


def plan(
    corpus: Corpus,
    *,
    method: str = "build",
    storage_options: Mapping[str, Any] | None = None,
    **options: Unpack[SweepKeywords],
) -> Plan:
    """Estimate what `build` or `rce` will take, from about 25 MB of the text. Nothing is written.

    Parameters
    ----------
    method
        "build" or "rce".
    corpus, storage_options, **options
        As for `build`, but not a dask.bag. Dropping duplicates and joining phrases are taken
        to leave the text as long as it was.

    Returns
    -------
    Plan
        A dictionary.

    Examples
    --------
    >>> estimate = distembed.plan("texts", dim=50, memory="2GB")
    >>> estimate["least_memory"] < estimate["memory"]
    True
    >>> print(distembed.plan("texts", dim=4000)["problem"])
    Only ... words get vectors, fewer than --dim 4000. Lower --dim or --min-count, ...
    """
    options_class = options_class_of(method)
    refuse_unknown(options, options_class.names() + Resources.names())
    resources = Resources.pick(options)
    files = find_sources(corpus, storage_options)
    if not isinstance(files, list):
        raise InputError("Text in memory cannot be sampled. Give files, folders, globs or URLs.")
    build_options = pick_text_options(options_class, options, files)

    corpus_size = _extrapolate(files, build_options)
    size = _job_size(corpus_size, build_options, resources.partition_size)
    costs = dict(costs_of(METHODS[method](files, build_options), size))
    with open_engine(resources) as engine:
        budget = engine.budget
    # A local run gives up threads to fit its budget, but a worker cannot.
    threads = 1 if budget.local else budget.threads
    stages = {
        name: StagePlan(
            least_memory=cost.need.least(threads), disk=int(cost.disk), tasks=int(cost.tasks)
        )
        for name, cost in costs.items()
    }
    size_after_counting = costs.get("cooccurrence", StageCost()).size or size
    return {
        "tokens": size.tokens,
        "words": size.words,
        "nonzeros": size_after_counting.nonzeros,
        "least_memory": max(stage["least_memory"] for stage in stages.values()),
        "memory": budget.limit,
        "disk": sum(stage["disk"] for stage in stages.values()),
        "scratch": int(max(cost.scratch for cost in costs.values())),
        "tasks": sum(stage["tasks"] for stage in stages.values()),
        "stages": stages,
        "problem": _problem(budget, costs),
    }


@dataclass(frozen=True)
class _CorpusSize:
    """The bytes of text, the tokens, and the falling counts of the words that are kept."""

    text_bytes: int
    tokens: int
    counts: np.ndarray


def _extrapolate(files: list[SourceFile], options: ModelOptions) -> _CorpusSize:
    """Count a sample's words, and extend them to the corpus by Heaps' and Zipf's laws."""
    reading = ReadOptions.of(options, 1)
    function = tokeniser_function(options)
    scanner = PartitionTokeniser(Location(""), "", tokeniser_of(options), function, reading)
    halves: list[Counter[str]] = [Counter(), Counter()]
    text_bytes = 0.0
    tokens = 0.0
    for number, (lines, weight) in enumerate(sample_text(files, reading)):
        found = scanner.scan(lines.text, lines.is_split)
        for word, count in zip(found.spellings.to_list(), found.counts().tolist(), strict=True):
            if word.strip():  # The others are line ends.
                halves[number % 2][word] += count
                tokens += weight * count
        text_bytes += weight * len(lines.text)
        if options.group_by:  # Rows are so short that their number decides that of the chunks.
            text_bytes += weight * ROW_OVERHEAD * lines.text.count(b"\n")

    half = np.array(list(halves[0].values()))
    whole = np.array(list((halves[0] + halves[1]).values()))
    kept = np.sort(whole[whole >= options.min_count])[::-1]
    if not len(kept):
        raise InputError(f"No word occurs {options.min_count} times. Lower --min-count.")

    # The vocabulary grows as a power of the tokens, which half the sample and all of it show.
    exponent = _USUAL_HEAPS_EXPONENT
    kept_of_half = np.count_nonzero(half >= options.min_count)
    if halves[1] and kept_of_half:
        exponent = math.log(len(kept) / kept_of_half) / math.log(whole.sum() / half.sum())
    growth = max(1, tokens / whole.sum())
    words = round(len(kept) * growth ** (_HEAPS_DAMPING * min(exponent, 1)))
    counts = _extended_counts(kept * growth, words, options.min_count)
    return _CorpusSize(round(text_bytes), round(tokens), counts)


def _extended_counts(counts: np.ndarray, words: int, min_count: int) -> np.ndarray:
    """Keep the more frequent half of some falling counts, and follow a power law from there."""
    if words <= len(counts):
        return counts
    head = counts[: max(1, len(counts) // 2)]
    log_ranks = np.log(np.arange(len(head), words) + 1)
    log_tail = np.interp(log_ranks, np.log([len(head), words + 1]), np.log([head[-1], min_count]))
    return np.concatenate([head, np.exp(log_tail)])


def _job_size(corpus: _CorpusSize, options: ModelOptions, partition_size: int) -> JobSize:
    chunks = math.ceil(corpus.text_bytes / partition_size)
    contexts = _counts_in_band(corpus, options.context_band, options.max_vocab)
    return JobSize(
        partition_size,
        corpus.tokens,
        chunks,
        chunk_tokens=corpus.tokens // chunks,
        chunk_spellings=corpus.tokens // chunks // 10,
        known=len(corpus.counts),
        targets=_counts_in_band(corpus, options.target_band, options.max_vocab),
        contexts=contexts[: options.max_contexts or None],
    )


def _counts_in_band(corpus: _CorpusSize, band: tuple[float, float], most: int) -> np.ndarray:
    lowest, highest = band
    frequencies = corpus.counts / corpus.tokens
    inside = corpus.counts[(lowest <= frequencies) & (frequencies <= highest)]
    if not len(inside):
        raise InputError(
            f"No word's frequency is likely to be from {lowest:g} to {highest:g}. Widen "
            "--target-band or --context-band."
        )
    return inside[: most or None]


def _problem(budget: MemoryBudget, costs: Mapping[str, StageCost]) -> str | None:
    """Name the stage that needs most, so that one remedy serves all."""
    try:
        for name in sorted(costs, key=lambda name: -costs[name].need.least(budget.threads)):
            budget.allow(name, costs[name].need)
    except InputError as error:
        return str(error)
    for cost in costs.values():
        if cost.problem:
            return cost.problem
    return None
