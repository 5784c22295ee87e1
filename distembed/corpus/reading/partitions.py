"""Planning a corpus as partitions of bounded size, each of which one task can read.

There are three kinds: a group of small files, one block of a large file, and some members of a
large archive. A large file of plain UTF-8 is cut by byte ranges without being read. Any other large
file can only be read from its start. One task unpacks it into temporary storage, so that all
workers then have work.
"""

from __future__ import annotations

import io
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, TypedDict, cast

import numpy as np

from distembed.corpus.files.compression import ARCHIVE_SUFFIXES, NotTextError
from distembed.corpus.files.containers import Member, Shard, archive_errors, members_of
from distembed.corpus.files.source_file import SourceFile
from distembed.corpus.files.text_files import OpenText
from distembed.corpus.formats.detection import detect_layout
from distembed.corpus.formats.layout import Layout, ReadOptions
from distembed.corpus.reading import statistics
from distembed.corpus.reading.blocks import Block, read_block, stream_blocks
from distembed.corpus.reading.whole_files import file_blocks, is_container, member_blocks
from distembed.store.arrays import read_array, write_array, write_arrays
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
    """A partition that is one block of a large file.

    Attributes
    ----------
    kind
        The key under which the tally counts the file.
    number, total
        Which of the file's blocks this is, from 0, and how many it has.
    span
        The block's range of bytes. In a file that is read in place, each end moves on to the next
        boundary between records.
    unpacked
        Where the file's blocks are stored, unless it is read in place.
    """

    file: SourceFile
    layout: Layout
    kind: str
    number: int
    total: int
    span: tuple[int, int]
    unpacked: Location | None = None

    def blocks(self, tally: Counter[str]) -> Iterator[Block]:
        is_first = self.number == 0
        is_last = self.number == self.total - 1
        if is_first:
            tally[self.kind] += 1
        if self.unpacked is None:
            yield read_block(self.file, self.layout, self.span, is_first)
        else:
            content = read_array(self.unpacked / self.number).tobytes()
            yield Block(content, self.file.location, self.layout, self.span[0], is_last)


@dataclass(frozen=True)
class ArchivePartition:
    """A partition of a large archive: some small members, or one block of a large member.

    Attributes
    ----------
    number, total
        Which of the archive's partitions this is, from 0, and how many it has.
    place
        Where `_unpack_archive` stored it.
    tally
        What was counted in unpacking a shard, if this is the shard's first partition.
    """

    file: SourceFile
    reading: ReadOptions
    number: int
    total: int
    place: Location
    tally: Mapping[str, int]

    def blocks(self, tally: Counter[str]) -> Iterator[Block]:
        tally.update(self.tally)
        content = read_array(self.place / "content").tobytes()
        attributes = read_attributes(self.place) or {}

        if "layout" in attributes:
            layout = Layout(reading=self.reading, **attributes["layout"])
            location = self.file.location / attributes["name"]
            yield Block(content, location, layout, attributes["offset"], attributes["ends_file"])
            return

        concatenated = io.BytesIO(content)
        for name, size in attributes["files"]:
            stream = io.BufferedReader(io.BytesIO(concatenated.read(size)))
            member = Member(name, size, stream)
            yield from member_blocks(self.file.location, member, self.reading, tally)


Partition = SmallFilesPartition | BlockPartition | ArchivePartition


class _FileCut(TypedDict):
    """How a large file was cut into blocks."""

    layout: dict[str, Any]  # From `Layout.detected`.
    kind: str  # The file's key in the tally.
    edges: list[int]  # The offset of each block, and the end of the last.
    copy: bool  # Whether the blocks were stored, since the file cannot be read in place.


class _ArchiveCut(TypedDict):
    """How a shard of a large archive was stored."""

    parcels: int  # The number of its partitions.
    tally: Mapping[str, int]


# None stands for a file that is not text, or a shard with nothing to do.
_Cut = _FileCut | _ArchiveCut | None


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
    jobs = []
    for file in files.values():
        for shard in _shards(file, reading):
            jobs.append((file, shard))
    results = iter(run(partial(_cut_shard, reading, unpacked), jobs))

    partitions: dict[int, Sequence[Partition]] = {}
    for index, file in files.items():
        cuts = [next(results) for _ in _shards(file, reading)]
        is_archive = cuts[0] is not None and "parcels" in cuts[0]
        if is_archive:
            partitions[index] = _archive_partitions(file, cuts, reading, unpacked)
        else:
            partitions[index] = _block_partitions(file, cuts[0], reading, unpacked)
    return partitions


def _shards(file: SourceFile, reading: ReadOptions) -> list[Shard]:
    """Return a shard for each task that cuts a file. Only a zip archive can have several."""
    total = 1
    if file.location.name.lower().endswith(".zip"):
        total = min(_MAX_SHARDS, file.size // reading.size)
    return [Shard(number, total) for number in range(total)]


def _shard_folder(
    unpacked: Location, file: SourceFile, reading: ReadOptions, number: int
) -> Location:
    return unpacked / f"{file.key}-{reading.size}-{number}"


def _block_partitions(
    file: SourceFile, cut: _FileCut | None, reading: ReadOptions, unpacked: Location
) -> Sequence[Partition]:
    if cut is None or len(cut["edges"]) < 2:
        return [SmallFilesPartition([file], reading)]  # The task that reads it refuses or skips it.
    layout = Layout(reading=reading, **cut["layout"])
    spans = list(pairwise(cut["edges"]))
    folder = _shard_folder(unpacked, file, reading, 0) if cut["copy"] else None
    return [
        BlockPartition(file, layout, cut["kind"], number, len(spans), span, folder)
        for number, span in enumerate(spans)
    ]


def _archive_partitions(
    file: SourceFile, cuts: list[_ArchiveCut], reading: ReadOptions, unpacked: Location
) -> Sequence[Partition]:
    total = sum(cut["parcels"] for cut in cuts)
    partitions: list[Partition] = []
    for shard_number, cut in enumerate(cuts):
        folder = _shard_folder(unpacked, file, reading, shard_number)
        for index in range(cut["parcels"]):
            tally = cut["tally"] if index == 0 else {}
            number = len(partitions)
            partitions.append(ArchivePartition(file, reading, number, total, folder / index, tally))
    return partitions


# What follows runs in tasks.


def _cut_shard(reading: ReadOptions, unpacked: Location, job: tuple[SourceFile, Shard]) -> _Cut:
    """Cut a large file, or a shard of a large archive.

    The result is stored after the blocks, so a run that resumes can trust it and skip the work.
    """
    file, shard = job
    folder = _shard_folder(unpacked, file, reading, shard.number)
    earlier_cut = read_attributes(folder)
    if earlier_cut:
        return cast(_Cut, earlier_cut)
    if is_container(file, reading):
        return _unpack_archive(file, reading, shard, folder)
    if shard.number > 0:
        return None  # This zip archive has only one file, which shard 0 takes.
    return _cut_file(file, reading, folder)


def _cut_file(file: SourceFile, reading: ReadOptions, folder: Location) -> _FileCut | None:
    """Find a file's blocks, and store them in `folder` unless they can be read in place."""
    try:
        with file.text(reading) as text:
            layout = detect_layout(text, reading)
            needs_copy = not text.has_ranges or layout.is_streamed
            if needs_copy:
                edges = _store_blocks(text, layout, folder)
            else:
                edges = [*range(text.start, file.size, reading.size), file.size]
    except NotTextError:
        return None

    cut: _FileCut = {
        "layout": layout.detected(),
        "kind": statistics.kind_of(text, layout),
        "edges": edges,
        "copy": needs_copy,
    }
    if needs_copy:
        write_group(folder, cut)
    return cut


def _store_blocks(text: OpenText, layout: Layout, folder: Location) -> list[int]:
    """Store each block as an array of bytes. Return their offsets, and the end of the last."""
    offsets = []
    end = 0
    for number, block in enumerate(stream_blocks(text, layout)):
        write_array(folder / number, np.frombuffer(block.content, np.uint8))
        offsets.append(block.offset)
        end = block.offset + len(block.content)
    return [*offsets, end]


def _unpack_archive(
    file: SourceFile, reading: ReadOptions, shard: Shard, folder: Location
) -> _ArchiveCut:
    """Store a shard of an archive in `folder`, with a numbered group for each partition."""
    tally: Counter[str] = Counter()
    count = 0
    with file.open() as stored, archive_errors(file.location):
        members = members_of(file.location, stored, file.size, tally, shard)
        for attributes, content in _pack_members(file.location, members, reading, tally):
            write_arrays(folder / count, attributes, content=np.frombuffer(content, np.uint8))
            count += 1
    cut: _ArchiveCut = {"parcels": count, "tally": tally}
    write_group(folder, cut)
    return cut


def _pack_members(
    archive: Location, members: Iterator[Member], reading: ReadOptions, tally: Counter[str]
) -> Iterator[tuple[dict[str, Any], bytes]]:
    """Yield the attributes and the content of each `ArchivePartition`.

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
                attributes = {
                    "name": member.name,
                    "offset": block.offset,
                    "ends_file": block.ends_file,
                    "layout": block.layout.detected(),
                }
                yield attributes, block.content
        else:
            member_bytes = member.stream.read()
            content += member_bytes
            names_and_sizes.append((member.name, len(member_bytes)))
    yield {"files": names_and_sizes}, bytes(content)
