"""The coordinates that the eigenpairs stage stores."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from distembed.runtime.stage import StageRecord
from distembed.store.arrays import read_array
from distembed.store.manifest import StoredStage
from distembed.store.tiles import Strips


class EigenpairsRecord(StageRecord):
    dim: int
    tolerance: float
    residual: float
    converged: bool
    history: list[float | None]
    warm_start: bool
    row_edges: Sequence[int]
    signs: list[int]


Eigenpairs = StoredStage[EigenpairsRecord]


def read_coordinates(eigenpairs: Eigenpairs, span: slice) -> np.ndarray:
    """Return a range of words' coordinates and spares, each column's largest entry positive."""
    strips = Strips(tuple(eigenpairs.record["row_edges"])).covering(span)
    parts = [
        read_array(eigenpairs.location / "coordinates" / strip)[rows] for strip, rows in strips
    ]
    return np.concatenate(parts) * np.array(eigenpairs.record["signs"], np.float32)
