"""Reading the coordinates that the eigenpairs stage stores."""

import numpy as np

from distembed.store.arrays import read_array
from distembed.store.manifest import Stage
from distembed.store.tiles import Strips


def read_coordinates(eigenpairs: Stage, span: slice) -> np.ndarray:
    """Return a range of words' coordinates and spares, each column's largest entry positive."""
    strips = Strips(tuple(eigenpairs.record["row_edges"])).covering(span)
    parts = [
        read_array(eigenpairs.location / "coordinates" / strip)[rows] for strip, rows in strips
    ]
    return np.concatenate(parts) * np.array(eigenpairs.record["signs"], np.float32)
