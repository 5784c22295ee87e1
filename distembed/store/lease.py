"""One writer at a time: a lease that its holder renews, and that a dead holder cannot keep.

A lease is the object `lock/<number>`. Not every store can replace an object on a condition, but
they can create one on condition that it is absent. So a run takes over from a dead holder by
creating the next number, which only one run can do.
"""

from __future__ import annotations

import json
import os
import socket
import threading
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

from distembed.errors import LockedError
from distembed.store.layout import LOCKS
from distembed.store.location import Location

# What a lease holds: the `host`, `pid` and `born` time of its process, its `token`, and when it
# `expires`. Times are in seconds since the epoch.
Holder = dict[str, Any]

# How long a lease lasts unless it is renewed, and how often it is renewed within that time.
LEASE_SECONDS = 120.0
_RENEWALS_PER_LEASE = 6
# How long a run that has ended waits for an object store to release the lease.
_SECONDS_TO_RELEASE = 15
# How far two readings of one process's start time may differ.
_START_TIME_SLACK_SECONDS = 2


@contextmanager
def hold_lease(root: Location) -> Iterator[Lease]:
    """Take a folder's lease, or raise LockedError, and keep renewing it until the block ends."""
    lease = Lease(root)
    ended = threading.Event()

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


def require_unlocked(root: Location) -> None:
    """Raise if a run holds the lease. This writes nothing, so it works on a full disk."""
    for holder in _read_leases(root / LOCKS).values():
        if holder and _is_live(holder):
            raise LockedError(f"{root} is locked by process {holder['pid']}. Wait for it to end.")


class Lease:
    """This run's lease on a folder. Making one takes it, or raises LockedError.

    Attributes
    ----------
    place
        The object that holds the lease.
    """

    def __init__(self, root: Location) -> None:
        self._root = root
        self._folder = root / LOCKS
        self._token = uuid.uuid4().hex

        earlier = self._other_leases()
        self._require_dead(earlier.values())
        self.place = self._folder / (max(earlier, default=0) + 1)
        if not self.place.create(self._content()):
            raise self._locked("another run has just started on it")

        # If this run stalled since its listing, it may have taken a number that was free again.
        others = self._other_leases()
        try:
            self._require_dead(others.values())
        except LockedError:
            self.place.remove()
            raise
        for number in others:
            with suppress(PermissionError):  # A dead lease is in nobody's way.
                (self._folder / number).remove()

    def confirm(self) -> None:
        """Raise if the lease ran out and another run took over."""
        if not self._is_ours(_read_lease(self.place)):
            raise self._locked("another run took over while this one was stalled")

    def renew(self) -> None:
        """Make the lease last for `LEASE_SECONDS` from now."""
        self.confirm()
        self.place.write(self._content())

    def release(self) -> None:
        """Let the next run in. If this fails, the lease lapses by itself."""
        with suppress(LockedError, OSError):
            self.confirm()
            if self._folder.is_local:
                self.place.remove()
                os.rmdir(self._folder.url)
            else:  # A store may fail to delete without saying so, or land a repeated write late.
                self.place.write(self._content(ended=True))

    def _content(self, ended: bool = False) -> bytes:
        holder = {
            "host": _host(),
            "pid": os.getpid(),
            "born": psutil.Process().create_time(),
            "token": self._token,
            "expires": 0 if ended else time.time() + LEASE_SECONDS,
        }
        return json.dumps(holder).encode()

    def _is_ours(self, holder: Holder | None) -> bool:
        return holder is not None and holder.get("token") == self._token

    def _other_leases(self) -> dict[int, Holder | None]:
        leases = _read_leases(self._folder)
        return {number: holder for number, holder in leases.items() if not self._is_ours(holder)}

    def _require_dead(self, holders: Iterable[Holder | None]) -> None:
        for holder in holders:
            if holder and _is_live(holder):
                host_name = holder["host"].split()[0]
                raise self._locked(f"process {holder['pid']} on {host_name} is writing")

    def _locked(self, reason: str) -> LockedError:
        return LockedError(
            f"{self._root} is locked: {reason}. Wait for it to end; the lock of a run that died "
            f"on another machine lapses within {LEASE_SECONDS:.0f} s."
        )


def _read_leases(folder: Location) -> dict[int, Holder | None]:
    """Return the holder of each lease by its number."""
    names = [name for name in folder.children() if name.isdecimal()]
    return {int(name): _read_lease(folder / name) for name in names}


def _read_lease(place: Location) -> Holder | None:
    """Return a lease's holder, or None if the lease is gone or unreadable."""
    try:
        return dict(place.read_json())
    except (FileNotFoundError, ValueError):
        return None


def _is_live(holder: Holder) -> bool:
    """Say whether a holder may still be writing. On this host we can look for its process."""
    if holder["expires"] <= time.time():
        return False
    if holder["host"] != _host():
        return True
    try:
        process = psutil.Process(holder["pid"])
        # A later process may have been given the same number.
        is_same_process = abs(process.create_time() - holder["born"]) < _START_TIME_SLACK_SECONDS
        return bool(is_same_process and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:  # Windows and macOS may hide another user's process.
        return True


def _host() -> str:
    """Name the set of processes that this one can see: containers may share a host name."""
    with suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        namespace = os.readlink("/proc/self/ns/pid")
        return f"{socket.gethostname()} {namespace} {boot}"
    return socket.gethostname()
