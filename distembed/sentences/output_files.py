"""Files of sentence vectors: .npy, .zarr and .parquet, written a chunk at a time."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import IO, TYPE_CHECKING, Any

import numpy as np
from numpy.lib import format as npy

from distembed.errors import InputError
from distembed.store.arrays import ChunkedArray
from distembed.store.local_files import flush
from distembed.store.location import Location
from distembed.store.metadata import METADATA, read_attributes

if TYPE_CHECKING:
    from distembed.runtime.stage_context import StageContext

Append = Callable[[Mapping[str, Any]], object]
CHUNK_ROWS = 16_384
# Where each format keeps the record of what made the vectors.
RECORD_KEY = "sentences"
_KINDS = (".npy", ".zarr", ".parquet")
_OWN_FILE = re.compile(r"((c\.)?\d+\.0|zarr\.json)(\.\w+\.partial)?")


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


def holds_only_sentence_vectors(place: Location) -> bool:
    """Whether a folder is a Zarr output, or the chunks of one that has no metadata yet."""
    attributes = read_attributes(place)
    is_ours = attributes is None or RECORD_KEY in attributes
    names = place.children()
    return is_ours and bool(names) and all(map(_OWN_FILE.fullmatch, names))


def plan_array(place: Location, rows: int, width: int) -> ChunkedArray:
    return ChunkedArray.plan(
        place, (rows, width), (CHUNK_ROWS, width), dimensions=("row", "dimension")
    )


def publish_output(
    ctx: StageContext,
    place: Location,
    vectors: ChunkedArray,
    labels: Mapping[str, str],
    labels_at: Callable[[slice], dict[str, Any]],
    facts: Mapping[str, Any],
) -> None:
    """Make the output of finished chunks. Workers copy a Zarr array, and the client a file."""
    kind = kind_of(place)
    types = {**labels, "vector": vectors.shape[1]} if kind == ".parquet" else labels
    with ExitStack() as outputs:
        places = [labels_of(place)] * bool(types) + [place] * (kind == ".npy")
        files = [outputs.enter_context(own.writer()) for own in places]
        with ExitStack() as open_writers:
            writers = (
                [open_writers.enter_context(parquet_writer(files[0], types, facts))]
                if types
                else []
            )
            writers += [_npy_writer(files[-1], vectors.shape)] if kind == ".npy" else []
            for index in vectors.indices() if writers else ():
                columns = labels_at(vectors.extent(*index)[0])
                if kind != ".zarr":
                    columns["vector"] = vectors.read_chunk(*index)
                for write in writers:
                    write(columns)
        if kind == ".npy":
            _append_record(files[-1], facts)
        for file in files:
            flush(file)
        target = _copy_beside(ctx, vectors, place) if kind == ".zarr" else None
        # All that is new is whole. A kill from here on may leave no labels, but never wrong ones.
        if kind != ".parquet":
            labels_of(place).remove()
        if target:
            target.write_metadata({RECORD_KEY: facts}, durable=True)
    if target:
        _tidy(place, target)


def _copy_beside(ctx: StageContext, source: ChunkedArray, place: Location) -> ChunkedArray:
    """Write chunks under the other of Zarr's two kinds of key, so the old array stays whole."""
    from distembed.runtime.collections import stored, stored_array

    old = ChunkedArray.open(place) if read_attributes(place) else None
    target = replace(source, location=place, bare_keys=bool(old and not old.bare_keys))
    try:
        ctx.compute(*stored("write-output", stored_array("read-vectors", source), target, ctx))
    except OSError:
        if place.is_local:
            _tidy(place, old)
        raise
    place.sync(target.chunk_location(*index).name for index in target.indices())
    return target


def _tidy(place: Location, array: ChunkedArray | None) -> None:
    own = {array.chunk_location(*index).name for index in array.indices()} if array else set()
    for name in set(place.children()) - own - {METADATA}:
        (place / name).remove()


def _npy_writer(file: IO[bytes], shape: tuple[int, ...]) -> Append:
    npy.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
    return lambda columns: file.write(np.ascontiguousarray(columns["vector"], "<f4").data)


def _append_record(file: IO[bytes], facts: Mapping[str, Any]) -> None:
    """Add the record to a .npy as a second array, of one string, which `np.load` leaves unread.

    A header may hold nothing but the shape and type, and a file beside it would not follow a copy.
    """
    content = json.dumps({RECORD_KEY: facts}).encode()
    header = {"descr": f"|S{len(content)}", "fortran_order": False, "shape": ()}
    npy.write_array_header_1_0(file, header)
    file.write(content)


@contextmanager
def parquet_writer(
    file: IO[bytes], types: Mapping[str, Any], facts: Mapping[str, Any], key: str = RECORD_KEY
) -> Iterator[Append]:
    """Yield a function that appends columns. A type is a name, or a vector's length."""
    import pyarrow
    import pyarrow.parquet

    fields = {
        n: pyarrow.list_(pyarrow.float32(), t) if isinstance(t, int) else t
        for n, t in types.items()
    }
    schema = pyarrow.schema(fields.items(), {key: json.dumps(facts)})

    def append(columns: Mapping[str, Any]) -> None:
        arrays = [
            pyarrow.FixedSizeListArray.from_arrays(columns[name].reshape(-1), kind)
            if isinstance(kind, int)
            else columns[name]
            for name, kind in types.items()
        ]
        writer.write_table(pyarrow.table(arrays, schema=schema))

    settings = {"use_dictionary": False, "write_page_checksum": True}
    with pyarrow.parquet.ParquetWriter(file, schema, **settings) as writer:
        yield append
