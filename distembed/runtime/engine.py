"""What runs a graph: Dask's local scheduler or a cluster."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph, MaterializedLayer
from dask.optimization import cull

from distembed.runtime.graphs import tasks
from distembed.runtime.memory import Allowance, MemoryBudget
from distembed.runtime.progress import StageProgress
from distembed.store.location import Location

Graph = dict[Any, Any]
_OBJECTS_PER_TASK = 256


@dataclass(frozen=True)
class Terms:
    """How a graph is run. Results beyond the allowance go to `spill`, if there is one."""

    progress: StageProgress | None = None
    allowance: Allowance | None = None
    spill: Location | None = None


class _Held(MaterializedLayer):
    """A result, or a future, in the place of the task that made it."""


def graph_of(values: Sequence[Delayed]) -> Graph:
    """Return the tasks that the values need."""
    layers = HighLevelGraph.merge(*{id(v.dask): v.dask for v in values}.values()).layers.values()
    graph: Graph = {}
    for each in sorted(layers, key=lambda each: isinstance(each, _Held)):
        graph.update(each)
    return cull(graph, [value.key for value in values])[0]


class Engine(ABC):
    """`budget` is that of its smallest process, and `scheduler` is for other libraries' graphs."""

    budget: MemoryBudget
    processes: int
    threads: int
    scheduler: Any

    def persist(self, values: Sequence[Delayed], terms: Terms) -> list[Delayed]:
        """Compute values, and leave them where they are for as long as they are referred to."""
        keys = [value.key for value in values]
        held = self._run(graph_of(values), keys, terms) if keys else []
        return [
            Delayed(
                key,
                HighLevelGraph({str(key): _Held({key: own})}, {str(key): set()}),
                layer=str(key),
            )
            for key, own in zip(keys, held, strict=True)
        ]

    def compute(self, values: Sequence[Delayed], terms: Terms | None = None) -> list[Any]:
        keys = [value.key for value in values]
        return self._fetch(self._run(graph_of(values), keys, terms or Terms())) if keys else []

    def in_shares(self, name: str, function: Callable[..., Any], names: Sequence[str]) -> list[Any]:
        """Spread housekeeping on many objects over the workers, and return each share's result."""
        count = max(min(self.threads, len(names)), len(names) // _OBJECTS_PER_TASK)
        shares = (
            names[at * len(names) // count : (at + 1) * len(names) // count] for at in range(count)
        )
        return self.compute(tasks(name, function, zip(shares)))

    @abstractmethod
    def measured(self) -> AbstractContextManager[Callable[[], dict[str, int]]]:
        """Take stock of the workers, and yield a function that says what they have used since."""

    @abstractmethod
    def require_visible(self, places: Iterable[Location]) -> None:
        """Raise unless every worker can see these objects."""

    def require_shared(self, place: Location) -> None:  # noqa: B027
        """Let no later task run on a worker that cannot see this object."""

    @abstractmethod
    def _run(self, graph: Graph, keys: list[Any], terms: Terms) -> list[Any]:
        """Return what stands for each key's result in a later graph."""

    @abstractmethod
    def _fetch(self, held: list[Any]) -> list[Any]: ...
