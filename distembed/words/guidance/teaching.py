"""Borrowing a larger model's vectors, in the pupil's own space."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from distembed.errors import InputError
from distembed.linalg.procrustes import rotation_onto
from distembed.model.import_vectors import import_vectors
from distembed.model.load import load
from distembed.model.model import Model
from distembed.model.neighbours import unit
from distembed.runtime.blas import one_blas_thread
from distembed.store.location import Location
from distembed.store.metadata import METADATA

# A word half keeps its own vector at this count, and if it is this many times commoner here.
HALF_TRUSTED_COUNT, HALF_SPECIAL_RATIO = 10, 2
_ANCHORS = 20_000


class Lesson(NamedTuple):
    """Rows of the pupil, rising; the teacher's unit vectors for them; and the shares to keep."""

    rows: np.ndarray
    vectors: np.ndarray
    kept: np.ndarray


@contextmanager
def open_teacher(
    teacher: Any, encoding: str | None, storage_options: Mapping[str, Any] | None
) -> Iterator[Model]:
    """Yield a model, given one, its path, a file of vectors or `KeyedVectors`."""
    if isinstance(teacher, Model):
        yield teacher
    elif is_model_path(teacher, storage_options):
        yield load(teacher, storage_options=storage_options)
    else:
        with tempfile.TemporaryDirectory() as folder:
            yield import_vectors(
                teacher, folder, encoding=encoding, storage_options=storage_options
            )


def is_model_path(teacher: Any, storage_options: Mapping[str, Any] | None) -> bool:
    if not isinstance(teacher, str | os.PathLike):
        return False
    place = Location.of(teacher, storage_options)
    return not place.is_local_file and (place / METADATA).exists()


def lesson_of(pupil: Model, teacher: Model) -> Lesson:
    shared = [
        (at, row) for at, row in enumerate(map(teacher.index, pupil.words)) if row is not None
    ]
    if len(shared) < (least := min(pupil.dim, teacher.dim)):
        raise InputError(
            f"The teacher knows {len(shared):,} of the model's words, and {least} are needed to "
            "match their spaces. Take a teacher of the same language."
        )
    rows, theirs = np.array(shared).T
    ours, borrowed = pupil.counts[rows], unit(teacher.internal.stored_vectors.take(theirs))
    with one_blas_thread():
        if teacher.dim > pupil.dim:
            axes = np.linalg.eigh(borrowed[:_ANCHORS].T @ borrowed[:_ANCHORS])[1]
            borrowed = unit(borrowed @ axes[:, -pupil.dim :])
        trust = (ours / (ours + HALF_TRUSTED_COUNT)).astype(np.float32)
        goal = unit(pupil.internal.stored_vectors.take(rows[:_ANCHORS])) * trust[:_ANCHORS, None]
        borrowed = borrowed @ rotation_onto(borrowed[:_ANCHORS], goal)
    ratios = ours / ours.sum() / (teacher.counts[theirs] / teacher.counts[theirs].sum(dtype=float))
    return Lesson(
        rows, borrowed, (trust * ratios / (ratios + HALF_SPECIAL_RATIO)).astype(np.float32)
    )
