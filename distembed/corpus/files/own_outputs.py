"""Telling distembed's own outputs from text, where they lie among a corpus's files.

Each kind of output has a recogniser in `RECOGNISERS`. The recognisers look only at the start of a
file, through `first_bytes`, `first_lines` and `json_object` below.
"""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from distembed.config.extensions import EXPORTS, RECOGNISERS
from distembed.corpus.files.compression import NotTextError, open_bytes
from distembed.errors import InputError
from distembed.store.location import Location

# How the files of `search`, of `report` and of a rebuild's monitor start.
_RUN = re.compile(rb'\S+ Q0 \S+ 1 \S+ distembed\n|\{"query": .*, "hits": \[')
_REPORT = re.compile(r"<!doctype html>\r?\n(.*\n){0,10}<title>.* · distembed</title>".encode())
_MONITOR_FILE = re.compile(rb'# HELP distembed_|\{\s+"status": "\w+",\s+"collection": ')

# The recognisers read the file again, so they are asked only where its start gives a reason.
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
# How much of a file that pattern searches.
_SUSPECT_BYTES = 1 << 16
# A folder that is an export holds one of these files.
_EXPORT_FOLDER_FILES = ("projector_config.pbtxt", "modules.json", "config.cfg")
# How much of a file the recognisers see: a few rows of the widest vectors, written out.
_HEAD_BYTES = 1 << 18
# The starts of files that were read within `reading_once`.
_cached_heads: ContextVar[dict[Location, bytes]] = ContextVar("heads")


class OwnOutputError(NotTextError):
    """A corpus file is an output of distembed, and is left out."""


def is_own_output(place: Location, head: bytes | None) -> bool:
    """Return whether distembed wrote a file.

    `head` is the start of a file that can be read as a corpus, and None for a binary one.
    """
    is_suspect = (
        head is None
        or _SUSPECT_START.search(head[:_SUSPECT_BYTES]) is not None
        or place.name.endswith(".words.txt")
    )
    if not is_suspect:
        return False
    with reading_once():
        return any(recognises(place) for recognises in RECOGNISERS.values())


def exported_names(folder: Location, names: Collection[str]) -> set[str]:
    """Return those of the `names` in a folder that make up an export of several files."""
    exported: set[str] = set()
    if any(name in names for name in _EXPORT_FOLDER_FILES):
        for export in EXPORTS.values():
            if export.recognises(folder):
                exported.update(place.name for place in export.places(folder))
    return exported


def is_run(place: Location) -> bool:
    """Return whether a file holds the hits of a search, as a TREC run or as JSON Lines."""
    return bool(_RUN.match(first_bytes(place)))


def is_report(place: Location) -> bool:
    """Return whether a file is an HTML report on a model."""
    return bool(_REPORT.match(first_bytes(place)))


def is_monitor_file(place: Location) -> bool:
    """Return whether a file holds the metrics or the summary of a rebuild."""
    return bool(_MONITOR_FILE.match(first_bytes(place)))


@contextmanager
def reading_once() -> Iterator[None]:
    """Within this block, each file is fetched and unpacked once, however many recognisers look."""
    token = _cached_heads.set({})
    try:
        yield
    finally:
        _cached_heads.reset(token)


def first_bytes(place: Location) -> bytes:
    """Return the start of a file, unpacked; or nothing, if no readable file is there."""
    heads = _cached_heads.get({})
    if place not in heads:
        heads[place] = _read_head(place)
    return heads[place]


def first_lines(place: Location, most: int | None = None) -> list[str]:
    """Return up to `most` whole lines from the start of a file, without their ends."""
    head = first_bytes(place)
    lines = head.splitlines()
    if len(head) == _HEAD_BYTES:
        lines.pop()  # The last line may be cut short.
    return [line.decode("utf-8-sig", "replace") for line in lines[:most]]


def json_object(place: Location) -> dict[str, Any]:
    """Return the object in a small JSON file, or an empty dict if it holds anything else."""
    try:
        content = json.loads(first_bytes(place))
    except ValueError:
        return {}
    return content if isinstance(content, dict) else {}


def _read_head(place: Location) -> bytes:
    is_file = place.is_local_file if place.is_local else place.call("isfile")
    if not is_file:
        return b""  # Reading from a pipe would wait, and take bytes that are meant for another.
    try:
        with open_bytes(place) as opened:
            return opened.stream.read(_HEAD_BYTES)
    except InputError:
        return b""
