"""What a model says of itself: as plain values for `Model.info`, and as a notebook's table."""

from collections.abc import Mapping
from html import escape
from typing import Any, TypedDict

from distembed.corpus.reading.statistics import counted, describe
from distembed.model.internals import ModelInternals

# The options that a short description shows.
MAIN_OPTIONS = ("recipe", "dim", "window", "min_count", "epochs", "refine", "subwords", "pooling")
# What `info` takes from the record of the eigenpairs.
_SOLVER_KEYS = ("converged", "residual", "tolerance", "history")


class ModelInfo(TypedDict):
    """What `Model.info` returns. A dict or list is empty where it does not apply.

    Attributes
    ----------
    location
        The model's folder or URL, without credentials.
    release
        The release's number, if the model is one of a collection.
    estimated_counts
        Whether the words' counts are only estimates, as for most imported vectors.
    words, dim
        The shape of the vectors.
    format, version
        The storage format, and the version of distembed that built the model.
    tokens
        The size of the corpus, with the text of any updates.
    updates
        Since the last full build: the `count` of updates, their `tokens`, those as a `share` of
        the build's, and the `words` that they added. `corpus` has what the latest one read.
    zero_vectors
        How many words have no context, and so a vector of zeros.
    corpus
        Statistics of what was read and skipped.
    options
        The options of the build.
    solver
        The eigensolver's `converged`, `residual`, `tolerance` and `history`.
    refinement
        The losses of refinement, from first to last.
    guidance
        How many entries `guide` was given and could use.
    training
        The history of RCE's training.
    stages
        Each stage's `summary`, `seconds`, `tasks` and use of resources, in the order of the build.
    """

    location: str
    release: int | None
    estimated_counts: bool
    words: int
    dim: int
    format: int
    version: str
    tokens: int
    updates: dict[str, Any]
    zero_vectors: int
    corpus: dict[str, Any]
    options: dict[str, Any]
    solver: dict[str, Any]
    refinement: list[float]
    guidance: dict[str, Any]
    training: list[Any]
    stages: dict[str, dict[str, Any]]


def model_info(model: ModelInternals) -> ModelInfo:
    """Describe a model from its manifest and its stages' records, without reading any array."""
    manifest = model.manifest
    # The manifest remembers a little of each stage that was dropped, as by `slim`.
    records = {name: stage.record for name, stage in model.stages.items()}
    records.update(manifest.get("dropped", {}))
    records_in_order = {name: records[name] for name in manifest["order"] if name in records}

    stages = {
        name: _stage_info(record, is_stored=name in model.stages)
        for name, record in records_in_order.items()
    }
    eigenpairs = records.get("eigenpairs", {})
    losses = [record["losses"] for record in records.values() if "losses" in record]
    updates = _updates(records)
    words, dim = model.stored_vectors.shape
    return {
        "location": str(model.root),
        "release": manifest.get("release", {}).get("number"),
        "estimated_counts": model.has_estimated_counts,
        "words": words,
        "dim": dim,
        "format": manifest["format"],
        "version": manifest["version"],
        "tokens": records["vocabulary"]["tokens"] + updates.get("tokens", 0),
        "updates": updates,
        "zero_vectors": _zero_vectors(records_in_order),
        "corpus": records.get("corpus", {}).get("account", {}),
        "options": dict(manifest["options"]),
        "solver": {key: eigenpairs[key] for key in _SOLVER_KEYS if key in eigenpairs},
        "refinement": losses[0] if losses else [],
        "guidance": manifest.get("guidance", {}),
        "training": records["vectors"].get("training", []),
        "stages": stages,
    }


def _updates(records: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    if "added" not in records:
        return {}
    added = records["added"]
    return {
        "count": added["updates"],
        "tokens": added["tokens"],
        "share": added["tokens"] / records["vocabulary"]["tokens"],
        "words": added["words"],
        "corpus": added["account"],
    }


def describe_updates(updates: Mapping[str, Any]) -> str:
    """Put what `info` says of the updates in one line."""
    return (
        f"Since its last full build it has taken {counted(updates['tokens'], 'token')} "
        f"({updates['share']:.1%} more text) and {counted(updates['words'], 'word')}, in "
        f"{counted(updates['count'], 'update')}."
    )


def _stage_info(record: Mapping[str, Any], is_stored: bool) -> dict[str, Any]:
    info = {
        "summary": record["summary"],
        "seconds": record["seconds"],
        "tasks": record["tasks"],
        **record["usage"],
    }
    if not is_stored:
        info["disk"] = 0
    return info


def _zero_vectors(records_in_order: Mapping[str, Mapping[str, Any]]) -> int:
    """Return the words without any context, as the last stage that looked for some counted them."""
    for record in reversed(list(records_in_order.values())):
        if "empty_rows" in record:
            return record["empty_rows"]
    return 0


def as_html(info: ModelInfo, first_words: list[str]) -> str:
    """Return the table that a notebook shows for a model."""
    rows = [
        f"<tr><th>{title}</th><td style='text-align: left'>{escape(text)}</td></tr>"
        for title, text in _table_rows(info, first_words).items()
        if text
    ]
    caption = f"<caption><b>distembed.Model</b> {escape(info['location'])}</caption>"
    # The class keeps MathJax from reading dollar signs as formulas.
    return f"<table class='tex2jax_ignore mathjax_ignore'>{caption}{''.join(rows)}</table>"


def _table_rows(info: ModelInfo, first_words: list[str]) -> dict[str, str]:
    rows = {"Vectors": f"{info['words']:,} words, {info['dim']} dimensions"}
    if info["release"]:
        rows["Release"] = str(info["release"])
    if info["corpus"]:
        rows["Corpus"] = describe(info["corpus"])
    if info["updates"]:
        rows["Updates"] = describe_updates(info["updates"])
    options = info["options"]
    rows["Options"] = ", ".join(
        f"{key}={options[key]}" for key in MAIN_OPTIONS if options.get(key) is not None
    )
    solver = info["solver"]
    if solver:
        outcome = "converged" if solver["converged"] else "not converged"
        rows["Solver"] = f"{outcome}, residual {solver['residual']:.1e}"
    times = [f"{name} {stage['seconds']:.1f} s" for name, stage in info["stages"].items()]
    rows["Stages"] = ", ".join(times)
    rows["Commonest words"] = " ".join(first_words)
    return rows
