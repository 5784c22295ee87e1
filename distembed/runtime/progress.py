"""Showing progress: a log line for each stage, and a bar too on a terminal or in a notebook."""

from __future__ import annotations

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from html import escape
from typing import Any

logger = logging.getLogger(__name__)

# How often a running stage logs a line, and how often a notebook's bars are drawn.
_SECONDS_BETWEEN_LINES = 15
_SECONDS_BETWEEN_DRAWINGS = 0.2


class StageProgress:
    """Counts one stage's tasks as they are planned and done.

    `bars` is what `progress_bars` yields. A stage may run many graphs, so `planned` can grow.
    """

    def __init__(self, name: str, bars: Any) -> None:
        self.name = name
        self.planned = 0
        self.done = 0
        self.resumed = False
        self._note = ""
        self._started = time.perf_counter()
        self._last_logged = self._started
        self._bars = bars
        self._bar = bars.add_task(name, total=None, note="") if bars else None

    @property
    def seconds(self) -> float:
        """How long ago the stage began."""
        return time.perf_counter() - self._started

    def plan(self, tasks: int) -> None:
        """Expect this many more tasks."""
        self.planned += tasks

    def tick(self) -> None:
        """Count one task as done."""
        self.done += 1
        # One task is held back, since Rich stops a bar's clock once it is full.
        self._draw(self.done, self.planned + 1)
        now = time.perf_counter()
        if now - self._last_logged > _SECONDS_BETWEEN_LINES:
            self._last_logged = now
            logger.info("%s: %d of %d tasks %s", self.name, self.done, self.planned, self._note)

    def note(self, text: str) -> None:
        """Show this beside the count from now on, such as the solver's step."""
        self._note = text

    def finish(self, summary: str, reused: bool = False) -> None:
        """Fill the bar, and log the stage's summary."""
        if reused:
            self._note = f"{summary} (reused)"
            outcome = "reused"
        else:
            self._note = summary
            outcome = f"{self.seconds:.1f} s"
        if self.resumed:
            outcome += ", resumed"
        self._draw(1, 1)
        facts = {"stage": self.name, "seconds": round(self.seconds, 3), "reused": reused}
        logger.info("%s: %s (%s)", self.name, summary, outcome, extra={"facts": facts})

    def _draw(self, done: int, total: int) -> None:
        if self._bars:
            self._bars.update(self._bar, completed=done, total=total, note=self._note)


@contextmanager
def progress_bars(wanted: bool) -> Iterator[Any]:
    """Yield a display for `StageProgress`, or None where no bars are shown."""
    if wanted and _in_notebook():
        yield NotebookBars()
    elif wanted and sys.stderr.isatty():
        with _terminal_bars() as bars:
            yield bars
    else:
        yield None


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def _terminal_bars() -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    return Progress(
        TextColumn("{task.description:<12}"),
        BarColumn(16),
        TimeElapsedColumn(),
        TextColumn("{task.fields[note]}", markup=False),
        console=Console(stderr=True),
        redirect_stdout=False,
    )


@dataclass
class _Bar:
    """One stage's row in a notebook. Its note is escaped for HTML."""

    name: str
    note: str
    completed: int
    total: int

    def html(self) -> str:
        return (
            f"<tr><th>{self.name}</th>"
            f"<td><progress value='{self.completed}' max='{self.total}'></progress></td>"
            f"<td style='text-align: left'>{self.note}</td></tr>"
        )


class NotebookBars:
    """A table of bars in a notebook, with the methods of Rich's `Progress` that stages use."""

    def __init__(self) -> None:
        self._bars: dict[int, _Bar] = {}
        self._last_drawn = 0.0
        self._output = sys.modules["IPython.display"].display(self, display_id=True)

    @property
    def task_ids(self) -> list[int]:
        return list(self._bars)

    def add_task(self, name: str, total: int | None, note: str) -> int:
        number = max(self._bars, default=0) + 1
        self._bars[number] = _Bar(name, escape(note), completed=0, total=total or 1)
        return number

    def remove_task(self, number: int) -> None:
        del self._bars[number]

    def update(self, number: int, completed: int, total: int, note: str) -> None:
        self._bars[number] = _Bar(self._bars[number].name, escape(note), completed, total)
        now = time.monotonic()
        if completed == total or now - self._last_drawn > _SECONDS_BETWEEN_DRAWINGS:
            self._last_drawn = now
            self._output.update(self)

    def __repr__(self) -> str:
        return "\n".join(f"{bar.name}: {bar.note}" for bar in self._bars.values())

    def _repr_html_(self) -> str:
        rows = "".join(bar.html() for bar in self._bars.values())
        return f"<table>{rows}</table>"
