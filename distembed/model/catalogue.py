"""A collection's catalogue of releases, which one write replaces."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from distembed.errors import InputError
from distembed.model.model import Model
from distembed.store.chunks import damage
from distembed.store.location import Location
from distembed.store.manifest import FORMAT_VERSION, RELEASES, prune, read_manifest, write_manifest
from distembed.store.metadata import METADATA, write_group

Release = dict[str, Any]
_UNSHOWN = ("inputs", "gates", "checksums", "comparable", "generation")


@dataclass(frozen=True)
class Catalogue:
    """The releases that are kept, oldest first.

    Attributes
    ----------
    current
        The number of the release that readers get.
    previous
        The one that they got before. It outlives retention by one switch, for open readers.
    held
        After a rollback, the fingerprints of corpus and options that must not publish again.
    """

    releases: list[Release] = field(default_factory=list)
    current: int | None = None
    previous: int | None = None
    held: Sequence[str] = ()

    @classmethod
    def read(cls, root: Location) -> Catalogue:
        manifest = read_manifest(root) or {}
        if "collection" not in manifest:
            raise InputError(f"{root} is not a collection. `distembed rebuild` makes one.")
        return cls(**manifest["collection"])

    @classmethod
    def recovered(cls, root: Location) -> Catalogue:
        """List the releases by their own manifests, where the catalogue is lost."""
        numbers = sorted(map(int, filter(str.isdecimal, (root / RELEASES).children())))
        found = [own["release"] for n in numbers if (own := read_manifest(root / RELEASES / n))]
        published = [release["number"] for release in found if not release["refusals"]]
        return cls(found, max(published, default=None))

    @property
    def next_number(self) -> int:
        return 1 + max((release["number"] for release in self.releases), default=0)

    @property
    def generation(self) -> int:
        """The number of the last release that read every file again, or 0."""
        return max((release.get("generation", 0) for release in self.releases), default=0)

    def release(self, number: int | None) -> Release:
        for release in self.releases:
            if release["number"] == number:
                return release
        kept = ", ".join(str(release["number"]) for release in self.releases) or "none yet"
        raise InputError(f"There is no release {number}. Choose among those that are kept: {kept}.")

    def described(self, number: int | None) -> Release:
        """Return a release as users see it."""
        release = self.release(number)
        status = "refused" if release["refusals"] else "published"
        shown = {key: value for key, value in release.items() if key not in _UNSHOWN}
        return {"number": number, "status": "current" if number == self.current else status} | shown

    def published_before(self, number: int) -> int:
        earlier = [r["number"] for r in self.releases if r["number"] < number and not r["refusals"]]
        if not earlier:
            raise InputError(f"No published release before {number} is kept. Name a release.")
        return int(earlier[-1])

    def switched(self, number: int, held: Sequence[str] = ()) -> Catalogue:
        previous = self.previous if number == self.current else self.current
        return replace(self, current=number, previous=previous, held=held)

    def with_release(self, release: Release, keep: int) -> Catalogue:
        """Add a release, switch to it unless it is refused, and forget those past `keep`."""
        every = [*self.releases, release]
        published = [r["number"] for r in every if not r["refusals"]][-keep:]
        oldest = min(published, default=0)
        refused = [r["number"] for r in every if r["refusals"] and r["number"] > oldest][-keep:]
        grown = self if release["refusals"] else self.switched(release["number"])
        kept = {*published, *refused, grown.current}
        return replace(grown, releases=[r for r in every if r["number"] in kept])

    def commit(self, root: Location) -> None:
        """Switch readers over in one write, which copies the current manifest to the root."""
        current = release_manifest(root, self.current) if self.current else {}
        manifest = current | {"format": FORMAT_VERSION, "collection": asdict(self)}
        write_manifest(root, manifest)

    def sweep(self, root: Location) -> None:
        """Delete the releases that are no longer kept, and then what only they used."""
        kept = {release["number"] for release in self.releases} | {self.previous}
        needed: set[str] = set()
        for name in filter(str.isdecimal, (root / RELEASES).children()):
            if int(name) in kept:
                # One that has lost its manifest cannot be opened, and so needs nothing.
                needed.update(
                    (read_manifest(root / RELEASES / name) or {}).get("stages", {}).values()
                )
            else:
                (root / RELEASES / name / METADATA).remove()
                (root / RELEASES / name).remove()
        prune(root, needed)


def release_manifest(root: Location, number: int) -> dict[str, Any]:
    if manifest := read_manifest(root / RELEASES / number):
        return manifest
    raise damage(root / RELEASES / number / METADATA, "is missing or unreadable")


def write_release(root: Location, manifest: Mapping[str, Any]) -> None:
    write_group(root / RELEASES)
    write_manifest(root / RELEASES / manifest["release"]["number"], manifest)
    root.sync([f"{RELEASES}/{METADATA}"])


def open_release(root: Location, number: int) -> Model:
    return Model(root, release_manifest(root, number))
