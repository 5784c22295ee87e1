"""Zarr v3 arrays and groups, read and written a whole chunk at a time.

zarr-python makes their metadata. Chunks bypass it, since it reads a missing one as zeros, and is
slower: a tile's array takes it 3.5 times as long to write and 7 times to read, and a chunk of
vectors 2 and 5 times.
"""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from distembed.store.chunks import LZ4_LEVEL, missing, read_chunk, write_chunk
from distembed.store.location import Location
from distembed.store.metadata import METADATA, read_metadata, sealed, write_group

_CHUNK_ITEMS = 1 << 23


@cache
def _metadata(dtype: np.dtype[Any], compressed: bool) -> dict[str, Any]:
    """Return zarr-python's description of the arrays of a type, as `write_chunk` encodes them."""
    import zarr
    from zarr.codecs import BloscCodec, Crc32cCodec

    blosc = BloscCodec(cname="lz4", clevel=LZ4_LEVEL, shuffle="shuffle", typesize=dtype.itemsize)
    objects: dict[str, Any] = {}
    zarr.create_array(
        objects,
        shape=1,
        dtype=str if dtype.hasobject else dtype,
        compressors=[blosc, Crc32cCodec()] if compressed else [Crc32cCodec()],
        zarr_format=3,
    )
    return json.loads(objects[METADATA].to_bytes())


@dataclass(frozen=True)
class ChunkedArray:
    """A stored array on a regular grid of chunks. Strings have dtype `object`."""

    location: Location
    shape: tuple[int, ...]
    chunks: tuple[int, ...]
    dtype: np.dtype[Any]
    compressed: bool = False
    dimensions: tuple[str, ...] = ()
    bare_keys: bool = False  # Whether a chunk is called "0.0" rather than "c.0.0".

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
        shape = tuple(map(int, shape))
        chunks = tuple(max(1, min(int(a), b)) for a, b in zip(chunks, shape, strict=True))
        return cls(location, shape, chunks, np.dtype(dtype), compressed, dimensions)

    @classmethod
    def create(cls, location: Location, *layout: Any, **more: Any) -> ChunkedArray:
        """Plan an array, and write its metadata."""
        array = cls.plan(location, *layout, **more)
        array.write_metadata()
        return array

    def write_metadata(
        self, attributes: Mapping[str, Any] | None = None, durable: bool = False
    ) -> None:
        encoding = "string-array" if self.dtype.hasobject else "array"
        anndata = {"encoding-type": encoding, "encoding-version": "0.2.0"}
        unnamed = [f"{self.location.name}_{axis}" for axis in range(len(self.shape))]
        keys = {"name": "v2" if self.bare_keys else "default", "configuration": {"separator": "."}}
        own = {
            "chunk_key_encoding": keys,
            "shape": self.shape,
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": self.chunks}},
            "dimension_names": self.dimensions or unnamed,
            "attributes": {**anndata, **(attributes or {})},
        }
        document = sealed(_metadata(self.dtype, self.compressed) | own)
        (self.location / METADATA).write(document, durable=durable)

    @classmethod
    def open(cls, location: Location) -> ChunkedArray:
        try:
            metadata = read_metadata(location) or {}
            return cls(
                location,
                tuple(metadata["shape"]),
                tuple(metadata["chunk_grid"]["configuration"]["chunk_shape"]),
                np.dtype(object if metadata["data_type"] == "string" else metadata["data_type"]),
                any(codec["name"] == "blosc" for codec in metadata["codecs"]),
                tuple(metadata.get("dimension_names", ())),
                metadata["chunk_key_encoding"]["name"] == "v2",
            )
        except (KeyError, TypeError):
            raise missing(location / METADATA, "is missing or damaged") from None

    @property
    def grid(self) -> tuple[int, ...]:
        """The number of chunks along each axis."""
        return tuple(-(-size // step) for size, step in zip(self.shape, self.chunks, strict=True))

    @property
    def chunk_sizes(self) -> tuple[tuple[int, ...], ...]:
        """The chunks as Dask lists them."""
        return tuple(
            tuple(min(step, size - start) for start in range(0, size, step))
            for size, step in zip(self.shape, self.chunks, strict=True)
        )

    def indices(self) -> Iterator[tuple[int, ...]]:
        return itertools.product(*map(range, self.grid))

    def extent(self, *index: int) -> tuple[slice, ...]:
        """Return the part of the array that a chunk covers."""
        return tuple(
            slice(i * step, min((i + 1) * step, size))
            for i, step, size in zip(index, self.chunks, self.shape, strict=True)
        )

    def chunk_location(self, *index: int) -> Location:
        return self.location / ".".join(["c", *map(str, index)][self.bare_keys :])

    def write_chunk(self, values: np.ndarray, *index: int) -> None:
        values = values.astype(self.dtype, copy=False)
        if values.shape != self.chunks:  # Zarr stores edge chunks at full size.
            padded = np.full(self.chunks, "" if self.dtype.hasobject else 0, self.dtype)
            padded[tuple(map(slice, values.shape))] = values
            values = padded
        write_chunk(self.chunk_location(*index), values, self.compressed)

    def read_chunk(self, *index: int) -> np.ndarray:
        values = read_chunk(self.chunk_location(*index), self.dtype, self.chunks, self.compressed)
        return values[tuple(slice(part.stop - part.start) for part in self.extent(*index))]

    def read(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        """Read a range of rows, by default all."""
        stop = self.shape[0] if stop is None else min(stop, self.shape[0])
        if self.chunks == self.shape and stop:
            return self.read_chunk(*[0] * len(self.shape))[start:stop]
        values = np.empty((stop - start, *self.shape[1:]), self.dtype)
        row_chunks = range(start // self.chunks[0], -(-stop // self.chunks[0]))
        for index in itertools.product(row_chunks, *map(range, self.grid[1:])):
            rows, *others = self.extent(*index)
            low, high = max(start, rows.start), min(stop, rows.stop)
            chunk = self.read_chunk(*index)[low - rows.start : high - rows.start]
            values[(slice(low - start, high - start), *others)] = chunk
        return values

    def take(self, rows: np.ndarray) -> np.ndarray:
        """Read the given rows, touching only the chunks that hold them."""
        step = self.chunks[0]
        values = np.empty((len(rows), *self.shape[1:]), self.dtype)
        for chunk in np.unique(rows // step).tolist():
            inside = rows // step == chunk
            values[inside] = self.read(chunk * step, (chunk + 1) * step)[rows[inside] % step]
        return values


def chunk_names(metadata: Mapping[str, Any]) -> list[str]:
    """Return the chunks that the metadata of a model's array promises; a group has none."""
    try:
        steps = metadata["chunk_grid"]["configuration"]["chunk_shape"]
        grid = (
            range(-(-size // step)) for size, step in zip(metadata["shape"], steps, strict=True)
        )
    except KeyError:
        return []
    return [".".join(["c", *map(str, index)]) for index in itertools.product(*grid)]


def write_array(location: Location, values: np.ndarray, *dimensions: str) -> None:
    """Store an array that is in memory. Integers are compressed; floats would barely shrink."""
    pieces = max(1, -(-values.size // _CHUNK_ITEMS))
    chunks = (-(-len(values) // pieces), *values.shape[1:])
    compressed = values.dtype.kind in "iu"
    array = ChunkedArray.create(
        location, values.shape, chunks, values.dtype, compressed, dimensions
    )
    for index in array.indices():
        array.write_chunk(values[array.extent(*index)], *index)


def read_array(location: Location) -> np.ndarray:
    return ChunkedArray.open(location).read()


def write_arrays(
    location: Location, attributes: Mapping[str, Any] | None = None, /, **arrays: np.ndarray
) -> None:
    """Store arrays as a group. Its metadata goes last, and so marks the group as whole."""
    for name, values in arrays.items():
        write_array(location / name, values)
    write_group(location, attributes)


def narrowed(values: np.ndarray) -> np.ndarray:
    """Return non-negative integers in the smallest unsigned type that holds them."""
    return values.astype(np.min_scalar_type(int(values.max(initial=0))), copy=False)
