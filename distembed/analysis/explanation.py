"""Why two words are alike: the contexts that they share, and what spelling and guidance add."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from distembed.analysis.quotations import quotations
from distembed.errors import InputError
from distembed.model.model import Model, as_model
from distembed.model.neighbours import unit
from distembed.store.location import PathLike
from distembed.words.coordinates import read_coordinates


def explain(
    model: Model | PathLike,
    a: str,
    b: str,
    topn: int = 10,
    *,
    quotes: int = 2,
    storage_options: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Show the evidence behind two words' cosine.

    Returns
    -------
    dict
        The `words`, their `counts`, and their `cosine`, which is the sum of what is `owed` to the
        `corpus`, to `spelling` and to `guidance`. `similarity` is the inner product of their
        weighted rows of counts, and the sum of the `share` of the `topn` contexts that make them
        `alike` and of the `rest`. Those that set them most `apart` have shares of half their
        squared distance. Each context has its two `counts`. `quotes` has up to that many lines
        for each word. What the model cannot tell is None, and `notes` says why.
    """
    if topn < 1 or quotes < 0:
        raise InputError("Ask for at least one context, and for 0 or more quotes.")
    model = as_model(model, storage_options)
    cosine, rows = _cosine([model._vector(a), model._vector(b)]), [model.index(a), model.index(b)]
    known = [row for row in rows if row is not None]
    result: dict[str, Any] = {
        "words": [
            w if row is None else model.words[row] for w, row in zip((a, b), rows, strict=True)
        ],
        "counts": [
            None if row is None or model._has_estimated_counts else int(model.counts[row])
            for row in rows
        ],
        "cosine": cosine,
        "owed": {"corpus": 0.0, "spelling": cosine, "guidance": 0.0},
        **dict.fromkeys(("similarity", "alike", "rest", "apart", "quotes")),
        "notes": [
            f"{w!r} is not in the vocabulary, so only its spelling tells."
            for w in (a, b)
            if w not in model
        ],
    }
    if len(known) < 2:
        return result
    result["owed"] = _owed(model, np.array(known), cosine)
    if "weights" in model._stages:
        result |= _contexts(model, known, topn)
    else:
        kind = "slim" if "weights" in model._manifest.get("dropped", {}) else "trained by RCE"
        kind = "imported" if model._manifest["options"].get("imported") else kind
        result["notes"].append(
            f"This model is {kind}, and has no counts. `distembed build` keeps them."
        )
    if None in result["owed"].values():
        result["notes"].append("It lacks the vectors from before spelling or guidance were added.")
    telling = [own["context"].strip("_ ") for own in result["alike"] or ()]
    result["quotes"] = quotations(model, result["words"], telling, quotes)
    return result


def _cosine(pair: Any) -> float:
    first, second = unit(np.asarray(pair))
    return float(first @ second)


def _owed(model: Model, rows: np.ndarray, cosine: float) -> dict[str, float | None]:
    """Each step is owed the change that it made to the cosine."""
    stages, options = model._stages, model._manifest["options"]

    def cosine_in(name: str) -> float | None:
        if name not in stages or stages[name].record.get("slim"):
            return None
        if name != "eigenpairs":
            return _cosine(stages[name].array("vectors").take(rows))
        scales = model.eigenvalues ** options["exponent"]
        both = [read_coordinates(stages[name], slice(row, row + 1))[0] for row in rows]
        return _cosine([own[: len(scales)] * scales for own in both])

    unguided = cosine_in("unguided") if "guidance" in model._manifest else cosine
    corpus = unguided
    if options.get("subwords"):
        before_spelling = "refinement" if options.get("refine") else "eigenpairs"
        corpus = cosine_in("placement" if options.get("placement") else before_spelling)
    return {
        "corpus": corpus,
        "spelling": None if corpus is None or unguided is None else unguided - corpus,
        "guidance": None if unguided is None else cosine - unguided,
    }


def _contexts(model: Model, rows: list[int], topn: int) -> dict[str, Any]:
    from distembed.model.weighted_rows import WeightedRows

    matrix = WeightedRows.open(model._stages["cooccurrence"], model._stages["weights"])
    counts, weighted = np.stack([*map(matrix.dense_row, rows)], axis=1)
    labels = model.context_words

    def largest(shares: np.ndarray) -> list[dict[str, Any]]:
        return [
            {
                "context": labels[at],
                "share": float(shares[at]),
                "counts": counts[:, at].astype(int).tolist(),
            }
            for at in np.argsort(-shares, kind="stable")[:topn]
            if shares[at] > 0
        ]

    products = weighted[0] * weighted[1]
    alike = largest(products)
    return {
        "similarity": float(products.sum()),
        "alike": alike,
        "rest": float(products.sum() - sum(own["share"] for own in alike)),
        "apart": largest((weighted[0] - weighted[1]) ** 2 / 2),
    }
