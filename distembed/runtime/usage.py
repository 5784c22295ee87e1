"""Measuring what a stage used: its storage traffic, and its peak of resident memory."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import psutil

from distembed.store import traffic

# A reading: `peak_memory` in bytes, and each of the `_TRAFFIC` counters.
Usage = dict[str, int]

_TRAFFIC = ("bytes_read", "bytes_written", "objects_read", "objects_written")
_SECONDS_BETWEEN_SAMPLES = 0.05


@contextmanager
def measure_process() -> Iterator[Callable[[], Usage]]:
    """Yield a function that says what this process has used since."""
    # Dask's `ResourceProfiler` samples from a child process. That takes only 0.02 s to start, but
    # it cannot start within a daemonic process, as a pool's are, and it outlives a killed run.
    process = psutil.Process()
    peak = process.memory_info().rss
    before = traffic.totals()
    ended = threading.Event()

    def sample() -> None:
        nonlocal peak
        while not ended.wait(_SECONDS_BETWEEN_SAMPLES):
            peak = max(peak, process.memory_info().rss)

    def used() -> Usage:
        return since(before, {**traffic.totals(), "peak_memory": peak})

    threading.Thread(target=sample, name="distembed-usage", daemon=True).start()
    try:
        yield used
    finally:
        ended.set()


def read_worker(seconds: float, dask_worker: Any) -> Usage:
    """Return a worker's traffic so far, and the peak that Dask saw there in the last `seconds`.

    This is for `Client.run`, which passes `dask_worker`.
    """
    monitor = dask_worker.monitor
    monitor.update()
    times = monitor.quantities["time"]
    sizes = monitor.quantities["memory"]
    start = times[-1] - seconds
    peak = max(size for time, size in zip(times, sizes, strict=True) if time >= start)
    return {**traffic.totals(), "peak_memory": peak}


def since(before: Mapping[str, int], after: Mapping[str, int]) -> Usage:
    """Return the traffic between two readings of one process, with the peak of the second."""
    used = {"peak_memory": after["peak_memory"]}
    for name in _TRAFFIC:
        used[name] = after.get(name, 0) - before.get(name, 0)
    return used


def combined(readings: Sequence[Usage]) -> Usage:
    """Add up the traffic of several processes, and take the largest of their peaks."""
    total = {"peak_memory": max(reading["peak_memory"] for reading in readings)}
    for name in _TRAFFIC:
        total[name] = sum(reading[name] for reading in readings)
    return total
