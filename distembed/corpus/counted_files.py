"""Which files a model has counted, so that an update counts none of them twice.

The token cache's records know each file in three ways. Its *key* changes with its path, its size or
its time. Its *path* stays when it is edited, and its *content* when it is copied or touched.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

from distembed.corpus.reading import statistics
from distembed.runtime.engine import Engine
from distembed.store.damage import damage
from distembed.store.layout import METADATA, TOKEN_CACHE
from distembed.store.location import Location
from distembed.store.manifest import AnyStage
from distembed.store.metadata import read_attributes


@dataclass(frozen=True)
class CountedFile:
    """A file that a `corpus` stage has read. `lines` are its own among the stage's."""

    key: str
    path: str
    corpus: AnyStage
    lines: range
    tally: Counter[str]

    @property
    def content(self) -> tuple[int, int, int]:
        """What two files share if they have the same text."""
        return len(self.lines), self.tally[statistics.TEXT_BYTES], self.tally[statistics.CHECKSUM]


def counted_files(engine: Engine, corpora: Sequence[AnyStage]) -> list[CountedFile]:
    """Return the files of some `corpus` stages of one model, in the order of reading."""
    entries = [entry for corpus in corpora for entry in corpus.record["parts"]]
    read = partial(_read_records, corpora[0].root)
    records = chain.from_iterable(engine.map_batches("list-files", read, entries))
    files = []
    for corpus in corpora:
        files += _files_of(corpus, [next(records) for _ in corpus.record["parts"]])
    return files


def _read_records(root: Location, entries: Sequence[str]) -> list[dict[str, Any]]:
    records = []
    for entry in entries:
        record = read_attributes(root / TOKEN_CACHE / entry)
        if record is None:
            raise damage(root / TOKEN_CACHE / entry / METADATA, "is missing or damaged")
        records.append(record)
    return records


def _files_of(corpus: AnyStage, records: Sequence[Mapping[str, Any]]) -> list[CountedFile]:
    files: list[CountedFile] = []
    line = 0
    for piece in chain.from_iterable(map(_pieces_of_files, records)):
        stop = line + piece["lines"]
        tally = Counter(piece["tally"])
        if files and files[-1].key == piece["key"]:  # A further partition of a large file
            first = files[-1]
            files[-1] = replace(
                first, lines=range(first.lines.start, stop), tally=first.tally + tally
            )
        else:
            files.append(CountedFile(piece["key"], piece["path"], corpus, range(line, stop), tally))
        line = stop
    return files


def _pieces_of_files(record: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    """Yield a partition's small files, or its stretch of a large one. Given texts have neither."""
    yield from record.get("files", ())
    if "stretch" in record:
        lines = sum(chunk["length"] - chunk["tokens"] for chunk in record["chunks"])
        origin = record["stretch"]
        yield {
            "key": origin["file"],
            "path": origin["path"],
            "lines": lines,
            "tally": record["tally"],
        }
