"""The checksum that we keep among the attributes of every `zarr.json`.

Zarr has checksums for chunks, but none for metadata, where one flipped bit can change a type or a
count. Users may add attributes of their own to any node, so the checksum must leave those out.
"""

import json
from collections.abc import Callable, Mapping
from typing import Any

import google_crc32c

from distembed.store.layout import FORMAT_VERSION, METADATA
from distembed.store.location import Location

# The parsed content of a `zarr.json`.
Document = dict[str, Any]

# The attributes that we add to a node: its storage format, its checksum, and for a group the names
# of the attributes that the checksum covers.
FORMAT = "distembed_format"
CHECKSUM = "crc32c"
COVERED = "crc32c_covers"


def with_checksum(document: Document) -> bytes:
    """Return the metadata that zarr-python has made, as it is stored."""
    attributes = {**document["attributes"], FORMAT: FORMAT_VERSION}
    if document["node_type"] == "array":
        attributes[CHECKSUM] = array_checksum(document)
    else:
        attributes[COVERED] = list(attributes)
        attributes[CHECKSUM] = json_checksum(attributes)
    return json.dumps({**document, "attributes": attributes}).encode()


def verified(document: Document) -> Document | None:
    """Undo `with_checksum`, or return None if the checksum does not match.

    A group keeps only the attributes that we wrote.
    """
    attributes = dict(document["attributes"])
    stored_checksum = attributes.pop(CHECKSUM)
    if document["node_type"] == "array":
        checksum = array_checksum(document)
    else:
        attributes = {name: attributes[name] for name in [*attributes[COVERED], COVERED]}
        checksum = json_checksum(attributes)
        del attributes[COVERED]
    if checksum != stored_checksum:
        return None
    del attributes[FORMAT]
    return {**document, "attributes": attributes}


def read_document(node: Location, verify: Callable[[Document], Document | None]) -> Document | None:
    """Return what `verify` makes of a node's metadata, or None if it is missing or malformed."""
    try:
        document = (node / METADATA).read_json()
        if document["zarr_format"] != 3 or document["node_type"] not in ("group", "array"):
            return None
        return verify(document)
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError, AttributeError):
        return None


def array_checksum(document: Document) -> int:
    """Return the checksum of an array's shape, type, chunks and codecs, but not its attributes."""
    return json_checksum({**document, "attributes": {}})


def json_checksum(value: Mapping[str, Any]) -> int:
    """Return a CRC-32C that does not depend on how a tool has spaced or ordered the JSON."""
    return google_crc32c.value(json.dumps(value, sort_keys=True).encode())
