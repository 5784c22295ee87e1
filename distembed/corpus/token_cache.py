"""Finding the tokens of unchanged files among the partitions that earlier runs tokenised.

The cache has a folder for each partition, with its chunks of tokens and a record. The record says
where the tokens came from, under one of two keys:

- `files` lists a group of small files, each with its `key`, `path`, number of `lines` and `tally`.
- `stretch` names a large `file` and its `path`, the partition `size` at which it was cut, and this
  partition's `number` among its `total`.

A file's key changes whenever the file does. Its path is a fingerprint too.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from distembed.corpus.files.source_file import SourceFile
from distembed.corpus.tokens.stream import ChunkRecord
from distembed.runtime.engine import Engine
from distembed.store.inventory import damaged_among
from distembed.store.layout import METADATA, TOKEN_CACHE
from distembed.store.location import Location
from distembed.store.metadata import read_attributes

# About how long a word and its space are.
TEXT_BYTES_PER_TOKEN = 6
# A group of small files that fills less of a partition is joined with its neighbours. Otherwise
# files that trickle in would leave ever more tiny partitions.
_LEAST_FILLED = 0.1

PartitionRecord = dict[str, Any]


@dataclass(frozen=True)
class CachedPartition:
    """A partition's folder in the cache, its chunks of tokens, and the statistics of reading it."""

    name: str
    chunks: list[ChunkRecord]
    tally: Mapping[str, int]

    @classmethod
    def of(cls, record: PartitionRecord) -> CachedPartition:
        return cls(record["name"], record["chunks"], record["tally"])


@dataclass(frozen=True)
class CachedFile:
    """A small file's tokens: its partition's chunks, its first line in them, and its record."""

    chunks: list[ChunkRecord]
    first_line: int
    record: dict[str, Any]


@dataclass(frozen=True)
class TokenCache:
    """The records of the cached partitions that were read and tokenised in one way."""

    records: Sequence[PartitionRecord]

    @classmethod
    def read(
        cls, engine: Engine, root: Location, settings: str, except_for: Collection[str] = ()
    ) -> TokenCache:
        """Have the workers find and check a model's partitions with these settings."""
        names = [name for name in _entries_in(root) if name not in except_for]
        return cls(list(valid_entries(engine, root, settings, names).values()))

    def reusable_partitions(
        self, files: Sequence[SourceFile], partition_size: int
    ) -> dict[int, list[CachedPartition]]:
        """Return, by their positions, the files that need no reading, with their partitions.

        A group of small files is reused if the same files still follow one another. It stands at
        the position of its first file, and the others have an empty list.
        """
        keys = [file.key for file in files]
        large_files = self._large_files()
        groups = self._groups_by_first_file(partition_size)
        reusable: dict[int, list[CachedPartition]] = {}
        for position, key in enumerate(keys):
            if position in reusable:
                continue
            if key in large_files:
                reusable[position] = large_files[key]
                continue
            for record in groups.get(key, ()):
                group_keys = [file["key"] for file in record["files"]]
                stop = position + len(group_keys)
                if keys[position:stop] == group_keys:
                    reusable[position] = [CachedPartition.of(record)]
                    reusable.update({later: [] for later in range(position + 1, stop)})
                    break
        return reusable

    def small_files(self) -> dict[str, CachedFile]:
        """Return where each small file's tokens are, by its key, for copying into a new group."""
        found = {}
        for record in self.records:
            first_line = 0
            for file in record.get("files", ()):
                found[file["key"]] = CachedFile(record["chunks"], first_line, file)
                first_line += file["lines"]
        return found

    def _large_files(self) -> dict[str, list[CachedPartition]]:
        """Return the partitions of each large file, by its key, if none of them is missing."""
        # Runs with other partition sizes may have cut one file in several ways.
        cuts: dict[tuple[str, int], dict[int, PartitionRecord]] = defaultdict(dict)
        for record in self.records:
            if "stretch" in record:
                origin = record["stretch"]
                cuts[origin["file"], origin["size"]][origin["number"]] = record
        complete = {}
        for (key, _), records in cuts.items():
            if 0 in records and len(records) == records[0]["stretch"]["total"]:
                complete[key] = [CachedPartition.of(records[number]) for number in sorted(records)]
        return complete

    def _groups_by_first_file(self, partition_size: int) -> dict[str, list[PartitionRecord]]:
        """Return the groups of small files that are full enough to keep."""
        groups = defaultdict(list)
        for record in self.records:
            tokens = sum(chunk["length"] for chunk in record["chunks"])
            is_full_enough = tokens * TEXT_BYTES_PER_TOKEN > _LEAST_FILLED * partition_size
            if "files" in record and is_full_enough:
                groups[record["files"][0]["key"]].append(record)
        return groups


def valid_entries(
    engine: Engine, root: Location, settings: str, names: Sequence[str] | None = None
) -> dict[str, PartitionRecord]:
    """Return by their names the records of the entries that have these settings and no damage.

    The workers check the entries with these `names`, by default all in the cache.
    """
    if names is None:
        names = _entries_in(root)
    shares = engine.map_batches("find-cached", partial(_valid_records, root, settings), names)
    return {name: record for share in shares for name, record in share.items()}


def _entries_in(root: Location) -> list[str]:
    return [name for name in (root / TOKEN_CACHE).children() if not name.startswith(METADATA)]


def _valid_records(
    root: Location, settings: str, names: Sequence[str]
) -> dict[str, PartitionRecord]:
    valid = {}
    for name in names:
        folder = root / TOKEN_CACHE / name
        record = read_attributes(folder)
        if not record or record["settings"] != settings:
            continue
        if damaged_among(folder, list(record["objects"])):
            (folder / METADATA).remove()  # Without its record, the entry is written again.
        else:
            valid[name] = record
    return valid
