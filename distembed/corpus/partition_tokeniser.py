"""What one task of the `corpus` stage does: tokenise a partition, and store it in the cache."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import google_crc32c
import numpy as np

from distembed.corpus.events import Events, event_rows, row_lines
from distembed.corpus.formats.layout import Layout, ReadOptions
from distembed.corpus.reading import statistics
from distembed.corpus.reading.blocks import Block, Lines
from distembed.corpus.reading.partitions import Partition, SmallFilesPartition
from distembed.corpus.reading.segmented_text import marked_by_file, marked_by_start
from distembed.corpus.reading.whole_files import file_blocks
from distembed.corpus.token_cache import TEXT_BYTES_PER_TOKEN, CachedFile, CachedPartition
from distembed.corpus.tokens import segmenter
from distembed.corpus.tokens.items import Batch, TokeniserFunction, split_by_function
from distembed.corpus.tokens.scanner import Tokens, scan
from distembed.corpus.tokens.stream import Chunk, ChunkRecord, write_chunk
from distembed.corpus.tokens.tokeniser import Tokeniser
from distembed.errors import WorkerError
from distembed.store.inventory import objects_of_entry
from distembed.store.layout import TOKEN_CACHE
from distembed.store.location import Location
from distembed.store.manifest import fingerprint
from distembed.store.metadata import read_attributes, write_group
from distembed.version import installed_segmenter

# What is stored as a chunk: lines of tokens, which under --group-by are rows with their keys.
_Tokenised = Tokens | Events


@dataclass(frozen=True)
class PartitionTokeniser:
    """Tokenises partitions into the token cache of the model at `root`.

    A partition is stored under a digest of its files and the settings, so none is written twice.

    Attributes
    ----------
    settings
        A digest of the options that decide the tokens.
    user_function
        The user's tokeniser, if there is one. `tokeniser` then only normalises its tokens.
    reading
        How files are read. Its `size` is the bytes of text in a partition.
    """

    root: Location
    settings: str
    tokeniser: Tokeniser
    user_function: TokeniserFunction | None
    reading: ReadOptions

    def from_files(
        self, partition: Partition, cached_files: Mapping[str, CachedFile]
    ) -> CachedPartition:
        """Tokenise a group of small files, or a range of a large one.

        The tokens of the `cached_files`, which are known by their keys, are copied instead.
        """
        if isinstance(partition, SmallFilesPartition):
            return self._from_small_files(partition, cached_files)
        origin = {
            "file": partition.file.key,
            "path": partition.file.path_key,
            "size": self.reading.size,
            "number": partition.number,
            "total": partition.total,
        }
        tally: Counter[str] = Counter()
        contents = self._block_contents(partition.blocks(tally), tally)
        if self._marks_segmented_text:
            contents = marked_by_file(contents, partition.file, self.reading)
        return self._store(origin, self._scan_contents(contents), tally, stretch=origin)

    def from_texts(self, batches: Iterable[Batch], number: int) -> list[CachedPartition]:
        """Tokenise the partition of this number among texts that were given in memory."""
        tally: Counter[str] = Counter()
        return [self._store([number], self._scan_batches(batches, tally), tally)]

    @property
    def _marks_segmented_text(self) -> bool:
        """Under --group-by a file's rows are tokenised as they are read, so none is judged."""
        return self.tokeniser.rewrites and not self.reading.group_by

    def scan(self, text: bytes, is_split: bool = False, is_segmented: bool = False) -> Tokens:
        """Tokenise UTF-8 text, whose last line may go on in the next. See `Lines`."""
        if is_split:
            return scan(text, self.tokeniser, split=True)
        if self.user_function is None:
            self._require_same_segmenter(text)
            is_word = segmenter.could_be_word if is_segmented else None
            return scan(text, self.tokeniser, is_word=is_word)
        lines = text.decode().split("\n")
        tokens = scan(split_by_function(self.user_function, lines), self.tokeniser, split=True)
        # `split_by_function` has ended the last line too.
        return Tokens(tokens.ids[:-1], tokens.spellings)

    def _require_same_segmenter(self, text: bytes) -> None:
        """A worker with other dictionaries than the client's would give its text other words."""
        wanted = self.tokeniser.segmenter
        is_other_segmenter = wanted not in ("", installed_segmenter())
        if is_other_segmenter and segmenter.has_unspaced_script(text.decode()):
            raise WorkerError(f"It has {installed_segmenter()}. Install {wanted} there.")

    def _from_small_files(
        self, group: SmallFilesPartition, cached_files: Mapping[str, CachedFile]
    ) -> CachedPartition:
        tally: Counter[str] = Counter()
        file_records: list[dict[str, Any]] = []
        contents = self._file_contents(group, cached_files, file_records, tally)
        chunks = _merge_into_chunks(self._scan_contents(contents), self.reading.size)
        # This is all that decides how the partition is cut into chunks.
        identity = [[file.key for file in group.files], sorted(cached_files), self.reading.size]
        return self._store(identity, chunks, tally, files=file_records)

    def _store(
        self, identity: Any, chunks: Iterable[_Tokenised], tally: Counter[str], **origin: Any
    ) -> CachedPartition:
        """Write a partition's chunks and then its record, unless the cache has them already.

        `chunks` is lazy, so nothing is read for a cached partition. Going through it fills in
        `tally`, and `origin`, which tells later runs what files the tokens came from.
        """
        name = fingerprint(self.settings, identity)
        path = f"{TOKEN_CACHE}/{name}"
        record = read_attributes(self.root / path)
        if not record:
            chunk_records: list[ChunkRecord] = []
            for number, chunk in enumerate(chunks):
                if isinstance(chunk, Events):
                    chunk_records += chunk.write(self.root, f"{path}/{number}")
                else:
                    chunk_records += write_chunk(self.root, f"{path}/{number}", chunk)
            record = {
                "name": name,
                "settings": self.settings,
                "chunks": chunk_records,
                "tally": tally,
                **origin,
                "objects": objects_of_entry(self.root / path),
            }
            write_group(self.root / path, record)
        return CachedPartition.of(record)

    def _file_contents(
        self,
        group: SmallFilesPartition,
        cached_files: Mapping[str, CachedFile],
        file_records: list[dict[str, Any]],
        tally: Counter[str],
    ) -> Iterator[Lines | _Tokenised]:
        """Yield each file's cached tokens, or else its text, and note it in the records."""
        cache_reader = _CachedFileReader(self.root)
        for file in group.files:
            if file.key in cached_files:
                record = cached_files[file.key].record
                yield cache_reader.read(cached_files[file.key])
            else:
                file_tally: Counter[str] = Counter()
                lines = 0
                blocks = file_blocks(file, self.reading, file_tally)
                contents = self._block_contents(blocks, file_tally)
                if self._marks_segmented_text:
                    contents = marked_by_start(contents)
                for content in contents:
                    if isinstance(content, Events):
                        lines += len(content.groups.ids)
                    else:
                        lines += content.text.count(b"\n")
                    yield content
                record = {
                    "key": file.key,
                    "path": file.path_key,
                    "lines": lines,
                    "tally": file_tally,
                }
            file_records.append(record)
            tally.update(record["tally"])

    def _block_contents(self, blocks: Iterable[Block], tally: Counter[str]) -> Iterator[Any]:
        """Yield the blocks' `Lines`; or under --group-by their rows, tokenised as `Events`."""
        for block in blocks:
            if not self.reading.group_by:
                for lines in block.lines(tally):
                    self._tally_lines(lines, tally)
                    yield lines
                continue
            texts, groups, order = event_rows(block, tally)
            if texts:
                runs = list(row_lines(texts, block.layout))
                for lines in runs:
                    self._tally_lines(lines, tally)
                tokens = Tokens.merge([self.scan(lines.text, lines.is_split) for lines in runs])
                yield Events(tokens, groups, order)

    def _tally_lines(self, lines: Lines, tally: Counter[str]) -> None:
        """Count the lists of tokens, or the bytes that the tokeniser may split badly."""
        text = lines.text
        tally[statistics.CHECKSUM] += google_crc32c.value(text)  # An update knows copies by it.
        if lines.is_split:
            tally[statistics.TOKEN_LISTS] += text.count(b"\n")
            return
        tally[statistics.TEXT_BYTES] += len(text)
        keeps_clauses = not (self.tokeniser.rewrites or self.user_function or self.reading.items)
        if keeps_clauses and statistics.lacks_spaces(text):
            tally[statistics.UNSEGMENTED_BYTES] += len(text)
        if self.tokeniser.split == "words" and statistics.has_compounds(text):
            tally[statistics.COMPOUND_BYTES] += len(text)

    def _scan_contents(self, contents: Iterable[Any]) -> Iterator[_Tokenised]:
        """Tokenise each run of like lines together, and pass on what is tokenised already."""
        for kind, run in groupby(contents, _kind_of_lines):
            if kind is None:
                yield from run
                continue
            is_split, is_segmented = kind
            texts = (lines.text for lines in run)
            for text in _resize_texts(texts, self.reading.size, b"\0" if is_split else b" "):
                yield self.scan(text, is_split, is_segmented)

    def _scan_batches(self, batches: Iterable[Batch], tally: Counter[str]) -> Iterator[_Tokenised]:
        """Tokenise strings, each a document, and give ids to lists of tokens."""
        for batch in batches:
            tally[statistics.DOCUMENTS] += len(batch.texts)
            if batch.split:
                tally[statistics.TOKEN_LISTS] += len(batch.texts)
                yield scan(batch.lines(), self.tokeniser, split=True)
            else:
                runs = self._scan_contents(self._document_lines(batch.texts, tally))
                yield from _merge_into_chunks(runs, self.reading.size)

    def _document_lines(self, documents: list[str], tally: Counter[str]) -> Iterator[Lines]:
        """Yield the lines of strings. Each is judged to be segmented or not, as a file is."""
        for is_segmented, run in groupby(documents, _is_segmented_document):
            for lines in self._block_contents([self._as_block(list(run))], tally):
                yield lines._replace(is_segmented=is_segmented)

    def _as_block(self, documents: list[str]) -> Block:
        """Make strings into a block of a plain text file, so that `--unit` applies to them."""
        layout = Layout("text", self.reading)
        ending = b"\n\n" if layout.joins_lines else b"\n"
        # Joining strings first would widen all of them to the widest letter that any has.
        encoded = [document.removesuffix("\n").encode(errors="replace") for document in documents]
        return Block(ending.join([*encoded, b""]), self.root, layout, 0, False)


class _CachedFileReader:
    """Reads a cached partition once for all the consecutive files that it holds."""

    def __init__(self, root: Location) -> None:
        self._root = root
        self._chunks: list[ChunkRecord] = []
        self._content: _Tokenised = Tokens.join([])
        self._line_starts = np.zeros(1, np.int64)

    def read(self, file: CachedFile) -> _Tokenised:
        if file.chunks != self._chunks:
            self._load(file.chunks)
        lines = slice(file.first_line, file.first_line + file.record["lines"])
        tokens = slice(self._line_starts[lines.start], self._line_starts[lines.stop])
        if isinstance(self._content, Events):
            return self._content.select(lines, tokens)
        return self._content.select(tokens)

    def _load(self, chunks: list[ChunkRecord]) -> None:
        self._chunks = chunks
        if chunks and "groups" in chunks[0]:
            self._content = Events.merge([Events.read(self._root, chunk) for chunk in chunks])
        else:
            self._content = Tokens.join([Chunk.of(self._root, chunk).tokens() for chunk in chunks])
        self._line_starts = np.append(0, _tokens_in(self._content).line_ends() + 1)


def _is_segmented_document(document: str) -> bool:
    if document.isascii():
        return False
    return segmenter.is_segmented(document[: segmenter.SAMPLE_BYTES].encode(errors="replace"))


def _kind_of_lines(content: Lines | _Tokenised) -> tuple[bool, bool] | None:
    """Return what decides how lines are tokenised, or None if they are already."""
    if isinstance(content, Lines):
        return content.is_split, content.is_segmented
    return None


def _tokens_in(content: _Tokenised) -> Tokens:
    return content.tokens if isinstance(content, Events) else content


def _resize_texts(texts: Iterable[bytes], size: int, separator: bytes) -> Iterator[bytes]:
    """Yield the same text in lengths of about `size` bytes.

    Small texts are joined, because each chunk has its own table of spellings. A text of over
    twice the size is cut at the separator of its tokens, to bound the memory that tokenising takes.
    """
    batch: list[bytes] = []
    batch_bytes = 0
    for text in texts:
        start = 0
        while len(text) - start > 2 * size:
            space = text.find(separator, start + size)
            if space < 0:
                break
            yield b"".join([*batch, text[start : space + 1]])
            batch = []
            batch_bytes = 0
            start = space + 1
        batch.append(text[start:])
        batch_bytes += len(text) - start
        if batch_bytes >= size:
            yield b"".join(batch)
            batch = []
            batch_bytes = 0
    if batch_bytes:
        yield b"".join(batch)


def _merge_into_chunks(runs: Iterable[_Tokenised], size: int) -> Iterator[_Tokenised]:
    """Merge consecutive runs of tokens, until each stands for half of `size` bytes of text."""
    batch: list[Any] = []
    batch_tokens = 0
    for run in runs:
        length = len(_tokens_in(run).ids)
        if not length:
            continue
        batch.append(run)
        batch_tokens += length
        if batch_tokens * TEXT_BYTES_PER_TOKEN >= size // 2:
            yield type(run).merge(batch)
            batch = []
            batch_tokens = 0
    if batch:
        yield type(batch[0]).merge(batch)
