"""Pairs of words or sentences with people's scores, and finding their columns in a table."""

from __future__ import annotations

import re
from collections.abc import Container
from dataclasses import dataclass
from itertools import compress

import numpy as np

from distembed.corpus.tables import Table, is_number
from distembed.errors import InputError

# Items with this many words on average are sentences.
_SENTENCE_WORDS = 2.5
# A word with its part of speech, as in "sun-n" or "sun_NOUN".
_TAGGED_WORD = re.compile(r"(.+)(?:-[nvjar]|_(?:NOUN|VERB|ADJ|ADV|PROPN))")
# What headers call the column of scores, and the two columns of items.
_SCORE_TITLE = re.compile("score|sim|related|mean|human|gold|rating")
_ITEM_TITLE = re.compile(r"(word|term|sent|text|item)[a-z]*\.?[12ab]|[sw][12]")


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


def is_scored(fields: list[str]) -> bool:
    """Say whether a row could be a pair with its score."""
    return len(fields) >= 3 and any(map(is_number, fields))


def names_pairs(keys: list[str]) -> bool:
    """Say whether a header names two items, and has room for a score."""
    item_count = sum(1 for key in keys if _ITEM_TITLE.fullmatch(key))
    return item_count >= 2 and len(keys) >= 3 and not is_scored(keys)


def read_pairs(table: Table) -> Pairs:
    """Read a table in which at least one row has a score."""
    dialect = table.dialect
    first, second, score = _choose_columns(table)
    items = []
    scores = []
    for row in table.rows:
        fields = row.fields
        # Published files have columns without a title. But a further comma may be a decimal one.
        may_be_shifted = dialect.delimiter == "," and len(fields) > len(dialect.titles) > 0
        dialect.check(table.location, row, uneven=not may_be_shifted)
        is_long_enough = len(fields) > max(first, second, score)
        if not (is_long_enough and fields[first] and fields[second] and is_number(fields[score])):
            raise InputError(
                f"Line {row.number} of {table.location} has no pair with a score in column "
                f"{score + 1}. Fix it, or start it with '# '."
            )
        items.append((fields[first].replace("\n", " "), fields[second].replace("\n", " ")))
        scores.append(float(fields[score].replace(",", ".")))
    return Pairs(items, np.array(scores))


def _choose_columns(table: Table) -> tuple[int, int, int]:
    """Return the columns of the two items and of the score.

    The header decides where it can. Otherwise the items are the most varied text, and the score
    is the first column of numbers after them, or else the last one before.
    """
    keys = table.dialect.keys
    scored = [row.fields for row in table.rows if is_scored(row.fields)]
    columns = {}
    for column in range(1 if keys and table.dialect.has_index else 0, table.dialect.width):
        columns[column] = [fields[column] for fields in scored if len(fields) > column]
    numeric = [column for column, fields in columns.items() if _is_mostly_numbers(fields)]
    textual = [column for column in columns if column not in numeric]

    titled = [column for column, key in enumerate(keys) if _ITEM_TITLE.fullmatch(key)]
    items = [column for column in titled if column in textual][:2]
    if len(items) < 2:
        by_variety = sorted(textual, key=lambda column: -len(set(columns[column])))
        # Without two columns of text, the items are ids.
        items = sorted(by_variety[:2]) if len(textual) >= 2 else titled[:2]
    numeric = [column for column in numeric if column not in items]
    if len(items) < 2 or not numeric:
        raise InputError(
            f"{table.location} needs two columns of words and one of scores. If the words are "
            "numbers, add a header such as 'word1,word2,score'."
        )

    first, second = items
    for column in numeric:
        if keys and _SCORE_TITLE.search(keys[column]):
            return first, second, column
    return first, second, next((column for column in numeric if column > second), numeric[-1])


def _is_mostly_numbers(fields: list[str]) -> bool:
    return sum(map(is_number, fields)) > len(fields) / 2
