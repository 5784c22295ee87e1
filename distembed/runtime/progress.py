"""A log line for each stage, and a progress bar too on a terminal or in a notebook."""

from __future__ import annotations

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from html import escape
from typing import Any

logger = logging.getLogger(__name__)
_SECONDS_BETWEEN_LINES = 15


class StageProgress:
    """Counts one stage's tasks as they are planned and finished."""

    def __init__(self, name: str, bars: Any) -> None:
        self.name, self.planned, self.done = name, 0, 0
        self._note, self.resumed = "", False
        self._started = self._logged = time.perf_counter()
        self._bars = bars
        self._bar = bars.add_task(name, total=None, note="") if bars else None

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._started

    def plan(self, tasks: int) -> None:
        self.planned += tasks

    def tick(self) -> None:
        self.done += 1
        # One task is held back, since Rich stops a bar's clock once it is full.
        self._draw(self.done, self.planned + 1)
        if time.perf_counter() - self._logged > _SECONDS_BETWEEN_LINES:
            self._logged = time.perf_counter()
            logger.info("%s: %d of %d tasks %s", self.name, self.done, self.planned, self._note)

    def note(self, text: str) -> None:
        self._note = text

    def finish(self, summary: str, reused: bool = False) -> None:
        self._note = f"{summary} (reused)" if reused else summary
        self._draw(1, 1)
        outcome = "reused" if reused else f"{self.seconds:.1f} s"
        outcome += ", resumed" * self.resumed
        facts = {"stage": self.name, "seconds": round(self.seconds, 3), "reused": reused}
        logger.info("%s: %s (%s)", self.name, summary, outcome, extra={"facts": facts})

    def _draw(self, done: int, total: int) -> None:
        if self._bars:
            self._bars.update(self._bar, completed=done, total=total, note=self._note)


@contextmanager
def progress_bars(wanted: bool) -> Iterator[Any]:
    """Yield a display for `StageProgress`, or None where no bars are shown."""
    if wanted and in_notebook():
        yield NotebookBars()
        return
    if not (wanted and sys.stderr.isatty()):
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = (
        TextColumn("{task.description:<12}"),
        BarColumn(16),
        TimeElapsedColumn(),
        TextColumn("{task.fields[note]}", markup=False),
    )
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as bars:
        yield bars


_SECONDS_BETWEEN_DRAWINGS = 0.2


def in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return hasattr(ipython and ipython.get_ipython(), "kernel")


class NotebookBars:
    """Has the methods of Rich's `Progress` that stages use."""

    def __init__(self) -> None:
        self._rows: dict[int, dict[str, Any]] = {}
        self._drawn = 0.0
        self._output = sys.modules["IPython.display"].display(self, display_id=True)

    @property
    def task_ids(self) -> list[int]:
        return list(self._rows)

    def add_task(self, name: str, total: int | None, note: str) -> int:
        number = max(self._rows, default=0) + 1
        self._rows[number] = {"name": name, "completed": 0, "total": total or 1, "note": note}
        return number

    def remove_task(self, number: int) -> None:
        del self._rows[number]

    def update(self, number: int, completed: int, total: int, note: str) -> None:
        self._rows[number] |= {"completed": completed, "total": total, "note": escape(note)}
        if completed == total or time.monotonic() - self._drawn > _SECONDS_BETWEEN_DRAWINGS:
            self._drawn = time.monotonic()
            self._output.update(self)

    def __repr__(self) -> str:
        return "\n".join("{name}: {note}".format(**row) for row in self._rows.values())

    def _repr_html_(self) -> str:
        form = (
            "<tr><th>{name}</th><td><progress value='{completed}' max='{total}'></progress></td>"
            "<td style='text-align: left'>{note}</td></tr>"
        )
        return f"<table>{''.join(form.format(**row) for row in self._rows.values())}</table>"
