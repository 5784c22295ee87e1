"""Each stage's list of its objects, and checking them against it."""

from collections.abc import Mapping, Sequence

import numpy as np

from distembed.errors import DamagedModelError
from distembed.store.arrays import METADATA, read_array, read_attributes, write_array
from distembed.store.chunks import damage, read_checked
from distembed.store.location import Location
from distembed.store.manifest import INVENTORY, TOKEN_CACHE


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
    """List the objects of a stage, with the `cached` ones that it uses, and return their size."""
    sizes = {f"{folder}/{name}": size for name, size in (root / folder).files().items()}
    sizes |= cached or {}
    for name in sizes:
        if name.endswith(".partial"):  # Left by a run that was killed while writing.
            (root / name).remove()
    own = (f"{folder}/{INVENTORY}/", f"{folder}/{METADATA}")
    listed = [name for name in sizes if not name.endswith(".partial") and not name.startswith(own)]
    write_array(root / folder / INVENTORY, np.array([f"{folder}/{METADATA}", *listed], object))
    return sum(sizes[name] for name in listed)


def read_inventory(root: Location, folder: str) -> list[str] | None:
    """Return a stage's objects, or None if the list is damaged itself."""
    try:
        return read_array(root / folder / INVENTORY).tolist()
    except DamagedModelError:
        return None


def damaged_among(root: Location, names: Sequence[str]) -> list[str]:
    return [name for name in names if not _is_sound(root / name)]


def _is_sound(place: Location) -> bool:
    try:
        if place.name == METADATA:
            return place.read_json()["zarr_format"] == 3
        read_checked(place)
    except (DamagedModelError, FileNotFoundError, ValueError, KeyError, TypeError):
        return False
    return True


def discard(folder: Location, names: Sequence[str]) -> None:
    """Delete damaged objects, and the metadata that would pass their groups off as whole."""
    for name in names:
        parts = name.split("/")
        for depth in range(1, len(parts) - 1):
            (folder / "/".join(parts[:depth]) / METADATA).remove()
        (folder / name).remove()
