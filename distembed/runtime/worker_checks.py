"""Whether a cluster's processes can take part, and which of them have stopped answering."""

import logging
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import distributed
from dask._task_spec import convert_legacy_graph
from dask.task_spec import Task, TaskRef

from distembed.errors import DistembedError, WorkerError
from distembed.runtime.blas import one_blas_thread
from distembed.runtime.engine import Graph
from distembed.runtime.graphs import realigned
from distembed.store.location import Location
from distembed.version import __version__

logger = logging.getLogger(__name__)
WAIT_SECONDS = 120
SILENT_SECONDS = 30
_ANSWER_SECONDS = 120
SHARED_STORAGE = (
    "Use storage that every worker can reach at the same path or URL, such as a shared mount or S3."
)


@dataclass(frozen=True)
class Admission:
    """What each task demands of its worker: the client's version, and sight of `shared`."""

    shared: Location | None = None
    version: str = __version__
    job: str = field(default_factory=lambda: uuid.uuid4().hex)

    @contextmanager
    def __call__(self) -> Iterator[None]:
        try:
            _admit(self)
            yield
        except WorkerError as error:
            raise WorkerError(f"On worker {distributed.get_worker().address}: {error}") from None


def guard_tasks(graph: Graph, admission: Admission) -> Graph:
    """Return the graph's tasks, each in a `_GuardedTask`. Futures are left out."""
    guarded = {}
    # Bags and reductions still write their tasks as tuples.
    for key, node in convert_legacy_graph(graph).items():
        if isinstance(node, Task):
            function = _GuardedTask(node, admission)
            guarded[key] = Task(key, function, *map(TaskRef, function.input_keys))
        else:
            guarded[key] = node
    return guarded


class _GuardedTask:
    """A whole task, run only on an admitted worker, and with sums that repeat exactly."""

    def __init__(self, task: Task, admission: Admission) -> None:
        self.task = task
        self.admission = admission
        self.input_keys = tuple(task.dependencies)

    def __dask_tokenize__(self) -> Any:
        """Spare the scheduler from hashing the arguments when a later graph has this task too."""
        return self.task.key

    def __call__(self, *inputs: Any) -> Any:
        with self.admission(), one_blas_thread():
            values = dict(zip(self.input_keys, realigned(inputs, {}), strict=True))
            return self.task(values)


@lru_cache(maxsize=16)
def _admit(admission: Admission) -> None:
    if admission.version != __version__:
        raise WorkerError(f"It has distembed {__version__}. Install {admission.version} there.")
    if admission.shared and (unseen := first_unseen([admission.shared])):
        raise WorkerError(f"It cannot see {unseen}. {SHARED_STORAGE}")


def first_unseen(places: Sequence[Location]) -> str | None:
    for place in places:
        try:
            if not place.exists():
                return str(place)
        except Exception as error:
            return f"{place} ({type(error).__name__})"
    return None


class Roll:
    """A cluster's workers. Dask itself would wait for ever for one, or for its scheduler."""

    def __init__(self, client: Any) -> None:
        self._client, self._silent = client, set[str]()
        self._heard: dict[str, tuple[float, float]] = {}
        self._empty_since: float | None = None

    def answering(self) -> dict[str, Any]:
        """Return the workers that the scheduler hears from, and name any that has gone silent."""
        client, now = self._client, time.monotonic()
        if client.scheduler is None:
            raise distributed.comm.CommClosedError
        identity = client.scheduler.identity
        workers = client.sync(identity, n_workers=-1, callback_timeout=_ANSWER_SECONDS)["workers"]
        for address, facts in workers.items():
            if self._heard.get(address, (None,))[0] != facts["last_seen"]:
                self._heard[address] = facts["last_seen"], now
                self._silent.discard(address)
            elif now - self._heard[address][1] >= SILENT_SECONDS and address not in self._silent:
                self._silent.add(address)
                logger.warning(
                    "Worker %s has been silent for %d s. Its tasks go to others once it is "
                    "stopped, or after Dask's worker-ttl.",
                    *(address, SILENT_SECONDS),
                )
        return {address: facts for address, facts in workers.items() if address not in self._silent}

    def require_some(self) -> None:
        """Give up once the cluster has had no worker that answers for too long."""
        if self.answering():
            self._empty_since = None
        elif self._empty_since is None:
            logger.warning("The cluster has no workers; waiting up to %d s.", WAIT_SECONDS)
            self._empty_since = time.monotonic()
        elif time.monotonic() - self._empty_since > WAIT_SECONDS:
            raise DistembedError(
                f"No worker joined the cluster within {WAIT_SECONDS} s. Start one with "
                "`dask worker ADDRESS`, and run the command again."
            )

    def ask(self, function: Callable[..., Any], *arguments: Any) -> dict[str, Any]:
        """Call on each worker that answers. A silent one is passed over at the next try."""
        for _ in range(3):
            if not (workers := list(self.answering())):
                break
            try:
                limits = {"on_error": "ignore", "callback_timeout": SILENT_SECONDS}
                return self._client.run(function, *arguments, workers=workers, **limits)
            except TimeoutError:
                continue
        return {}

    def require_same_version(self) -> None:
        # A nested function travels by value, so a process without distembed can run it.
        def installed() -> str | None:
            try:
                from distembed.version import __version__ as theirs
            except ImportError:
                return None
            return theirs

        versions = {f"Worker {address}": own for address, own in self.ask(installed).items()}
        versions["The scheduler"] = self._client.run_on_scheduler(installed)
        for process, version in versions.items():
            if version != __version__:
                found = f"distembed {version}" if version else "no distembed"
                raise WorkerError(f"{process} has {found}. Install version {__version__} there.")
