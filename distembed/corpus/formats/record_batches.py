"""Formats that must be parsed from their start, and the Arrow batches that hold their records.

One task parses such a file and others tokenise it, so its records may have to be stored between the
two. A block is therefore one batch in Arrow's IPC format, with some of these columns:

- `text` has strings. It is null where a record has tokens instead, or is broken.
- `tokens` has a list of lines for each record, and each line is a list of strings.
- `id`, `group` and `order` have whatever type the file gave them.
"""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from distembed.corpus.files.text_files import OpenText
from distembed.corpus.formats.layout import (
    Format,
    Layout,
    MalformedRecordError,
    ParsedRecords,
    Record,
    TokenLines,
)

# What a row adds to its block beside its text, so that short rows fill a block too.
ROW_OVERHEAD = 16

_BROKEN = (None, None, None, None)


class TableFormat(Format):
    """A format whose blocks are its parsed records. A subclass defines `records`."""

    is_streamed = True
    has_fields = True

    def records(self, file: OpenText, layout: Layout) -> Iterator[Record | None]:
        """Yield each record of the file, or None for a broken one that is to be skipped."""
        raise NotImplementedError

    def batches(self, file: OpenText, layout: Layout) -> Iterator[Any]:
        """Yield the records as Arrow tables, each with about a block's size of text."""
        records: list[Record | None] = []
        size = 0
        for record in self.records(file, layout):
            text_size = _text_size(record.text) if record else 0
            if text_size > file.limit.size:
                raise file.limit.exceeded(file.location, "in one field")
            records.append(record)
            size += text_size + ROW_OVERHEAD
            if record and record.group:
                size += len(record.group)
            if size >= layout.reading.size:
                yield batch_of(records)
                records = []
                size = 0
        if records:
            yield batch_of(records)

    def extract(self, block: bytes, layout: Layout, tally: Counter[str]) -> ParsedRecords:
        batch = read_batch(block)
        for record_id, text in zip(_values(batch, "id"), texts_of(batch), strict=True):
            if text is None:
                yield MalformedRecordError("is broken", 0)
            else:
                yield Record(record_id, text)


def batch_of(records: Sequence[Record | None]) -> Any:
    """Return records as an Arrow table. None stands for a broken one."""
    import pyarrow

    rows = [record or _BROKEN for record in records]
    ids, texts, groups, orders = ([row[part] for row in rows] for part in range(len(_BROKEN)))
    string = pyarrow.string()
    columns = {
        "id": _id_column(ids),
        "text": _column([text if isinstance(text, str) else None for text in texts], string),
        "group": _column(groups, string),
        "order": _column(orders, string),
    }
    if list in map(type, texts):
        token_lines = [text if isinstance(text, list) else None for text in texts]
        columns["tokens"] = _column(token_lines, pyarrow.list_(pyarrow.list_(string)))
    return pyarrow.table(columns)


def texts_of(batch: Any) -> list[str | TokenLines | None]:
    """Return each record's text or tokens, or None if it is broken."""
    texts = _values(batch, "text")
    if "tokens" not in batch.column_names:
        return texts
    pairs = zip(texts, _values(batch, "tokens"), strict=True)
    return [tokens if text is None else text for text, tokens in pairs]


def write_batch(batch: Any) -> bytes:
    """Return an Arrow table as the content of a block."""
    import pyarrow.ipc

    sink = pyarrow.BufferOutputStream()
    with pyarrow.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_table(batch.combine_chunks())
    return bytes(sink.getvalue())


def read_batch(block: bytes) -> Any:
    """Return the Arrow table in a block's content, without copying it."""
    import pyarrow.ipc

    return pyarrow.ipc.open_stream(block).read_all()


def _text_size(text: str | TokenLines) -> int:
    if isinstance(text, str):
        return len(text)
    return sum(len(token) + 1 for token in itertools.chain.from_iterable(text))


def _values(batch: Any, name: str) -> list[Any]:
    if name not in batch.column_names:
        return [None] * len(batch)
    column = batch[name]
    if str(column.type).endswith("string"):
        return list(column.to_numpy())  # This is several times faster.
    return list(column.to_pylist())


def _column(values: list[Any], arrow_type: Any) -> Any:
    import pyarrow

    try:
        return pyarrow.array(values, arrow_type)
    except UnicodeEncodeError:  # JSON can spell lone surrogates, which UTF-8 cannot hold.
        return pyarrow.array(_encoded(values), arrow_type)


def _encoded(value: str | Iterable[Any] | None) -> Any:
    if isinstance(value, str):
        return value.encode(errors="replace")
    return None if value is None else [_encoded(item) for item in value]


def _id_column(ids: list[Any]) -> Any:
    """Keep the ids' type if they have just one that Arrow can hold. Otherwise they are strings."""
    import pyarrow

    types = set(map(type, ids)) - {type(None)}
    if len(types) <= 1 and not types & {str, list, dict}:
        try:
            return pyarrow.array(ids)
        except (pyarrow.ArrowException, OverflowError):
            pass
    return _column([None if value is None else str(value) for value in ids], pyarrow.string())
