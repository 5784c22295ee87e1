"""A model's folder: finished stages under their fingerprints, and one manifest that names them.

A run first claims the folder, then writes stages beside those that are there, and at last publishes
a manifest. Readers go by the manifest alone, so they see the old model or the new, never a mix.
"""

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
from distembed.store.damage import damage, replaced
from distembed.store.layout import (
    FORMAT_VERSION,
    INVENTORY,
    MANIFEST,
    METADATA,
    RELEASES,
    SCRATCH,
    SPARE,
    STAGE_FOLDER,
    TOKEN_CACHE,
)
from distembed.store.location import Location
from distembed.store.metadata import create_group, read_attributes, write_group
from distembed.store.upgrade import has_spare, upgraded_manifest, upgraded_record
from distembed.version import __version__

logger = logging.getLogger(__name__)
Record = TypeVar("Record", bound=Mapping[str, Any], covariant=True)

# The stages that answer queries, apart from those of phrases, which hold text as well.
_SERVING_STAGES = ("vocabulary", "eigenpairs", "guidance", "subwords", "vectors", "pooling")
# What a manifest remembers of the record of a stage that is dropped.
_BRIEF_KEYS = ("summary", "seconds", "tasks", "usage", "account", "losses", "empty_rows")
# What the manifest of a finished model has besides its stages.
_FINISHED_KEYS = {"options", "tokeniser", "version"}


# Stages


def fingerprint(*facts: Any) -> str:
    """Digest anything that JSON can express, as 20 hex digits."""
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
        """Return the stage, or None if it is absent, unfinished or has a damaged record."""
        record = read_attributes(root / folder)
        if record is None:
            return None
        return StoredStage(root, folder, upgraded_record(record))

    @classmethod
    def open(cls, root: Location, folder: str) -> StoredStage[Any]:
        """Return a stage that must be there."""
        stage = cls.find(root, folder)
        if stage is None:
            raise damage(root / folder / METADATA, "is missing or damaged")
        return stage

    @property
    def name(self) -> str:
        return self.folder.partition("-")[0]

    @property
    def location(self) -> Location:
        return self.root / self.folder

    def array(self, name: str) -> ChunkedArray:
        """Open one of the stage's arrays, and read none of its values yet."""
        return ChunkedArray.open(self.location / name)

    def read(self, name: str) -> np.ndarray:
        """Return the whole of one of the stage's arrays."""
        return read_array(self.location / name)

    def inventory(self) -> list[str]:
        """Return the paths of the stage's objects, from the root."""
        return self.read(INVENTORY).tolist()

    def brief(self) -> dict[str, Any]:
        """Return what is remembered of a stage that is dropped."""
        return {key: self.record[key] for key in _BRIEF_KEYS if key in self.record}


AnyStage = StoredStage[Any]


def folders_of(manifest: Mapping[str, Any]) -> list[str]:
    """Return the folders of all that a model keeps: its stages, and the text of its updates."""
    folders = list(manifest.get("stages", {}).values())
    for update in manifest.get("updates", ()):
        folders += update.values()
    return list(dict.fromkeys(folders))


def open_stages(root: Location, manifest: Mapping[str, Any]) -> dict[str, AnyStage]:
    """Open a manifest's stages, by their names. It may come from a pickle, and be out of date."""
    try:
        return {name: StoredStage.open(root, folder) for name, folder in manifest["stages"].items()}
    except DamagedModelError:
        if _is_out_of_date(root, manifest):
            raise replaced(root) from None
        raise


def _is_out_of_date(root: Location, manifest: Mapping[str, Any]) -> bool:
    """Say whether the folder now holds another model, or no longer keeps this release."""
    stored = read_manifest(root)
    if stored is None:
        return False
    if "release" in manifest:
        stored = read_manifest(root / RELEASES / manifest["release"]["number"])
    return stored is None or stored.get("stages") != manifest["stages"]


# Reading manifests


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
    if _kind(manifest) != "release":
        return place, manifest
    # A release is at <collection>/releases/<number>, and its stages are in the collection.
    if place.is_local:
        place = Location(os.path.realpath(place.url))  # It may have been reached through a link.
    return place.parent.parent, manifest


def read_manifest(root: Location) -> dict[str, Any] | None:
    """Return the manifest, or else its spare copy; or None where the folder has neither."""
    manifest = valid_manifest(root)
    if manifest is not None:
        return manifest
    spare = valid_manifest(root / SPARE)
    if spare is not None:
        logger.warning("%s is missing or damaged, so its spare copy is used.", root / METADATA)
    return spare


def valid_manifest(place: Location) -> dict[str, Any] | None:
    """Return the manifest in one group, or None. Raise if it is of a later storage format."""
    attributes = read_attributes(place) or {}
    manifest = attributes.get(MANIFEST)
    stored_format = _format_of(place, manifest)
    if stored_format > FORMAT_VERSION:
        raise InputError(
            f"{place} has storage format {stored_format}, and this version reads up to "
            f"{FORMAT_VERSION}. Upgrade distembed."
        )
    if not isinstance(manifest, dict) or "format" not in manifest:
        return None
    if "stages" in manifest and not _FINISHED_KEYS.issubset(manifest):
        return None
    return upgraded_manifest(manifest)


def _format_of(place: Location, manifest: Any) -> int:
    """Return the format that a group's manifest states, or 0 if it has none."""
    with suppress(FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        if not manifest:  # Look past the checksum, which a later format may make in another way.
            manifest = (place / METADATA).read_json()["attributes"][MANIFEST]
        return int(manifest["format"])
    return 0


def damaged_manifests(place: Location) -> list[str]:
    """Return the path of the manifest or of its spare, if one is missing or damaged."""
    manifest = valid_manifest(place)
    if manifest is None:
        return [METADATA]
    needs_spare = "stages" in manifest and has_spare(manifest)
    if needs_spare and valid_manifest(place / SPARE) is None:
        return [f"{SPARE}/{METADATA}"]
    return []


def has_lost_manifest(root: Location) -> bool:
    """Say whether a folder has stages, but neither a manifest nor a spare."""
    if read_manifest(root):
        return False
    return any(STAGE_FOLDER.fullmatch(name) for name in root.children())


def is_model_folder(place: Location) -> bool:
    """Say whether a model is there, even a damaged one, or one whose first build has only begun."""
    if place.is_local_file:
        return False
    return _is_empty(place) or bool(read_manifest(place)) or has_lost_manifest(place)


def _is_empty(folder: Location) -> bool:
    """Say whether a folder holds nothing, apart from a first manifest that is half written."""
    return all(name.startswith(f"{METADATA}.") for name in folder.children())


def _kind(manifest: Mapping[str, Any]) -> str:
    """Return "collection", "release", "index" or "model". A collection also has a release."""
    if "collection" in manifest:
        return "collection"
    if "release" in manifest:
        return "release"
    return "index" if is_index(manifest) else "model"


def is_index(manifest: Mapping[str, Any]) -> bool:
    """Say whether a model also holds documents to search."""
    return "passages" in manifest.get("stages", ())


# Claiming a folder


def claim(root: Location, kind: str = "model") -> None:
    """Make sure that `root` is new, or a "model", an "index" or a "collection", as `kind` says."""
    collection = kind == "collection"
    try:
        manifest = read_manifest(root) or _first_manifest(root, collection)
    except (FileExistsError, NotADirectoryError):
        raise InputError(f"Cannot write to {root}: a file is in the way. Change -o.") from None
    except ConnectionError:
        raise
    except OSError as error:
        raise InputError(f"Cannot write to {root}: {error.strerror or error}. Change -o.") from None
    if manifest is None:
        raise InputError(f"{root} holds other files. Give -o a new or empty folder, or a model.")
    if collection and _kind(manifest) != "collection":
        raise InputError(f"{root} is a single model. Give a collection an 'output' of its own.")
    if not collection and _kind(manifest) in ("collection", "release"):
        raise InputError(
            f"{root} belongs to `distembed rebuild`, and its releases never change. Write to "
            "another folder; `distembed slim -o` makes a copy."
        )
    if kind == "model" and is_index(manifest):
        raise InputError(f"{root} is an index, which only `distembed index` writes. Change -o.")
    if kind == "index" and "stages" in manifest and not is_index(manifest):
        raise InputError(f"{root} is a model, which an index must not replace. Change -o.")


def _first_manifest(root: Location, collection: bool) -> dict[str, Any] | None:
    """Return the manifest for a folder that has none, or None if the folder is someone else's."""
    if _is_empty(root):
        manifest = _manifest_without_stages(collection)
        # Only if it is absent: a run that is ahead of this one may have published already.
        if create_group(root, {MANIFEST: manifest}):
            return manifest
    elif has_lost_manifest(root):  # Publishing writes a new one.
        return _manifest_without_stages(collection=RELEASES in root.children())
    return read_manifest(root)  # Another run may have written one meanwhile.


def _manifest_without_stages(collection: bool) -> dict[str, Any]:
    if collection:
        return {"format": FORMAT_VERSION, "collection": {}}
    return {"format": FORMAT_VERSION}


# Publishing


def new_manifest(
    stages: Iterable[StoredStage[Any]], options: Mapping[str, Any], tokeniser: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the manifest of a model whose stages ran in this order."""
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
    """Return the manifest of a copy that this version makes, which is in no collection."""
    copy = {key: value for key, value in manifest.items() if key not in ("collection", "release")}
    copy["format"] = FORMAT_VERSION
    return copy


def write_manifest(root: Location, manifest: Mapping[str, Any]) -> None:
    """Switch readers over in one write, which lasts through a power cut, and keep a spare.

    It states this version's format even for an old model. That may have gained new stages, as by
    `guide`, and an earlier release must refuse those rather than misread them.
    """
    attributes = {MANIFEST: {**manifest, "format": FORMAT_VERSION}}
    write_group(root, attributes, durable=True)
    write_group(root / SPARE, attributes, durable=True)


def publish(root: Location, manifest: Mapping[str, Any], keep_previous: bool = True) -> None:
    """Switch the model to a manifest in one write, then delete what nothing refers to.

    The model that is replaced stays for one more build, for its open readers, as far as it holds
    nothing that has left the corpus.
    """
    old_manifest = read_manifest(root) or {}
    stages = manifest["stages"]
    previous = old_manifest.get("stages", {})
    if previous == stages:  # The same model again replaces nothing.
        previous = old_manifest.get("previous", {})
    previous = _stages_that_may_stay(root, previous, stages) if keep_previous else {}
    write_manifest(root, {**manifest, "previous": previous})
    prune(root, keep={*folders_of(manifest), *previous.values()})


def _stages_that_may_stay(
    root: Location, old: Mapping[str, str], new: Mapping[str, str]
) -> dict[str, str]:
    """Return all of the old stages, those that answer queries, or none.

    `old` and `new` give each stage's folder by its name.
    """
    if not old:
        return {}
    if "corpus" in old and old["corpus"] == new.get("corpus"):
        # A build of the fit's text alone leaves out that of the updates.
        departed = () if "added" in new else ("waiting", "added")
        return {name: folder for name, folder in old.items() if name not in departed}
    has_phrases = "phrases" in old or "listed" in old
    if has_phrases or _has_lost_words(root, old["vocabulary"], new["vocabulary"]):
        return {}
    return {name: folder for name, folder in old.items() if name in _SERVING_STAGES}


def _has_lost_words(root: Location, old_vocabulary: str, new_vocabulary: str) -> bool:
    try:
        old_words = read_array(root / old_vocabulary / "words")
    except DistembedError:
        return True
    new_words = read_array(root / new_vocabulary / "words")
    return not set(new_words).issuperset(old_words)


def prune(root: Location, keep: set[str]) -> None:
    """Delete the stages whose folders are not in `keep`, and the cached tokens of those alone."""
    for folder in root.children():
        is_unused_stage = STAGE_FOLDER.fullmatch(folder) and folder not in keep
        if is_unused_stage or folder == SCRATCH:
            _remove_group(root / folder)

    used_entries = _cache_entries_of(root, keep)
    if not used_entries:
        (root / TOKEN_CACHE).remove()
        return
    for entry in (root / TOKEN_CACHE).children():
        if entry != METADATA and entry not in used_entries:
            _remove_group(root / TOKEN_CACHE / entry)


def _cache_entries_of(root: Location, folders: Iterable[str]) -> set[str]:
    """Return the entries of the token cache that the stages in these folders use."""
    entries = set()
    for folder in folders:
        if folder.startswith(("corpus-", "passages-")):
            stage = StoredStage.find(root, folder)
            if stage is not None:
                entries.update(stage.record["parts"])
    return entries


def _remove_group(group: Location) -> None:
    """Delete a group's metadata first, so that a half-deleted one never looks finished."""
    (group / METADATA).remove()
    group.remove()
