"""Writing Zarr groups, and reading the attributes of groups and arrays."""

import json
from collections.abc import Mapping
from typing import Any

import zarr.api.asynchronous

from distembed.store import upgrade
from distembed.store.documents import Document, read_document, verified, with_checksum
from distembed.store.event_loop import run
from distembed.store.layout import METADATA
from distembed.store.location import Location
from distembed.store.zarr_store import NodeStore


def write_group(
    location: Location, attributes: Mapping[str, Any] | None = None, durable: bool = False
) -> None:
    """Write or replace a group's metadata in one step, and leave its members as they are."""
    _write_group(NodeStore(location, durable=durable), attributes or {})


def create_group(location: Location, attributes: Mapping[str, Any]) -> bool:
    """Write a group unless there is one, and say whether this call was the one that did.

    Zarr would check first and write afterwards, which two runs can both pass. So it writes to
    memory here, and a conditional write stores the result.
    """
    objects: dict[str, Any] = {}
    _write_group(objects, attributes)
    document = json.loads(objects[METADATA].to_bytes())
    return (location / METADATA).create(with_checksum(document))


def read_attributes(location: Location) -> dict[str, Any] | None:
    """Return a node's attributes, or None if its metadata is missing or damaged.

    The attributes that a user has added to a group are left out.
    """
    document = read_metadata(location)
    if document is None:
        return None
    store = NodeStore(location, document)
    try:
        node = run(zarr.api.asynchronous.open(store=store, mode="r", zarr_format=3))
    except (ValueError, TypeError, KeyError):  # A group's checksum covers only its attributes.
        return None
    return dict(node.attrs)


def read_metadata(location: Location) -> Document | None:
    """Return a node's `zarr.json` of any storage format, or None if it is missing or damaged."""
    return read_document(location, _verified_by_format)


def _verified_by_format(document: Document) -> Document | None:
    if upgrade.node_format(document) == 1:
        return upgrade.verified_format_1(document)
    return verified(document)


def _write_group(store: NodeStore | dict[str, Any], attributes: Mapping[str, Any]) -> None:
    # Only plain dicts and lists, since zarr copies attributes in a way that garbles a `Counter`.
    plain = json.loads(json.dumps(attributes))
    run(zarr.api.asynchronous.create_group(store=store, zarr_format=3, attributes=plain))
