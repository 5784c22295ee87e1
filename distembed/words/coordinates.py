"""The words' coordinates along the eigenvectors: how they are stored, and read back."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import dask.array
import numpy as np
from dask.delayed import Delayed

from distembed.model.neighbours import unit
from distembed.runtime.collections import delayed_chunks, delayed_whole, stored
from distembed.runtime.graphs import task, tasks
from distembed.runtime.stage import StageRecord
from distembed.runtime.stage_context import StageContext
from distembed.store.arrays import ChunkedArray, read_array, write_array
from distembed.store.location import Location
from distembed.store.manifest import AnyStage, StoredStage
from distembed.store.metadata import write_group
from distembed.store.tiles import Strips
from distembed.store.vectors import CHUNK_ROWS


class EigenpairsRecord(StageRecord):
    """What the eigenpairs stage records.

    The coordinates are stored in strips with these `row_edges`. `signs` has one for each of their
    columns, which are `dim` and then any spares. With `has_projection`, the stage also has the
    matrix that takes a centred row to its coordinates, before their signs.
    """

    dim: int
    tolerance: float | None
    residual: float
    converged: bool
    history: list[float | None]
    warm_start: bool
    has_projection: bool
    row_edges: Sequence[int]
    signs: list[int]


Eigenpairs = StoredStage[EigenpairsRecord]


def read_coordinates(eigenpairs: Eigenpairs, span: slice) -> np.ndarray:
    """Return a range of words' coordinates and spares, each column's largest entry positive."""
    strips = Strips(tuple(eigenpairs.record["row_edges"]))
    folder = eigenpairs.location / "coordinates"
    chunks = [read_array(folder / strip)[rows] for strip, rows in strips.covering(span)]
    return np.concatenate(chunks) * np.array(eigenpairs.record["signs"], np.float32)


def stored_strips(coordinates: dask.array.Array) -> Strips:
    return Strips.of_widths(coordinates.chunks[0]).refined(CHUNK_ROWS)


def write_projection(ctx: StageContext, projection: dask.array.Array) -> list[Delayed]:
    """Return the tasks that store what `update` projects new words with; shape (columns, dim)."""
    chunks = CHUNK_ROWS, projection.shape[1]
    target = ChunkedArray.create(
        ctx.location / "projection", projection.shape, chunks, dimensions=("context", "dimension")
    )
    rechunked = projection.rechunk(target.chunk_sizes, method="tasks")
    return stored("write-projection", rechunked, target, ctx)


def write_coordinates(
    folder: Location,
    coordinates: dask.array.Array,
    origin: dask.array.Array,
    eigenvalues: np.ndarray,
    width: int,
    weights: AnyStage,
) -> Delayed:
    """Store the first `width` columns, and how well they describe each word. Return their signs.

    `origin` is where a word without any context lies.
    """
    row_scales = task("read-weights", weights.read, "row_scales")
    spans = Strips.of_widths(coordinates.chunks[0])
    write = partial(_write_chunk, folder, stored_strips(coordinates), width, eigenvalues)
    arguments = [
        (span, chunk, delayed_whole(origin), row_scales)
        for span, chunk in zip(spans, delayed_chunks(coordinates), strict=True)
    ]
    written = tasks("write-coordinates", write, arguments)
    return task("write-fit", _write_fit, folder, written)


class _WrittenChunk(NamedTuple):
    """Each column's largest entry, and what `describe_rows` says of the rows."""

    peaks: np.ndarray
    captured: np.ndarray
    spread: np.ndarray


def _write_chunk(
    folder: Location,
    strips: Strips,
    width: int,
    eigenvalues: np.ndarray,
    span: slice,
    projected: np.ndarray,
    origin: np.ndarray,
    row_scales: np.ndarray,
) -> _WrittenChunk:
    dim = len(eigenvalues)
    offsets = projected[:, :dim] - origin[:dim].astype(np.float32)
    captured, spread = describe_rows(offsets, eigenvalues)
    # Centring would put all words without any context at one point.
    has_contexts = row_scales[span, None] > 0
    coordinates = np.where(has_contexts, projected[:, :width], np.float32(0))
    for strip in strips.numbers_in(span):
        rows = coordinates[strips[strip].start - span.start : strips[strip].stop - span.start]
        write_array(folder / "coordinates" / strip, rows, f"word_{strip}", "dimension")
    return _WrittenChunk(_peaks(coordinates), captured, spread)


def describe_rows(offsets: np.ndarray, eigenvalues: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Say how well the eigenvectors describe some rows, given their coordinates less the origin's.

    Returns the share of each row's squared length that they capture, and the number of them over
    which it effectively spreads: its coordinates' participation ratio.
    """
    squares = np.square(offsets)
    captured = squares @ eigenvalues.astype(np.float32)
    spread = np.square(unit(squares).sum(axis=1))
    return captured, spread


def _write_fit(folder: Location, chunks: list[_WrittenChunk]) -> list[int]:
    """Store how well each word is described, and return the columns' signs.

    An eigenvector's sign is arbitrary, so its largest entry decides.
    """
    write_group(folder / "coordinates")
    write_array(folder / "captured", np.concatenate([chunk.captured for chunk in chunks]), "word")
    write_array(folder / "spread", np.concatenate([chunk.spread for chunk in chunks]), "word")
    peaks = _peaks(np.array([chunk.peaks for chunk in chunks]))
    return [-1 if peak < 0 else 1 for peak in peaks]


def _peaks(values: np.ndarray) -> np.ndarray:
    """Return each column's entry of the largest magnitude."""
    highest = values.max(axis=0)
    lowest = values.min(axis=0)
    return np.where(highest >= -lowest, highest, lowest)
