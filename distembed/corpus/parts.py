"""Tokenising one partition into a cached part."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from distembed.corpus.formats.layout import Layout, Reading
from distembed.corpus.reading import statistics
from distembed.corpus.reading.blocks import Block
from distembed.corpus.reading.partitions import Partition, SmallFiles
from distembed.corpus.reading.whole_files import whole_file
from distembed.corpus.token_cache import Excerpt, Part
from distembed.corpus.tokens.items import Batch, call_tokeniser, packed
from distembed.corpus.tokens.scanner import Tokens, scan
from distembed.corpus.tokens.stream import Chunk, write_chunk
from distembed.corpus.tokens.tokeniser import Tokeniser
from distembed.store.location import Location
from distembed.store.manifest import TOKEN_CACHE, fingerprint
from distembed.store.metadata import read_attributes, write_group

_BYTES_PER_TOKEN = 6


@dataclass(frozen=True)
class PartWriter:
    """Writes parts under names that digest their files, so that none is written twice."""

    root: Location
    settings: str
    tokeniser: Tokeniser
    own_function: Callable[[str], Iterable[str]] | None
    reading: Reading

    def from_files(self, partition: Partition, excerpts: Mapping[str, Excerpt]) -> list[Part]:
        tally: Counter[str] = Counter()
        if not isinstance(partition, SmallFiles):
            facts = {"file": partition.file.key, "size": self.reading.size}
            facts |= {"number": partition.number, "total": partition.total}
            texts = (self._text(block, tally) for block in partition.blocks(tally))
            return [self._part(facts, self._scanned(texts), tally, stretch=facts)]
        files: list[dict[str, Any]] = []
        pieces = self._scanned(self._pieces(partition, excerpts, files, tally))
        # All that decides how the part is cut into chunks.
        keys = [[file.key for file in partition.files], sorted(excerpts), self.reading.size]
        return [self._part(keys, _joined_tokens(pieces, self.reading.size), tally, files=files)]

    def from_texts(self, batches: Iterable[Batch], number: int) -> list[Part]:
        tally: Counter[str] = Counter()
        return [self._part([number], self._scan_items(batches, tally), tally)]

    def _part(
        self, identity: Any, stretches: Iterable[Tokens], tally: Counter[str], **origin: Any
    ) -> Part:
        name = fingerprint(self.settings, identity)
        path = f"{TOKEN_CACHE}/{name}"
        if not (record := read_attributes(self.root / path)):
            chunks = [
                chunk
                for number, tokens in enumerate(stretches)
                for chunk in write_chunk(self.root, f"{path}/{number}", tokens)
            ]
            record = {"name": name, "settings": self.settings, "chunks": chunks, "tally": tally}
            written = (self.root / path).files().items()
            objects = {
                name: size
                for name, size in written
                if name.count("/") and not name.endswith(".partial")
            }
            write_group(self.root / path, record | origin | {"objects": objects})
        return {key: record[key] for key in ("name", "chunks", "tally")}

    def _pieces(
        self,
        group: SmallFiles,
        excerpts: Mapping[str, Excerpt],
        files: list[dict[str, Any]],
        tally: Counter[str],
    ) -> Iterator[bytes | Tokens]:
        """Yield each file's cached tokens, or else its text; note each in `files` and `tally`."""
        earlier = _ExcerptReader(self.root)
        for file in group.files:
            if file.key in excerpts:
                files.append(excerpts[file.key].file)
                yield earlier.read(excerpts[file.key])
            else:
                files.append({"key": file.key, "lines": 0, "tally": (own := Counter[str]())})
                for block in whole_file(file, self.reading, own):
                    yield (text := self._text(block, own))
                    files[-1]["lines"] += text.count(b"\n")
            tally.update(files[-1]["tally"])

    def _text(self, block: Block, tally: Counter[str]) -> bytes:
        text = block.text(tally)
        tally[statistics.TEXT_BYTES] += len(text)
        if not self.own_function and statistics.lacks_spaces(text):
            tally[statistics.UNSEGMENTED_BYTES] += len(text)
        if self.tokeniser.split == "words" and statistics.has_compounds(text):
            tally[statistics.COMPOUND_BYTES] += len(text)
        return text

    def _scanned(self, pieces: Iterable[bytes | Tokens]) -> Iterator[Tokens]:
        for kind, run in groupby(pieces, type):
            alike: Iterator[Any] = run
            yield from alike if kind is Tokens else map(self.scan, self._resized(alike))

    def _resized(self, texts: Iterable[bytes]) -> Iterator[bytes]:
        """Join small texts, since each chunk has a table of its own, and split a huge record."""
        batch: list[bytes] = []
        size, held = self.reading.size, 0
        for text in texts:
            start = 0
            while len(text) - start > 2 * size and (cut := text.find(b" ", start + size) + 1):
                yield b"".join([*batch, text[start:cut]])
                batch, held, start = [], 0, cut
            batch.append(text[start:])
            if (held := held + len(batch[-1])) >= size:
                yield b"".join(batch)
                batch, held = [], 0
        if held:
            yield b"".join(batch)

    def scan(self, text: bytes) -> Tokens:
        if self.own_function is None:
            return scan(text, self.tokeniser)
        lines = map(partial(call_tokeniser, self.own_function), text.decode().split("\n"))
        tokens = scan(Batch([*map(packed, lines)], True).lines(), self.tokeniser, split=True)
        return Tokens(tokens.ids[:-1], tokens.spellings)  # The last line is unfinished.

    def _scan_items(self, batches: Iterable[Batch], tally: Counter[str]) -> Iterator[Tokens]:
        """Tokenise strings, each a document, or number lists of tokens."""
        for batch in batches:
            tally[statistics.DOCUMENTS] += len(batch.texts)
            if batch.split:
                tally[statistics.TOKEN_LISTS] += len(batch.texts)
                yield scan(batch.lines(), self.tokeniser, split=True)
            else:
                layout = Layout("text", self.reading)
                end = "\n\n" if layout.joins_lines else "\n"
                content = "".join(text.removesuffix("\n") + end for text in batch.texts)
                block = Block(content.encode(errors="replace"), self.root, layout, 0, False)
                yield from map(self.scan, self._resized([self._text(block, tally)]))


class _ExcerptReader:
    """Reads an earlier part once for all the consecutive files that it holds."""

    def __init__(self, root: Location) -> None:
        self._root = root
        self._part: tuple[Any, Tokens, np.ndarray] | None = None

    def read(self, excerpt: Excerpt) -> Tokens:
        if self._part is None or self._part[0] != excerpt.chunks:
            tokens = Tokens.join([Chunk.of(self._root, c).tokens() for c in excerpt.chunks])
            self._part = excerpt.chunks, tokens, np.append(0, tokens.line_ends() + 1)
        _, tokens, starts = self._part
        first = excerpt.first_line
        return tokens.select(slice(starts[first], starts[first + excerpt.file["lines"]]))


def _joined_tokens(pieces: Iterable[Tokens], size: int) -> Iterator[Tokens]:
    batch: list[Tokens] = []
    held = 0
    for tokens in pieces:
        batch.append(tokens)
        if (held := held + len(tokens.ids)) * _BYTES_PER_TOKEN >= size // 2:
            yield Tokens.merge(batch)
            batch, held = [], 0
    if held:
        yield Tokens.merge(batch)
