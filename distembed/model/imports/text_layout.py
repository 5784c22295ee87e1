"""Finding the words and the numbers in a text file of vectors, from its first lines.

word2vec and fastText begin with the sizes. GloVe has no header. R, pandas and spreadsheets may add
a header, an index and counts, or hold each vector in one cell.
"""

import logging
import re
import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from distembed.corpus.dialect_detection import find_dialect
from distembed.corpus.lists.spreadsheets import from_cell
from distembed.corpus.tables import DELIMITERS, SPACE, Dialect, Row, Table, counts_up, is_number
from distembed.errors import InputError
from distembed.model.imports.vector_tables import table_header
from distembed.store.location import Location

logger = logging.getLogger(__name__)
# What a header may call the column of words, the likeliest first, and that of their counts.
WORD_TITLES = ("word", "token", "term", "item")
_OTHER_WORD_TITLES = ("text", "name", "label", "entity", "node", "key", "id")
COUNT_TITLES = ("count", "counts", "frequency", "freq")
# The titles of other columns that are no dimensions.
_OTHER_TITLES = ("index", "id", "rank", *COUNT_TITLES)

# word2vec's header: the numbers of words and of dimensions.
_SIZES = re.compile(r"\s*(\d{1,12})\s+(\d{1,9})[\s,;]*")
# floret's header: buckets, dimensions, the n-grams' lengths, its hashing, and two marks.
_FLORET_HEADER = re.compile(r"(\d+ ){6}[^\d\s]+ [^\d\s]+\s*")
# What stands between and around the numbers of a vector in one cell. NumPy 2 prints their type.
_CELL_PUNCTUATION = re.compile(r"np\.float\d+|[\[\](){},]")
# Whole numbers beside fractions are no dimension if they are so many times as large.
_COUNT_RATIO = 10


@dataclass(frozen=True)
class TextLayout:
    """Which columns of a table, counted from 0, hold what.

    Attributes
    ----------
    word
        The column of words, unless the file has bare numbers.
    numbers
        The columns of the vector; or its only column, if it is `in_one_cell`.
    count
        The column of the words' counts, if there is one.
    word_count
        How many vectors the file announces, if it does.
    is_export
        Whether `export` wrote the table, and so kept its words from being run as formulas.
    """

    dialect: Dialect
    word: int | None
    numbers: Sequence[int]
    dim: int
    in_one_cell: bool = False
    count: int | None = None
    word_count: int | None = None
    is_export: bool = False

    def split(self, row: Row) -> tuple[str, list[str], str] | None:
        """Return a row's word, its numbers and its count, or None if it has the wrong length."""
        fields = self._with_whole_word(row) if self.dialect.delimiter == SPACE else row.fields
        if len(fields) != self.dialect.width:
            return None
        if self.in_one_cell:
            numbers = _numbers_in(fields[self.numbers[0]])
        elif isinstance(self.numbers, range):  # A slice is much the fastest.
            numbers = fields[self.numbers.start : self.numbers.stop]
        else:
            numbers = [fields[column] for column in self.numbers]
        if len(numbers) != self.dim or not numbers:
            return None

        word = "" if self.word is None else fields[self.word]
        word = from_cell(word) if self.is_export else word.strip(" ")
        count = "" if self.count is None else fields[self.count].strip()
        return word, numbers, count

    def _with_whole_word(self, row: Row) -> list[str]:
        """Where spaces part the fields, a word may still hold some, as GloVe's can, or be one."""
        fields = row.fields
        surplus = len(fields) - self.dialect.width
        if surplus == -1 and self.word == 0 and row.line.startswith(" "):
            return ["", *fields]
        if surplus <= 0 or self.word is None:
            return fields
        end = self.word + surplus + 1
        return [*fields[: self.word], " ".join(fields[self.word : end]), *fields[end:]]


def parse_count(field: str) -> int | None:
    """Return a word's count, which is at least 1. pandas may write 12 as 12.0."""
    count = re.fullmatch(r"(\d{1,15})(\.0+)?", field)
    return max(1, int(count[1])) if count else None


def find_layout(location: Location, lines: list[str], has_labels: bool) -> TextLayout | None:
    """Work out a file's layout from its first lines, or return None if they hold no rows.

    `has_labels` says whether a file with the words stands beside it.
    """
    start = next((index for index, line in enumerate(lines) if line.strip()), None)
    if start is None:
        return None
    sizes = _SIZES.fullmatch(lines[start])
    if sizes and not has_labels:
        word_count, dim = map(int, sizes.groups())
        dialect = Dialect(SPACE, start + 1, width=dim + 1, has_quotes=False)
        return TextLayout(dialect, 0, range(1, dim + 1), dim, word_count=word_count)
    if _FLORET_HEADER.fullmatch(lines[start]):
        raise InputError(
            f"{location} is floret's table of hash buckets, which has no words. Import the .vec "
            "file that floret writes beside it."
        )

    # The lines may end within a cell that NumPy has wrapped.
    cell_ends = [index for index, line in enumerate(lines) if line.rstrip().endswith(']"')]
    if cell_ends:
        lines = lines[: cell_ends[-1] + 1]
    table = Table.of(location, lines, _find_dialect(location, lines))
    return _find_columns(table, has_labels) if table.rows else None


def _find_dialect(location: Location, lines: list[str]) -> Dialect:
    dialect = find_dialect(
        location,
        lines,
        is_header=_is_header,
        fit=_vector_length,
        delimiters=DELIMITERS + SPACE,
        has_numbers=True,
    )
    if dialect.delimiter != SPACE:
        return dialect
    # R quotes every word, and escapes quotes. For other programs a quote is a word like any other.
    last_lines = [line for line in lines if line.strip()][-2:]
    if all(re.match(r'".*" ', line) for line in last_lines):
        return replace(dialect, escape="\\")
    return replace(dialect, has_quotes=False)


def _is_header(keys: list[str]) -> bool:
    """Any word may start a vector, so the only numbers in a header are those of its columns."""
    numbers = [key for key in keys if is_number(key)]
    if len(keys) < 2 or not counts_up(numbers) or re.search(r"\d[.,]\d", " ".join(keys)):
        return False
    return not set(keys).isdisjoint(WORD_TITLES) or (len(numbers) > 1 and keys == ["", *numbers])


def _vector_length(fields: list[str]) -> int:
    """Count the numbers in a row, or in one cell of it. The first field may be a word."""
    number_count = sum(map(is_number, fields[1:]))
    in_cells = [len(_numbers_in(field)) for field in fields[1:3] + fields[-1:] if _is_cell(field)]
    return max(number_count, *in_cells) if in_cells and len(fields) > 1 else number_count


def _numbers_in(cell: str) -> list[str]:
    return _CELL_PUNCTUATION.sub(" ", cell).split()


def _is_cell(field: str) -> bool:
    """Say whether a field holds a whole vector, or NumPy's abridgement of one."""
    if is_number(field):
        return False
    numbers = [number for number in _numbers_in(field) if number != "..."]
    return len(numbers) > 1 and all(map(is_number, numbers))


def _find_columns(table: Table, has_labels: bool) -> TextLayout:
    dialect = table.dialect
    rows = [row.fields for row in table.rows if len(row.fields) == dialect.width]
    columns = list(zip(*rows, strict=True))
    cells = [column for column, fields in enumerate(columns) if _most(fields, _is_cell)]
    numeric = [column for column, fields in enumerate(columns) if _most(fields, _is_component)]
    # Words may be numbers too, so one that is none settles the first column.
    if numeric[:1] == [0] and not all(map(_is_component, columns[0])):
        numeric.remove(0)
    if cells and not dialect.titles:
        dialect = _with_header_above_cells(table, cells[0])
    if not cells and not numeric:
        return TextLayout(dialect, 0, (), 0)  # Every line is then reported as broken.

    numbered = _numbered_columns(dialect, numeric)
    textual = [column for column in range(len(columns)) if column not in numeric + cells]
    word = _word_column(table.location, dialect, textual, numbered or cells)
    is_bare = not textual and dialect.column(*WORD_TITLES) is None
    if is_bare and (has_labels or word in numbered or any(map(_is_fraction, columns[word]))):
        return TextLayout(dialect, None, range(dialect.width), dialect.width)

    count = dialect.column(*COUNT_TITLES)
    if cells:
        dim = _cell_length(table.location, [columns[column] for column in cells])
        return TextLayout(dialect, word, cells, dim, in_one_cell=True, count=count)

    known = {word}
    for column, key in enumerate(dialect.keys):
        if key in _OTHER_TITLES or (not key and column < word):
            known.add(column)
    if dialect.has_index:
        known.add(0)
    dimensions = [column for column in numbered or numeric if column not in known]
    if not numbered:
        _refuse_counts(table.location, {column: columns[column] for column in dimensions})
    for column in numeric:
        if column not in known and column not in dimensions:
            logger.warning(
                "The column %r is no dimension, and is left out.", dialect.titles[column]
            )
    is_export = list(dialect.titles) == table_header(len(dimensions))
    numbers = _as_range(dimensions)
    return TextLayout(dialect, word, numbers, len(numbers), count=count, is_export=is_export)


def _with_header_above_cells(table: Table, column: int) -> Dialect:
    """Take the last row above the vectors for the header, if there is one."""
    dialect = table.dialect
    for row in table.rows:
        if any(map(_is_cell, row.fields[column:])) or "[" in row.line:
            break
        if len(row.fields) == dialect.width:
            dialect = replace(dialect, start=row.number, titles=tuple(row.fields))
    return dialect


def _most(fields: Sequence[str], is_of_kind: Callable[[str], bool]) -> bool:
    return 2 * sum(map(is_of_kind, fields)) >= len(fields)


def _is_component(field: str) -> bool:
    return is_number(field) or field.lower() in ("nan", "na", "inf", "-inf")


def _is_fraction(field: str) -> bool:
    return is_number(field) and not field.lstrip("-").isdecimal()


def _numbered_columns(dialect: Dialect, numeric: list[int]) -> list[int]:
    """Return the columns with titles such as V1, V2 and V3, if most of those with numbers are."""
    stems = {}
    for column, key in enumerate(dialect.keys):
        if key[-1:].isdecimal():
            stems[column] = key.rstrip("0123456789")
    numeric_stems = [stems[column] for column in numeric if column in stems]
    usual_stem = statistics.mode(numeric_stems) if numeric_stems else None
    numbered = [column for column, stem in stems.items() if stem == usual_stem]
    return numbered if len(numbered) > 1 and 2 * len(numbered) >= len(numeric) else []


def _word_column(
    location: Location, dialect: Dialect, textual: list[int], of_vector: list[int]
) -> int:
    """Take the column that is titled so; or else the only text; or else the ids of items."""
    titled = dialect.column(*WORD_TITLES)
    if titled is not None:
        return titled
    if len(textual) == 1:
        return textual[0]
    titled = dialect.column(*_OTHER_WORD_TITLES)
    if titled is not None:
        return titled
    if textual:
        raise InputError(
            f"{location} has text in columns {textual[0] + 1} and {textual[1] + 1}. Add a header "
            "that calls one of them 'word'; or if a word holds the separator, put it in quotes."
        )
    # The ids are in the first column, unless that is an index and they stand before the vector.
    has_titled_index = bool(dialect.titles) and dialect.has_index
    has_column_after_index = has_titled_index and bool(of_vector) and of_vector[0] > 1
    if has_column_after_index and dialect.keys[1] not in COUNT_TITLES:
        return 1
    return 0


def _cell_length(location: Location, columns: list[tuple[str, ...]]) -> int:
    if len(columns) > 1:
        raise InputError(f"{location} has vectors in {len(columns)} columns. Keep only one.")
    if any("..." in cell for cell in columns[0]):
        raise InputError(
            f"The vectors in {location} are abridged with '...', as NumPy prints long ones. Save "
            "them again as lists, with `tolist()`."
        )
    return statistics.mode(len(_numbers_in(cell)) for cell in columns[0] if _is_cell(cell))


def _refuse_counts(location: Location, columns: dict[int, tuple[str, ...]]) -> None:
    """Refuse a column that looks like counts or ids, if no title says what it is."""
    fractions = [field for fields in columns.values() for field in fields if _is_fraction(field)]
    if not fractions:
        return
    largest = max(1, *(abs(float(field.replace(",", "."))) for field in fractions))
    for column, fields in columns.items():
        is_whole = len(fields) > 2 and all(field.isdecimal() for field in fields)
        if is_whole and max(map(float, fields)) >= _COUNT_RATIO * largest:
            raise InputError(
                f"Column {column + 1} of {location} has large whole numbers, such as {fields[0]}, "
                "and may be no dimension. Remove it; or give the file a header that calls it "
                "'count' or 'id', or that numbers the dimensions, as in 'word,d1,d2,d3'."
            )


def _as_range(columns: list[int]) -> Sequence[int]:
    """Return columns that follow each other as a range."""
    span = range(columns[0], columns[-1] + 1) if columns else range(0)
    return span if len(span) == len(columns) else columns
