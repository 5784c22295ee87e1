"""The store through which zarr-python reads and writes one array or group.

Zarr's own stores take a missing chunk for zeros. This one raises instead, and it adds a checksum to
the metadata. It goes through `Location`, for atomic writes, time limits and errors by cause.
"""

from __future__ import annotations

import json
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import contextmanager

from zarr.abc.buffer import Buffer, BufferPrototype
from zarr.abc.store import ByteRequest, Store

from distembed.errors import DistembedError
from distembed.store.damage import damage, read_checked, read_required
from distembed.store.documents import Document, with_checksum
from distembed.store.layout import METADATA
from distembed.store.location import Location


class NodeStore(Store):
    """The objects of one node, which are read and written whole.

    Parameters
    ----------
    location
        The node's folder.
    document
        The node's verified metadata, for zarr to open. Without it zarr sees no node here, and so
        it creates one without first asking for the old one or deleting its chunks.
    durable
        Whether a write waits until it would last through a power cut.
    """

    supports_writes = True
    supports_deletes = False
    supports_listing = False

    def __init__(
        self, location: Location, document: Document | None = None, durable: bool = False
    ) -> None:
        super().__init__(read_only=document is not None)
        self._location = location
        self._document = document
        self._durable = durable
        self._chunks_read: list[Location] = []

    def __eq__(self, other: object) -> bool:
        return isinstance(other, NodeStore) and other._location == self._location

    def __repr__(self) -> str:
        return f"NodeStore({self._location!r})"

    # These block, which holds up nobody: each call has its own loop. See `event_loop.py`.

    async def get(
        self, key: str, prototype: BufferPrototype, byte_range: ByteRequest | None = None
    ) -> Buffer | None:
        if byte_range is not None:
            raise NotImplementedError("A chunk is read whole, since its checksum covers all of it.")
        if key == METADATA:
            if self._document is None:
                return None
            return prototype.buffer.from_bytes(json.dumps(self._document).encode())
        chunk = self._location / key
        self._chunks_read.append(chunk)
        return prototype.buffer.from_bytes(read_required(chunk))

    async def set(self, key: str, value: Buffer) -> None:
        content: bytes | memoryview
        if key == METADATA:
            content = with_checksum(json.loads(value.to_bytes()))
        else:
            content = value.as_numpy_array().data
        (self._location / key).write(content, durable=self._durable)

    async def exists(self, key: str) -> bool:
        if key == METADATA:
            return self._document is not None
        return (self._location / key).exists()

    @contextmanager
    def naming_damage(self) -> Iterator[None]:
        """Turn zarr's failure to decode what it has read into an error that names the object."""
        try:
            yield
        except DistembedError:
            raise
        except (ValueError, RuntimeError) as error:  # Blosc raises the second.
            for chunk in self._chunks_read:
                read_checked(chunk)
            if not self._chunks_read:
                raise
            # The chunks are as they were written, so it is their description that is wrong.
            raise damage(self._location / METADATA, "does not match its chunks") from error

    # Zarr demands these of every store, but needs them only for shards and for whole hierarchies.

    async def get_partial_values(
        self, prototype: BufferPrototype, key_ranges: Iterable[tuple[str, ByteRequest | None]]
    ) -> list[Buffer | None]:
        raise NotImplementedError

    async def delete(self, key: str) -> None:
        raise NotImplementedError

    def list(self) -> AsyncIterator[str]:
        raise NotImplementedError

    def list_prefix(self, prefix: str) -> AsyncIterator[str]:
        raise NotImplementedError

    def list_dir(self, prefix: str) -> AsyncIterator[str]:
        raise NotImplementedError
