"""What every export shares: its files, and the vectors a chunk at a time."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import IO

import numpy as np

from distembed.errors import InputError
from distembed.model.model import Model
from distembed.store.local_files import flush
from distembed.store.location import Location


@dataclass(frozen=True)
class Export:
    """A format. `EXPORTS` lists them all.

    Attributes
    ----------
    usual_name
        What a release calls it.
    files
        What writes each file, by its name within the target; "" is the target itself.
    """

    usual_name: str
    files: Mapping[str, Callable[[Model, IO[bytes]], None]]

    def write(self, model: Model, target: Location) -> None:
        try:
            with ExitStack() as outputs:  # No file replaces an old one until all are whole.
                for name, write in self.files.items():
                    write(
                        model,
                        file := outputs.enter_context((target / name if name else target).writer()),
                    )
                    flush(file)
        except (IsADirectoryError, NotADirectoryError, FileExistsError, PermissionError) as error:
            raise InputError(f"Cannot write {target}: {error.strerror}. Name another.") from None


def vector_chunks(model: Model) -> Iterator[tuple[slice, np.ndarray]]:
    vectors = model._stored_vectors
    for index in vectors.indices():
        yield vectors.extent(*index)[0], vectors.read_chunk(*index)


def vector_lines(model: Model, separator: str) -> Iterator[str]:
    # Nine digits are what it takes to get every float32 back exactly.
    form = separator.join(["%.9g"] * model.dim)
    for _, rows in vector_chunks(model):
        yield from (form % tuple(row) for row in rows.tolist())


def spreadsheet_text(word: str) -> str:
    """A spreadsheet would run a word that starts like a formula, or join rows at a quote."""
    return re.sub(r'^(?=[-=+@].|")', "'", re.sub(r"\s", " ", word).strip())
