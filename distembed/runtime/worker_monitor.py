"""Watching a cluster's workers from the client, so that a job never waits for ever.

Dask's own time limits, `worker-ttl` and `no-workers-timeout`, hold as well, but are not enough.
They are settings of the scheduler, which a job does not own, and the second is off by default.
Neither names a silent worker to the client, or notices a silent scheduler.
"""

import logging
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import distributed

from distembed.errors import DistembedError, WorkerError
from distembed.version import __version__

logger = logging.getLogger(__name__)

# How long a cluster may be without workers.
WAIT_SECONDS = 120
# How long a worker may send no heartbeat, or take to answer a question.
SILENT_SECONDS = 30
# How long the scheduler may take to answer.
_SCHEDULER_SECONDS = 120
# How often the workers are asked a question that one of them leaves unanswered.
_ATTEMPTS = 3


class _Heartbeat(NamedTuple):
    """A worker's latest heartbeat, by two clocks that need not agree."""

    scheduler_time: float
    client_time: float


class WorkerMonitor:
    """Knows which of a cluster's workers answer, and asks only those."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._heartbeats: dict[str, _Heartbeat] = {}
        self._silent: set[str] = set()
        self._empty_since: float | None = None

    def answering(self) -> dict[str, Any]:
        """Return what the scheduler knows of each worker that is not silent, by its address."""
        workers = self._ask_scheduler("identity", n_workers=-1)["workers"]
        for address, worker in workers.items():
            self._note_heartbeat(address, worker["last_seen"])
        return {address: workers[address] for address in workers if address not in self._silent}

    def require_workers(self) -> None:
        """Raise once the cluster has for too long had no worker that answers. Call this often."""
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

    def require_same_version(self) -> None:
        """Raise unless the workers and the scheduler have the client's version of distembed."""

        # A nested function is pickled by value, so a process without distembed can run it.
        def installed_version() -> str | None:
            try:
                from distembed.version import __version__ as version
            except ImportError:
                return None
            return version

        answers = self.ask(installed_version)
        versions = {f"Worker {address}": version for address, version in answers.items()}
        versions["The scheduler"] = self._client.run_on_scheduler(installed_version)
        for process, version in versions.items():
            if version != __version__:
                found = f"distembed {version}" if version else "no distembed"
                raise WorkerError(f"{process} has {found}. Install version {__version__} there.")

    def ask(self, function: Callable[..., Any], *arguments: Any) -> dict[str, Any]:
        """Call a function on each worker that answers, and return the results by address."""
        for _ in range(_ATTEMPTS):
            addresses = list(self.answering())
            if not addresses:
                break
            try:
                return self._client.run(
                    function,
                    *arguments,
                    workers=addresses,
                    on_error="ignore",
                    callback_timeout=SILENT_SECONDS,
                )
            except TimeoutError:
                continue  # By now the worker counts as silent, so the next attempt leaves it out.
        return {}

    def sizes(self, keys: list[Any]) -> dict[Any, int]:
        """Return the bytes of each of these results."""
        return self._ask_scheduler("nbytes", keys=keys, summary=False)

    def _ask_scheduler(self, question: str, **arguments: Any) -> Any:
        """The client's own methods, such as `scheduler_info`, have no time limit."""
        scheduler = self._client.scheduler
        if scheduler is None:
            raise distributed.comm.CommClosedError
        ask = getattr(scheduler, question)
        return self._client.sync(ask, callback_timeout=_SCHEDULER_SECONDS, **arguments)

    def _note_heartbeat(self, address: str, scheduler_time: float) -> None:
        """Warn once of a worker whose latest heartbeat has stayed the same for too long."""
        now = time.monotonic()
        known = self._heartbeats.get(address)
        if known is None or known.scheduler_time != scheduler_time:
            self._heartbeats[address] = _Heartbeat(scheduler_time, now)
            self._silent.discard(address)
        elif now - known.client_time >= SILENT_SECONDS and address not in self._silent:
            self._silent.add(address)
            logger.warning(
                "Worker %s has been silent for %d s. Its tasks go to others once it is "
                "stopped, or after Dask's worker-ttl.",
                address,
                SILENT_SECONDS,
            )
