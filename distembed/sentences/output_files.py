"""Files of sentence vectors: .npy, .zarr and .parquet, written a chunk at a time."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib import format as npy

from distembed.errors import InputError
from distembed.store.arrays import METADATA, ChunkedArray, read_attributes
from distembed.store.location import Location

if TYPE_CHECKING:
    from distembed.runtime.work import Work

Append = Callable[[Mapping[str, Any]], object]
CHUNK_ROWS = 16_384
_KINDS = (".npy", ".zarr", ".parquet")
_OWN_FILE = re.compile(r"(c\.\d+\.0|zarr\.json)(\.\w+\.partial)?")


def kind_of(place: Location) -> str:
    for kind in _KINDS:
        if place.name.lower().endswith(kind):
            return kind
    raise InputError(f"{place} names no format. End it in .npy, .zarr or .parquet.")


def labels_of(place: Location) -> Location:
    """Return the Parquet file with the rows' ids and text, which an array has no room for."""
    if kind_of(place) == ".parquet":
        return place
    return Location(f"{place.url}.rows.parquet", place.storage_options)


def require_replaceable(place: Location) -> None:
    names = place.children()
    if kind_of(place) == ".zarr":
        ours = METADATA not in names or "sentences" in (read_attributes(place) or {})
        if ours and all(map(_OWN_FILE.fullmatch, names)) and not place.is_local_file:
            return
    elif not names:
        return
    raise InputError(f"{place} holds something else. Give -o another name.")


def plan_array(place: Location, rows: int, width: int) -> ChunkedArray:
    return ChunkedArray.plan(
        place, (rows, width), (CHUNK_ROWS, width), dimensions=("row", "dimension")
    )


def publish_output(
    work: Work,
    place: Location,
    vectors: ChunkedArray,
    labels: Mapping[str, str],
    labels_at: Callable[[slice], dict[str, Any]],
    facts: Mapping[str, Any],
) -> None:
    """Make the output of finished chunks. Workers copy a Zarr array, and the client a file."""
    kind = kind_of(place)
    types = {**labels, "vector": vectors.shape[1]} if kind == ".parquet" else labels
    for name in place.parent.children() if place.is_local else ():
        if re.fullmatch(rf"{re.escape(place.name)}(\.rows\.parquet)?\.\w{{12}}\.partial", name):
            (place.parent / name).remove()  # Left by a run that was killed.
    with ExitStack() as files:
        writers = (
            [files.enter_context(parquet_writer(labels_of(place), types, facts))] if types else []
        )
        if kind == ".npy":
            writers.append(files.enter_context(_npy_writer(place, vectors.shape)))
        for index in vectors.indices() if writers else ():
            columns = labels_at(vectors.extent(*index)[0])
            if kind != ".zarr":
                columns["vector"] = vectors.read_chunk(*index)
            for write in writers:
                write(columns)
        if kind == ".zarr":
            _replace_array(work, vectors, replace(vectors, location=place), facts)
    if not types:
        labels_of(place).remove()  # Those of an earlier output would mislabel this one.


def _replace_array(
    work: Work, source: ChunkedArray, target: ChunkedArray, facts: Mapping[str, Any]
) -> None:
    from distembed.runtime.dask_collections import stored, stored_array

    (target.location / METADATA).remove()  # Until it is written again, the array does not open.
    target.location.remove()
    work.compute(*stored("write-output", stored_array("read-vectors", source), target, work))
    target.write_metadata({"sentences": facts})


@contextmanager
def _npy_writer(place: Location, shape: tuple[int, ...]) -> Iterator[Append]:
    with place.writer() as file:
        npy.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
        yield lambda columns: file.write(np.ascontiguousarray(columns["vector"], "<f4").data)


@contextmanager
def parquet_writer(
    place: Location, types: Mapping[str, Any], facts: Mapping[str, Any]
) -> Iterator[Append]:
    """Yield a function that appends columns. A type is a name, or a vector's length."""
    import pyarrow
    import pyarrow.parquet

    fields = {
        n: pyarrow.list_(pyarrow.float32(), t) if isinstance(t, int) else t
        for n, t in types.items()
    }
    schema = pyarrow.schema(fields.items(), {"sentences": json.dumps(facts)})

    def append(columns: Mapping[str, Any]) -> None:
        arrays = [
            pyarrow.FixedSizeListArray.from_arrays(columns[name].reshape(-1), kind)
            if isinstance(kind, int)
            else columns[name]
            for name, kind in types.items()
        ]
        writer.write_table(pyarrow.table(arrays, schema=schema))

    with (
        place.writer() as file,
        pyarrow.parquet.ParquetWriter(file, schema, use_dictionary=False) as writer,
    ):
        yield append
