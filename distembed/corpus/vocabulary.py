"""The `vocabulary` stage, which counts the words and chooses the targets and contexts among them.

The known words are those that occur `min_count` times or more. The targets are the known words
that get vectors: the rows of the co-occurrence matrix. The contexts are its columns.
"""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from dask.delayed import Delayed

from distembed.config import FrequencyRange, VocabularyOptions
from distembed.config.extensions import HIERARCHY
from distembed.corpus.lists.word_lists import nothing_matches
from distembed.corpus.texts import SMALLER_PARTITIONS, Text
from distembed.corpus.tokens.spellings import Spellings, SpellingTable
from distembed.corpus.tokens.tokeniser import Tokeniser
from distembed.corpus.word_counts import (
    BYTES_PER_SPELLING,
    FrequentWords,
    Tally,
    count_words,
    sort_by_count,
)
from distembed.errors import CorpusWarning, InputError
from distembed.runtime.graphs import task, tasks
from distembed.runtime.memory import BYTES_PER_WORD, MB, MemoryBudget, MemoryNeed
from distembed.runtime.stage import JobSize, Stage, StageCost, StageRecord
from distembed.runtime.stage_context import StageContext
from distembed.store.arrays import ChunkedArray, write_array
from distembed.store.location import Location
from distembed.store.manifest import AnyStage, StoredStage

# What to tell a user when the vocabulary does not fit in memory.
FEWER_WORDS = "raise --min-count"
# The options that limit the vocabulary by counts, rather than by lists of words.
_LIMITS = ("min_count", "max_vocab", "max_contexts", "target_band", "context_band")
# More memory than this makes a task that counts words no faster.
_AMPLE_TASK_BYTES = 400 * MB
# The bytes that a known word takes on disk, with its count.
_DISK_PER_WORD = 25
_WORDS_PER_CHUNK = 1 << 15


class VocabularyRecord(StageRecord):
    """How many tokens the text has, and how many distinct words, targets and contexts."""

    tokens: int
    distinct: int
    targets: int
    contexts: int
    has_letters: bool


Vocabulary = StoredStage[VocabularyRecord]


def vocabulary_stage(options: VocabularyOptions, tokeniser: Tokeniser) -> Stage[VocabularyRecord]:
    """Declare the stage. `tokeniser` spells the user's lists of words as the text is spelled."""
    limits = options.subset(*_LIMITS)
    stop_words = _normalise_list(options.stop_words, tokeniser)
    word_list = _normalise_list(options.word_list, tokeniser)
    rules = _Rules(VocabularyOptions(**limits), stop_words, word_list, options.has_one_vocabulary)
    lists = {
        "--stop-words": stop_words,
        "--clause-words": _normalise_list(getattr(options, "clause_words", None), tokeniser),
    }

    def check_and_measure(vocabulary: Vocabulary, size: JobSize) -> JobSize:
        for flag, listed in lists.items():
            if listed:
                _require_match(flag, listed, read_spellings(vocabulary), options.min_count)
        return measure_vocabulary(vocabulary, size)

    def graph(ctx: StageContext, text: Text) -> Delayed:
        # RCE's text is a bag of flattened contexts, which is folded to the counts of its words.
        count = HIERARCHY["word counts"] if options.uses_hierarchy else count_words
        buckets = count(ctx, text, options.min_count)
        tokens = text.record["tokens"]
        choosing = task("choose-vocabulary", _choose, rules, buckets, tokens, ctx.engine.budget)
        [chosen] = ctx.persist(choosing)
        [known] = ctx.compute(task("choose-vocabulary", _Chosen.size, chosen))
        words = _plan_words(ctx.location, known)
        writes = tasks(
            "write-words", _write_words, [(words, chosen, *at) for at in words.indices()]
        )
        record = task("write-vocabulary", _write_chosen, ctx.location, chosen, tokens)
        return task("vocabulary-record", _finish_words, words, writes, record)

    return Stage(
        name="vocabulary",
        record=VocabularyRecord,
        inputs=("text",),
        settings=[limits, stop_words, word_list, options.has_one_vocabulary],
        graph=graph,
        cost=counting_cost,
        revision=3,
        finished=check_and_measure,
        foresees=True,
    )


def _normalise_list(words: Any, tokeniser: Tokeniser) -> list[str] | None:
    if words is None:
        return None
    return sorted({tokeniser.normalise(word) for word in words})


@dataclass(frozen=True)
class _Rules:
    """What decides which of the known words are targets, and which are contexts."""

    limits: VocabularyOptions
    stop_words: list[str] | None
    word_list: list[str] | None
    has_one_vocabulary: bool

    def choose(
        self, words: Spellings, counts: np.ndarray, tokens: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the targets and the contexts as indices into `words`, before `max_contexts`."""
        limits = self.limits
        may_be_context = np.ones(len(words), bool)
        if self.stop_words:
            may_be_context = ~_are_among(words, self.stop_words)
        may_be_target = may_be_context
        if self.word_list:
            _require_match("--word-list", self.word_list, words, limits.min_count)
        if self.word_list is not None:
            may_be_target = may_be_context & _are_among(words, self.word_list)
        if not may_be_target.any():
            raise InputError(
                f"--stop-words and --word-list leave none of the {len(words):,} words seen "
                f"{limits.min_count} times or more. Check those lists."
            )
        targets = _in_band(counts, tokens, may_be_target, limits.target_band, "--target-band")
        contexts = _in_band(counts, tokens, may_be_context, limits.context_band, "--context-band")
        if self.has_one_vocabulary:
            contexts = targets
        return _first(targets, limits.max_vocab), _first(contexts, limits.max_vocab)


def _require_match(flag: str, listed: list[str], words: Spellings, min_count: int) -> None:
    if not _are_among(words, listed).any():
        raise nothing_matches(flag, listed, f"occurs in the text --min-count {min_count} times")


def allowed_by_lists(vocabulary: Vocabulary, words: Spellings) -> np.ndarray:
    """Say which further words may get vectors, by the lists that a vocabulary was chosen with."""
    arrays = {path.split("/")[1] for path in vocabulary.inventory()}
    is_allowed = np.ones(len(words), bool)
    if "stop_words" in arrays:
        is_allowed &= ~_are_among(words, vocabulary.read("stop_words"))
    if "word_list" in arrays:
        is_allowed &= _are_among(words, vocabulary.read("word_list"))
    return is_allowed


def _are_among(words: Spellings, listed: Iterable[str]) -> np.ndarray:
    members = Spellings.of(set(listed))
    return members.find(words) < len(members)


def _in_band(
    counts: np.ndarray, tokens: int, allowed: np.ndarray, band: FrequencyRange, flag: str
) -> np.ndarray:
    """Return the indices of the allowed words whose frequency, count / tokens, is in the band."""
    low, high = band
    frequencies = counts / tokens
    inside = np.flatnonzero(allowed & (low <= frequencies) & (frequencies <= high))
    if not len(inside):
        commonest = frequencies[allowed][0]
        rarest = frequencies[allowed][-1]
        raise InputError(
            f"No word's frequency is from {low:g} to {high:g}: in {tokens:,} tokens they "
            f"run from {rarest:.2g} to {commonest:.2g}. Widen the band, as in {flag} 0 1."
        )
    return inside


def _first(indices: np.ndarray, limit: int) -> np.ndarray:
    """Return the most frequent words up to a limit, where 0 is no limit."""
    return indices[:limit] if limit else indices


class _Chosen(NamedTuple):
    """The known words, the `arrays` to store beside them, and the number of all words."""

    tally: Tally
    arrays: dict[str, np.ndarray]
    distinct: int

    def size(self) -> int:
        return len(self.tally.counts)


def _choose(
    rules: _Rules, buckets: list[FrequentWords], tokens: int, budget: MemoryBudget
) -> _Chosen:
    distinct = sum(bucket.distinct for bucket in buckets)
    known = sum(len(bucket.tally.counts) for bucket in buckets)
    budget.allow("vocabulary", _need(chunk_spellings=0, known=known))
    if not known:
        raise InputError(
            f"None of the corpus's {distinct:,} words occurs {rules.limits.min_count} times. "
            "Lower --min-count, or add text."
        )
    tally = sort_by_count(buckets)
    targets, contexts = rules.choose(*tally, tokens)
    arrays = {
        "targets": targets,
        "contexts": _first(contexts, rules.limits.max_contexts),
        "uncapped_contexts": contexts,
    }
    for name, listed in (("stop_words", rules.stop_words), ("word_list", rules.word_list)):
        if listed is not None:
            arrays[name] = np.array(listed, object)
    return _Chosen(tally, arrays, distinct)


# Storing a vocabulary


def write_vocabulary(
    place: Location,
    words: list[str],
    counts: np.ndarray,
    targets: np.ndarray,
    contexts: np.ndarray,
    tokens: int,
    distinct: int,
) -> VocabularyRecord:
    """Store the known words with their counts. `targets` and `contexts` are indices into them."""
    write_array(place / "words", np.array(words, object), "known")
    tally = Tally(Spellings.of(words), counts)
    chosen = _Chosen(tally, {"targets": targets, "contexts": contexts}, distinct)
    return _write_chosen(place, chosen, tokens)


def _write_chosen(place: Location, chosen: _Chosen, tokens: int) -> VocabularyRecord:
    """Store all but the `words`. Tasks read the packed spellings, which cost no Python strings."""
    spellings, counts = chosen.tally
    write_array(place / "letters", spellings.letters)
    write_array(place / "lengths", spellings.lengths, "known")
    write_array(place / "counts", counts, "known")
    for name, values in chosen.arrays.items():
        write_array(place / name, values)
    targets = len(chosen.arrays["targets"])
    contexts = len(chosen.arrays["contexts"])
    return {
        "summary": f"{targets:,} words, {contexts:,} contexts",
        "tokens": tokens,
        "distinct": chosen.distinct,
        "targets": targets,
        "contexts": contexts,
        "has_letters": True,
    }


def _plan_words(place: Location, known: int) -> ChunkedArray:
    chunk_count = math.ceil(known / _WORDS_PER_CHUNK)
    chunks = (math.ceil(known / chunk_count),)
    return ChunkedArray.plan(place / "words", (known,), chunks, object, dimensions=("known",))


def _write_words(array: ChunkedArray, chosen: _Chosen, chunk: int) -> None:
    [span] = array.extent(chunk)
    words = chosen.tally.spellings.take(np.arange(span.start, span.stop)).to_list()
    array.write_chunk(np.array(words, object), chunk)


def _finish_words(
    array: ChunkedArray, _written: list[None], record: VocabularyRecord
) -> VocabularyRecord:
    array.write_metadata()
    return record


def read_spellings(vocabulary: Vocabulary) -> Spellings:
    """Return the known words. Slim vocabularies and those of format 1 have them only as strings."""
    if vocabulary.record.get("has_letters"):
        return Spellings(vocabulary.read("letters"), vocabulary.read("lengths"))
    return Spellings.of(vocabulary.read("words"))


# Looking tokens up in a stored vocabulary


@dataclass(frozen=True)
class Lexicon:
    """The vocabulary as lookup tables.

    The tables have an entry for each known word, then one for all unknown words, and then one for
    the line end.

    Attributes
    ----------
    table, counts
        The known words, and how often each occurs.
    row_of, context_of
        Each entry's rank among the targets, and among the contexts. An entry that is not among
        them has one past the last.
    tokens
        The number of tokens in the text.
    """

    table: SpellingTable
    counts: np.ndarray
    row_of: np.ndarray
    context_of: np.ndarray
    tokens: int

    @classmethod
    def load(cls, vocabulary: Vocabulary) -> Lexicon:
        counts = vocabulary.read("counts")
        return cls(
            table=SpellingTable.of(read_spellings(vocabulary)),
            counts=counts,
            row_of=_rank_table(vocabulary.read("targets"), len(counts)),
            context_of=_rank_table(vocabulary.read("contexts"), len(counts)),
            tokens=vocabulary.record["tokens"],
        )

    def entries_of(self, spellings: Spellings) -> np.ndarray:
        """Return each spelling's entry in the tables."""
        # `find` takes a line end for an unknown word, and its entry is the one after theirs.
        return self.table.find(spellings) + spellings.are_line_ends()

    def chances(self, entries: np.ndarray, subsample: float) -> np.ndarray:
        """Return the entries' chances of being kept: 1 for unknown words, and -1 for a line end."""
        known = len(self.counts)
        counts = self.counts[np.minimum(entries, known - 1)]
        chances = keep_chances(counts, self.tokens, subsample).astype(np.float32)
        chances[entries == known] = 1
        chances[entries > known] = -1
        return chances


def _rank_table(chosen: np.ndarray, known: int) -> np.ndarray:
    table = np.full(known + 2, len(chosen), np.uint32)
    table[chosen] = np.arange(len(chosen))
    return table


def keep_chances(counts: np.ndarray, tokens: int, subsample: float) -> np.ndarray:
    """Return the chance that subsampling keeps each word: `sqrt(subsample / frequency)`, or 1."""
    if not subsample:
        return np.ones(len(counts))
    return np.minimum(1, np.sqrt(subsample * tokens / counts))


# Sizes and costs


def measure_vocabulary(vocabulary: Vocabulary, size: JobSize) -> JobSize:
    """Return the job's size with what a finished vocabulary says about it."""
    counts = vocabulary.read("counts")
    return replace(
        size,
        tokens=vocabulary.record["tokens"],
        known=len(counts),
        targets=counts[vocabulary.read("targets")],
        contexts=counts[vocabulary.read("contexts")],
    )


def warn_of_lone_words(stage: AnyStage, size: JobSize) -> JobSize:
    """Warn of zero vectors, as the `finished` of a stage that counts them as `empty_rows`."""
    lone_words = stage.record["empty_rows"]
    if lone_words:
        warnings.warn(
            f"{lone_words:,} of {size.words:,} words never stand near a context word on their "
            "line. They have zero vectors, and are nobody's neighbours.",
            CorpusWarning,
            stacklevel=2,
        )
    return size


def lookup_bytes(words: int) -> int:
    """Return the memory that a task takes to find its tokens in a vocabulary of this size."""
    return 16 * MB + 50 * words


def counting_cost(size: JobSize) -> StageCost:
    """Return the cost of a stage that counts a text's words."""
    need = _need(size.chunk_spellings, size.known)
    return StageCost(need, disk=_DISK_PER_WORD * size.known, tasks=15 + size.chunks / 4)


def _need(chunk_spellings: int, known: int) -> MemoryNeed:
    """A task must have room for two chunks' tallies, and a process for all the known words."""
    least_task_bytes = 16 * MB + 2 * chunk_spellings * BYTES_PER_SPELLING
    remedy = FEWER_WORDS if known else SMALLER_PARTITIONS
    return MemoryNeed(least_task_bytes, _AMPLE_TASK_BYTES, known * BYTES_PER_WORD, remedy)
