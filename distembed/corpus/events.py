"""The rows of a long table, which has one event to a row, as the `corpus` stage stores them.

Each row is one line of tokens. Beside a chunk of those lines lie the rows' keys, by which the
`grouped` stage then makes baskets or histories of them.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby
from typing import Any, NamedTuple

import numpy as np

from distembed.corpus.formats.fields import cells_are_items
from distembed.corpus.formats.layout import Layout, TokenLines
from distembed.corpus.formats.record_batches import TableFormat, batch_of, read_batch, texts_of
from distembed.corpus.reading import statistics
from distembed.corpus.reading.blocks import Block, Lines, without_marks
from distembed.corpus.tokens.items import Batch, pack_tokens
from distembed.corpus.tokens.scanner import Tokens
from distembed.corpus.tokens.spellings import Spellings
from distembed.corpus.tokens.stream import Chunk, ChunkRecord, write_chunk
from distembed.errors import InputError
from distembed.store.arrays import read_array, write_arrays
from distembed.store.location import Location


class EventRows(NamedTuple):
    """A block's rows before they are tokenised. `groups` and `order` are as in `Events`."""

    texts: list[str | TokenLines]
    groups: Tokens
    order: np.ndarray | None


@dataclass(frozen=True)
class Events:
    """Consecutive rows of a long table.

    Attributes
    ----------
    tokens
        A line for each row.
    groups
        One token for each row, which is spelled as its group's key.
    order
        Under --order-by, a string of bytes for each row, which sorts as the row should.
    """

    tokens: Tokens
    groups: Tokens
    order: np.ndarray | None

    @classmethod
    def merge(cls, runs: Sequence[Events]) -> Events:
        """Put runs of rows end to end."""
        orders = [run.order for run in runs if run.order is not None]
        return cls(
            Tokens.merge([run.tokens for run in runs]),
            Tokens.merge([run.groups for run in runs]),
            np.concatenate(orders) if orders else None,
        )

    @classmethod
    def read(cls, root: Location, chunk: ChunkRecord) -> Events:
        tokens = Chunk.of(root, chunk).tokens()
        return cls(tokens, read_groups(root, chunk), read_order(root, chunk))

    def select(self, rows: slice, tokens: slice) -> Events:
        """Return some rows, given where their tokens are too."""
        order = None if self.order is None else self.order[rows]
        return Events(self.tokens.select(tokens), self.groups.select(rows), order)

    def write(self, root: Location, path: str) -> list[ChunkRecord]:
        """Store a chunk of tokens as `write_chunk` does, and the keys beside it."""
        [record] = write_chunk(root, path, self.tokens)
        [record["groups"]] = write_chunk(root, f"{path}-groups", self.groups)
        record["order_bytes"] = 0
        if self.order is not None:
            record["order_bytes"] = self.order.itemsize
            keys = np.ascontiguousarray(self.order).view(np.uint8).reshape(len(self.order), -1)
            write_arrays(root / f"{path}-order", keys=keys)
        return [record]


def read_groups(root: Location, chunk: ChunkRecord) -> Tokens:
    """Read the `groups` of a stored chunk of events."""
    return Chunk.of(root, chunk["groups"]).tokens()


def read_order(root: Location, chunk: ChunkRecord) -> np.ndarray | None:
    """Read the `order` of a stored chunk of events."""
    if not chunk["order_bytes"]:
        return None
    keys = read_array(root / f"{chunk['path']}-order" / "keys")
    return keys.view(f"S{chunk['order_bytes']}").ravel()


def corpus_lines(block: Block, tally: Counter[str]) -> Iterator[Lines]:
    """Yield a block's lines as the `corpus` stage reads them, with --group-by or without."""
    if not block.layout.reading.group_by:
        return block.lines(tally)
    return row_lines(event_rows(block, tally).texts, block.layout)


def event_rows(block: Block, tally: Counter[str]) -> EventRows:
    """Return a block's rows with their keys. A row that lacks one is refused, or else skipped."""
    batch = _rows_with_keys(block, _batch_in(block, tally), tally)
    if not len(batch):
        return EventRows([], Tokens.join([]), None)
    texts: list[Any] = texts_of(batch)
    if block.layout.reading.skip_bad:
        texts = [without_marks(text, tally) for text in texts]

    encoded = batch["group"].cast("string").combine_chunks().dictionary_encode()
    groups = Tokens(encoded.indices.to_numpy().astype(np.uint32), _spellings(encoded.dictionary))
    order = _order_of(block, batch, tally) if block.layout.order_field else None
    return EventRows(texts, groups, order)


def row_lines(texts: Sequence[Any], layout: Layout) -> Iterator[Lines]:
    """Yield exactly one line for each row's text or tokens."""
    is_item = cells_are_items(layout)
    for kind, run in groupby(texts, type):
        if kind is list:
            packed = [pack_tokens(list(chain.from_iterable(lines))) for lines in run]
            yield Lines(Batch(packed, split=True).lines(), is_split=True)
        elif is_item:
            items = [cell.strip().replace("\0", " ") for cell in run]
            yield Lines(Batch(items, split=True).lines(), is_split=True)
        else:
            yield Lines(Batch(list(run), split=False).lines())


def _batch_in(block: Block, tally: Counter[str]) -> Any:
    """Return a block's records as an Arrow table, less the broken ones, and count both."""
    import pyarrow.compute

    if isinstance(block.layout.reader, TableFormat):
        batch = read_batch(block.content)
    else:
        batch = batch_of(block.parsed_records())
    is_whole = batch["text"].is_valid()
    if "tokens" in batch.column_names:
        is_whole = pyarrow.compute.or_(is_whole, batch["tokens"].is_valid())
    whole = batch.filter(is_whole)
    tally[statistics.BAD_RECORDS] += len(batch) - len(whole)
    tally[statistics.DOCUMENTS] += len(whole)
    return whole


def _rows_with_keys(block: Block, batch: Any, tally: Counter[str]) -> Any:
    """Trim the keys, and leave out the rows in which one is null, NaN or blank."""
    import pyarrow.compute

    for part in ("group", "order"):
        field = block.layout.fields.get(part)
        if field is None:
            continue
        keys = batch[part]
        if pyarrow.types.is_string(keys.type) or pyarrow.types.is_large_string(keys.type):
            keys = pyarrow.compute.utf8_trim_whitespace(keys)
            batch = batch.set_column(batch.column_names.index(part), part, keys)
            is_missing = pyarrow.compute.equal(keys, "").fill_null(True)
        else:
            is_missing = keys.is_null(nan_is_null=True)

        missing = np.flatnonzero(is_missing.to_numpy())
        if not len(missing):
            continue
        if not block.layout.reading.skip_bad:
            raise InputError(
                f"{block.place_of(int(missing[0]))} has no value in '{field}', which --{part}-by "
                "needs. Fill it in, or pass --skip-bad to skip and count such rows."
            )
        tally[statistics.NO_KEY] += len(missing)
        batch = batch.filter(pyarrow.compute.invert(is_missing))
    return batch


def _spellings(strings: Any) -> Spellings:
    """Take an Arrow array of strings, without a Python object for each."""
    import pyarrow.compute

    lengths = pyarrow.compute.binary_length(strings).to_numpy().astype(np.int32)
    _, offsets, letters = strings.buffers()
    start = int(np.frombuffer(offsets, np.int32)[strings.offset])
    text = np.frombuffer(letters, np.uint8)[start : start + lengths.sum()]
    return Spellings(np.concatenate([text, Spellings.of([]).letters]), lengths)


def _order_of(block: Block, batch: Any, tally: Counter[str]) -> np.ndarray:
    from distembed.corpus.order_keys import UnclearKeyError, order_keys

    try:
        return order_keys(batch["order"].combine_chunks(), tally)
    except UnclearKeyError as error:
        raise InputError(
            f"In '{block.layout.order_field}' of {block.location}, {error}, so its order would be "
            "a guess. Write dates as in 2024-02-01 13:05, and numbers as in 1234.5. If the rows "
            "are in order already, drop --order-by."
        ) from None
