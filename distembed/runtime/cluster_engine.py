"""Running graphs on a Dask cluster."""

import os
import ssl
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import distributed
from distributed.client import ClosedClientError
from distributed.comm import CommClosedError

from distembed.errors import DistembedError, InputError, WorkerError
from distembed.runtime import meter
from distembed.runtime.engine import Engine, Graph, RunSettings
from distembed.runtime.memory import MemoryBudget, default_memory
from distembed.runtime.worker_checks import (
    SHARED_STORAGE,
    Admission,
    Roll,
    first_unseen,
    guard_tasks,
)
from distembed.store.location import Location

_QUIET_SECONDS, _CANCEL_SECONDS = 1, 10
_PLACES_TRIED = 16
_WORKER_SHARE = 0.75  # Dask pauses a worker at 80% of its limit.
_AGAIN = "Finished work is kept, so run the command again"


class ClusterEngine(Engine):
    def __init__(self, client: Any, limit: int | None) -> None:
        super().__init__()
        self._client, self._limit, self.scheduler = client, limit, client
        self._roll, self._admission = Roll(client), Admission()
        while not self._survey():
            # An adaptive cluster starts its first worker only once it has a task.
            with _explained():
                list(self._completed([client.submit(os.getpid, pure=False)]))

    @contextmanager
    def measured(self) -> Iterator[Callable[[], dict[str, int]]]:
        self._survey()
        before = self._everywhere(meter.worker_usage, 0)
        with meter.measured() as own:

            def used() -> dict[str, int]:
                after = self._everywhere(meter.worker_usage, time.monotonic() - started)
                return meter.combined(
                    [own(), *(meter.since(before.get(w), after[w]) for w in after)]
                )

            started = time.monotonic()
            yield used

    def require_visible(self, places: Iterable[Location]) -> None:
        """Try one object in each of a few folders, which finds a missing mount or credential."""
        samples = list({place.parent: place for place in places}.values())[:_PLACES_TRIED]
        for worker, problem in self._everywhere(first_unseen, samples).items():
            if problem:
                raise WorkerError(f"Worker {worker} cannot see {problem}. {SHARED_STORAGE}")

    def require_shared(self, place: Location) -> None:
        self._admission = Admission(place)

    def _compute(self, graph: Graph, keys: list[Any], settings: RunSettings) -> list[Any]:
        held = self._persist(graph, keys, settings)
        with _explained():
            results = {f.key: value for f, value in self._completed(list(held), with_results=True)}
        return [results[future.key] for future in held]

    def _persist(self, graph: Graph, keys: list[Any], settings: RunSettings) -> list[Any]:
        """Every task has a future, for the progress. Dropping it lets its result go."""
        held = {key: node for key, node in graph.items() if isinstance(node, distributed.Future)}
        if new := guard_tasks(graph, self._admission):
            wanted = set(keys)
            if settings.progress:
                settings.progress.plan(len(new))
            with _explained():
                for future in self._completed(self._client.get(held | new, list(new), sync=False)):
                    if future.key in wanted:
                        held[future.key] = future
                    if settings.progress:
                        settings.progress.tick()
        return [held[key] for key in keys]

    def _completed(self, futures: list[Any], with_results: bool = False) -> Iterator[Any]:
        """Take the futures, and yield them as they end."""
        ended = distributed.as_completed(futures, self._client.loop, with_results)
        futures.clear()
        try:
            while not ended.is_empty():
                with ended.thread_condition:
                    ended.thread_condition.wait_for(ended.has_ready, _QUIET_SECONDS)
                if ended.has_ready():
                    future = (item := next(ended))[0] if with_results else (item := next(ended))
                    if future.status in ("error", "cancelled"):
                        future.result()
                    yield item
                else:
                    self._roll.require_some()
        finally:
            if unfinished := list(ended.futures):
                with suppress(Exception):
                    cancelled = partial(self._client.cancel, unfinished, asynchronous=True)
                    self._client.sync(cancelled, callback_timeout=_CANCEL_SECONDS)

    def _survey(self) -> bool:
        """Check the workers, if there are any, and plan for the least memory that a thread has."""
        with _explained():
            if not (workers := self._roll.answering().values()):
                return False
            self._roll.require_same_version()
        self.processes, self.threads = len(workers), sum(w["nthreads"] for w in workers)
        budgets = (MemoryBudget(self._limit_of(w), w["nthreads"], local=False) for w in workers)
        self.budget = min(budgets, key=lambda budget: budget.limit / budget.threads)
        return True

    def _limit_of(self, worker: Mapping[str, Any]) -> int:
        limits = [int((worker["memory_limit"] or 0) * _WORKER_SHARE), self._limit]
        return min(filter(None, limits), default=default_memory())

    def _everywhere(self, function: Callable[..., Any], *arguments: Any) -> dict[str, Any]:
        with _explained():
            return self._roll.ask(function, *arguments)


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except distributed.KilledWorker:
        raise DistembedError(
            f"Workers keep dying on one task, most likely for lack of memory. {_AGAIN} with "
            "larger workers or a lower --memory."
        ) from None
    except (CancelledError, ClosedClientError, OSError) as error:
        # A task's own trouble with storage is an OSError too.
        causes = (error, error.__cause__)
        if isinstance(error, OSError) and not any(
            isinstance(c, CommClosedError | TimeoutError) for c in causes
        ):
            raise
        raise DistembedError(
            f"The Dask scheduler was lost, or cancelled the job. {_AGAIN}."
        ) from None
    except ModuleNotFoundError as error:
        raise WorkerError(f"A worker lacks {error.name}. Install it there. {_AGAIN}.") from None


def connect(address: str) -> Any:
    """Connect to an address, or through a scheduler file. TLS follows Dask's configuration."""
    in_file = os.path.isfile(address)
    if not in_file and ":" not in address:
        raise InputError(f"--scheduler {address} is no file and no address. Give tcp://HOST:PORT.")
    try:
        target = {"scheduler_file" if in_file else "address": address}
        return distributed.Client(**target, set_as_default=False)
    except (TypeError, RuntimeError, ssl.SSLError) as error:
        raise InputError(
            f"The scheduler and this client do not agree on TLS ({error}). Set "
            "distributed.comm.tls in Dask's configuration."
        ) from None
    except (OSError, ValueError) as error:
        shown = Location(address) if "://" in address else address
        raise DistembedError(
            f"Cannot reach a Dask scheduler at {shown} ({error}). Check --scheduler."
        ) from None
