"""The first stage: text goes through dask.bag and the tokeniser once, into a cache of parts."""

from __future__ import annotations

import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import dask.bag
from dask.delayed import Delayed

from distembed.config import TextOptions
from distembed.corpus.files.source_file import SourceFile
from distembed.corpus.files.text_files import LONGEST_RECORD, RecordLimit
from distembed.corpus.formats.layout import Reading
from distembed.corpus.given_texts import Sources
from distembed.corpus.parts import PartWriter
from distembed.corpus.reading import statistics
from distembed.corpus.reading.partitions import Partition, plan_partitions
from distembed.corpus.texts import DISK_PER_TOKEN, TextRecord, measure_text, reading_need
from distembed.corpus.token_cache import Part, TokenCache
from distembed.corpus.tokens.items import item_batches
from distembed.corpus.tokens.tokeniser import Tokeniser
from distembed.errors import InputError
from distembed.runtime.collections import bag_of, delayed_chunks
from distembed.runtime.graphs import Call, task, tasks
from distembed.runtime.memory import require_disk, shown_size
from distembed.runtime.stage import JobSize, Stage, StageCost
from distembed.runtime.stage_context import StageContext
from distembed.store.manifest import TOKEN_CACHE, StoredStage, fingerprint
from distembed.store.metadata import write_group

_LEAST_DISK_PER_BYTE = 0.2
_BYTES_PER_RECORD_BYTE = 12
_REVISION = 4  # Of cached parts as well as the stage.


class CorpusRecord(TextRecord):
    account: dict[str, Any]
    parts: list[str]


def tokeniser_of(options: TextOptions) -> Tokeniser:
    """Return the tokeniser to store. A user's function cannot be stored, so its tokens stand."""
    if callable(options.tokeniser):
        return Tokeniser("whitespace", keep_case=True)
    return Tokeniser(options.tokeniser, options.keep_case, options.language or "")


def corpus_stage(sources: Sources, options: TextOptions) -> Stage[CorpusRecord]:
    """Tokenise whatever is not in the cache."""
    settings = options.subset(*TextOptions.names(), "splits_sentences") | {"revision": _REVISION}
    own_function = options.tokeniser if callable(options.tokeniser) else None
    if own_function or not isinstance(sources, Sequence):
        settings = {"never reused": uuid.uuid4().hex}
    files = [file.key for file in sources] if isinstance(sources, Sequence) else []

    def graph(ctx: StageContext) -> Delayed:
        limit = record_limit(ctx, _BYTES_PER_RECORD_BYTE)
        root, reading = ctx.location.parent, Reading.of(options, ctx.partition_size, limit=limit)
        writer = PartWriter(
            root, fingerprint(settings), tokeniser_of(options), own_function, reading
        )
        write_group(root / TOKEN_CACHE)
        if isinstance(sources, Sequence):
            return tokenise(writer, *_planned(ctx, sources, writer), left_out_of(sources))
        return task(
            "corpus-record", _record, over_items(ctx, "tokenise", writer.from_texts, sources), {}
        )

    return Stage(
        "corpus",
        CorpusRecord,
        (),
        [settings, files],
        graph,
        _cost,
        "text",
        _REVISION,
        partial(_finished, options),
    )


def tokenise(
    writer: PartWriter,
    planned: Sequence[Partition | Part],
    cache: TokenCache,
    left_out: Mapping[str, int],
) -> Delayed:
    """Return the record, which lists cached and new parts in corpus order."""
    excerpts = cache.excerpts()
    unread = [
        (each, {f.key: excerpts[f.key] for f in getattr(each, "files", ()) if f.key in excerpts})
        for each in planned
        if not isinstance(each, dict)
    ]
    written = iter(delayed_chunks(bag_of("tokenise", writer.from_files, unread)))
    parts = [[each] if isinstance(each, dict) else next(written) for each in planned]
    return task("corpus-record", _record, parts, left_out)


def over_items(
    ctx: StageContext, name: str, function: Callable[..., list[Any]], sources: Any
) -> list[Any]:
    """Return `function(batches, number)` for each part of a bag or a stream.

    Only the client can read a stream, so it hands on a batch for each thread at a time.
    """
    size = ctx.partition_size
    if isinstance(sources, dask.bag.Bag):
        numbers = dask.bag.range(sources.npartitions, sources.npartitions)
        call = Call(name, partial(_over_partition, function, size))
        return ctx.compute(*sources.map_partitions(call, numbers).to_delayed())
    batches, results = enumerate(item_batches(sources.items, size)), []
    while some := [((batch,), number) for number, batch in islice(batches, ctx.threads)]:
        results += ctx.compute(*tasks(name, function, some))
    return results


def _over_partition(
    function: Callable[..., list[Any]], size: int, items: Iterable[Any], numbers: Iterable[int]
) -> list[Any]:
    return function(item_batches(items, size), next(iter(numbers)))


def left_out_of(sources: Sources) -> Mapping[str, int]:
    return getattr(sources, "left_out", {})


def record_limit(ctx: StageContext, bytes_per_byte: int) -> RecordLimit:
    """A record is parsed whole, so a limit on memory is one on its length."""
    budget, allowance = ctx.engine.budget, ctx.allowance
    longest = (allowance.task + allowance.held // allowance.threads) // bytes_per_byte
    room = longest * bytes_per_byte
    if not budget.binding or longest >= LONGEST_RECORD:
        return RecordLimit(room=room)
    need = replace(ctx.need, task=LONGEST_RECORD * bytes_per_byte).least(budget.threads)
    return RecordLimit(longest, shown_size(need), room)


def cut_files(
    ctx: StageContext, files: Sequence[SourceFile], reading: Reading, known: Any = None
) -> list[Any]:
    """Plan partitions, with a task to look into each large file."""

    def on_workers(cut: Callable[[Any], Any], large: list[Any]) -> list[Any]:
        return ctx.compute(*tasks("cut-file", cut, zip(large)))

    return plan_partitions(files, reading, ctx.temporary / "unpacked", on_workers, known)


def _planned(
    ctx: StageContext, files: Sequence[SourceFile], writer: PartWriter
) -> tuple[list[Any], TokenCache]:
    """Open no file that is in the cache."""
    cache = TokenCache.read(ctx.engine, writer.root, writer.settings)
    known, excerpts = cache.whole_parts(files, writer.reading.size), cache.excerpts()
    unread = [file for at, file in enumerate(files) if at not in known and file.key not in excerpts]
    size = _LEAST_DISK_PER_BYTE * sum(file.size for file in unread)
    require_disk(writer.root / TOKEN_CACHE, size, "the tokens", "build on another disk")
    ctx.engine.require_visible(file.location for file in unread)
    return cut_files(ctx, files, writer.reading, known), cache


def _cost(size: JobSize) -> StageCost:
    return StageCost(
        reading_need(size.partition_size), DISK_PER_TOKEN * size.tokens, size.chunks + 2
    )


def _finished(options: TextOptions, corpus: StoredStage[CorpusRecord], size: JobSize) -> JobSize:
    statistics.require_fields(corpus.record["account"], options.text_field)
    statistics.warn_of_losses(corpus.record["account"])
    return measure_text(corpus, size)


def _record(partitions: list[list[Part]], left_out: Mapping[str, int]) -> CorpusRecord:
    parts = [part for own in partitions for part in own]
    chunks = [chunk for part in parts for chunk in part["chunks"]]
    tally = Counter(left_out)
    for part in parts:
        tally.update(part["tally"])
    tally[statistics.TOO_LONG] = sum(chunk["too_long"] for chunk in chunks)
    tokens = sum(chunk["tokens"] for chunk in chunks)
    read = statistics.summarise(tally) | {"tokens": tokens}
    if not tokens:
        raise InputError(
            f"The corpus holds no words. {statistics.describe(read)} Check its paths, --encoding "
            "and --text-field."
        )
    return {
        "summary": f"{tokens:,} tokens",
        "tokens": tokens,
        "account": read,
        "parts": [part["name"] for part in parts],
        "chunks": chunks,
    }
