"""CSV with a basket to a row and an item to a cell, which `--recipe items` recognises."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from distembed.corpus.dialect_detection import find_dialect, head_lines
from distembed.corpus.files.text_files import OpenText
from distembed.corpus.formats.csv_table import CSV_SUFFIXES, checked_rows
from distembed.corpus.formats.layout import Layout, ReadOptions, Record
from distembed.corpus.formats.record_batches import TableFormat
from distembed.corpus.tables import Dialect, counts_up, read_rows, title_key
from distembed.errors import InputError

# The title of a column of items, and of one that holds anything else, as `title_key` spells them.
_ITEM_TITLE = re.compile(r"(item|product|v|column)(s|\(s\))?(?P<number>\d*)")
_OTHER_TITLE = re.compile(
    r"(order|basket|transaction|invoice|session|user|customer|item|product)s?(id|no|number)?"
    r"|id|tid|date|text"
)
# A table may have a few broken rows. Baskets have other lengths than the usual one more often.
_LEAST_UNEVEN_SHARE = 0.05


class Baskets(TableFormat):
    """Rows of any length, which a spreadsheet may have padded with empty cells."""

    has_fields = False

    def recognises(self, file: OpenText, start: str, reading: ReadOptions) -> bool:
        if not reading.items or reading.text_field or reading.group_by:
            return False
        lines = head_lines(file)
        is_csv = file.suffix in CSV_SUFFIXES
        if not is_csv and 2 * sum("," in line for line in lines) <= sum(map(bool, lines)):
            return False

        dialect = _dialect_of(file)
        rows = [row.fields for row in read_rows(lines, dialect)]
        has_spaces = any(" " in cell.strip() for row in rows for cell in row)
        if not is_csv and has_spaces:
            raise InputError(
                f"The items of {file.location} may be separated by commas or by spaces. Pass "
                "--input-format baskets for commas, or --input-format text for spaces."
            )
        if len(dialect.titles) > 1 and _is_header(dialect.keys):
            return True
        if _are_uneven(rows) and not _starts_with_titles(rows):
            return True
        if not is_csv:
            raise InputError(
                f"{file.location} has commas between its fields. Pass --input-format baskets if "
                "each is an item, or --group-by and --text-field if each row has one item."
            )
        return False

    def layout(self, name: str, file: OpenText, reading: ReadOptions) -> Layout:
        layout = super().layout(name, file, reading)
        dialect = _dialect_of(file)
        return replace(layout, dialect=dialect, has_lists=True, lists_are_tokens=True)

    def records(self, file: OpenText, layout: Layout) -> Iterator[Record | None]:
        first_item = 1 if layout.dialect.has_index else 0
        for cells in checked_rows(file, layout, uneven=True):
            yield None if cells is None else Record(None, [_items(cells[first_item:])])


def _dialect_of(file: OpenText) -> Dialect:
    lines = head_lines(file)
    dialect = find_dialect(file.location, lines)
    first_row = next(read_rows(lines, replace(dialect, width=0)), None)
    if first_row and not dialect.titles:
        titles = tuple(cell.strip() for cell in first_row.fields)
        below = read_rows(lines, replace(dialect, start=first_row.number, width=0))
        # Items may be called "item1" or "0" too, but those recur.
        recurs = any(cell and cell in titles for row in below for cell in row.fields)
        if _is_header([title_key(title) for title in titles]) and not (titles[0] and recurs):
            dialect = replace(dialect, start=first_row.number, titles=titles)
    # pandas leaves its index without a title, and one common layout counts the "Item(s)" first.
    has_index = bool(dialect.titles) and dialect.keys[0] in ("", "item(s)")
    return replace(dialect, width=0, has_index=has_index)


def _is_header(keys: list[str]) -> bool:
    """Know "items", "Item 1,Item 2,..." and pandas' "0,1,2,..."."""
    if keys in (["items"], ["products"]):
        return True
    numbers = []
    for key in keys:
        title = _ITEM_TITLE.fullmatch(key)
        numbers.append(title["number"] if title else key)
    if numbers[:1] == [""]:
        del numbers[0]
    may_be_ids = all(key.isdecimal() for key in keys) and numbers[:1] == ["1"]
    return len(numbers) > 1 and counts_up(numbers) and not may_be_ids


def _items(cells: list[str]) -> list[str]:
    return [cell.strip() for cell in cells if cell.strip()]


def _are_uneven(rows: list[list[str]]) -> bool:
    """Whether rows differ in length more than a table's with a title or an optional last cell."""
    below_titles = rows[2:]
    lengths = Counter(map(len, below_titles))
    if len(lengths) == 1:  # They may be padded.
        if any(_items(row) != _items(row[: len(_items(row))]) for row in below_titles):
            return False
        return len({len(_items(row)) for row in below_titles}) > 2
    unusual = len(below_titles) - max(lengths.values(), default=0)
    return unusual > _LEAST_UNEVEN_SHARE * len(below_titles)


def _starts_with_titles(rows: list[list[str]]) -> bool:
    """A header's cells never recur, and it is as long as any row or has a usual title."""
    first, *below = [_items(row) for row in rows]
    if not set(first).isdisjoint(item for row in below for item in row):
        return False
    has_usual_title = any(_OTHER_TITLE.fullmatch(title_key(cell)) for cell in first)
    return has_usual_title or len(first) >= max(map(len, below))
