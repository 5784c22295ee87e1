"""Why two words are alike: the contexts that they share, and what spelling and guidance add."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

import numpy as np

from distembed.analysis.quotations import quotations
from distembed.errors import InputError
from distembed.model.load import as_model
from distembed.model.model import Model
from distembed.model.neighbours import unit
from distembed.store.location import PathLike


class Contributions(TypedDict):
    """What each step added to a cosine. It is None if the vectors from before it are gone."""

    corpus: float | None
    spelling: float | None
    guidance: float | None


class ContextShare(TypedDict):
    """A context, its share of a similarity or a distance, and its count with each word."""

    context: str
    share: float
    counts: list[int]


class Explanation(TypedDict):
    """The result of `explain`."""

    words: list[str]
    counts: list[int | None]
    cosine: float
    owed: Contributions
    similarity: float | None
    alike: list[ContextShare] | None
    rest: float | None
    apart: list[ContextShare] | None
    quotes: dict[str, list[str]] | None
    notes: list[str]


def explain(
    model: Model | PathLike,
    a: str,
    b: str,
    topn: int = 10,
    *,
    quotes: int = 2,
    storage_options: Mapping[str, Any] | None = None,
) -> Explanation:
    """Show the evidence behind two words' cosine.

    Parameters
    ----------
    model
        A model, or its path.
    a, b
        The two words.
    topn
        How many contexts to list of each kind.
    quotes
        How many passages of the corpus to quote for each word, at most.

    Returns
    -------
    dict
        The `words`, their `counts`, and their `cosine`, which is the sum of what is `owed` to the
        `corpus`, to `spelling` and to `guidance`. `similarity` is the inner product of their
        weighted rows of counts, and the sum of the `share` of the `topn` contexts that make them
        `alike` and of the `rest`. Those that set them most `apart` have shares of half their
        squared distance. Each context has its two `counts`. `quotes` has up to that many lines
        for each word. What the model cannot tell is None, and `notes` says why.

    Examples
    --------
    >>> evidence = distembed.explain("mine.zarr", "israeli", "palestinian", topn=3)
    >>> len(evidence["alike"]), list(evidence["alike"][0])
    (3, ['context', 'share', 'counts'])
    >>> "israeli" in evidence["quotes"]["israeli"][0]
    True
    """
    if topn < 1 or quotes < 0:
        raise InputError("Ask for at least one context, and for 0 or more quotes.")
    model = as_model(model, storage_options)
    cosine = _cosine([model.internal.vector(a), model.internal.vector(b)])
    result: Explanation = {
        "words": [],
        "counts": [],
        "cosine": cosine,
        "owed": {"corpus": 0.0, "spelling": cosine, "guidance": 0.0},
        "similarity": None,
        "alike": None,
        "rest": None,
        "apart": None,
        "quotes": None,
        "notes": [],
    }
    rows = []
    for word in (a, b):
        row = model.index(word)
        if row is None:
            result["words"].append(word)
            result["counts"].append(None)
            result["notes"].append(
                f"{word!r} is not in the vocabulary, so only its spelling tells."
            )
        else:
            rows.append(row)
            result["words"].append(model.words[row])
            is_estimated = model.internal.has_estimated_counts
            result["counts"].append(None if is_estimated else int(model.counts[row]))
    if len(rows) < 2:
        return result

    if max(rows) >= model.internal.fitted_words:
        result["owed"] = {"corpus": None, "spelling": None, "guidance": None}
        result["notes"].append(
            f"An update added {model.words[max(rows)]!r}. Its counts come with the next full build."
        )
        result["quotes"] = quotations(model, result["words"], [], quotes)
        return result

    result["owed"] = _contributions(model, np.array(rows), cosine)
    shared_contexts = []
    if "weights" in model.internal.stages:
        similarity, alike, apart = _compare_contexts(model, rows, topn)
        result["similarity"] = float(similarity)
        result["alike"] = alike
        result["rest"] = float(similarity - sum(context["share"] for context in alike))
        result["apart"] = apart
        # A directional context is labelled as "the _" or "_ the".
        shared_contexts = [context["context"].strip("_ ") for context in alike]
    else:
        result["notes"].append(
            f"This model is {_why_no_counts(model)}, and has no counts. "
            "`distembed build` keeps them."
        )
    if None in result["owed"].values():
        result["notes"].append("It lacks the vectors from before spelling or guidance were added.")
    result["quotes"] = quotations(model, result["words"], shared_contexts, quotes)
    return result


def _cosine(pair: np.ndarray | Sequence[np.ndarray]) -> float:
    first, second = unit(np.asarray(pair))
    return float(first @ second)


def _contributions(model: Model, rows: np.ndarray, cosine: float) -> Contributions:
    """Credit each step with the change that it made to the cosine."""
    manifest = model.internal.manifest
    options = manifest["options"]

    before_guidance: float | None = cosine
    if "guidance" in manifest:
        before_guidance = _cosine_after("unguided", model, rows)

    if not options.get("subwords"):
        before_spelling = before_guidance
    elif options.get("placement"):
        before_spelling = _cosine_after("placement", model, rows)
    elif options.get("refine"):
        before_spelling = _cosine_after("refinement", model, rows)
    else:
        before_spelling = _cosine_after("eigenpairs", model, rows)

    return {
        "corpus": before_spelling,
        "spelling": _change(before_spelling, before_guidance),
        "guidance": _change(before_guidance, cosine),
    }


def _change(before: float | None, after: float | None) -> float | None:
    if before is None or after is None:
        return None
    return after - before


def _cosine_after(stage_name: str, model: Model, rows: np.ndarray) -> float | None:
    """Return two rows' cosine as a stage left them, if the model still has its vectors."""
    stage = model.internal.stages.get(stage_name)
    if stage is None or stage.record.get("slim"):
        return None
    if stage_name != "eigenpairs":
        return _cosine(stage.array("vectors").take(rows))
    from distembed.words.coordinates import read_coordinates  # It loads Dask.

    # This stage stores the eigenvectors, which a power of the eigenvalues scales to vectors.
    scales = model.eigenvalues ** model.internal.manifest["options"].get("exponent", 0)
    vectors = []
    for row in rows:
        coordinates = read_coordinates(stage, slice(row, row + 1))[0]
        vectors.append(coordinates[: len(scales)] * scales)
    return _cosine(vectors)


def _compare_contexts(
    model: Model, rows: list[int], topn: int
) -> tuple[np.floating, list[ContextShare], list[ContextShare]]:
    """Return two rows' inner product, and the contexts that add most to it and to the distance."""
    from distembed.model.weighting import WeightedRows

    stages = model.internal.stages
    matrix = WeightedRows.open(stages["cooccurrence"], stages["weights"])
    # Each has shape (2, contexts).
    counts, weighted = np.stack([matrix.dense_row(row) for row in rows], axis=1)
    labels = model.context_words

    def largest(shares: np.ndarray) -> list[ContextShare]:
        columns = np.argsort(-shares, kind="stable")[:topn]
        return [
            ContextShare(
                context=labels[column],
                share=float(shares[column]),
                counts=counts[:, column].astype(int).tolist(),
            )
            for column in columns
            if shares[column] > 0
        ]

    first, second = weighted
    products = first * second
    return products.sum(), largest(products), largest((first - second) ** 2 / 2)


def _why_no_counts(model: Model) -> str:
    manifest = model.internal.manifest
    if manifest["options"].get("imported"):
        return "imported"
    if model.internal.analyser:
        return "an index"
    if "weights" in manifest.get("dropped", {}):
        return "slim"
    return "trained by gensim"
