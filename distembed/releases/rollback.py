"""Making another release the current one."""

from collections.abc import Mapping
from typing import Any

from distembed.errors import InputError
from distembed.model.catalogue import Catalogue, open_release
from distembed.releases.list_releases import ReleaseInfo, release_info
from distembed.store.lease import hold_lease
from distembed.store.location import Location, PathLike


def rollback(
    collection: PathLike, to: int | None = None, *, storage_options: Mapping[str, Any] | None = None
) -> ReleaseInfo:
    """Make a published release the current one, until the corpus or the options change.

    Parameters
    ----------
    collection
        The folder or URL that `rebuild` writes.
    to
        The release's number; by default the one before the current release.

    Returns
    -------
    dict
        The release, as in `list_releases`.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("nightly.toml").write_text('corpus = "texts"\\noutput = "news"\\nbuild.dim = 20')
    >>> _ = distembed.rebuild("nightly.toml")
    >>> _ = Path("texts/more.txt").write_text("The police saw a quokka.")
    >>> distembed.rebuild("nightly.toml")["current"]["number"]
    2
    >>> distembed.rollback("news")["number"]
    1
    >>> distembed.rebuild("nightly.toml")["status"]
    'unchanged'
    """
    root = Location.of(collection, storage_options)
    Catalogue.read(root)  # Refuse what is no collection, before a lock is written into it.
    with hold_lease(root) as lease:
        catalogue = Catalogue.read(root)
        number = catalogue.published_before(catalogue.current or 0) if to is None else to
        if catalogue.release(number)["refusals"]:
            raise InputError(f"Release {number} was refused. To publish it, rebuild with --force.")
        open_release(root, number)  # Refuse a release that readers could not open.

        # The next scheduled run must not publish the same inputs again, and so undo the rollback.
        held = set(catalogue.held)
        held.add(catalogue.release(catalogue.current)["inputs"])
        held.add(catalogue.releases[-1]["inputs"])

        catalogue = catalogue.switched(number, sorted(held))
        lease.confirm()
        catalogue.commit(root)
    return release_info(catalogue, number)
