"""The memory plan: how one process's limit is shared between its tasks and what it holds."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from distembed.errors import InputError
from distembed.store.location import Location

MB = 1_000_000
BYTES_PER_WORD = 160  # A Python string, its place in a list or a dict, and a few numbers.
# Python with NumPy, Dask and the compiled kernels; and the compiler, on a first run.
PROGRAM_BYTES = 370_000_000
# The same without the spare that several threads and held results need for their holes.
_LEAST_PROGRAM_BYTES = 280_000_000
DASK_ML_BYTES = 200 * MB
# The allocator does not return every freed page at once.
_USABLE_SHARE = 0.85
_MOST_FOR_TASKS, _USUAL_FOR_TASKS = 0.9, 0.6
_SMALL_TASK = 32 * MB
_MACHINE_SHARE, _CONTAINER_SHARE = 0.5, 0.8
_CGROUPS, _OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


@dataclass(frozen=True)
class MemoryNeed:
    """What a stage asks of each process, in bytes.

    Attributes
    ----------
    task
        The least in which one task runs.
    wanted
        The most that a task can put to use.
    resident
        What a process holds besides its tasks, such as the vocabulary.
    remedy
        How to need less.
    """

    task: int = _SMALL_TASK
    wanted: int = 0
    resident: int = 0
    remedy: str = ""

    def least(self, threads: int = 1) -> int:
        """Return the lowest limit at which this many tasks run at once."""
        own = self.resident + threads * self.task / _MOST_FOR_TASKS
        program = PROGRAM_BYTES if threads > 1 else _LEAST_PROGRAM_BYTES
        return int(program + own / _USABLE_SHARE) + 1


@dataclass(frozen=True)
class Allowance:
    """How many tasks a process runs at once, the bytes of each, and the bytes held between."""

    threads: int
    task: int
    held: int


@dataclass(frozen=True)
class MemoryBudget:
    """One process's limit, which is not `binding` if it is only a share of the machine.

    A local run takes fewer threads to fit; a worker's are fixed.
    """

    limit: int
    threads: int
    local: bool = True
    binding: bool = True

    def allow(self, stage: str, need: MemoryNeed) -> Allowance:
        """Share out the limit, or refuse a stage that cannot fit."""
        choices = range(self.threads, 0, -1) if self.local else [self.threads]
        threads = next((count for count in choices if need.least(count) <= self.limit), 0)
        if not threads:
            raise self._refusal(stage, need)
        usable = (self.limit - PROGRAM_BYTES) * _USABLE_SHARE - need.resident
        task = int(max(need.task, min(need.wanted, usable * _USUAL_FOR_TASKS / threads)))
        return Allowance(threads, task, max(0, int(usable - threads * task)))

    def _refusal(self, stage: str, need: MemoryNeed) -> InputError:
        if self.local:
            facts = f"{shown_size(need.least())} of memory, and the budget is"
            raising = "Raise --memory"
        else:
            facts = (
                f"{shown_size(need.least(self.threads))} on a worker of {self.threads} threads, "
                "and may use"
            )
            raising = "Give workers more memory or fewer threads"
        remedy = f", or {need.remedy}" if need.remedy else ""
        return InputError(
            f"The {stage} stage needs {facts} {shown_size(self.limit)}. {raising}{remedy}."
        )


def shown_size(size: float) -> str:
    return f"{size / 1e9:,.2f} GB" if size >= 1e9 else f"{size / 1e6:,.{size < 1e7:d}f} MB"


def default_memory() -> int:
    """Take half of a machine, which has other work, or most of a container or a batch job."""
    shares = [psutil.virtual_memory().total * _MACHINE_SHARE]
    return int(min(shares + [limit * _CONTAINER_SHARE for limit in _cgroup_limits()]))


def _cgroup_limits() -> Iterator[int]:
    """Yield the limits of this process's control group and its ancestors, in either version."""
    with suppress(OSError):
        for line in _OWN_CGROUPS.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controllers and "memory" not in controllers.split(","):
                continue
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            own = Path(path.lstrip("/"))
            for group in (own, *own.parents):
                with suppress(OSError, ValueError):
                    yield int((_CGROUPS / controllers / group / name).read_text())


def require_disk(place: Location, size: float, what: str, remedy: str) -> None:
    """Refuse to write `size` bytes where they cannot fit. What `place` holds counts as written."""
    free = place.free_bytes()
    if free is not None and size > free and size > free + place.stored_bytes():
        raise InputError(
            f"Storing {what} needs about {shown_size(size)}, and the disk of {place.parent} has "
            f"{shown_size(free)} free. Make room, or {remedy}."
        )
