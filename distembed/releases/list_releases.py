"""Listing a collection's releases, and what users are told of each."""

from collections.abc import Mapping
from typing import Any, Literal, NotRequired, TypedDict, cast

from distembed.model.catalogue import Catalogue
from distembed.store.location import Location, PathLike


class ReleaseChange(TypedDict):
    """The head of a `diff` against the release before, which outlives that release.

    Attributes
    ----------
    conclusive, drift
        As in `diff`. Releases of version 0.2.0 lack the first.
    share
        The share of the frequent words in both releases that changed their meaning.
    words
        Those that changed most, each as in `diff`'s `changed`.
    """

    conclusive: NotRequired[bool]
    drift: float
    share: float
    words: list[Mapping[str, Any]]


class ReleaseInfo(TypedDict):
    """One release of a collection.

    Attributes
    ----------
    kind, tokens_since_fit
        Whether it was fitted afresh or is an update, and the tokens that updates have added since.
    forced
        Whether it was made with `force`.
    created
        The time in UTC, as ISO 8601 writes it.
    line
        The first of the releases that are aligned with each other, and so comparable.
    aligned_with, median_cosine
        The release that it was rotated onto, and the median cosine of frequent words to that one.
    unaligned_because
        Why it starts a new line, if it does.
    scores
        Its score on each gate's file.
    change
        How it differs from the release before. Releases of version 0.1.0 lack it.
    refusals, overruled
        The checks that it failed. They are `overruled` if it was forced.
    exports
        The paths of its exports within the collection.
    """

    number: int
    status: Literal["current", "published", "refused"]
    kind: Literal["full", "update"]
    forced: bool
    created: str
    tokens: int
    tokens_since_fit: int
    words: int
    dim: int
    line: int
    aligned_with: int | None
    unaligned_because: str | None
    median_cosine: float | None
    scores: dict[str, float | None]
    change: NotRequired[ReleaseChange | None]
    refusals: list[str]
    overruled: list[str]
    exports: list[str]


def list_releases(
    collection: PathLike, *, storage_options: Mapping[str, Any] | None = None
) -> list[ReleaseInfo]:
    """Describe the releases that a collection keeps, oldest first.

    Returns
    -------
    list of dict
        Each has its `number`; its `status`, "current", "published" or "refused"; when it was
        `created`; its `tokens`, `words` and `dim`; the gates' `scores` and `refusals`; and its
        `exports`. Releases of one `line` are comparable. `median_cosine` is that of frequent words
        to the release that it is `aligned_with`.

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("nightly.toml").write_text('corpus = "texts"\\noutput = "news"\\nbuild.dim = 20')
    >>> _ = distembed.rebuild("nightly.toml")
    >>> [(release["number"], release["status"]) for release in distembed.list_releases("news")]
    [(1, 'current')]
    """
    catalogue = Catalogue.read(Location.of(collection, storage_options))
    return [release_info(catalogue, release["number"]) for release in catalogue.releases]


def release_info(catalogue: Catalogue, number: int | None) -> ReleaseInfo:
    """Return one release as users see it."""
    return cast(ReleaseInfo, catalogue.release_info(number))
