"""How many bytes and objects this process has read from and written to storage."""

import threading
from collections import Counter

_totals: Counter[str] = Counter()
_lock = threading.Lock()


def note(direction: str, size: int) -> None:
    """Count one object of `size` bytes. The direction is "read" or "written"."""
    with _lock:
        _totals[f"bytes_{direction}"] += size
        _totals[f"objects_{direction}"] += 1


def totals() -> Counter[str]:
    """Return `bytes_read`, `bytes_written`, `objects_read` and `objects_written` so far."""
    with _lock:
        return _totals.copy()
