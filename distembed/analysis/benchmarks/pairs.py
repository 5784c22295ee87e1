"""Pairs of words or sentences with people's scores, and finding their columns in a table."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Container
from dataclasses import dataclass
from itertools import compress

import numpy as np

from distembed.analysis.benchmarks.tables import Table, is_number, is_only_an_index, is_scored
from distembed.errors import InputError
from distembed.store.location import Location

# Items with this many words on average are sentences.
_SENTENCE_WORDS = 2.5
# A word with its part of speech, as in "sun-n" or "sun_NOUN".
_TAGGED_WORD = re.compile(r"(.+)(?:-[nvjar]|_(?:NOUN|VERB|ADJ|ADV|PROPN))")
# What headers call the column of scores, and the two columns of items.
_SCORE_TITLE = re.compile(r"score|sim|related|mean|human|gold|rating", re.IGNORECASE)
_ITEM_TITLE = re.compile(r"(word|term|sent|text)[a-z]*[ _.-]?[12ab]|[sw][12]", re.IGNORECASE)
# What programs write in place of a number that they lack.
_MISSING_VALUE = re.compile(r"|nan|-?inf(inity)?|n/?a|null|none|#.*", re.IGNORECASE)


@dataclass(frozen=True)
class Pairs:
    """Pairs of words or sentences, with people's scores of their similarity; shape (pairs,)."""

    items: list[tuple[str, str]]
    scores: np.ndarray

    @property
    def are_sentences(self) -> bool:
        lengths = [len(first.split()) for first, _ in self.items]
        return bool(np.mean(lengths) >= _SENTENCE_WORDS)

    def spelled_for(self, model: Container[str]) -> Pairs:
        """Drop the tags, as in "sun-n", if every word has one and the model knows none so."""
        untagged = []
        for pair in self.items:
            for word in pair:
                tagged = _TAGGED_WORD.fullmatch(word)
                if tagged is None or word in model:
                    return self
                untagged.append(tagged[1])
        return Pairs(list(zip(untagged[::2], untagged[1::2], strict=True)), self.scores)

    def among(self, chosen: np.ndarray) -> Pairs:
        """Keep the pairs for which `chosen` is true."""
        return Pairs(list(compress(self.items, chosen)), self.scores[chosen])


def read_pairs(location: Location, rows: Table) -> Pairs:
    """Read a table in which at least one row has a score."""
    columns = _scored_columns(rows)
    numeric = [index for index, fields in enumerate(columns) if _is_mostly_numbers(fields)]
    header, body = _split_header(rows, len(columns), numeric)
    first, second, score = _choose_columns(location, header, columns, numeric)

    items = []
    scores = []
    for number, fields in body:
        if is_only_an_index(fields):
            continue
        is_long_enough = len(fields) > max(first, second, score)
        if not (is_long_enough and fields[first] and fields[second] and is_number(fields[score])):
            raise InputError(
                f"Line {number} of {location} has no pair with a score in column {score + 1}. "
                "Fix it, or start it with '# '."
            )
        items.append((fields[first], fields[second]))
        scores.append(float(fields[score].replace(",", ".")))
    return Pairs(items, np.array(scores))


def _scored_columns(rows: Table) -> list[list[str]]:
    """Return the columns of the rows that have a score, as many as most of those rows have."""
    scored = [row.fields for row in rows if is_scored(row.fields)]
    width, _ = Counter(map(len, scored)).most_common(1)[0]
    columns = []
    for column in range(width):
        columns.append([fields[column] for fields in scored if len(fields) > column])
    return columns


def _is_mostly_numbers(fields: list[str]) -> bool:
    return sum(map(is_number, fields)) > len(fields) / 2


def _split_header(rows: Table, width: int, numeric: list[int]) -> tuple[list[str], Table]:
    """Return the columns' titles, which may be none, and the rows that should hold pairs."""
    first_data = next((index for index, row in enumerate(rows) if _is_data(row.fields, numeric)), 0)
    # Short rows before the data are a description. Only the first full one can be a header, and
    # any later one is a bad pair, which the caller will report.
    for index, (_, fields) in enumerate(rows[:first_data]):
        filled = sum(map(bool, fields))
        if len(fields) < width or filled < max(2, width - 1):
            continue
        if numeric and _MISSING_VALUE.fullmatch(fields[numeric[-1]]):
            return [], rows[index:]  # It is a pair that lacks its score.
        return fields[:width], rows[index + 1 :]
    return [], rows[first_data:]


def _is_data(fields: list[str], numeric: list[int]) -> bool:
    if len(fields) < 3:
        return False
    return any(is_number(fields[column]) for column in numeric if column < len(fields))


def _choose_columns(
    location: Location, header: list[str], columns: list[list[str]], numeric: list[int]
) -> tuple[int, int, int]:
    """Return the columns of the two items and of the score.

    The header decides where it can. Otherwise the items are the most varied text, and the score
    is the first column of numbers after them, or else the last one before.
    """
    textual = [column for column in range(len(columns)) if column not in numeric]
    if len(textual) < 2 or not numeric:
        raise InputError(f"{location} needs two columns of words and one of scores. Check it.")

    titled_items = []
    titled_scores = []
    if header:
        titled_items = [column for column in textual if _ITEM_TITLE.fullmatch(header[column])]
        titled_scores = [column for column in numeric if _SCORE_TITLE.search(header[column])]

    if len(titled_items) >= 2:
        first, second = titled_items[:2]
    else:
        by_variety = sorted(textual, key=lambda column: -len(set(columns[column])))
        first, second = sorted(by_variety[:2])

    if titled_scores:
        return first, second, titled_scores[0]
    score = next((column for column in numeric if column > second), numeric[-1])
    return first, second, score
