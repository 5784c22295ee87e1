"""Numbering the input's rows, and storing their text where any worker can fetch a range of it."""

from __future__ import annotations

import itertools
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from distembed.corpus.formats.layout import Reading
from distembed.corpus.given_texts import Sources
from distembed.corpus.reading import statistics
from distembed.corpus.reading.blocks import Block
from distembed.corpus.reading.partitions import Partition
from distembed.corpus.tokenisation import cut_files, left_out_of, over_items
from distembed.corpus.tokens.items import Batch
from distembed.errors import InputError
from distembed.runtime.collections import bag_of, delayed_chunks
from distembed.runtime.stage_context import StageContext
from distembed.store.arrays import read_array, write_array
from distembed.store.location import Location
from distembed.store.metadata import read_attributes, write_group
from distembed.store.tiles import Strips

# The `rows` of each batch, whether they are `split`, and its `id_fields`;
# whether the ids are all `integers`; and the `tally` of reading.
Kept = dict[str, Any]


class Rows(NamedTuple):
    """A line for each row; whether they are split into tokens; and their ids, if they have any."""

    text: bytes
    split: bool
    ids: list[Any] | None = None
    id_field: str | None = None


class StoredBatch(NamedTuple):
    """Where `Rows` are stored."""

    place: Location
    split: bool
    id_field: str | None


@dataclass(frozen=True)
class InputRows:
    """Stored batches of rows, one row a line; `strips` says which rows each batch has."""

    batches: Sequence[StoredBatch]
    strips: Strips
    integer_ids: bool
    account: dict[str, Any]
    text_bytes: int

    @classmethod
    def collect(cls, ctx: StageContext, sources: Sources, reading: Reading) -> InputRows:
        folder = ctx.temporary / f"batches-{reading.size}"
        if not isinstance(sources, Sequence):
            if reading.id_field or reading.unit:
                raise InputError("Each text in memory is one row. Drop id_field and unit.")
            results = over_items(ctx, "read-rows", partial(_from_items, folder), sources)
        else:
            ctx.engine.require_visible(file.location for file in sources)
            partitions = enumerate(cut_files(ctx, sources, reading))
            rows = bag_of("read-rows", _from_files, [(folder / at, own) for at, own in partitions])
            results = ctx.compute(*delayed_chunks(rows))
        kept, tally = [own for [own] in results], Counter(left_out_of(sources))
        for own in kept:
            tally.update(own["tally"])
        statistics.warn_of_losses(read := statistics.summarise(tally))
        statistics.require_fields(read, reading.text_field)
        if not (counts := [count for own in kept for count in own["rows"]]):
            raise InputError("The input holds no sentences. Check its paths and --text-field.")
        places = [
            StoredBatch(folder / at / number, split, partition["id_fields"][number])
            for at, partition in enumerate(kept)
            for number, split in enumerate(partition["split"])
        ]
        strips, integers = (
            Strips((0, *itertools.accumulate(counts))),
            all(own["integers"] for own in kept),
        )
        return cls(places, strips, integers, read, tally[statistics.TEXT_BYTES])

    @property
    def id_field(self) -> str | None:
        """The field with the ids: the one that was asked for, or else the first file's."""
        return next((batch.id_field for batch in self.batches if batch.id_field), None)

    def select(self, span: slice) -> RowRange:
        return RowRange(tuple((self.batches[at], rows) for at, rows in self.strips.covering(span)))


@dataclass(frozen=True)
class RowRange:
    """Consecutive rows, as parts of batches."""

    pieces: tuple[tuple[StoredBatch, slice], ...]

    def texts(self) -> Iterator[tuple[bytes, bool]]:
        """Yield lines, and whether they are split into tokens already."""
        for batch, rows in self.pieces:
            text = read_array(batch.place / "text")
            edges = np.append(0, np.flatnonzero(text == ord("\n")) + 1)
            yield text[edges[rows.start] : edges[rows.stop]].tobytes(), batch.split

    def ids(self) -> list[Any]:
        """Return each row's id, or None where its file has none."""
        ids: list[Any] = []
        for batch, rows in self.pieces:
            if batch.id_field:
                ids += json.loads(read_array(batch.place / "ids").tobytes())[rows]
            else:
                ids += [None] * (rows.stop - rows.start)
        return ids


def _from_files(place: Location, partition: Partition) -> list[Kept]:
    tally = Counter[str]()
    batches = (_rows_of(block, tally) for block in partition.blocks(tally))
    return [read_attributes(place) or _keep(place, batches, tally)]


def _rows_of(block: Block, tally: Counter[str]) -> Rows:
    text, ids = block.rows(tally)
    return Rows(text, False, ids, None if ids is None else block.layout.id_field)


def _from_items(folder: Location, batches: Iterable[Batch], number: int) -> list[Kept]:
    rows = (Rows(batch.lines(), batch.split) for batch in batches)
    return [_keep(folder / number, rows, Counter())]


def _keep(place: Location, batches: Iterable[Rows], tally: Counter[str]) -> Kept:
    kept: Kept = {"rows": [], "split": [], "id_fields": [], "integers": True, "tally": tally}
    for text, split, ids, id_field in batches:
        if not text:
            continue
        tally[statistics.TEXT_BYTES] += len(text)
        tally[statistics.UNSEGMENTED_BYTES] += len(text) * statistics.lacks_spaces(text)
        batch = place / len(kept["rows"])
        write_array(batch / "text", np.frombuffer(text, np.uint8))
        if ids is not None:
            write_array(batch / "ids", np.frombuffer(json.dumps(ids).encode(), np.uint8))
        kept["integers"] &= all(i is None or (type(i) is int and abs(i) < 2**63) for i in ids or ())
        kept["split"].append(split)
        kept["id_fields"].append(id_field)
        kept["rows"].append(text.count(b"\n"))
    write_group(place, kept)
    return kept
