"""Running graphs in this process. Kernels release the GIL, so threads use every core."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from typing import Any, NamedTuple

import dask
import dask.local
import dask.threaded
from dask.callbacks import Callback

from distembed.runtime import allocator, usage
from distembed.runtime.engine import Engine, Graph, RunSettings
from distembed.runtime.memory import MemoryBudget
from distembed.runtime.progress import StageProgress
from distembed.runtime.spilling import spilling_results

# The shares of the memory limit above which freed pages go back to the system.
_TRIM_BEFORE_STAGE = 0.25
_TRIM_AFTER_TASK = 0.7

# Results that come and go leave holes in the heap, so each byte of them counts this many times.
_SPILL_HEADROOM = 2


class LocalEngine(Engine):
    """Runs graphs with `get`, which is one of Dask's local schedulers."""

    def __init__(self, get: Callable[..., Any], budget: MemoryBudget) -> None:
        super().__init__()
        self.budget = budget
        self.processes = 1
        self.threads = budget.threads
        self.in_this_process = get in (dask.threaded.get, dask.local.get_sync)
        if get is dask.threaded.get:
            self.scheduler = partial(get, num_workers=budget.threads)
        else:
            self.scheduler = get
        self._get = get
        allocator.keep_within(budget.limit)

    def measured(self) -> AbstractContextManager[Callable[[], dict[str, int]]]:
        # What the last stage freed would count against this one.
        allocator.return_freed_memory(above=int(_TRIM_BEFORE_STAGE * self.budget.limit))
        return usage.measure_process()

    def _compute(self, graph: Graph, keys: list[Any], settings: RunSettings) -> list[Any]:
        options: dict[str, Any] = {"callbacks": self._callbacks(settings)}
        with ExitStack() as stack:
            if settings.allowance and settings.spill:
                room = settings.allowance.held // _SPILL_HEADROOM
                options["cache"] = stack.enter_context(spilling_results(room, settings.spill))
            if self._get is dask.threaded.get and not dask.config.get("pool", None):
                # Closing a pool waits for its tasks. Dask's own pool is never closed, so its tasks
                # would still be writing after a failure had released the lock.
                threads = settings.allowance.threads if settings.allowance else self.threads
                options["pool"] = stack.enter_context(ThreadPoolExecutor(threads, "distembed"))
            return list(self._get(graph, keys, **options))

    def _callbacks(self, settings: RunSettings) -> list[Any]:
        """Return the user's callbacks, such as Dask's profilers, and then ours."""
        callbacks: list[Any] = list(Callback.active)
        if settings.progress:
            callbacks.append(_progress_hooks(settings.progress))
        if self.budget.binding:
            threshold = int(_TRIM_AFTER_TASK * self.budget.limit)
            callbacks.append(_Hooks(posttask=lambda *_: allocator.return_freed_memory(threshold)))
        return callbacks


class _Hooks(NamedTuple):
    """A callback for one graph. An active `Callback` would see other threads' graphs too."""

    start: Callable[..., None] | None = None
    start_state: Callable[..., None] | None = None
    pretask: Callable[..., None] | None = None
    posttask: Callable[..., None] | None = None
    finish: Callable[..., None] | None = None


def _progress_hooks(progress: StageProgress) -> _Hooks:
    def plan(_graph: Graph, state: dict[str, Any]) -> None:
        progress.plan(len(state["ready"]) + len(state["waiting"]))

    return _Hooks(start_state=plan, posttask=lambda *_: progress.tick())
