"""The `corpus` stage of an index: bringing its segments and its catalogue in line with the files.

1. A file that has not changed keeps its part of the catalogue, and is not opened.
2. Other files are read. Only the texts that no segment holds yet are analysed, into new segments.
3. A segment with texts that have left the corpus is copied without them. Small ones are joined.
"""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
from dask.delayed import Delayed

from distembed.config import FileOptions, IndexOptions
from distembed.corpus.files.source_file import SourceFile
from distembed.corpus.files.sources import Files
from distembed.corpus.formats.fields import BEIR_ID
from distembed.corpus.formats.layout import ReadOptions
from distembed.corpus.reading import statistics
from distembed.corpus.reading.blocks import Block
from distembed.corpus.reading.partitions import Partition, SmallFilesPartition
from distembed.corpus.reading.whole_files import file_blocks
from distembed.corpus.tokenisation import cut_files, record_limit
from distembed.corpus.tokens.terms import Analyser, stemmer_version
from distembed.errors import DamagedModelError, InputError
from distembed.kernels.spans import PADDING, hash_spans
from distembed.model.retrieval.catalogue import Catalogue, CataloguedFile, Member, line_offsets
from distembed.model.retrieval.term_scores import find_sorted
from distembed.runtime.graphs import task, tasks
from distembed.runtime.memory import MB, MemoryNeed
from distembed.runtime.stage import Stage, StageCost, StageRecord
from distembed.runtime.stage_context import StageContext
from distembed.sentences.indexing.analysis import SegmentSummary, SegmentWriter
from distembed.sentences.indexing.segment_upkeep import (
    plan_copies,
    stored_segments,
    write_summaries,
)
from distembed.store.layout import TOKEN_CACHE
from distembed.store.location import Location
from distembed.store.manifest import AnyStage, fingerprint
from distembed.store.metadata import write_group

# The bytes of text that a task reads, and that a segment holds. It is no option, since it decides
# where a very long file is cut into passages.
SEGMENT_BYTES = 4 << 20
# Raised when the same text would give other segments.
_REVISION = 1
# The memory that analysing takes for each byte of text.
_MEMORY_PER_BYTE = 25
# The client holds the catalogue, a few times over. A row is taken to stand for this much text.
_MEMORY_PER_ROW = 100
_BYTES_PER_ROW = 200
# The key under which a file's tally counts its blocks in BEIR's layout.
_BEIR_BLOCKS = "blocks with BEIR's ids"


class CorpusRecord(StageRecord):
    """What an index holds.

    Attributes
    ----------
    documents, rows, size
        The number of documents, of the catalogue's rows, and of the bytes of their text.
    added, removed
        The bytes of text that came, and that went, since the index before.
    analysis, reading
        The fingerprints of the `Collection`.
    is_beir
        Whether the documents have BEIR's ids, so that a query may not find itself.
    account
        The statistics of reading.
    parts
        The names of the segments.
    """

    documents: int
    rows: int
    size: int
    added: int
    removed: int
    analysis: str
    reading: str
    is_beir: bool
    account: dict[str, Any]
    parts: list[str]


@dataclass(frozen=True)
class Collection:
    """The files to index, with the names that hits show, and how they are read and analysed."""

    files: Files
    names: Sequence[str]
    options: IndexOptions
    analyser: Analyser

    @property
    def analysis(self) -> str:
        """The fingerprint of all that turns a text into terms."""
        return fingerprint(asdict(self.analyser), stemmer_version(), _REVISION)

    @property
    def reading(self) -> str:
        """The same, together with all that turns files into texts."""
        return fingerprint(self.analysis, self.options.subset(*FileOptions.names(), "id_field"))


def shown_names(files: Files, corpus: Sequence[Location]) -> list[str]:
    """Return each file's path from the folder that holds all that the user named."""
    paths = [file.location.url.replace(os.sep, "/") for file in files]
    named = [place.url.replace(os.sep, "/") + "/" for place in corpus]
    # Paths may be URLs, which `commonpath` would garble.
    common_start = os.path.commonprefix([*named, *paths])  # noqa: RUF071
    folder_length = common_start.rfind("/") + 1
    names = []
    for path in paths:
        name = path[folder_length:]
        if path.startswith("http"):
            # An address on the web may end in a signature, which is nothing to show or to store.
            name = name.partition("?")[0]
        names.append(name)
    return names


def corpus_stage(
    collection: Collection, previous: AnyStage | None = None, checks_all: bool = False
) -> Stage[CorpusRecord]:
    """Declare the stage. `previous` is the same stage of the index that is there, if any.

    Its segments are only read through for damage if `checks_all`.
    """
    keys = [file.key for file in collection.files]
    rows = sum(file.size for file in collection.files) // _BYTES_PER_ROW
    need = MemoryNeed(16 * MB + _MEMORY_PER_BYTE * SEGMENT_BYTES, resident=_MEMORY_PER_ROW * rows)
    return Stage(
        "corpus",
        CorpusRecord,
        inputs=(),
        settings=[collection.reading, keys, collection.names],
        graph=partial(_graph, collection, previous, checks_all),
        cost=lambda _: StageCost(need),
    )


def _graph(
    collection: Collection, previous: AnyStage | None, checks_all: bool, ctx: StageContext
) -> Delayed:
    root = ctx.location.parent
    write_group(root / TOKEN_CACHE)
    writer = SegmentWriter(root, collection.analysis, collection.analyser)
    segments = stored_segments(ctx.engine, writer, previous, checks_all)
    stored_hashes = _all_hashes(segments)

    old = _old_catalogue(previous)
    parts = {}
    if old and previous and previous.record["reading"] == collection.reading:
        parts = _whole_files(old, stored_hashes)
    unread = [file for file in collection.files if file.key not in parts]
    new_parts, new_segments = _read_files(ctx, collection.options, writer, unread, stored_hashes)
    catalogue = _in_corpus_order(collection, parts | new_parts)

    account = _checked_statistics(collection, catalogue)
    wanted_hashes = np.sort(catalogue.hashes)
    unwanted_hashes = _missing_from(wanted_hashes, stored_hashes)
    kept, copies = plan_copies([*segments, *new_segments], unwanted_hashes, SEGMENT_BYTES)
    copied = tasks("copy-segment", writer.from_segments, zip(copies))
    catalogue.write(ctx.location)
    documents = len(catalogue.first_rows())
    old_hashes = np.sort(old.hashes) if old else np.empty(0, np.uint64)
    record = {
        "summary": statistics.counted(documents, "document"),
        "documents": documents,
        "rows": len(catalogue.hashes),
        "size": int(catalogue.sizes.sum()),
        "added": _unshared_size(catalogue, old_hashes),
        "removed": _unshared_size(old, wanted_hashes) if old else 0,
        "analysis": collection.analysis,
        "reading": collection.reading,
        "is_beir": any(_BEIR_BLOCKS in file["tally"] for file in catalogue.files),
        "account": {**account, "documents": documents},
    }
    return task("corpus-record", _with_segments, ctx.location, record, kept, copied)


def _with_segments(
    place: Location,
    record: Mapping[str, Any],
    kept: list[SegmentSummary],
    copied: list[SegmentSummary],
) -> dict[str, Any]:
    segments = kept + copied
    write_summaries(place, segments)
    return {**record, "parts": [segment.name for segment in segments]}


# What is there already


def _all_hashes(segments: Sequence[SegmentSummary]) -> np.ndarray:
    hashes = [np.empty(0, np.uint64), *(segment.hashes for segment in segments)]
    return np.sort(np.concatenate(hashes))


def _old_catalogue(previous: AnyStage | None) -> Catalogue | None:
    try:
        return Catalogue.read(previous.location) if previous else None
    except DamagedModelError:
        return None


def _whole_files(catalogue: Catalogue, stored_hashes: np.ndarray) -> dict[str, Catalogue]:
    """Return each file's part of a catalogue by its key, unless some of its text was lost."""
    lost_hashes = _missing_from(stored_hashes, np.sort(catalogue.hashes))
    parts = {}
    for part in catalogue.by_file():
        _, is_lost = find_sorted(lost_hashes, part.hashes)
        if not is_lost.any():
            parts[part.files[0]["key"]] = part
    return parts


def _unshared_size(catalogue: Catalogue, other_hashes: np.ndarray) -> int:
    """Return the bytes of a catalogue's texts whose hashes are not among some sorted others."""
    unshared_hashes = _missing_from(other_hashes, np.sort(catalogue.hashes))
    _, is_unshared = find_sorted(unshared_hashes, catalogue.hashes)
    return int(catalogue.sizes[is_unshared].sum())


def _missing_from(table: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    """Return the hashes that a table lacks. Both are sorted, which makes the search fast."""
    _, is_there = find_sorted(table, hashes)
    return hashes[~is_there]


# Reading


def _read_files(
    ctx: StageContext,
    options: IndexOptions,
    writer: SegmentWriter,
    files: Sequence[SourceFile],
    stored_hashes: np.ndarray,
) -> tuple[dict[str, Catalogue], list[SegmentSummary]]:
    """Return each file's part of the catalogue by its key, and the segments of the new texts."""
    ctx.engine.require_visible(file.location for file in files)
    reading = ReadOptions.of(
        options,
        SEGMENT_BYTES,
        id_field=options.id_field,
        whole_rows=True,
        names_rows=True,
        limit=record_limit(ctx, _MEMORY_PER_BYTE),
    )
    partitions = cut_files(ctx, files, reading)
    known = task("stored-hashes", np.asarray, stored_hashes)
    arguments = [(known, partition) for partition in partitions]
    results = ctx.compute(*tasks("read-documents", partial(_read_partition, writer), arguments))

    fragments = [fragment for task_fragments, _ in results for fragment in task_fragments]
    by_key = groupby(fragments, lambda fragment: fragment.files[0]["key"])
    parts = {key: _of_one_file(list(file_fragments)) for key, file_fragments in by_key}
    return parts, [segment for _, segments in results for segment in segments]


def _read_partition(
    writer: SegmentWriter, stored_hashes: np.ndarray, partition: Partition
) -> tuple[list[Catalogue], list[SegmentSummary]]:
    """Return a catalogue for each block and for each file's tally, and the new segments."""
    fragments = []
    new_texts = _NewTexts(writer, stored_hashes)
    for file, blocks, tally in _files_of(partition):
        for block in blocks:
            lines, ids, is_one_document = _rows_of(block, tally)
            offsets = line_offsets(lines)
            sizes = np.diff(offsets) - 1
            hashes = _hash_lines(lines, offsets[:-1], sizes)
            new_texts.add(lines, offsets, hashes)

            name = block.location.url.removeprefix(file.location.url).replace(os.sep, "/")
            member = Member(name=name, rows=len(hashes), is_one_document=is_one_document)
            entry = CataloguedFile(name="", key=file.key, members=[member], tally={})
            fragments.append(Catalogue([entry], hashes, sizes.astype(np.uint64), ids))
        entry = CataloguedFile(name="", key=file.key, members=[], tally=dict(+tally))
        fragments.append(Catalogue([entry], np.empty(0, np.uint64), np.empty(0, np.uint64), b""))
    new_texts.flush()
    return fragments, new_texts.segments


def _hash_lines(lines: bytes, starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    padded = np.frombuffer(lines + bytes(PADDING), np.uint8)
    return hash_spans(padded, starts, sizes)


def _files_of(partition: Partition) -> Iterator[tuple[SourceFile, Iterator[Block], Counter[str]]]:
    """Yield each of a partition's files, its blocks, and the tally that reading those fills."""
    if isinstance(partition, SmallFilesPartition):
        for file in partition.files:
            tally: Counter[str] = Counter()
            yield file, file_blocks(file, partition.reading, tally), tally
    else:
        tally = Counter()
        yield partition.file, partition.blocks(tally), tally


def _rows_of(block: Block, tally: Counter[str]) -> tuple[bytes, bytes, bool]:
    """Return a line for each row, a line for each row's id, and whether its file is one text."""
    texts = []
    ids = []
    for rows in block.rows(tally):
        texts.append(rows.text.replace(b"\0", b" "))
        if rows.ids is None:
            ids.append(b"\n" * rows.text.count(b"\n"))
        else:
            ids += [_id_line(given) for given in rows.ids]
    lines = b"".join(texts)

    if block.layout.id_field == BEIR_ID:
        tally[_BEIR_BLOCKS] += 1
    if block.layout.format == "text" and lines and not block.layout.reading.unit:
        return lines[:-1].replace(b"\n", b" ") + b"\n", b"\n", True
    return lines, b"".join(ids), False


def _id_line(given: Any) -> bytes:
    if given is None or given == "":
        return b"\n"
    # An id may be of any type that Parquet has, such as a date.
    return json.dumps(given, default=str).encode() + b"\n"


class _NewTexts:
    """Gathers the texts that are not stored yet, and writes them as segments."""

    def __init__(self, writer: SegmentWriter, stored_hashes: np.ndarray) -> None:
        self.segments: list[SegmentSummary] = []
        self._writer = writer
        self._stored_hashes = stored_hashes
        self._texts: dict[int, bytes] = {}
        self._size = 0

    def add(self, lines: bytes, offsets: np.ndarray, hashes: np.ndarray) -> None:
        _, is_stored = find_sorted(self._stored_hashes, hashes)
        for row in np.flatnonzero(~is_stored).tolist():
            text = lines[offsets[row] : offsets[row + 1] - 1]
            self._texts[int(hashes[row])] = text
            self._size += len(text) + 1
        if self._size >= SEGMENT_BYTES:
            self.flush()

    def flush(self) -> None:
        if self._texts:
            hashes = np.array(list(self._texts), np.uint64)
            self.segments.append(self._writer.from_documents(hashes, list(self._texts.values())))
        self._texts = {}
        self._size = 0


# Putting the catalogue together


def _of_one_file(fragments: Sequence[Catalogue]) -> Catalogue:
    """Join what the tasks found of a file. A member may have been read in several blocks."""
    joined = Catalogue.join(fragments)
    tally: Counter[str] = Counter()
    for entry in joined.files:
        tally.update(entry["tally"])
    members: list[Member] = []
    for member in (member for entry in joined.files for member in entry["members"]):
        if members and members[-1]["name"] == member["name"]:
            members[-1]["rows"] += member["rows"]
        elif member["rows"]:
            members.append(member)
    file = CataloguedFile(name="", key=joined.files[0]["key"], members=members, tally=dict(tally))
    return Catalogue([file], joined.hashes, joined.sizes, joined.given_ids)


def _in_corpus_order(collection: Collection, parts: Mapping[str, Catalogue]) -> Catalogue:
    catalogue = Catalogue.join([parts[file.key] for file in collection.files])
    for entry, name in zip(catalogue.files, collection.names, strict=True):
        entry["name"] = name
    return catalogue


def _checked_statistics(collection: Collection, catalogue: Catalogue) -> dict[str, Any]:
    """Return the statistics of reading, or refuse a corpus without text."""
    tally = Counter(collection.files.left_out)
    for file in catalogue.files:
        tally.update(file["tally"])
    account = statistics.summarise(tally)
    statistics.check_text_field_used(account, collection.options.text_field)
    if not catalogue.sizes.any():
        raise InputError(
            f"The corpus holds no text. {statistics.describe(account)} Check its paths and "
            "--text-field."
        )
    return account
