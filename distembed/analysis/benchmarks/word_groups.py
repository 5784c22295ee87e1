"""Words listed by category: how pure their neighbours are, and whether an outlier stands out."""

from __future__ import annotations

import re
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from distembed.analysis.benchmarks.statistics import accuracy, mean_interval
from distembed.analysis.benchmarks.word_vectors import RowOf
from distembed.corpus.tables import Table
from distembed.errors import InputError
from distembed.model.neighbours import unit
from distembed.store.location import Location

# A word's purity is measured on this many neighbours.
_NEIGHBOURS = 5
_WORDS_PER_BATCH = 1024
# A word in a field that lists several, such as "['a', 'b']" or "a b": quoted, or bare.
_LISTED_WORD = re.compile(r"""'([^']*)'|"([^"]*)"|([^\s,;\[\]]+)""")


@dataclass(frozen=True)
class Categories:
    """Words, each with its category."""

    words: list[str]
    categories: list[str]

    def among(self, chosen: np.ndarray) -> Categories:
        """Keep the words for which `chosen` is true."""
        words = list(compress(self.words, chosen))
        categories = list(compress(self.categories, chosen))
        return Categories(words, categories)


@dataclass(frozen=True)
class Outliers:
    """Words, each with the group to which it does not belong. Tabs separate a group's words."""

    words: list[str]
    groups: list[str]

    def among(self, chosen: np.ndarray) -> Outliers:
        """Keep the outliers for which `chosen` is true."""
        words = list(compress(self.words, chosen))
        groups = list(compress(self.groups, chosen))
        return Outliers(words, groups)


def score_categories(benchmark: Categories, vectors: np.ndarray, row_of: RowOf) -> dict[str, Any]:
    """Score the share of each word's five nearest listed words that are of its category."""
    rows = [row_of(word) for word in benchmark.words]
    is_known = np.array([row is not None for row in rows])
    units = unit(vectors[[row for row in rows if row is not None]])
    purities = _purities(units, np.array(benchmark.categories)[is_known])
    return {
        "kind": "categories",
        "items": len(rows),
        "covered": len(units),
        "score": float(np.mean(purities)) if purities else None,
        "interval": mean_interval(np.array(purities)),
    }


def _purities(units: np.ndarray, categories: np.ndarray) -> list[float]:
    """Return each word's share of neighbours in its category, if there are enough words."""
    if len(units) <= _NEIGHBOURS:
        return []
    purities = []
    for start in range(0, len(units), _WORDS_PER_BATCH):
        batch = slice(start, start + _WORDS_PER_BATCH)
        distances = -units[batch] @ units.T
        np.fill_diagonal(distances[:, start:], np.inf)  # No word is its own neighbour.
        neighbours = np.argpartition(distances, _NEIGHBOURS - 1, axis=1)[:, :_NEIGHBOURS]
        agrees = categories[neighbours] == categories[batch, None]
        purities.extend(agrees.mean(axis=1).tolist())
    return purities


def score_outliers(benchmark: Outliers, vectors: np.ndarray, row_of: RowOf) -> dict[str, Any]:
    """Score the share of outliers that are less like their group than any of its known words."""
    detected = []
    for word, group in zip(benchmark.words, benchmark.groups, strict=True):
        outlier = row_of(word)
        members = [row for row in map(row_of, group.split("\t")) if row is not None]
        if outlier is None or len(members) < 2:
            continue
        units = unit(vectors[[*members, outlier]])
        likeness = units @ units.sum(axis=0)
        detected.append(np.argmin(likeness) == len(members))
    return {"kind": "outliers", "items": len(benchmark.words), **accuracy(np.array(detected))}


def names_groups(keys: list[str]) -> bool:
    """Say whether a header has the columns `category` and `word`, or `words` and `outliers`."""
    return {"word", "category"} <= set(keys) or {"words", "outliers"} <= set(keys)


def read_groups(table: Table) -> Categories | Outliers:
    """Read a table whose header `names_groups`."""
    keys = table.dialect.keys
    has_outliers = {"words", "outliers"} <= set(keys)
    titles = ("outliers", "words") if has_outliers else ("word", "category")
    columns = [keys.index(title) for title in titles]
    for row in table.rows:
        if len(row.fields) <= max(columns):
            raise InputError(f"Line {row.number} of {table.location} has too few columns. Fix it.")

    entries = [(first, second) for _, (first, second) in table.cells(*columns)]
    if not has_outliers:
        return Categories(*_words_and_groups(table.location, entries))
    outliers = []
    for listed, members in entries:
        group = "\t".join(_listed_words(members))
        outliers += [(word, group) for word in _listed_words(listed)]
    return Outliers(*_words_and_groups(table.location, outliers))


def _words_and_groups(
    location: Location, entries: list[tuple[str, str]]
) -> tuple[list[str], list[str]]:
    """Return the two columns, without the entries that lack a word or a group."""
    complete = [(word, group) for word, group in entries if word and group]
    if not complete:
        raise InputError(f"{location} lists no words below its header. Add some.")
    return [word for word, _ in complete], [group for _, group in complete]


def _listed_words(field: str) -> list[str]:
    # Only one of the pattern's three groups is filled.
    words = ["".join(groups) for groups in _LISTED_WORD.findall(field)]
    return [word for word in words if word]
