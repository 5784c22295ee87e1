"""Estimating a build's memory, disk and tasks from a sample of its corpus."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from distembed.config import BuildOptions, Resources, refuse_unknown
from distembed.contexts.cooccurrence import segment_count, wanted_segment
from distembed.contexts.tile_plan import plan_tiles
from distembed.contexts.windows import windows_of
from distembed.corpus.parts import PartWriter
from distembed.corpus.tokenisation import Corpus, find_sources, tokeniser_of
from distembed.errors import InputError
from distembed.linalg.tall import MOST_TASKS
from distembed.model.similarity_blocks import BLOCK_WORDS
from distembed.model.vector_array import CHUNK_ROWS
from distembed.readers.layout import Reading
from distembed.readers.samples import sample_text
from distembed.readers.sources import SourceFile
from distembed.runtime import needs
from distembed.runtime.budget import Budget, Need
from distembed.runtime.connecting import open_executor
from distembed.runtime.work import Sizing
from distembed.store.location import Location
from distembed.words.eigenpairs import solver_need, usual_basis
from distembed.words.similarity import matrix_bytes
from distembed.words.subwords import subword_need

# Heaps' exponent falls as a corpus grows, so that of a sample is too high for the whole.
_HEAPS_DAMPING = 0.85
_SOLVER_STEPS, _PASSES_PER_STEP = 10, 5
_NGRAMS_PER_WORD = 1.8
_PARTIAL_BYTES_PER_TOKEN = 11


def plan(
    corpus: Corpus, *, storage_options: Mapping[str, Any] | None = None, **options: Any
) -> dict[str, Any]:
    """Estimate what `build` will take, from about 25 MB of the text. Nothing is written.

    Parameters
    ----------
    corpus, storage_options, **options
        As for `build`, but not a dask.bag. Dropping duplicates, phrases and RCE contexts are not
        modelled.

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
        raise InputError("A dask.bag cannot be sampled. Give files, folders, globs or URLs.")
    corpus_size = _extrapolate(files, chosen)
    with open_executor(resources) as executor:
        budget, workers = executor.budget, executor.workers
    stages, words, nonzeros = _stages(corpus_size, chosen, resources, budget, workers)
    threads = 1 if budget.local else budget.threads
    shown = {
        name: {"least_memory": need.least(threads), "disk": int(disk), "tasks": int(tasks)}
        for name, (need, disk, tasks) in stages.items()
    }
    basis = 4 * words * (usual_basis(chosen.dim) + 200)
    return {
        "tokens": corpus_size.tokens,
        "words": words,
        "nonzeros": nonzeros,
        "least_memory": max(stage["least_memory"] for stage in shown.values()),
        "memory": budget.limit,
        "disk": sum(stage["disk"] for stage in shown.values()),
        "scratch": max(basis, _PARTIAL_BYTES_PER_TOKEN * corpus_size.tokens * chosen.window // 5),
        "tasks": sum(stage["tasks"] for stage in shown.values()),
        "stages": shown,
        "problem": _problem(budget, {name: stage[0] for name, stage in stages.items()}),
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


def _stages(
    corpus: _CorpusSize, options: BuildOptions, resources: Resources, budget: Budget, workers: int
) -> tuple[dict[str, tuple[Need, float, float]], int, int]:
    """Return each stage's need, disk and tasks; then the words and the non-zeros."""
    tokens, size, dim, known = (
        corpus.tokens,
        resources.partition_size,
        options.dim,
        len(corpus.counts),
    )
    targets = _band(corpus, options.target_band, options.max_vocab)
    contexts = _band(corpus, options.context_band, options.max_vocab)[
        : options.max_contexts or None
    ]
    tiling = plan_tiles(targets, contexts, tokens, windows_of(options, len(contexts)))
    words, strips, parts = len(targets), len(tiling.rows), math.ceil(corpus.text_bytes / size)
    counting = needs.cooccurrence(
        known, tiling.strip_nonzeros, tokens // parts, wanted_segment(tokens, size)
    )
    fits = _problem(budget, {"": counting}) is None
    task_bytes = budget.allow("", counting).task if fits else counting.task
    segments = segment_count(tokens, known, Sizing(workers, task_bytes, size))
    stages: dict[str, tuple[Need, float, float]] = {
        "corpus": (needs.reading(size), needs.DISK_PER_TOKEN * tokens, parts),
        "vocabulary": (
            needs.vocabulary(tokens // parts // 10, known),
            15 * known,
            2 * workers + parts / 60,
        ),
        "cooccurrence": (counting, needs.DISK_PER_NONZERO * tiling.nonzeros, segments + strips),
        "weights": (needs.weights(words, tiling.strip_nonzeros), 20 * words, strips),
    }
    if options.similarity == "stored":
        strips = math.ceil(words / BLOCK_WORDS)
        fullest = min(tiling.nonzeros // 2, BLOCK_WORDS * tiling.columns.size)
        need = needs.similarity(words, fullest, min(words, BLOCK_WORDS), tiling.columns.size)
        stages["similarity"] = need, matrix_bytes(words), strips * (strips + 3) / 2
    passes = _SOLVER_STEPS * _PASSES_PER_STEP * min(strips, MOST_TASKS)
    stages["eigenpairs"] = solver_need(words, options), 4 * words * dim, passes
    ngrams = min(options.max_ngrams, _NGRAMS_PER_WORD * words) * options.subwords
    need = (subword_need if options.subwords else solver_need)(words, options)
    stages["vectors"] = need, 4 * dim * (words + ngrams), 3 * math.ceil(words / CHUNK_ROWS) + 8
    sampled = min(tokens, needs.POOLED_TOKENS)
    stages["pooling"] = needs.pooling(words, sampled, dim), 4 * dim, math.ceil(tokens / sampled)
    return stages, words, tiling.nonzeros


def _band(corpus: _CorpusSize, band: tuple[float, float], most: int) -> np.ndarray:
    shares = corpus.counts / corpus.tokens
    if not len(inside := corpus.counts[(band[0] <= shares) & (shares <= band[1])]):
        raise InputError(
            f"No word's frequency is likely to be from {band[0]:g} to {band[1]:g}. Widen "
            "--target-band or --context-band."
        )
    return inside[: most or None]


def _problem(budget: Budget, stages: Mapping[str, Need]) -> str | None:
    try:
        budget.allow(*max(stages.items(), key=lambda stage: stage[1].least(budget.threads)))
        for name, need in stages.items():
            budget.allow(name, need)
    except InputError as error:
        return str(error)
    return None
