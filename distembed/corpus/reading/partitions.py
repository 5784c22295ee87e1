"""Planning a corpus as partitions of bounded size, each of which one task can read.

There are three kinds. Small files are grouped. A large file of plain UTF-8 is cut into ranges of
bytes without being read. Any other large file or archive can only be read from its start, so one
task unpacks it into stored partitions, and all workers then have work.
"""

from __future__ import annotations

import io
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from distembed.corpus.files.compression import ARCHIVE_SUFFIXES, ContainerError, NotTextError
from distembed.corpus.files.containers import Member, Shard, archive_errors, members_of
from distembed.corpus.files.source_file import SourceFile
from distembed.corpus.formats.detection import detect_layout
from distembed.corpus.formats.layout import Layout, ReadOptions
from distembed.corpus.reading import statistics
from distembed.corpus.reading.blocks import Block, read_block, stream_blocks
from distembed.corpus.reading.whole_files import file_blocks, member_blocks
from distembed.store.arrays import read_array, write_arrays
from distembed.store.location import Location
from distembed.store.metadata import read_attributes, write_group

# A small compressed file is taken to hold this many times its size in text.
_USUAL_COMPRESSION = 3
# The most tasks that unpack one zip archive at once.
_MAX_SHARDS = 8
# Opening a member of an archive costs about as much as reading this many bytes of text.
_MEMBER_OVERHEAD = 1 << 10


@dataclass(frozen=True)
class SmallFilesPartition:
    """A partition of consecutive files that are each read whole."""

    files: Sequence[SourceFile]
    reading: ReadOptions

    def blocks(self, tally: Counter[str]) -> Iterator[Block]:
        for file in self.files:
            yield from file_blocks(file, self.reading, tally)


@dataclass(frozen=True)
class BlockPartition:
    """A partition that is one block of a large file, which is read in place.

    Attributes
    ----------
    kind
        The key under which the tally counts the file.
    number, total
        Which of the file's blocks this is, from 0, and how many it has.
    span
        The block's range of bytes. Each end moves on to the next boundary between records.
    """

    file: SourceFile
    layout: Layout
    kind: str
    number: int
    total: int
    span: tuple[int, int]

    def blocks(self, tally: Counter[str]) -> Iterator[Block]:
        is_first = self.number == 0
        if is_first:
            tally[self.kind] += 1
        yield read_block(self.file, self.layout, self.span, is_first)


@dataclass(frozen=True)
class StoredPartition:
    """A partition that was unpacked: one block, or some small members of an archive.

    Attributes
    ----------
    place
        Where it is stored.
    tally
        What was counted in unpacking a shard, if this is the shard's first partition.
    number, total
        Which of the file's partitions this is, from 0, and how many it has.
    """

    file: SourceFile
    reading: ReadOptions
    place: Location
    tally: Mapping[str, int]
    number: int = 0
    total: int = 0

    def blocks(self, tally: Counter[str]) -> Iterator[Block]:
        tally.update(self.tally)
        content = read_array(self.place / "content").tobytes()
        attributes = read_attributes(self.place) or {}
        location = self.file.location
        if "layout" in attributes:
            layout = Layout.from_detected(attributes["layout"], self.reading)
            if attributes["member"] is not None:
                location = location / attributes["member"]
            yield Block(content, location, layout, attributes["offset"], attributes["ends_file"])
            return
        concatenated = io.BytesIO(content)
        for name, size in attributes["files"]:
            stream = io.BufferedReader(io.BytesIO(concatenated.read(size)))
            yield from member_blocks(location, Member(name, size, stream), self.reading, tally)


Partition = SmallFilesPartition | BlockPartition | StoredPartition

# The attributes and the content of a `StoredPartition`.
_Packed = tuple[dict[str, Any], bytes]


def plan_partitions(
    files: Sequence[SourceFile],
    reading: ReadOptions,
    unpacked: Location,
    run: Callable[[Callable[[Any], Any], list[Any]], list[Any]],
    known: Mapping[int, Sequence[Any]] | None = None,
) -> list[Any]:
    """Group small files and cut large ones, and return the partitions in corpus order.

    Parameters
    ----------
    files
        The corpus.
    reading
        How to read it. A partition holds about `reading.size` bytes of text.
    unpacked
        A temporary folder for the blocks of files that cannot be read in place.
    run
        Maps a function over a list, perhaps on workers, and returns the results in order.
    known
        For the index of each file that needs no reading, what to return in place of its partitions.
    """
    if known is None:
        known = {}
    large_files = {
        index: file
        for index, file in enumerate(files)
        if file.size > reading.size and index not in known
    }
    planned = dict(known)
    planned.update(_plan_large_files(large_files, reading, unpacked, run))

    partitions: list[Any] = []
    group: list[SourceFile] = []
    group_bytes = 0
    for index, file in enumerate(files):
        if group and (index in planned or group_bytes >= reading.size):
            partitions.append(SmallFilesPartition(group, reading))
            group = []
            group_bytes = 0
        if index in planned:
            partitions.extend(planned[index])
        else:
            group.append(file)
            group_bytes += _estimated_text_bytes(file)
    if group:
        partitions.append(SmallFilesPartition(group, reading))
    return partitions


def _estimated_text_bytes(file: SourceFile) -> int:
    if file.location.name.endswith(ARCHIVE_SUFFIXES):
        return file.size * _USUAL_COMPRESSION
    return file.size


def _plan_large_files(
    files: Mapping[int, SourceFile],
    reading: ReadOptions,
    unpacked: Location,
    run: Callable[[Callable[[Any], Any], list[Any]], list[Any]],
) -> dict[int, Sequence[Partition]]:
    """Cut all the large files in one round of tasks, and return the partitions of each."""
    jobs = [(file, shard) for file in files.values() for shard in _shards(file, reading)]
    results = iter(run(partial(_cut_shard, reading, unpacked), jobs))

    partitions: dict[int, Sequence[Partition]] = {}
    for index, file in files.items():
        cut = [partition for _ in _shards(file, reading) for partition in next(results)]
        numbered = [replace(each, number=number, total=len(cut)) for number, each in enumerate(cut)]
        # A file that is not text has no partitions. The task that reads it refuses or skips it.
        partitions[index] = numbered or [SmallFilesPartition([file], reading)]
    return partitions


def _shards(file: SourceFile, reading: ReadOptions) -> list[Shard]:
    """Return a shard for each task that cuts a file. Only a zip archive can have several."""
    total = 1
    if file.location.name.lower().endswith(".zip"):
        total = min(_MAX_SHARDS, file.size // reading.size)
    return [Shard(number, total) for number in range(total)]


# What follows runs in tasks.


def _cut_shard(
    reading: ReadOptions, unpacked: Location, job: tuple[SourceFile, Shard]
) -> Sequence[Partition]:
    """Cut a large file, or a shard of a large archive. The caller numbers the partitions.

    A record is stored after the partitions, so a run that resumes can trust it and skip the work.
    """
    file, shard = job
    folder = unpacked / f"{file.key}-{reading.size}-shard-{shard.number}"
    record = read_attributes(folder)
    if record:
        return _stored_partitions(file, reading, folder, record["count"], record["tally"])

    tally: Counter[str] = Counter()
    try:
        with file.text(reading) as text:
            if shard.number > 0:
                return []  # This zip archive has only one file, which shard 0 takes.
            layout = detect_layout(text, reading)
            kind = statistics.kind_of(text, layout)
            if text.has_ranges and not layout.is_streamed:
                edges = [*range(text.start, file.size, reading.size), file.size]
                return [BlockPartition(file, layout, kind, 0, 0, span) for span in pairwise(edges)]
            tally[kind] += 1
            count = _store(folder, map(_pack_block, stream_blocks(text, layout)))
    except ContainerError:
        with file.open() as stored, archive_errors(file.location):
            members = members_of(file.location, stored, file.size, tally, shard)
            count = _store(folder, _pack_members(file.location, members, reading, tally))
    except NotTextError:
        return []
    write_group(folder, {"count": count, "tally": tally})
    return _stored_partitions(file, reading, folder, count, tally)


def _stored_partitions(
    file: SourceFile, reading: ReadOptions, folder: Location, count: int, tally: Mapping[str, int]
) -> list[StoredPartition]:
    return [
        StoredPartition(file, reading, folder / index, tally if index == 0 else {})
        for index in range(count)
    ]


def _store(folder: Location, partitions: Iterable[_Packed]) -> int:
    """Store each partition as a numbered group, and return how many there are."""
    count = 0
    for attributes, content in partitions:
        write_arrays(folder / count, attributes, content=np.frombuffer(content, np.uint8))
        count += 1
    return count


def _pack_block(block: Block, member_name: str | None = None) -> _Packed:
    attributes = {
        "member": member_name,
        "offset": block.offset,
        "ends_file": block.ends_file,
        "layout": block.layout.detected(),
    }
    return attributes, block.content


def _pack_members(
    archive: Location, members: Iterator[Member], reading: ReadOptions, tally: Counter[str]
) -> Iterator[_Packed]:
    """Yield the partitions of an archive.

    Small members are concatenated as they are, so that they are parsed later and in parallel. The
    last partition may be empty, so that every shard has one to carry its tally.
    """
    names_and_sizes: list[tuple[str, int]] = []
    content = bytearray()
    for member in members:
        is_large = member.size > reading.size
        is_full = len(content) + _MEMBER_OVERHEAD * len(names_and_sizes) >= reading.size
        if names_and_sizes and (is_large or is_full):
            yield {"files": names_and_sizes}, bytes(content)
            names_and_sizes = []
            content = bytearray()

        if is_large:
            for block in member_blocks(archive, member, reading, tally):
                yield _pack_block(block, member.name)
        else:
            member_bytes = member.stream.read()
            content += member_bytes
            names_and_sizes.append((member.name, len(member_bytes)))
    yield {"files": names_and_sizes}, bytes(content)
