"""A graph's edges, one to a row, which `--recipe items` recognises.

Each edge is a line of its two nodes. Weights, attributes and comments are not items.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from distembed.corpus.dialect_detection import find_dialect, head_lines
from distembed.corpus.files.text_files import OpenText
from distembed.corpus.formats.csv_table import CSV_SUFFIXES, checked_rows
from distembed.corpus.formats.fields import TEXT_FIELDS
from distembed.corpus.formats.layout import Layout, ParsedRecords, ReadOptions, Record
from distembed.corpus.formats.record_batches import TableFormat
from distembed.corpus.reading import statistics
from distembed.corpus.tables import DELIMITERS, SPACE, Dialect, is_number, read_rows
from distembed.errors import InputError

_SUFFIXES = (".edgelist", ".edges", ".ncol", ".mtx")
# The titles of an edge's two ends, as `title_key` spells them.
_END_TITLES = (
    ("source", "target"),
    ("source", "destination"),
    ("sourceid", "targetid"),
    ("from", "to"),
    ("src", "dst"),
    ("fromnodeid", "tonodeid"),
    ("node1", "node2"),
    ("id1", "id2"),
)
# What the comments of SNAP, KONECT and Matrix Market say.
_ABOUT_GRAPH = re.compile(r"(?i)graph|node|edge|weight|network|matrix|\b(a?sym|bip)\b")
# Two nodes, a weight and a time.
_MOST_FIELDS = 4
# Fewer rows show nothing by being alike, and more are not needed to find the dialect.
_FEWEST_ROWS = 5
_DIALECT_LINES = 200


class EdgeList(TableFormat):
    """As networkx, igraph, Gephi, SNAP and KONECT write it."""

    has_fields = False

    def recognises(self, file: OpenText, start: str, reading: ReadOptions) -> bool:
        if not reading.items or reading.text_field or reading.group_by or reading.whole_rows:
            return False
        if file.suffix in _SUFFIXES:
            return True
        try:
            dialect = _dialect_of(file, reading)
        except InputError:  # It is no table at all.
            return False
        return _is_header(dialect.keys) or _has_edges(file, dialect)

    def layout(self, name: str, file: OpenText, reading: ReadOptions) -> Layout:
        layout = super().layout(name, file, reading)
        dialect = _dialect_of(file, reading)
        return replace(layout, dialect=dialect, has_lists=True, lists_are_tokens=True)

    def records(self, file: OpenText, layout: Layout) -> Iterator[Record | None]:
        dialect = layout.dialect
        ends = _end_columns(dialect.keys) or ((1, 2) if dialect.has_index else (0, 1))
        for number, fields in enumerate(checked_rows(file, layout, uneven=True), 1):
            nodes = [fields[end].strip() for end in ends if end < len(fields)] if fields else []
            if len(nodes) == 2 and all(nodes):
                yield Record(None, [nodes])
            elif file.skip_bad:
                yield None
            else:
                raise InputError(
                    f"Edge {number:,} of {file.location} lacks one of its two nodes. Fix it, or "
                    "pass --skip-bad to skip and count such edges."
                )

    def extract(self, block: bytes, layout: Layout, tally: Counter[str]) -> ParsedRecords:
        has_weights = layout.dialect.width - layout.dialect.has_index > 2
        for record in super().extract(block, layout, tally):
            if has_weights:
                tally[statistics.EDGE_WEIGHTS] += 1
            yield record


def _dialect_of(file: OpenText, reading: ReadOptions) -> Dialect:
    lines = head_lines(file)[:_DIALECT_LINES]
    # Nodes may be hashtags, and then most lines start as comments do.
    has_hashtags = 2 * sum(bool(re.match(r"#\w", line)) for line in lines) > len(lines)
    dialect = find_dialect(
        file.location,
        lines,
        is_header=_is_header,
        fit=lambda fields: len(fields) > 1 and "{" not in fields[0],
        delimiters=DELIMITERS + SPACE,
        comment=r"\s*(%|#+ )" if has_hashtags else r"\s*[%#]",
        # A CSV file with other titles is more likely a long table, unless the user says otherwise.
        has_numbers=file.suffix not in CSV_SUFFIXES or reading.format is not None,
    )
    size_line = next(read_rows(lines, dialect), None)
    if size_line and lines[0].startswith("%%MatrixMarket"):
        dialect = replace(dialect, start=size_line.number)
    return replace(dialect, has_index=dialect.has_index and bool(dialect.titles))


def _is_header(keys: list[str]) -> bool:
    if keys[2:] == ["weight"]:
        return True
    # A table of mail or of translations has such titles too, beside its text.
    return _end_columns(keys) is not None and set(keys).isdisjoint(TEXT_FIELDS)


def _end_columns(keys: list[str]) -> tuple[int, int] | None:
    for first, second in _END_TITLES:
        if first in keys and second in keys:
            return keys.index(first), keys.index(second)
    return None


def _has_edges(file: OpenText, dialect: Dialect) -> bool:
    """Judge rows without a header, or raise if they may be either edges or short baskets."""
    lines = head_lines(file)
    rows = [[field.strip() for field in row.fields] for row in read_rows(lines, dialect)]
    lengths = set(map(len, rows))
    if not rows or min(lengths) < 2:
        return False
    if all(len(row) > 2 and row[2].startswith("{") for row in rows):
        return True  # networkx's attributes

    extras = [field for row in rows for field in row[2:]]
    if max(lengths) > _MOST_FIELDS or not all(map(is_number, extras)):
        return False
    comments = " ".join(line for line in lines if re.match(dialect.comment or "", line))
    if len(lengths) == 1 and _ABOUT_GRAPH.search(comments):
        return True
    if not extras:
        return bool(comments)  # Without any, pairs are read alike as edges and as baskets.

    sources = {row[0] for row in rows}
    targets = {row[1] for row in rows}
    new_kinds = _kinds(extras) - _kinds([*sources, *targets])
    if len(rows) < _FEWEST_ROWS:
        return "number" in new_kinds
    if not new_kinds:
        if len(lengths) > 1 or _are_like_baskets(rows):
            return False
    elif sources & targets:
        return True
    as_baskets = "text" if dialect.delimiter in (SPACE, "\t") else "baskets"
    raise InputError(
        f"{file.location} may be an edge list, whose third column has weights. Pass "
        f"--input-format edges if so, or --input-format {as_baskets} if every field is an item. "
        "For rows of a user, an item and a rating, pass --group-by 1 --text-field 2."
    )


def _kinds(fields: list[str]) -> set[str]:
    """Return which of whole numbers, other numbers and names there are."""
    numbers = [field for field in fields if is_number(field)]
    kinds = {"whole" if number.isdecimal() else "number" for number in numbers}
    return kinds if len(numbers) == len(fields) else kinds | {"name"}


def _are_like_baskets(rows: list[list[str]]) -> bool:
    """Baskets repeat pairs, as edges do not, and have the same items in every place."""
    if len({(row[0], row[1]) for row in rows}) == len(rows):
        return False
    nodes = {node for row in rows for node in row[:2]}
    extras = {field for row in rows for field in row[2:]}
    return 2 * len(nodes & extras) > len(nodes | extras)
