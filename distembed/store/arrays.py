"""Zarr arrays, which zarr-python reads and writes a whole chunk at a time.

Every chunk ends in a checksum, and every chunk is written, even one of zeros. So a chunk that is
missing or altered raises `DamagedModelError`, and is never taken for data.
"""

from __future__ import annotations

import itertools
import json
import math
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import zarr
from numpy.typing import DTypeLike
from zarr.buffer import default_buffer_prototype
from zarr.codecs import BloscCodec, Crc32cCodec
from zarr.storage import StorePath

from distembed.kernels.panels import aligned_bytes
from distembed.store.damage import missing
from distembed.store.documents import Document
from distembed.store.event_loop import run
from distembed.store.layout import METADATA
from distembed.store.location import Location
from distembed.store.metadata import read_metadata, write_group
from distembed.store.zarr_store import NodeStore

# About the most items in a chunk of `write_array`. This is part of the storage format, because
# token chunks are read without their metadata.
_CHUNK_ITEMS = 1 << 23
# Blosc's level of compression, from 0 to 9.
_LZ4_LEVEL = 5


def write_array(location: Location, values: np.ndarray, *dimensions: str) -> None:
    """Store an array that is in memory. `dimensions` are the names of its axes."""
    array = plan_whole_array(location, values.shape, values.dtype, dimensions)
    array.write_metadata()
    array.write(values)


def read_array(location: Location) -> np.ndarray:
    """Return a whole stored array."""
    return ChunkedArray.open(location).read()


def write_arrays(
    location: Location, attributes: Mapping[str, Any] | None = None, /, **arrays: np.ndarray
) -> None:
    """Store arrays as a group. Its metadata goes last, and so marks the group as whole."""
    if location.is_local:
        for name, values in arrays.items():
            write_array(location / name, values)
    else:  # Most of the time goes in waiting for the store, so wait for all the arrays at once.
        places = [location / name for name in arrays]
        with ThreadPoolExecutor() as pool:
            list(pool.map(write_array, places, arrays.values()))
    write_group(location, attributes)


def plan_whole_array(
    location: Location, shape: tuple[int, ...], dtype: DTypeLike, dimensions: tuple[str, ...] = ()
) -> ChunkedArray:
    """Describe what `write_array` stores. A reader who knows the shape and type needs no more.

    The rows are cut into chunks of equal size. Integers are compressed; floats would barely shrink.
    """
    chunk_count = max(1, math.ceil(math.prod(shape) / _CHUNK_ITEMS))
    chunks = (math.ceil(shape[0] / chunk_count), *shape[1:])
    compressed = np.issubdtype(dtype, np.integer)
    return ChunkedArray.plan(location, shape, chunks, dtype, compressed, dimensions)


def narrowed(values: np.ndarray) -> np.ndarray:
    """Return non-negative integers in the smallest unsigned type that holds them."""
    largest = int(values.max(initial=0))
    return values.astype(np.min_scalar_type(largest), copy=False)


@dataclass(frozen=True)
class ChunkedArray:
    """A stored array on a regular grid of chunks.

    This is all that zarr needs to know of the array, so a task that is given one reads or writes a
    chunk with a single request. What it reads is writable and C-contiguous, as the kernels need.

    Attributes
    ----------
    chunks
        The shape of a chunk.
    dtype
        The type of the values. Strings have the type `object`.
    compressed
        Whether the chunks are compressed with Blosc and LZ4.
    dimensions
        The names of the axes.
    bare_keys
        Whether a chunk is called "0.0" rather than "c.0.0".
    """

    location: Location
    shape: tuple[int, ...]
    chunks: tuple[int, ...]
    dtype: np.dtype[Any]
    compressed: bool = False
    dimensions: tuple[str, ...] = ()
    bare_keys: bool = False

    @classmethod
    def plan(
        cls,
        location: Location,
        shape: tuple[int, ...],
        chunks: tuple[int, ...],
        dtype: DTypeLike = np.float32,
        compressed: bool = False,
        dimensions: tuple[str, ...] = (),
    ) -> ChunkedArray:
        """Describe an array, and write nothing yet. Chunks larger than it shrink to fit."""
        shape = tuple(int(size) for size in shape)
        chunks = tuple(
            max(1, min(int(step), size)) for step, size in zip(chunks, shape, strict=True)
        )
        return cls(location, shape, chunks, np.dtype(dtype), compressed, dimensions)

    @classmethod
    def create(
        cls,
        location: Location,
        shape: tuple[int, ...],
        chunks: tuple[int, ...],
        dtype: DTypeLike = np.float32,
        compressed: bool = False,
        dimensions: tuple[str, ...] = (),
    ) -> ChunkedArray:
        """Plan an array, and write its metadata."""
        array = cls.plan(location, shape, chunks, dtype, compressed, dimensions)
        array.write_metadata()
        return array

    @classmethod
    def open(cls, location: Location) -> ChunkedArray:
        """Read a stored array's metadata, and describe the array."""
        return cls.from_metadata(location, read_metadata(location) or {})

    @classmethod
    def from_metadata(cls, location: Location, document: Document) -> ChunkedArray:
        """Describe a stored array whose metadata has been read already."""
        try:
            array = zarr.Array.from_dict(StorePath(NodeStore(location)), document)
        except (KeyError, TypeError, ValueError):
            raise missing(location / METADATA, "is missing or damaged") from None
        is_text = isinstance(array.dtype, np.dtypes.StringDType)
        return cls(
            location,
            array.shape,
            array.chunks,
            np.dtype(object) if is_text else array.dtype,
            compressed=any(isinstance(codec, BloscCodec) for codec in array.compressors),
            dimensions=tuple(document.get("dimension_names", ())),
            bare_keys=document["chunk_key_encoding"]["name"] == "v2",
        )

    # The grid of chunks

    @property
    def grid(self) -> tuple[int, ...]:
        """The number of chunks along each axis."""
        return tuple(
            math.ceil(size / step) for size, step in zip(self.shape, self.chunks, strict=True)
        )

    @property
    def chunk_sizes(self) -> tuple[tuple[int, ...], ...]:
        """The size of every chunk along each axis, as Dask lists them."""
        sizes = []
        for size, step in zip(self.shape, self.chunks, strict=True):
            sizes.append(tuple(min(step, size - start) for start in range(0, size, step)))
        return tuple(sizes)

    def indices(self) -> Iterator[tuple[int, ...]]:
        """Yield the index of every chunk, row by row."""
        return np.ndindex(self.grid)

    def extent(self, *index: int) -> tuple[slice, ...]:
        """Return the slices of the array that a chunk covers."""
        return tuple(
            slice(number * step, min((number + 1) * step, size))
            for number, step, size in zip(index, self.chunks, self.shape, strict=True)
        )

    def chunk_location(self, *index: int) -> Location:
        """Return the object that holds a chunk."""
        numbers = ".".join(str(number) for number in index)
        if self.bare_keys:
            return self.location / numbers
        return self.location / f"c.{numbers}"

    # Writing

    def write_metadata(
        self, attributes: Mapping[str, Any] | None = None, durable: bool = False
    ) -> None:
        """Write or replace the array's `zarr.json`. Its chunks may come before or after."""
        encoding = "string-array" if self.dtype.hasobject else "array"
        for_anndata = {"encoding-type": encoding, "encoding-version": "0.2.0"}
        array = self._as_zarr(NodeStore(self.location, durable=durable), self.shape)
        run(array.update_attributes({**for_anndata, **(attributes or {})}))

    def write(self, values: np.ndarray) -> None:
        """Write all the chunks, from values of the array's shape."""
        for index in self.indices():
            self.write_chunk(values[self.extent(*index)], *index)

    def write_chunk(self, values: np.ndarray, *index: int) -> None:
        """Write one whole chunk. It may lie beyond the shape, if that is not known yet."""
        starts = [int(number) * step for number, step in zip(index, self.chunks, strict=True)]
        stops = [start + size for start, size in zip(starts, values.shape, strict=True)]
        # Zarr is shown an array that ends with these values. So it pads a short chunk, and never
        # merges it with what is stored.
        array = self._as_zarr(NodeStore(self.location), tuple(stops))
        region = tuple(slice(start, None) for start in starts)
        run(array.setitem(region, values.astype(array.dtype, copy=False)))

    # Reading

    def read_chunk(self, *index: int) -> np.ndarray:
        """Return the values of one chunk."""
        extent = self.extent(*index)
        values = self._empty(tuple(axis.stop - axis.start for axis in extent))
        self._read_into(values, extent)
        return values

    def read(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        """Return a range of rows, by default all."""
        if stop is None or stop > self.shape[0]:
            stop = self.shape[0]
        values = self._empty((stop - start, *self.shape[1:]))
        step = self.chunks[0]
        row_chunks = range(start // step, math.ceil(stop / step))
        other_chunks = [range(count) for count in self.grid[1:]]
        # Zarr would hold ten chunks at once, and the memory plan allows for one.
        for index in itertools.product(row_chunks, *other_chunks):
            rows, *columns = self.extent(*index)
            first = max(start, rows.start)
            last = min(stop, rows.stop)
            target = values[(slice(first - start, last - start), *columns)]
            self._read_into(target, (slice(first, last), *columns))
        return values

    def take(self, rows: np.ndarray) -> np.ndarray:
        """Return the given rows, in their order, reading only the chunks that hold them."""
        step = self.chunks[0]
        chunk_of_row, row_in_chunk = np.divmod(rows, step)
        values = self._empty((len(rows), *self.shape[1:]))
        for chunk in np.unique(chunk_of_row).tolist():
            inside = chunk_of_row == chunk
            chunk_rows = self.read(chunk * step, (chunk + 1) * step)
            values[inside] = chunk_rows[row_in_chunk[inside]]
        return values

    def _empty(self, shape: tuple[int, ...]) -> np.ndarray:
        """Return room for values. Numbers start on a cache line, where kernels read them faster."""
        if self.dtype.hasobject:
            return np.empty(shape, object)
        room = aligned_bytes(math.prod(shape) * self.dtype.itemsize)
        return room.view(self.dtype).reshape(shape)

    def _read_into(self, target: np.ndarray, region: tuple[slice, ...]) -> None:
        store = NodeStore(self.location)
        array = self._as_zarr(store, self.shape)
        buffer = default_buffer_prototype().nd_buffer.from_numpy_array(target)
        with store.naming_damage():
            run(array.get_orthogonal_selection(region, out=buffer))

    def _as_zarr(self, store: NodeStore, shape: tuple[int, ...]) -> zarr.AsyncArray[Any]:
        """Return zarr's array with this layout, without a request to the store."""
        # xarray opens only arrays whose axes have names.
        default_names = [f"{self.location.name}_{axis}" for axis in range(len(shape))]
        key_encoding = "v2" if self.bare_keys else "default"
        document: Any = {
            **_template(self.dtype, self.compressed),
            "shape": shape,
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": self.chunks}},
            "chunk_key_encoding": {"name": key_encoding, "configuration": {"separator": "."}},
            "dimension_names": self.dimensions or default_names,
            "attributes": {},
        }
        config: Any = {"write_empty_chunks": True, "order": "C"}
        return zarr.AsyncArray(document, StorePath(store), config)


@cache
def _template(dtype: np.dtype[Any], compressed: bool) -> Document:
    """Return zarr's metadata for arrays of a type. Filling it in is 6 times faster than anew."""
    compressors: list[Any] = []
    if compressed:
        compressors.append(
            BloscCodec(cname="lz4", clevel=_LZ4_LEVEL, shuffle="shuffle", typesize=dtype.itemsize)
        )
    compressors.append(Crc32cCodec())
    objects: dict[str, Any] = {}
    zarr.create_array(
        objects,
        shape=1,
        dtype=str if dtype.hasobject else dtype,
        compressors=compressors,
        zarr_format=3,
    )
    return dict(json.loads(objects[METADATA].to_bytes()))
