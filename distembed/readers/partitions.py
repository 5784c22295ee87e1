"""Planning a corpus as partitions of bounded size, each of which one task can read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from distembed.readers import account
from distembed.readers.archives import ARCHIVE_SUFFIXES, NotTextError
from distembed.readers.blocks import Block, read_block, stream_blocks
from distembed.readers.detection import detect_layout
from distembed.readers.layout import Layout, Reading
from distembed.readers.source_file import SourceFile
from distembed.store.arrays import read_array, write_array
from distembed.store.location import Location
from distembed.store.metadata import read_attributes, write_group

Cut = dict[str, Any]
_USUAL_COMPRESSION = 3


@dataclass(frozen=True)
class SmallFiles:
    """Consecutive files that are each read whole."""

    files: Sequence[SourceFile]
    reading: Reading

    def blocks(self, tally: Counter[str]) -> Iterator[Block]:
        for file in self.files:
            yield from whole_file(file, self.reading, tally)


@dataclass(frozen=True)
class Stretch:
    """Block `number` of the `total` in a large file: near a range of its bytes, or `unpacked`."""

    file: SourceFile
    layout: Layout
    kind: str
    number: int
    total: int
    span: tuple[int, int]
    unpacked: Location | None = None

    def blocks(self, tally: Counter[str]) -> Iterator[Block]:
        tally[self.kind] += self.number == 0
        location, last = self.file.location, self.number == self.total - 1
        if self.unpacked is None:
            yield read_block(self.file, self.layout, self.span, self.number == 0)
        else:
            content = read_array(self.unpacked / self.number).tobytes()
            yield Block(content, location, self.layout, self.span[0], last)


Partition = SmallFiles | Stretch


def whole_file(file: SourceFile, reading: Reading, tally: Counter[str]) -> Iterator[Block]:
    try:
        with file.text(reading) as text:
            layout = detect_layout(text, reading)
            tally[account.kind_of(text, layout)] += 1
            yield from stream_blocks(text, layout)
    except NotTextError:
        if not reading.skips_files:
            raise
        tally[account.NOT_TEXT] += 1


def plan_partitions(
    files: Sequence[SourceFile],
    reading: Reading,
    unpacked: Location,
    run: Callable[[Callable[[Any], Cut | None], list[Any]], list[Cut | None]],
    known: Mapping[int, Sequence[Any]] | None = None,
) -> list[Any]:
    """Group small files and cut large ones, in corpus order. `run` maps a task over files.

    `known` gives, for the positions of files that need no reading, what stands in their place.
    Large archives and tables are stored block by block under `unpacked`.
    """
    known, cut = known or {}, partial(_cut, reading, unpacked)
    large = {at: f for at, f in enumerate(files) if f.size > reading.size and at not in known}
    cuts = dict(zip(large, run(cut, list(large.values())), strict=True))
    partitions: list[Any] = []
    group: list[SourceFile] = []
    load = 0
    for at, file in enumerate(files):
        if group and (at in known or at in large or load >= reading.size):
            partitions.append(SmallFiles(group, reading))
            group, load = [], 0
        if at in known:
            partitions += known[at]
        elif at in large:
            partitions += _stretches(file, cuts[at], reading, unpacked)
        else:
            group.append(file)
            packed = file.location.name.endswith(ARCHIVE_SUFFIXES)
            load += file.size * (_USUAL_COMPRESSION if packed else 1)
    return [*partitions, SmallFiles(group, reading)] if group else partitions


def _cut(reading: Reading, unpacked: Location, file: SourceFile) -> Cut | None:
    """Find a large file's blocks. An archive is unpacked once, so that all workers get work."""
    place = _unpacked_at(unpacked, file, reading)
    if earlier := read_attributes(place):
        return earlier
    try:
        with file.text(reading) as text:
            layout = detect_layout(text, reading)
            unpack = not text.has_ranges or layout.is_table
            edges = [] if unpack else [*range(text.start, file.size, reading.size), file.size]
            for number, block in enumerate(stream_blocks(text, layout) if unpack else ()):
                write_array(place / number, np.frombuffer(block.content, np.uint8))
                edges[number:] = block.offset, block.offset + len(block.content)
    except NotTextError:
        return None  # Whoever reads it refuses or skips it.
    found = {f.name: getattr(layout, f.name) for f in fields(layout) if f.name != "reading"}
    cut = {"layout": found, "kind": account.kind_of(text, layout), "edges": edges, "copy": unpack}
    if unpack:
        write_group(place, cut)
    return cut


def _unpacked_at(unpacked: Location, file: SourceFile, reading: Reading) -> Location:
    return unpacked / f"{file.key}-{reading.size}"


def _stretches(
    file: SourceFile, cut: Cut | None, reading: Reading, unpacked: Location
) -> Sequence[Partition]:
    if cut is None or len(cut["edges"]) < 2:
        return [SmallFiles([file], reading)]
    layout, spans = Layout(reading=reading, **cut["layout"]), list(pairwise(cut["edges"]))
    place = _unpacked_at(unpacked, file, reading) if cut["copy"] else None
    return [
        Stretch(file, layout, cut["kind"], at, len(spans), span, place)
        for at, span in enumerate(spans)
    ]
