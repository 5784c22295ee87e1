"""Building the graphs that stages are made of: groups of tasks, trees and shuffles.

Every task gets a name that says what it does, which Dask's dashboard and profilers show. Values
are always combined in a fixed order, so the number of workers never changes a result.
"""

from __future__ import annotations

import inspect
import math
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import List, Task, TaskRef

from distembed.runtime.alignment import realigned
from distembed.runtime.blas import one_blas_thread

Function = Callable[..., Any]


class Call:
    """A function as Dask runs it: under a name, and with sums that repeat exactly.

    Give it to `map_blocks`, `blockwise`, `reduction` or a bag's methods in place of the function.
    Its token is random, so Dask never hashes the function or the arguments bound to it.
    """

    def __init__(self, name: str, function: Function) -> None:
        self.__name__ = name
        self.function = function
        self.label = f"{name}-{uuid.uuid4().hex}"

    @property
    def __signature__(self) -> inspect.Signature | None:
        """Dask reads this to learn whether to pass such keywords as `block_id` or `dtype`."""
        try:
            return inspect.signature(self.function)
        except ValueError:  # A compiled function may have none.
            return None

    def __dask_tokenize__(self) -> str:
        return self.label

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        copies: dict[int, np.ndarray] = {}
        arguments = realigned(arguments, copies)
        keywords = {name: realigned(value, copies) for name, value in keywords.items()}
        with one_blas_thread():
            return self.function(*arguments, **keywords)


def task(name: str, function: Function, *arguments: Any) -> Delayed:
    """Return the delayed value of `function(*arguments)`. See `layer` for the arguments."""
    return tasks(name, function, [arguments])[0]


def tasks(name: str, function: Function, arguments: Iterable[Sequence[Any]]) -> list[Delayed]:
    """Return the delayed value of `function(*row)` for each row of arguments."""
    rows: dict[tuple[int, ...], Any] = {(index,): row for index, row in enumerate(arguments)}
    graph, label = layer(name, function, rows)
    return [Delayed((label, *index), graph, layer=label) for index in rows]


def layer(
    name: str, function: Function, arguments: dict[tuple[int, ...], Sequence[Any]]
) -> tuple[HighLevelGraph, str]:
    """Return a graph that ends in a task for each index, and the name of that layer of tasks.

    An argument that is `Delayed`, or a list with some that are, is a dependency. Unlike
    `dask.delayed`, this searches no other argument. It also puts the tasks into one group, which
    a cluster's scheduler can queue.
    """
    call = Call(name, function)
    dependencies: dict[Any, Delayed] = {}
    nodes = {}
    for index, row in arguments.items():
        key = (call.label, *index)
        linked = [_as_task_argument(value, dependencies) for value in row]
        nodes[key] = Task(key, call, *linked)
    graph = HighLevelGraph.from_collections(call.label, nodes, list(dependencies.values()))
    return graph, call.label


def _as_task_argument(value: Any, dependencies: dict[Any, Delayed]) -> Any:
    """Replace delayed values by references, and note one value of each layer in `dependencies`."""
    # This is no closure within `layer`: one that calls itself is a reference cycle, which would
    # keep persisted results alive until the garbage collector runs.
    if isinstance(value, Delayed):
        dependencies[value.__dask_layers__()] = value
        return TaskRef(value.key)
    if isinstance(value, list) and any(isinstance(item, Delayed) for item in value):
        return List(*(_as_task_argument(item, dependencies) for item in value))
    return value


def after(name: str, writes: list[Delayed], record: Any) -> Delayed:
    """Return a delayed value that is `record`, but only once the `writes` have run."""
    return task(name, _second, writes, record)


def _second(_first: Any, second: Any) -> Any:
    return second


def tree(name: str, combine: Function, values: Sequence[Delayed], fan_in: int = 4) -> Delayed:
    """Call `combine` on lists of up to `fan_in` neighbouring values, until one value is left."""
    while len(values) > 1:
        groups = _grouped(values, fan_in)
        # Only the last group can be a single value, which passes to the next level as it is.
        left_over = groups.pop() if len(groups[-1]) == 1 else []
        values = tasks(name, combine, [(group,) for group in groups]) + left_over
    return values[0]


class ByTarget(dict[int, Any]):
    """What a task sends through a `shuffle`: a value for some or all of the targets."""


class _Route(NamedTuple):
    """Some of a shuffle's targets, and the tasks that hold all their values, in order."""

    targets: list[int]
    sources: list[Delayed]


def shuffle(
    name: str, sources: list[Delayed], targets: Sequence[int], combine: Function, fan_in: int = 16
) -> list[list[Delayed]]:
    """Regroup what the sources send, by target.

    Sending directly would take a task for each source and target. So each level merges `fan_in`
    sources, and splits the targets as many ways. Its tasks stay as small as one source.

    Parameters
    ----------
    sources
        Tasks that return `ByTarget`.
    combine
        `combine(target, values)` merges what several sources sent to one target.

    Returns
    -------
    list of list of Delayed
        For each target at most `fan_in` values, in the order of the sources. A value is None where
        nothing was sent.
    """
    # All routes of one level have the same number of sources.
    routes = [_Route(list(targets), sources)]
    while len(routes[0].sources) > fan_in:
        routes = _split_routes(name, routes, fan_in)
        routes = _merge_sources(name, routes, combine, fan_in)

    arguments = []
    for route in routes:
        for target in route.targets:
            arguments += [(source, target) for source in route.sources]
    values = tasks(f"{name}-split", ByTarget.get, arguments)
    return _grouped(values, len(routes[0].sources))


def _split_routes(name: str, routes: list[_Route], fan_in: int) -> list[_Route]:
    """Divide each route's targets among up to `fan_in` new routes."""
    target_groups = []
    arguments = []
    for route in routes:
        group_size = math.ceil(len(route.targets) / fan_in)
        for targets in _grouped(route.targets, group_size):
            target_groups.append(targets)
            arguments += [(source, targets) for source in route.sources]
    selections = tasks(f"{name}-split", _select_targets, arguments)
    source_groups = _grouped(selections, len(routes[0].sources))
    return list(map(_Route, target_groups, source_groups))


def _merge_sources(name: str, routes: list[_Route], combine: Function, fan_in: int) -> list[_Route]:
    """Merge each route's sources, `fan_in` neighbours at a time."""
    arguments = []
    for route in routes:
        arguments += [(combine, group) for group in _grouped(route.sources, fan_in)]
    merged = tasks(f"{name}-merge", _merge_by_target, arguments)
    source_groups = _grouped(merged, len(merged) // len(routes))
    target_groups = [route.targets for route in routes]
    return list(map(_Route, target_groups, source_groups))


def _select_targets(sent: ByTarget, targets: Sequence[int]) -> dict[int, Any]:
    return {target: sent[target] for target in targets if target in sent}


def _merge_by_target(combine: Function, selections: Sequence[Mapping[int, Any]]) -> ByTarget:
    merged = ByTarget()
    for target in sorted(set().union(*selections)):
        values = [selection[target] for selection in selections if target in selection]
        merged[target] = combine(target, values)
    return merged


def _grouped(items: Sequence[Any], size: int) -> list[list[Any]]:
    """Split the items into lists of `size` neighbours. The last may be shorter."""
    return [list(items[start : start + size]) for start in range(0, len(items), size)]
