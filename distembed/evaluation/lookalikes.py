"""How much of a model's neighbourhoods is spelling."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from distembed.evaluation.intervals import bootstrap
from distembed.model.neighbours import nearest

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
