"""The sections on how a model was made: its corpus, stages, solver and refinement."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import plotly.graph_objects as go

from distembed.analysis.report.cards import (
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    Card,
    Section,
    chart,
    escaped,
    rounded,
)
from distembed.config import flag
from distembed.model.model import Model
from distembed.model.summary import MAIN_OPTIONS

# The frequency curve is drawn through this many ranks at most.
_CURVE_POINTS = 400
# float32 resolves no smaller residual, and a logarithmic axis cannot show 0.
_SMALLEST_RESIDUAL = 1e-7
_LOG_AXIS = {"type": "log", "exponentformat": "power"}


def corpus_section(model: Model) -> Section:
    """Show the options, and what was read if the model was made from a corpus."""
    info = model.info()
    cards = []
    if info["corpus"]:
        cards.append(_frequency_curve(model))
        cards.append(_corpus_table(model, info["corpus"]))
    cards.append(_options_table(info["options"]))
    return Section("Corpus", cards)


def _frequency_curve(model: Model) -> Card:
    vocabulary = model.internal.stages["vocabulary"]
    shares = vocabulary.read("counts") / vocabulary.record["tokens"]

    def curve(name: str, rows: np.ndarray, colour: str, width: int) -> go.Scatter:
        spaced = np.geomspace(rows[0] + 1, rows[-1] + 1, _CURVE_POINTS)
        ranks = np.unique(spaced.round()).astype(int)
        return go.Scatter(
            x=ranks,
            y=shares[ranks - 1],
            text=[escaped(word) for word in vocabulary.array("words").take(ranks - 1)],
            name=f"{name} ({len(rows):,})",
            mode="lines",
            line={"color": colour, "width": width},
        )

    # Each band is drawn along the same curve, so the wider lines go beneath.
    traces = [
        curve("with vectors", vocabulary.read("targets"), "#b9d0f7", width=14),
        curve("contexts", vocabulary.read("contexts"), ORANGE, width=6),
        curve("all words", np.arange(len(shares)), "#101828", width=1),
    ]
    axis = {**_LOG_AXIS, "dtick": 1}
    figure = chart(traces, "rank", "share of tokens", xaxis=axis, yaxis=axis)
    return Card("Frequency curve", "Words that reach the minimum count, and the bands.", figure)


def _corpus_table(model: Model, statistics: Mapping[str, Any]) -> Card:
    rows = [(f"Files: {kind}", count) for kind, count in statistics["files"].items()]
    rows.append(("Documents", statistics["documents"]))
    if "tokens" in statistics:  # An index counts none.
        rows.append(("Tokens", statistics["tokens"]))
        rows.append(("Distinct words", model.internal.stages["vocabulary"].record["distinct"]))
    for reason, count in statistics["skipped"].items():
        rows.append((f"Skipped {reason}", count))
    return Card("What was read", rows=rows)


def _options_table(options: Mapping[str, Any]) -> Card:
    main_first = sorted(options, key=lambda name: name not in MAIN_OPTIONS)
    rows = [(flag(name), str(options[name])) for name in main_first if options[name] is not None]
    return Card("Options", header=["Option", "Value"], rows=rows)


def stages_section(model: Model) -> Section:
    """Show each stage's time, memory and disk space."""
    stages = model.info()["stages"]
    summaries = [escaped(stage["summary"]) for stage in stages.values()]

    def bar_card(title: str, values: list[float], unit: str, colour: str) -> Card:
        bars = go.Bar(
            x=rounded(values, 2),
            y=list(stages),
            orientation="h",
            marker_color=colour,
            hovertext=summaries,
        )
        return Card(title, figure=chart([bars], unit, yaxis_autorange="reversed"))

    seconds = [stage["seconds"] for stage in stages.values()]
    memory = [stage["peak_memory"] / 1e6 for stage in stages.values()]
    disk = [stage["disk"] / 1e6 for stage in stages.values()]
    cards = [
        bar_card("Time", seconds, "seconds", BLUE),
        bar_card("Peak memory", memory, "MB in the largest process", GREEN),
        bar_card("Disk", disk, "MB", GREY),
    ]
    return Section("Stages", cards)


def solver_section(model: Model) -> Section:
    """Show the eigenvalues and how well they converged, if the model has any."""
    solver = model.info()["solver"]
    if not solver:
        return Section("Solver")
    return Section("Solver", [_spectrum(model), _convergence(solver), _final_residuals(model)])


def _spectrum(model: Model) -> Card:
    eigenvalues = model.eigenvalues
    curve = go.Scatter(x=_numbered(eigenvalues), y=eigenvalues, mode="lines+markers", marker_size=4)
    figure = chart([curve], "dimension", "eigenvalue", yaxis=_LOG_AXIS)
    return Card("Eigenvalue spectrum", figure=figure)


def _convergence(solver: Mapping[str, Any]) -> Card:
    history = solver["history"]
    residuals = go.Scatter(
        x=_numbered(history),
        y=history,
        name="largest residual",
        mode="lines+markers",
        connectgaps=True,
    )
    tolerance = go.Scatter(
        x=[1, len(history)],
        y=[solver["tolerance"], solver["tolerance"]],
        name="tolerance",
        mode="lines",
        line={"color": GREY, "dash": "dash"},
    )
    verdict = "Converged" if solver["converged"] else "Did not converge"
    if solver["tolerance"] is None:
        verdict = "Found a start for refinement"
    note = f"{verdict} in {len(history)} steps. The first steps are not checked."
    figure = chart([residuals, tolerance], "step", "relative residual", yaxis=_LOG_AXIS)
    return Card("Convergence", note, figure)


def _final_residuals(model: Model) -> Card:
    residuals = model.internal.stages["eigenpairs"].read("residuals")
    points = go.Scatter(
        x=_numbered(model.eigenvalues),
        y=np.maximum(residuals, _SMALLEST_RESIDUAL),
        mode="markers",
        marker_size=4,
    )
    figure = chart([points], "dimension", "relative residual", yaxis=_LOG_AXIS)
    return Card("Final residuals", "Drawn no lower than float32 resolves.", figure)


def refinement_section(model: Model) -> Section:
    """Show the loss of each pass, if the model was refined."""
    losses = model.info()["refinement"]
    if not losses:
        return Section("Refinement")
    curve = go.Scatter(x=_numbered(losses), y=rounded(losses), mode="lines+markers")
    note = "Of the context words, as each pass begins. More passes help while it still falls."
    return Section("Refinement", [Card("Loss", note, chart([curve], "pass", "loss per pair"))])


def _numbered(values: Any) -> np.ndarray:
    """Return 1, 2, 3 and so on, with a number for each value."""
    return np.arange(len(values)) + 1
