"""Each stage's list of its objects, and checking the objects against it.

The inventory is what `verify`, `save` and `slim` go through. Its paths start at the model's root,
because a stage may also use cached tokens, which lie outside its folder.
"""

from collections import deque
from collections.abc import Mapping, Sequence

import numpy as np

from distembed.errors import DamagedModelError, ReplacedModelError
from distembed.store.arrays import ChunkedArray, read_array, write_array
from distembed.store.damage import damage, read_checked
from distembed.store.layout import INVENTORY, METADATA, TOKEN_CACHE
from distembed.store.local_files import PARTIAL
from distembed.store.location import Location
from distembed.store.metadata import read_attributes, read_metadata


def write_inventory(root: Location, folder: str, cached: Mapping[str, int] | None = None) -> int:
    """List a stage's objects and the `cached` ones that it uses, and return their size in bytes."""
    sizes = {f"{folder}/{name}": size for name, size in (root / folder).files().items()}
    sizes.update(cached or {})
    stage_metadata = f"{folder}/{METADATA}"  # It is listed, but written after the inventory.
    names = [stage_metadata]
    total_size = 0
    for name, size in sizes.items():
        if name.endswith(PARTIAL):  # Left by a run that was killed while writing.
            (root / name).remove()
        elif name != stage_metadata and not name.startswith(f"{folder}/{INVENTORY}/"):
            names.append(name)
            total_size += size
    _require_metadata_of_chunks(root, names)
    write_array(root / folder / INVENTORY, np.array(names, object))
    return total_size


def _require_metadata_of_chunks(root: Location, names: Sequence[str]) -> None:
    """Later stages read some arrays without their metadata, and so would not notice its loss."""
    present = set(names)
    for name in names:
        array, _, last_step = name.rpartition("/")
        if last_step.startswith("c.") and f"{array}/{METADATA}" not in present:
            raise damage(root / array / METADATA, "is missing")


def objects_of_entry(entry: Location) -> dict[str, int]:
    """Return the size of each array's object in an entry of the cache, for later runs to check."""
    # Another task may be writing the same entry, or a stopped one may have begun to.
    sizes = entry.files().items()
    return {name: size for name, size in sizes if "/" in name and not name.endswith(PARTIAL)}


def list_cached_objects(root: Location, parts: Sequence[str]) -> dict[str, int]:
    """Return the objects that some entries of the token cache should have, with their sizes."""
    sizes = {}
    for entry in parts:
        folder = f"{TOKEN_CACHE}/{entry}"
        record = read_attributes(root / folder)
        if not record:
            raise damage(root / folder / METADATA, "is missing or unreadable")
        for name, size in record["objects"].items():
            sizes[f"{folder}/{name}"] = size
        sizes[f"{folder}/{METADATA}"] = 0
    return sizes


def read_inventory(root: Location, folder: str) -> list[str] | None:
    """Return a stage's objects, or None if the list is damaged itself."""
    try:
        return read_array(root / folder / INVENTORY).tolist()
    except (DamagedModelError, ReplacedModelError):
        return None


def sync_stage(root: Location, folder: str) -> None:
    """Wait until a finished stage would last through a power cut."""
    if not root.is_local:  # An object store has kept whatever it has confirmed.
        return
    names = [f"{folder}/{INVENTORY}/{name}" for name in (root / folder / INVENTORY).files()]
    names += read_inventory(root, folder) or []
    try:
        root.sync(names)
    except FileNotFoundError as error:
        raise damage(Location(error.filename), "is missing") from None


def damaged_among(root: Location, names: Sequence[str]) -> list[str]:
    """Return the objects that are missing or damaged, among these and those that they imply.

    An array's metadata implies its chunks, and a chunk implies its array's metadata. That finds an
    object which was lost while its stage ran, and so is in no inventory.
    """
    damaged = []
    waiting = deque(names)
    seen = set(names)
    while waiting:
        name = waiting.popleft()
        place = root / name
        if place.name == METADATA:
            is_valid, siblings = _check_metadata(place.parent)
        else:
            is_valid, siblings = _check_chunk(place)
        if not is_valid:
            damaged.append(name)
        for sibling in siblings:
            implied = name.removesuffix(place.name) + sibling
            if implied not in seen:
                seen.add(implied)
                waiting.append(implied)
    return damaged


def _check_metadata(node: Location) -> tuple[bool, list[str]]:
    """Say whether a node's metadata is valid, and return the chunks that it promises."""
    document = read_metadata(node)
    if document is None:
        return False, []
    if document["node_type"] == "group":
        return True, []
    try:
        array = ChunkedArray.from_metadata(node, document)
    except (DamagedModelError, ReplacedModelError):
        return False, []
    return True, [array.chunk_location(*index).name for index in array.indices()]


def _check_chunk(chunk: Location) -> tuple[bool, list[str]]:
    """Say whether a chunk is valid, and return the metadata that it needs."""
    needed = [METADATA] if chunk.name.startswith("c.") else []
    try:
        read_checked(chunk)
    except (DamagedModelError, ReplacedModelError):
        return False, needed
    return True, needed


def discard(folder: Location, names: Sequence[str]) -> None:
    """Delete damaged objects, and the metadata that would pass their groups off as whole."""
    for name in names:
        # The last two steps of the path are the array and its object. Groups come before them.
        group = folder
        for step in name.split("/")[:-2]:
            group = group / step
            (group / METADATA).remove()
        (folder / name).remove()
