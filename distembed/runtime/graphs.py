"""The shapes of graph that stages are made of, each with task names that say what is done."""

from __future__ import annotations

import inspect
import uuid
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import List, Task, TaskRef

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


class Pieces(dict[int, Any]):
    """What a task sends through a `shuffle`: a piece for some or all of its targets."""


def layer(
    name: str, function: Function, arguments: dict[tuple[int, ...], Sequence[Any]]
) -> tuple[HighLevelGraph, str]:
    """Return a graph that ends in a task for each index, and the name of those tasks.

    An argument that is `Delayed`, or a list with some, is a dependency. Unlike `dask.delayed`,
    this searches no other argument, and makes one group, which the scheduler can queue.
    """
    call, inputs = Call(name, function), dict[Any, Delayed]()
    linked = partial(_linked, inputs)
    keyed = {(call.label, *index): own for index, own in arguments.items()}
    made = {key: Task(key, call, *map(linked, own)) for key, own in keyed.items()}
    return HighLevelGraph.from_collections(call.label, made, list(inputs.values())), call.label


def _linked(inputs: dict[Any, Delayed], value: Any) -> Any:
    """Not a closure: one that calls itself is a cycle, which would keep held values alive."""
    if isinstance(value, Delayed):
        inputs[value.__dask_layers__()] = value
        return TaskRef(value.key)
    if isinstance(value, list) and any(isinstance(each, Delayed) for each in value):
        return List(*(_linked(inputs, each) for each in value))
    return value


def tasks(name: str, function: Function, arguments: Iterable[Sequence[Any]]) -> list[Delayed]:
    """Return a task for each row of arguments."""
    indexed: dict[tuple[int, ...], Any] = {(at,): own for at, own in enumerate(arguments)}
    graph, label = layer(name, function, indexed)
    return [Delayed((label, *index), graph, layer=label) for index in indexed]


def task(name: str, function: Function, *arguments: Any) -> Delayed:
    return tasks(name, function, [arguments])[0]


def tree(name: str, combine: Function, values: Sequence[Delayed], fan_in: int = 4) -> Delayed:
    """Combine lists of neighbours until one value is left. Workers never change the order."""
    while len(values) > 1:
        groups = _grouped(values, fan_in)
        joined = tasks(name, combine, [(group,) for group in groups if len(group) > 1])
        values = joined + [group[0] for group in groups if len(group) == 1]
    return values[0]


def shuffle(
    name: str, sources: list[Delayed], targets: Sequence[int], combine: Function, fan_in: int = 16
) -> list[list[Delayed]]:
    """Return for each target at most `fan_in` pieces, in order; None where it was sent nothing.

    Each level joins `fan_in` sources by `combine(target, pieces)` and splits the targets as many
    ways, so tasks stay as small as a source, and their number is not sources times targets.
    """
    lanes = [(list(targets), sources)]
    while len(lanes[0][1]) > fan_in:
        lanes = [(p, nodes) for own, nodes in lanes for p in _grouped(own, -(-len(own) // fan_in))]
        count = len(lanes[0][1])
        parts = tasks(f"{name}-split", _some, [(n, own) for own, nodes in lanes for n in nodes])
        groups = [group for lane in _grouped(parts, count) for group in _grouped(lane, fan_in)]
        joined = iter(tasks(f"{name}-merge", _joined, [(combine, group) for group in groups]))
        lanes = [(own, list(islice(joined, -(-count // fan_in)))) for own, _ in lanes]
    wanted = [(node, target) for own, nodes in lanes for target in own for node in nodes]
    return _grouped(tasks(f"{name}-split", Pieces.get, wanted), len(lanes[0][1]))


def _some(pieces: Pieces, targets: Sequence[int]) -> dict[int, Any]:
    return {target: pieces[target] for target in targets if target in pieces}


def _joined(combine: Function, parts: Sequence[dict[int, Any]]) -> Pieces:
    targets = sorted(set().union(*parts))
    return Pieces({t: combine(t, [part[t] for part in parts if t in part]) for t in targets})


def _grouped(items: Sequence[Any], size: int) -> list[list[Any]]:
    return [list(items[at : at + size]) for at in range(0, len(items), size)]


def after(name: str, writes: list[Delayed], record: Any) -> Delayed:
    """Return a record that is known already, once these tasks have run."""
    return task(name, _last, writes, record)


def _last(*values: Any) -> Any:
    return values[-1]


_WALKED = (np.ndarray, list, tuple)


def realigned(value: Any, copies: dict[int, np.ndarray]) -> Any:
    """Return the value with its misaligned float arrays copied, in lists and tuples too.

    An array that occurs twice stays one, in `copies`: NumPy has its own routine for `a.T @ a`.
    """
    if isinstance(value, np.ndarray):
        if value.flags.aligned or value.dtype.kind != "f":
            return value
        if id(value) not in copies:
            copies[id(value)] = value.copy("K")
        return copies[id(value)]
    if isinstance(value, list | tuple) and any(isinstance(each, _WALKED) for each in value):
        items = [realigned(each, copies) for each in value]
        if any(new is not old for new, old in zip(items, value, strict=True)):
            return getattr(value, "_make", type(value))(items)
    return value
