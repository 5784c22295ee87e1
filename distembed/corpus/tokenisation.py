"""The `corpus` stage: a bag of the corpus's partitions is mapped through the tokeniser.

The tokens go into the model's token cache, which outlives the stage. So a later run reads only the
files that are new or have changed.
"""

from __future__ import annotations

import uuid
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import dask.bag
import numpy as np
from dask.delayed import Delayed

from distembed.config import ModelOptions, TextOptions
from distembed.corpus.files.source_file import SourceFile
from distembed.corpus.files.text_files import LONGEST_RECORD, RecordLimit
from distembed.corpus.formats.layout import ReadOptions
from distembed.corpus.given_texts import Sources, Stream
from distembed.corpus.partition_tokeniser import PartitionTokeniser
from distembed.corpus.reading import statistics
from distembed.corpus.reading.partitions import Partition, SmallFilesPartition, plan_partitions
from distembed.corpus.texts import (
    DISK_PER_TOKEN,
    TextRecord,
    count_lines,
    measure_text,
    reading_need,
)
from distembed.corpus.token_cache import CachedFile, CachedPartition, TokenCache
from distembed.corpus.tokens.items import Batch, item_batches
from distembed.corpus.tokens.stream import Chunk, chunks_of
from distembed.corpus.tokens.tokeniser import Tokeniser
from distembed.errors import InputError
from distembed.runtime.collections import bag_from_partitions, delayed_chunks
from distembed.runtime.graphs import Call, task, tasks
from distembed.runtime.memory import require_disk, shown_size
from distembed.runtime.stage import JobSize, Stage, StageCost
from distembed.runtime.stage_context import StageContext
from distembed.store.layout import TOKEN_CACHE
from distembed.store.manifest import StoredStage, fingerprint
from distembed.store.metadata import write_group

# The revision of the stage, and of the partitions in the cache.
_REVISION = 7
# The least that the tokens take on disk for each byte of a file. With less free, a run is refused.
_LEAST_DISK_PER_BYTE = 0.2
# The memory that parsing and tokenising take for each byte of one record, such as a JSON object.
_BYTES_PER_RECORD_BYTE = 12

# Takes the batches of one partition of texts in memory, and the partition's number.
BatchFunction = Callable[[Iterable[Batch], int], list[Any]]


class CorpusRecord(TextRecord):
    """`account` has the statistics of reading, and `parts` names the partitions in the cache."""

    account: dict[str, Any]
    parts: list[str]


def corpus_stage(
    sources: Sources, options: TextOptions, beside: Collection[str] = ()
) -> Stage[CorpusRecord]:
    """Declare the stage that tokenises whatever is not in the cache.

    An update adds its text `beside` the model's own entries of the cache, and reads none of them.
    """
    if options.group_by and not isinstance(sources, Sequence):
        raise InputError("group_by is for files. Save the table, or give a list for each group.")
    if options.group_by and options.unit:
        raise InputError("--group-by makes each group a line. Drop --unit.")
    if isinstance(sources, Sequence) and not callable(options.tokeniser):
        settings = options.subset(*TextOptions.names(), "splits_sentences")
        settings["items"] = ReadOptions.of(options, 0).items
        settings["segmenter"] = tokeniser_of(options).segmenter
        settings["revision"] = _REVISION
    else:
        # Nothing tells whether texts in memory, or a function, are the same as last time.
        settings = {"never reused": uuid.uuid4().hex}
    file_keys = [file.key for file in sources] if isinstance(sources, Sequence) else []
    return Stage(
        name="corpus",
        record=CorpusRecord,
        inputs=(),
        settings=[settings, file_keys],
        graph=partial(_graph, sources, options, fingerprint(settings), beside),
        cost=_cost,
        role="text",
        revision=_REVISION,
        finished=partial(_check_and_measure, options, bool(beside)),
    )


def tokeniser_of(options: TextOptions) -> Tokeniser:
    """Return the tokeniser to store. A user's function cannot be stored, so its tokens stand."""
    if callable(options.tokeniser):
        return Tokeniser("whitespace", keep_case=True)
    return Tokeniser(options.tokeniser, options.keep_case, options.language or "")


def _graph(
    sources: Sources,
    options: TextOptions,
    settings: str,
    beside: Collection[str],
    ctx: StageContext,
) -> Delayed:
    root = ctx.location.parent
    limit = record_limit(ctx, _BYTES_PER_RECORD_BYTE)
    tokeniser = PartitionTokeniser(
        root=root,
        settings=settings,
        tokeniser=tokeniser_of(options),
        user_function=options.tokeniser if callable(options.tokeniser) else None,
        reading=ReadOptions.of(options, ctx.partition_size, limit=limit),
    )
    write_group(root / TOKEN_CACHE)
    if not isinstance(sources, Sequence):
        tokenised = map_text_batches(ctx, "tokenise", tokeniser.from_texts, sources)
        return task("corpus-record", _record, tokenised, {})
    cache = TokenCache.read(ctx.engine, root, settings, beside)
    planned = _plan_files(ctx, sources, tokeniser, cache)
    return tokenise(tokeniser, planned, cache, left_out_of(sources))


# Files


def tokenise(
    tokeniser: PartitionTokeniser,
    planned: Sequence[Partition | CachedPartition],
    cache: TokenCache,
    left_out: Mapping[str, int],
) -> Delayed:
    """Tokenise the planned partitions that are not cached, and return the stage's record."""
    cached_files = cache.small_files()
    unread = [
        [(partition, _cached_files_in(partition, cached_files))]
        for partition in planned
        if not isinstance(partition, CachedPartition)
    ]
    partitions = bag_from_partitions("partitions", unread)
    tokenised = partitions.map_partitions(Call("tokenise", partial(_tokenise_files, tokeniser)))

    new_partitions = iter(delayed_chunks(tokenised))
    in_corpus_order: list[list[CachedPartition] | Delayed] = []
    for partition in planned:
        if isinstance(partition, CachedPartition):
            in_corpus_order.append([partition])
        else:
            in_corpus_order.append(next(new_partitions))
    return task("corpus-record", _record, in_corpus_order, left_out)


def _cached_files_in(
    partition: Partition, cached_files: Mapping[str, CachedFile]
) -> dict[str, CachedFile]:
    """Return only the cached files that one task needs, so that the graph stays small."""
    if not isinstance(partition, SmallFilesPartition):
        return {}
    keys = [file.key for file in partition.files]
    return {key: cached_files[key] for key in keys if key in cached_files}


def _tokenise_files(
    tokeniser: PartitionTokeniser, items: Iterable[tuple[Partition, Mapping[str, CachedFile]]]
) -> list[CachedPartition]:
    return [tokeniser.from_files(partition, cached_files) for partition, cached_files in items]


def _plan_files(
    ctx: StageContext, files: Sequence[SourceFile], tokeniser: PartitionTokeniser, cache: TokenCache
) -> list[Partition | CachedPartition]:
    """Return the corpus's partitions in order, without opening a file that is in the cache."""
    reusable = cache.reusable_partitions(files, tokeniser.reading.size)
    cached_files = cache.small_files()
    unread = [
        file
        for position, file in enumerate(files)
        if position not in reusable and file.key not in cached_files
    ]
    least_disk = _LEAST_DISK_PER_BYTE * sum(file.size for file in unread)
    require_disk(tokeniser.root / TOKEN_CACHE, least_disk, "the tokens", "build on another disk")
    ctx.engine.require_visible(file.location for file in unread)
    return cut_files(ctx, files, tokeniser.reading, reusable)


def cut_files(
    ctx: StageContext,
    files: Sequence[SourceFile],
    reading: ReadOptions,
    known: Mapping[int, Sequence[Any]] | None = None,
) -> list[Any]:
    """Plan partitions as `plan_partitions` does, with a task to look into each large file."""

    def on_workers(cut: Callable[[Any], Any], large_files: list[Any]) -> list[Any]:
        return ctx.compute(*tasks("cut-file", cut, [(file,) for file in large_files]))

    return plan_partitions(files, reading, ctx.temporary / "unpacked", on_workers, known)


def left_out_of(sources: Sources) -> Mapping[str, int]:
    """Return how many files the search for the sources left out, for each reason."""
    return getattr(sources, "left_out", {})


def record_limit(ctx: StageContext, bytes_per_byte: int) -> RecordLimit:
    """Return how long a record may be, if each of its bytes takes so many bytes of memory.

    A record is parsed whole, so a limit on memory is also a limit on its length.
    """
    budget = ctx.engine.budget
    task_memory = ctx.allowance.task + ctx.allowance.held // ctx.allowance.threads
    longest = task_memory // bytes_per_byte
    room = longest * bytes_per_byte
    if not budget.binding or longest >= LONGEST_RECORD:
        return RecordLimit(room=room)
    # The message about a longer record names the memory with which any record would fit.
    need_of_longest = replace(ctx.need, task=LONGEST_RECORD * bytes_per_byte)
    enough_memory = need_of_longest.least(budget.threads)
    return RecordLimit(longest, shown_size(enough_memory), room)


# Texts in memory


def map_text_batches(
    ctx: StageContext, name: str, function: BatchFunction, sources: dask.bag.Bag | Stream
) -> list[Any]:
    """Compute `function(batches, number)` for each partition of a bag or a stream of texts."""
    if isinstance(sources, Stream):
        return _over_stream(ctx, name, function, sources)
    numbers = dask.bag.range(sources.npartitions, npartitions=sources.npartitions)
    call = Call(name, partial(_over_partition, function, ctx.partition_size))
    # The graph is optimised here, which fuses the user's own steps and keeps their results lazy.
    return ctx.compute(*sources.map_partitions(call, numbers).to_delayed())


def _over_partition(
    function: BatchFunction, size: int, items: Iterable[Any], numbers: Iterable[int]
) -> list[Any]:
    [number] = numbers
    return function(item_batches(items, size), number)


def _over_stream(
    ctx: StageContext, name: str, function: BatchFunction, stream: Stream
) -> list[Any]:
    """Only the client can read a stream, so it hands out one batch for each thread at a time."""
    batches = enumerate(item_batches(stream.items, ctx.partition_size))
    results = []
    while next_batches := list(islice(batches, ctx.threads)):
        calls = [((batch,), number) for number, batch in next_batches]
        results += ctx.compute(*tasks(name, function, calls))
    return results


# The record and the cost


def _record(tokenised: list[list[CachedPartition]], left_out: Mapping[str, int]) -> CorpusRecord:
    partitions = [partition for task_result in tokenised for partition in task_result]
    chunks = [chunk for partition in partitions for chunk in partition.chunks]
    tokens = sum(chunk["tokens"] for chunk in chunks)

    tally = Counter(left_out)
    for partition in partitions:
        tally.update(partition.tally)
    statistics.check_order_keys(tally)
    tally[statistics.TOO_LONG] = sum(chunk["too_long"] for chunk in chunks)
    reading_statistics = {**statistics.summarise(tally), "tokens": tokens}
    if not tokens:
        raise InputError(
            f"The corpus holds no words. {statistics.describe(reading_statistics)} Check its "
            "paths, --encoding and --text-field."
        )
    return {
        "summary": f"{tokens:,} tokens",
        "tokens": tokens,
        "account": reading_statistics,
        "parts": [partition.name for partition in partitions],
        "chunks": chunks,
    }


def _check_and_measure(
    options: TextOptions, is_update: bool, corpus: StoredStage[CorpusRecord], size: JobSize
) -> JobSize:
    if not is_update:  # Its field may be meant for the model's other files.
        statistics.check_text_field_used(corpus.record["account"], options.text_field)
    statistics.warn_of_losses(corpus.record["account"])
    if isinstance(options, ModelOptions) and not options.group_by:
        _refuse_lone_items(corpus)
    return measure_text(corpus, size)


def _refuse_lone_items(corpus: StoredStage[CorpusRecord]) -> None:
    """Refuse a table in which no token has a neighbour, before later stages say less about it."""
    if not statistics.has_fields(corpus.record["account"]):
        return
    if corpus.record["tokens"] > count_lines(corpus.record):
        return
    if not any(map(_has_neighbours, chunks_of(corpus))):
        raise InputError(
            "Each row has only one word or item, so none has a context. Group the rows into "
            "baskets or histories with --group-by FIELD, or check --text-field."
        )


def _has_neighbours(chunk: Chunk) -> bool:
    line_lengths = np.diff(chunk.tokens().line_ends(), prepend=-1) - 1
    return chunk.tail > 0 or bool((line_lengths > 1).any())


def _cost(size: JobSize) -> StageCost:
    need = reading_need(size.partition_size)
    return StageCost(need, disk=DISK_PER_TOKEN * size.tokens, tasks=size.chunks + 2)
