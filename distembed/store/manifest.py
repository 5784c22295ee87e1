"""A model's folder: finished stages under their fingerprints, and one manifest that names them."""

from __future__ import annotations

import hashlib
import json
import logging
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from distembed.errors import DamagedModelError, DistembedError, InputError
from distembed.store.arrays import ChunkedArray, read_array
from distembed.store.chunks import STAGE_FOLDER, damage, replaced
from distembed.store.location import Location
from distembed.store.metadata import (
    MANIFEST,
    METADATA,
    group_metadata,
    read_attributes,
    write_group,
)
from distembed.store.upgrade import upgraded_manifest, upgraded_record
from distembed.version import __version__

logger = logging.getLogger(__name__)
FORMAT_VERSION = 2
SPARE = "spare"
TOKEN_CACHE = "tokens"
SCRATCH = "scratch"
RELEASES = "releases"
INVENTORY = "inventory"
# The stages that answer queries, apart from those of phrases, which hold text as well.
_SERVING = ("vocabulary", "eigenpairs", "guidance", "subwords", "vectors", "pooling")
Record = TypeVar("Record", bound=Mapping[str, Any], covariant=True)


def fingerprint(*facts: Any) -> str:
    """Digest anything that JSON can express."""
    text = json.dumps([FORMAT_VERSION, facts], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:20]


@dataclass(frozen=True)
class StoredStage(Generic[Record]):
    """A finished stage: a group named `<name>-<fingerprint>`, whose attributes are its record."""

    root: Location
    folder: str
    record: Record

    @classmethod
    def find(cls, root: Location, folder: str) -> StoredStage[Any] | None:
        record = read_attributes(root / folder)
        return None if record is None else StoredStage(root, folder, upgraded_record(record))

    @classmethod
    def open(cls, root: Location, folder: str) -> StoredStage[Any]:
        if stage := cls.find(root, folder):
            return stage
        raise damage(root / folder / METADATA, "is missing or damaged")

    @property
    def name(self) -> str:
        return self.folder.partition("-")[0]

    @property
    def location(self) -> Location:
        return self.root / self.folder

    def array(self, name: str) -> ChunkedArray:
        return ChunkedArray.open(self.location / name)

    def read(self, name: str) -> np.ndarray:
        return read_array(self.location / name)

    def inventory(self) -> list[str]:
        """Return the paths of the stage's objects, from the root."""
        return self.read(INVENTORY).tolist()

    def brief(self) -> dict[str, Any]:
        """Return what is remembered of a stage that is dropped."""
        kept = ("summary", "seconds", "tasks", "usage", "account", "losses", "empty_rows")
        return {key: self.record[key] for key in kept if key in self.record}


AnyStage = StoredStage[Any]


def open_stages(root: Location, manifest: Mapping[str, Any]) -> dict[str, AnyStage]:
    """Open a manifest's stages. It may come from a pickle, and be out of date."""
    try:
        return {name: StoredStage.open(root, folder) for name, folder in manifest["stages"].items()}
    except DamagedModelError:
        release = manifest.get("release")
        stored = read_manifest(root / RELEASES / release["number"] if release else root)
        if read_manifest(root) and (stored or {}).get("stages") != manifest["stages"]:
            raise replaced(root) from None
        raise


def read_manifest(root: Location) -> dict[str, Any] | None:
    """Return the manifest, or else its spare copy; or None where the folder has neither."""
    if manifest := valid_manifest(root):
        return manifest
    if manifest := valid_manifest(root / SPARE):
        logger.warning("%s is missing or damaged, so its spare copy is used.", root / METADATA)
    return manifest


def valid_manifest(place: Location) -> dict[str, Any] | None:
    manifest = (read_attributes(place) or {}).get(MANIFEST)
    if (found := _format_of(place, manifest)) > FORMAT_VERSION:
        raise InputError(
            f"{place} has storage format {found}, and this version reads up to "
            f"{FORMAT_VERSION}. Upgrade distembed."
        )
    if not isinstance(manifest, dict):
        return None
    needed = {"format", "options", "tokeniser", "version"} if "stages" in manifest else {"format"}
    return upgraded_manifest(manifest) if needed <= manifest.keys() else None


def _format_of(place: Location, manifest: Any) -> int:
    """Look past the checksum, which a later format may make in another way."""
    with suppress(FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        return int((manifest or (place / METADATA).read_json()["attributes"][MANIFEST])["format"])
    return 0


def write_manifest(root: Location, manifest: Mapping[str, Any]) -> None:
    """Switch readers over in one write, which lasts through a power cut, and keep a spare."""
    for place in (root, root / SPARE):
        write_group(place, {MANIFEST: manifest}, durable=True)


def damaged_manifests(place: Location) -> list[str]:
    """Version 0.1.0 wrote no spare."""
    if not (manifest := valid_manifest(place)):
        return [METADATA]
    return [f"{SPARE}/{METADATA}"] * (
        manifest.get("version", "0.1.0") != "0.1.0" and not valid_manifest(place / SPARE)
    )


def has_lost_manifest(root: Location) -> bool:
    return not read_manifest(root) and any(map(STAGE_FOLDER.fullmatch, root.children()))


def is_model_folder(place: Location) -> bool:
    """Whether a model is there, even a damaged one, or one whose first build has only begun."""
    if place.is_local_file:
        return False
    has_only_begun = all(name.startswith(f"{METADATA}.") for name in place.children())
    return has_only_begun or bool(read_manifest(place)) or has_lost_manifest(place)


def finished_manifest(place: Location) -> tuple[Location, dict[str, Any]]:
    """Return the folder of a model's stages, and its manifest. `place` may be one release."""
    manifest = read_manifest(place)
    if manifest is None and has_lost_manifest(place):
        raise damage(place / METADATA, "is missing or damaged")
    if manifest is None:
        raise InputError(f"{place} is not a distembed model. Check the path, or build one there.")
    if "stages" not in manifest and "collection" in manifest:
        raise InputError(f"{place} has no published release yet. Run `distembed rebuild`.")
    if "stages" not in manifest:
        raise InputError(f"The build of {place} has not finished. Run its command again.")
    if _kind(manifest) == "release":
        return (
            Location(os.path.realpath(place.url)) if place.is_local else place
        ).parent.parent, manifest
    return place, manifest


def _kind(manifest: Mapping[str, Any]) -> str:
    return next((kind for kind in ("collection", "release") if kind in manifest), "model")


def claim(root: Location, collection: bool = False) -> None:
    """Make sure that `root` is a model's or a collection's, without touching anything else."""
    try:
        manifest = read_manifest(root)
        if not manifest and all(name.startswith(f"{METADATA}.") for name in root.children()):
            manifest = {"format": FORMAT_VERSION, **({"collection": {}} if collection else {})}
            # Only if it is absent: a run that is ahead of this one may have published already.
            if not (root / METADATA).create(group_metadata({MANIFEST: manifest})):
                manifest = None
        elif not manifest and has_lost_manifest(root):
            lost: dict[str, Any] = {"collection": {}} if RELEASES in root.children() else {}
            manifest = {"format": FORMAT_VERSION, **lost}  # Publishing writes a new one.
    except (FileExistsError, NotADirectoryError):
        raise InputError(f"Cannot write to {root}: a file is in the way. Change -o.") from None
    except ConnectionError:
        raise
    except OSError as error:
        raise InputError(f"Cannot write to {root}: {error.strerror or error}. Change -o.") from None
    if not (manifest := manifest or read_manifest(root)):
        raise InputError(f"{root} holds other files. Give -o a new or empty folder, or a model.")
    if collection and _kind(manifest) != "collection":
        raise InputError(f"{root} is a single model. Give a collection an 'output' of its own.")
    if not collection and _kind(manifest) != "model":
        raise InputError(
            f"{root} belongs to `distembed rebuild`, and its releases never change. Write to "
            "another folder; `distembed slim -o` makes a copy."
        )


def new_manifest(
    stages: Iterable[StoredStage[Any]], options: Mapping[str, Any], tokeniser: Mapping[str, Any]
) -> dict[str, Any]:
    folders = {stage.name: stage.folder for stage in stages}
    return {
        "format": FORMAT_VERSION,
        "version": __version__,
        "options": options,
        "tokeniser": tokeniser,
        "stages": folders,
        "order": list(folders),
    }


def unreleased(manifest: Mapping[str, Any]) -> dict[str, Any]:
    """Return the manifest of a copy, which is no part of a collection."""
    return {key: own for key, own in manifest.items() if key not in ("collection", "release")}


def publish(root: Location, manifest: Mapping[str, Any], keep_previous: bool = True) -> None:
    """Switch the model to a manifest in one write, then delete what nothing refers to.

    The model that is replaced stays for one more build, for its open readers, as far as it holds
    nothing that has left the corpus.
    """
    old, folders = read_manifest(root) or {}, manifest["stages"]
    previous = old.get("previous" if old.get("stages") == folders else "stages", {})
    previous = _harmless(root, previous, folders) if keep_previous else {}
    write_manifest(root, {**manifest, "previous": previous})
    prune(root, {*folders.values(), *previous.values()})


def _harmless(root: Location, old: Mapping[str, str], new: Mapping[str, str]) -> dict[str, str]:
    """Return the old stages that may stay: all, those that answer queries, or none."""
    if "corpus" in old and old["corpus"] == new.get("corpus"):
        return dict(old)
    has_phrases = "phrases" in old or "listed" in old
    if not old or has_phrases or _has_lost_words(root, old["vocabulary"], new["vocabulary"]):
        return {}
    return {name: folder for name, folder in old.items() if name in _SERVING}


def _has_lost_words(root: Location, old_vocabulary: str, new_vocabulary: str) -> bool:
    try:
        old_words = read_array(root / old_vocabulary / "words")
    except DistembedError:
        return True
    return not set(read_array(root / new_vocabulary / "words")).issuperset(old_words)


def prune(root: Location, keep: set[str]) -> None:
    """Delete the stages not in `keep`, and the cached tokens that only they used."""
    for folder in root.children():
        if folder == SCRATCH or (STAGE_FOLDER.fullmatch(folder) and folder not in keep):
            (root / folder / METADATA).remove()  # A half-deleted stage must not look finished.
            (root / folder).remove()
    readers = (StoredStage.find(root, folder) for folder in keep if folder.startswith("corpus-"))
    used = {part for stage in readers if stage for part in stage.record["parts"]}
    if not used:
        (root / TOKEN_CACHE).remove()
    for part in set((root / TOKEN_CACHE).children()) - used - {METADATA}:
        (root / TOKEN_CACHE / part / METADATA).remove()
        (root / TOKEN_CACHE / part).remove()
