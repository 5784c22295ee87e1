"""What a user knows, read from its files and matched with a model's words."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from distembed.config import FileOptions
from distembed.corpus.lists.relations import ListEntry, Lists, read_entries, read_wordnet
from distembed.model.model import Model
from distembed.store.location import Location, PathLike
from distembed.words.guidance.forces import Pairs

Weights = dict[tuple[int, int], float]


@dataclass(frozen=True)
class Knowledge:
    """Entries of synonyms and of antonyms."""

    synonyms: list[ListEntry]
    antonyms: list[ListEntry]

    @classmethod
    def read(
        cls,
        synonyms: Lists,
        antonyms: Lists,
        wordnet: PathLike | None,
        encoding: str | None,
        storage_options: Mapping[str, Any] | None,
    ) -> Knowledge:
        encoding = FileOptions(encoding=encoding).encoding
        alike, opposed = (
            read_entries(own, encoding, storage_options) for own in (synonyms, antonyms)
        )
        more = read_wordnet(Location.of(wordnet, storage_options)) if wordnet else ([], [])
        return cls(alike + more[0], opposed + more[1])

    def matched(self, model: Model) -> tuple[Pairs, dict[str, Any]]:
        """Return the pairs that the model has, and how many entries gave one. Antonyms prevail."""
        (alike, first), (opposed, second) = (
            known_pairs(model, own) for own in (self.synonyms, self.antonyms)
        )
        weights = alike | {pair: -weight for pair, weight in opposed.items()}
        rows = sorted(weights)
        pairs = Pairs(np.array(rows, np.int64).reshape(-1, 2), np.array([*map(weights.get, rows)]))
        return pairs, {
            "synonyms": first,
            "antonyms": second,
            "conflicts": len(alike.keys() & opposed),
        }


def known_pairs(model: Model, entries: Iterable[ListEntry]) -> tuple[Weights, dict[str, Any]]:
    index, weights, used, count = cache(model.index), Weights(), 0, 0
    unknown: dict[str, None] = {}
    for entry in entries:
        rows = ((index(first), index(second)) for first, second in entry.pairs())
        pairs = [
            (min(a, b), max(a, b)) for a, b in rows if a is not None and b is not None and a != b
        ]
        for pair in pairs if entry.weight else ():
            weights[pair] = max(weights.get(pair, 0), entry.weight)
        unknown |= {word: None for word in entry.words + entry.others if index(word) is None}
        used, count = used + bool(pairs and entry.weight), count + 1
    return weights, {"entries": count, "used": used, "unknown_words": [*unknown][:10]}
