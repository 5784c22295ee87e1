"""Where a solver keeps its blocks: in memory while there is room, and in its checkpoint."""

from __future__ import annotations

import logging
import time
import uuid
from collections.abc import Sequence
from typing import Any

import numpy as np
from dask.delayed import Delayed

from distembed.linalg.orthonormal import orthonormalise
from distembed.linalg.tall import Tall
from distembed.runtime.graphs import tasks
from distembed.runtime.stage_context import StageContext
from distembed.store.arrays import read_array, write_array, write_arrays
from distembed.store.metadata import METADATA, read_attributes, write_group
from distembed.store.tiles import Strips

logger = logging.getLogger(__name__)
# A checkpoint costs about as much as a step, so a kill may lose this much work.
CHECKPOINT_SECONDS = 20.0


class Workbench:
    """`rows` says how every block is cut into chunks."""

    def __init__(self, ctx: StageContext, rows: Strips) -> None:
        self.ctx, self.rows = ctx, rows
        self._blocks, self._states = ctx.temporary / "blocks", ctx.temporary / "states"
        self._saved = time.monotonic()
        self._names: dict[Any, str] = {}

    def orthonormalise(
        self, block: Tall, basis: Sequence[Tall] = (), noise: float | Delayed = 0, *also: Delayed
    ) -> tuple[Tall, np.ndarray, list[Any]]:
        return orthonormalise(self.ctx, block, basis, self.rows.size, noise, *also)

    def keep(self, block: Tall) -> Tall:
        """Return a block to hold on to: itself if there is room, or else its stored copy."""
        if self.ctx.reserve(4 * self.rows.size * block.width):
            return block
        return self._stored(self._store([block])[0], block.width)

    def checkpoint(self, blocks: Sequence[Tall], history: list[Any], **arrays: np.ndarray) -> None:
        """Now and then, save what a later run needs to go on from this step."""
        residual = "" if history[-1] is None else f", residual {history[-1]:.1e}"
        self.ctx.progress.note(f"step {len(history)}{residual}")
        if time.monotonic() - self._saved < CHECKPOINT_SECONDS:
            return
        widths = dict(zip(self._store(blocks), (block.width for block in blocks), strict=True))
        state = {"widths": widths, "history": history, "arrays": list(arrays)}
        write_arrays(self._states / len(history), state, **arrays)
        for folder, needed in ((self._states, {str(len(history))}), (self._blocks, set(widths))):
            for name in set(folder.children()) - needed:
                (folder / name).remove()
        self._saved = time.monotonic()

    def restore(self) -> tuple[list[Tall], list[Any], dict[str, np.ndarray]] | None:
        """Return the blocks, the history and the arrays of the last whole checkpoint."""
        for step in sorted(map(int, self._states.children()), reverse=True):
            state = read_attributes(self._states / step)
            if state and all(self.ctx.has(self._blocks / n / METADATA) for n in state["widths"]):
                logger.info("Resuming the solver after step %d", step)
                blocks = [self._restored(*block) for block in state["widths"].items()]
                arrays = {name: read_array(self._states / step / name) for name in state["arrays"]}
                return blocks, state["history"], arrays
        return None

    def _restored(self, name: str, width: int) -> Tall:
        block = self._stored(name, width)
        if self.ctx.reserve(4 * self.rows.size * width):
            block = Tall(
                self.ctx.persist(*tasks("read-block", read_array, zip(block.chunks))), width
            )
            self._names[_identity(block)] = name
        return block

    def _stored(self, name: str, width: int) -> Tall:
        block = Tall([self._blocks / name / at for at in range(len(self.rows))], width)
        self._names[_identity(block)] = name
        return block

    def _store(self, blocks: Sequence[Tall]) -> list[str]:
        """Write the blocks that are not stored yet, and return the names of all."""
        new = {uuid.uuid4().hex: block for block in blocks if _identity(block) not in self._names}
        chunks = [(self._blocks / n / at, own) for n in new for at, own in enumerate(new[n].chunks)]
        self.ctx.compute(*tasks("write-block", write_array, chunks))
        for name, block in new.items():
            write_group(self._blocks / name)
            self._names[_identity(block)] = name
        return [self._names[_identity(block)] for block in blocks]


def _identity(block: Tall) -> Any:
    return getattr(block.chunks[0], "key", block.chunks[0])
