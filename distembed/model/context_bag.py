"""A model's flattened RCE contexts as a Dask bag."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import dask.bag
import numpy as np

from distembed.store.manifest import AnyStage
from distembed.tokens.nodes import Nodes
from distembed.tokens.stream import Chunk, chunks_of


def context_rows(contexts: AnyStage, window: int) -> dask.bag.Bag:
    chunks = chunks_of(contexts)
    firsts = np.cumsum([0, *(chunk.lines for chunk in chunks[:-1])]).tolist()
    parts = dask.bag.from_sequence(list(zip(chunks, firsts, strict=True)), partition_size=1)
    return parts.map_partitions(partial(_rows, window))


def _rows(window: int, parts: list[tuple[Chunk, int]]) -> Iterator[dict[str, Any]]:
    for chunk, first in parts:
        yield from Nodes.read(chunk.location).rows(chunk.tokens().to_lines(), window, first)
