"""Numbering the input's rows, and storing their text where any worker can fetch a range of it."""

from __future__ import annotations

import itertools
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from distembed.corpus.given_texts import Sources
from distembed.corpus.tokenisation import cut_files, left_out_of, over_items
from distembed.errors import InputError
from distembed.readers import account
from distembed.readers.layout import Reading
from distembed.readers.partitions import Partition
from distembed.runtime.dask_collections import bag_of, parts_of
from distembed.runtime.work import Work
from distembed.store.arrays import read_array, write_array
from distembed.store.location import Location
from distembed.store.metadata import read_attributes, write_group
from distembed.store.tiles import Strips
from distembed.tokens.items import Batch

Rows = tuple[bytes, list[Any] | None, bool]
# The `rows` of each batch and if they are `split`,
# whether the ids are all `integers`, and the `tally` of reading.
Kept = dict[str, Any]


@dataclass(frozen=True)
class InputRows:
    """Stored batches of rows, one row a line; `strips` says which rows each batch has."""

    batches: Sequence[tuple[Location, bool]]
    strips: Strips
    integer_ids: bool
    account: dict[str, Any]
    text_bytes: int

    @classmethod
    def collect(cls, work: Work, sources: Sources, reading: Reading) -> InputRows:
        folder = work.temporary / f"rows-{reading.size}"
        if not isinstance(sources, Sequence):
            if reading.id_field or reading.unit:
                raise InputError("Each text in memory is one row. Drop id_field and unit.")
            results = over_items(work, "read-rows", partial(_from_items, folder), sources)
        else:
            work.engine.require_visible(file.location for file in sources)
            partitions = enumerate(cut_files(work, sources, reading))
            rows = bag_of("read-rows", _from_files, [(folder / at, own) for at, own in partitions])
            results = work.compute(*parts_of(rows))
        kept, tally = [own for [own] in results], Counter(left_out_of(sources))
        for own in kept:
            tally.update(own["tally"])
        account.warn_of_losses(read := account.summarise(tally))
        account.require_fields(read, reading.text_field)
        if not (counts := [count for own in kept for count in own["rows"]]):
            raise InputError("The input holds no sentences. Check its paths and --text-field.")
        places = [
            (folder / at / n, split)
            for at, own in enumerate(kept)
            for n, split in enumerate(own["split"])
        ]
        strips, integers = (
            Strips((0, *itertools.accumulate(counts))),
            all(own["integers"] for own in kept),
        )
        return cls(places, strips, integers, read, tally[account.TEXT_BYTES])

    def select(self, span: slice) -> RowRange:
        return RowRange(tuple((*self.batches[at], rows) for at, rows in self.strips.covering(span)))


@dataclass(frozen=True)
class RowRange:
    """Consecutive rows, as parts of batches."""

    pieces: tuple[tuple[Location, bool, slice], ...]

    def texts(self) -> Iterator[tuple[bytes, bool]]:
        """Yield lines, and whether they are split into tokens already."""
        for batch, split, rows in self.pieces:
            text = read_array(batch / "text")
            edges = np.append(0, np.flatnonzero(text == ord("\n")) + 1)
            yield text[edges[rows.start] : edges[rows.stop]].tobytes(), split

    def ids(self) -> list[Any]:
        stored = ((read_array(batch / "ids"), rows) for batch, _, rows in self.pieces)
        return [name for ids, rows in stored for name in json.loads(ids.tobytes())[rows]]


def _from_files(place: Location, partition: Partition) -> list[Kept]:
    tally = Counter[str]()
    batches = ((*block.rows(tally), False) for block in partition.blocks(tally))
    return [read_attributes(place) or _keep(place, batches, tally)]


def _from_items(folder: Location, batches: Iterable[Batch], number: int) -> list[Kept]:
    return [_keep(folder / number, ((own.lines(), None, own.split) for own in batches), Counter())]


def _keep(place: Location, batches: Iterable[Rows], tally: Counter[str]) -> Kept:
    kept: Kept = {"rows": [], "split": [], "integers": True, "tally": tally}
    for text, ids, split in batches:
        if not text:
            continue
        tally[account.TEXT_BYTES] += len(text)
        tally[account.UNSEGMENTED_BYTES] += len(text) * account.lacks_spaces(text)
        batch = place / len(kept["rows"])
        write_array(batch / "text", np.frombuffer(text, np.uint8))
        if ids is not None:
            write_array(batch / "ids", np.frombuffer(json.dumps(ids).encode(), np.uint8))
        kept["integers"] &= all(i is None or (type(i) is int and abs(i) < 2**63) for i in ids or ())
        kept["split"].append(split)
        kept["rows"].append(text.count(b"\n"))
    write_group(place, kept)
    return kept
