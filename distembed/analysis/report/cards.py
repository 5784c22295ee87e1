"""The parts of the page, and the look that all its charts share."""

import html
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import plotly.graph_objects as go

BLUE, ORANGE, GREEN, GREY = "#2f6fde", "#e8803a", "#2a9d78", "#98a2b3"
_GRID = {"gridcolor": "#eceff3", "linecolor": "#d0d5dd", "zerolinecolor": "#d0d5dd"}
_LOOK = {
    "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#344054"},
    "colorway": [BLUE, ORANGE, GREEN, "#9b5de5", "#d94f70", "#8a6d3b"],
    "margin": {"l": 10, "r": 14, "t": 10, "b": 10},
    "legend": {"orientation": "h", "y": 1.0, "yanchor": "bottom", "x": 0},
    "xaxis": _GRID | {"automargin": True, "title": {"standoff": 8}},
    "yaxis": _GRID | {"automargin": True, "title": {"standoff": 8}},
    "hovermode": "closest",
}


@dataclass(frozen=True)
class Card:
    """A titled chart, table or note."""

    title: str
    note: str = ""
    figure: dict[str, Any] | None = None
    header: Sequence[str] = ()
    rows: Sequence[Sequence[Any]] = ()
    wide: bool = False


@dataclass(frozen=True)
class Section:
    title: str
    cards: Sequence[Card] = field(default_factory=list)


def chart(traces: Sequence[Any], x: str = "", y: str = "", **layout: Any) -> dict[str, Any]:
    figure = go.Figure(traces, layout={"template": {"layout": _LOOK}})
    figure.update_layout(xaxis_title=x, yaxis_title=y, **layout)
    return dict(json.loads(figure.to_json()))


def plain(text: object) -> str:
    """Plotly reads labels as markup and as templates, so users' text goes through here."""
    return html.escape(str(text), quote=False).replace("%", "&#37;")


def rounded(values: Any, digits: int = 4) -> list[float]:
    return np.round(np.asarray(values, float), digits).tolist()


def cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    return "–" if value is None else str(value)
