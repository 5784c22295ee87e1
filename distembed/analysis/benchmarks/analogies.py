"""Analogy questions, read from lines of four words or from a table with a header."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import compress

import numpy as np

from distembed.corpus.tables import Table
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


def read_analogies(table: Table) -> Analogies:
    """Read word2vec's layout, in which a line such as ": capitals" opens a section."""
    questions = []
    sections = []
    section = ""
    for row in table.rows:
        if row.fields[0].startswith(":"):
            section = " ".join(row.fields)[1:].strip()
        elif is_question(row.fields):
            questions.append(tuple(row.fields))
            sections.append(section)
        elif questions or section:  # Before these, other lines are a description.
            raise _not_four_words(table.location, row.number)
    return Analogies(questions, sections)


def names_questions(keys: list[str]) -> bool:
    """Say whether a header names the four words of a question."""
    return any(set(titles) <= set(keys) for titles in _QUESTION_TITLES)


def read_titled_analogies(table: Table) -> Analogies:
    """Read a table whose header `names_questions`."""
    keys = set(table.dialect.keys)
    titles = next(titles for titles in _QUESTION_TITLES if set(titles) <= keys)
    questions = []
    sections = []
    for number, fields in table.titled_cells(*([title] for title in titles), _SECTION_TITLES):
        *words, section = fields
        if not all(words):
            raise _not_four_words(table.location, number)
        questions.append(tuple(words))
        sections.append(section)
    return Analogies(questions, sections)


def _not_four_words(location: Location, line_number: int) -> InputError:
    return InputError(f"Line {line_number} of {location} does not have four words. Fix it.")
