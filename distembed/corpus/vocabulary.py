"""Counting words exactly, and choosing the targets and the contexts among them."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from distembed.config import Band, VocabularyOptions
from distembed.errors import InputError
from distembed.runtime import needs
from distembed.runtime.runner import Record, Runner
from distembed.runtime.work import Work
from distembed.store.arrays import write_array
from distembed.store.location import Location
from distembed.store.manifest import Stage
from distembed.store.scratch import Scratch
from distembed.tokens.spellings import Spellings
from distembed.tokens.stream import Chunk, batches, chunks_of
from distembed.tokens.tokeniser import Tokeniser

Tally = tuple[Spellings, np.ndarray]
_FEWEST_BUCKETS = 4


def choose_vocabulary(
    runner: Runner,
    corpus: Stage,
    options: VocabularyOptions,
    tokeniser: Tokeniser,
    name: str = "vocabulary",
) -> Stage:
    """Store the words of `min_count` or more, by falling count and then by code point."""
    stop_words, word_list = (
        None if listed is None else sorted({tokeniser.normalise(word) for word in listed})
        for listed in options.subset("stop_words", "word_list").values()
    )

    def make(work: Work) -> Record:
        words, counts, distinct = count_words(work, corpus, options.min_count)
        if not words:
            raise InputError(
                f"None of the corpus's {distinct:,} words occurs {options.min_count} times. "
                "Lower --min-count, or add text."
            )
        tokens = corpus.record["tokens"]
        usable = ~_among(words, stop_words) if stop_words else np.ones(len(words), bool)
        listed = usable if word_list is None else usable & _among(words, word_list)
        if not listed.any():
            raise InputError(
                f"--stop-words and --word-list leave none of the {len(words):,} words seen "
                f"{options.min_count} times or more. Check those lists."
            )
        targets = _in_band(counts, tokens, listed, options.target_band, "--target-band")
        contexts = _in_band(counts, tokens, usable, options.context_band, "--context-band")
        targets = targets[: options.max_vocab or None]
        contexts = contexts[: options.max_vocab or None][: options.max_contexts or None]
        return write_vocabulary(work.location, words, counts, targets, contexts, tokens, distinct)

    settings = options.subset(
        "min_count", "max_vocab", "max_contexts", "target_band", "context_band"
    )
    need = needs.vocabulary(max(chunk.spelling_count for chunk in chunks_of(corpus)))
    return runner.stage(name, [corpus], [settings, stop_words, word_list], make, need)


def write_vocabulary(
    place: Location,
    words: list[str],
    counts: np.ndarray,
    targets: np.ndarray,
    contexts: np.ndarray,
    tokens: int,
    distinct: int,
) -> Record:
    write_array(place / "words", np.array(words, object))
    write_array(place / "counts", counts)
    write_array(place / "targets", targets)
    write_array(place / "contexts", contexts)
    return {
        "summary": f"{len(targets):,} words, {len(contexts):,} contexts",
        "tokens": tokens,
        "distinct": distinct,
        "targets": len(targets),
        "contexts": len(contexts),
    }


def count_words(work: Work, corpus: Stage, min_count: int) -> tuple[list[str], np.ndarray, int]:
    """Return the frequent words in order, their counts, and the number of distinct words.

    Rare words never reach the client: tallies are split by hash, and each bucket is summed alone.
    """
    chunks = chunks_of(corpus)
    sizes = [chunk.spelling_count for chunk in chunks]
    most = work.sizing.task_bytes // needs.BYTES_PER_SPELLING
    groups = batches(sizes, min(most, sum(sizes) / work.sizing.workers))
    # Buckets follow the data and not the workers, or the objects between them would be a square.
    buckets = max(-(-sum(sizes) // most), min(len(groups), _FEWEST_BUCKETS))
    work.map(partial(_tally_group, work.scratch, buckets), enumerate(chunks[g] for g in groups))
    found = work.map(partial(_tally_bucket, work.scratch, len(groups), min_count), range(buckets))
    frequent, distinct = map(sum, zip(*found, strict=True))
    work.executor.budget.allow("vocabulary", needs.vocabulary(max(sizes), frequent))
    tallies = [_get_tally(work.scratch, f"frequent/{bucket}") for bucket in range(buckets)]
    words = Spellings.join([spellings for spellings, _ in tallies]).to_list()
    counts = np.concatenate([bucket_counts for _, bucket_counts in tallies])
    order = np.argsort(np.array(words, np.dtypes.StringDType()), kind="stable")
    order = order[np.argsort(-counts[order], kind="stable")]
    return [words[at] for at in order.tolist()], counts[order], distinct


def _summed(tallies: Sequence[Tally]) -> Tally:
    spellings = Spellings.join([spellings for spellings, _ in tallies])
    numbers, firsts = spellings.intern()
    totals = np.zeros(len(firsts), np.int64)
    np.add.at(totals, numbers, np.concatenate([counts for _, counts in tallies], dtype=np.int64))
    return spellings.take(firsts), totals


def _tally_group(scratch: Scratch, buckets: int, task: tuple[int, Sequence[Chunk]]) -> None:
    group, chunks = task
    spellings, counts = _summed([(chunk.spellings(), chunk.counts()) for chunk in chunks])
    # The high bits, because hash tables are indexed by the low ones.
    bucket_of = (spellings.hashes() >> np.uint64(40)) % np.uint64(buckets)
    are_words = (spellings.lengths > 0) & (counts > 0) & ~spellings.are_line_ends()
    for bucket in range(buckets):
        numbers = np.flatnonzero(are_words & (bucket_of == bucket))
        _put_tally(scratch, f"shares/{group}.{bucket}", spellings.take(numbers), counts[numbers])


def _tally_bucket(scratch: Scratch, groups: int, min_count: int, bucket: int) -> tuple[int, int]:
    """Keep a bucket's frequent words; return their number, and that of all its words."""
    spellings, counts = _summed(
        [_get_tally(scratch, f"shares/{g}.{bucket}") for g in range(groups)]
    )
    frequent = np.flatnonzero(counts >= min_count)
    _put_tally(scratch, f"frequent/{bucket}", spellings.take(frequent), counts[frequent])
    return len(frequent), len(counts)


def _put_tally(scratch: Scratch, name: str, spellings: Spellings, counts: np.ndarray) -> None:
    scratch.put(f"{name}.letters", spellings.letters)
    scratch.put(f"{name}.numbers", np.stack([spellings.lengths, counts]))


def _get_tally(scratch: Scratch, name: str) -> Tally:
    lengths, counts = scratch.get(f"{name}.numbers", once=True)
    return Spellings(scratch.get(f"{name}.letters", once=True), lengths.astype(np.int32)), counts


def _among(words: list[str], chosen: list[str]) -> np.ndarray:
    return np.fromiter(map(set(chosen).__contains__, words), bool, len(words))


def _in_band(
    counts: np.ndarray, tokens: int, allowed: np.ndarray, band: Band, flag: str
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
