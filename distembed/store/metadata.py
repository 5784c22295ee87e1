"""The `zarr.json` of groups and arrays, with a checksum among its attributes."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import google_crc32c

from distembed.store.location import Location

METADATA = "zarr.json"
MANIFEST = "distembed"
_CHECKSUM = "crc32c"
_COVERED = "crc32c_covers"  # The names of the attributes that we wrote, as users may add others.


def sealed(document: Mapping[str, Any]) -> bytes:
    """Return a document as it is stored, with its checksum."""
    plain = json.loads(json.dumps(document))
    attributes = plain["attributes"]
    if plain["node_type"] == "group" and MANIFEST not in attributes:
        attributes[_COVERED] = list(attributes)
    attributes[_CHECKSUM] = _checksum(plain)
    return json.dumps(plain).encode()


def read_metadata(location: Location) -> dict[str, Any] | None:
    """Return a node's document, or None if it is missing or damaged.

    The attributes that a user has added to a group are left out.
    """
    try:
        document = (location / METADATA).read_json()
        if document["zarr_format"] != 3 or document["node_type"] not in ("group", "array"):
            return None
        return _verified(document)
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError, AttributeError):
        return None


def _verified(document: dict[str, Any]) -> dict[str, Any] | None:
    """Return the document with the attributes that match its checksum, if any do."""
    attributes = document["attributes"]
    if not attributes.keys() & {_CHECKSUM, _COVERED}:  # The first release wrote no checksum.
        return document
    if document["node_type"] == "array":  # Its checksum covers no attributes.
        stored = attributes.pop(_CHECKSUM)
        return document if stored == _checksum(document) else None
    for names in _written_names(attributes):
        written = document | {"attributes": {name: attributes[name] for name in names}}
        if _checksum(written) == attributes[_CHECKSUM]:
            written["attributes"].pop(_COVERED, None)
            return written
    return None


def _written_names(attributes: Mapping[str, Any]) -> Iterator[list[str]]:
    """Yield the sets of attributes that may be the ones that we wrote, the likeliest first."""
    if _COVERED in attributes:
        yield [*attributes[_COVERED], _COVERED]
        return
    # Version 0.2 kept no list. But it wrote the checksum last, and zarr keeps the order, so a
    # user's attributes come after the checksum or before all of ours.
    names = list(attributes)
    end = names.index(_CHECKSUM)
    for start in range(end + 1):
        yield names[start:end]
    # Another tool may have sorted them.
    yield [name for name in names if name != _CHECKSUM]


def _checksum(document: Mapping[str, Any]) -> int:
    """Cover an array's layout, a model's manifest, or else a group's attributes."""
    attributes = document["attributes"]
    if document["node_type"] == "array":
        covered = {**document, "attributes": {}}
    else:
        covered = attributes.get(MANIFEST, attributes)
    return google_crc32c.value(json.dumps(covered, sort_keys=True).encode())


def group_metadata(attributes: Mapping[str, Any] | None = None) -> bytes:
    return sealed({"zarr_format": 3, "node_type": "group", "attributes": attributes or {}})


def write_group(
    location: Location, attributes: Mapping[str, Any] | None = None, durable: bool = False
) -> None:
    (location / METADATA).write(group_metadata(attributes), durable=durable)


def read_attributes(location: Location) -> dict[str, Any] | None:
    """Return a group's attributes, or None where there is no valid group."""
    document = read_metadata(location)
    return document and document["attributes"]
