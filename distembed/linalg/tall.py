"""Tall dense blocks, stored by strips of rows. The client sees only their small Gram matrices."""

from __future__ import annotations

import logging
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

import numpy as np

from distembed.runtime.work import Work
from distembed.store.scratch import Scratch
from distembed.store.tiles import Strips

logger = logging.getLogger(__name__)
Result = TypeVar("Result")
StripOf = Callable[[int], np.ndarray]

# A float32 Gram matrix resolves eigenvalues down to about this share of its largest.
_RESOLUTION = 1e-6
_WELL_CONDITIONED = 0.02
_MOST_PASSES = 5
_SLAB_ROWS = 2048
MOST_TASKS = 128  # In one pass, since the client hears from each.


@dataclass(frozen=True)
class Tall:
    """A float32 matrix of `width` columns; `tall[i]` is strip `i`."""

    scratch: Scratch
    name: str
    width: int
    lasting: bool = False

    def __getitem__(self, strip: int) -> np.ndarray:
        return self.scratch.get(f"{self.name}/{strip}")

    def __setitem__(self, strip: int, values: np.ndarray) -> None:
        self.scratch.put(f"{self.name}/{strip}", values, self.lasting)


def overlaps(basis: Sequence[Tall], strip: int, values: np.ndarray) -> np.ndarray:
    """Return one strip's share of `basisᵀ values`."""
    parts = [block[strip].T @ values for block in basis]
    return np.concatenate([np.empty((0, values.shape[1]), np.float32), *parts])


def combination(blocks: Sequence[Tall], coefficients: np.ndarray, strip: int) -> np.ndarray:
    """Return one strip of the blocks, side by side, times the coefficients."""
    parts = [block[strip] for block in blocks]
    factors = np.split(coefficients.astype(np.float32), np.cumsum([b.width for b in blocks[:-1]]))
    total = np.empty((len(parts[0]), coefficients.shape[1]), np.float32)
    for start in range(0, len(total), _SLAB_ROWS):  # A slab's sum stays in cache.
        rows = slice(start, start + _SLAB_ROWS)
        np.matmul(parts[0][rows], factors[0], out=total[rows])
        for part, factor in zip(parts[1:], factors[1:], strict=True):
            total[rows] += part[rows] @ factor
    return total


@dataclass(frozen=True)
class Workbench:
    """Makes and combines tall blocks. Sums run in strip order, so they repeat exactly."""

    work: Work
    strips: Strips
    _in_checkpoint: set[str] = field(default_factory=set)

    def each(self, task: Callable[[int], Result]) -> list[Result]:
        bands = self.work.map(partial(_each, task), self.strips.bands(MOST_TASKS))
        return [result for band in bands for result in band]

    def total(self, task: StripOf) -> np.ndarray:
        bands = self.work.map(partial(_total, task), self.strips.bands(MOST_TASKS))
        return np.asarray(sum(band.astype(np.float64) for band in bands))

    def new(self, width: int, lasting: bool = False) -> Tall:
        return Tall(self.work.scratch, uuid.uuid4().hex, width, lasting)

    def discard(self, *blocks: Tall) -> None:
        for name in {block.name for block in blocks} - self._in_checkpoint:
            self.work.scratch.discard(name)

    def checkpoint(self, blocks: Sequence[Tall], **state: Any) -> None:
        """Now and then, save what a later run needs to go on from this step."""
        if not self.work.journal.is_due:
            return
        self.work.journal.save_state([[(block.name, block.width) for block in blocks], state])
        for name in self._in_checkpoint - {block.name for block in blocks}:
            self.work.scratch.discard(name)
        self._in_checkpoint.clear()
        self._in_checkpoint.update(block.name for block in blocks)

    def restore(self) -> tuple[list[Tall], dict[str, Any]] | None:
        if not (saved := self.work.journal.last_state()):
            return None
        blocks, state = saved
        logger.info("Resuming the solver after step %d", len(state["history"]))
        self._in_checkpoint.update(name for name, _ in blocks)
        return [Tall(self.work.scratch, name, width) for name, width in blocks], state

    def write(self, source: StripOf, width: int, lasting: bool = False) -> Tall:
        block = self.new(width, lasting)
        self.each(partial(_write, source, block))
        return block

    def write_measured(
        self, source: StripOf, width: int, basis: Sequence[Tall]
    ) -> tuple[Tall, np.ndarray]:
        """Write a block, and return it with `basisᵀ block` stacked on `blockᵀ block`."""
        block = self.new(width)
        return block, self.total(partial(_write_measured, source, block, basis))

    def random(self, width: int, *seed: int) -> StripOf:
        return partial(_random, self.strips, width, seed)

    def orthonormalise(
        self, source: StripOf, width: int, basis: Sequence[Tall] = (), noise: float = 0
    ) -> tuple[Tall, np.ndarray]:
        """Return `Q`, orthonormal and orthogonal to the basis, and `R`: the rest is `Q R`.

        Directions shorter than `noise` are dropped, so `Q` may be narrower than the source.
        """
        known = sum(block.width for block in basis)
        block, products = self.write_measured(source, width, basis)
        factor = np.eye(width)
        for passes in range(1, _MOST_PASSES + 1):
            along, gram = products[:known], products[known:]
            scale = max(np.linalg.eigvalsh(gram)[-1], np.finfo(np.float32).tiny)
            values, vectors = np.linalg.eigh(gram - along.T @ along)
            lengths = np.sqrt(np.maximum(values, _RESOLUTION * scale))
            factor = (vectors * lengths).T @ factor
            kept = np.flatnonzero(np.linalg.norm(factor, axis=1) > noise)[::-1]
            kept = kept[: self.strips.size - known]
            factor, transform = factor[kept], (vectors / lengths)[:, kept]
            rest = partial(combination, [block, *basis], np.vstack([transform, -along @ transform]))
            spent = block
            if passes == _MOST_PASSES or np.all(values[kept] > _WELL_CONDITIONED * scale):
                block = self.write(rest, len(kept), lasting=bool(basis))
                self.discard(spent)
                break
            block, products = self.write_measured(rest, len(kept), basis)
            self.discard(spent)
        return block, factor


def _each(task: Callable[[int], Result], band: range) -> list[Result]:
    return [task(strip) for strip in band]


def _total(task: StripOf, band: range) -> np.ndarray:
    return np.asarray(sum(task(strip) for strip in band))


def _write(source: StripOf, block: Tall, strip: int) -> None:
    block[strip] = source(strip)


def _write_measured(source: StripOf, block: Tall, basis: Sequence[Tall], strip: int) -> np.ndarray:
    block[strip] = values = source(strip)
    return np.concatenate([overlaps(basis, strip, values), values.T @ values])


def _random(strips: Strips, width: int, seed: tuple[int, ...], strip: int) -> np.ndarray:
    generator = np.random.default_rng([*seed, strip])
    return generator.random((strips.width(strip), width), np.float32) - np.float32(0.5)
