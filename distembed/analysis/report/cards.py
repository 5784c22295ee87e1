"""The sections and cards that make up the page, and the look that all its charts share."""

import html
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import plotly.graph_objects as go

# A Plotly figure, in values that JSON can hold.
Figure = dict[str, Any]

BLUE = "#2f6fde"
ORANGE = "#e8803a"
GREEN = "#2a9d78"
GREY = "#98a2b3"
_AXIS = {
    "gridcolor": "#eceff3",
    "linecolor": "#d0d5dd",
    "zerolinecolor": "#d0d5dd",
    "automargin": True,
    "title": {"standoff": 8},
}
_LAYOUT = {
    "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#344054"},
    "colorway": [BLUE, ORANGE, GREEN, "#9b5de5", "#d94f70", "#8a6d3b"],
    "margin": {"l": 10, "r": 14, "t": 10, "b": 10},
    "legend": {"orientation": "h", "y": 1.0, "yanchor": "bottom", "x": 0},
    "xaxis": _AXIS,
    "yaxis": _AXIS,
    "hovermode": "closest",
}


@dataclass(frozen=True)
class Card:
    """A titled chart if it has a `figure`, and otherwise a table. A `wide` one fills its row."""

    title: str
    note: str = ""
    figure: Figure | None = None
    header: Sequence[str] = ()
    rows: Sequence[Sequence[Any]] = ()
    wide: bool = False


@dataclass(frozen=True)
class Section:
    """Cards under a heading. The page leaves out a section that has none."""

    title: str
    cards: Sequence[Card] = field(default_factory=list)


def chart(traces: Sequence[Any], x: str = "", y: str = "", **layout: Any) -> Figure:
    """Return a figure in the page's look, with `x` and `y` as the titles of its axes."""
    figure = go.Figure(traces, layout={"template": {"layout": _LAYOUT}})
    figure.update_layout(xaxis_title=x, yaxis_title=y, **layout)
    return dict(json.loads(figure.to_json()))


def two_histograms(
    samples: Mapping[str, np.ndarray], edges: np.ndarray, x: str, y: str, digits: int = 4
) -> Figure:
    """Draw two named samples over each other in the same bins, the first in orange."""
    middles = rounded((edges[1:] + edges[:-1]) / 2, digits)
    bars = []
    for (name, values), colour in zip(samples.items(), (ORANGE, BLUE), strict=True):
        counts, _ = np.histogram(values, edges)
        bars.append(go.Bar(x=middles, y=counts, name=name, marker_color=colour, opacity=0.7))
    return chart(bars, x, y, barmode="overlay", bargap=0)


def escaped(text: object) -> str:
    """Escape users' text for a chart, since Plotly reads labels as markup and as templates."""
    return html.escape(str(text), quote=False).replace("%", "&#37;")


def rounded(values: Any, digits: int = 4) -> list[float]:
    """Round numbers, which keeps the page small."""
    return np.round(np.asarray(values, float), digits).tolist()


def cell(value: Any) -> str:
    """Format a value for a table."""
    if value is None:
        return "–"
    if isinstance(value, float):
        return f"{value:.3f}"
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    return str(value)
