"""The one reader of delimited tables: corpora, vectors, lists, queries and benchmarks.

A kind of table says what its header and its rows look like. `find_dialect` works out the rest from
the first lines, and `read_rows` then streams the rows in bounded memory:

    dialect = find_dialect(file.location, head_lines(file), is_header=lambda keys: "text" in keys)
    column = dialect.column("text")
    for row in read_rows(file.lines(), dialect):
        dialect.check(file.location, row)
        yield row.fields[column]

`read_table` does both for a small file, whose lines are in memory.
"""

from distembed.corpus.tables.dialects import (
    COMMENT,
    DELIMITERS,
    Table,
    counts_up,
    find_dialect,
    head_lines,
    is_missing,
    is_named_as_table,
    is_number,
    read_table,
)
from distembed.corpus.tables.rows import SPACE, Dialect, Row, read_rows, title_key, unquoted

__all__ = [
    "COMMENT",
    "DELIMITERS",
    "SPACE",
    "Dialect",
    "Row",
    "Table",
    "counts_up",
    "find_dialect",
    "head_lines",
    "is_missing",
    "is_named_as_table",
    "is_number",
    "read_rows",
    "read_table",
    "title_key",
    "unquoted",
]
