"""Running tasks on a Dask cluster."""

import logging
import os
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import Any

import distributed
from threadpoolctl import ThreadpoolController

from distembed.errors import DistembedError, InputError
from distembed.options import Resources
from distembed.runtime.progress import Tick
from distembed.store.location import Location
from distembed.store.memory import Memory
from distembed.version import __version__

logger = logging.getLogger(__name__)
_WAIT_SECONDS = 120
_PLACES_TRIED = 16
_HELD_SHARE = 0.35
_HELD_WITHOUT_LIMIT = 1 << 30


class Cluster:
    """Sends task `i` to the same worker each time, so that it finds its tiles in memory."""

    def __init__(self, client: Any) -> None:
        self._client = client
        workers = client.scheduler_info(n_workers=-1)["workers"].values()
        self.workers = sum(worker["nthreads"] for worker in workers)
        limit = min(worker["memory_limit"] or 0 for worker in workers)
        self.memory = Memory(uuid.uuid4().hex, int(limit * _HELD_SHARE) or _HELD_WITHOUT_LIMIT)

    def map(self, task: Callable[[Any], Any], items: Sequence[Any], tick: Tick) -> list[Any]:
        seats = [name for name, n in sorted(self._client.nthreads().items()) for _ in range(n)]
        futures = [
            self._client.submit(
                _with_one_blas_thread,
                _Opaque(task, item),
                key=f"distembed-{uuid.uuid4().hex}",
                workers=[seats[index % len(seats)]] if seats else None,
                allow_other_workers=bool(seats),
            )
            for index, item in enumerate(items)
        ]
        return self._gather(futures, tick)

    def partitions(self, bag: Any, tick: Tick) -> list[Any]:
        return self._gather(self._client.compute(bag.to_delayed()), tick)

    def compute(self, *collections: Any) -> tuple[Any, ...]:
        return tuple(self._client.compute(collections, sync=True))

    def require_visible(self, places: Iterable[Location]) -> None:
        """Try one object in each of a few folders, which finds a missing mount or credential."""
        samples = list({place.parent: place for place in places}.values())[:_PLACES_TRIED]
        for worker, problem in self._client.run(_first_unseen, samples).items():
            if problem:
                raise InputError(
                    f"Worker {worker} cannot see {problem}. Use storage that every worker can "
                    "reach at the same path or URL, such as a shared mount or S3."
                )

    def release_memory(self) -> None:
        with suppress(OSError):
            self._client.run(self.memory.release, on_error="ignore")

    def _gather(self, futures: list[Any], tick: Tick) -> list[Any]:
        try:
            for future in distributed.as_completed(futures, loop=self._client.loop):
                if future.status != "finished":
                    future.result()
                tick()
            return list(self._client.gather(futures))
        except BaseException:
            self._client.cancel(futures)
            raise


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

    for worker, version in client.run(installed).items():
        if version != __version__:
            found = f"distembed {version}" if version else "no distembed"
            raise InputError(f"Worker {worker} has {found}. Install version {__version__} there.")


class _Opaque:
    """A call that Dask will not search for keys and nested tasks."""

    def __init__(self, task: Callable[[Any], Any], item: Any) -> None:
        self.task, self.item = task, item


def _with_one_blas_thread(call: _Opaque) -> Any:
    with _blas().limit(limits=1):
        return call.task(call.item)


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def open_cluster(client: Any, resources: Resources) -> Iterator[Cluster]:
    """Use a Client, or connect to the scheduler in `resources`, and wait for a worker."""
    with ExitStack() as stack:
        if resources.scheduler:
            client = stack.enter_context(_connect(resources.scheduler))
        if not client.nthreads():
            logger.warning("The cluster has no workers; waiting up to %d s.", _WAIT_SECONDS)
            try:
                client.wait_for_workers(1, timeout=_WAIT_SECONDS)
            except TimeoutError:
                raise DistembedError(
                    "No worker joined the cluster. Start one with `dask worker ADDRESS`."
                ) from None
        _require_same_version(client)
        yield Cluster(client)


def _connect(address: str) -> Any:
    """Connect to an address, or through a scheduler file. TLS follows Dask's configuration."""
    in_file = os.path.isfile(address)
    if not in_file and ":" not in address:
        raise InputError(f"--scheduler {address} is no file and no address. Give tcp://HOST:PORT.")
    try:
        target = {"scheduler_file" if in_file else "address": address}
        return distributed.Client(**target, set_as_default=False)
    except (OSError, ValueError) as error:
        shown = Location(address) if "://" in address else address
        raise DistembedError(
            f"Cannot reach a Dask scheduler at {shown} ({error}). Check --scheduler."
        ) from None
