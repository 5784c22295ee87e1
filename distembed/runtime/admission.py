"""Checking a worker before each task, since it may have joined after the others were checked.

A worker plugin cannot do this. A worker whose plugin fails to set up only logs the error, and
takes tasks all the same. A plugin also stays on the cluster after its client has gone.
"""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import distributed
from dask._task_spec import convert_legacy_graph
from dask.task_spec import Task, TaskRef

from distembed.errors import WorkerError
from distembed.runtime.alignment import realigned
from distembed.runtime.blas import one_blas_thread
from distembed.runtime.engine import Graph
from distembed.store.location import Location
from distembed.version import __version__

# The remedy for a worker that cannot see the corpus or the model.
SHARED_STORAGE = (
    "Use storage that every worker can reach at the same path or URL, such as a shared mount or S3."
)


@dataclass(frozen=True)
class Admission:
    """What the tasks of one job demand of a worker.

    Attributes
    ----------
    shared
        An object that the worker must see, to prove that it has the client's storage.
    version
        The client's version of distembed.
    job
        Tells jobs apart, so that a worker is checked again for each.
    """

    shared: Location | None = None
    version: str = __version__
    job: str = field(default_factory=lambda: uuid.uuid4().hex)


def guard_tasks(graph: Graph, admission: Admission) -> Graph:
    """Return the graph with each task in a `_GuardedTask`, and without its futures."""
    guarded = {}
    # Bags and reductions still write their tasks as tuples, which Dask converts by this function.
    for key, node in convert_legacy_graph(graph).items():
        if isinstance(node, Task):
            function = _GuardedTask(node, admission)
            inputs = [TaskRef(input_key) for input_key in function.input_keys]
            guarded[key] = Task(key, function, *inputs)
        else:
            guarded[key] = node
    return guarded


class _GuardedTask:
    """Runs a task only on an admitted worker, and with sums that repeat exactly.

    It wraps the whole task, so it also covers the functions that Dask puts into a collection.
    """

    def __init__(self, task: Task, admission: Admission) -> None:
        self.task = task
        self.admission = admission
        self.input_keys = tuple(task.dependencies)

    def __dask_tokenize__(self) -> Any:
        """Spare the scheduler from hashing the arguments when a later graph has this task too."""
        return self.task.key

    def __call__(self, *inputs: Any) -> Any:
        values = dict(zip(self.input_keys, realigned(inputs, {}), strict=True))
        try:
            _require_admitted(self.admission)
            with one_blas_thread():
                return self.task(values)
        except WorkerError as error:
            # The task raises this too, if the worker has another copy of a file.
            raise WorkerError(f"On worker {distributed.get_worker().address}: {error}") from None


@lru_cache(maxsize=16)
def _require_admitted(admission: Admission) -> None:
    """Raise unless this worker meets the demands. One that has passed is not checked again."""
    if admission.version != __version__:
        raise WorkerError(f"It has distembed {__version__}. Install {admission.version} there.")
    if admission.shared is None:
        return
    unseen = first_unseen([admission.shared])
    if unseen:
        raise WorkerError(f"It cannot see {unseen}. {SHARED_STORAGE}")


def first_unseen(places: Sequence[Location]) -> str | None:
    """Describe the first of these objects that this process cannot see, if there is one."""
    for place in places:
        try:
            if not place.exists():
                return str(place)
        except Exception as error:  # Each file system has errors of its own.
            return f"{place} ({type(error).__name__})"
    return None
