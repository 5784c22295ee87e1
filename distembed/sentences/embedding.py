"""Embedding any number of sentences into a file, out of core."""

from __future__ import annotations

import uuid
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from distembed.corpus.tokenising import Corpus, Sources, find_sources
from distembed.errors import InputError
from distembed.model.model import Model, as_model
from distembed.model.pooling import Pooler, warn_of_empty
from distembed.options import EmbedOptions, PoolingOptions, Resources, refuse_unknown
from distembed.runtime.runner import Work, open_job
from distembed.sentences import outputs
from distembed.sentences.rows import InputRows, RowRange
from distembed.store.arrays import METADATA, ChunkedArray
from distembed.store.location import Location, PathLike
from distembed.store.memory import Memory
from distembed.store.tiles import Strips
from distembed.text.layout import Reading
from distembed.text.scanning import Tokens, scan


def embed(
    model: Model | PathLike,
    corpus: Corpus,
    output: PathLike,
    *,
    storage_options: Mapping[str, Any] | None = None,
    progress: bool = True,
    **options: Any,
) -> dict[str, Any]:
    """Write a unit vector for each line or record of a corpus. Row `i` is input `i`.

    Parameters
    ----------
    model
        A model, or its path.
    corpus, storage_options, progress
        As for `build`.
    output
        A name that ends in .npy, .zarr or .parquet. Ids and text are columns of a Parquet
        output, and go to `<output>.rows.parquet` beside an array.
    **options
        Any flag of `distembed embed`, with underscores: `pooling="rce"`, `id_field="id"`.

    Returns
    -------
    dict
        The `output`, its `rows` and `dim`, the `pooling`, and how many rows are `empty`: zero,
        since they have no known word.
    """
    refuse_unknown(options, EmbedOptions.names() + PoolingOptions.names() + Resources.names())
    model, place = as_model(model, storage_options), Location.of(output, storage_options)
    chosen, pooling, resources = (
        EmbedOptions.pick(options),
        model._pooling(options),
        Resources.pick(options),
    )
    sources = find_sources(corpus, storage_options)
    outputs.require_replaceable(place)
    if isinstance(sources, list) and {place, outputs.labels_of(place)} & {
        f.location for f in sources
    }:
        raise InputError(f"{place} is among the inputs. Give -o a place outside the corpus.")
    if chosen.id_field in ("vector", "text"):
        raise InputError(f"The output has its own '{chosen.id_field}' column. Change --id-field.")
    with input_rows("embed", place, sources, chosen, resources, progress) as (work, rows):
        facts = {"model": model._stages["pooling"].folder, **pooling.subset(*pooling.names())}
        empty = _write(
            work,
            rows,
            _Embedder(SharedPooler(model, work.memory), pooling, rows.has_ids, chosen.keep_text),
            place,
            chosen,
            facts,
        )
        total = rows.strips.size
        work.progress.finish(f"{total:,} sentences", reused=False)
    warn_of_empty(empty, total)
    return {
        "output": str(place),
        "rows": total,
        "dim": model.dim,
        "pooling": pooling.pooling,
        "empty": empty,
    }


@contextmanager
def input_rows(
    name: str,
    beside: Location,
    sources: Sources,
    options: EmbedOptions,
    resources: Resources,
    progress: bool,
) -> Iterator[tuple[Work, InputRows]]:
    """Start a job on numbered rows, whose text waits in a hidden folder until it ends."""
    scratch = beside.parent / f".{beside.name}.{uuid.uuid4().hex[:12]}.scratch"
    reading = Reading.of(
        options, resources.partition_size, id_field=options.id_field, whole_rows=True
    )
    with open_job(name, scratch, resources, progress) as work:
        yield work, InputRows.collect(work, sources, reading)


@dataclass(frozen=True)
class SharedPooler:
    """Reads a model's arrays once in each process."""

    model: Model
    memory: Memory

    def batches(self, rows: RowRange) -> Iterator[tuple[Pooler, Tokens]]:
        pooler = self.memory.kept.fetch("model", lambda: [self.model])[0]._pooler
        for text in rows.texts():
            yield pooler, scan(text, pooler.tokeniser)


@dataclass(frozen=True)
class _Embedder:
    source: SharedPooler
    pooling: PoolingOptions
    with_ids: bool
    with_text: bool

    def __call__(self, task: tuple[RowRange, ChunkedArray | None, int]) -> dict[str, Any]:
        """Return a chunk's columns. Its vectors go straight into a Zarr output instead."""
        rows, array, chunk = task
        parts = [pooler.embed(tokens, self.pooling) for pooler, tokens in self.source.batches(rows)]
        vectors = parts[0] if len(parts) == 1 else np.concatenate(parts)
        if array:
            array.write_chunk(vectors, chunk, 0)
        return {
            "vector": None if array else vectors,
            "empty": int(np.count_nonzero(~vectors.any(axis=1))),
            "ids": rows.ids() if self.with_ids else None,
            "text": b"".join(rows.texts()).decode().split("\n")[:-1] if self.with_text else None,
        }


def _write(
    work: Work,
    rows: InputRows,
    embedder: _Embedder,
    place: Location,
    options: EmbedOptions,
    facts: dict[str, Any],
) -> int:
    """Write every chunk in order, and return the number of empty rows."""
    kind, shape = outputs.kind_of(place), (rows.strips.size, embedder.source.model.dim)
    types: dict[str, Any] = (
        {options.id_field: "int64" if rows.integer_ids else "string"} if options.id_field else {}
    )
    types |= {"text": "string"} if options.keep_text else {}
    types |= {"vector": shape[1]} if kind == ".parquet" else {}
    array = (
        ChunkedArray.plan(place, shape, (outputs.CHUNK_ROWS, shape[1])) if kind == ".zarr" else None
    )
    if array:
        (place / METADATA).remove()  # Until it is written again, the array does not open.
        place.remove()
    tasks = [
        (rows.select(span), array, n)
        for n, span in enumerate(Strips.regular(shape[0], outputs.CHUNK_ROWS))
    ]
    empty = 0
    with ExitStack() as files:
        add_columns = bool(types) and files.enter_context(
            outputs.parquet_writer(outputs.labels_of(place), types, facts)
        )
        add_rows = kind == ".npy" and files.enter_context(outputs.npy_writer(place, shape))
        for chunk in work.stream(embedder, tasks):
            empty += chunk["empty"]
            if add_rows:
                add_rows(chunk["vector"])
            if add_columns:
                ids = [i if i is None or rows.integer_ids else str(i) for i in chunk["ids"] or ()]
                add_columns(chunk | {options.id_field or "ids": ids})
    if not types:
        outputs.labels_of(place).remove()  # Those of an earlier output would mislabel this one.
    if array:
        array.write_metadata({"sentences": facts})
    return empty
