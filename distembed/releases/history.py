"""Listing, comparing and rolling back a collection's releases."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from distembed.analysis.drift import NEIGHBOURS
from distembed.errors import InputError
from distembed.model.model import Model
from distembed.model.neighbours import unit
from distembed.releases.catalogue import Catalogue, open_release
from distembed.store.lease import hold_lease
from distembed.store.location import Location, PathLike

_WATCHED_WORDS = 20_000  # A rare word moves with every few new sentences.


def list_releases(
    collection: PathLike, *, storage_options: Mapping[str, Any] | None = None
) -> list[dict[str, Any]]:
    """Describe the releases that a collection keeps, oldest first.

    Returns
    -------
    list of dict
        Each has its `number`; its `status`, "current", "published" or "refused"; when it was
        `created`; its `tokens`, `words` and `dim`; the gates' `scores` and `refusals`; and its
        `exports`. Releases of one `line` are comparable. `median_cosine` is that of frequent words
        to the release that it is `aligned_with`.
    """
    catalogue = Catalogue.read(Location.of(collection, storage_options))
    return [catalogue.described(release["number"]) for release in catalogue.releases]


def rollback(
    collection: PathLike,
    to: int | None = None,
    *,
    storage_options: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Make a published release the current one, until the corpus or the options change.

    Parameters
    ----------
    to
        Its number; by default the one before the current release.

    Returns
    -------
    dict
        The release, as in `list_releases`.
    """
    root = Location.of(collection, storage_options)
    Catalogue.read(root)
    with hold_lease(root) as lease:
        catalogue = Catalogue.read(root)
        number = catalogue.published_before(catalogue.current or 0) if to is None else to
        if catalogue.release(number)["refusals"]:
            raise InputError(f"Release {number} was refused. To publish it, rebuild with --force.")
        open_release(root, number)
        left = catalogue.release(catalogue.current), catalogue.releases[-1]
        held = sorted({*catalogue.held, *(release["inputs"] for release in left)})
        catalogue = catalogue.switched(number, held)
        lease.confirm()
        catalogue.commit(root)
    return catalogue.described(number)


def diff_releases(
    collection: PathLike,
    old: int | None = None,
    new: int | None = None,
    topn: int = 10,
    *,
    storage_options: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Compare two releases: by default the latest, even a refused one, and the one it follows.

    Returns
    -------
    dict
        The numbers `old` and `new`; all `new_words` and `lost_words`, most frequent first; whether
        the two are `aligned`, and then the `median_cosine` of the 20,000 most frequent words; and
        the `topn` of those that `moved` most, with their `cosine` and their neighbours `before`
        and `after`. Unaligned releases are ranked by the cosine of a word's similarities to the
        frequent words.
    """
    root = Location.of(collection, storage_options)
    catalogue = Catalogue.read(root)
    later = catalogue.release(catalogue.next_number - 1 if new is None else new)
    if old is None:
        kept = later["aligned_with"] in [release["number"] for release in catalogue.releases]
        old = later["aligned_with"] if kept else catalogue.published_before(later["number"])
    aligned = catalogue.release(old)["line"] == later["line"]
    before, after = open_release(root, old), open_release(root, later["number"])
    shared = [word for word in after.words if word in before._rows][:_WATCHED_WORDS]
    cosines = _cosines(before, after, shared, aligned)
    moved = [
        {"word": shared[at], "cosine": float(cosines[at])}
        | {"before": _neighbours(before, shared[at]), "after": _neighbours(after, shared[at])}
        for at in np.argsort(cosines, kind="stable")[: max(topn, 0)]
    ]
    return {
        "old": old,
        "new": later["number"],
        "new_words": [word for word in after.words if word not in before._rows],
        "lost_words": [word for word in before.words if word not in after._rows],
        "aligned": aligned,
        "median_cosine": float(np.median(cosines)) if aligned and shared else None,
        "moved": moved,
    }


def _cosines(before: Model, after: Model, words: list[str], aligned: bool) -> np.ndarray:
    first, second = (unit(m.vectors[[m._rows[word] for word in words]]) for m in (before, after))

    def products(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """The inner product of each word's row in `a aᵀ` with its row in `b bᵀ`."""
        return np.sum(a @ (a.T @ b) * b, axis=1)

    if aligned:
        return np.sum(first * second, axis=1)
    lengths = np.sqrt(products(first, first) * products(second, second))
    return products(first, second) / np.maximum(lengths, np.finfo(np.float32).tiny)


def _neighbours(model: Model, word: str) -> list[str]:
    return [other for other, _ in model.most_similar(word, topn=NEIGHBOURS)]
