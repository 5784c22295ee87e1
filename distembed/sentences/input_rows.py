"""Numbering the input's rows, and storing their text where any worker can fetch a range of it.

A chunk of the output has a fixed number of rows, but nobody knows how many rows a partition of the
input has before it is read. So each partition is read once, and stored as batches with one row a
line. The batches' lengths then say where every row is.
"""

from __future__ import annotations

import itertools
import json
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, NamedTuple, TypedDict, cast

import numpy as np

from distembed.config import EmbedOptions, Resources
from distembed.corpus.formats.layout import ReadOptions
from distembed.corpus.given_texts import Sources
from distembed.corpus.reading import statistics
from distembed.corpus.reading.blocks import Lines
from distembed.corpus.reading.partitions import Partition
from distembed.corpus.tokenisation import cut_files, left_out_of, map_text_batches, record_limit
from distembed.corpus.tokens.items import Batch
from distembed.errors import InputError
from distembed.model.model import Model
from distembed.runtime.graphs import tasks
from distembed.runtime.memory import MemoryNeed
from distembed.runtime.runner import open_job
from distembed.runtime.stage_context import StageContext
from distembed.store.arrays import read_array, write_array
from distembed.store.location import Location
from distembed.store.metadata import read_attributes, write_group
from distembed.store.tiles import Strips
from distembed.version import __version__, installed_segmenter

# The memory that a byte of one row takes while the row is pooled. It limits a row's length.
_BYTES_PER_ROW_BYTE = 50


@contextmanager
def open_row_job(
    name: str,
    sources: Sources,
    options: EmbedOptions,
    model: Model,
    *,
    beside: Location,
    settings: Any,
    need: MemoryNeed,
    resources: Resources,
    progress: bool,
    resumable: bool = True,
) -> Iterator[tuple[StageContext, InputRows]]:
    """Start or resume a job on numbered rows, and yield its context and the rows.

    Parameters
    ----------
    model
        Files of lists are read as they would be in building it.
    beside
        The rows wait in a hidden folder next to this location until the job ends.
    settings
        All else that decides the job's result. A job with other settings starts afresh.
    resumable
        False if the job depends on a user's function, which may have changed since.
    """
    folder = beside.parent / f".{beside.name}.unfinished"
    inputs: list[str] | str
    if resumable and isinstance(sources, list):
        inputs = [file.key for file in sources]
    else:
        inputs = uuid.uuid4().hex  # No earlier job matches this.
    items = model.internal.manifest["options"].get("recipe") == "items"
    splits_by_function = model.internal.splits_by_function
    splits_at_spaces = model.internal.tokeniser.split == "whitespace" and not splits_by_function
    identity = [
        inputs,
        asdict(options),
        settings,
        items,
        splits_at_spaces,
        __version__,
        installed_segmenter(),
    ]

    with open_job(name, folder, identity, need, resources, progress) as ctx:
        reading = ReadOptions.of(
            options,
            resources.partition_size,
            id_field=options.id_field,
            whole_rows=True,
            items=items,
            splits_at_spaces=splits_at_spaces,
            limit=record_limit(ctx, _BYTES_PER_ROW_BYTE),
        )
        is_segmenting = model.internal.tokeniser.rewrites or splits_by_function
        yield ctx, _store_rows(ctx, sources, reading, keeps_clauses=not (is_segmenting or items))


class StoredBatch(NamedTuple):
    """Where a batch of rows is, whether they are split into tokens, and the field of their ids."""

    location: Location
    is_split: bool
    id_field: str | None


@dataclass(frozen=True)
class InputRows:
    """All rows of the input, in stored batches.

    Attributes
    ----------
    batch_rows
        Which rows each batch has.
    integer_ids
        Whether every id fits an int64.
    statistics
        What was read, and what was skipped.
    text_bytes
        The size of all rows' text.
    """

    batches: Sequence[StoredBatch]
    batch_rows: Strips
    integer_ids: bool
    statistics: Mapping[str, Any]
    text_bytes: int

    def __len__(self) -> int:
        return self.batch_rows.size

    @property
    def id_field(self) -> str | None:
        """The field with the ids: the one that was asked for, or else the first file's."""
        return next((batch.id_field for batch in self.batches if batch.id_field), None)

    def select(self, span: slice) -> RowRange:
        """Return some consecutive rows, in a form that is small enough to give to a task."""
        covering = self.batch_rows.covering(span)
        return RowRange(tuple((self.batches[index], rows) for index, rows in covering))


@dataclass(frozen=True)
class RowRange:
    """Consecutive rows, as a slice of each batch that has some of them."""

    slices: tuple[tuple[StoredBatch, slice], ...]

    def texts(self) -> Iterator[tuple[bytes, bool]]:
        """Yield the lines from each batch, and whether they are split into tokens already."""
        for batch, rows in self.slices:
            text = read_array(batch.location / "text")
            line_starts = np.append(0, np.flatnonzero(text == ord("\n")) + 1)
            lines = text[line_starts[rows.start] : line_starts[rows.stop]]
            yield lines.tobytes(), batch.is_split

    def sentences(self) -> list[str]:
        """Return each row as a user would read it."""
        # Tokens that were given as a list are stored with a zero byte between them.
        texts = [text.replace(b"\0", b" ") if is_split else text for text, is_split in self.texts()]
        return b"".join(texts).decode().split("\n")[:-1]

    def ids(self) -> list[Any]:
        """Return each row's id, or None where its file has none."""
        ids: list[Any] = []
        for batch, rows in self.slices:
            if batch.id_field:
                batch_ids = json.loads(read_array(batch.location / "ids").tobytes())
                ids.extend(batch_ids[rows])
            else:
                ids.extend(itertools.repeat(None, rows.stop - rows.start))
        return ids


# Storing the rows


class _PartitionRecord(TypedDict):
    """What was stored of one partition.

    Attributes
    ----------
    batches
        Each one's number of rows, whether they are split into tokens, and the field of its ids.
    integers
        Whether every id fits an int64.
    tally
        The partition's share of the statistics of reading.
    """

    batches: list[tuple[int, bool, str | None]]
    integers: bool
    tally: Mapping[str, int]


def _store_rows(
    ctx: StageContext, sources: Sources, reading: ReadOptions, keeps_clauses: bool
) -> InputRows:
    """Read and store every partition, and number the rows.

    Text without spaces gets a warning if the model's tokeniser `keeps_clauses` whole.
    """
    folder = ctx.temporary / f"rows-{reading.size}"
    records = _store_partitions(ctx, sources, reading, folder)

    tally = Counter(left_out_of(sources))
    for record in records:
        tally.update(record["tally"])
    if not keeps_clauses:
        del tally[statistics.UNSEGMENTED_BYTES]
    summary = statistics.summarise(tally)
    statistics.warn_of_losses(summary)
    statistics.check_text_field_used(summary, reading.text_field)

    batches = []
    row_counts = []
    for partition, record in enumerate(records):
        for batch, (row_count, is_split, id_field) in enumerate(record["batches"]):
            batches.append(StoredBatch(folder / partition / batch, is_split, id_field))
            row_counts.append(row_count)
    if not batches:
        raise InputError("The input holds no sentences. Check its paths and --text-field.")

    return InputRows(
        batches=batches,
        batch_rows=Strips((0, *itertools.accumulate(row_counts))),
        integer_ids=all(record["integers"] for record in records),
        statistics=summary,
        text_bytes=tally[statistics.TEXT_BYTES],
    )


def _store_partitions(
    ctx: StageContext, sources: Sources, reading: ReadOptions, folder: Location
) -> list[_PartitionRecord]:
    """Store partition `i` under `folder / i`, with a task for each."""
    if isinstance(sources, Sequence):
        ctx.engine.require_visible(file.location for file in sources)
        partitions = cut_files(ctx, sources, reading)
        jobs = [(partition, folder / number) for number, partition in enumerate(partitions)]
        return list(ctx.compute(*tasks("read-rows", _store_file_partition, jobs)))
    if reading.id_field or reading.unit:
        raise InputError("Each text in memory is one row. Drop id_field and unit.")
    results = map_text_batches(ctx, "read-rows", partial(_store_items, folder), sources)
    # A partition of a bag is a list. Here each holds one record.
    return [record for [record] in results]


def _store_file_partition(partition: Partition, folder: Location) -> _PartitionRecord:
    finished = read_attributes(folder)
    if finished:  # An interrupted run has stored it.
        return cast(_PartitionRecord, finished)
    tally = Counter[str]()
    batches = (
        (rows, block.layout.id_field)
        for block in partition.blocks(tally)
        for rows in block.rows(tally)
    )
    return _write_batches(folder, batches, tally)


def _store_items(folder: Location, items: Iterable[Batch], number: int) -> list[_PartitionRecord]:
    """Store one partition of the texts that were given in memory."""
    batches = ((Lines(batch.lines(), batch.split), None) for batch in items)
    return [_write_batches(folder / number, batches, Counter())]


def _write_batches(
    folder: Location, batches: Iterable[tuple[Lines, str | None]], tally: Counter[str]
) -> _PartitionRecord:
    """Write batches, each given with its ids' field. The record comes last, to mark the end."""
    record = _PartitionRecord(batches=[], integers=True, tally=tally)
    for batch, id_field in batches:
        if not batch.text:
            continue
        tally[statistics.TEXT_BYTES] += len(batch.text)
        if not batch.is_split and statistics.lacks_spaces(batch.text):
            tally[statistics.UNSEGMENTED_BYTES] += len(batch.text)

        location = folder / len(record["batches"])
        write_array(location / "text", np.frombuffer(batch.text, np.uint8))
        if batch.ids is not None:
            # An id may be of any type that Parquet has, such as a date.
            ids = json.dumps(batch.ids, default=str).encode()
            write_array(location / "ids", np.frombuffer(ids, np.uint8))
            if not fit_int64(batch.ids):
                record["integers"] = False

        record["batches"].append((batch.text.count(b"\n"), batch.is_split, id_field))
    write_group(folder, record)
    return record


def fit_int64(ids: Iterable[Any]) -> bool:
    # `isinstance` would let True and False pass.
    return all(value is None or (type(value) is int and abs(value) < 2**63) for value in ids)
