"""The first stage: text goes through dask.bag and the tokeniser once, into a cache of parts."""

from __future__ import annotations

import os
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import dask.bag

from distembed.errors import InputError
from distembed.options import TextOptions
from distembed.runtime import needs
from distembed.runtime.runner import Record, Runner
from distembed.runtime.work import Work
from distembed.store.arrays import read_attributes, write_group
from distembed.store.location import Location, PathLike
from distembed.store.manifest import TOKEN_CACHE, Stage, fingerprint
from distembed.text.blocks import Block
from distembed.text.chunks import write_chunk
from distembed.text.layout import Layout, Reading
from distembed.text.partitions import Partition, plan_partitions
from distembed.text.scanning import Tokens, from_lines, item_batches, scan
from distembed.text.sources import SourceFile, find_files
from distembed.text.tokeniser import Tokeniser

Corpus: TypeAlias = PathLike | Iterable[PathLike] | dask.bag.Bag
Sources: TypeAlias = Sequence[SourceFile] | dask.bag.Bag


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
    writer = _PartWriter(
        runner.root, fingerprint(settings), tokeniser_of(options), own_function, reading
    )

    def make(work: Work) -> Record:
        write_group(runner.root / TOKEN_CACHE)
        if isinstance(sources, dask.bag.Bag):
            numbers = dask.bag.range(sources.npartitions, sources.npartitions)
            return _record(work.gather(sources.map_partitions(writer.from_texts, numbers)))
        work.executor.require_visible(file.location for file in sources)
        partitions = plan_partitions(sources, reading, work.scratch, work.unrecorded().map)
        bag = dask.bag.from_sequence(partitions, partition_size=1)
        return _record(work.gather(bag.map(writer.from_files)))

    files = [] if isinstance(sources, dask.bag.Bag) else [file.identity for file in sources]
    return runner.stage("corpus", [], [settings, files], make, needs.reading(reading.size))


@dataclass(frozen=True)
class _PartWriter:
    root: Location
    settings: str
    tokeniser: Tokeniser
    own_function: Callable[[str], Iterable[str]] | None
    reading: Reading

    def from_files(self, partition: Partition) -> Record:
        tally: Counter[str] = Counter()
        texts = (block.text(tally) for block in partition.blocks(tally))
        return self._part(
            partition.identity, map(self._scan, _joined(texts, self.reading.size)), tally
        )

    def from_texts(self, texts: Iterable[Any], numbers: Iterable[int]) -> list[Record]:
        tally: Counter[str] = Counter()
        return [self._part(list(numbers), self._scan_items(texts, tally), tally)]

    def _part(self, identity: Any, stretches: Iterable[Tokens], tally: Counter[str]) -> Record:
        name = fingerprint(self.settings, identity)
        path = f"{TOKEN_CACHE}/{name}"
        if record := read_attributes(self.root / path):
            return record
        chunks = [
            chunk
            for number, tokens in enumerate(stretches)
            for chunk in write_chunk(self.root, f"{path}/{number}", tokens)
        ]
        record = {"name": name, "chunks": chunks, "account": dict(tally)}
        write_group(self.root / path, record)
        return record

    def _scan(self, text: bytes) -> Tokens:
        if self.own_function is None:
            return scan(text, self.tokeniser)
        *lines, unfinished = text.decode().split("\n")
        tokens = from_lines(
            map(partial(_call, self.own_function), [*lines, unfinished]), self.tokeniser
        )
        return Tokens(tokens.ids[:-1], tokens.spellings)

    def _scan_items(self, items: Iterable[Any], tally: Counter[str]) -> Iterator[Tokens]:
        """Tokenise a bag's strings, each a document, or number its lists of tokens."""
        for batch in item_batches(items, self.reading.size):
            tally["documents"] += len(batch)
            if isinstance(batch[0], str):
                content = "\n\n".join([*batch, ""]).encode(errors="replace")
                block = Block(content, self.root, Layout("text", self.reading), 0, True)
                yield self._scan(block.text(tally))
            else:
                yield from_lines(batch, self.tokeniser)


def _call(function: Callable[[str], Iterable[str]], line: str) -> Iterable[str]:
    return function(line) if line else ()


def _joined(texts: Iterable[bytes], size: int) -> Iterator[bytes]:
    """Join small texts, since each chunk has a table of its own."""
    batch: list[bytes] = []
    held = 0
    for text in texts:
        batch.append(text)
        if (held := held + len(text)) >= size:
            yield b"".join(batch)
            batch, held = [], 0
    if held:
        yield b"".join(batch)


def _record(parts: list[Record]) -> Record:
    chunks = [chunk for part in parts for chunk in part["chunks"]]
    account: Counter[str] = Counter()
    for part in parts:
        account.update(part["account"])
    account["skipped: tokens that are too long"] = sum(chunk["too_long"] for chunk in chunks)
    tokens = sum(chunk["tokens"] for chunk in chunks)
    if not tokens:
        raise InputError("The corpus holds no words. Check its paths, --encoding and --text-field.")
    return {
        "summary": f"{tokens:,} tokens",
        "tokens": tokens,
        "account": dict(sorted((+account).items())),
        "parts": [part["name"] for part in parts],
        "chunks": chunks,
    }
