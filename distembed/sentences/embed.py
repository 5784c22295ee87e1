"""Embedding any number of sentences into a file, out of core."""

from __future__ import annotations

import json
import tempfile
import uuid
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from dask.delayed import Delayed

from distembed.config import EmbedOptions, PoolingOptions, Resources, refuse_unknown
from distembed.corpus.formats.layout import Reading
from distembed.corpus.given_texts import Corpus, Sources, find_sources
from distembed.corpus.texts import SMALLER, reading_need
from distembed.corpus.tokenisation import record_limit
from distembed.corpus.tokens.items import TokeniserFunction
from distembed.errors import InputError
from distembed.model.load import as_model
from distembed.model.model import Model
from distembed.model.pooling.hybrid import DEFAULT_WIDTH
from distembed.model.pooling.pooler import Pooler, warn_of_empty, zero_rows
from distembed.runtime.graphs import task, tasks
from distembed.runtime.memory import BYTES_PER_WORD, MB, MemoryNeed
from distembed.runtime.runner import open_job
from distembed.runtime.stage_context import StageContext
from distembed.sentences import output_files
from distembed.sentences.embedded_files import is_replaceable
from distembed.sentences.input_rows import InputRows, RowRange
from distembed.sentences.provenance import record_of
from distembed.store.arrays import ChunkedArray
from distembed.store.location import Location, PathLike
from distembed.store.manifest import fingerprint
from distembed.store.outputs import require_safe_output
from distembed.version import __version__

_BYTES_PER_ROW_BYTE = 50


def embed(
    model: Model | PathLike,
    corpus: Corpus | None = None,
    output: PathLike | None = None,
    *,
    texts: Iterable[Any] | None = None,
    storage_options: Mapping[str, Any] | None = None,
    progress: bool = True,
    **options: Any,
) -> Any:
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
        since they have no known word. `corpus` is the account of reading.
    """
    refuse_unknown(options, EmbedOptions.names() + PoolingOptions.names() + Resources.names())
    if output is None:
        if options.get("id_field") or options.get("keep_text"):
            raise InputError("Ids and text go to a file. Give an output.")
        with tempfile.TemporaryDirectory() as folder:
            options |= {"texts": texts, "storage_options": storage_options, "progress": progress}
            return np.load(embed(model, corpus, f"{folder}/vectors.npy", **options)["output"])
    model, place = as_model(model, storage_options), Location.of(output, storage_options)
    chosen, resources = EmbedOptions.pick(options), Resources.pick(options)
    pooling, sources = (
        model.internal.pooling_options(options),
        find_sources(corpus, storage_options, texts),
    )
    _require_usable(place, sources, chosen)
    record = record_of(model, pooling)
    need = pooling_need(model, resources, pooling)
    job = input_rows(
        "embed",
        place,
        need,
        sources,
        chosen,
        record,
        resources,
        progress,
        resumable=not model.internal.splits_by_function,
    )
    with job as (ctx, rows):
        total, labels = rows.strips.size, _label_types(rows, chosen)
        if chosen.keep_text:
            text_bytes = 12 * rows.text_bytes * min(total, output_files.CHUNK_ROWS) // total
            ctx.engine.budget.allow(
                "embed",
                replace(need, resident=need.resident + text_bytes, remedy="drop --keep-text"),
            )
        [pooler] = ctx.persist(shared_pooler(model, pooling))
        [width] = ctx.compute(task("measure-width", Pooler.width, pooler, pooling))
        array = output_files.plan_array(ctx.temporary / "vectors", total, width)
        chunks = ctx.compute(*_written(ctx, array, rows, labels, pooler, pooling))
        empty = sum(chunk.empty for chunk in chunks)
        record["id_field"] = _id_column(rows, chosen)
        record["checksum"] = fingerprint([chunk.checksum for chunk in chunks])
        output_files.publish_output(
            ctx, place, array, labels, lambda span: _labels(rows.select(span), labels), record
        )
        ctx.progress.finish(f"{total:,} sentences")
    warn_of_empty(empty, total)
    return {
        "output": str(place),
        "rows": total,
        "dim": width,
        "pooling": pooling.pooling,
        "empty": empty,
        "corpus": rows.account,
    }


def pooling_need(model: Model, resources: Resources, pooling: PoolingOptions) -> MemoryNeed:
    """Each process holds the model."""
    size = resources.partition_size
    per_task = reading_need(size).task + 4 * model.dim * (4 * output_files.CHUNK_ROWS + size // 40)
    if pooling.pooling == "hybrid":
        per_task += 8 * (pooling.width or DEFAULT_WIDTH) * output_files.CHUNK_ROWS
    resident = pooler_bytes(model, pooling)
    return MemoryNeed(per_task, resident=resident, remedy=f"{SMALLER}, or use a smaller model")


def pooler_bytes(model: Model, pooling: PoolingOptions) -> int:
    """Return the memory that a model takes once it has pooled sentences."""
    ngrams = model.internal.subwords.stored.shape[0] if model.internal.subwords else 0
    rarity_bytes = 60 * MB if pooling.is_hashed else 0
    return rarity_bytes + len(model) * BYTES_PER_WORD + 4 * model.dim * (len(model) + ngrams)


@contextmanager
def input_rows(
    name: str,
    beside: Location,
    need: MemoryNeed,
    sources: Sources,
    options: EmbedOptions,
    facts: Any,
    resources: Resources,
    progress: bool,
    resumable: bool = True,
) -> Iterator[tuple[StageContext, InputRows]]:
    """Start or resume a job on numbered rows, whose text waits in a hidden folder until it ends.

    A job is not `resumable` if it depends on a user's function, which may have changed since.
    """
    folder, size = beside.parent / f".{beside.name}.unfinished", resources.partition_size
    files: Any = uuid.uuid4().hex
    if resumable and isinstance(sources, list):
        files = [file.key for file in sources]
    with open_job(
        name, folder, [files, asdict(options), facts, __version__], need, resources, progress
    ) as ctx:
        limit = record_limit(ctx, _BYTES_PER_ROW_BYTE)
        reading = Reading.of(options, size, id_field=options.id_field, whole_rows=True, limit=limit)
        yield ctx, InputRows.collect(ctx, sources, reading)


def shared_pooler(model: Model, pooling: PoolingOptions) -> Delayed:
    """Read the model once. Dask copies it to each worker that needs it."""
    function = model.internal.tokeniser_function
    return task(
        "load-model", _pooler, model.internal.root, model.internal.manifest, function, pooling
    )


def _pooler(
    root: Location,
    manifest: Mapping[str, Any],
    function: TokeniserFunction | None,
    pooling: PoolingOptions,
) -> Pooler:
    pooler = Model(root, manifest, function).internal.pooler
    if pooler.subwords:
        _ = pooler.subwords.coefficients  # Or every thread would read them.
    if pooling.is_hashed:
        _ = pooler.rarity
    return pooler


class _ChunkSummary(NamedTuple):
    """How many of a chunk's rows are zero, and a checksum of its vectors and labels."""

    empty: int
    checksum: int


def _written(
    ctx: StageContext,
    array: ChunkedArray,
    rows: InputRows,
    labels: Mapping[str, str],
    pooler: Delayed,
    pooling: PoolingOptions,
) -> list[Delayed]:
    """Return each chunk's summary, in order. A chunk is written unless it is there."""
    ranges = [rows.select(array.extent(*index)[0]) for index in array.indices()]
    kept = [at for at in range(len(ranges)) if ctx.has(array.chunk_location(at, 0))]
    left = sorted(set(range(len(ranges))) - set(kept))
    check = partial(_check, array, labels)
    write = partial(_embed, array, labels, pooling)
    summaries = tasks("check-vectors", check, [(at, ranges[at]) for at in kept])
    summaries += tasks("embed", write, [(at, ranges[at], pooler) for at in left])
    by_chunk = dict(zip(kept + left, summaries, strict=True))
    return [by_chunk[at] for at in range(len(ranges))]


def _embed(
    array: ChunkedArray,
    labels: Mapping[str, str],
    pooling: PoolingOptions,
    chunk: int,
    rows: RowRange,
    pooler: Pooler,
) -> _ChunkSummary:
    parts = [pooler.embed(pooler.scan(text, split), pooling) for text, split in rows.texts()]
    vectors = parts[0] if len(parts) == 1 else np.concatenate(parts)
    array.write_chunk(vectors, chunk, 0)
    return _summary(vectors, _labels(rows, labels))


def _check(
    array: ChunkedArray, labels: Mapping[str, str], chunk: int, rows: RowRange
) -> _ChunkSummary:
    return _summary(array.read_chunk(chunk, 0), _labels(rows, labels))


def _summary(vectors: np.ndarray, labels: Mapping[str, list[Any]]) -> _ChunkSummary:
    checksum = zlib.crc32(np.ascontiguousarray(vectors, "<f4").data)
    checksum = zlib.crc32(json.dumps(labels).encode(), checksum)
    return _ChunkSummary(zero_rows(vectors), checksum)


def _labels(rows: RowRange, types: Mapping[str, str]) -> dict[str, list[Any]]:
    columns: dict[str, list[Any]] = {}
    for name, kind in types.items():
        if name == "text":
            texts = (text.replace(b"\0", b" ") if split else text for text, split in rows.texts())
            columns[name] = b"".join(texts).decode().split("\n")[:-1]
        else:
            columns[name] = [v if v is None or kind == "int64" else str(v) for v in rows.ids()]
    return columns


def _id_column(rows: InputRows, options: EmbedOptions) -> str | None:
    return options.id_field or rows.id_field


def _label_types(rows: InputRows, options: EmbedOptions) -> dict[str, str]:
    types = {}
    id_column = _id_column(rows, options)
    if id_column:
        types[id_column] = "int64" if rows.integer_ids else "string"
    if options.keep_text:
        types["text"] = "string"
    return types


def _require_usable(place: Location, sources: Sources, options: EmbedOptions) -> None:
    inputs = [file.location for file in sources] if isinstance(sources, list) else []
    for output in (place, output_files.labels_of(place)):
        require_safe_output(output, "an output of `embed`", is_replaceable, inputs)
    if options.id_field in ("vector", "text"):
        raise InputError(f"The output has its own '{options.id_field}' column. Change --id-field.")
