"""What a stage used in each process: its storage traffic and its peak of resident memory."""

import ctypes
import threading
import time
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

import psutil

from distembed.store import traffic

_SECONDS_BETWEEN_SAMPLES = 0.05
_LONGEST_STAGE_SECONDS = 7 * 86_400  # A worker whose client died stops sampling in the end.
_USAGE = ("bytes_read", "bytes_written", "objects_read", "objects_written")


class _Meter(threading.Thread):
    def __init__(self) -> None:
        super().__init__(name="distembed-meter", daemon=True)
        self.before, self.peak, self.ended = traffic.totals(), 0, threading.Event()

    def run(self) -> None:
        process, deadline = psutil.Process(), time.monotonic() + _LONGEST_STAGE_SECONDS
        while time.monotonic() < deadline:
            self.peak = max(self.peak, process.memory_info().rss)
            if self.ended.wait(_SECONDS_BETWEEN_SAMPLES):
                return


_meters: dict[str, _Meter] = {}


def start(run: str) -> None:
    stop(run)
    _meters[run] = _Meter()
    _meters[run].start()


def stop(run: str) -> dict[str, int]:
    if not (meter := _meters.pop(run, None)):
        return {}
    meter.ended.set()
    meter.join()
    return {"peak_memory": meter.peak, **(traffic.totals() - meter.before)}


def combined(readings: Iterable[dict[str, int]]) -> dict[str, int]:
    """Add up the processes' traffic, and take the largest of their peaks."""
    total: Counter[str] = Counter()
    peak = 0
    for reading in readings:
        total.update(reading)
        peak = max(peak, reading.get("peak_memory", 0))
    return {"peak_memory": peak} | {name: total[name] for name in _USAGE}


def return_freed_memory() -> None:
    """glibc keeps freed pages, which would count against the next stage's budget."""
    with suppress(OSError, AttributeError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)
