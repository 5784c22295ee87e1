"""The `added` stage: all the words that updates have added, and the counts of every word.

A model reads these rows after those of its full fit, whose stages stay as they are.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from dask.delayed import Delayed

from distembed.corpus.texts import Text
from distembed.corpus.vocabulary import Vocabulary, counting_cost, read_spellings
from distembed.corpus.word_counts import FrequentWords, add_tallies, count_words
from distembed.model.subwords import Subwords
from distembed.runtime.graphs import task
from distembed.runtime.memory import BYTES_PER_WORD, MemoryNeed
from distembed.runtime.stage import JobSize, Stage, StageCost, StageRecord
from distembed.runtime.stage_context import StageContext
from distembed.store.arrays import write_array
from distembed.store.location import Location
from distembed.store.manifest import AnyStage
from distembed.store.vectors import write_whole_vectors
from distembed.words.subwords import blend_new_words
from distembed.words.suffixes import StoredRules, relatives_need
from distembed.words.updating.fit import Fit
from distembed.words.updating.projection import rotation_of


class AddedRecord(StageRecord):
    """How many `updates` there have been since the full fit, with how many `tokens` and `words`.

    `account` has the statistics of reading the latest one's text.
    """

    updates: int
    tokens: int
    words: int
    account: Mapping[str, Any]


class _Words(NamedTuple):
    words: np.ndarray
    counts: np.ndarray
    vectors: np.ndarray


def added_stage(fit: Fit, has_new_words: bool) -> Stage[AddedRecord]:
    inputs: tuple[str, ...] = ("corpus", "new text")
    if has_new_words:
        inputs += ("vocabulary", "vectors")
    return Stage(
        "added",
        AddedRecord,
        inputs=inputs,
        settings=fit.identity,
        graph=partial(_add_words, fit),
        cost=partial(_cost, fit),
    )


def _add_words(
    fit: Fit, ctx: StageContext, corpus: AnyStage, text: Text, *new: AnyStage
) -> Delayed:
    counts = task("add-counts", _raised_counts, fit, count_words(ctx, text, min_count=1))
    new_words = task("blend", _new_words, fit, *new) if new else None
    write = partial(_write, fit, ctx.location, corpus.record["account"], text.record["tokens"])
    return task("added-record", write, counts, new_words)


def _raised_counts(fit: Fit, buckets: list[FrequentWords]) -> np.ndarray:
    """Return the counts of the model's words, with their occurrences in the new text."""
    tally = add_tallies(bucket.tally for bucket in buckets)
    known = fit.known_spellings()
    occurrences = np.zeros(len(known) + 1, np.int64)  # The last is for all unknown words.
    occurrences[known.find(tally.spellings)] = tally.counts
    return fit.counts() + occurrences[fit.known_with_vectors()]


def _new_words(fit: Fit, vocabulary: Vocabulary, placed: AnyStage) -> _Words:
    """A vector would stay zero for good, so a word without any neighbour goes on waiting."""
    vectors = placed.read("vectors")
    has_vector = np.flatnonzero(vectors.any(axis=1))
    words = vocabulary.read("words")[has_vector]
    counts = vocabulary.read("counts")[has_vector]
    vectors = vectors[has_vector]
    if fit.options.subwords:
        built = fit.stages.get("unguided", fit.stages["vectors"])
        subwords = Subwords.open(fit.stages)
        rules = _suffix_rules(fit, built)
        vectors = blend_new_words(
            fit.options, built, subwords, rules, words.tolist(), counts, vectors
        )
    return _Words(words, counts, vectors)


def _suffix_rules(fit: Fit, built: AnyStage) -> StoredRules | None:
    """Relatives are words of the full fit, so earlier updates change nothing here."""
    if not built.record.get("suffix_rules"):
        return None
    # A release is guided and then aligned, which leaves its unguided stage as it was.
    is_guided = "unguided" in fit.stages
    unrotated = np.eye(fit.vectors.shape[1], dtype=np.float32)
    rotation = rotation_of(fit.stages["vectors"]) if is_guided else unrotated
    vocabulary = fit.stages["vocabulary"]
    targets = vocabulary.read("targets")
    words = read_spellings(vocabulary).take(targets)
    return StoredRules(built, rotation, words, vocabulary.read("counts")[targets], fit.vectors)


def _write(
    fit: Fit,
    folder: Location,
    account: Mapping[str, Any],
    new_tokens: int,
    old_counts: np.ndarray,
    new: _Words | None,
) -> AddedRecord:
    if new is None:
        no_vectors = np.empty((0, fit.vectors.shape[1]), np.float32)
        new = _Words(np.empty(0, object), np.empty(0, np.int64), no_vectors)
    tokens = fit.tokens_since + new_tokens
    # Pooling weighs a word by the frequency that it came with, so that no later update changes
    # the vector of a sentence of known words.
    frequencies = new.counts / (fit.tokens + tokens)
    words = new.words
    vectors = new.vectors
    if fit.added:
        words = np.concatenate([fit.added.read("words"), words])
        vectors = np.concatenate([fit.added.read("vectors"), vectors])
        frequencies = np.concatenate([fit.added.read("frequencies"), frequencies])

    write_array(folder / "words", words, "word")
    write_array(folder / "frequencies", frequencies, "word")
    write_array(folder / "counts", np.concatenate([old_counts, new.counts]), "row")
    write_whole_vectors(folder, vectors)
    return {
        "summary": f"{len(new.words):,} words, and {len(words):,} since the full fit",
        "updates": 1 + (fit.added.record["updates"] if fit.added else 0),
        "tokens": tokens,
        "words": len(words),
        "account": account,
    }


def _cost(fit: Fit, size: JobSize) -> StageCost:
    """A process holds the n-grams, some relatives, and a few copies of the added rows."""
    row_bytes = 4 * fit.options.dim
    words = size.words + (fit.added.record["words"] if fit.added else 0)
    subwords = Subwords.open(fit.stages)
    ngrams = len(subwords.table) if subwords else 0
    counting = counting_cost(size).need
    resident = fit.known_count * BYTES_PER_WORD + row_bytes * (ngrams + 5 * words)
    if subwords:
        resident += relatives_need(fit.known_count, fit.options.dim)
    need = MemoryNeed(counting.task, counting.wanted, resident, "build the model again")
    return StageCost(need, disk=row_bytes * words, tasks=10)
