"""Keeping large results on one worker, from step to step of an iterative stage.

Dask sends a task to the worker on which it expects the earliest start. It does not know that the
next step will need the same strip again, so it moves strips back and forth. It also deals
neighbouring strips to different workers, whose terms must then travel before they can be added.

So the chunks of a persisted collection are dealt out in consecutive ranges, and a task goes where
its own largest input is. This is only a preference. Dask may still steal a task, and runs it
elsewhere if its worker is gone or paused.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from graphlib import TopologicalSorter
from itertools import accumulate
from math import inf
from typing import Any, NamedTuple

import numpy as np
from dask.highlevelgraph import HighLevelGraph, MaterializedLayer

from distembed.runtime.engine import Graph

# A smaller result is cheap to move, so it does not decide where a task runs.
LEAST_BYTES = 1_000_000


class Home(NamedTuple):
    """Where a result belongs.

    Attributes
    ----------
    position
        From 0 to 1, along the row of all workers' threads. It stays valid when workers change.
    size
        The bytes of the persisted result that is there, or infinity if it is yet to be made.
    """

    position: float
    size: float


def find_homes(
    tasks: Graph, held: Mapping[Any, Home], to_persist: Collection[Any]
) -> dict[Any, Home]:
    """Return a home for the tasks that are `to_persist`, or that follow from `held` results."""
    own_inputs = _own_inputs(tasks)
    positions = _even_positions([key for key in to_persist if key in tasks])
    homes = dict(held)
    for key in TopologicalSorter(own_inputs).static_order():
        if key not in tasks:
            continue
        candidates = [homes[source] for source in own_inputs[key] if source in homes]
        if candidates:
            homes[key] = _largest(candidates)
        elif key in positions:
            for step in _leading_to(key, own_inputs):
                homes[step] = Home(positions[key], inf)
    return {key: home for key, home in homes.items() if key in tasks}


def with_preferred_workers(
    graph: Graph, homes: Mapping[Any, Home], threads: Mapping[str, int]
) -> HighLevelGraph:
    """Annotate tasks with the workers at their homes. `threads` has each worker's, by address."""
    addresses = sorted(threads)
    ends = list(accumulate(threads[address] for address in addresses))
    positions = [home.position * ends[-1] for home in homes.values()]
    numbers = np.searchsorted(ends, positions, side="right")
    preferred = {key: addresses[number] for key, number in zip(homes, numbers, strict=True)}
    # Dask calls an annotation with each key, and takes None for no annotation.
    annotations: dict[str, Any] = {
        "workers": preferred.get,
        "allow_other_workers": dict.fromkeys(preferred, True).get,
    }
    return HighLevelGraph({"tasks": MaterializedLayer(graph, annotations)}, {"tasks": set()})


def _own_inputs(tasks: Graph) -> dict[Any, list[Any]]:
    """Return each task's inputs, without those that it shares with other tasks of its layer."""
    uses = Counter(
        (_layer_of(key), source) for key, node in tasks.items() for source in node.dependencies
    )
    return {
        key: [source for source in node.dependencies if uses[_layer_of(key), source] == 1]
        for key, node in tasks.items()
    }


def _even_positions(keys: list[Any]) -> dict[Any, float]:
    """Spread the keys of each layer evenly, in their order. A lone key may go anywhere."""
    layers = defaultdict(list)
    for key in keys:
        layers[_layer_of(key)].append(key)
    positions = {}
    for members in layers.values():
        if len(members) > 1:
            for number, key in enumerate(sorted(members)):
                positions[key] = (number + 0.5) / len(members)
    return positions


def _largest(homes: list[Home]) -> Home:
    """Return the home with the most bytes. Of several such, the middle one is among the others."""
    most_bytes = max(home.size for home in homes)
    largest = sorted(home for home in homes if home.size == most_bytes)
    return largest[len(largest) // 2]


def _leading_to(key: Any, own_inputs: Mapping[Any, list[Any]]) -> set[Any]:
    """Return a task and those that work for it alone, such as reading and weighing a strip."""
    found = set()
    waiting = [key]
    while waiting:
        step = waiting.pop()
        if step in own_inputs and step not in found:
            found.add(step)
            waiting += own_inputs[step]
    return found


def _layer_of(key: Any) -> Any:
    return key[0] if isinstance(key, tuple) else key
