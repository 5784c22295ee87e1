"""Why two words are alike: the contexts that they share, and what spelling and guidance add."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from distembed.corpus.tokens.tokeniser import PHRASE_STAGES
from distembed.errors import InputError
from distembed.model.load import as_model
from distembed.model.model import Model
from distembed.model.neighbours import unit
from distembed.store.chunks import replaced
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
    cosine, rows = (
        _cosine([model.internal.vector(a), model.internal.vector(b)]),
        [model.index(a), model.index(b)],
    )
    known = [row for row in rows if row is not None]
    result: dict[str, Any] = {
        "words": [
            w if row is None else model.words[row] for w, row in zip((a, b), rows, strict=True)
        ],
        "counts": [
            None if row is None or model.internal.has_estimated_counts else int(model.counts[row])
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
    if "weights" in model.internal.stages:
        result |= _contexts(model, known, topn)
    else:
        kind = (
            "slim" if "weights" in model.internal.manifest.get("dropped", {}) else "trained by RCE"
        )
        kind = "imported" if model.internal.manifest["options"].get("imported") else kind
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
    stages, options = model.internal.stages, model.internal.manifest["options"]

    def cosine_in(name: str) -> float | None:
        if name not in stages or stages[name].record.get("slim"):
            return None
        if name != "eigenpairs":
            return _cosine(stages[name].array("vectors").take(rows))
        scales = model.eigenvalues ** options["exponent"]
        both = [read_coordinates(stages[name], slice(row, row + 1))[0] for row in rows]
        return _cosine([own[: len(scales)] * scales for own in both])

    unguided = cosine_in("unguided") if "guidance" in model.internal.manifest else cosine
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
    from distembed.model.matrices import WeightedRows

    matrix = WeightedRows.open(
        model.internal.stages["cooccurrence"], model.internal.stages["weights"]
    )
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


_REACH, _MOST_CHUNKS, _MOST_SEEN = 8, 16, 2000


def quotations(
    model: Model, words: Sequence[str], telling: Sequence[str], count: int
) -> dict[str, list[str]] | None:
    """Prefer passages with the most `telling` words. The search stops after a few chunks."""
    texts = (model.internal.stages.get(name) for name in (*PHRASE_STAGES[::-1], "corpus"))
    if not (text := next((own for own in texts if own and "chunks" in own.record), None)):
        return None
    if not text.location.children():
        raise replaced(text.root)
    from distembed.corpus.tokens.spellings import Spellings
    from distembed.corpus.tokens.stream import chunks_of

    found: dict[str, dict[str, int]] = {word: {} for word in words}
    wanted, read = Spellings.of([*found]), 0
    for chunk in chunks_of(text):
        lacking = [sum(map(bool, own.values())) < count for own in found.values()]
        if not any(lacking) or (read >= _MOST_CHUNKS and all(found.values())):
            break
        numbers = wanted.find(chunk.spellings())
        if not np.append(lacking, False)[numbers].any():
            continue
        tokens, read = chunk.tokens(), read + 1
        for number, own in enumerate(found.values()):
            places = np.flatnonzero((numbers == number)[tokens.ids])[: _MOST_SEEN * lacking[number]]
            around = np.clip(places[:, None] + np.arange(-_REACH, _REACH + 1), -1, len(tokens.ids))
            near = tokens.select(around % len(tokens.ids))
            spelled = np.array(near.spellings.to_list(), object)[near.ids]
            spelled[(around < 0) | (around == len(tokens.ids))] = "\n"
            for row in spelled.tolist():
                passage = (
                    " ".join(row[:_REACH]).rpartition("\n")[2]
                    + " "
                    + " ".join(row[_REACH:]).partition("\n")[0]
                )
                own[passage.strip()] = len((set(passage.split()) - set(words)) & set(telling))
    return {
        word: sorted(own, key=own.__getitem__, reverse=True)[:count] for word, own in found.items()
    }
