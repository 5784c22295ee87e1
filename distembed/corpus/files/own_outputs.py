"""Telling distembed's own outputs from text, where they lie among a corpus's files."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from distembed.config.extensions import EXPORTS, RECOGNISERS
from distembed.corpus.files.archives import NotTextError, open_bytes
from distembed.errors import InputError
from distembed.store.location import Location

_RUN = re.compile(rb'\S+ Q0 \S+ 1 \S+ distembed\n|\{"query": .*, "hits": \[')
_REPORT = re.compile(r"<!doctype html>\r?\n(.*\n){0,10}<title>.* · distembed</title>".encode())
_MONITOR_FILE = re.compile(rb'# HELP distembed_|\{\s+"status": "\w+",\s+"collection": ')
# An exact look reads the file again, so it is taken only where the start gives a reason.
_SUSPECT_START = re.compile(
    rb"""\A(
        \d+\ \d+\n                       # word2vec
        | \S+(\ -?\d[-.e\d]*){2,}\n      # GloVe
        | word[,\t]                      # a table
        | [^\n=]+\ =>\                   # Solr's synonyms
        | \{\s*"(query|status)":         # hits, or a rebuild's summary
        | PAR1                           # Parquet
    ) | distembed""",
    re.VERBOSE,
)
_SUSPECT_BYTES = 1 << 16
_FOLDER_MARKS = ("projector_config.pbtxt", "modules.json", "config.cfg")


class OwnOutputError(NotTextError):
    """A corpus file is an output of distembed, and is left out."""


def is_run(place: Location) -> bool:
    return bool(_RUN.match(first_bytes(place)))


def is_report(place: Location) -> bool:
    return bool(_REPORT.match(first_bytes(place)))


def is_monitor_file(place: Location) -> bool:
    return bool(_MONITOR_FILE.match(first_bytes(place)))


def is_own_output(place: Location, head: bytes | None) -> bool:
    """`head` is the start of a file that can be read as a corpus, and None for a binary one."""
    is_suspect = head is None or _SUSPECT_START.search(head[:_SUSPECT_BYTES])
    if not (is_suspect or place.name.endswith(".words.txt")):
        return False
    with reading_once():
        return any(recognises(place) for recognises in RECOGNISERS.values())


def exported_names(folder: Location, names: Collection[str]) -> set[str]:
    """Return those of a folder's names that make up an export of several files."""
    if not any(mark in names for mark in _FOLDER_MARKS):
        return set()
    exports = [export for export in EXPORTS.values() if export.recognises(folder)]
    return {place.name for export in exports for place in export.places(folder)}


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
