"""Analogy questions, read from lines of four words or from a table with a header."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import compress

import numpy as np

from distembed.analysis.benchmarks.tables import HEADER_ROWS, Table, is_only_an_index
from distembed.errors import InputError
from distembed.store.location import Location

# What headers call a question's four words, and its section.
_QUESTION_TITLES = (
    ("word1", "word2", "word3", "word4"),
    ("word1", "word2", "word3", "target"),
    ("word1", "word2", "word3", "answer"),
    ("a", "b", "c", "d"),
)
_SECTION_TITLES = ("type", "category", "section", "relation")


@dataclass(frozen=True)
class Analogies:
    """Questions "a is to b as c is to d", each with the name of its section, which may be empty."""

    questions: list[tuple[str, ...]]
    sections: list[str]

    def among(self, chosen: np.ndarray) -> Analogies:
        """Keep the questions for which `chosen` is true."""
        questions = list(compress(self.questions, chosen))
        sections = list(compress(self.sections, chosen))
        return Analogies(questions, sections)


def is_question(fields: list[str]) -> bool:
    """Say whether a row is four words, and does not open a section."""
    return len(fields) == 4 and all(fields) and not fields[0].startswith(":")


def read_analogies(location: Location, rows: Table) -> Analogies:
    """Read word2vec's layout, in which a line such as ": capitals" opens a section."""
    questions = []
    sections = []
    section = ""
    for number, fields in rows:
        if fields[0].startswith(":"):
            section = " ".join(fields)[1:].strip()
        elif is_question(fields):
            questions.append(tuple(fields))
            sections.append(section)
        elif questions or section:  # Before these, other lines are a description.
            raise _not_four_words(location, number)
    return Analogies(questions, sections)


def read_titled_analogies(location: Location, rows: Table) -> Analogies | None:
    """Read a table whose header names four words. Return None for any other table."""
    for index, header in enumerate(rows[:HEADER_ROWS]):
        titles = [re.sub(r"[ _]", "", title.lower()) for title in header.fields]
        for word_titles in _QUESTION_TITLES:
            if set(word_titles) <= set(titles):
                word_columns = [titles.index(title) for title in word_titles]
                section_column = _section_column(titles)
                return _read_columns(location, rows[index + 1 :], word_columns, section_column)
    return None


def _section_column(titles: list[str]) -> int | None:
    for title in _SECTION_TITLES:
        if title in titles:
            return titles.index(title)
    return None


def _read_columns(
    location: Location, rows: Table, word_columns: list[int], section_column: int | None
) -> Analogies | None:
    last_column = max(word_columns)
    if section_column is not None:
        last_column = max(last_column, section_column)

    questions = []
    sections = []
    for number, fields in rows:
        if is_only_an_index(fields):
            continue
        if len(fields) <= last_column or not all(fields[column] for column in word_columns):
            raise _not_four_words(location, number)
        questions.append(tuple(fields[column] for column in word_columns))
        sections.append("" if section_column is None else fields[section_column])
    if not questions:
        return None
    return Analogies(questions, sections)


def _not_four_words(location: Location, line_number: int) -> InputError:
    return InputError(f"Line {line_number} of {location} does not have four words. Fix it.")
