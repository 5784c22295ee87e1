"""Planning a corpus as partitions of bounded size, each of which one task can read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, Protocol

import numpy as np

from distembed.store.manifest import fingerprint
from distembed.store.scratch import Scratch
from distembed.text.blocks import Block, cut_points, read_block, stream_blocks
from distembed.text.layout import Layout, Reading, detect_layout
from distembed.text.opening import ARCHIVE_SUFFIXES, OpenText, open_text
from distembed.text.sources import SourceFile

_USUAL_COMPRESSION = 3


class Partition(Protocol):
    @property
    def identity(self) -> Any:
        """Facts that change whenever the partition's text may have."""

    def blocks(self, tally: Counter[str]) -> Iterator[Block]: ...


@dataclass(frozen=True)
class SmallFiles:
    """Consecutive files that are each read whole."""

    files: Sequence[SourceFile]
    reading: Reading

    @property
    def identity(self) -> Any:
        return [file.identity for file in self.files]

    def blocks(self, tally: Counter[str]) -> Iterator[Block]:
        for file in self.files:
            with open_text(file.location, self.reading.encoding) as text:
                layout = detect_layout(text, self.reading)
                tally[_kind(text, layout)] += 1
                yield from stream_blocks(text, layout)


@dataclass(frozen=True)
class Stretch:
    """One block of a large file: a range of its bytes, or of its unpacked text in scratch."""

    file: SourceFile
    layout: Layout
    start: int
    stop: int
    ends_file: bool
    kind: str
    unpacked: Scratch | None = None

    @property
    def identity(self) -> Any:
        return [self.file.identity, self.start, self.stop]

    def blocks(self, tally: Counter[str]) -> Iterator[Block]:
        tally[self.kind] += self.ends_file
        location = self.file.location
        if self.unpacked is None:
            yield read_block(location, self.layout, self.start, self.stop, self.ends_file)
        else:
            content = self.unpacked.get(fingerprint(self.identity)).tobytes()
            yield Block(content, location, self.layout, self.start, self.ends_file)


def plan_partitions(
    files: Sequence[SourceFile],
    reading: Reading,
    scratch: Scratch,
    run: Callable[[Callable[[SourceFile], list[Stretch]], list[SourceFile]], list[list[Stretch]]],
) -> list[Partition]:
    """Group small files and cut large ones, in corpus order. `run` maps a task over files."""
    large = [file for file in files if file.size > reading.size]
    stretches = iter(run(partial(_cut, reading, scratch), large))
    partitions: list[Partition] = []
    group: list[SourceFile] = []
    load = 0
    for file in files:
        if group and (file.size > reading.size or load >= reading.size):
            partitions.append(SmallFiles(group, reading))
            group, load = [], 0
        if file.size > reading.size:
            partitions += next(stretches)
        else:
            group.append(file)
            packed = file.location.name.endswith(ARCHIVE_SUFFIXES)
            load += file.size * (_USUAL_COMPRESSION if packed else 1)
    return [*partitions, SmallFiles(group, reading)] if group else partitions


def _cut(reading: Reading, scratch: Scratch, file: SourceFile) -> list[Stretch]:
    """Find a large file's blocks. An archive is unpacked once, so that all workers get work."""
    with open_text(file.location, reading.encoding) as text:
        layout = detect_layout(text, reading)
        kind = _kind(text, layout)
        if text.is_plain_utf8 and not layout.is_table:
            points = cut_points(text, layout, file.size, reading.size)
            return [
                Stretch(file, layout, start, stop, stop == file.size, kind)
                for start, stop in pairwise(points)
            ]
        stretches = []
        for block in stream_blocks(text, layout):
            stop = block.offset + len(block.content)
            stretches.append(
                Stretch(file, layout, block.offset, stop, block.ends_file, kind, scratch)
            )
            scratch.put(fingerprint(stretches[-1].identity), np.frombuffer(block.content, np.uint8))
        return stretches


def _kind(text: OpenText, layout: Layout) -> str:
    return "files: " + ", ".join(filter(None, [layout.format, text.encoding, text.compression]))
