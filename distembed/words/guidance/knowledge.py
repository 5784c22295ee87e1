"""What a user knows, read from its files and matched with a model's words."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, TypedDict

import numpy as np

from distembed.config import FileOptions
from distembed.corpus.lists.relations import ListEntry, Lists, read_entries
from distembed.corpus.lists.wordnet import read_wordnet
from distembed.model.model import Model
from distembed.store.location import Location, PathLike
from distembed.words.guidance.forces import WeightedPairs

# The weight of each pair of a model's rows, in which the lower row comes first.
PairWeights = dict[tuple[int, int], float]

# This many of a list's unknown words are reported, as examples.
_REPORTED_WORDS = 10


class ListStatistics(TypedDict):
    """How many `entries` a list has, how many were `used`, and its first unknown words."""

    entries: int
    used: int
    unknown_words: list[str]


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
        """Read the user's lists, and add WordNet's entries if its folder is given."""
        encoding = FileOptions(encoding=encoding).encoding
        synonym_entries = read_entries(synonyms, encoding, storage_options)
        antonym_entries = read_entries(antonyms, encoding, storage_options)
        if not wordnet:
            return cls(synonym_entries, antonym_entries)
        more_synonyms, more_antonyms = read_wordnet(Location.of(wordnet, storage_options))
        return cls(synonym_entries + more_synonyms, antonym_entries + more_antonyms)

    def matched(self, model: Model) -> tuple[WeightedPairs, dict[str, Any]]:
        """Return the pairs that the model has, and the statistics of both lists.

        A pair that is in both lists is a conflict, and counts as antonyms.
        """
        synonyms, synonym_statistics = known_pairs(model, self.synonyms)
        antonyms, antonym_statistics = known_pairs(model, self.antonyms)
        weights = dict(synonyms)
        for pair, weight in antonyms.items():
            weights[pair] = -weight
        ordered = sorted(weights)
        pairs = WeightedPairs(
            rows=np.array(ordered, np.int64).reshape(-1, 2),
            weights=np.array([weights[pair] for pair in ordered]),
        )
        statistics = {
            "synonyms": synonym_statistics,
            "antonyms": antonym_statistics,
            "conflicts": len(synonyms.keys() & antonyms.keys()),
        }
        return pairs, statistics


def known_pairs(model: Model, entries: Sequence[ListEntry]) -> tuple[PairWeights, ListStatistics]:
    """Return the entries' pairs of two different known words, each with its greatest weight."""
    row_of = cache(model.index)
    weights: PairWeights = {}
    unknown_words: list[str] = []
    used = 0
    for entry in entries:
        for word in entry.words + entry.others:
            has_room = len(unknown_words) < _REPORTED_WORDS
            if has_room and row_of(word) is None and word not in unknown_words:
                unknown_words.append(word)
        if not entry.weight:
            continue
        is_used = False
        for first_word, second_word in entry.pairs():
            first = row_of(first_word)
            second = row_of(second_word)
            if first is None or second is None or first == second:
                continue
            pair = (min(first, second), max(first, second))
            weights[pair] = max(weights.get(pair, 0), entry.weight)
            is_used = True
        if is_used:
            used += 1
    return weights, {"entries": len(entries), "used": used, "unknown_words": unknown_words}
