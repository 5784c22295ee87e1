"""Each stage's list of its objects, and checking them against it."""

from collections.abc import Mapping, Sequence

import numpy as np

from distembed.errors import DamagedModelError, ReplacedModelError
from distembed.store.arrays import chunk_names, read_array, write_array
from distembed.store.chunks import damage, read_checked
from distembed.store.local_files import PARTIAL
from distembed.store.location import Location
from distembed.store.manifest import INVENTORY, TOKEN_CACHE
from distembed.store.metadata import METADATA, read_attributes, read_metadata


def list_parts(root: Location, parts: Sequence[str]) -> dict[str, int]:
    """Return the objects that cached parts should have, with their sizes."""
    sizes: dict[str, int] = {}
    for folder in (f"{TOKEN_CACHE}/{part}" for part in parts):
        if not (record := read_attributes(root / folder)):
            raise damage(root / folder / METADATA, "is missing or unreadable")
        sizes |= {f"{folder}/{name}": size for name, size in record["objects"].items()}
        sizes[f"{folder}/{METADATA}"] = 0
    return sizes


def write_inventory(root: Location, folder: str, cached: Mapping[str, int] | None = None) -> int:
    """List a stage's objects and the `cached` ones that it uses, and return their size."""
    sizes = {f"{folder}/{name}": size for name, size in (root / folder).files().items()}
    sizes |= cached or {}
    for name in sizes:
        if name.endswith(PARTIAL):  # Left by a run that was killed while writing.
            (root / name).remove()
    own = (f"{folder}/{INVENTORY}/", f"{folder}/{METADATA}")
    listed = [name for name in sizes if not name.endswith(PARTIAL) and not name.startswith(own)]
    write_array(root / folder / INVENTORY, np.array([f"{folder}/{METADATA}", *listed], object))
    return sum(sizes[name] for name in listed)


def read_inventory(root: Location, folder: str) -> list[str] | None:
    """Return a stage's objects, or None if the list is damaged itself."""
    try:
        return read_array(root / folder / INVENTORY).tolist()
    except (DamagedModelError, ReplacedModelError):
        return None


def sync_stage(root: Location, folder: str) -> None:
    """Wait until a finished stage would last through a power cut."""
    if root.is_local:
        own = [f"{folder}/{INVENTORY}/{name}" for name in (root / folder / INVENTORY).files()]
        try:
            root.sync([*own, *(read_inventory(root, folder) or ())])
        except FileNotFoundError as error:
            raise damage(Location(error.filename), "is missing") from None


def damaged_among(root: Location, names: Sequence[str]) -> list[str]:
    """Check objects, and those that they imply: an array's chunks, and a chunk's metadata.

    One that was lost while its stage ran is in no inventory.
    """
    damaged, waiting, seen = [], list(names), set(names)
    for name in waiting:
        folder = name.removesuffix((place := root / name).name)
        if place.name != METADATA:
            sound, implied = _is_sound(place), [METADATA] * place.name.startswith("c.")
        else:
            document = read_metadata(place.parent)
            sound, implied = document is not None, chunk_names(document or {})
        damaged += [name] * (not sound)
        waiting += (new := {folder + own for own in implied} - seen)
        seen |= new
    return damaged


def _is_sound(chunk: Location) -> bool:
    try:
        read_checked(chunk)
    except (DamagedModelError, ReplacedModelError):
        return False
    return True


def discard(folder: Location, names: Sequence[str]) -> None:
    """Delete damaged objects, and the metadata that would pass their groups off as whole."""
    for name in names:
        parts = name.split("/")
        for depth in range(1, len(parts) - 1):
            (folder / "/".join(parts[:depth]) / METADATA).remove()
        (folder / name).remove()
