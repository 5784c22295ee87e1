"""Looking at the start of a file, to tell which kind of output it is."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from distembed.errors import InputError
from distembed.readers.archives import open_bytes
from distembed.store.location import Location

# Enough for a few rows of the widest vectors, written out.
_HEAD_BYTES = 1 << 18
_heads: ContextVar[dict[Location, bytes]] = ContextVar("heads")


@contextmanager
def reading_once() -> Iterator[None]:
    """Within this block, each file is fetched and unpacked once, however many formats look."""
    token = _heads.set({})
    try:
        yield
    finally:
        _heads.reset(token)


def first_bytes(place: Location) -> bytes:
    """Return the start of a file, unpacked; or nothing, if no readable file is there."""
    heads = _heads.get({})
    if place not in heads:
        heads[place] = _read_head(place)
    return heads[place]


def _read_head(place: Location) -> bytes:
    if not (place.is_local_file if place.is_local else place.call("isfile")):
        return b""  # Reading from a pipe would wait, and take bytes that are meant for another.
    try:
        with open_bytes(place) as (stream, *_):
            return stream.read(_HEAD_BYTES)
    except InputError:
        return b""


def first_lines(place: Location, most: int | None = None) -> list[str]:
    """Return the whole lines at the start of a file, without their ends."""
    head = first_bytes(place)
    lines = head.splitlines()
    if len(head) == _HEAD_BYTES:
        lines.pop()
    return [line.decode("utf-8-sig", "replace") for line in lines[:most]]


def json_object(place: Location) -> dict[str, Any]:
    """Return what a small JSON file holds, or an empty dict if it is anything else."""
    try:
        content = json.loads(first_bytes(place))
    except ValueError:
        return {}
    return content if isinstance(content, dict) else {}
