"""The start of a `dask.bag` pipeline: a bag whose partitions say what each task is to read."""

from __future__ import annotations

import uuid
from collections.abc import Iterable
from typing import Any

import dask.bag
from dask.task_spec import DataNode


def bag_from_partitions(name: str, partitions: Iterable[list[Any]]) -> dask.bag.Bag:
    """Return a bag with exactly these partitions, or with one empty partition if there are none.

    `dask.bag.from_sequence` can only cut partitions of one length. It also hashes every item to
    name the bag, and searches every item for tasks, and an item may list thousands of files.
    """
    label = f"{name}-{uuid.uuid4().hex}"
    graph = {}
    for number, items in enumerate(list(partitions) or [[]]):
        graph[label, number] = DataNode((label, number), items)
    return dask.bag.Bag(graph, label, len(graph))
