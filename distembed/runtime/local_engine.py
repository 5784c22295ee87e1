"""Running graphs in this process. Kernels release the GIL, so threads use every core."""

import os
import pickle
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator, MutableMapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import dask
import dask.threaded
import zict
from dask.callbacks import Callback
from dask.sizeof import sizeof

from distembed.runtime import allocator, meter
from distembed.runtime.engine import Engine, Graph, RunSettings
from distembed.runtime.graphs import Pieces
from distembed.runtime.memory import MemoryBudget
from distembed.runtime.progress import StageProgress
from distembed.store.location import Location

_TRIMMED_SHARE = 0.7
_SPILL_HEADROOM = 2  # Results that come and go leave holes in the heap.


class _Hooks(NamedTuple):
    """A callback as Dask's local schedulers take it. A `Callback` would see other threads' jobs."""

    start: Callable[..., None] | None = None
    start_state: Callable[..., None] | None = None
    pretask: Callable[..., None] | None = None
    posttask: Callable[..., None] | None = None
    finish: Callable[..., None] | None = None


class LocalEngine(Engine):
    """`get` is one of Dask's local schedulers."""

    def __init__(self, get: Callable[..., Any], budget: MemoryBudget) -> None:
        super().__init__()
        self._get, self.budget, self.processes, self.threads = get, budget, 1, budget.threads
        allocator.keep_within(budget.limit)
        self.scheduler = (
            partial(get, num_workers=budget.threads) if get is dask.threaded.get else get
        )

    def measured(self) -> AbstractContextManager[Callable[[], dict[str, int]]]:
        allocator.return_freed_memory(above=self.budget.limit // 4)
        return meter.measured()

    def require_visible(self, places: Iterable[Location]) -> None:
        """Tasks see what the client sees."""

    def _compute(self, graph: Graph, keys: list[Any], settings: RunSettings) -> list[Any]:
        options: dict[str, Any] = {"callbacks": list(Callback.active)}
        if settings.progress:
            options["callbacks"].append(_reporting(settings.progress))
        if self.budget.binding:
            options["callbacks"].append(_trimming(int(_TRIMMED_SHARE * self.budget.limit)))
        with ExitStack() as stack:
            if settings.allowance and settings.spill:
                options["cache"] = stack.enter_context(
                    _results(settings.allowance.held // _SPILL_HEADROOM, settings.spill)
                )
            if self._get is dask.threaded.get and not dask.config.get("pool", None):
                # Dask's own pool would leave tasks writing after a failure has released the lock.
                threads = (settings.allowance or self.budget).threads
                options["pool"] = stack.enter_context(ThreadPoolExecutor(threads, "distembed"))
            results = self._get(graph, keys, **options)
        return list(results)


def _reporting(progress: StageProgress) -> _Hooks:
    def start_state(_graph: Any, state: dict[str, Any]) -> None:
        progress.plan(len(state["ready"]) + len(state["waiting"]))

    return _Hooks(start_state=start_state, posttask=lambda *_: progress.tick())


def _trimming(above: int) -> _Hooks:
    return _Hooks(posttask=lambda *_: allocator.return_freed_memory(above))


class _SpilledResults(MutableMapping[Any, Any]):
    """Pickles in a folder. `zict.File` takes only strings as keys, and Dask's are tuples."""

    def __init__(self, folder: str) -> None:
        self._folder = Path(folder)
        self._paths: dict[Any, Path] = {}

    def __setitem__(self, key: Any, value: Any) -> None:
        path = self._paths.get(key) or self._folder / uuid.uuid4().hex
        with path.open("wb") as file:
            pickle.dump(value, file, protocol=5)
        self._paths[key] = path

    def __getitem__(self, key: Any) -> Any:
        with self._paths[key].open("rb") as file:
            return pickle.load(file)

    def __delitem__(self, key: Any) -> None:
        self._paths.pop(key).unlink()

    def __contains__(self, key: object) -> bool:
        return key in self._paths

    def __iter__(self) -> Iterator[Any]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)


@contextmanager
def _results(room: int, place: Location) -> Iterator[Any]:
    """Yield a mapping for the scheduler's results, which spills as a Dask worker's does."""
    parent = dask.config.get("temporary-directory", None)
    if not parent and place.is_local:  # The system's own folder may be small, or in memory.
        os.makedirs(parent := place.url, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="distembed-", dir=parent) as folder:
        disk = _SpilledResults(folder)
        # Pieces are split at once, and count as their task's own memory until then.
        results = zict.Buffer({}, disk, room, lambda _, v: 0 if type(v) is Pieces else sizeof(v))
        try:
            yield results
        finally:
            results.fast.clear()  # It refers to itself, and would wait for the garbage collector.
