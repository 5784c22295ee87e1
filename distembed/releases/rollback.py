"""Making another release the current one."""

from collections.abc import Mapping
from typing import Any

from distembed.errors import InputError
from distembed.model.catalogue import Catalogue, open_release
from distembed.store.lease import hold_lease
from distembed.store.location import Location, PathLike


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
