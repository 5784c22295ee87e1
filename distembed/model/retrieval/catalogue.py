"""The catalogue: an index's documents in the order of its corpus, with their ids.

It has a row for each record or unit of text, which names that text by its hash. A plain file
that is one document has a row for each of its blocks.
"""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypedDict

import numpy as np

from distembed.store.arrays import read_array, write_array
from distembed.store.location import Location


class Member(TypedDict):
    """A file's own text, whose `name` is empty, or else a member of an archive."""

    name: str
    rows: int
    is_one_document: bool


class CataloguedFile(TypedDict):
    """A file's name as hits show it, its fingerprint, and the statistics of reading it."""

    name: str
    key: str
    members: list[Member]
    tally: dict[str, int]


@dataclass(frozen=True)
class Catalogue:
    """The rows of some files.

    Attributes
    ----------
    hashes, sizes
        The hash of each row's text, and its bytes; uint64, shape (rows,).
    given_ids
        A line for each row, with its id as JSON. It is empty if the file gives none.
    """

    files: list[CataloguedFile]
    hashes: np.ndarray
    sizes: np.ndarray
    given_ids: bytes

    @classmethod
    def read(cls, stage: Location) -> Catalogue:
        hashes, sizes = read_array(stage / "rows")
        files = json.loads(read_array(stage / "files").tobytes())
        return cls(files, hashes, sizes, read_array(stage / "ids").tobytes())

    @classmethod
    def join(cls, parts: Sequence[Catalogue]) -> Catalogue:
        """Put catalogues end to end."""
        return cls(
            [file for part in parts for file in part.files],
            np.concatenate([part.hashes for part in parts]),
            np.concatenate([part.sizes for part in parts]),
            b"".join(part.given_ids for part in parts),
        )

    def write(self, stage: Location) -> None:
        write_array(stage / "rows", np.stack([self.hashes, self.sizes]))
        write_array(stage / "files", np.frombuffer(json.dumps(self.files).encode(), np.uint8))
        write_array(stage / "ids", np.frombuffer(self.given_ids, np.uint8))

    def __sizeof__(self) -> int:
        """Dask asks this of a task's result, to know when to spill."""
        return 2 * self.hashes.nbytes + len(self.given_ids) + 1000 * len(self.files)

    def by_file(self) -> Iterator[Catalogue]:
        """Yield each file's part of the catalogue."""
        start = 0
        for file in self.files:
            stop = start + sum(member["rows"] for member in file["members"])
            ids = self.given_ids[self._id_offsets[start] : self._id_offsets[stop]]
            yield Catalogue([file], self.hashes[start:stop], self.sizes[start:stop], ids)
            start = stop

    def id_of(self, row: int) -> Any:
        """Return the id that the file gives. Or else its name, and the row's number if need be."""
        given = self.given_ids[self._id_offsets[row] : self._id_offsets[row + 1] - 1]
        if given:
            return json.loads(given)
        number = int(np.searchsorted(self._member_offsets, row, "right")) - 1
        name, member = self._members[number]
        if member["is_one_document"] or member["rows"] == 1:
            return name
        return f"{name}:{row - self._member_offsets[number] + 1}"

    def first_rows(self) -> np.ndarray:
        """Return the first row of each document."""
        starts_document = np.ones(len(self.hashes), bool)
        for start, (_, member) in zip(self._member_offsets, self._members, strict=False):
            if member["is_one_document"]:
                starts_document[start + 1 : start + member["rows"]] = False
        return np.flatnonzero(starts_document)

    @cached_property
    def _id_offsets(self) -> np.ndarray:
        return line_offsets(self.given_ids)

    @cached_property
    def _members(self) -> list[tuple[str, Member]]:
        """Each member, with its full name."""
        return [
            (file["name"] + member["name"], member)
            for file in self.files
            for member in file["members"]
        ]

    @cached_property
    def _member_offsets(self) -> np.ndarray:
        return np.cumsum([0, *(member["rows"] for _, member in self._members)])


def line_offsets(lines: bytes) -> np.ndarray:
    """Return where each line starts, and where the last one ends."""
    return np.append(0, np.flatnonzero(np.frombuffer(lines, np.uint8) == ord("\n")) + 1)
