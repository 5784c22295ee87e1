"""Running tasks on a Dask cluster."""

import logging
import os
import ssl
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from typing import Any

import distributed
from distributed.client import ClosedClientError
from distributed.comm import CommClosedError
from threadpoolctl import ThreadpoolController

from distembed.config import Workers
from distembed.errors import DistembedError, InputError, WorkerError
from distembed.runtime import meter
from distembed.runtime.budget import Allowance, Budget, Need, default_memory
from distembed.runtime.executor import Done, begin_stage, end_run
from distembed.store.location import Location
from distembed.store.memory import Memory
from distembed.version import __version__

logger = logging.getLogger(__name__)
WAIT_SECONDS = 120
_SECONDS_BETWEEN_CHECKS, _IDLE_CHECKS = 1, 3
_PLACES_TRIED = 16
_WORKER_SHARE = 0.75  # Dask pauses a worker at 80% of its limit.
_AGAIN = "Finished work is kept, so run the command again"


class Cluster:
    """Sends task `i` to the same worker each time, so that it finds its tiles in memory."""

    def __init__(self, client: Any, limit: int | None) -> None:
        self._client, self._limit = client, limit
        self.scheduler = client
        self._survey()
        # A worker that joins within a stage holds this much until the next.
        self.memory = Memory(uuid.uuid4().hex, self.budget.limit // 5)

    def prepare(self, stage: str, need: Need) -> Allowance:
        self._survey()
        allowance = self.budget.allow(stage, need)
        self._everywhere(partial(begin_stage, self.memory, allowance.held, self.budget.limit))
        meter.start(self.memory.run)
        return allowance

    def usage(self) -> dict[str, int]:
        stop = partial(meter.stop, self.memory.run)
        return meter.combined([stop(), *self._everywhere(stop)])

    def map(
        self, task: Callable[[Any], Any], items: Sequence[Any], indices: Sequence[int], done: Done
    ) -> None:
        def submit(left: Sequence[int]) -> list[Any]:
            seats = [name for name, n in sorted(self._client.nthreads().items()) for _ in range(n)]
            return [
                self._client.submit(
                    _run,
                    _Call(task, items[index]),
                    key=f"distembed-{uuid.uuid4().hex}",
                    workers=[seats[index % len(seats)]] if seats else None,
                    allow_other_workers=bool(seats),
                )
                for index in left
            ]

        with _explained():
            while indices:
                indices = self._gather(submit(indices), indices, done, seated=True)

    def partitions(self, bag: Any, indices: Sequence[int], done: Done) -> None:
        with _explained():
            every = bag.to_delayed()
            self._gather(self._client.compute([every[at] for at in indices]), indices, done)

    def require_visible(self, places: Iterable[Location]) -> None:
        """Try one object in each of a few folders, which finds a missing mount or credential."""
        samples = list({place.parent: place for place in places}.values())[:_PLACES_TRIED]
        for worker, problem in self._client.run(_first_unseen, samples, on_error="ignore").items():
            if problem:
                raise WorkerError(
                    f"Worker {worker} cannot see {problem}. Use storage that every worker can "
                    "reach at the same path or URL, such as a shared mount or S3."
                )

    def release_memory(self) -> None:
        end_run(self.memory)
        if self._client.status != "running":
            return
        with suppress(DistembedError, OSError):
            self._everywhere(partial(end_run, self.memory))
            self._everywhere(meter.return_freed_memory)

    def _survey(self) -> None:
        """Wait for a worker, check them all, and plan for the least memory a thread has."""
        with _explained():
            since = None
            while not (workers := self._client.scheduler_info(n_workers=-1)["workers"].values()):
                since = _without_workers(since)
                time.sleep(0.2)
            _require_same_version(self._client)
        self.workers = sum(worker["nthreads"] for worker in workers)
        budgets = (Budget(self._limit_of(w), w["nthreads"], local=False) for w in workers)
        self.budget = min(budgets, key=lambda budget: budget.limit / budget.threads)

    def _limit_of(self, worker: Mapping[str, Any]) -> int:
        limits = [int((worker["memory_limit"] or 0) * _WORKER_SHARE), self._limit]
        return min(filter(None, limits), default=default_memory())

    def _everywhere(self, call: Callable[[], Any]) -> list[Any]:
        """Call on each worker that still answers."""
        with _explained():
            return list(self._client.run(call, on_error="ignore").values())

    def _gather(
        self, futures: list[Any], indices: Sequence[int], done: Done, seated: bool = False
    ) -> list[int]:
        """Wait for the futures, and return the indices of those that must be submitted again."""
        pending, since, idle = dict(zip(futures, indices, strict=True)), None, 0
        ended = distributed.as_completed(futures, self._client.loop, with_results=True)
        try:
            while pending and idle < _IDLE_CHECKS:
                with ended.thread_condition:
                    ended.thread_condition.wait_for(ended.has_ready, _SECONDS_BETWEEN_CHECKS)
                if ended.has_ready():
                    future, result = next(ended)
                    if future.status == "cancelled" or isinstance(result, CancelledError):
                        raise CancelledError
                    done(pending.pop(future), result)
                    idle = 0
                elif not (running := self._client.processing()):
                    since = _without_workers(since)
                else:
                    # Dask never gives a newcomer the tasks that waited for a worker that died.
                    own = {future.key for future in pending}
                    stuck = seated and not any(own.intersection(keys) for keys in running.values())
                    stuck = stuck and any(future.status != "finished" for future in pending)
                    since, idle = None, idle + 1 if stuck else 0
            return list(pending.values())
        finally:
            if pending:
                with suppress(Exception):
                    self._client.cancel(list(pending))


def _without_workers(since: float | None) -> float:
    """Note that the cluster is empty, and give up once it has been for too long."""
    if since is None:
        logger.warning("The cluster has no workers; waiting up to %d s.", WAIT_SECONDS)
        return time.monotonic()
    if time.monotonic() - since > WAIT_SECONDS:
        raise DistembedError(
            f"No worker joined the cluster within {WAIT_SECONDS} s. Start one with "
            "`dask worker ADDRESS`, and run the command again."
        )
    return since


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
        if isinstance(error, OSError) and not any(isinstance(c, CommClosedError) for c in causes):
            raise
        raise DistembedError(
            f"The Dask scheduler was lost, or cancelled the job. {_AGAIN}."
        ) from None
    except ModuleNotFoundError as error:
        raise WorkerError(f"A worker lacks {error.name}. Install it there. {_AGAIN}.") from None


def _first_unseen(places: Sequence[Location]) -> str | None:
    for place in places:
        try:
            if not place.exists():
                return str(place)
        except Exception as error:
            return f"{place} ({type(error).__name__})"
    return None


def _require_same_version(client: Any) -> None:
    # A nested function travels by value, so a worker without distembed can run it.
    def installed() -> str | None:
        try:
            from distembed.version import __version__ as theirs
        except ImportError:
            return None
        return theirs

    for worker, version in client.run(installed, on_error="ignore").items():
        if version != __version__:
            found = f"distembed {version}" if version else "no distembed"
            raise WorkerError(f"Worker {worker} has {found}. Install version {__version__} there.")


class _Call:
    """A call that Dask will not search for keys and nested tasks."""

    def __init__(self, task: Callable[..., Any], *arguments: Any) -> None:
        self.task, self.version = partial(task, *arguments), __version__


def _run(call: _Call) -> Any:
    if call.version != __version__:  # This worker joined after the others were checked.
        raise WorkerError(f"A worker has distembed {__version__}. Install {call.version} there.")
    with _blas().limit(limits=1):
        return call.task()


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def open_cluster(client: Any, resources: Workers) -> Iterator[Cluster]:
    """Use a Client, or connect to the scheduler in `resources`, and wait for a worker."""
    with ExitStack() as stack:
        if resources.scheduler:
            client = stack.enter_context(_connect(resources.scheduler))
        yield Cluster(client, resources.memory)


def _connect(address: str) -> Any:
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
