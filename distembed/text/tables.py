"""The records of CSV, TSV and Parquet files, which can only be read from their start."""

import csv
import itertools
from collections import deque
from collections.abc import Iterator
from typing import Any

from distembed.errors import InputError
from distembed.text.layout import Layout
from distembed.text.opening import LONGEST_RECORD, OpenText, open_parquet

Record = tuple[Any, str | None]
_PARQUET_BATCH_ROWS = 1024
_LINES_IN_TSV_FIELD = 10_000


def records(file: OpenText, layout: Layout) -> Iterator[Record]:
    """Yield (id, text) for each row."""
    assert layout.text_field is not None
    if layout.format == "parquet":
        yield from _parquet_records(file, layout.text_field, layout.id_field)
        return
    text = layout.columns.index(layout.text_field)
    name = layout.columns.index(layout.id_field) if layout.id_field else None
    for fields in _delimited_rows(
        file, layout.delimiter, layout.header_line + 1, len(layout.columns)
    ):
        yield None if name is None else fields[name], fields[text]


def _parquet_records(file: OpenText, text_field: str, id_field: str | None) -> Iterator[Record]:
    columns = list(dict.fromkeys(filter(None, [text_field, id_field])))
    for batch in open_parquet(file).iter_batches(
        _PARQUET_BATCH_ROWS, columns=columns, use_threads=False
    ):
        texts = batch[text_field].to_pylist()
        if not all(isinstance(text, str | None) for text in texts):
            raise InputError(f"'{text_field}' in {file.location} is not text. Change --text-field.")
        yield from zip(
            batch[id_field].to_pylist() if id_field else [None] * len(texts), texts, strict=True
        )


def _delimited_rows(file: OpenText, delimiter: str, skip: int, width: int) -> Iterator[list[str]]:
    """Yield rows of `width` fields. A tab-separated line with stray quotes is taken as it is."""
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_RECORD))
    source = itertools.islice(enumerate(file.lines(), 1), skip, None)
    ahead: deque[tuple[int, str]] = deque()

    def following() -> Iterator[str]:
        """Look at further lines without using them up."""
        yield from (line for _, line in list(ahead))
        for numbered in source:
            ahead.append(numbered)
            yield numbered[1]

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
        elif line.strip():
            raise InputError(
                f"Line {number:,} of {file.location} does not have {width} well-quoted fields. "
                "Mend it, or pass --input-format text."
            )


def _parse_quoted(lines: Iterator[str], delimiter: str) -> tuple[list[str], int]:
    """Return one row's fields, or none if its quotes are bad, and the further lines it takes."""
    reader = csv.reader(lines, delimiter=delimiter, strict=True)
    try:
        return next(reader), reader.line_num - 1
    except csv.Error:
        return [], 0
