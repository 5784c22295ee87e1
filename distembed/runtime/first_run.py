"""A first run has to compile the kernels. This says so, and has idle cores compile ahead.

numba compiles one function at a time in each process, so the help comes from other processes. They
leave their machine code in the cache, where the run finds it when it gets that far.
"""

import logging
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from numba.core import event

from distembed.kernels import usual
from distembed.runtime.memory import MB, MemoryBudget

logger = logging.getLogger(__name__)

_MESSAGE = "compiling for this processor, which later runs will skip"
# Each helper takes a second to start, so more than these gain nothing.
_MOST_HELPERS = 5
# A helper takes about a quarter of this. The rest of the memory is left to the run.
_BYTES_PER_HELPER = 1000 * MB


@contextmanager
def compiling_ahead(budget: MemoryBudget, bars: Any) -> Iterator[None]:
    """Within this, the first usual kernel that is not in the cache starts the helpers."""
    listener = _Listener(_helper_count(budget), bars)
    try:
        with event.install_listener("numba:compile", listener):
            yield
    finally:
        for helper in listener.helpers:
            helper.terminate()
            helper.wait()


def _helper_count(budget: MemoryBudget) -> int:
    """A limit that the user has set has no room for other processes."""
    if budget.binding or not budget.local:
        return 0
    return min(budget.threads - 1, budget.limit // _BYTES_PER_HELPER, _MOST_HELPERS)


class _Listener(event.Listener):
    """Hears of each compilation in this process, while numba's lock is held."""

    def __init__(self, helper_count: int, bars: Any) -> None:
        self.helpers: list[subprocess.Popen[bytes]] = []
        self._helper_count = helper_count
        self._bars = bars
        self._has_begun = False

    def on_start(self, compilation: Any) -> None:
        kernel = compilation.data["dispatcher"]
        if self._has_begun or not usual.is_usual(kernel, compilation.data["args"]):
            return
        self._has_begun = True
        if kernel.stats.cache_path is None:
            logger.warning(
                "No folder for compiled code is writable, so every run compiles it again. "
                "Set NUMBA_CACHE_DIR to one that is."
            )
            return
        self._announce()
        with suppress(OSError):  # The run can do without them.
            for number in range(self._helper_count):
                self.helpers.append(_start_helper(number, self._helper_count))

    def on_end(self, compilation: Any) -> None:
        pass

    def _announce(self) -> None:
        logger.info("first run: %s", _MESSAGE)
        if self._bars:
            bar = self._bars.add_task("first run", total=1, note=_MESSAGE)
            self._bars.update(bar, completed=1, total=1, note=_MESSAGE)


def _start_helper(number: int, count: int) -> subprocess.Popen[bytes]:
    # The helper must import the very modules that this process has.
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    return subprocess.Popen(
        [sys.executable, "-P", "-m", usual.__name__, str(number), str(count)],
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
