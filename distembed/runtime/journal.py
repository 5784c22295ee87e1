"""The results of a stage's finished tasks, kept so that an interrupted run need not repeat them."""

import io
import json
import time
import uuid
from typing import Any

import numpy as np

from distembed.store.chunks import read_checked, write_checked
from distembed.store.scratch import Scratch

# Saving costs about as much as the work of a short stage, so a kill may lose this much of it.
SAVE_SECONDS = 20.0
_STATE = "state"


class Journal:
    """Pages named `journal/<round>.<id>` in scratch. A round is one of a stage's sets of tasks.

    A result is made of arrays, tuples and what JSON holds. Tuples come back as lists.
    """

    def __init__(self, scratch: Scratch) -> None:
        self._scratch, self._folder = scratch, scratch.location / "journal"
        self._pages = [name for name in self._folder.children() if not name.endswith(".partial")]
        self._unsaved: dict[int, dict[int, Any]] = {}
        self._round = -1
        self._started = self._saved = time.monotonic()

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._saved >= SAVE_SECONDS

    def next_round(self) -> dict[int, Any]:
        """Start a round, and return the results that earlier runs left for it, by task."""
        self._round += 1
        pages = (name for name in self._pages if name.startswith(f"{self._round}."))
        return {
            int(task): result
            for name in pages
            for task, result in _decoded(read_checked(self._folder / name)).items()
        }

    def add(self, task: int, result: Any) -> None:
        self._unsaved.setdefault(self._round, {})[task] = result
        if self.is_due:
            self.save()

    def settle(self) -> None:
        """Let go of large results: save them if the stage is a long one, or else forget them."""
        if time.monotonic() - self._started >= SAVE_SECONDS:
            self.save()
        self._unsaved.pop(self._round, None)

    def save(self) -> None:
        self._scratch.save()  # A task is finished only once its arrays outlive this process.
        for number, results in self._unsaved.items():
            write_checked(self._folder / f"{number}.{uuid.uuid4().hex[:12]}", _encoded(results))
        self._unsaved, self._saved = {}, time.monotonic()

    def save_state(self, state: Any) -> None:
        """For a stage that resumes itself: save the scratch, then a state that refers to it."""
        self.save()
        write_checked(self._folder / _STATE, _encoded(state))

    def last_state(self) -> Any:
        return _decoded(read_checked(self._folder / _STATE)) if _STATE in self._pages else None

    def save_if_begun(self) -> None:
        if self._unsaved:
            self.save()


def _encoded(results: Any) -> bytes:
    arrays: dict[str, Any] = {}

    def reference(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray):
            raise TypeError(f"A task's result cannot hold a {type(value).__name__}.")
        arrays[name := str(len(arrays))] = value
        return {"$array": name}

    text, file = json.dumps(results, default=reference), io.BytesIO()
    np.savez(file, json=np.frombuffer(text.encode(), np.uint8), **arrays)
    return file.getvalue()


def _decoded(page: np.ndarray) -> Any:
    with np.load(io.BytesIO(page.data), allow_pickle=False) as arrays:
        return json.loads(
            arrays["json"].tobytes(),
            object_hook=lambda value: arrays[value["$array"]] if "$array" in value else value,
        )
