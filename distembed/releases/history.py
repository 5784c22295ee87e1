"""Listing, comparing and rolling back a collection's releases."""

from collections.abc import Mapping
from typing import Any

from distembed.analysis.drift import diff
from distembed.errors import InputError
from distembed.releases.catalogue import Catalogue, open_release
from distembed.store.lease import hold_lease
from distembed.store.location import Location, PathLike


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
