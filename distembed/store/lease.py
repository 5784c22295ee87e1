"""One writer at a time: a lease that its holder renews, and that a dead holder cannot keep."""

from __future__ import annotations

import json
import os
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from distembed.errors import LockedError
from distembed.store.location import Location

LOCKS = "lock"
LEASE_SECONDS = 120.0
_RENEWALS_PER_LEASE = 6
_SECONDS_TO_RELEASE = 15


class Lease:
    """The object `lock/<n>`. Taking over is creating the next `n`, which only one run can do."""

    def __init__(self, root: Location) -> None:
        self._root, self._folder, self._token = root, root / LOCKS, uuid.uuid4().hex
        earlier = self._others()
        self._refuse_live(earlier)
        self.place = self._folder / (max(earlier, default=0) + 1)
        if not self.place.create(self._content()):
            raise self._locked("another run has just started on it")
        try:
            # A run that stalled since its listing may have taken a number that was free again.
            self._refuse_live(others := self._others())
        except LockedError:
            self.place.remove()
            raise
        for number in others:
            with suppress(PermissionError):  # A dead lease is in nobody's way.
                (self._folder / number).remove()

    def confirm(self) -> None:
        """Raise if the lease ran out and another run took over."""
        if (_read(self.place) or {}).get("token") != self._token:
            raise self._locked("another run took over while this one was stalled")

    def renew(self) -> None:
        self.confirm()
        self.place.write(self._content())

    def release(self) -> None:
        with suppress(LockedError, OSError):
            self.confirm()
            if self._folder.is_local:
                self.place.remove()
                os.rmdir(self._folder.url)
            else:  # A store may fail to delete without saying so, or land a repeated write late.
                self.place.write(self._content(ended=True))

    def _content(self, ended: bool = False) -> bytes:
        holder = {"host": _host(), "pid": os.getpid(), "born": psutil.Process().create_time()}
        expires = 0 if ended else time.time() + LEASE_SECONDS
        return json.dumps(holder | {"token": self._token, "expires": expires}).encode()

    def _others(self) -> dict[int, dict[str, Any] | None]:
        found = {int(n): _read(self._folder / n) for n in self._folder.children() if n.isdecimal()}
        return {n: held for n, held in found.items() if not held or held["token"] != self._token}

    def _refuse_live(self, leases: dict[int, dict[str, Any] | None]) -> None:
        for held in leases.values():
            if held and _is_live(held):
                raise self._locked(f"process {held['pid']} on {held['host'].split()[0]} is writing")

    def _locked(self, reason: str) -> LockedError:
        return LockedError(
            f"{self._root} is locked: {reason}. Wait for it to end; the lock of a run that died "
            f"on another machine lapses within {LEASE_SECONDS:.0f} s."
        )


@contextmanager
def hold_lease(root: Location) -> Iterator[Lease]:
    lease, ended = Lease(root), threading.Event()

    def keep_renewing() -> None:
        while not ended.wait(LEASE_SECONDS / _RENEWALS_PER_LEASE):
            with suppress(Exception):  # The next try may work, and `confirm` guards publishing.
                lease.renew()
        lease.release()

    renewer = threading.Thread(target=keep_renewing, name="distembed-lease", daemon=True)
    renewer.start()
    try:
        yield lease
    finally:
        ended.set()
        # A store that is away is not waited for again. The lease lapses by itself.
        renewer.join(None if root.is_local else _SECONDS_TO_RELEASE)


def _read(place: Location) -> dict[str, Any] | None:
    try:
        return dict(place.read_json())
    except (FileNotFoundError, ValueError):
        return None


def _host() -> str:
    """Name the set of processes that this one can see: containers may share a host name."""
    with suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{socket.gethostname()} {os.readlink('/proc/self/ns/pid')} {boot}"
    return socket.gethostname()


def _is_live(held: dict[str, Any]) -> bool:
    if held["expires"] <= time.time():
        return False
    if held["host"] != _host():
        return True
    try:
        process = psutil.Process(held["pid"])
        return abs(process.create_time() - held["born"]) < 2 and process.status() != "zombie"
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:  # Windows and macOS may hide another user's process.
        return True


def require_unlocked(root: Location) -> None:
    """Raise if a run holds the lease. This writes nothing, so it works on a full disk."""
    for number in filter(str.isdecimal, (root / LOCKS).children()):
        if (held := _read(root / LOCKS / number)) and _is_live(held):
            raise LockedError(f"{root} is locked by process {held['pid']}. Wait for it to end.")
