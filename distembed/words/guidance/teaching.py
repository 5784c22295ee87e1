"""Borrowing a larger model's vectors, in the student's own space."""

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
from distembed.store.layout import METADATA
from distembed.store.location import Location

# The student's vector of a word is half trusted at this count.
_HALF_TRUSTED_COUNT = 10
# A word that is this many times commoner in the student's corpus counts as half special to it.
_HALF_SPECIAL_RATIO = 2
# The two spaces are matched on this many of the most frequent shared words.
_ALIGNMENT_WORDS = 20_000


class BorrowedVectors(NamedTuple):
    """A teacher's vectors for the words that it shares with the student.

    Attributes
    ----------
    rows
        The words' rows in the student, rising; shape (words,).
    vectors
        The teacher's unit vectors, rotated into the student's space; shape (words, dim).
    kept_shares
        How much of the student's own vector each word keeps, from 0 to 1; shape (words,).
    """

    rows: np.ndarray
    vectors: np.ndarray
    kept_shares: np.ndarray


def borrow_vectors(student: Model, teacher: Model) -> BorrowedVectors:
    """Bring the teacher's vectors into the student's space, and weigh them against its own."""
    rows, teacher_rows = _shared_rows(student, teacher)
    counts = student.counts[rows]
    trust = (counts / (counts + _HALF_TRUSTED_COUNT)).astype(np.float32)

    vectors = unit(teacher.internal.stored_vectors.take(teacher_rows))
    anchors = slice(_ALIGNMENT_WORDS)
    with one_blas_thread():  # The result must not depend on the number of threads.
        if teacher.dim > student.dim:
            # Keep the teacher's principal axes. `eigh` gives the largest last.
            _, axes = np.linalg.eigh(vectors[anchors].T @ vectors[anchors])
            vectors = unit(vectors @ axes[:, -student.dim :])
        # Well-known words weigh most in the rotation.
        targets = unit(student.internal.stored_vectors.take(rows[anchors])) * trust[anchors, None]
        vectors = vectors @ rotation_onto(vectors[anchors], targets)

    # A word keeps its own vector as far as it is both well known and special to this corpus.
    teacher_counts = teacher.counts[teacher_rows]
    ratios = (counts / counts.sum()) / (teacher_counts / teacher_counts.sum(dtype=float))
    kept_shares = trust * ratios / (ratios + _HALF_SPECIAL_RATIO)
    return BorrowedVectors(rows, vectors, kept_shares.astype(np.float32))


def _shared_rows(student: Model, teacher: Model) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows of the words that both know: in the student, and in the teacher."""
    student_rows = []
    teacher_rows = []
    for student_row, word in enumerate(student.words):
        teacher_row = teacher.index(word)
        if teacher_row is not None:
            student_rows.append(student_row)
            teacher_rows.append(teacher_row)
    needed = min(student.dim, teacher.dim)
    if len(student_rows) < needed:
        raise InputError(
            f"The teacher knows {len(student_rows):,} of the model's words, and {needed} are "
            "needed to match their spaces. Take a teacher of the same language."
        )
    return np.array(student_rows), np.array(teacher_rows)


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
    """Say whether a teacher is the path of a model, as opposed to vectors to import."""
    if not isinstance(teacher, str | os.PathLike):
        return False
    location = Location.of(teacher, storage_options)
    return not location.is_local_file and (location / METADATA).exists()
