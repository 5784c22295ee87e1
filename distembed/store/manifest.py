"""A model's folder: finished stages under their fingerprints, and one manifest that names them."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from distembed.errors import InputError
from distembed.store.arrays import METADATA, ChunkedArray, read_array, read_attributes, write_group
from distembed.store.chunks import damage
from distembed.store.location import Location
from distembed.version import __version__

FORMAT_VERSION = 1
TOKEN_CACHE = "tokens"
SCRATCH = "scratch"
_STAGE_FOLDER = re.compile(r"[a-z]+-[0-9a-f]{20}")


def fingerprint(*facts: Any) -> str:
    """Digest anything that JSON can express."""
    text = json.dumps([FORMAT_VERSION, facts], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:20]


@dataclass(frozen=True)
class Stage:
    """A finished stage: a group named `<name>-<fingerprint>`, whose attributes are its record."""

    root: Location
    folder: str
    record: Mapping[str, Any]

    @classmethod
    def find(cls, root: Location, folder: str) -> Stage | None:
        record = read_attributes(root / folder)
        return None if record is None else cls(root, folder, record)

    @classmethod
    def open(cls, root: Location, folder: str) -> Stage:
        if stage := cls.find(root, folder):
            return stage
        raise damage(root / folder / METADATA, "is missing or unreadable")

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


def read_manifest(root: Location) -> dict[str, Any] | None:
    """Return the manifest, or None where the folder is not a model's."""
    manifest: dict[str, Any] | None = (read_attributes(root) or {}).get("distembed")
    if manifest and manifest["format"] > FORMAT_VERSION:
        raise InputError(
            f"{root} has storage format {manifest['format']}, and this version reads up to "
            f"{FORMAT_VERSION}. Upgrade distembed."
        )
    return manifest


def finished_manifest(root: Location) -> dict[str, Any]:
    manifest = read_manifest(root)
    if manifest is None:
        raise InputError(f"{root} is not a distembed model. Check the path, or build one there.")
    if "stages" not in manifest:
        raise InputError(f"The build of {root} has not finished. Run its command again.")
    return manifest


def claim(root: Location) -> None:
    """Make sure that `root` is a model's folder, without touching anything else that it holds."""
    if read_manifest(root):
        return
    if [name for name in root.children() if not name.startswith(f"{METADATA}.")]:
        if read_manifest(root):  # Another run claimed it in the meantime.
            return
        raise InputError(f"{root} holds other files. Give -o a new or empty folder, or a model.")
    try:
        write_group(root, {"distembed": {"format": FORMAT_VERSION}})
    except OSError as error:
        cause = "a file is in the way" if isinstance(error, FileExistsError) else error.strerror
        raise InputError(f"Cannot write to {root}: {cause or error}. Change -o.") from None


def new_manifest(
    stages: Iterable[Stage], options: Mapping[str, Any], tokeniser: Mapping[str, Any]
) -> dict[str, Any]:
    return {
        "format": FORMAT_VERSION,
        "version": __version__,
        "options": options,
        "tokeniser": tokeniser,
        "stages": {stage.name: stage.folder for stage in stages},
    }


def publish(root: Location, manifest: Mapping[str, Any]) -> None:
    """Switch the model to a manifest in one write, then delete what nothing refers to.

    The stages of the model that is replaced stay for one more build, for its open readers.
    """
    old, folders = read_manifest(root) or {}, manifest["stages"]
    previous = old.get("previous" if old.get("stages") == folders else "stages", {})
    write_group(root, {"distembed": {**manifest, "previous": previous}})
    prune(root, {*folders.values(), *previous.values()})


def prune(root: Location, keep: set[str]) -> None:
    """Delete the stages not in `keep`, and the cached tokens that only they used."""
    for folder in root.children():
        if folder == SCRATCH or (_STAGE_FOLDER.fullmatch(folder) and folder not in keep):
            (root / folder / METADATA).remove()  # A half-deleted stage must not look finished.
            (root / folder).remove()
    readers = (Stage.find(root, folder) for folder in keep if folder.startswith("corpus-"))
    used = {METADATA, *(part for stage in readers if stage for part in stage.record["parts"])}
    for part in set((root / TOKEN_CACHE).children()) - used:
        (root / TOKEN_CACHE / part / METADATA).remove()
        (root / TOKEN_CACHE / part).remove()
