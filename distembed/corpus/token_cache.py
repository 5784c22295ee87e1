"""Finding the tokens of unchanged files among the parts that earlier runs cached."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from distembed.corpus.files.source_file import SourceFile
from distembed.runtime.engine import Engine
from distembed.store.inventory import damaged_among
from distembed.store.location import Location
from distembed.store.manifest import TOKEN_CACHE
from distembed.store.metadata import METADATA, read_attributes

Part = dict[str, Any]
_BYTES_PER_TOKEN = 6
_LEAST_FILLED = 0.1  # Emptier parts are joined with their neighbours, as files trickle in.


@dataclass(frozen=True)
class Excerpt:
    """One small file's lines within a cached part, and the tally of reading it."""

    chunks: Sequence[dict[str, Any]]
    first_line: int
    file: dict[str, Any]


@dataclass(frozen=True)
class TokenCache:
    """The cached parts that were read and tokenised in one way."""

    parts: Sequence[Part]

    @classmethod
    def read(cls, engine: Engine, root: Location, settings: str) -> TokenCache:
        names = [name for name in (root / TOKEN_CACHE).children() if not name.startswith(METADATA)]
        found = engine.in_shares("find-cached", partial(_records, root, settings), names)
        return cls([part for share in found for part in share])

    def whole_parts(self, files: Sequence[SourceFile], size: int) -> dict[int, list[Part]]:
        """Return the parts to use as they are, each at the position of the first of its files."""
        keys = [file.key for file in files]
        cuts: dict[tuple[str, int], dict[int, Part]] = defaultdict(dict)
        groups: dict[str, list[Part]] = defaultdict(list)
        for part in self.parts:
            if stretch := part.get("stretch"):
                cuts[stretch["file"], stretch["size"]][stretch["number"]] = part
            elif sum(c["length"] for c in part["chunks"]) * _BYTES_PER_TOKEN > _LEAST_FILLED * size:
                groups[part["files"][0]["key"]].append(part)
        large = {
            key: [cut[number] for number in range(len(cut))]
            for (key, _), cut in cuts.items()
            if 0 in cut and len(cut) == cut[0]["stretch"]["total"]
        }
        known: dict[int, list[Part]] = {}
        for at, key in enumerate(keys):
            if key in large and at not in known:
                known[at] = large[key]
            for part in groups.get(key, ()):
                own = [file["key"] for file in part["files"]]
                if at not in known and keys[at : at + len(own)] == own:
                    known |= {at + n: [] if n else [part] for n in range(len(own))}
        return known

    def excerpts(self) -> dict[str, Excerpt]:
        found = {}
        for part in self.parts:
            first_line = 0
            for file in part.get("files", ()):
                found[file["key"]] = Excerpt(part["chunks"], first_line, file)
                first_line += file["lines"]
        return found


def _records(root: Location, settings: str, names: Sequence[str]) -> list[Part]:
    """Return the records of the parts that are whole, and strike off those that are not."""
    found = []
    for place in (root / TOKEN_CACHE / name for name in names):
        if (record := read_attributes(place)) and record["settings"] == settings:
            if damaged_among(place, list(record["objects"])):
                (place / METADATA).remove()
            else:
                found.append(record)
    return found
