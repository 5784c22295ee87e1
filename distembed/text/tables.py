"""The records of CSV, TSV, Parquet and JSON documents, which are only read from their start."""

import csv
import itertools
import re
from collections import deque
from collections.abc import Iterator
from typing import Any

from distembed.errors import InputError
from distembed.text.formats import JSON, json_record, text_of
from distembed.text.layout import Layout
from distembed.text.opening import LONGEST_RECORD, OpenText
from distembed.text.parquet import open_parquet, parquet_errors

Record = tuple[Any, str] | None
_PARQUET_BATCH_BYTES, _PARQUET_BATCH_ROWS = 1 << 22, 1024
_LINES_IN_TSV_FIELD = 10_000
_BETWEEN_OBJECTS = re.compile(r"[\s,\[\]]*")


def records(file: OpenText, layout: Layout) -> Iterator[Record]:
    """Yield (id, text) for each row, or None for a broken one that may be skipped."""
    assert layout.text_field is not None
    if layout.format == "parquet":
        yield from _parquet_records(file, layout.text_field, layout.id_field)
    elif layout.format == "json":
        yield from _json_records(file, layout)
    else:
        text = layout.columns.index(layout.text_field)
        name = layout.columns.index(layout.id_field) if layout.id_field else None
        skip, width = layout.header_line + 1, len(layout.columns)
        for row in _delimited_rows(file, layout.delimiter, skip, width):
            yield (None if name is None else row[name], row[text]) if row else None


def _parquet_records(file: OpenText, text_field: str, id_field: str | None) -> Iterator[Record]:
    columns, table = list(dict.fromkeys(filter(None, [text_field, id_field]))), open_parquet(file)
    with parquet_errors(file):
        groups = map(table.metadata.row_group, range(table.num_row_groups))
        row_bytes = max((g.total_byte_size // max(g.num_rows, 1) for g in groups), default=1)
        rows = max(1, min(_PARQUET_BATCH_ROWS, _PARQUET_BATCH_BYTES // max(row_bytes, 1)))
        for batch in table.iter_batches(rows, columns=columns, use_threads=False):
            names = batch[id_field].to_pylist() if id_field else [None] * len(batch)
            for name, value in zip(names, batch[text_field].to_pylist(), strict=True):
                if (text := text_of(value)) is None:
                    raise InputError(
                        f"'{text_field}' in {file.location} is not text. Change --text-field."
                    )
                yield name, text


def _json_records(file: OpenText, layout: Layout) -> Iterator[Record]:
    for number, value in enumerate(_json_values(file), 1):
        record = json_record(value, layout)
        if isinstance(record, str) and not file.skip_bad:
            raise InputError(
                f"Record {number:,} of {file.location} {record}. Mend it, check --text-field, or "
                "pass --skip-bad to skip and count such records."
            )
        yield None if isinstance(record, str) else record


def _json_values(file: OpenText) -> Iterator[Any]:
    """Yield the objects of an array, or objects that follow each other over many lines."""
    pending, at, found, retry = "", 0, 0, 0
    for piece in itertools.chain(file.pieces(), [None]):
        pending, at = pending[at:] + (piece or b"").decode(), 0
        if piece is not None and len(pending) < retry:
            continue
        while (at := _BETWEEN_OBJECTS.match(pending, at).end()) < len(pending):  # type: ignore[union-attr]
            try:
                value, at = JSON.raw_decode(pending, at)
            except (ValueError, RecursionError):
                break
            found += 1
            yield value
        retry = min(2 * (len(pending) - at), LONGEST_RECORD)  # So a long object costs few tries.
        if at < len(pending) and (piece is None or len(pending) - at > LONGEST_RECORD):
            raise InputError(
                f"Record {found + 1:,} of {file.location} is not valid JSON, is nested too deeply "
                f"or has over {LONGEST_RECORD >> 20} MiB. Mend it."
            )


def _delimited_rows(file: OpenText, delimiter: str, skip: int, width: int) -> Iterator[list[str]]:
    """Yield rows of `width` fields, or none. A TSV line with stray quotes is taken as it is."""
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_RECORD))
    source = itertools.islice(enumerate(file.lines(), 1), skip, None)
    ahead: deque[tuple[int, str]] = deque()

    def following() -> Iterator[str]:
        """Look at further lines without using them up."""
        size = 0
        for at in itertools.count():
            if at == len(ahead):
                ahead.extend(itertools.islice(source, 1))
            if at == len(ahead) or (size := size + len(ahead[at][1])) > LONGEST_RECORD:
                return
            yield ahead[at][1]

    while numbered := (ahead.popleft() if ahead else next(source, None)):
        number, line = numbered
        fields = line.removesuffix("\n").split(delimiter)
        if '"' in line:
            most = _LINES_IN_TSV_FIELD if delimiter == "\t" else None
            lines = itertools.chain([line], itertools.islice(following(), most))
            quoted, further = _parse_quoted(lines, delimiter)
            # Two stray quotes on whole rows can look like one field that spans lines.
            next_is_row = further and ahead[0][1].count("\t") == width - 1
            if len(quoted) == width and not (most and next_is_row and len(fields) == width > 1):
                fields = quoted
                for _ in range(further):
                    ahead.popleft()
            elif delimiter != "\t":
                fields = []
        if len(fields) == width:
            yield fields
        elif line.strip(f" \n{delimiter}"):
            if not file.skip_bad:
                raise InputError(
                    f"Line {number:,} of {file.location} does not have {width} well-quoted "
                    "fields. Mend it, or pass --skip-bad to skip and count such lines."
                )
            yield []


def _parse_quoted(lines: Iterator[str], delimiter: str) -> tuple[list[str], int]:
    """Return one row's fields, or none if its quotes are bad, and the further lines it takes."""
    reader = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=delimiter != "\t")
    try:
        return next(reader), reader.line_num - 1
    except csv.Error:
        return [], 0
