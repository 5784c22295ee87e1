"""A large tar or zip archive, stored as parcels that any worker can read."""

from __future__ import annotations

import io
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from distembed.corpus.files.containers import Member, members_of, reported
from distembed.corpus.files.source_file import SourceFile
from distembed.corpus.formats.layout import Layout, Reading
from distembed.corpus.reading.blocks import Block
from distembed.corpus.reading.whole_files import blocks_of, member_text
from distembed.store.arrays import read_array, write_arrays
from distembed.store.location import Location
from distembed.store.metadata import read_attributes

_LEAST_LOAD = 1 << 10  # A file's own cost, in bytes of text.


@dataclass(frozen=True)
class Parcel:
    """One of an archive's `total`: small files as they are, or a block of a large one."""

    file: SourceFile
    reading: Reading
    number: int
    total: int
    place: Location
    tally: Mapping[str, int]

    def blocks(self, tally: Counter[str]) -> Iterator[Block]:
        tally.update(self.tally)
        content, facts = (
            read_array(self.place / "content").tobytes(),
            read_attributes(self.place) or {},
        )
        if "layout" in facts:
            layout, location = (
                Layout(reading=self.reading, **facts["layout"]),
                self.file.location / facts["name"],
            )
            yield Block(content, location, layout, facts["offset"], facts["ends_file"])
            return
        stream = io.BytesIO(content)
        for name, size in facts["files"]:
            member = Member(name, size, io.BufferedReader(io.BytesIO(stream.read(size))))
            yield from blocks_of(
                member_text(self.file.location, member, self.reading), self.reading, tally
            )


def write_parcels(
    file: SourceFile, reading: Reading, share: tuple[int, int], place: Location
) -> dict[str, Any]:
    """Return how many `parcels` a share of the archive makes, and the `tally` so far."""
    tally, count = Counter[str](), 0
    with file.open() as stored, reported(file.location):
        members = members_of(file.location, stored, file.size, tally, share)
        for facts, content in _parcels(file.location, members, reading, tally):
            write_arrays(place / count, facts, content=np.frombuffer(content, np.uint8))
            count += 1
    return {"parcels": count, "tally": tally}


def _parcels(
    archive: Location, members: Iterator[Member], reading: Reading, tally: Counter[str]
) -> Iterator[tuple[dict[str, Any], bytes]]:
    """The last parcel may be empty, so that every share has one for its tally."""
    files, content = list[tuple[str, int]](), bytearray()
    for member in members:
        is_large = member.size > reading.size
        if files and (is_large or len(content) + _LEAST_LOAD * len(files) >= reading.size):
            yield {"files": files}, bytes(content)
            files, content = [], bytearray()
        if not is_large:
            content += (own := member.stream.read())
            files.append((member.name, len(own)))
            continue
        for block in blocks_of(member_text(archive, member, reading), reading, tally):
            facts = {"name": member.name, "offset": block.offset, "ends_file": block.ends_file}
            yield facts | {"layout": block.layout.detected()}, block.content
    yield {"files": files}, bytes(content)
