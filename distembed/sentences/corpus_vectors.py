"""Embedding any number of sentences into a file, out of core."""

from __future__ import annotations

import threading
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from distembed.config import EmbedOptions, PoolingOptions, Resources, refuse_unknown
from distembed.corpus.tokenisation import Corpus, Sources, find_sources
from distembed.errors import InputError
from distembed.model.model import Model, as_model
from distembed.model.pooler import Pooler, warn_of_empty
from distembed.readers.layout import Reading
from distembed.runtime import needs
from distembed.runtime.budget import Need
from distembed.runtime.runner import open_job
from distembed.runtime.work import Work
from distembed.sentences import output_files
from distembed.sentences.input_rows import InputRows, RowRange
from distembed.store.arrays import ChunkedArray
from distembed.store.location import Location, PathLike
from distembed.store.memory import Memory
from distembed.store.tiles import Strips
from distembed.tokens.scanner import Tokens, scan

_opening = threading.Lock()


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
        since they have no known word. `corpus` is the account of reading.
    """
    refuse_unknown(options, EmbedOptions.names() + PoolingOptions.names() + Resources.names())
    model, place = as_model(model, storage_options), Location.of(output, storage_options)
    chosen, resources = EmbedOptions.pick(options), Resources.pick(options)
    pooling, sources = model._pooling(options), find_sources(corpus, storage_options)
    _require_usable(place, sources, chosen)
    facts = {"model": model._stages["pooling"].folder, **pooling.subset(*pooling.names())}
    need = pooling_need(model, resources)
    with input_rows("embed", place, need, sources, chosen, facts, resources, progress) as (
        work,
        rows,
    ):
        total, empty, labels = rows.strips.size, 0, _label_types(rows, chosen)
        if chosen.keep_text:
            text_bytes = rows.text_bytes * min(total, output_files.CHUNK_ROWS) // total
            work.executor.prepare("embed", needs.keeping_text(need, text_bytes))
        spans = enumerate(Strips.regular(total, output_files.CHUNK_ROWS))
        tasks = [(chunk, rows.select(span)) for chunk, span in spans]
        shape = total, model.dim
        with output_files.open_output(place, shape, labels, facts, work.resumed) as (array, append):
            embedder = _Embedder(SharedPooler.of(model, work.memory), pooling, labels, array)
            for columns, zero_rows in work.stream(embedder, tasks):
                append(columns)
                empty += zero_rows
        work.progress.finish(f"{total:,} sentences", reused=False)
    warn_of_empty(empty, total)
    return {
        "output": str(place),
        "rows": total,
        "dim": model.dim,
        "pooling": pooling.pooling,
        "empty": empty,
        "corpus": rows.account,
    }


def pooling_need(model: Model, resources: Resources) -> Need:
    ngrams = model._subwords.stored.shape[0] if model._subwords else 0
    size = resources.partition_size
    return needs.embedding(len(model), ngrams, model.dim, output_files.CHUNK_ROWS, size)


@contextmanager
def input_rows(
    name: str,
    beside: Location,
    need: Need,
    sources: Sources,
    options: EmbedOptions,
    facts: Any,
    resources: Resources,
    progress: bool,
) -> Iterator[tuple[Work, InputRows]]:
    """Start or resume a job on numbered rows, whose text waits in a hidden folder until it ends."""
    folder, size = beside.parent / f".{beside.name}.unfinished", resources.partition_size
    reading = Reading.of(options, size, id_field=options.id_field, whole_rows=True)
    files = [file.key for file in sources] if isinstance(sources, list) else uuid.uuid4().hex
    with open_job(name, folder, [files, asdict(options), facts], need, resources, progress) as work:
        yield work, InputRows.collect(work, sources, reading)


@dataclass(frozen=True)
class SharedPooler:
    """Reads a model's arrays once in each process."""

    root: Location
    manifest: Mapping[str, Any]
    memory: Memory

    @classmethod
    def of(cls, model: Model, memory: Memory) -> SharedPooler:
        if memory.shared:
            memory.kept.hold("model", [model])
        return cls(model._root, model._manifest, memory)

    def batches(self, rows: RowRange) -> Iterator[tuple[Pooler, Tokens]]:
        with _opening:  # The stage's need counts the model, and a list weighs nothing on a shelf.
            [model] = self.memory.kept.fetch("model", lambda: [Model(self.root, self.manifest)])
            pooler = model._pooler
        for text in rows.texts():
            yield pooler, scan(text, pooler.tokeniser)


@dataclass(frozen=True)
class _Embedder:
    source: SharedPooler
    pooling: PoolingOptions
    labels: Mapping[str, str]
    array: ChunkedArray | None

    def __call__(self, task: tuple[int, RowRange]) -> tuple[dict[str, Any], int]:
        """Return the columns that the client must write for a chunk, and its zero rows."""
        chunk, rows = task
        parts = [pooler.embed(tokens, self.pooling) for pooler, tokens in self.source.batches(rows)]
        vectors = parts[0] if len(parts) == 1 else np.concatenate(parts)
        columns: dict[str, Any] = {name: self._label(name, rows) for name in self.labels}
        if self.array:
            self.array.write_chunk(vectors, chunk, 0)
        else:
            columns["vector"] = vectors
        return columns, int(np.count_nonzero(~vectors.any(axis=1)))

    def _label(self, name: str, rows: RowRange) -> list[Any]:
        if name == "text":
            return b"".join(rows.texts()).decode().split("\n")[:-1]
        if self.labels[name] == "int64":
            return rows.ids()
        return [None if value is None else str(value) for value in rows.ids()]


def _label_types(rows: InputRows, options: EmbedOptions) -> dict[str, str]:
    types = (
        {options.id_field: "int64" if rows.integer_ids else "string"} if options.id_field else {}
    )
    return types | ({"text": "string"} if options.keep_text else {})


def _require_usable(place: Location, sources: Sources, options: EmbedOptions) -> None:
    output_files.require_replaceable(place)
    inputs = {file.location for file in sources} if isinstance(sources, list) else set()
    if inputs & {place, output_files.labels_of(place)}:
        raise InputError(f"{place} is among the inputs. Give -o a place outside the corpus.")
    if options.id_field in ("vector", "text"):
        raise InputError(f"The output has its own '{options.id_field}' column. Change --id-field.")
