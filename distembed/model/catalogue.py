"""A collection's catalogue: which releases it keeps, and which one readers get.

All releases share the stages in the collection's folder, and each has a manifest of its own under
`releases/N`. The catalogue is in the manifest at the root, so one write replaces it.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from distembed.errors import InputError
from distembed.model.model import Model
from distembed.store.damage import damage
from distembed.store.layout import FORMAT_VERSION, METADATA, RELEASES
from distembed.store.location import Location
from distembed.store.manifest import folders_of, prune, read_manifest, write_manifest
from distembed.store.metadata import write_group

# The record of one release. It is published unless its "refusals" name a gate that it failed.
Release = dict[str, Any]
# The keys of that record that users are not shown.
_PRIVATE_KEYS = ("inputs", "settings", "gates", "checksums", "comparable", "generation")


@dataclass(frozen=True)
class Catalogue:
    """The state of a collection. A change makes a new catalogue, which `commit` stores.

    Attributes
    ----------
    releases
        The releases that are kept, oldest first.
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
        releases = []
        for number in sorted(map(int, _release_folders(root))):
            manifest = read_manifest(root / RELEASES / number)
            if manifest:
                releases.append(manifest["release"])
        return cls(releases, current=max(_published_numbers(releases), default=None))

    @property
    def next_number(self) -> int:
        return 1 + max((release["number"] for release in self.releases), default=0)

    @property
    def generation(self) -> int:
        """The number of the last release that read every file again, or 0."""
        return max((release["generation"] for release in self.releases), default=0)

    def release(self, number: int | None) -> Release:
        """Return a release's record, or tell the user which releases there are."""
        for release in self.releases:
            if release["number"] == number:
                return release
        numbers = [str(release["number"]) for release in self.releases]
        kept = ", ".join(numbers) if numbers else "none yet"
        raise InputError(f"There is no release {number}. Choose among those that are kept: {kept}.")

    def release_info(self, number: int | None) -> Release:
        """Return a release as users see it, with its status."""
        release = self.release(number)
        if number == self.current:
            status = "current"
        elif release["refusals"]:
            status = "refused"
        else:
            status = "published"
        shown = {key: value for key, value in release.items() if key not in _PRIVATE_KEYS}
        return {"number": number, "status": status, **shown}

    def published_before(self, number: int) -> int:
        """Return the number of the last published release before this one."""
        earlier = [other for other in _published_numbers(self.releases) if other < number]
        if not earlier:
            raise InputError(f"No published release before {number} is kept. Name a release.")
        return earlier[-1]

    def switched(self, number: int, held: Sequence[str] = ()) -> Catalogue:
        """Return the catalogue in which this release is the current one."""
        previous = self.previous if number == self.current else self.current
        return replace(self, current=number, previous=previous, held=held)

    def with_release(self, release: Release, keep: int) -> Catalogue:
        """Add a release, and switch to it unless it is refused.

        The current release stays, with the last `keep` published ones, and the last `keep` refused
        ones that are newer than the oldest of those. The others are forgotten.
        """
        catalogue = self if release["refusals"] else self.switched(release["number"])
        releases = [*self.releases, release]
        published = _published_numbers(releases)[-keep:]
        oldest = min(published, default=0)
        all_refused = [other["number"] for other in releases if other["refusals"]]
        refused = [number for number in all_refused if number > oldest][-keep:]
        kept = {*published, *refused, catalogue.current}
        return replace(catalogue, releases=[other for other in releases if other["number"] in kept])

    def commit(self, root: Location) -> None:
        """Switch readers over in one write, which copies the current manifest to the root."""
        manifest = release_manifest(root, self.current) if self.current else {}
        write_manifest(root, {**manifest, "format": FORMAT_VERSION, "collection": asdict(self)})

    def delete_unused(self, root: Location) -> None:
        """Delete the releases that are no longer kept, and then the stages that only they used."""
        kept = {release["number"] for release in self.releases} | {self.previous}
        needed_stages: set[str] = set()
        for name in _release_folders(root):
            folder = root / RELEASES / name
            if int(name) in kept:
                # One that has lost its manifest cannot be opened, and so needs nothing.
                manifest = read_manifest(folder) or {}
                needed_stages.update(folders_of(manifest))
            else:
                (folder / METADATA).remove()  # A half-deleted release must not look finished.
                folder.remove()
        prune(root, needed_stages)


def open_release(root: Location, number: int) -> Model:
    return Model(root, release_manifest(root, number))


def release_manifest(root: Location, number: int) -> dict[str, Any]:
    folder = root / RELEASES / number
    manifest = read_manifest(folder)
    if not manifest:
        raise damage(folder / METADATA, "is missing or unreadable")
    return manifest


def write_release(root: Location, manifest: Mapping[str, Any]) -> None:
    """Store a release's manifest. It becomes current only when a catalogue says so."""
    write_group(root / RELEASES)
    write_manifest(root / RELEASES / manifest["release"]["number"], manifest)
    root.sync([f"{RELEASES}/{METADATA}"])


def _release_folders(root: Location) -> list[str]:
    return [name for name in (root / RELEASES).children() if name.isdecimal()]


def _published_numbers(releases: Sequence[Release]) -> list[int]:
    return [release["number"] for release in releases if not release["refusals"]]
