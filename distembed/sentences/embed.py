"""Embedding any number of sentences into a file, out of core.

The job has three steps. `input_rows` numbers the sentences and stores their text. A task for each
chunk of rows pools them into a temporary array. `output_files` then makes the output of that array.
An interrupted job keeps its finished chunks.
"""

from __future__ import annotations

import json
import tempfile
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypedDict, Unpack, overload

import numpy as np
from dask.delayed import Delayed

from distembed.config import EmbedOptions, PoolingOptions, Resources, refuse_unknown
from distembed.config.keywords import EmbedKeywords
from distembed.corpus.given_texts import Corpus, Sources, find_sources
from distembed.corpus.texts import SMALLER_PARTITIONS, reading_need
from distembed.corpus.tokens.items import TokeniserFunction
from distembed.errors import InputError
from distembed.model.load import as_model
from distembed.model.model import Model
from distembed.model.pooling.empty_rows import warn_of_empty, zero_rows
from distembed.model.pooling.hybrid import DEFAULT_WIDTH
from distembed.model.pooling.pooler import Pooler
from distembed.runtime.graphs import task, tasks
from distembed.runtime.memory import BYTES_PER_WORD, MB, MemoryNeed
from distembed.runtime.stage_context import StageContext
from distembed.sentences import output_files
from distembed.sentences.embedded_files import is_replaceable
from distembed.sentences.input_rows import InputRows, RowRange, open_row_job
from distembed.sentences.provenance import record_of
from distembed.store.arrays import ChunkedArray
from distembed.store.location import Location, PathLike
from distembed.store.manifest import fingerprint
from distembed.store.outputs import require_safe_output

# The memory that a byte of text takes while the client writes it to a Parquet file.
_BYTES_PER_KEPT_BYTE = 12
# The memory of the table of word rarities, which hybrid and compact pooling use.
_RARITY_BYTES = 60 * MB


class EmbedResult(TypedDict):
    """What `embed` wrote.

    Attributes
    ----------
    output
        The file or folder.
    rows, dim
        The shape of the vectors.
    pooling
        How each sentence's words became one vector.
    empty
        How many rows are zero, since they have no known word.
    corpus
        The statistics of reading: the files, the documents, and what was skipped.
    """

    output: str
    rows: int
    dim: int
    pooling: str
    empty: int
    corpus: Mapping[str, Any]


@overload
def embed(
    model: Model | PathLike,
    corpus: Corpus | None = ...,
    output: None = ...,
    *,
    texts: Iterable[Any] | None = ...,
    storage_options: Mapping[str, Any] | None = ...,
    progress: bool = ...,
    **options: Unpack[EmbedKeywords],
) -> np.ndarray: ...


@overload
def embed(
    model: Model | PathLike,
    corpus: Corpus | None = ...,
    output: PathLike = ...,
    *,
    texts: Iterable[Any] | None = ...,
    storage_options: Mapping[str, Any] | None = ...,
    progress: bool = ...,
    **options: Unpack[EmbedKeywords],
) -> EmbedResult: ...


def embed(
    model: Model | PathLike,
    corpus: Corpus | None = None,
    output: PathLike | None = None,
    *,
    texts: Iterable[Any] | None = None,
    storage_options: Mapping[str, Any] | None = None,
    progress: bool = True,
    **options: Unpack[EmbedKeywords],
) -> EmbedResult | np.ndarray:
    """Write a unit vector for each line or record of a corpus. Row `i` is input `i`.

    Parameters
    ----------
    model
        A model, or its path.
    corpus, texts, storage_options, progress
        As for `build`.
    output
        A name that ends in .npy, .zarr or .parquet. Ids and text are columns of a Parquet
        output, and go to `<output>.rows.parquet` beside an array. Ids that the files give their
        records are kept unasked. Without an output, the vectors themselves are returned.
    **options
        Any flag of `distembed embed`, with underscores: `pooling="rce"`, `id_field="id"`.

    Returns
    -------
    dict
        The `output`, its `rows` and `dim`, the `pooling`, and how many rows are `empty`: zero,
        since they have no known word. `corpus` holds the statistics of reading.

    Examples
    --------
    >>> result = distembed.embed("mine.zarr", "texts/news.txt", "news.npy")
    >>> result["rows"], result["dim"], result["empty"]
    (300, 1024, 0)
    >>> distembed.embed("mine.zarr", texts=["The police came.", "A fire broke out."]).shape
    (2, 1024)
    """
    refuse_unknown(options, EmbedOptions.names() + PoolingOptions.names() + Resources.names())
    if output is None and (options.get("id_field") or options.get("keep_text")):
        raise InputError("Ids and text go to a file. Give an output.")
    model = as_model(model, storage_options)
    sources = find_sources(corpus, storage_options, texts)

    if output is not None:
        location = Location.of(output, storage_options)
        return _embed_to_file(model, sources, location, options, progress)
    with tempfile.TemporaryDirectory() as folder:
        location = Location.of(f"{folder}/vectors.npy", storage_options)
        result = _embed_to_file(model, sources, location, options, progress)
        return np.load(result["output"])


def _embed_to_file(
    model: Model, sources: Sources, output: Location, given: Mapping[str, Any], progress: bool
) -> EmbedResult:
    options = EmbedOptions.pick(given)
    resources = Resources.pick(given)
    pooling = model.internal.pooling_options(given)
    _require_usable_output(output, sources, options)
    record = record_of(model, pooling)
    need = pooling_need(model, resources, pooling)

    job = open_row_job(
        "embed",
        sources,
        options,
        model,
        beside=output,
        settings=record,
        need=need,
        resources=resources,
        progress=progress,
        resumable=not model.internal.splits_by_function,
    )
    with job as (ctx, rows):
        if options.keep_text:
            _require_memory_for_text(ctx, rows, need)
        id_field = options.id_field or rows.id_field
        label_types = _label_types(id_field, rows.integer_ids, options.keep_text)

        [pooler] = ctx.persist(shared_pooler(model, pooling))
        [width] = ctx.compute(task("measure-width", Pooler.width, pooler, pooling))
        vectors = output_files.plan_array(ctx.temporary / "vectors", len(rows), width)
        summaries = ctx.compute(*_chunk_tasks(ctx, vectors, rows, label_types, pooler, pooling))

        def read_labels(span: slice) -> dict[str, list[Any]]:
            return _label_columns(rows.select(span), label_types)

        record["id_field"] = id_field
        record["checksum"] = fingerprint([summary.checksum for summary in summaries])
        output_files.publish_output(ctx, output, vectors, label_types, read_labels, record)
        ctx.progress.finish(f"{len(rows):,} sentences")

    empty_rows = sum(summary.empty_rows for summary in summaries)
    warn_of_empty(empty_rows, len(rows))
    return {
        "output": str(output),
        "rows": len(rows),
        "dim": width,
        "pooling": pooling.pooling,
        "empty": empty_rows,
        "corpus": rows.statistics,
    }


def _require_usable_output(output: Location, sources: Sources, options: EmbedOptions) -> None:
    inputs = [file.location for file in sources] if isinstance(sources, list) else []
    for location in (output, output_files.labels_location(output)):
        require_safe_output(location, "an output of `embed`", is_replaceable, inputs)
    if options.id_field in ("vector", "text"):
        raise InputError(f"The output has its own '{options.id_field}' column. Change --id-field.")


# Pooling, a chunk at a time


class _ChunkSummary(NamedTuple):
    """How many of a chunk's rows are zero, and a checksum of its vectors and labels."""

    empty_rows: int
    checksum: int


def _chunk_tasks(
    ctx: StageContext,
    vectors: ChunkedArray,
    rows: InputRows,
    label_types: Mapping[str, str],
    pooler: Delayed,
    pooling: PoolingOptions,
) -> list[Delayed]:
    """Return a task for each chunk, in order, that ends in the chunk's summary.

    A chunk that an interrupted run has written is only read. The others are pooled and written.
    """
    finished: dict[int, tuple[Any, ...]] = {}
    missing: dict[int, tuple[Any, ...]] = {}
    for chunk in range(vectors.grid[0]):
        chunk_rows = rows.select(vectors.extent(chunk, 0)[0])
        if ctx.has(vectors.chunk_location(chunk, 0)):
            finished[chunk] = (chunk, chunk_rows)
        else:
            missing[chunk] = (chunk, chunk_rows, pooler)

    reads = tasks("check-vectors", partial(_read_chunk, vectors, label_types), finished.values())
    writes = tasks("embed", partial(_write_chunk, vectors, label_types, pooling), missing.values())
    by_chunk = dict(zip(finished, reads, strict=True))
    by_chunk.update(zip(missing, writes, strict=True))
    return [by_chunk[chunk] for chunk in sorted(by_chunk)]


def _write_chunk(
    vectors: ChunkedArray,
    label_types: Mapping[str, str],
    pooling: PoolingOptions,
    chunk: int,
    rows: RowRange,
    pooler: Pooler,
) -> _ChunkSummary:
    batches = [
        pooler.embed(pooler.scan(text, is_split), pooling) for text, is_split in rows.texts()
    ]
    values = batches[0] if len(batches) == 1 else np.concatenate(batches)
    vectors.write_chunk(values, chunk, 0)
    return _summarise(values, _label_columns(rows, label_types))


def _read_chunk(
    vectors: ChunkedArray, label_types: Mapping[str, str], chunk: int, rows: RowRange
) -> _ChunkSummary:
    return _summarise(vectors.read_chunk(chunk, 0), _label_columns(rows, label_types))


def _summarise(values: np.ndarray, labels: Mapping[str, list[Any]]) -> _ChunkSummary:
    checksum = zlib.crc32(np.ascontiguousarray(values, "<f4").data)
    checksum = zlib.crc32(json.dumps(labels).encode(), checksum)
    return _ChunkSummary(zero_rows(values), checksum)


def shared_pooler(model: Model, pooling: PoolingOptions) -> Delayed:
    """Return a task that reads the model once. Dask copies it to each worker that needs it."""
    return task(
        "load-model",
        _load_pooler,
        model.internal.root,
        model.internal.manifest,
        model.internal.tokeniser_function,
        pooling,
    )


def _load_pooler(
    root: Location,
    manifest: Mapping[str, Any],
    tokeniser_function: TokeniserFunction | None,
    pooling: PoolingOptions,
) -> Pooler:
    pooler = Model(root, manifest, tokeniser_function).internal.pooler
    # These are loaded on first use. Use them now, or every thread would load its own copy.
    _ = pooler.phrase_tables
    if pooler.subwords:
        _ = pooler.subwords.coefficients
    if pooling.is_hashed:
        _ = pooler.rarity
    return pooler


# Labels: the id and the text that go along with each vector


def _label_types(id_field: str | None, integer_ids: bool, keep_text: bool) -> dict[str, str]:
    """Return the name and the Arrow type of each column of labels."""
    types = {}
    if id_field:
        types[id_field] = "int64" if integer_ids else "string"
    if keep_text:
        types["text"] = "string"
    return types


def _label_columns(rows: RowRange, label_types: Mapping[str, str]) -> dict[str, list[Any]]:
    columns: dict[str, list[Any]] = {}
    for name, arrow_type in label_types.items():
        if name == "text":
            columns[name] = rows.sentences()
        elif arrow_type == "int64":
            columns[name] = rows.ids()
        else:
            columns[name] = [None if row_id is None else str(row_id) for row_id in rows.ids()]
    return columns


# Memory


def pooling_need(model: Model, resources: Resources, pooling: PoolingOptions) -> MemoryNeed:
    """Return the memory for pooling a corpus. Each process holds the whole model."""
    # A task has a few copies of a chunk's vectors, and a vector for every 40 bytes of its text.
    vectors_per_task = 4 * output_files.CHUNK_ROWS + resources.partition_size // 40
    task_bytes = reading_need(resources.partition_size).task + 4 * model.dim * vectors_per_task
    remedy = f"{SMALLER_PARTITIONS}, or use a smaller model"
    if pooling.pooling == "hybrid":
        task_bytes += 8 * (pooling.width or DEFAULT_WIDTH) * output_files.CHUNK_ROWS
        remedy = f"pass --pooling compact, or {remedy}"
    return MemoryNeed(task_bytes, resident=pooler_bytes(model, pooling), remedy=remedy)


def pooler_bytes(model: Model, pooling: PoolingOptions) -> int:
    """Return the memory that a model takes once it has pooled sentences."""
    subwords = model.internal.subwords
    ngrams = subwords.stored.shape[0] if subwords else 0
    vector_bytes = 4 * model.dim * (len(model) + ngrams)
    vocabulary_bytes = BYTES_PER_WORD * len(model)
    rarity_bytes = _RARITY_BYTES if pooling.is_hashed else 0
    return vector_bytes + vocabulary_bytes + rarity_bytes


def _require_memory_for_text(ctx: StageContext, rows: InputRows, need: MemoryNeed) -> None:
    """Raise unless the text of a chunk of average rows fits in memory as well."""
    chunk_rows = min(len(rows), output_files.CHUNK_ROWS)
    text_bytes = _BYTES_PER_KEPT_BYTE * rows.text_bytes * chunk_rows // len(rows)
    with_text = replace(need, resident=need.resident + text_bytes, remedy="drop --keep-text")
    ctx.engine.budget.allow("embed", with_text)
