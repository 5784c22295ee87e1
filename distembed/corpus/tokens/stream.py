"""The tokenised corpus: one stream of tokens, stored in consecutive chunks."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, islice, pairwise
from typing import Any

import numpy as np

from distembed.corpus.tokens.scanner import Tokens
from distembed.corpus.tokens.spellings import Spellings
from distembed.store.arrays import narrowed, read_array, write_arrays
from distembed.store.location import Location
from distembed.store.manifest import AnyStage, StoredStage

ChunkRecord = dict[str, Any]
_NEAR = 3


def write_chunk(root: Location, path: str, tokens: Tokens, **facts: int) -> list[ChunkRecord]:
    """Store tokens, and return the record of the chunk; no tokens make no chunk."""
    if not len(tokens.ids):
        return []
    counts, spellings = tokens.counts(), tokens.spellings
    line_ends = spellings.are_line_ends()
    record = {
        "path": path,
        "length": len(tokens.ids),
        "tokens": int(counts[~line_ends].sum()),
        "too_long": int(counts[spellings.lengths == 0].sum()),
        "spellings": len(spellings),
        "tail": _tail(tokens.ids, line_ends),
        **facts,
    }
    write_arrays(
        root / path,
        record,
        ids=narrowed(tokens.ids),
        letters=spellings.letters,
        lengths=narrowed(spellings.lengths),
        counts=narrowed(counts),
    )
    return [record]


def _tail(ids: np.ndarray, line_ends: np.ndarray) -> int:
    """Count the tokens after the last line end, which is seldom far back."""
    for reach in (1 << 12, len(ids)):
        if len(found := np.flatnonzero(line_ends[ids[-reach:][::-1]])):
            return int(found[0])
    return len(ids)


@dataclass(frozen=True)
class Chunk:
    """One stored chunk. It may start and end in the middle of a line."""

    location: Location
    length: int
    lines: int
    spelling_count: int
    tail: int

    @classmethod
    def of(cls, root: Location, record: ChunkRecord) -> Chunk:
        lines = record["length"] - record["tokens"]
        return cls(
            root / record["path"], record["length"], lines, record["spellings"], record["tail"]
        )

    @property
    def ends_line(self) -> bool:
        return not self.tail

    def spellings(self) -> Spellings:
        lengths = read_array(self.location / "lengths").astype(np.int32)
        return Spellings(read_array(self.location / "letters"), lengths)

    def counts(self) -> np.ndarray:
        return read_array(self.location / "counts")

    def tokens(self) -> Tokens:
        return Tokens(
            read_array(self.location / "ids").astype(np.uint32, copy=False), self.spellings()
        )


def chunks_of(corpus: AnyStage) -> list[Chunk]:
    return [Chunk.of(corpus.root, record) for record in corpus.record["chunks"]]


def batches(sizes: Sequence[int], limit: float) -> list[slice]:
    """Group consecutive items into the fewest batches of about equal size near `limit` or less."""
    ends = np.cumsum(sizes)
    count = int(np.ceil(ends[-1] / limit))
    cuts = np.searchsorted(ends - np.divide(sizes, 2), ends[-1] * np.arange(1, count) / count)
    edges = sorted({0, *cuts.tolist(), len(sizes)})
    return [slice(start, stop) for start, stop in pairwise(edges)]


@dataclass(frozen=True)
class Segment:
    """Consecutive chunks of a text, with the nearest of those over which their lines go on.

    `position` is the number of tokens before it, without line ends.
    """

    text: Location
    span: slice
    body: Sequence[Chunk]
    near: Mapping[int, Sequence[Chunk]]
    position: int

    @classmethod
    def of(cls, text: AnyStage, chunks: Sequence[Chunk], span: slice, position: int) -> Segment:
        near = {side: list(islice(_outwards(chunks, span, side), _NEAR)) for side in (-1, 1)}
        return cls(text.location, span, chunks[span], near, position)

    def outwards(self, side: int) -> Iterator[Chunk]:
        """Yield the chunks of the line that goes on to the left (-1) or right (1)."""
        yield from self.near[side]
        if len(self.near[side]) == _NEAR:  # Tasks stay small, though a line may be the whole text.
            chunks = chunks_of(StoredStage.open(self.text.parent, self.text.name))
            yield from islice(_outwards(chunks, self.span, side), _NEAR, None)

    def margin(self, side: int, length: int) -> tuple[Tokens, bool]:
        """Return up to `length` tokens of the line that goes on to the left (-1) or right (1).

        The flag says whether they reach the line's end, which is not among them.
        """
        parts: list[Tokens] = []
        for tokens in _within_line(self.outwards(side), side):
            parts.append(tokens.select(slice(-length, None) if side < 0 else slice(length)))
            if (length := length - len(parts[-1].ids)) == 0:
                break
        return Tokens.join(parts[::side]), length > 0


def segments_of(text: AnyStage, spans: Iterable[slice] | None = None) -> list[Segment]:
    """Return a segment for each span of chunks; by default, for each chunk."""
    chunks = chunks_of(text)
    spans = spans or (slice(at, at + 1) for at in range(len(chunks)))
    positions = chunk_positions(text)
    return [Segment.of(text, chunks, span, positions[span.start]) for span in spans]


def chunk_positions(text: AnyStage) -> list[int]:
    """Return the number of tokens before each chunk, without line ends."""
    return [0, *accumulate(record["tokens"] for record in text.record["chunks"])]


def _outwards(chunks: Sequence[Chunk], span: slice, side: int) -> Iterator[Chunk]:
    for at in range(span.start - 1, -1, -1) if side < 0 else range(span.stop, len(chunks)):
        if chunks[at if side < 0 else at - 1].ends_line:
            return
        yield chunks[at]
        if chunks[at].lines:
            return


def _within_line(chunks: Iterable[Chunk], side: int) -> Iterator[Tokens]:
    for chunk in chunks:
        tokens = chunk.tokens()
        if chunk.lines:
            inside = (
                slice(chunk.length - chunk.tail, None) if side < 0 else slice(tokens.line_ends()[0])
            )
            yield Tokens(tokens.ids[inside], tokens.spellings)
            return
        yield tokens
