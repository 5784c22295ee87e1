"""The errors and warnings that distembed raises on purpose.

The command line prints an error's message without a traceback, and ends with its `exit_status`.
"""

import os
import sys
import traceback
import warnings
from typing import Any


class DistembedError(Exception):
    """A failure whose message names its cause and its remedy."""

    exit_status = 1


class InputError(DistembedError, ValueError):
    """A corpus, a file or an option cannot be used as given."""

    exit_status = 2


class UnknownWordError(InputError, KeyError):
    """The model has no vector for a word."""

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would put the message in quotes.


class WorkerError(InputError):
    """A worker cannot take part as it is set up."""


class DamagedModelError(DistembedError):
    """A stored chunk is missing or fails its checksum."""


class ReplacedModelError(DistembedError):
    """A model was opened before its folder was written again, and what it needs is gone."""


class LockedError(DistembedError):
    """Another run is writing to the same model."""

    exit_status = 4


class GateError(DistembedError):
    """A rebuild's release was refused. `summary` is what `rebuild` would have returned."""

    exit_status = 3

    def __init__(self, message: str, summary: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.summary = summary or {}


class CorpusWarning(UserWarning):
    """Some of a corpus was skipped, needs segmenting into words, or gives words no context."""


class ConvergenceWarning(UserWarning):
    """The eigensolver stopped short of its tolerance or of the dimensions asked for."""


class EmptySentenceWarning(UserWarning):
    """Some sentences have no known word, and got zero vectors."""


class UnknownWordWarning(UserWarning):
    """A word of a query has no evidence in the corpus: its vector is guessed, or it is left out."""


def warn_caller(message: str, category: type[Warning]) -> None:
    """Warn from the line that called distembed, however deep within it this is."""
    package_folder = os.path.dirname(__file__) + os.sep
    stack_level = 1
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if not frame.f_code.co_filename.startswith(package_folder):
            break
        stack_level += 1
    warnings.warn(message, category, stacklevel=stack_level)
