"""Reading benchmark files as they are published or saved: scored pairs, or analogy questions."""

import csv
import os
import re
from collections import Counter
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from distembed.analysis.benchmarks.classification import LabelledTexts, read_labelled
from distembed.analysis.benchmarks.retrieval import Retrieval, read_collection
from distembed.analysis.benchmarks.word_groups import Categories, Outliers, read_groups
from distembed.config import FileOptions
from distembed.corpus.files.text_files import read_lines
from distembed.corpus.lists.small_tables import unquoted
from distembed.errors import InputError
from distembed.store.location import Location, PathLike

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_SCORE_TITLE = re.compile(r"score|sim|related|mean|human|gold|rating", re.IGNORECASE)
_ITEM_TITLE = re.compile(r"(word|term|sent|text)[a-z]*[ _.-]?[12ab]|[sw][12]", re.IGNORECASE)
_MISSING = re.compile(r"|nan|-?inf(inity)?|n/?a|null|none|#.*", re.IGNORECASE)
_OPEN_QUOTE = re.compile(r'(^|[\t,;|] ?)"([^"]|"")*+$')
_QUESTION_TITLES = [
    *(("word1", "word2", "word3", last) for last in ("word4", "target", "answer")),
    ("a", "b", "c", "d"),
]
_SECTION_TITLES = ("type", "category", "section", "relation")
_PART_OF_SPEECH = re.compile(r"(.+)(?:-[nvjar]|_(?:NOUN|VERB|ADJ|ADV|PROPN))")
_LINES_IN_FIELD = 20
_SENTENCE_WORDS = 2.5
Files = PathLike | Iterable[PathLike]
Row = tuple[int, list[str]]


@dataclass(frozen=True)
class Pairs:
    """Pairs of words or sentences with people's scores of their similarity."""

    items: list[tuple[str, str]]
    scores: np.ndarray

    @property
    def are_sentences(self) -> bool:
        return bool(np.mean([len(first.split()) for first, _ in self.items]) >= _SENTENCE_WORDS)

    def spelled_for(self, model: Container[str]) -> "Pairs":
        """Drop the tags, as in sun-n, if every word has one and the model does not."""
        tagged = [_PART_OF_SPEECH.fullmatch(word) for pair in self.items for word in pair]
        bare = [found[1] for found in tagged if found and found[0] not in model]
        if not all(tagged) or len(bare) < len(tagged):
            return self
        return Pairs(list(zip(bare[::2], bare[1::2], strict=True)), self.scores)

    def among(self, chosen: np.ndarray) -> "Pairs":
        return Pairs(list(compress(self.items, chosen)), self.scores[chosen])


@dataclass(frozen=True)
class Analogies:
    """Questions "a is to b as c is to d", each with the name of its section."""

    questions: list[tuple[str, ...]]
    sections: list[str]

    def among(self, chosen: np.ndarray) -> "Analogies":
        return Analogies(*(list(compress(own, chosen)) for own in (self.questions, self.sections)))  # type: ignore[arg-type]


Benchmark = Pairs | Analogies | Categories | Outliers | LabelledTexts | Retrieval


def read_benchmarks(
    files: Files, encoding: str | None, storage_options: Mapping[str, Any] | None
) -> dict[str, Benchmark]:
    names = [files] if isinstance(files, str | os.PathLike) else files
    places = (Location.of(name, storage_options) for name in names)
    return {str(place): read_benchmark(place, encoding) for place in places}


def read_benchmark(location: Location, encoding: str | None = None) -> Benchmark:
    encoding = FileOptions(encoding=encoding).encoding
    if not location.protocol.startswith("http") and (names := location.children()):
        return read_collection(location, names, encoding)
    if labelled := read_labelled(location, every := read_lines(location, encoding)):
        return labelled
    lines = [(number, line) for number, line in enumerate(every, 1) if line.strip(" \t,;")]
    tables = [_split(lines, splitter) for splitter in _SPLITTERS]
    if groups := next(filter(None, (read_groups(location, rows) for rows in tables)), None):
        return groups
    if questions := next(
        filter(None, (_titled_analogies(location, rows) for rows in tables)), None
    ):
        return questions
    scored = max(tables, key=lambda rows: sum(_is_scored(fields) for _, fields in rows))
    fours = max(tables, key=lambda rows: sum(_is_question(fields) for _, fields in rows))
    pairs = sum(_is_scored(fields) for _, fields in scored)
    if sum(_is_question(fields) for _, fields in fours) > 2 * pairs:
        return _analogies(location, fours)
    if pairs:
        return _pairs(location, scored)
    raise InputError(
        f"{location} is not a benchmark. Each line needs two words and a score, or the four "
        "words of an analogy; or a header must name the columns 'category' and 'word', or 'text' "
        "and 'label'. Judgements of relevance need --queries and --documents."
    )


def _delimited(delimiter: str, line: str) -> list[str]:
    """Honour quotes only if they are well formed: some published files have stray ones."""
    if delimiter == "\t":  # There, two stray quotes in a row would hide a tab.
        return [*map(unquoted, line.split("\t"))]
    try:
        return next(csv.reader([line], delimiter=delimiter, strict=True, skipinitialspace=True))
    except csv.Error:
        return line.split(delimiter)


_SPLITTERS: list[Callable[[str], list[str]]] = [
    *(partial(_delimited, delimiter) for delimiter in "\t;,|"),
    str.split,
]


def _split(lines: Sequence[tuple[int, str]], splitter: Callable[[str], list[str]]) -> list[Row]:
    """Split the lines, less the comments. "#tag" may start a row, and "# text" does not."""
    rows, at = [], 0
    while at < len(lines):
        fields, taken = _row_at(lines, at, splitter)
        rows.append((lines[at][0], fields))
        at += taken
    return [
        (number, fields)
        for number, fields in rows
        if any(fields)
        and (
            not fields[0].startswith("#")
            or (re.fullmatch(r"#\S+", fields[0]) and _is_scored(fields))
        )
    ]


def _row_at(
    lines: Sequence[tuple[int, str]], at: int, splitter: Callable[[str], list[str]]
) -> tuple[list[str], int]:
    """Return a row and how many lines it takes: a quoted field may hold line breaks."""
    text = lines[at][1]
    fields = [field.strip() for field in splitter(text)]
    if text.count('"') % 2 and _OPEN_QUOTE.search(text):
        for taken, (_, line) in enumerate(lines[at + 1 : at + _LINES_IN_FIELD], 2):
            text += f" {line}"
            if not text.count('"') % 2:
                whole = [field.strip() for field in splitter(text)]
                # Two whole rows with a stray quote each are not one.
                if _is_scored(whole) and not (_is_scored(fields) and _is_scored(splitter(line))):
                    return whole, taken
                break
    return fields, 1


def _is_number(field: str) -> bool:
    return _NUMBER.fullmatch(field) is not None


def _is_scored(fields: list[str]) -> bool:
    return len(fields) >= 3 and any(map(_is_number, fields))


def _is_question(fields: list[str]) -> bool:
    return len(fields) == 4 and all(fields) and not fields[0].startswith(":")


def _titled_analogies(location: Location, rows: list[Row]) -> Analogies | None:
    """Read a table whose header names four words, and perhaps their section."""
    for at, (_, header) in enumerate(rows[:10]):
        titles = [re.sub(r"[ _]", "", title.lower()) for title in header]
        for names in _QUESTION_TITLES:
            if set(names) <= set(titles):
                section = [titles.index(name) for name in _SECTION_TITLES if name in titles][:1]
                columns, found = [*map(titles.index, names), *section], []
                for number, fields in (row for row in rows[at + 1 :] if not _is_index(row[1])):
                    if len(fields) <= max(columns) or not all(fields[n] for n in columns[:4]):
                        raise InputError(
                            f"Line {number} of {location} does not have four words. Fix it."
                        )
                    found.append([*(fields[column] for column in columns), ""])
                return (
                    Analogies([tuple(own[:4]) for own in found], [own[4] for own in found])
                    if found
                    else None
                )
    return None


def _is_index(fields: list[str]) -> bool:
    """pandas numbers an empty row too."""
    return len(fields) > 2 and fields[0].isdecimal() and not any(fields[1:])


def _analogies(location: Location, rows: list[Row]) -> Analogies:
    questions, sections, section = [], [], ""
    for number, fields in rows:
        if fields[0].startswith(":"):
            section = " ".join(fields)[1:].strip()
        elif _is_question(fields):
            questions.append(tuple(fields))
            sections.append(section)
        elif questions or section:
            raise InputError(f"Line {number} of {location} does not have four words. Fix it.")
    return Analogies(questions, sections)


def _pairs(location: Location, rows: list[Row]) -> Pairs:
    scored = [fields for _, fields in rows if _is_scored(fields)]
    width = Counter(map(len, scored)).most_common(1)[0][0]
    columns = [[fields[at] for fields in scored if len(fields) > at] for at in range(width)]
    numeric = [at for at in range(width) if np.mean([*map(_is_number, columns[at])]) > 0.5]

    def is_data(fields: list[str]) -> bool:
        return any(_is_number(fields[at]) for at in numeric if at < len(fields)) and len(fields) > 2

    start = next((at for at, (_, fields) in enumerate(rows) if is_data(fields)), 0)
    # Of the whole rows before the data, only the first can be a header. The rest are bad pairs.
    whole = [
        at
        for at in range(start)
        if sum(map(bool, rows[at][1])) >= max(2, width - 1) and len(rows[at][1]) >= width
    ]
    header: list[str] = []
    if whole:
        start = whole[0]
        if not any(_MISSING.fullmatch(rows[start][1][at]) for at in numeric[-1:]):
            header, start = rows[start][1], start + 1
    first, second, score = _choose_columns(location, header[:width], columns, numeric)
    items, scores = [], []
    for number, fields in (row for row in rows[start:] if not _is_index(row[1])):
        if len(fields) <= max(first, second, score) or not (
            fields[first] and fields[second] and _is_number(fields[score])
        ):
            raise InputError(
                f"Line {number} of {location} has no pair with a score in column {score + 1}. "
                "Fix it, or start it with '# '."
            )
        items.append((fields[first], fields[second]))
        scores.append(float(fields[score].replace(",", ".")))
    return Pairs(items, np.array(scores))


def _choose_columns(
    location: Location, header: list[str], columns: list[list[str]], numeric: list[int]
) -> tuple[int, int, int]:
    """Go by the header. Without one, take the most varied text and the nearest numbers."""
    text = [at for at in range(len(columns)) if at not in numeric]
    if len(text) < 2 or not numeric:
        raise InputError(f"{location} needs two columns of words and one of scores. Check it.")
    named = [at for at in text if header and _ITEM_TITLE.fullmatch(header[at])]
    varied = sorted(sorted(text, key=lambda at: -len(set(columns[at])))[:2])
    first, second = named[:2] if len(named) >= 2 else varied
    titled = [at for at in numeric if header and _SCORE_TITLE.search(header[at])]
    later = [at for at in numeric if at > second]
    return first, second, (titled or later or numeric[::-1])[0]
