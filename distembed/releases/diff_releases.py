"""Comparing two of a collection's releases."""

from collections.abc import Mapping
from typing import Any

from distembed.analysis.diff import diff
from distembed.model.catalogue import Catalogue, open_release
from distembed.store.location import Location, PathLike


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
        The numbers `old` and `new`, whether the two are `aligned`, and all that `diff` returns.
    """
    root = Location.of(collection, storage_options)
    catalogue = Catalogue.read(root)
    later = catalogue.release(catalogue.next_number - 1 if new is None else new)
    if old is None:
        kept = later["aligned_with"] in [release["number"] for release in catalogue.releases]
        old = later["aligned_with"] if kept else catalogue.published_before(later["number"])
    aligned = catalogue.release(old)["line"] == later["line"]
    found = diff(open_release(root, old), open_release(root, later["number"]), topn)
    return {"old": old, "new": later["number"], "aligned": aligned, **found}
