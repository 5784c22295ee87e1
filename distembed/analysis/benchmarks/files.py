"""Reading a benchmark as it was published or saved, and telling which kind it is."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from distembed.analysis.benchmarks.analogies import (
    Analogies,
    is_question,
    names_questions,
    read_analogies,
    read_titled_analogies,
)
from distembed.analysis.benchmarks.classification import (
    LabelledTexts,
    names_labels,
    read_labelled,
    read_labelled_lines,
)
from distembed.analysis.benchmarks.pairs import Pairs, is_scored, names_pairs, read_pairs
from distembed.analysis.benchmarks.retrieval import Retrieval, read_collection
from distembed.analysis.benchmarks.word_groups import (
    Categories,
    Outliers,
    names_groups,
    read_groups,
)
from distembed.config import FileOptions
from distembed.corpus.dialect_detection import find_dialect, read_table
from distembed.corpus.files.text_files import read_lines
from distembed.corpus.formats.labelled_lines import are_labelled
from distembed.corpus.tables import DELIMITERS, SPACE, Table, is_number
from distembed.errors import InputError
from distembed.store.location import Location, PathLike

Files = PathLike | Iterable[PathLike]
Benchmark = Pairs | Analogies | Categories | Outliers | LabelledTexts | Retrieval

# A hashtag such as "#tag" may start a row that has a score. Any other "#" starts a comment.
_COMMENT = r"\s*#(?![^\s#]\D*\d)"


def read_benchmark(location: Location, encoding: str | None = None) -> Benchmark:
    """Read a file or a folder as whichever kind of benchmark it is."""
    encoding = FileOptions(encoding=encoding).encoding
    if not location.protocol.startswith("http"):  # A web server has no folders to list.
        names = location.children()
        if names:
            return read_collection(location, names, encoding)

    lines = read_lines(location, encoding)
    if are_labelled(lines):
        return read_labelled_lines(location, lines)
    titled = _read_by_header(location, lines)
    if titled:
        return titled

    # Otherwise take the kind that most rows fit.
    dialect = find_dialect(
        location,
        lines,
        is_header=names_pairs,
        fit=lambda fields: is_scored(fields) or is_question(fields),
        delimiters=DELIMITERS + SPACE,
        comment=_COMMENT,
        has_numbers=True,
    )
    table = Table.of(location, lines, dialect)
    pair_count = sum(is_scored(row.fields) for row in table.rows)
    question_count = sum(is_question(row.fields) for row in table.rows)
    # Pairs with a fourth column look like questions too, so questions need a clear lead.
    if question_count > 2 * pair_count:
        return read_analogies(table)
    if pair_count > 0:
        return read_pairs(table)
    raise InputError(
        f"{location} is not a benchmark. Each line needs two words and a score, or the four "
        "words of an analogy; or a header must name the columns 'category' and 'word', or 'text' "
        "and 'label'. Judgements of relevance need --queries and --documents."
    )


def _read_by_header(location: Location, lines: list[str]) -> Benchmark | None:
    """Read the kinds of benchmark that only a header tells apart."""

    def table_titled(names_kind: Callable[[list[str]], bool], **dialect: str) -> Table | None:
        # A scored pair may hold the very words that a header does.
        def is_header(keys: list[str]) -> bool:
            return names_kind(keys) and not any(map(is_number, keys))

        return read_table(location, lines, is_header, **dialect)

    table = table_titled(names_labels)  # A text may start with "#", so there are no comments.
    if table:
        return read_labelled(table)
    table = table_titled(names_groups, delimiters=DELIMITERS + SPACE, comment=_COMMENT)
    if table:
        return read_groups(table)
    table = table_titled(names_questions, delimiters=DELIMITERS + SPACE, comment=_COMMENT)
    if table and table.rows:
        return read_titled_analogies(table)
    return None


def read_benchmarks(
    files: Files, encoding: str | None, storage_options: Mapping[str, Any] | None
) -> dict[str, Benchmark]:
    """Read one benchmark or several, and return them by their locations."""
    return {
        str(location): read_benchmark(location, encoding)
        for location in locations_of(files, storage_options)
    }


def locations_of(files: Files, storage_options: Mapping[str, Any] | None) -> list[Location]:
    """Return the location of one file, or of each of several."""
    paths = [files] if isinstance(files, str | os.PathLike) else files
    return [Location.of(path, storage_options) for path in paths]
