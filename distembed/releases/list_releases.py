"""Listing a collection's releases."""

from collections.abc import Mapping
from typing import Any

from distembed.model.catalogue import Catalogue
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
