"""The tokenised corpus: one stream of tokens, stored in consecutive chunks.

A chunk is a group of two arrays. `ids` has a number for each token, which is its entry in the
chunk's own table of spellings. `spellings` is that table. A chunk's record gives the shape and type
of both, so each is read with one request and without its metadata.

A `Segment` is the chunks that one task works on. Lines run on from chunk to chunk, so it also
reaches into its neighbours.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, islice, pairwise
from typing import Any, NamedTuple

import numpy as np

from distembed.corpus.tokens.scanner import Tokens
from distembed.corpus.tokens.spellings import Spellings
from distembed.store import upgrade
from distembed.store.arrays import plan_whole_array, write_arrays
from distembed.store.layout import FORMAT_VERSION
from distembed.store.location import Location
from distembed.store.manifest import AnyStage, StoredStage

# What `write_chunk` says of a chunk. A stage's record lists these under "chunks".
ChunkRecord = dict[str, Any]

# The two sides of a segment, as steps along the stream.
LEFT = -1
RIGHT = 1
# How many of the chunks on each side a segment carries with it. A line may be the whole text, and
# tasks must stay small, so the further ones are looked up when they are needed.
_NEAR_CHUNKS = 3
# The last line end of a chunk is nearly always among this many tokens from its end.
_USUAL_TAIL = 1 << 12
# The type of a stored table of spellings. Each item is a length, a count, or four bytes of letters.
_TABLE_TYPE = np.dtype("<u4")


# Chunks


@dataclass(frozen=True)
class Chunk:
    """One stored chunk. It may start and end in the middle of a line.

    Attributes
    ----------
    length
        The number of its tokens, with the line ends.
    lines
        The number of its line ends.
    spelling_count
        The number of entries in its table of spellings.
    tail
        The number of tokens after its last line end.
    letter_count
        The bytes of all its spellings, with their padding.
    format
        The storage format in which it was written.
    """

    location: Location
    length: int
    lines: int
    spelling_count: int
    tail: int
    letter_count: int
    format: int

    @classmethod
    def of(cls, root: Location, record: ChunkRecord) -> Chunk:
        return cls(
            location=root / record["path"],
            length=record["length"],
            lines=record["length"] - record["tokens"],
            spelling_count=record["spellings"],
            tail=record["tail"],
            letter_count=record["letters"],
            format=record["format"],
        )

    @property
    def ends_line(self) -> bool:
        return self.tail == 0

    def tokens(self) -> Tokens:
        """Read the chunk's tokens, with their spellings."""
        if self.format == 1:
            ids = upgrade.read_format_1_ids(self.location)
        else:
            id_type = _id_type(self.spelling_count)
            ids = plan_whole_array(self.location / "ids", (self.length,), id_type).read()
        return Tokens(ids.astype(np.uint32, copy=False), self.spellings())

    def spellings(self) -> Spellings:
        """Read the chunk's table of spellings."""
        table = self._read_table()
        return Spellings(table.letters, table.lengths)

    def counted_spellings(self) -> tuple[Spellings, np.ndarray]:
        """Read the spellings, and how often each occurs in the chunk."""
        table = self._read_table()
        return Spellings(table.letters, table.lengths), table.counts

    def _read_table(self) -> _SpellingTable:
        if self.format == 1:
            return _SpellingTable(*upgrade.read_format_1_spellings(self.location))
        shape = (_packed_length(self.spelling_count, self.letter_count),)
        packed = plan_whole_array(self.location / "spellings", shape, _TABLE_TYPE).read()
        return _SpellingTable.unpack(packed, self.spelling_count, self.letter_count)


ChunkReader = Callable[[Chunk], Tokens]


def write_chunk(root: Location, path: str, tokens: Tokens, **facts: int) -> list[ChunkRecord]:
    """Store tokens, and return a list with the chunk's record; no tokens make no chunk.

    `facts` are added to the record.
    """
    if len(tokens.ids) == 0:
        return []
    spellings = tokens.spellings
    counts = tokens.counts()
    is_line_end = spellings.are_line_ends()
    record = {
        "path": path,
        "format": FORMAT_VERSION,
        "length": len(tokens.ids),
        "tokens": int(counts[~is_line_end].sum()),
        "too_long": int(counts[spellings.lengths == 0].sum()),
        "spellings": len(spellings),
        "letters": len(spellings.letters),
        "tail": _tail_length(tokens.ids, is_line_end),
        **facts,
    }
    ids = tokens.ids.astype(_id_type(len(spellings)), copy=False)
    table = _SpellingTable(spellings.lengths, counts, spellings.letters)
    write_arrays(root / path, record, ids=ids, spellings=table.pack())
    return [record]


def chunks_of(corpus: AnyStage) -> list[Chunk]:
    """Return the chunks of a stage that holds text, in the order of the stream."""
    return [Chunk.of(corpus.root, record) for record in corpus.record["chunks"]]


def chunk_positions(text: AnyStage) -> list[int]:
    """Return the number of tokens before each chunk and after the last, without line ends."""
    token_counts = [record["tokens"] for record in text.record["chunks"]]
    return list(accumulate(token_counts, initial=0))


def _id_type(spelling_count: int) -> np.dtype[Any]:
    """Return the smallest unsigned type that can number so many spellings."""
    return np.min_scalar_type(spelling_count - 1)


def _tail_length(ids: np.ndarray, is_line_end: np.ndarray) -> int:
    """Count the tokens after the last line end. `is_line_end` has a flag for each spelling."""
    for reach in (_USUAL_TAIL, len(ids)):
        backwards = ids[-reach:][::-1]
        distances = np.flatnonzero(is_line_end[backwards])
        if len(distances) > 0:
            return int(distances[0])
    return len(ids)


class _SpellingTable(NamedTuple):
    """A chunk's spellings. They are stored as one array, since a request costs more than its bytes.

    Attributes
    ----------
    lengths, counts
        Shape (spellings,). Each spelling's bytes, and how often it occurs.
    letters
        The UTF-8 bytes of all the spellings, end to end.
    """

    lengths: np.ndarray
    counts: np.ndarray
    letters: np.ndarray

    def pack(self) -> np.ndarray:
        """Return the lengths, then the counts, then the letters."""
        size = len(self.lengths)
        packed = np.zeros(_packed_length(size, len(self.letters)), _TABLE_TYPE)
        packed[:size] = self.lengths
        packed[size : 2 * size] = self.counts
        packed[2 * size :].view(np.uint8)[: len(self.letters)] = self.letters
        return packed

    @classmethod
    def unpack(cls, packed: np.ndarray, spelling_count: int, letter_count: int) -> _SpellingTable:
        lengths, counts, letters = np.split(packed, [spelling_count, 2 * spelling_count])
        # Copies, so that whoever keeps one of the three does not keep all.
        return cls(
            lengths.astype(np.int32), counts.copy(), letters.view(np.uint8)[:letter_count].copy()
        )


def _packed_length(spelling_count: int, letter_count: int) -> int:
    items_of_letters = -(-letter_count // _TABLE_TYPE.itemsize)  # Rounded up.
    return 2 * spelling_count + items_of_letters


# Segments


@dataclass(frozen=True)
class Segment:
    """Consecutive chunks of a text, with the nearest of those over which their lines go on.

    A side is `LEFT` or `RIGHT`.

    Attributes
    ----------
    text
        The stage that lists all the chunks.
    span
        The numbers of the segment's own chunks among those.
    body
        Those chunks.
    near
        For each side, the first few chunks over which the line goes on, from the segment outwards.
    position
        The number of tokens before the segment, without line ends.
    """

    text: Location
    span: slice
    body: Sequence[Chunk]
    near: Mapping[int, Sequence[Chunk]]
    position: int

    @classmethod
    def of(cls, text: AnyStage, chunks: Sequence[Chunk], span: slice, position: int) -> Segment:
        near = {}
        for side in (LEFT, RIGHT):
            near[side] = list(islice(_chunks_of_line(chunks, span, side), _NEAR_CHUNKS))
        return cls(text.location, span, chunks[span], near, position)

    def outwards(self, side: int) -> Iterator[Chunk]:
        """Yield the chunks of the line that goes on to one side, the nearest first."""
        yield from self.near[side]
        if len(self.near[side]) == _NEAR_CHUNKS:  # There may be more.
            chunks = chunks_of(StoredStage.open(self.text.parent, self.text.name))
            yield from islice(_chunks_of_line(chunks, self.span, side), _NEAR_CHUNKS, None)

    def margin(
        self, side: int, length: int, read: ChunkReader = Chunk.tokens
    ) -> tuple[Tokens, bool]:
        """Return up to `length` tokens of the line that goes on to one side.

        The flag says whether they reach the line's end, which is not among them.
        """
        found: list[Tokens] = []
        wanted = length
        for chunk in self.outwards(side):
            tokens = _tokens_of_line(chunk, read(chunk), side)
            if side == LEFT:
                nearest = tokens.select(slice(-wanted, None))
                found.insert(0, nearest)
            else:
                nearest = tokens.select(slice(wanted))
                found.append(nearest)
            wanted -= len(nearest.ids)
            if wanted == 0:
                break
        return Tokens.join(found), wanted > 0


def segments_of(text: AnyStage, spans: Iterable[slice] | None = None) -> list[Segment]:
    """Return a segment for each span of chunks; by default, for each chunk."""
    chunks = chunks_of(text)
    if not spans:
        spans = [slice(index, index + 1) for index in range(len(chunks))]
    positions = chunk_positions(text)
    return [Segment.of(text, chunks, span, positions[span.start]) for span in spans]


def batches(sizes: Sequence[int], limit: float) -> list[slice]:
    """Group consecutive items into the fewest batches of about equal size near `limit` or less."""
    ends = np.cumsum(sizes)
    total = ends[-1]
    count = int(np.ceil(total / limit))
    # Cut the total into equal shares. An item goes to the share in which its middle lies.
    middles = ends - np.divide(sizes, 2)
    cuts = np.searchsorted(middles, total * np.arange(1, count) / count)
    edges = sorted({0, *cuts.tolist(), len(sizes)})
    return [slice(start, stop) for start, stop in pairwise(edges)]


def _chunks_of_line(chunks: Sequence[Chunk], span: slice, side: int) -> Iterator[Chunk]:
    """Yield the chunks beside a span, outwards, as far as the line at its edge goes on."""
    indices = range(span.start - 1, -1, -1) if side == LEFT else range(span.stop, len(chunks))
    for index in indices:
        before_boundary = chunks[index] if side == LEFT else chunks[index - 1]
        if before_boundary.ends_line:
            return
        yield chunks[index]
        if chunks[index].lines:  # The line ends within this chunk.
            return


def _tokens_of_line(chunk: Chunk, tokens: Tokens, side: int) -> Tokens:
    """Return a neighbouring chunk's tokens up to the line end that is nearest to the segment."""
    if not chunk.lines:
        return tokens
    if side == LEFT:
        ids = tokens.ids[chunk.length - chunk.tail :]
    else:
        ids = tokens.ids[: tokens.line_ends()[0]]
    return Tokens(ids, tokens.spellings)
