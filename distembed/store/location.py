"""A place in a file system or an object store, with whole-object reads and writes."""

from __future__ import annotations

import glob
import io
import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import IO, Any, cast
from urllib.parse import urlsplit

import numpy as np

from distembed.errors import InputError
from distembed.kernels.panels import aligned_bytes
from distembed.store import traffic
from distembed.store.remote import Download, RangeReader, patiently

PathLike = str | os.PathLike[str]
Buffer = bytes | np.ndarray
_READ_AHEAD_BYTES = 1 << 18


@dataclass(frozen=True)
class Location:
    """An absolute path or a URL. It is small and picklable, so tasks carry it to workers."""

    url: str
    storage_options: Mapping[str, Any] = field(default_factory=dict, compare=False)

    @classmethod
    def of(cls, place: PathLike, storage_options: Mapping[str, Any] | None = None) -> Location:
        """Resolve a user's path or URL."""
        url = os.fspath(place).removeprefix("file://")
        if "://" in url:
            return cls(url.rstrip("/"), storage_options or {})
        return cls(os.path.abspath(os.path.expanduser(url)))

    def __truediv__(self, name: str | int) -> Location:
        return Location(f"{self.url}/{name}", self.storage_options)

    def __str__(self) -> str:
        """Return the URL without the user, password or query, which may hold credentials."""
        if self.is_local:
            return self.url
        parts = urlsplit(self.url)
        query_free = parts.path if parts.scheme in ("http", "https") else self.url.split("://")[-1]
        host = parts.netloc.rpartition("@")[2]
        return f"{parts.scheme}://{host}{query_free.removeprefix(parts.netloc)}"

    def __repr__(self) -> str:
        return f"Location({str(self)!r})"

    @property
    def is_local(self) -> bool:
        return "://" not in self.url

    @property
    def name(self) -> str:
        return os.path.basename(str(self))

    @property
    def parent(self) -> Location:
        return Location(self.url.rpartition("/")[0], self.storage_options)

    @property
    def is_local_file(self) -> bool:
        return self.is_local and os.path.isfile(self.url)

    def filesystem(self) -> tuple[Any, str]:
        """Return the fsspec file system and the path within it."""
        from fsspec.core import url_to_fs

        # Other processes write here too, so a remembered listing would be stale.
        fresh = {"use_listings_cache": False} if self.url.startswith("s3") else {}
        try:
            return cast(tuple[Any, str], url_to_fs(self.url, **fresh | dict(self.storage_options)))
        except (ImportError, ValueError) as error:
            raise InputError(
                f"Cannot open {self}: {error}. Check the URL; for S3, install the 's3' extra."
            ) from error

    def call(self, method: str, *arguments: Any, **keywords: Any) -> Any:
        """Call a method of the fsspec file system on this path, through passing failures."""
        filesystem, path = self.filesystem()
        return patiently(
            lambda: getattr(filesystem, method)(path, *arguments, **keywords), str(self)
        )

    def open(self) -> IO[bytes]:
        """Open for reading, with seeking."""
        if self.is_local:
            return open(self.url, "rb")
        if self.url.startswith("http"):  # A web server need not know sizes or serve ranges.
            return io.BufferedReader(Download(self.call("open", "rb", block_size=0)))
        reader = RangeReader(
            lambda start, stop: self.call("cat_file", start=start, end=stop), self.call("size")
        )
        return io.BufferedReader(reader, _READ_AHEAD_BYTES)

    def read(self) -> bytes:
        """Return the whole object, or raise FileNotFoundError."""
        if self.is_local:
            with open(self.url, "rb", buffering=0) as file:
                content = file.readall()
        else:
            # s3fs would first ask for the size, to fetch a huge object in parts.
            at_once = {"max_concurrency": 1} if self.url.startswith("s3") else {}
            content = self.call("cat_file", **at_once)
        traffic.note("read", len(content))
        return content

    def read_aligned(self) -> np.ndarray:
        """Like `read`, into an array of bytes that starts on a cache line."""
        if not self.is_local:
            content = self.read()
            buffer = aligned_bytes(len(content))
            buffer[:] = np.frombuffer(content, np.uint8)
            return buffer
        with open(self.url, "rb") as file:
            buffer = aligned_bytes(os.fstat(file.fileno()).st_size)
            traffic.note("read", len(buffer))
            return buffer[: file.readinto(buffer.data)]

    def write(self, *parts: Buffer) -> None:
        """Replace the object at once: a reader sees the old bytes or the new, never a mix."""
        views = [part.data if isinstance(part, np.ndarray) else part for part in parts]
        if self.is_local:
            with self.writer() as file:
                file.writelines(views)
        else:
            self.call("pipe_file", b"".join(views))
        traffic.note("written", sum(map(len, parts)))

    @contextmanager
    def writer(self) -> Iterator[IO[bytes]]:
        """Yield a file whose bytes replace the object once all of them are written."""
        if not self.is_local:
            filesystem, path = self.filesystem()
            with tempfile.NamedTemporaryFile() as spool:
                yield spool
                spool.flush()
                patiently(lambda: filesystem.put_file(spool.name, path), str(self))
            return
        with self._temporary() as partial:
            with open(partial, "wb") as file:
                yield file
            os.replace(partial, self.url)

    @contextmanager
    def _temporary(self) -> Iterator[str]:
        partial = f"{self.url}.{uuid.uuid4().hex[:12]}.partial"
        os.makedirs(os.path.dirname(self.url), exist_ok=True)
        try:
            yield partial
        finally:
            with suppress(OSError):
                os.remove(partial)

    def create(self, content: bytes) -> bool:
        """Write the object unless it exists, and say whether this call was the one that did."""
        try:
            if self.is_local:
                self._create_locally(content)
            else:
                patiently(lambda: self._create_remotely(content), str(self))
        except FileExistsError:
            return False
        return True

    def _create_locally(self, content: bytes) -> None:
        with self._temporary() as partial:
            with open(partial, "wb") as file:
                file.write(content)
            try:
                os.link(partial, self.url)  # So nobody sees it half written.
            except FileExistsError:
                raise
            except OSError:  # Some file systems have no links.
                with open(self.url, "xb") as file:
                    file.write(content)

    def _create_remotely(self, content: bytes) -> None:
        filesystem, path = self.filesystem()
        try:
            filesystem.pipe_file(path, content, mode="create")
        except OSError:
            # s3fs recognises only Amazon's wording of a failed condition. And the object may be
            # this call's own, from a try whose answer was lost.
            if not filesystem.exists(path):
                raise
            if filesystem.cat_file(path) != content:
                raise FileExistsError(path) from None

    def exists(self) -> bool:
        if self.is_local:
            return os.path.exists(self.url)
        return bool(self.call("exists"))

    def files(self) -> dict[str, int]:
        """Return the paths of all objects below, relative to this folder, with their sizes."""
        found: dict[str, int] = {}
        if self.is_local:
            base = self.url
            for at, _, names in os.walk(base):
                for path in (os.path.join(at, name) for name in names):
                    with suppress(FileNotFoundError):
                        found[path] = os.path.getsize(path)
        else:
            _, base = self.filesystem()
            found = {path: info["size"] for path, info in self.call("find", detail=True).items()}
        return {path[len(base) + 1 :].replace(os.sep, "/"): found[path] for path in sorted(found)}

    def stored_bytes(self) -> int:
        return sum(self.files().values())

    def read_json(self) -> Any:
        return json.loads(self.read())

    def write_json(self, value: Any) -> None:
        self.write(json.dumps(value).encode())

    def children(self) -> list[str]:
        """Return the names directly below, or none where there is no folder."""
        with suppress(FileNotFoundError, NotADirectoryError):
            if self.is_local:
                return sorted(os.listdir(self.url))
            _, path = self.filesystem()
            below = (name.rstrip("/") for name in self.call("ls", detail=False))
            return sorted(name.rpartition("/")[2] for name in below if name != path)
        return []

    def remove(self) -> None:
        """Delete the object, or everything below, if there is any."""
        with suppress(FileNotFoundError):
            if not self.is_local and glob.has_magic(self.url):  # `rm` would take it for a pattern.
                for place in [*map(self.__truediv__, filter(None, self.files())), self]:
                    place.call("rm_file")
            elif not self.is_local:
                self.call("rm", recursive=True)
            elif os.path.isdir(self.url):
                shutil.rmtree(self.url)
            else:
                os.remove(self.url)

    def free_bytes(self) -> int | None:
        """Return the room left on the disk, or None for an object store."""
        if not self.is_local:
            return None
        folder = self.url
        while not os.path.exists(folder):
            folder = os.path.dirname(folder)
        return shutil.disk_usage(folder).free
