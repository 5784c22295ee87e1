"""Progress bars in a notebook. Rich's need a widget package, and these only HTML."""

import sys
import time
from html import escape
from typing import Any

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
