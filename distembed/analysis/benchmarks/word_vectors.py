"""Answering analogy questions by 3CosAdd."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from distembed.analysis.benchmarks.files import Analogies
from distembed.analysis.benchmarks.statistics import accuracy, bootstrap
from distembed.model.neighbours import nearest, unit

CANDIDATES = 30_000
_QUESTIONS_AT_ONCE = 256


def score_analogies(
    benchmark: Analogies, vectors: np.ndarray, index: Callable[[str], int | None], candidates: int
) -> dict[str, Any]:
    """Score the questions whose four words are among the most frequent `candidates`."""
    units = unit(vectors[: candidates or None])
    rows = np.array(
        [
            [len(units) if (row := index(word)) is None else row for word in question]
            for question in benchmark.questions
        ]
    )
    covered = (rows < len(units)).all(axis=1)
    rows, sections = rows[covered], np.array(benchmark.sections)[covered]
    correct = np.zeros(len(rows), bool)
    for start in range(0, len(rows), _QUESTIONS_AT_ONCE):
        batch = rows[start : start + _QUESTIONS_AT_ONCE]
        scores = (units[batch[:, 1]] - units[batch[:, 0]] + units[batch[:, 2]]) @ units.T
        np.put_along_axis(scores, batch[:, :3], -np.inf, axis=1)
        correct[start : start + len(batch)] = scores.argmax(axis=1) == batch[:, 3]
    # Google's set names its grammatical sections so.
    grammar = np.char.startswith(sections.astype(str), "gram")
    divided = any(name.startswith("gram") for name in benchmark.sections)
    return {
        "kind": "analogies",
        "items": len(benchmark.questions),
        **accuracy(correct),
        "semantic": accuracy(correct[~grammar]) if divided else None,
        "grammatical": accuracy(correct[grammar]) if divided else None,
        "sections": {
            name: accuracy(correct[sections == name])
            for name in dict.fromkeys(sections.tolist())
            if name
        },
    }


_PROBED_RANKS, _LETTERS, _NEIGHBOURS = range(200, 10_000, 20), 4, 10


def score_lookalikes(words: Sequence[str], vectors: np.ndarray) -> dict[str, Any]:
    """Score the share of frequent words' neighbours that have four of their letters in a row."""
    probed = [row for row in _PROBED_RANKS if row < len(words) and len(words[row]) >= _LETTERS]
    lengths, shares = np.sqrt(np.einsum("ij,ij->i", vectors, vectors)), []
    for row in probed:
        runs = [words[row][at:][:_LETTERS] for at in range(len(words[row]) - _LETTERS + 1)]
        found = nearest(vectors, lengths, vectors[row], _NEIGHBOURS, [row])
        shares.append(np.mean([any(run in words[other] for run in runs) for other, _ in found]))
    return {
        "kind": "lookalikes",
        "items": len(probed),
        "covered": len(probed),
        "score": float(np.mean(shares)) if shares else None,
        "interval": bootstrap(np.mean, np.array(shares)),
    }
