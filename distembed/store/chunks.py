"""The bytes of one chunk: Zarr's `bytes` or `vlen-utf8`, optionally `blosc`, then `crc32c`."""

import re
from functools import reduce
from typing import Any, cast

import google_crc32c
import numpy as np
from numcodecs import blosc, vlen

from distembed.errors import DamagedModelError, DistembedError, ReplacedModelError
from distembed.store.location import Buffer, Location
from distembed.store.metadata import MANIFEST, read_attributes

STAGE_FOLDER = re.compile(r"[a-z]+-[0-9a-f]{20}")
CHECKSUM_BYTES = 4
LZ4_LEVEL = 5


def write_checked(location: Location, *parts: Buffer) -> None:
    """Write bytes followed by their checksum."""
    location.write(*parts, _checksum(*parts))


def read_checked(location: Location) -> np.ndarray:
    """Read what `write_checked` wrote. Unlike Zarr, never take a missing chunk for zeros."""
    try:
        stored = location.read_aligned()
    except FileNotFoundError:
        raise missing(location, "is missing") from None
    payload = stored[:-CHECKSUM_BYTES]
    if _checksum(payload) != stored[-CHECKSUM_BYTES:].tobytes():
        raise damage(location, "fails its checksum")
    return payload


def copy_checked(source: Location, target: Location) -> None:
    """Copy a chunk, or metadata, whose checksum is within it."""
    if not source.name.endswith(".json"):
        return write_checked(target, read_checked(source))
    try:
        target.write(source.read())
    except FileNotFoundError:
        raise missing(source, "is missing") from None


def _checksum(*parts: Buffer) -> bytes:
    return int(reduce(google_crc32c.extend, parts, 0)).to_bytes(CHECKSUM_BYTES, "little")


def file_checksum(location: Location) -> int | None:
    """Return the checksum of a file of any size, or None if it is missing."""
    try:
        with location.open() as file:
            return reduce(google_crc32c.extend, iter(lambda: file.read(1 << 22), b""), 0)
    except FileNotFoundError:
        return None


def damage(location: Location, fault: str) -> DamagedModelError:
    return DamagedModelError(f"{location} {fault}. To repair it, run its build or rebuild again.")


def missing(location: Location, fault: str) -> DistembedError:
    """Tell an object that is lost from one whose whole stage was deleted for a newer model."""
    stage = location
    while stage.name and not STAGE_FOLDER.fullmatch(stage.name):
        stage = stage.parent
    if stage.name and not stage.children():
        manifest = (read_attributes(stage.parent) or {}).get(MANIFEST, {})
        if "stages" in manifest and stage.name not in manifest["stages"].values():
            return replaced(stage.parent)
    return damage(location, fault)


def replaced(root: Location) -> ReplacedModelError:
    return ReplacedModelError(
        f"{root} was written again after this model was opened. Load it again with "
        "`distembed.load`."
    )


def write_chunk(location: Location, values: np.ndarray, compressed: bool) -> None:
    if values.dtype.hasobject:
        payload: Buffer = bytes(vlen.VLenUTF8().encode(values))
    elif compressed:
        flat = np.ascontiguousarray(values).reshape(-1)
        payload = blosc.compress(flat, b"lz4", LZ4_LEVEL, blosc.SHUFFLE)
    else:
        payload = np.ascontiguousarray(values).reshape(-1).view(np.uint8)
    write_checked(location, payload)


def read_chunk(
    location: Location, dtype: np.dtype[Any], shape: tuple[int, ...], compressed: bool
) -> np.ndarray:
    payload = read_checked(location)
    if dtype.hasobject:
        return cast(np.ndarray, vlen.VLenUTF8().decode(payload))
    if not compressed:
        return payload.view(dtype).reshape(shape)
    values = np.empty(shape, dtype)
    blosc.decompress(payload, values)
    return values
