"""Planning a corpus as partitions of bounded size, each of which one task can read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from distembed.corpus.files.archives import ARCHIVE_SUFFIXES, NotTextError
from distembed.corpus.files.source_file import SourceFile
from distembed.corpus.formats.detection import detect_layout
from distembed.corpus.formats.layout import Layout, Reading
from distembed.corpus.reading import statistics
from distembed.corpus.reading.blocks import Block, read_block, stream_blocks
from distembed.corpus.reading.parcels import Parcel, write_parcels
from distembed.corpus.reading.whole_files import is_container, whole_file
from distembed.store.arrays import read_array, write_array
from distembed.store.location import Location
from distembed.store.metadata import read_attributes, write_group

Cut = dict[str, Any]
_USUAL_COMPRESSION, _MOST_SHARES = 3, 8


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


Partition = SmallFiles | Stretch | Parcel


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
    shares = {at: _shares_of(file, reading) for at, file in large.items()}
    found = iter(run(cut, [(large[at], own) for at in large for own in shares[at]]))
    cuts = {at: [next(found) for _ in own] for at, own in shares.items()}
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
            partitions += _partitions_of(file, cuts[at], reading, unpacked)
        else:
            group.append(file)
            packed = file.location.name.endswith(ARCHIVE_SUFFIXES)
            load += file.size * (_USUAL_COMPRESSION if packed else 1)
    return [*partitions, SmallFiles(group, reading)] if group else partitions


def _shares_of(file: SourceFile, reading: Reading) -> list[tuple[int, int]]:
    """Only a zip archive can be unpacked from several places at once."""
    is_zip = file.location.name.lower().endswith(".zip")
    count = min(_MOST_SHARES, file.size // reading.size) if is_zip else 1
    return [(share, count) for share in range(count)]


def _cut(
    reading: Reading, unpacked: Location, job: tuple[SourceFile, tuple[int, int]]
) -> Cut | None:
    """Find a large file's blocks. An archive is unpacked once, so that all workers get work."""
    file, share = job
    place = _unpacked_at(unpacked, file, reading, share[0])
    if earlier := read_attributes(place):
        return earlier
    if is_container(file, reading):
        write_group(place, parcels := write_parcels(file, reading, share, place))
        return parcels
    if share[0]:
        return None
    try:
        with file.text(reading) as text:
            layout = detect_layout(text, reading)
            unpack = not text.has_ranges or layout.is_streamed
            edges = [] if unpack else [*range(text.start, file.size, reading.size), file.size]
            for number, block in enumerate(stream_blocks(text, layout) if unpack else ()):
                write_array(place / number, np.frombuffer(block.content, np.uint8))
                edges[number:] = block.offset, block.offset + len(block.content)
    except NotTextError:
        return None  # Whoever reads it refuses or skips it.
    cut = {
        "layout": layout.detected(),
        "kind": statistics.kind_of(text, layout),
        "edges": edges,
        "copy": unpack,
    }
    if unpack:
        write_group(place, cut)
    return cut


def _unpacked_at(
    unpacked: Location, file: SourceFile, reading: Reading, share: int = 0
) -> Location:
    return unpacked / f"{file.key}-{reading.size}-{share}"


def _partitions_of(
    file: SourceFile, cuts: list[Any], reading: Reading, unpacked: Location
) -> Sequence[Partition]:
    if "parcels" not in (cuts[0] or {}):
        return _stretches(file, cuts[0], reading, unpacked)
    parcels = [
        (_unpacked_at(unpacked, file, reading, share) / at, {} if at else cut["tally"])
        for share, cut in enumerate(cuts)
        for at in range(cut["parcels"])
    ]
    return [Parcel(file, reading, at, len(parcels), *own) for at, own in enumerate(parcels)]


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
