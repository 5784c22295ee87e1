"""Where a solver keeps its blocks: in memory while there is room, and in its checkpoints."""

from __future__ import annotations

import logging
import time
import uuid
from collections.abc import Sequence
from typing import NamedTuple

import dask.array
import numpy as np

from distembed.linalg.blocks import Block, StoredBlock
from distembed.runtime.collections import delayed_chunks
from distembed.runtime.graphs import tasks
from distembed.runtime.stage_context import StageContext
from distembed.store.arrays import read_array, write_array, write_arrays
from distembed.store.layout import METADATA
from distembed.store.location import Location
from distembed.store.metadata import read_attributes, write_group
from distembed.store.tiles import Strips

logger = logging.getLogger(__name__)

# A checkpoint costs about as much as a step, so a kill may lose this much work.
CHECKPOINT_SECONDS = 20.0


class Checkpoint(NamedTuple):
    """A solver's basis, the block that it multiplies next, its residuals and its small matrices."""

    basis: list[Block]
    block: dask.array.Array
    history: list[float | None]
    arrays: dict[str, np.ndarray]


class BlockStore:
    """Keeps the blocks of one solve, all of which are cut into the same chunks of `rows`."""

    def __init__(self, ctx: StageContext, rows: Strips) -> None:
        self._ctx = ctx
        self._rows = rows
        self._blocks = ctx.temporary / "blocks"
        self._states = ctx.temporary / "states"
        self._last_saved = time.monotonic()
        self._copies: dict[str, StoredBlock] = {}  # By the names of the arrays in memory.

    def keep(self, block: dask.array.Array) -> Block:
        """Return a block for the basis: itself if there is room, or else its stored copy."""
        if self._ctx.reserve(block.nbytes):
            return block
        return self._store([block])[0]

    def checkpoint(
        self,
        basis: Sequence[Block],
        block: dask.array.Array,
        history: list[float | None],
        **arrays: np.ndarray,
    ) -> None:
        """Report a finished step. Now and then, save what a later run needs to go on from it."""
        note = f"step {len(history)}"
        if history[-1] is not None:
            note += f", residual {history[-1]:.1e}"
        self._ctx.progress.note(note)
        if time.monotonic() - self._last_saved < CHECKPOINT_SECONDS:
            return
        widths = {copy.location.name: copy.shape[1] for copy in self._store([*basis, block])}
        state = {"widths": widths, "history": history, "arrays": list(arrays)}
        write_arrays(self._states / len(history), state, **arrays)
        _remove_all_but(self._states, {str(len(history))})
        _remove_all_but(self._blocks, set(widths))
        self._last_saved = time.monotonic()

    def restore(self) -> Checkpoint | None:
        """Return the last checkpoint that an interrupted run left whole."""
        for step in sorted(map(int, self._states.children()), reverse=True):
            state = read_attributes(self._states / step)
            if not state:
                continue
            copies = [self._stored_block(*entry) for entry in state["widths"].items()]
            if not all(self._ctx.has(copy.location / METADATA) for copy in copies):
                continue
            logger.info("Resuming the solver after step %d", step)
            basis: list[Block] = []
            for copy in copies[:-1]:
                has_room = self._ctx.reserve(4 * self._rows.size * copy.shape[1])
                basis.append(self._load(copy) if has_room else copy)
            arrays = {name: read_array(self._states / step / name) for name in state["arrays"]}
            return Checkpoint(basis, self._load(copies[-1]), state["history"], arrays)
        return None

    def _stored_block(self, name: str, width: int) -> StoredBlock:
        return StoredBlock(self._blocks / name, (self._rows.widths, (width,)))

    def _load(self, copy: StoredBlock) -> dask.array.Array:
        [block] = self._ctx.persist(copy.to_array())
        self._copies[block.name] = copy
        return block

    def _store(self, blocks: Sequence[Block]) -> list[StoredBlock]:
        """Write the blocks that are not stored yet, and return the stored copies of all."""
        copies = []
        new_copies = []
        writes = []
        for block in blocks:
            if isinstance(block, StoredBlock):
                copies.append(block)
                continue
            if block.name not in self._copies:
                copy = self._stored_block(uuid.uuid4().hex, block.shape[1])
                self._copies[block.name] = copy
                new_copies.append(copy)
                for number, chunk in enumerate(delayed_chunks(block)):
                    writes.append((copy.location / number, chunk))
            copies.append(self._copies[block.name])
        self._ctx.compute(*tasks("write-block", write_array, writes))
        for copy in new_copies:
            write_group(copy.location)  # This marks it as whole.
        return copies


def _remove_all_but(folder: Location, names: set[str]) -> None:
    for name in set(folder.children()) - names:
        (folder / name).remove()
