"""The first stage: text goes through dask.bag and the tokeniser once, into a cache of parts."""

from __future__ import annotations

import os
import uuid
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

import dask.bag

from distembed.config import TextOptions
from distembed.corpus.parts import PartWriter
from distembed.corpus.token_cache import TokenCache
from distembed.errors import InputError
from distembed.readers import account
from distembed.readers.layout import Reading
from distembed.readers.partitions import plan_partitions
from distembed.readers.sources import SourceFile, find_files
from distembed.runtime import needs
from distembed.runtime.runner import Record, Runner
from distembed.runtime.work import Work
from distembed.store.arrays import write_group
from distembed.store.location import PathLike
from distembed.store.manifest import TOKEN_CACHE, Stage, fingerprint
from distembed.tokens.tokeniser import Tokeniser

Corpus: TypeAlias = PathLike | Iterable[PathLike] | dask.bag.Bag
Sources: TypeAlias = Sequence[SourceFile] | dask.bag.Bag
_LEAST_DISK_PER_BYTE = 0.2


def find_sources(corpus: Corpus, storage_options: Mapping[str, Any] | None) -> Sources:
    if isinstance(corpus, dask.bag.Bag):
        return corpus
    names = (
        list(corpus) if isinstance(corpus, Iterable) and not isinstance(corpus, str) else [corpus]
    )
    if not all(isinstance(name, str | os.PathLike) for name in names):
        raise InputError(
            "A corpus is paths, globs, URLs or a dask.bag. For text or lists of tokens in memory, "
            "pass dask.bag.from_sequence(texts)."
        )
    return find_files(names, storage_options)


def tokeniser_of(options: TextOptions) -> Tokeniser:
    """Return the tokeniser to store. A user's function cannot be stored, so its tokens stand."""
    if callable(options.tokeniser):
        return Tokeniser("whitespace", keep_case=True)
    return Tokeniser(options.tokeniser, options.keep_case)


def tokenise(runner: Runner, sources: Sources, options: TextOptions) -> Stage:
    """Tokenise whatever is not in the cache. The record lists the chunks in corpus order."""
    settings = options.subset(*TextOptions.names(), "splits_sentences")
    own_function = options.tokeniser if callable(options.tokeniser) else None
    if own_function or isinstance(sources, dask.bag.Bag):
        settings = {"never reused": uuid.uuid4().hex}
    reading = Reading.of(options, runner.resources.partition_size)
    writer = PartWriter(
        runner.root, fingerprint(settings), tokeniser_of(options), own_function, reading
    )

    def make(work: Work) -> Record:
        write_group(runner.root / TOKEN_CACHE)
        if not isinstance(sources, dask.bag.Bag):
            return _record(_parts_of(work, sources, writer))
        numbers = dask.bag.range(sources.npartitions, sources.npartitions)
        return _record(work.gather(sources.map_partitions(writer.from_texts, numbers)))

    files = [] if isinstance(sources, dask.bag.Bag) else [file.key for file in sources]
    stage = runner.stage("corpus", [], [settings, files], make, needs.reading(reading.size))
    account.warn_of_losses(stage.record["account"])
    return stage


def _parts_of(work: Work, files: Sequence[SourceFile], writer: PartWriter) -> list[Record]:
    """Return the parts in corpus order, and open no file that is in the cache."""
    cache = TokenCache.read(work.executor, writer.root, writer.settings)
    known, excerpts = cache.whole_parts(files, writer.reading.size), cache.excerpts()
    unread = [file for at, file in enumerate(files) if at not in known and file.key not in excerpts]
    size = _LEAST_DISK_PER_BYTE * sum(file.size for file in unread)
    needs.require_disk(writer.root / TOKEN_CACHE, size, "the tokens", "build on another disk")
    work.executor.require_visible(file.location for file in unread)
    planned = plan_partitions(files, writer.reading, work.scratch, work.map, known)
    tasks = [
        (each, {f.key: excerpts[f.key] for f in getattr(each, "files", ()) if f.key in excerpts})
        for each in planned
        if not isinstance(each, dict)
    ]
    bag = dask.bag.from_sequence(tasks, partition_size=1).map(writer.from_files)
    written = iter(work.unrecorded().gather(bag) if tasks else ())  # The cache is their journal.
    return [each if isinstance(each, dict) else next(written) for each in planned]


def _record(parts: list[Record]) -> Record:
    chunks = [chunk for part in parts for chunk in part["chunks"]]
    tally: Counter[str] = Counter()
    for part in parts:
        tally.update(part["tally"])
    tally[account.TOO_LONG] = sum(chunk["too_long"] for chunk in chunks)
    tokens = sum(chunk["tokens"] for chunk in chunks)
    read = account.summarise(tally) | {"tokens": tokens}
    if not tokens:
        raise InputError(
            f"The corpus holds no words. {account.describe(read)} Check its paths, --encoding "
            "and --text-field."
        )
    return {
        "summary": f"{tokens:,} tokens",
        "tokens": tokens,
        "account": read,
        "parts": [part["name"] for part in parts],
        "chunks": chunks,
    }
