"""Running graphs on a Dask cluster, and explaining the ways in which that can fail."""

import math
import os
import ssl
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import dask
import distributed
from distributed.client import ClosedClientError
from distributed.comm import CommClosedError
from distributed.scheduler import NoValidWorkerError, NoWorkerError

from distembed.errors import DistembedError, InputError, WorkerError
from distembed.runtime import locality, usage
from distembed.runtime.admission import SHARED_STORAGE, Admission, first_unseen, guard_tasks
from distembed.runtime.engine import Engine, Graph, RunSettings
from distembed.runtime.memory import MemoryBudget, default_memory
from distembed.runtime.worker_monitor import WorkerMonitor
from distembed.store.location import Location

# The share of its memory limit that a worker may use. Dask pauses it at 80%.
_WORKER_SHARE = 0.75
# In how many folders `require_visible` tries an object.
_FOLDERS_TRIED = 16
# Progress is counted by about this many of a graph's tasks, and by at least one in so many.
_FEWEST_WATCHED = 16
_WIDEST_STRIDE = 16
# How long no watched task may end before the client looks whether there are still workers.
_QUIET_SECONDS = 1
# After a failure: how long the scheduler may take to cancel, and then running tasks to end.
_CANCEL_SECONDS = 10
_DRAIN_SECONDS = 30
_SECONDS_BETWEEN_DRAIN_CHECKS = 0.1

_RUN_AGAIN = "Finished work is kept, so run the command again"


class ClusterEngine(Engine):
    """Runs graphs through a `distributed.Client`. `limit` is the most bytes for one worker."""

    def __init__(self, client: Any, limit: int | None) -> None:
        super().__init__()
        self.scheduler = client
        self._client = client
        self._limit = limit
        self._monitor = WorkerMonitor(client)
        self._admission = Admission()
        self._homes: WeakKeyDictionary[distributed.Future, locality.Home] = WeakKeyDictionary()
        with _explained_errors():
            while not self._plan_for_workers():
                # An adaptive cluster starts its first worker only once it has a task.
                self._gather([client.submit(os.getpid, pure=False)])

    @contextmanager
    def measured(self) -> Iterator[Callable[[], dict[str, int]]]:
        with _explained_errors():
            self._plan_for_workers()
        before = self._ask_workers(usage.read_worker, 0)
        started = time.monotonic()

        with usage.measure_process() as used_by_client:

            def used() -> dict[str, int]:
                after = self._ask_workers(usage.read_worker, time.monotonic() - started)
                readings = [used_by_client()]
                for address, reading in after.items():
                    readings.append(usage.since(before.get(address, {}), reading))
                return usage.combined(readings)

            yield used

    def require_visible(self, places: Iterable[Location]) -> None:
        """Try one object in each of a few folders, which finds a missing mount or credential."""
        by_folder = {place.parent: place for place in places}
        samples = list(by_folder.values())[:_FOLDERS_TRIED]
        for address, unseen in self._ask_workers(first_unseen, samples).items():
            if unseen:
                raise WorkerError(f"Worker {address} cannot see {unseen}. {SHARED_STORAGE}")

    def require_shared(self, place: Location) -> None:
        self._admission = Admission(place)

    def _compute(self, graph: Graph, keys: list[Any], settings: RunSettings) -> list[Any]:
        futures = self._run(graph, keys, settings, to_persist=())
        with _explained_errors():
            return self._gather(futures)

    def _persist(self, graph: Graph, keys: list[Any], settings: RunSettings) -> list[Any]:
        return self._run(graph, keys, settings, to_persist=keys)

    def _run(
        self, graph: Graph, keys: list[Any], settings: RunSettings, to_persist: Collection[Any]
    ) -> list[Any]:
        """Run the graph, and return a finished future for each key."""
        futures = {key: node for key, node in graph.items() if isinstance(node, distributed.Future)}
        tasks = guard_tasks(graph, self._admission)
        if not tasks:
            return [futures[key] for key in keys]

        wanted = set(keys)
        if settings.progress:
            settings.progress.plan(len(tasks))
        with _explained_errors():
            homes = locality.find_homes(tasks, self._homes_of(futures), to_persist)
            placed = self._placed(futures | tasks, homes)
            # A future keeps its result on the cluster, so only `pending` may refer to those that
            # are not wanted.
            watched = _watched_keys(tasks, wanted)
            pending = distributed.as_completed(
                self._client.get(placed, watched, sync=False), self._client.loop
            )
            with self._stopped_on_failure(pending, tasks):
                for number, future in enumerate(self._as_they_end(pending)):
                    _raise_if_failed(future)
                    if future.key in wanted:
                        futures[future.key] = future
                    if settings.progress:
                        # Each watched task stands for an even share of all.
                        for _ in range(number, len(tasks), len(watched)):
                            settings.progress.tick()
            self._remember_homes({futures[key]: homes[key] for key in to_persist if key in homes})
        return [futures[key] for key in keys]

    def _homes_of(self, futures: Mapping[Any, Any]) -> dict[Any, locality.Home]:
        return {
            key: self._homes[future] for key, future in futures.items() if future in self._homes
        }

    def _placed(self, graph: Graph, homes: Mapping[Any, locality.Home]) -> Any:
        """Return the graph with a preferred worker for each task that has a home."""
        if not homes or "workers" in dask.get_annotations():  # The user's own choice holds.
            return graph
        workers = self._monitor.answering()
        if len(workers) < 2:
            return graph
        threads = {address: worker["nthreads"] for address, worker in workers.items()}
        return locality.with_preferred_workers(graph, homes, threads)

    def _remember_homes(self, homes: Mapping[Any, locality.Home]) -> None:
        """Note where these futures belong, if they are large enough for tasks to follow them."""
        if not homes:
            return
        sizes = self._monitor.sizes([future.key for future in homes])
        for future, home in homes.items():
            if sizes[future.key] >= locality.LEAST_BYTES:
                self._homes[future] = home._replace(size=sizes[future.key])

    def _gather(self, futures: list[Any]) -> list[Any]:
        """Return the futures' results. `Client.gather` would wait for ever without workers."""
        pending = distributed.as_completed(futures, self._client.loop, with_results=True)
        results = {}
        with self._stopped_on_failure(pending, [future.key for future in futures]):
            for future, result in self._as_they_end(pending):
                _raise_if_failed(future)
                results[future.key] = result
        return [results[future.key] for future in futures]

    def _as_they_end(self, pending: Any) -> Iterator[Any]:
        """Iterate over an `as_completed`, and watch the workers whenever it is quiet.

        Its own `timeout` is for all its futures together, and no such limit suits every graph.
        """
        while not pending.is_empty():
            with pending.thread_condition:
                pending.thread_condition.wait_for(pending.has_ready, _QUIET_SECONDS)
            if pending.has_ready():
                yield next(pending)
            else:
                self._monitor.require_workers()

    @contextmanager
    def _stopped_on_failure(self, pending: Any, keys: Iterable[Any]) -> Iterator[None]:
        """Stop an `as_completed` and the tasks of these keys, before an error releases the lock."""
        try:
            yield
        except BaseException:
            # The scheduler may be what failed, and the first error is the one to report.
            with suppress(Exception):
                self._stop(list(pending.futures), set(keys))
            raise

    def _stop(self, futures: list[Any], keys: set[Any]) -> None:
        """Cancel futures, and wait for the tasks that have started, which Dask cannot interrupt."""
        cancel = partial(self._client.cancel, futures, asynchronous=True)
        self._client.sync(cancel, callback_timeout=_CANCEL_SECONDS)
        deadline = time.monotonic() + _DRAIN_SECONDS
        while time.monotonic() < deadline:
            if not any(self._monitor.ask(_is_working_on, keys).values()):
                break
            time.sleep(_SECONDS_BETWEEN_DRAIN_CHECKS)

    def _plan_for_workers(self) -> bool:
        """Check the present workers and set the budget by them. Return False if there are none."""
        workers = list(self._monitor.answering().values())
        if not workers:
            return False
        self._monitor.require_same_version()
        self.processes = len(workers)
        self.threads = sum(worker["nthreads"] for worker in workers)
        budgets = [self._budget_of(worker) for worker in workers]
        self.budget = min(budgets, key=lambda budget: budget.limit / budget.threads)
        return True

    def _budget_of(self, worker: Mapping[str, Any]) -> MemoryBudget:
        limits = []
        if worker["memory_limit"]:
            limits.append(int(worker["memory_limit"] * _WORKER_SHARE))
        if self._limit:
            limits.append(self._limit)
        limit = min(limits, default=default_memory())
        return MemoryBudget(limit, worker["nthreads"], local=False)

    def _ask_workers(self, function: Callable[..., Any], *arguments: Any) -> dict[str, Any]:
        with _explained_errors():
            return self._monitor.ask(function, *arguments)


def _watched_keys(tasks: Graph, wanted: set[Any]) -> list[Any]:
    """Return the wanted tasks, and a sample of the others by which to count progress.

    A future for every task would cost the scheduler and the workers more messages than the task.
    """
    stride = min(math.ceil(len(tasks) / _FEWEST_WATCHED), _WIDEST_STRIDE)
    return [key for number, key in enumerate(tasks) if key in wanted or number % stride == 0]


def _raise_if_failed(future: Any) -> None:
    if future.status in ("error", "cancelled"):
        future.result()


def _is_working_on(keys: set[Any], dask_worker: Any) -> bool:
    """Whether a worker is running one of these tasks, or may still start one."""
    states = {task.state for key, task in dask_worker.state.tasks.items() if key in keys}
    return bool(states - {"memory", "error", "released"})


@contextmanager
def _explained_errors() -> Iterator[None]:
    """Replace Dask's errors by ours, which name a remedy. A task's own error passes unchanged."""
    try:
        yield
    except distributed.KilledWorker:
        raise DistembedError(
            f"Workers keep dying on one task, most likely for lack of memory. {_RUN_AGAIN} with "
            "larger workers or a lower --memory."
        ) from None
    except (NoWorkerError, NoValidWorkerError):
        raise DistembedError(
            "No worker joined the cluster within its no-workers-timeout. Start one with "
            "`dask worker ADDRESS`, and run the command again."
        ) from None
    except ModuleNotFoundError as error:
        raise WorkerError(f"A worker lacks {error.name}. Install it there. {_RUN_AGAIN}.") from None
    except (CancelledError, ClosedClientError, OSError) as error:
        # A task's own trouble with storage is an OSError too.
        if isinstance(error, OSError) and not _is_lost_connection(error):
            raise
        raise DistembedError(
            f"The Dask scheduler was lost, or cancelled the job. {_RUN_AGAIN}."
        ) from None


def _is_lost_connection(error: OSError) -> bool:
    kinds = (CommClosedError, TimeoutError)
    return isinstance(error, kinds) or isinstance(error.__cause__, kinds)


def connect(address: str) -> Any:
    """Return a `Client` for an address or a scheduler file. TLS follows Dask's configuration."""
    is_file = os.path.isfile(address)
    if not is_file and ":" not in address:
        raise InputError(f"--scheduler {address} is no file and no address. Give tcp://HOST:PORT.")
    try:
        if is_file:
            return distributed.Client(scheduler_file=address, set_as_default=False)
        return distributed.Client(address, set_as_default=False)
    except (TypeError, RuntimeError, ssl.SSLError) as error:
        raise InputError(
            f"The scheduler and this client do not agree on TLS ({error}). Set "
            "distributed.comm.tls in Dask's configuration."
        ) from None
    except (OSError, ValueError) as error:
        # A Location shows a URL without its password.
        shown = Location(address) if "://" in address else address
        raise DistembedError(
            f"Cannot reach a Dask scheduler at {shown} ({error}). Check --scheduler."
        ) from None
