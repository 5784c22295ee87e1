"""Choosing the targets and the contexts among the counted words."""

from __future__ import annotations

import warnings
from dataclasses import dataclass, replace

import numpy as np
from dask.delayed import Delayed

from distembed.config import FrequencyRange, VocabularyOptions
from distembed.corpus.texts import SMALLER, Text
from distembed.corpus.tokens.spellings import Spellings
from distembed.corpus.tokens.tokeniser import Tokeniser
from distembed.corpus.word_counts import BYTES_PER_SPELLING, Tally, count_words, in_order
from distembed.errors import CorpusWarning, InputError
from distembed.runtime.graphs import task
from distembed.runtime.memory import BYTES_PER_WORD, MB, MemoryBudget, MemoryNeed
from distembed.runtime.stage import JobSize, Stage, StageCost, StageRecord
from distembed.runtime.stage_context import StageContext
from distembed.store.arrays import write_array
from distembed.store.location import Location
from distembed.store.manifest import AnyStage, StoredStage

FEWER_WORDS = "raise --min-count"


class VocabularyRecord(StageRecord):
    tokens: int
    distinct: int
    targets: int
    contexts: int


Vocabulary = StoredStage[VocabularyRecord]


def vocabulary_stage(options: VocabularyOptions, tokeniser: Tokeniser) -> Stage[VocabularyRecord]:
    """Store the words of `min_count` or more, by falling count and then by code point."""
    stop_words, word_list = (
        None if listed is None else sorted({tokeniser.normalise(word) for word in listed})
        for listed in options.subset("stop_words", "word_list").values()
    )
    limits = options.subset("min_count", "max_vocab", "max_contexts", "target_band", "context_band")
    choice = _Choice(VocabularyOptions(**limits), stop_words, word_list)

    def graph(ctx: StageContext, text: Text) -> Delayed:
        buckets, tokens = count_words(ctx, text, options.min_count), text.record["tokens"]
        return task(
            "choose-vocabulary", choice.write, ctx.location, buckets, tokens, ctx.engine.budget
        )

    settings = [limits, stop_words, word_list]
    return Stage(
        "vocabulary",
        VocabularyRecord,
        ("text",),
        settings,
        graph,
        _cost,
        revision=2,
        finished=measure_vocabulary,
        foresees=True,
    )


def measure_vocabulary(vocabulary: Vocabulary, size: JobSize) -> JobSize:
    counts = vocabulary.read("counts")
    targets, contexts = (counts[vocabulary.read(role)] for role in ("targets", "contexts"))
    tokens = vocabulary.record["tokens"]
    return replace(size, tokens=tokens, known=len(counts), targets=targets, contexts=contexts)


def warn_of_lone_words(stage: AnyStage, size: JobSize) -> JobSize:
    """For a stage whose record counts its zero vectors as `empty_rows`."""
    if lone := stage.record["empty_rows"]:
        warnings.warn(
            f"{lone:,} of {size.words:,} words never stand near a context word on their line. "
            "They have zero vectors, and are nobody's neighbours.",
            CorpusWarning,
            stacklevel=2,
        )
    return size


def _cost(size: JobSize) -> StageCost:
    return StageCost(_need(size.chunk_spellings, size.known), 15 * size.known, 15 + size.chunks / 4)


def _need(chunk_spellings: int, words: int) -> MemoryNeed:
    least = 16 * MB + 2 * chunk_spellings * BYTES_PER_SPELLING
    return MemoryNeed(least, 400 * MB, words * BYTES_PER_WORD, FEWER_WORDS if words else SMALLER)


@dataclass(frozen=True)
class _Choice:
    options: VocabularyOptions
    stop_words: list[str] | None
    word_list: list[str] | None

    def write(
        self, place: Location, buckets: list[tuple[Tally, int]], tokens: int, budget: MemoryBudget
    ) -> VocabularyRecord:
        options, distinct = self.options, sum(own for _, own in buckets)
        budget.allow("vocabulary", _need(0, sum(len(counts) for (_, counts), _ in buckets)))
        words, counts = in_order([tally for tally, _ in buckets])
        if not words:
            raise InputError(
                f"None of the corpus's {distinct:,} words occurs {options.min_count} times. "
                "Lower --min-count, or add text."
            )
        usable = ~_among(words, self.stop_words) if self.stop_words else np.ones(len(words), bool)
        listed = usable if self.word_list is None else usable & _among(words, self.word_list)
        if not listed.any():
            raise InputError(
                f"--stop-words and --word-list leave none of the {len(words):,} words seen "
                f"{options.min_count} times or more. Check those lists."
            )
        targets = _in_band(counts, tokens, listed, options.target_band, "--target-band")
        contexts = _in_band(counts, tokens, usable, options.context_band, "--context-band")
        targets = targets[: options.max_vocab or None]
        contexts = contexts[: options.max_vocab or None]
        write_array(place / "uncapped_contexts", contexts)
        contexts = contexts[: options.max_contexts or None]
        return write_vocabulary(place, words, counts, targets, contexts, tokens, distinct)


def write_vocabulary(
    place: Location,
    words: list[str],
    counts: np.ndarray,
    targets: np.ndarray,
    contexts: np.ndarray,
    tokens: int,
    distinct: int,
) -> VocabularyRecord:
    write_array(place / "words", np.array(words, object), "known")
    write_array(place / "counts", counts, "known")
    write_array(place / "targets", targets)
    write_array(place / "contexts", contexts)
    return {
        "summary": f"{len(targets):,} words, {len(contexts):,} contexts",
        "tokens": tokens,
        "distinct": distinct,
        "targets": len(targets),
        "contexts": len(contexts),
    }


def _among(words: list[str], chosen: list[str]) -> np.ndarray:
    return np.fromiter(map(set(chosen).__contains__, words), bool, len(words))


def _in_band(
    counts: np.ndarray, tokens: int, allowed: np.ndarray, band: FrequencyRange, flag: str
) -> np.ndarray:
    frequencies = counts / tokens
    inside = np.flatnonzero(allowed & (band[0] <= frequencies) & (frequencies <= band[1]))
    if not len(inside):
        rarest, commonest = frequencies[allowed][[-1, 0]]
        raise InputError(
            f"No word's frequency is from {band[0]:g} to {band[1]:g}: in {tokens:,} tokens they "
            f"run from {rarest:.2g} to {commonest:.2g}. Widen the band, as in {flag} 0 1."
        )
    return inside


def keep_chances(counts: np.ndarray, tokens: int, subsample: float) -> np.ndarray:
    return (
        np.minimum(1, np.sqrt(subsample * tokens / counts)) if subsample else np.ones(len(counts))
    )


def lookup_bytes(words: int) -> int:
    """Return what a task takes to find its tokens in the vocabulary."""
    return 16 * MB + 50 * words


@dataclass(frozen=True)
class Lexicon:
    """The vocabulary as lookup tables. Two extra entries are for unknown words and line ends."""

    spellings: Spellings
    counts: np.ndarray
    row_of: np.ndarray
    context_of: np.ndarray
    tokens: int

    @classmethod
    def load(cls, vocabulary: Vocabulary) -> Lexicon:
        counts = vocabulary.read("counts")

        def ranks(chosen: np.ndarray) -> np.ndarray:
            table = np.full(len(counts) + 2, len(chosen), np.uint32)
            table[chosen] = np.arange(len(chosen))
            return table

        spellings = Spellings.of(vocabulary.read("words"))
        tables = ranks(vocabulary.read("targets")), ranks(vocabulary.read("contexts"))
        return cls(spellings, counts, *tables, vocabulary.record["tokens"])

    def words_of(self, spellings: Spellings) -> np.ndarray:
        """Return each spelling's entry in the tables."""
        return self.spellings.find(spellings) + spellings.are_line_ends()

    def chances(self, subsample: float) -> np.ndarray:
        """Return each entry's chance of being kept, or -1 for a line end."""
        known = keep_chances(self.counts, self.tokens, subsample)
        return np.append(known, [1, -1]).astype(np.float32)
