"""Checking and copying stored objects without decoding them, and the errors for damaged ones."""

from contextlib import suppress

import google_crc32c
import numpy as np

from distembed.errors import DamagedModelError, DistembedError, ReplacedModelError
from distembed.store.layout import MANIFEST, METADATA, STAGE_FOLDER
from distembed.store.location import Location

# Zarr's `crc32c` codec ends a chunk with the checksum of the bytes before it, in little-endian.
_CHECKSUM_BYTES = 4
# How much of a large file is in memory at once.
_BLOCK_BYTES = 1 << 22


def read_required(location: Location) -> bytes:
    """Return an object that must be there. Its absence is an error that says what happened."""
    try:
        return location.read()
    except FileNotFoundError:
        raise missing(location, "is missing") from None


def read_checked(chunk: Location) -> bytes:
    """Return a chunk as it is stored, or raise if it is missing or fails its checksum."""
    content = read_required(chunk)
    payload = np.frombuffer(content, np.uint8)[:-_CHECKSUM_BYTES]  # A view, and so no copy.
    checksum = google_crc32c.value(payload).to_bytes(_CHECKSUM_BYTES, "little")
    if checksum != content[-_CHECKSUM_BYTES:]:
        raise damage(chunk, "fails its checksum")
    return content


def copy_checked(source: Location, target: Location) -> None:
    """Copy a valid chunk, or a node's metadata, whose checksum is checked when it is opened."""
    if source.name == METADATA:
        target.write(read_required(source))
    else:
        target.write(read_checked(source))


def file_checksum(location: Location) -> int | None:
    """Return the CRC-32C of a file of any size, or None if it is missing."""
    checksum = 0
    try:
        with location.open() as file:
            while block := file.read(_BLOCK_BYTES):
                checksum = google_crc32c.extend(checksum, block)
    except FileNotFoundError:
        return None
    return checksum


def damage(location: Location, fault: str) -> DamagedModelError:
    """Return the error for a damaged object. `fault` goes on from its name, as in "is missing"."""
    return DamagedModelError(f"{location} {fault}. To repair it, run its build or rebuild again.")


def replaced(root: Location) -> ReplacedModelError:
    """Return the error for a model whose stages were deleted to publish a newer one."""
    return ReplacedModelError(
        f"{root} was written again after this model was opened. Load it again with "
        "`distembed.load`."
    )


def missing(location: Location, fault: str) -> DistembedError:
    """Return the error for an absent object: it is lost, or its whole stage was replaced."""
    stage = location
    while stage.name and not STAGE_FOLDER.fullmatch(stage.name):
        stage = stage.parent
    if stage.name and _was_replaced(stage):
        return replaced(stage.parent)
    return damage(location, fault)


def _was_replaced(stage: Location) -> bool:
    """Say whether a stage is gone altogether, and the model's manifest no longer names it."""
    if stage.children():
        return False
    # This only chooses between two errors, so the manifest's checksum does not matter.
    with suppress(
        FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError, AttributeError
    ):
        manifest = (stage.parent / METADATA).read_json()["attributes"][MANIFEST]
        in_updates = [folder for step in manifest.get("updates", ()) for folder in step.values()]
        return stage.name not in (*manifest["stages"].values(), *in_updates)
    return False
