"""The sections on how a model was made: its corpus, stages and solver."""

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
    plain,
    rounded,
)
from distembed.config import flag
from distembed.model.model import Model
from distembed.model.summary import MAIN_OPTIONS

_CURVE_POINTS = 400
_FINEST = 1e-7


def corpus_section(model: Model) -> Section:
    info = model.info()
    options = [
        (flag(name), str(value)) for name, value in info["options"].items() if value is not None
    ]
    options.sort(key=lambda row: row[0] not in map(flag, MAIN_OPTIONS))
    cards = [Card("Options", header=["Option", "Value"], rows=options)]
    if account := info["corpus"]:
        rows = [(f"Files: {kind}", count) for kind, count in account["files"].items()]
        rows += [("Documents", account["documents"]), ("Tokens", account["tokens"])]
        rows.append(("Distinct words", model.internal.stages["vocabulary"].record["distinct"]))
        rows += [(f"Skipped {reason}", count) for reason, count in account["skipped"].items()]
        cards[:0] = [_frequency_curve(model), Card("What was read", rows=rows)]
    return Section("Corpus", cards)


def _frequency_curve(model: Model) -> Card:
    vocabulary = model.internal.stages["vocabulary"]
    shares = vocabulary.read("counts") / vocabulary.record["tokens"]
    traces = []
    # Each band is drawn along the curve, the wider line beneath.
    for name, band, colour, width in (
        ("with vectors", vocabulary.read("targets"), "#b9d0f7", 14),
        ("contexts", vocabulary.read("contexts"), ORANGE, 6),
        ("all words", np.arange(len(shares)), "#101828", 1),
    ):
        ranks = np.unique(np.geomspace(band[0] + 1, band[-1] + 1, _CURVE_POINTS).round()).astype(
            int
        )
        words = [plain(word) for word in vocabulary.array("words").take(ranks - 1)]
        line = {"color": colour, "width": width}
        name = f"{name} ({len(band):,})"
        traces.append(
            go.Scatter(x=ranks, y=shares[ranks - 1], text=words, name=name, mode="lines", line=line)
        )
    axis = {"type": "log", "dtick": 1, "exponentformat": "power"}
    figure = chart(traces, "rank", "share of tokens", xaxis=axis, yaxis=axis)
    return Card("Frequency curve", "Words that reach the minimum count, and the bands.", figure)


def stages_section(model: Model) -> Section:
    stages = model.info()["stages"]
    cards = []
    for title, key, scale, unit, colour in (
        ("Time", "seconds", 1, "seconds", BLUE),
        ("Peak memory", "peak_memory", 1e6, "MB in the largest process", GREEN),
        ("Disk", "disk", 1e6, "MB", GREY),
    ):
        values = rounded([stage[key] / scale for stage in stages.values()], 2)
        summaries = [plain(stage["summary"]) for stage in stages.values()]
        bars = go.Bar(
            x=values, y=list(stages), orientation="h", marker_color=colour, hovertext=summaries
        )
        cards.append(Card(title, figure=chart([bars], unit, yaxis_autorange="reversed")))
    return Section("Stages", cards)


def solver_section(model: Model) -> Section:
    if not (solver := model.info()["solver"]):
        return Section("Solver")
    values = model.eigenvalues
    spectrum = go.Scatter(
        x=np.arange(len(values)) + 1, y=values, mode="lines+markers", marker_size=4
    )
    steps, history = np.arange(len(solver["history"])) + 1, solver["history"]
    goal = {"color": GREY, "dash": "dash"}
    progress = [
        go.Scatter(
            x=steps, y=history, name="largest residual", mode="lines+markers", connectgaps=True
        ),
        go.Scatter(
            x=[1, len(steps)],
            y=[solver["tolerance"]] * 2,
            name="tolerance",
            mode="lines",
            line=goal,
        ),
    ]
    each = go.Scatter(
        x=spectrum.x,
        y=np.maximum(model.internal.stages["eigenpairs"].read("residuals"), _FINEST),
        mode="markers",
        marker_size=4,
    )
    verdict = "Converged" if solver["converged"] else "Did not converge"
    note = f"{verdict} in {len(steps)} steps. The first steps are not checked."
    log = {"type": "log", "exponentformat": "power"}
    return Section(
        "Solver",
        [
            Card(
                "Eigenvalue spectrum",
                figure=chart([spectrum], "dimension", "eigenvalue", yaxis=log),
            ),
            Card("Convergence", note, chart(progress, "step", "relative residual", yaxis=log)),
            Card(
                "Final residuals",
                "Drawn no lower than float32 resolves.",
                chart([each], "dimension", "relative residual", yaxis=log),
            ),
        ],
    )


def refinement_section(model: Model) -> Section:
    if not (losses := model.info()["refinement"]):
        return Section("Refinement")
    curve = go.Scatter(x=np.arange(len(losses)) + 1, y=rounded(losses), mode="lines+markers")
    note = "Of the context words, as each pass begins. More passes help while it still falls."
    return Section("Refinement", [Card("Loss", note, chart([curve], "pass", "loss per pair"))])
