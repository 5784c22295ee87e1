"""Words listed by category: how pure their neighbours are, and whether an outlier stands out."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Any

import numpy as np

from distembed.analysis.benchmarks.statistics import accuracy, bootstrap
from distembed.errors import InputError
from distembed.model.neighbours import unit
from distembed.store.location import Location

Index = Callable[[str], int | None]
_NEIGHBOURS, _WORDS_AT_ONCE = 5, 1024
_LISTED = re.compile(r"""'([^']*)'|"([^"]*)"|([^\s,;\[\]]+)""")


@dataclass(frozen=True)
class Categories:
    """Words, each with its category."""

    words: list[str]
    categories: list[str]

    def among(self, chosen: np.ndarray) -> Categories:
        return Categories(
            list(compress(self.words, chosen)), list(compress(self.categories, chosen))
        )


@dataclass(frozen=True)
class Outliers:
    """Words, each with the group to which it does not belong, separated by tabs."""

    words: list[str]
    groups: list[str]

    def among(self, chosen: np.ndarray) -> Outliers:
        return Outliers(list(compress(self.words, chosen)), list(compress(self.groups, chosen)))


def read_groups(
    location: Location, rows: Sequence[tuple[int, list[str]]]
) -> Categories | Outliers | None:
    """Read a table with the columns `category` and `word`, or `words` and `outliers`."""
    for at, (_, header) in enumerate(rows[:10]):
        titles = [title.lower() for title in header]
        for names in (("outliers", "words"), ("word", "category")):
            if set(names) <= set(titles):
                pairs = _columns(location, rows[at + 1 :], [*map(titles.index, names)])
                if names[0] == "outliers":
                    pairs = [
                        (w, "\t".join(_listed(group))) for own, group in pairs for w in _listed(own)
                    ]
                if not (pairs := [pair for pair in pairs if all(pair)]):
                    raise InputError(f"{location} lists no words below its header. Add some.")
                kind = Outliers if names[0] == "outliers" else Categories
                return kind([word for word, _ in pairs], [group for _, group in pairs])
    return None


def _columns(
    location: Location, rows: Sequence[tuple[int, list[str]]], columns: list[int]
) -> list[tuple[str, str]]:
    for number, fields in rows:
        if len(fields) <= max(columns):
            raise InputError(f"Line {number} of {location} has too few columns. Fix it.")
    return [(fields[columns[0]], fields[columns[1]]) for _, fields in rows]


def _listed(field: str) -> list[str]:
    return [word for found in _LISTED.findall(field) if (word := "".join(found))]


def score_categories(benchmark: Categories, vectors: np.ndarray, index: Index) -> dict[str, Any]:
    """Score the share of each word's five nearest listed words that are of its category."""
    rows = [index(word) for word in benchmark.words]
    known = np.array([row is not None for row in rows])
    units = unit(vectors[[row for row in rows if row is not None]])
    categories, shares = np.array(benchmark.categories)[known], list[float]()
    for start in range(0, len(units) if len(units) > _NEIGHBOURS else 0, _WORDS_AT_ONCE):
        distances = -units[start : start + _WORDS_AT_ONCE] @ units.T
        np.fill_diagonal(distances[:, start:], np.inf)
        nearest = np.argpartition(distances, _NEIGHBOURS - 1, axis=1)[:, :_NEIGHBOURS]
        shares += (
            (categories[nearest] == categories[start:][: len(nearest), None]).mean(axis=1).tolist()
        )
    return {
        "kind": "categories",
        "items": len(rows),
        "covered": len(units),
        "score": float(np.mean(shares)) if shares else None,
        "interval": bootstrap(np.mean, np.array(shares)),
    }


def score_outliers(benchmark: Outliers, vectors: np.ndarray, index: Index) -> dict[str, Any]:
    """An outlier is found if it is less like the group's known words than any of them is."""
    found = []
    for word, group in zip(benchmark.words, benchmark.groups, strict=True):
        members = [row for row in map(index, group.split("\t")) if row is not None]
        if (row := index(word)) is not None and len(members) > 1:
            units = unit(vectors[[*members, row]])
            found.append(np.argmin(units @ units.sum(axis=0)) == len(members))
    return {"kind": "outliers", "items": len(benchmark.words), **accuracy(np.array(found))}
