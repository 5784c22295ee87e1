"""Grouping a model's words, the sentences that it embedded, or an index's documents."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any, TypedDict, Unpack

import numpy as np

from distembed.analysis import document_groups
from distembed.analysis.kmeans import (
    LABEL_CANDIDATES,
    assign,
    fit_centres,
    label_sentence_centres,
    label_word_centres,
    unit_rows,
)
from distembed.config import ClusterOptions, PoolingOptions, Workers, refuse_unknown
from distembed.config.keywords import ClusterKeywords
from distembed.errors import InputError
from distembed.model.exports.export import origin_of
from distembed.model.load import as_model
from distembed.model.model import Model
from distembed.model.pooling.hybrid import DEFAULT_WIDTH
from distembed.model.retrieval.index import Index
from distembed.runtime.connection import open_engine
from distembed.runtime.graphs import tasks
from distembed.runtime.memory import BYTES_PER_WORD, DASK_ML_BYTES, MB, MemoryNeed
from distembed.runtime.progress import StageProgress, progress_bars
from distembed.runtime.stage_context import StageContext
from distembed.sentences.embed import pooler_bytes
from distembed.sentences.embedded_files import EmbeddedFile, VectorReader, parquet_columns
from distembed.sentences.input_rows import fit_int64
from distembed.sentences.output_files import CHUNK_ROWS, labels_location, parquet_writer
from distembed.sentences.provenance import checked_pooling
from distembed.store.layout import METADATA
from distembed.store.location import Location, PathLike
from distembed.store.outputs import require_safe_output

# k-means starts from a sample of at least this many vectors, from at most this many chunks.
_SAMPLE_ROWS = 10_000
_SAMPLED_CHUNKS = 64
# The words that label groups of sentences come from this many rows, if their text was kept.
_LABELLING_ROWS = 2000
# This many chunks are assigned at a time. Their groups take 32 MB on the client.
_CHUNKS_PER_BATCH = 256


class Sentence(TypedDict):
    """An embedded sentence's row, and the id and text that were stored with it."""

    row: int
    labels: Mapping[str, Any]


class Group(TypedDict):
    """A group's number and size, its nearest frequent words, and its most central member."""

    group: int
    size: int
    words: list[str]
    member: str | Sentence


def cluster(
    model: Model | PathLike,
    embedded: PathLike | None = None,
    *,
    output: PathLike | None = None,
    storage_options: Mapping[str, Any] | None = None,
    progress: bool = True,
    **options: Unpack[ClusterKeywords],
) -> list[Group]:
    """Group unit vectors by k-means, out of core, and label each group by its nearest words.

    Parameters
    ----------
    model
        A model or an index, or its path.
    embedded
        An output of `embed` to group. By default a model's words are, or an index's documents.
    output
        A .parquet file for each `word`, `row` or `id`, in order, and its `group`. A zero vector's
        group is -1.
    storage_options, progress
        As for `build`.
    **options
        `groups`, `seed`, and `workers`, `memory` or `scheduler`.

    Returns
    -------
    list of dict
        For each `group` that has members: its `size`, its typical `words`, and its most central
        `member`: a word, or a text's `row` with its id and text in `labels`.

    Examples
    --------
    >>> groups = distembed.cluster("mine.zarr", groups=5)
    >>> len(groups), list(groups[0])
    (5, ['group', 'size', 'words', 'member'])
    """
    refuse_unknown(options, ClusterOptions.names() + Workers.names())
    chosen = ClusterOptions.pick(options)
    resources = Workers.pick(options)
    model = as_model(model, storage_options)
    source = None if embedded is None else Location.of(embedded, storage_options)
    target = None if output is None else Location.of(output, storage_options)
    if target is not None:
        _require_usable_output(source, target)
    if source is None and isinstance(model, Index):
        return _cluster_documents(model, chosen, resources, target, progress)
    items = _Words(model) if source is None else _Sentences(model, source)

    with ExitStack() as stack:
        engine = stack.enter_context(open_engine(resources))
        engine.require_visible([items.location])
        bar = StageProgress("cluster", stack.enter_context(progress_bars(progress)))
        ctx = StageContext(engine, bar, items.memory_need(chosen.groups), items.location)
        centres = _find_centres(ctx, items.readers, chosen)

        append = None
        if target is not None:
            append = stack.enter_context(_groups_writer(target, model, items.key_column))
        tally = _Tally(len(centres))
        for groups, closeness in _assign_chunks(ctx, centres, items.readers):
            if append is not None:
                append({**items.keys(tally.rows, tally.rows + len(groups)), "group": groups})
            tally.add(groups, closeness)
        bar.finish(f"{tally.rows:,} vectors in {len(tally.central_rows)} groups")

    labels = items.label(centres)
    filled_groups = sorted(tally.central_rows)
    members = items.describe([tally.central_rows[group] for group in filled_groups])
    return [
        Group(group=group, size=int(tally.sizes[group]), words=labels[group], member=member)
        for group, member in zip(filled_groups, members, strict=True)
    ]


def _cluster_documents(
    index: Index,
    options: ClusterOptions,
    resources: Workers,
    target: Location | None,
    progress: bool,
) -> list[Group]:
    with open_engine(resources) as engine, progress_bars(progress) as bars:
        root = index.internal.root
        engine.require_visible([root / METADATA])
        bar = StageProgress("cluster", bars)
        need = document_groups.memory_need(index, options.groups)
        ctx = StageContext(engine, bar, need, root)
        found = document_groups.group_documents(ctx, index, options)
        tally = _Tally(options.groups)
        tally.add(found.groups, found.closeness)
        bar.finish(f"{tally.rows:,} documents in {len(tally.central_rows)} groups")

    if target is not None:
        ids = [found.catalogue.id_of(row) for row in found.rows.tolist()]
        id_type = "int64"
        if not fit_int64(ids):
            id_type = "string"
            ids = [str(document_id) for document_id in ids]
        with _groups_writer(target, index, {"id": id_type}) as append:
            append({"id": ids, "group": found.groups})

    central = sorted(tally.central_rows.items())
    rows = [int(found.rows[document]) for _, document in central]
    texts = document_groups.first_passages(index, found.catalogue.hashes[rows].tolist())
    groups = []
    for (group, document), row, text in zip(central, rows, texts, strict=True):
        member = Sentence(row=document, labels={"id": found.catalogue.id_of(row), "text": text})
        size = int(tally.sizes[group])
        groups.append(Group(group=group, size=size, words=found.labels[group], member=member))
    return groups


class _Words:
    """A model's words, as the items to group."""

    def __init__(self, model: Model) -> None:
        array = model.internal.stored_vectors
        self._model = model
        self.location = array.location / METADATA
        self.readers = [partial(array.read_chunk, *index) for index in array.indices()]
        self.key_column = {"word": "string"}

    def memory_need(self, groups: int) -> MemoryNeed:
        model = self._model
        label_bytes = len(model) * BYTES_PER_WORD + 8 * model.dim * LABEL_CANDIDATES
        return _memory_need(CHUNK_ROWS, model.dim, groups, label_bytes)

    def keys(self, start: int, stop: int) -> dict[str, Any]:
        return {"word": self._model.words[start:stop]}

    def label(self, centres: np.ndarray) -> list[list[str]]:
        return label_word_centres(self._model, centres)

    def describe(self, rows: list[int]) -> list[str | Sentence]:
        return [self._model.words[row] for row in rows]


class _Sentences:
    """The rows of an output of `embed`, as the items to group. It has the members of `_Words`."""

    def __init__(self, model: Model, location: Location) -> None:
        self._model = model
        self._file = EmbeddedFile.open(location)
        self._pooling = _pooling_of(self._file, model)
        self.location = location
        self.readers = self._file.readers
        self.key_column = {"row": "int64"}

    def memory_need(self, groups: int) -> MemoryNeed:
        label_scores = groups * LABEL_CANDIDATES
        label_bytes = pooler_bytes(self._model, self._pooling) + 4 * label_scores
        return _memory_need(self._file.chunk_rows, self._file.width, groups, label_bytes)

    def keys(self, start: int, stop: int) -> dict[str, Any]:
        return {"row": np.arange(start, stop)}

    def label(self, centres: np.ndarray) -> list[list[str]]:
        return label_sentence_centres(self._model, centres, self._pooling, self._candidates())

    def _candidates(self) -> Mapping[str, int]:
        """Return the words that may label a group, with their counts.

        The rows' own words are best. Among the model's, a group about cards also gets "carbon".
        """
        step = math.ceil(self._file.rows / _LABELLING_ROWS)
        sample = self._file.read_labels(set(range(0, self._file.rows, step)))
        counts: Counter[str] = Counter()
        with suppress(InputError):  # The model's tokeniser may be a function that it lacks.
            for labels in sample.values():
                counts.update(self._model.tokenise(labels.get("text") or ""))
        if counts:
            return dict(counts.most_common(LABEL_CANDIDATES))
        words = self._model.internal.first_words(LABEL_CANDIDATES)
        return dict(zip(words, self._model.counts[: len(words)].tolist(), strict=True))

    def describe(self, rows: list[int]) -> list[str | Sentence]:
        labels = self._file.read_labels(set(rows))
        return [Sentence(row=row, labels=labels[row]) for row in rows]


class _Tally:
    """The size and the most central row of each group, over the chunks that were added so far."""

    def __init__(self, groups: int) -> None:
        self.rows = 0
        self.sizes = np.zeros(groups, np.int64)
        self.central_rows: dict[int, int] = {}
        self._best_closeness = np.full(groups, -np.inf)

    def add(self, groups: np.ndarray, closeness: np.ndarray) -> None:
        """Count the next chunk. Of rows that are equally central, the first one stays."""
        assigned = groups[groups >= 0]
        self.sizes += np.bincount(assigned, minlength=len(self.sizes))
        for group in np.unique(assigned).tolist():
            position = int(np.where(groups == group, closeness, -np.inf).argmax())
            if closeness[position] > self._best_closeness[group]:
                self._best_closeness[group] = closeness[position]
                self.central_rows[group] = self.rows + position
        self.rows += len(groups)


def _pooling_of(sentences: EmbeddedFile, model: Model) -> PoolingOptions:
    """Return how the rows were pooled. Without a record, only their width can tell."""
    looks_hybrid = not sentences.record and sentences.width == DEFAULT_WIDTH > model.dim
    pooling = checked_pooling(sentences, model, {"pooling": "hybrid"} if looks_hybrid else {})
    width = model.dim
    if pooling.pooling == "hybrid":
        width = max(pooling.width or DEFAULT_WIDTH, model.dim)
    if not sentences.rows or sentences.width != width:
        raise InputError(f"{sentences.place} has no vectors of {width} dimensions. Embed it again.")
    return pooling


def _find_centres(
    ctx: StageContext, readers: Sequence[VectorReader], options: ClusterOptions
) -> np.ndarray:
    """Count each chunk's vectors and sample some of them, and then run k-means."""
    stride = math.ceil(len(readers) / _SAMPLED_CHUNKS)
    rows_per_chunk = math.ceil(_sample_size(options.groups) * stride / len(readers))
    arguments = []
    for index, read in enumerate(readers):
        is_sampled = index % stride == 0
        arguments.append((options.seed, read, rows_per_chunk if is_sampled else 0))
    results = ctx.compute(*tasks("sample-vectors", _count_and_sample, arguments))

    sizes, samples = zip(*results, strict=True)
    chunks = list(zip(readers, sizes, strict=True))
    sample = np.concatenate(samples)
    return fit_centres(chunks, sample, options.groups, options.seed, ctx.engine.scheduler)


def _sample_size(groups: int) -> int:
    return max(_SAMPLE_ROWS, 2 * groups)


def _count_and_sample(seed: int, read: VectorReader, count: int) -> tuple[int, np.ndarray]:
    """Return the number of a chunk's non-zero rows, and `count` of them at unit length."""
    units = unit_rows(read)
    chosen = np.random.default_rng(seed).permutation(len(units))[:count]
    return len(units), units[chosen]


def _assign_chunks(
    ctx: StageContext, centres: np.ndarray, readers: Sequence[VectorReader]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield what `assign` returns for each chunk, in order."""
    for start in range(0, len(readers), _CHUNKS_PER_BATCH):
        arguments = [(read,) for read in readers[start : start + _CHUNKS_PER_BATCH]]
        yield from ctx.compute(*tasks("assign-groups", partial(_assign_chunk, centres), arguments))


def _assign_chunk(centres: np.ndarray, read: VectorReader) -> tuple[np.ndarray, np.ndarray]:
    return assign(read(), centres)


def _memory_need(chunk_rows: int, width: int, groups: int, label_bytes: int) -> MemoryNeed:
    """A task holds a few copies of a chunk. The client holds a sample, and labels the groups."""
    sample_bytes = 4 * width * _sample_size(groups)
    resident = label_bytes + 4 * sample_bytes + DASK_ML_BYTES
    task = 16 * MB + chunk_rows * (24 * width + 16 * groups)
    return MemoryNeed(task, resident=resident, remedy="lower --groups")


def is_groups_file(location: Location) -> bool:
    """Say whether a file has the columns that `cluster` writes, and so may be replaced."""
    return parquet_columns(location) in (["word", "group"], ["row", "group"], ["id", "group"])


def _require_usable_output(source: Location | None, target: Location) -> None:
    inputs = () if source is None else (source, labels_location(source))
    require_safe_output(target, "a table of groups", is_groups_file, inputs)
    if not target.name.lower().endswith(".parquet"):
        raise InputError(f"Groups cannot go to {target}. Give -o a name that ends in .parquet.")


@contextmanager
def _groups_writer(
    target: Location, model: Model, key_column: Mapping[str, str]
) -> Iterator[Callable[[dict[str, Any]], object]]:
    """Yield a function that appends columns to the table of groups."""
    columns = {**key_column, "group": "int32"}
    with (
        target.writer() as file,
        parquet_writer(file, columns, origin_of(model), "distembed") as append,
    ):
        yield append
