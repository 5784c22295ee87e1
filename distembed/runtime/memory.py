"""The memory plan: how the limit of one process is shared out, and whether a stage fits.

A stage states its `MemoryNeed`. The process's `MemoryBudget` turns that into an `Allowance`:

    usable = (limit - the program) * the allocator's efficiency - resident data
    usable = threads * the bytes of one task + the results held between tasks

All sizes are in bytes.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from distembed.errors import InputError
from distembed.store.location import Location

MB = 1_000_000
# A Python string, its place in a list or a dict, and a few numbers.
BYTES_PER_WORD = 160
# Python with NumPy, Dask and the compiled kernels; and the compiler, on a first run.
PROGRAM_BYTES = 370 * MB
# The same without the margin that several threads and held results need for holes in the heap.
_LEAST_PROGRAM_BYTES = 280 * MB
# What importing dask-ml adds.
DASK_ML_BYTES = 200 * MB
# What a task gets if its stage does not say.
_SMALL_TASK_BYTES = 32 * MB

# The share of free memory that can be used, since the allocator does not return every freed page.
_USABLE_SHARE = 0.85
# The share of usable memory that tasks get if they can use it, and the most if they must have it.
_USUAL_FOR_TASKS = 0.6
_MOST_FOR_TASKS = 0.9
# The default limit, as a share of the machine's memory and of a container's or batch job's limit.
_MACHINE_SHARE = 0.5
_CONTAINER_SHARE = 0.8

# Where Linux shows its control groups, and those that this process is in.
_CGROUPS = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")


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
        How to need less, as the end of a sentence: "lower --dim".
    """

    task: int = _SMALL_TASK_BYTES
    wanted: int = 0
    resident: int = 0
    remedy: str = ""

    def least(self, threads: int = 1) -> int:
        """Return the lowest limit at which this many tasks run at once."""
        data = self.resident + threads * self.task / _MOST_FOR_TASKS
        program = PROGRAM_BYTES if threads > 1 else _LEAST_PROGRAM_BYTES
        return int(program + data / _USABLE_SHARE) + 1


@dataclass(frozen=True)
class Allowance:
    """What a stage gets of each process.

    Attributes
    ----------
    threads
        How many tasks run at once.
    task
        The bytes that each may use.
    held
        The bytes of results that may stay in memory between tasks.
    """

    threads: int
    task: int
    held: int


@dataclass(frozen=True)
class MemoryBudget:
    """What one process has.

    Attributes
    ----------
    limit
        The most resident memory, in bytes.
    threads
        How many tasks it can run at once.
    local
        Whether it is the client's own process. That takes fewer threads if it must, while a
        worker's threads are fixed.
    binding
        False if the limit is only the default, so that passing it a little does no harm.
    """

    limit: int
    threads: int
    local: bool = True
    binding: bool = True

    def allow(self, stage: str, need: MemoryNeed) -> Allowance:
        """Share out the limit, or refuse a stage that cannot fit."""
        threads = self.threads
        while self.local and threads > 1 and need.least(threads) > self.limit:
            threads -= 1
        if need.least(threads) > self.limit:
            raise self._refusal(stage, need)

        usable = (self.limit - PROGRAM_BYTES) * _USABLE_SHARE - need.resident
        usual_task = usable * _USUAL_FOR_TASKS / threads
        task = int(max(need.task, min(need.wanted, usual_task)))
        held = max(0, int(usable - threads * task))
        return Allowance(threads, task, held)

    def _refusal(self, stage: str, need: MemoryNeed) -> InputError:
        limit = shown_size(self.limit)
        if self.local:
            problem = f"{shown_size(need.least())} of memory, and the budget is {limit}"
            remedy = "Raise --memory"
        else:
            least = shown_size(need.least(self.threads))
            problem = f"{least} on a worker of {self.threads} threads, and may use {limit}"
            remedy = "Give workers more memory or fewer threads"
        if need.remedy:
            remedy += f", or {need.remedy}"
        return InputError(f"The {stage} stage needs {problem}. {remedy}.")


def default_memory() -> int:
    """Take half of a machine, which has other work, or most of a container or a batch job."""
    limits = [limit * _CONTAINER_SHARE for limit in _cgroup_limits()]
    limits.append(psutil.virtual_memory().total * _MACHINE_SHARE)
    return int(min(limits))


def _cgroup_limits() -> Iterator[int]:
    """Yield the memory limits of this process's control group and of the groups above it."""
    try:
        memberships = _OWN_CGROUPS.read_text().splitlines()
    except OSError:
        return
    for membership in memberships:
        _, controllers, path = membership.split(":", 2)
        if not controllers:  # Version 2 has one hierarchy for all controllers.
            file_name = "memory.max"
        elif "memory" in controllers.split(","):
            file_name = "memory.limit_in_bytes"
        else:
            continue
        innermost = Path(path.lstrip("/"))
        for group in (innermost, *innermost.parents):
            # A group may be hidden from a container, and one without a limit says "max".
            with suppress(OSError, ValueError):
                yield int((_CGROUPS / controllers / group / file_name).read_text())


def require_disk(place: Location, size: float, what: str, remedy: str) -> None:
    """Refuse to write `size` bytes where they cannot fit. What `place` holds counts as written."""
    free = place.free_bytes()
    if free is None or size <= free:
        return
    if size > free + place.stored_bytes():
        raise InputError(
            f"Storing {what} needs about {shown_size(size)}, and the disk of {place.parent} has "
            f"{shown_size(free)} free. Make room, or {remedy}."
        )


def shown_size(size: float) -> str:
    """Return a number of bytes as messages show it: "2.5 MB", "411 MB" or "1.20 GB"."""
    if size >= 1000 * MB:
        return f"{size / (1000 * MB):,.2f} GB"
    if size >= 10 * MB:
        return f"{size / MB:,.0f} MB"
    return f"{size / MB:,.1f} MB"
