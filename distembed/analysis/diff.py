"""What changed between two models, beyond the noise that is usual at each word's frequency."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from distembed.errors import InputError
from distembed.linalg.procrustes import rotation_onto
from distembed.model.load import as_model
from distembed.model.model import Model
from distembed.model.neighbours import nearest, unit
from distembed.store.location import PathLike

# A word is flagged this many deviations above its peers, and only past a distance that matters.
FLAGGED_DEVIATIONS, LEAST_DISTANCE = 5.0, 0.1
_ANCHORS, _WATCHED, _PEERS, NEIGHBOURS = 20_000, 5_000, 300, 5
_LEAST_DEVIATION = 0.01


def diff(
    old: Model | PathLike,
    new: Model | PathLike,
    topn: int = 20,
    *,
    storage_options: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Align two models, and list the words that came, went and changed their meaning.

    Returns
    -------
    dict
        `new_words` and `lost_words`, most frequent first. The number of `shared` words, and the
        `drift`: 1 less the median cosine of the 5,000 most frequent. All `flagged` words, and the
        `topn` that `changed` most, flagged or not. Each has its `cosine`, the one that is `usual`
        at its frequency, its `surprise` in deviations, and its neighbours `before` and `after`.
    """
    return changes(as_model(old, storage_options), as_model(new, storage_options), topn)


def changes(old: Model, new: Model, topn: int, most_words: int | None = None) -> dict[str, Any]:
    """Compare the models, or only their `most_words` frequent words, and read no other vectors."""
    before, after = _Words.of(old, most_words), _Words.of(new, most_words)
    shared = [word for word in after.words if word in before.rows]
    if len(shared) <= (least := max(old.dim, new.dim)):
        raise InputError(
            f"The models share {len(shared):,} words, and aligning them takes over {least}. "
            "Compare models of one language and tokeniser."
        )
    rows = [np.array([model.rows[word] for word in shared]) for model in (before, after)]
    first, second = sorted(
        (model.units[own] for model, own in zip((before, after), rows, strict=True)),
        key=lambda own: own.shape[1],
    )
    turned = first @ rotation_onto(first[:_ANCHORS], second[:_ANCHORS])
    cosines = np.where(
        first.any(axis=1) | second.any(axis=1), np.einsum("ij,ij->i", turned, second), 1
    )
    # The model in which a word is rarer decides how noisy it is.
    distances = np.sqrt(np.maximum(1 - cosines, 0))
    usual, deviations = _noise(distances, np.maximum(*rows))
    surprises = (distances - usual) / deviations
    flagged = (surprises > FLAGGED_DEVIATIONS) & (1 - cosines > LEAST_DISTANCE)
    ranking = np.argsort(-surprises, kind="stable")
    changed = [
        {"word": shared[at], "cosine": float(cosines[at]), "usual": float(1 - usual[at] ** 2)}
        | {"surprise": float(surprises[at]), "flagged": bool(flagged[at])}
        | {"before": before.neighbours(shared[at]), "after": after.neighbours(shared[at])}
        for at in ranking[: max(topn, 0)]
    ]
    return {
        "new_words": [word for word in after.words if word not in before.rows],
        "lost_words": [word for word in before.words if word not in after.rows],
        "shared": len(shared),
        "drift": max(0.0, float(1 - np.median(cosines[:_WATCHED]))),
        "flagged": [shared[at] for at in ranking[flagged[ranking]]],
        "changed": changed,
    }


class _Words(NamedTuple):
    words: list[str]
    rows: dict[str, int]
    units: np.ndarray

    @classmethod
    def of(cls, model: Model, most: int | None) -> Self:
        words = model.internal.first_words(most or len(model))
        rows = {word: row for row, word in enumerate(words)}
        return cls(words, rows, unit(model.internal.stored_vectors.read(0, most)))

    def neighbours(self, word: str) -> list[str]:
        row, lengths = self.rows[word], np.ravel(self.units.any(axis=1))
        found = nearest(self.units, lengths, self.units[row], NEIGHBOURS, [row])
        return [self.words[other] for other, _ in found]


def _noise(distances: np.ndarray, ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Most words keep their meaning, so the quantiles of those of like rank measure the noise."""
    groups = np.array_split(np.argsort(ranks, kind="stable"), max(1, len(ranks) // _PEERS))
    usual, deviations = np.empty((2, len(ranks)))
    for group in groups:
        usual[group], upper = np.quantile(distances[group], [0.5, 0.84])
        deviations[group] = np.maximum(upper - usual[group], _LEAST_DEVIATION)
    return usual, deviations
