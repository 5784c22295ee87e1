"""The `zarr.json` of groups and arrays, with a checksum among its attributes."""

import json
from collections.abc import Mapping
from typing import Any

import google_crc32c

from distembed.store.location import Location

METADATA = "zarr.json"
MANIFEST = "distembed"
_CHECKSUM = "crc32c"


def sealed(document: Mapping[str, Any]) -> bytes:
    plain = json.loads(json.dumps(document))
    plain["attributes"][_CHECKSUM] = _checksum(plain)
    return json.dumps(plain).encode()


def read_metadata(location: Location) -> dict[str, Any] | None:
    """Return a node's document, or None if it is missing or damaged. Old ones have no checksum."""
    try:
        document = (location / METADATA).read_json()
        stored = document["attributes"].pop(_CHECKSUM, None)
        known = document["zarr_format"] == 3 and document["node_type"] in ("group", "array")
        return document if known and (stored is None or stored == _checksum(document)) else None
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError, AttributeError):
        return None


def _checksum(document: Mapping[str, Any]) -> int:
    """Users may add attributes of their own to an array or a model."""
    attributes = document["attributes"]
    is_array = document["node_type"] == "array"
    covered = {**document, "attributes": {}} if is_array else attributes.get(MANIFEST, attributes)
    return google_crc32c.value(json.dumps(covered, sort_keys=True).encode())


def group_metadata(attributes: Mapping[str, Any] | None = None) -> bytes:
    return sealed({"zarr_format": 3, "node_type": "group", "attributes": attributes or {}})


def write_group(
    location: Location, attributes: Mapping[str, Any] | None = None, durable: bool = False
) -> None:
    (location / METADATA).write(group_metadata(attributes), durable=durable)


def read_attributes(location: Location) -> dict[str, Any] | None:
    """Return a group's attributes, or None where there is no sound group."""
    document = read_metadata(location)
    return document and document["attributes"]
