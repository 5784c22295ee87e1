"""Numbering the input's rows, and keeping their text where any worker can fetch a range of it."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask.bag
import numpy as np

from distembed.corpus.tokenisation import Sources
from distembed.errors import InputError
from distembed.readers import account
from distembed.readers.layout import Reading
from distembed.readers.partitions import Partition, plan_partitions
from distembed.runtime.work import Work
from distembed.store.scratch import Scratch
from distembed.store.tiles import Strips
from distembed.tokens.scanner import item_batches, one_line_each

Rows = tuple[bytes, list[Any] | None]
Kept = tuple[list[tuple[str, int, bool]], Counter[str]]


@dataclass(frozen=True)
class InputRows:
    """Batches of rows in scratch, one row a line; `strips` says which rows each batch has."""

    scratch: Scratch
    names: tuple[str, ...]
    strips: Strips
    integer_ids: bool
    account: dict[str, Any]
    text_bytes: int

    @classmethod
    def collect(cls, work: Work, sources: Sources, reading: Reading) -> InputRows:
        if isinstance(sources, dask.bag.Bag):
            if reading.id_field or reading.unit:
                raise InputError("Each element of a bag is one row. Drop id_field and unit.")
            numbers = dask.bag.range(sources.npartitions, sources.npartitions)
            bag = sources.map_partitions(partial(_from_items, work.scratch, reading.size), numbers)
        else:
            work.executor.require_visible(file.location for file in sources)
            partitions = list(enumerate(plan_partitions(sources, reading, work.scratch, work.map)))
            bag = dask.bag.from_sequence(partitions, partition_size=1)
            bag = bag.map(partial(_from_files, work.scratch))
        parts, tally = work.gather(bag), Counter[str]()
        for _, own in parts:
            tally.update(own)
        account.warn_of_losses(read := account.summarise(tally))
        if not (batches := [batch for kept, _ in parts for batch in kept]):
            raise InputError("The input holds no sentences. Check its paths and --text-field.")
        names, counts, integers = zip(*batches, strict=True)
        strips = Strips((0, *np.cumsum(counts).tolist()))
        return cls(work.scratch, names, strips, all(integers), read, tally[account.TEXT_BYTES])

    def select(self, span: slice) -> RowRange:
        pieces = tuple((self.names[batch], rows) for batch, rows in self.strips.covering(span))
        return RowRange(self.scratch, pieces)


@dataclass(frozen=True)
class RowRange:
    """Consecutive rows, as parts of batches."""

    scratch: Scratch
    pieces: tuple[tuple[str, slice], ...]

    def texts(self) -> Iterator[bytes]:
        for name, rows in self.pieces:
            text = self.scratch.get(f"text/{name}")
            edges = np.append(0, np.flatnonzero(text == ord("\n")) + 1)
            yield text[edges[rows.start] : edges[rows.stop]].tobytes()

    def ids(self) -> list[Any]:
        stored = ((self.scratch.get(f"ids/{name}"), rows) for name, rows in self.pieces)
        return [name for ids, rows in stored for name in json.loads(ids.tobytes())[rows]]


def _from_files(scratch: Scratch, task: tuple[int, Partition]) -> Kept:
    (number, partition), tally = task, Counter[str]()
    return _keep(scratch, number, (block.rows(tally) for block in partition.blocks(tally)), tally)


def _from_items(
    scratch: Scratch, size: int, items: Iterable[Any], numbers: Iterable[int]
) -> list[Kept]:
    texts = (
        one_line_each(item if isinstance(item, str) else " ".join(item) for item in batch)
        for batch in item_batches(items, size)
    )
    return [_keep(scratch, next(iter(numbers)), ((text, None) for text in texts), Counter())]


def _keep(scratch: Scratch, partition: int, batches: Iterable[Rows], tally: Counter[str]) -> Kept:
    """Return each batch's name, its number of rows, and whether its ids are all integers."""
    kept: list[tuple[str, int, bool]] = []
    for text, ids in batches:
        if not text:
            continue
        tally[account.TEXT_BYTES] += len(text)
        tally[account.UNSEGMENTED_BYTES] += len(text) * account.lacks_spaces(text)
        name = f"{partition}.{len(kept)}"
        scratch.put(f"text/{name}", np.frombuffer(text, np.uint8))
        if ids is not None:
            scratch.put(f"ids/{name}", np.frombuffer(json.dumps(ids).encode(), np.uint8))
        integers = all(i is None or (type(i) is int and abs(i) < 2**63) for i in ids or ())
        kept.append((name, text.count(b"\n"), integers))
    return kept, tally
