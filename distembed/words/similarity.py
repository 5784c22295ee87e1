"""The stored route: write the dense similarity matrix, reduce it to means, multiply by it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np

from distembed.linalg.tall import StripOf, Tall, Workbench
from distembed.model.similarity_blocks import BLOCK_WORDS, StoredSimilarity, similarity_block
from distembed.model.weighted_rows import WeightedRows
from distembed.runtime import needs
from distembed.runtime.runner import Record, Runner
from distembed.runtime.work import Work
from distembed.store.arrays import ChunkedArray, write_array
from distembed.store.location import Location
from distembed.store.manifest import Stage
from distembed.store.tiles import Strips


def matrix_bytes(words: int) -> int:
    side = words if words <= BLOCK_WORDS else -(-words // BLOCK_WORDS) * BLOCK_WORDS
    return 4 * side * side


def require_room(place: Location, words: int) -> None:
    what, remedy = f"the matrix of {words:,} words", "use --similarity implicit or --max-vocab"
    needs.require_disk(place, matrix_bytes(words), what, remedy)


def store_similarity(runner: Runner, counts: Stage, weights: Stage, rows: WeightedRows) -> Stage:
    words, edges = rows.counts.rows.size, rows.counts.rows.edges

    def make(work: Work) -> Record:
        require_room(work.location, words)
        matrix = ChunkedArray.create(work.location / "matrix", (words, words), (BLOCK_WORDS,) * 2)
        lower = [(row, column) for row, column in matrix.indices() if row >= column]
        work.map(partial(_write_mirrored, rows, matrix), lower)
        return {"summary": f"{words:,} x {words:,}, {4 * words * words / 1e9:.2f} GB"}

    # The first block has the most frequent words, and so the most non-zeros.
    fullest = np.interp(BLOCK_WORDS, edges, np.cumsum([0, *counts.record["strip_nonzeros"]]))
    need = needs.similarity(words, int(fullest), min(words, BLOCK_WORDS), rows.counts.columns.size)
    return runner.stage("similarity", [weights], None, make, need)


def _write_mirrored(rows: WeightedRows, matrix: ChunkedArray, index: tuple[int, int]) -> None:
    first, second = matrix.extent(*index)
    block = similarity_block(rows, first, second, centred=False)
    matrix.write_chunk(block, *index)
    if index[0] != index[1]:
        matrix.write_chunk(block.T, *index[::-1])


def find_means(runner: Runner, similarity: Stage, rows: WeightedRows) -> Stage:
    """Reduce the matrix to its mass-weighted row means, which are its column means too."""

    def make(work: Work) -> Record:
        matrix = similarity.array("matrix")
        means = np.concatenate(work.map(partial(_row_means, rows, matrix), range(matrix.grid[0])))
        write_array(work.location / "row_means", means)
        grand_mean = float(means @ _shares(rows))
        return {"summary": f"mean similarity {grand_mean:.3g}", "grand_mean": grand_mean}

    words = rows.counts.rows.size
    need = needs.similarity(words, 0, min(words, BLOCK_WORDS), 0)
    return runner.stage("centring", [similarity], None, make, need)


def _shares(rows: WeightedRows) -> np.ndarray:
    masses = rows.vector("root_masses").astype(np.float64) ** 2
    return masses / masses.sum()


def _row_means(rows: WeightedRows, matrix: ChunkedArray, row: int) -> np.ndarray:
    shares = _shares(rows)
    parts = (
        matrix.read_chunk(row, column) @ shares[matrix.extent(row, column)[1]]
        for column in range(matrix.grid[1])
    )
    return np.asarray(sum(parts))


@dataclass(frozen=True)
class StoredOperator:
    """Multiplies by the stored matrix, one row of chunks per task."""

    stored: StoredSimilarity
    rows: WeightedRows
    centred: bool

    @property
    def strips(self) -> Strips:
        return Strips.regular(self.stored.matrix.shape[0], self.stored.matrix.chunks[0])

    @contextmanager
    def times(self, bench: Workbench, block: Tall, symmetric: bool = True) -> Iterator[StripOf]:
        yield partial(self._strip, block, symmetric)

    def _strip(self, block: Tall, symmetric: bool, strip: int) -> np.ndarray:
        roots, strips = self.rows.vector("root_masses")[:, None], self.strips
        product = np.zeros((strips.width(strip), block.width), np.float32)
        for column, span in enumerate(strips):
            product += self.stored.block(strip, column, self.centred) @ (
                roots[span] * block[column]
            )
        return product * roots[strips[strip]] if symmetric else product
