"""The word vectors: coordinates scaled by a power of their eigenvalues."""

from functools import partial

import numpy as np

from distembed.config import BuildOptions
from distembed.model.vector_array import create_vectors
from distembed.runtime.runner import Record, Runner
from distembed.runtime.work import Work
from distembed.store.arrays import ChunkedArray
from distembed.store.location import Location
from distembed.store.manifest import Stage
from distembed.words.coordinates import read_coordinates
from distembed.words.eigenpairs import solver_need


def write_vectors(runner: Runner, eigenpairs: Stage, options: BuildOptions) -> Stage:
    def make(work: Work) -> Record:
        vectors = create_word_vectors(work.location, eigenpairs)
        work.map(partial(_write_chunk, eigenpairs, options.exponent, vectors), vectors.indices())
        return {"summary": f"{vectors.shape[0]:,} x {vectors.shape[1]}"}

    need = solver_need(eigenpairs.record["row_edges"][-1], options)
    return runner.stage("vectors", [eigenpairs], options.exponent, make, need)


def create_word_vectors(stage: Location, eigenpairs: Stage) -> ChunkedArray:
    return create_vectors(stage, eigenpairs.record["row_edges"][-1], eigenpairs.record["dim"])


def spectral_vectors(eigenpairs: Stage, exponent: float, span: slice) -> np.ndarray:
    scales = (eigenpairs.read("eigenvalues") ** exponent).astype(np.float32)
    return read_coordinates(eigenpairs, span)[:, : len(scales)] * scales


def _write_chunk(
    eigenpairs: Stage, exponent: float, vectors: ChunkedArray, index: tuple[int, ...]
) -> None:
    vectors.write_chunk(spectral_vectors(eigenpairs, exponent, vectors.extent(*index)[0]), *index)
