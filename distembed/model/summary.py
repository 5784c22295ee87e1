"""What a model says of itself: as plain values, and in a notebook."""

from collections.abc import Mapping
from html import escape
from typing import Any

from distembed.corpus.reading.statistics import describe
from distembed.store.manifest import AnyStage

_SOLVER_FACTS = ("converged", "residual", "tolerance", "history")
MAIN_OPTIONS = ("recipe", "dim", "window", "min_count", "epochs", "refine", "subwords", "pooling")


def facts_of(manifest: Mapping[str, Any], stages: Mapping[str, AnyStage]) -> dict[str, Any]:
    records = {name: stage.record for name, stage in stages.items()} | manifest.get("dropped", {})
    solver = records.get("eigenpairs", {})
    return {
        "format": manifest["format"],
        "version": manifest["version"],
        "tokens": records["vocabulary"]["tokens"],
        "zero_vectors": _zero_vectors(manifest, records),
        "corpus": records.get("corpus", {}).get("account", {}),
        "options": dict(manifest["options"]),
        "solver": {key: solver[key] for key in _SOLVER_FACTS if key in solver},
        "refinement": next((own["losses"] for own in records.values() if "losses" in own), []),
        "guidance": manifest.get("guidance", {}),
        "training": records["vectors"].get("training", []),
        "stages": {
            name: {key: records[name][key] for key in ("summary", "seconds", "tasks")}
            | records[name]["usage"]
            | ({} if name in stages else {"disk": 0})
            for name in manifest["order"]
            if name in records
        },
    }


def _zero_vectors(manifest: Mapping[str, Any], records: Mapping[str, Any]) -> int:
    """Return the words without any context, as the last stage that looked for some counted them."""
    stages = [records[name] for name in manifest["order"] if name in records]
    counts = [record["empty_rows"] for record in stages if "empty_rows" in record]
    return counts[-1] if counts else 0


def as_html(info: Mapping[str, Any], first_words: list[str]) -> str:
    options, solver = info["options"], info["solver"]
    rows = {
        "Vectors": f"{info['words']:,} words, {info['dim']} dimensions",
        "Release": info["release"],
        "Corpus": info["corpus"] and describe(info["corpus"]),
        "Options": ", ".join(f"{key}={options[key]}" for key in MAIN_OPTIONS if key in options),
        "Solver": solver
        and f"{'' if solver['converged'] else 'not '}converged, residual {solver['residual']:.1e}",
        "Stages": ", ".join(f"{n} {stage['seconds']:.1f} s" for n, stage in info["stages"].items()),
        "Commonest words": " ".join(first_words),
    }
    cells = "".join(
        f"<tr><th>{name}</th><td style='text-align: left'>{escape(str(value))}</td></tr>"
        for name, value in rows.items()
        if value
    )
    caption = f"<caption><b>distembed.Model</b> {escape(info['location'])}</caption>"
    # The class keeps MathJax from reading dollar signs as formulas.
    return f"<table class='tex2jax_ignore mathjax_ignore'>{caption}{cells}</table>"
