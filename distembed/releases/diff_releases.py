"""Comparing two of a collection's releases."""

from collections.abc import Mapping
from typing import Any, Unpack

from distembed.analysis.diff import Differences, diff
from distembed.config.keywords import WorkerKeywords
from distembed.model.catalogue import Catalogue, Release, open_release
from distembed.store.location import Location, PathLike


class ReleaseDifferences(Differences):
    """What `diff` finds, with the two releases' numbers and whether they are aligned."""

    old: int
    new: int
    aligned: bool


def diff_releases(
    collection: PathLike,
    old: int | None = None,
    new: int | None = None,
    topn: int = 10,
    *,
    storage_options: Mapping[str, Any] | None = None,
    **options: Unpack[WorkerKeywords],
) -> ReleaseDifferences:
    """Compare two releases: by default the latest, even a refused one, and the one it follows.

    Parameters
    ----------
    collection
        The folder or URL that `rebuild` writes.
    old, new
        The releases' numbers.
    topn
        How many changed words to describe.
    **options
        `workers`, `memory` or `scheduler`, as for `build`.

    Returns
    -------
    dict
        The numbers `old` and `new`, whether the two are `aligned`, and all that `diff` returns.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("nightly.toml").write_text('corpus = "texts"\\noutput = "news"\\nbuild.dim = 20')
    >>> _ = distembed.rebuild("nightly.toml")
    >>> _ = Path("texts/more.txt").write_text("The police saw a quokka.\\n" * 5)
    >>> _ = distembed.rebuild("nightly.toml")
    >>> found = distembed.diff_releases("news")
    >>> found["old"], found["new"], found["aligned"]
    (1, 2, True)
    >>> "quokka" in found["new_words"]
    True
    """
    root = Location.of(collection, storage_options)
    catalogue = Catalogue.read(root)
    if new is None:
        new = catalogue.next_number - 1
    new_release = catalogue.release(new)
    if old is None:
        old = _predecessor(catalogue, new_release)
    aligned = catalogue.release(old)["line"] == new_release["line"]
    differences = diff(open_release(root, old), open_release(root, new), topn, **options)
    return {"old": old, "new": new, "aligned": aligned, **differences}


def _predecessor(catalogue: Catalogue, release: Release) -> int:
    """Return the release that this was aligned with if it is kept, or else the one before."""
    kept = [other["number"] for other in catalogue.releases]
    if release["aligned_with"] in kept:
        return release["aligned_with"]
    return catalogue.published_before(release["number"])
