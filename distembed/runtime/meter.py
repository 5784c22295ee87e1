"""What a stage used in each process: its storage traffic and its peak of resident memory."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import psutil

from distembed.store import traffic

_SECONDS_BETWEEN_SAMPLES = 0.05
_TRAFFIC = ("bytes_read", "bytes_written", "objects_read", "objects_written")


@contextmanager
def measured() -> Iterator[Callable[[], dict[str, int]]]:
    """Yield a function that says what this process has used since."""
    process, ended, before = psutil.Process(), threading.Event(), traffic.totals()
    peak = [process.memory_info().rss]

    def sample() -> None:
        while not ended.wait(_SECONDS_BETWEEN_SAMPLES):
            peak[0] = max(peak[0], process.memory_info().rss)

    threading.Thread(target=sample, name="distembed-meter", daemon=True).start()
    try:
        yield lambda: combined([since(before, {**traffic.totals(), "peak_memory": peak[0]})])
    finally:
        ended.set()


def worker_usage(seconds: float, dask_worker: Any) -> dict[str, int]:
    """Return a worker's traffic so far, and the peak that Dask saw in the last `seconds`."""
    dask_worker.monitor.update()
    times, sizes = (dask_worker.monitor.quantities[name] for name in ("time", "memory"))
    peak = max(size for at, size in zip(times, sizes, strict=True) if at >= times[-1] - seconds)
    return {**traffic.totals(), "peak_memory": peak}


def since(before: Mapping[str, int] | None, after: Mapping[str, int]) -> dict[str, int]:
    return {
        **after,
        **{name: after.get(name, 0) - (before or {}).get(name, 0) for name in _TRAFFIC},
    }


def combined(readings: list[dict[str, int]]) -> dict[str, int]:
    """Add up the processes' traffic, and take the largest of their peaks."""
    peak = max(reading["peak_memory"] for reading in readings)
    return {"peak_memory": peak} | {name: sum(r[name] for r in readings) for name in _TRAFFIC}
