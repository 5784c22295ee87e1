"""Estimating a build's memory, disk and tasks from a sample of its corpus."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from distembed.config import BuildOptions, Resources, refuse_unknown
from distembed.corpus.files.source_file import SourceFile
from distembed.corpus.formats.layout import Reading
from distembed.corpus.given_texts import Corpus, find_sources
from distembed.corpus.parts import PartWriter
from distembed.corpus.reading.samples import sample_text
from distembed.corpus.tokenisation import tokeniser_of
from distembed.errors import InputError
from distembed.runtime.connection import open_engine
from distembed.runtime.memory import MemoryBudget
from distembed.runtime.stage import JobSize, StageCost, costs_of
from distembed.store.location import Location
from distembed.words.build import word_vector_stages

# Heaps' exponent falls as a corpus grows, so that of a sample is too high for the whole.
_HEAPS_DAMPING = 0.85


def plan(
    corpus: Corpus, *, storage_options: Mapping[str, Any] | None = None, **options: Any
) -> dict[str, Any]:
    """Estimate what `build` will take, from about 25 MB of the text. Nothing is written.

    Parameters
    ----------
    corpus, storage_options, **options
        As for `build`, but not a dask.bag. Dropping duplicates and joining phrases are taken
        to leave the text as long as it was.

    Returns
    -------
    dict
        The estimated `tokens`, `words` and `nonzeros`; the `least_memory` of one process and its
        `memory` budget; the model's `disk` and the most `scratch` besides; the `tasks`; the same
        for each of the `stages`; and the `problem` for which the build would be refused, or None.
        Sizes are in bytes.
    """
    refuse_unknown(options, BuildOptions.names() + Resources.names())
    chosen, resources = BuildOptions.pick(options), Resources.pick(options)
    if not isinstance(files := find_sources(corpus, storage_options), list):
        raise InputError("Text in memory cannot be sampled. Give files, folders, globs or URLs.")
    size = _size(_extrapolate(files, chosen), chosen, resources.partition_size)
    with open_engine(resources) as engine:
        budget = engine.budget
    costs = dict(costs_of(word_vector_stages(files, chosen), size))
    threads = 1 if budget.local else budget.threads
    shown = {
        name: {"least_memory": c.need.least(threads), "disk": int(c.disk), "tasks": int(c.tasks)}
        for name, c in costs.items()
    }
    return {
        "tokens": size.tokens,
        "words": size.words,
        "nonzeros": (costs["cooccurrence"].size or size).nonzeros,
        "least_memory": max(stage["least_memory"] for stage in shown.values()),
        "memory": budget.limit,
        "disk": sum(stage["disk"] for stage in shown.values()),
        "scratch": int(max(cost.scratch for cost in costs.values())),
        "tasks": sum(stage["tasks"] for stage in shown.values()),
        "stages": shown,
        "problem": _problem(budget, costs),
    }


@dataclass(frozen=True)
class _CorpusSize:
    """The bytes of text, the tokens, and the falling counts of the words that are kept."""

    text_bytes: int
    tokens: int
    counts: np.ndarray


def _extrapolate(files: list[SourceFile], options: BuildOptions) -> _CorpusSize:
    own = options.tokeniser if callable(options.tokeniser) else None
    writer = PartWriter(Location(""), "", tokeniser_of(options), own, Reading.of(options, 1))
    halves: list[Counter[str]] = [Counter(), Counter()]
    text_bytes = tokens = 0.0
    for number, (text, weight) in enumerate(sample_text(files, writer.reading)):
        found = writer.scan(text)
        for word, count in zip(found.spellings.to_list(), found.counts().tolist(), strict=True):
            if word.strip():
                halves[number % 2][word] += count
                tokens += weight * count
        text_bytes += weight * len(text)
    half, whole = (np.array([*tally.values()]) for tally in (halves[0], halves[0] + halves[1]))
    seen = np.sort(whole[whole >= options.min_count])[::-1]
    if not len(seen):
        raise InputError(f"No word occurs {options.min_count} times. Lower --min-count.")
    growth, exponent = max(1, tokens / whole.sum()), 0.6
    if halves[1] and (fewer := np.count_nonzero(half >= options.min_count)):
        exponent = math.log(len(seen) / fewer) / math.log(whole.sum() / half.sum())
    words = round(len(seen) * growth ** (_HEAPS_DAMPING * min(exponent, 1)))
    # The sample's words grow with the corpus, and the rest follow a power law to the minimum.
    head = seen[: max(1, len(seen) // 2) if words > len(seen) else None] * growth
    ends = np.log([len(head), words + 1]), np.log([head[-1], options.min_count])
    tail = np.exp(np.interp(np.log(np.arange(len(head), words) + 1), *ends))
    return _CorpusSize(round(text_bytes), round(tokens), np.concatenate([head, tail]))


def _size(corpus: _CorpusSize, options: BuildOptions, partition_size: int) -> JobSize:
    chunks, contexts = (
        math.ceil(corpus.text_bytes / partition_size),
        _band(corpus, options.context_band, options.max_vocab),
    )
    return JobSize(
        partition_size,
        corpus.tokens,
        chunks,
        chunk_tokens=corpus.tokens // chunks,
        chunk_spellings=corpus.tokens // chunks // 10,
        known=len(corpus.counts),
        targets=_band(corpus, options.target_band, options.max_vocab),
        contexts=contexts[: options.max_contexts or None],
    )


def _band(corpus: _CorpusSize, band: tuple[float, float], most: int) -> np.ndarray:
    shares = corpus.counts / corpus.tokens
    if not len(inside := corpus.counts[(band[0] <= shares) & (shares <= band[1])]):
        raise InputError(
            f"No word's frequency is likely to be from {band[0]:g} to {band[1]:g}. Widen "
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
    return next((cost.problem for cost in costs.values() if cost.problem), None)
