"""A log line for each stage, and a progress bar too on a terminal or in a notebook."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from distembed.runtime.notebook import NotebookBars, in_notebook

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
