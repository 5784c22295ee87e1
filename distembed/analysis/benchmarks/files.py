"""Reading a benchmark as it was published or saved, and telling which kind it is."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from distembed.analysis.benchmarks.analogies import (
    Analogies,
    is_question,
    read_analogies,
    read_titled_analogies,
)
from distembed.analysis.benchmarks.classification import LabelledTexts, read_labelled
from distembed.analysis.benchmarks.pairs import Pairs, read_pairs
from distembed.analysis.benchmarks.retrieval import Retrieval, read_collection
from distembed.analysis.benchmarks.tables import Table, candidate_tables, is_scored
from distembed.analysis.benchmarks.word_groups import Categories, Outliers, read_groups
from distembed.config import FileOptions
from distembed.corpus.files.text_files import read_lines
from distembed.errors import InputError
from distembed.store.location import Location, PathLike

Files = PathLike | Iterable[PathLike]
Benchmark = Pairs | Analogies | Categories | Outliers | LabelledTexts | Retrieval


def read_benchmark(location: Location, encoding: str | None = None) -> Benchmark:
    """Read a file or a folder as whichever kind of benchmark it is."""
    encoding = FileOptions(encoding=encoding).encoding
    if not location.protocol.startswith("http"):  # A web server has no folders to list.
        names = location.children()
        if names:
            return read_collection(location, names, encoding)

    # A header tells the kind best.
    lines = read_lines(location, encoding)
    labelled = read_labelled(location, lines)
    if labelled:
        return labelled
    tables = candidate_tables(lines)
    for read_titled in (read_groups, read_titled_analogies):
        for rows in tables:
            benchmark = read_titled(location, rows)
            if benchmark:
                return benchmark

    # Otherwise take the kind and the dialect that most rows fit.
    pair_rows, pair_count = _best_table(tables, is_scored)
    question_rows, question_count = _best_table(tables, is_question)
    # Pairs with a fourth column look like questions too, so questions need a clear lead.
    if question_count > 2 * pair_count:
        return read_analogies(location, question_rows)
    if pair_count > 0:
        return read_pairs(location, pair_rows)
    raise InputError(
        f"{location} is not a benchmark. Each line needs two words and a score, or the four "
        "words of an analogy; or a header must name the columns 'category' and 'word', or 'text' "
        "and 'label'. Judgements of relevance need --queries and --documents."
    )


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


def _best_table(tables: list[Table], fits: Callable[[list[str]], bool]) -> tuple[Table, int]:
    """Return the first table with the most rows that fit, and the number of those rows."""
    counts = []
    for rows in tables:
        counts.append(sum(fits(row.fields) for row in rows))
    most = max(counts)
    return tables[counts.index(most)], most
