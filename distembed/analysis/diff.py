"""What changed between two models, beyond the noise that is usual at each word's frequency."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self, TypedDict

import numpy as np

from distembed.errors import InputError
from distembed.linalg.procrustes import rotation_onto
from distembed.model.load import as_model
from distembed.model.model import Model
from distembed.model.neighbours import nearest, unit
from distembed.store.location import PathLike

# A word is flagged if it moved this many deviations further than its peers, and if 1 less its
# cosine also passes a distance that matters.
_FLAGGED_DEVIATIONS = 5.0
_LEAST_DISTANCE = 0.1
# A word's peers are about this many words of like frequency.
_PEERS = 300
# Where the peers hardly moved, a smaller deviation would make any movement a surprise.
_LEAST_DEVIATION = 0.01
# The rotation is fitted on this many of the most frequent words, and the drift measured on these.
_ALIGNMENT_WORDS = 20_000
_DRIFT_WORDS = 5_000
# A changed word is shown with this many neighbours.
_NEIGHBOURS = 5


class ChangedWord(TypedDict):
    """How far a word moved, how far its peers did, and its neighbours in each model."""

    word: str
    cosine: float
    usual: float
    surprise: float
    flagged: bool
    before: list[str]
    after: list[str]


class Differences(TypedDict):
    """The result of `diff`."""

    new_words: list[str]
    lost_words: list[str]
    shared: int
    drift: float
    flagged: list[str]
    changed: list[ChangedWord]


def diff(
    old: Model | PathLike,
    new: Model | PathLike,
    topn: int = 20,
    *,
    storage_options: Mapping[str, Any] | None = None,
) -> Differences:
    """Align two models, and list the words that came, went and changed their meaning.

    Parameters
    ----------
    old, new
        Models, or their paths. Their dimensions may differ.
    topn
        How many of the words that changed most to describe.

    Returns
    -------
    dict
        `new_words` and `lost_words`, most frequent first. The number of `shared` words, and the
        `drift`: 1 less the median cosine of the 5,000 most frequent. All `flagged` words, and the
        `topn` that `changed` most, flagged or not. Each has its `cosine`, the one that is `usual`
        at its frequency, its `surprise` in deviations, and its neighbours `before` and `after`.

    Examples
    --------
    >>> smaller = distembed.build("texts", "smaller.zarr", dim=20, max_vocab=500)
    >>> differences = distembed.diff("mine.zarr", smaller, topn=3)
    >>> differences["shared"], differences["new_words"]
    (500, [])
    >>> list(differences["changed"][0])
    ['word', 'cosine', 'usual', 'surprise', 'flagged', 'before', 'after']
    """
    return compare_models(as_model(old, storage_options), as_model(new, storage_options), topn)


def compare_models(old: Model, new: Model, topn: int, most_words: int | None = None) -> Differences:
    """Compare the models, or only their `most_words` frequent words, and read no other vectors."""
    before = _UnitVectors.read(old, most_words)
    after = _UnitVectors.read(new, most_words)
    shared = [word for word in after.words if word in before.rows]
    dim = max(old.dim, new.dim)
    if len(shared) <= dim:
        raise InputError(
            f"The models share {len(shared):,} words, and aligning them takes over {dim}. "
            "Compare models of one language and tokeniser."
        )
    old_rows = np.array([before.rows[word] for word in shared])
    new_rows = np.array([after.rows[word] for word in shared])
    cosines = _aligned_cosines(before.units[old_rows], after.units[new_rows])

    # This is proportional to the distance between the two unit vectors.
    distances = np.sqrt(np.maximum(1 - cosines, 0))
    # Rows go by falling frequency, and the model in which a word is rarer decides its noise.
    usual, deviations = _noise(distances, ranks=np.maximum(old_rows, new_rows))
    surprises = (distances - usual) / deviations
    is_flagged = (surprises > _FLAGGED_DEVIATIONS) & (1 - cosines > _LEAST_DISTANCE)
    by_surprise = np.argsort(-surprises, kind="stable")

    changed = [
        ChangedWord(
            word=shared[index],
            cosine=float(cosines[index]),
            usual=float(1 - usual[index] ** 2),
            surprise=float(surprises[index]),
            flagged=bool(is_flagged[index]),
            before=before.neighbours(shared[index]),
            after=after.neighbours(shared[index]),
        )
        for index in by_surprise[: max(topn, 0)]
    ]
    return {
        "new_words": [word for word in after.words if word not in before.rows],
        "lost_words": [word for word in before.words if word not in after.rows],
        "shared": len(shared),
        "drift": max(0.0, float(1 - np.median(cosines[:_DRIFT_WORDS]))),
        "flagged": [shared[index] for index in by_surprise if is_flagged[index]],
        "changed": changed,
    }


def _aligned_cosines(old_units: np.ndarray, new_units: np.ndarray) -> np.ndarray:
    """Rotate the narrower space into the wider one, and return each word's cosine with itself."""
    narrow, wide = sorted((old_units, new_units), key=lambda units: units.shape[1])
    rotation = rotation_onto(narrow[:_ALIGNMENT_WORDS], wide[:_ALIGNMENT_WORDS])
    cosines = np.einsum("ij,ij->i", narrow @ rotation, wide)
    # A word whose vector is zero in both models has not changed.
    has_vector = narrow.any(axis=1) | wide.any(axis=1)
    return np.where(has_vector, cosines, 1)


def _noise(distances: np.ndarray, ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the usual distance among each word's peers, and its deviation.

    Most words keep their meaning, so quantiles measure the noise and ignore the few that did not.
    In a normal distribution, the 84th percentile lies one deviation above the median.
    """
    usual = np.empty(len(ranks))
    deviations = np.empty(len(ranks))
    by_rank = np.argsort(ranks, kind="stable")
    for peers in np.array_split(by_rank, max(1, len(ranks) // _PEERS)):
        median, upper = np.quantile(distances[peers], [0.5, 0.84])
        usual[peers] = median
        deviations[peers] = np.maximum(upper - usual[peers], _LEAST_DEVIATION)
    return usual, deviations


class _UnitVectors(NamedTuple):
    """A model's most frequent words, the row of each, and their unit vectors."""

    words: list[str]
    rows: dict[str, int]
    units: np.ndarray

    @classmethod
    def read(cls, model: Model, most_words: int | None) -> Self:
        words = model.internal.first_words(most_words or len(model))
        rows = {word: row for row, word in enumerate(words)}
        return cls(words, rows, unit(model.internal.stored_vectors.read(0, most_words)))

    def neighbours(self, word: str) -> list[str]:
        row = self.rows[word]
        lengths = np.ravel(self.units.any(axis=1))  # Each is 1 or 0.
        found = nearest(self.units, lengths, self.units[row], _NEIGHBOURS, [row])
        return [self.words[other] for other, _ in found]
