"""Scoring sentence vectors against people's judgements of pairs."""

from dataclasses import replace
from typing import Any

import numpy as np

from distembed.config import PoolingOptions
from distembed.evaluation.benchmark_files import Pairs
from distembed.evaluation.correlation import correlations, pearson, spearman
from distembed.model.model import Model

_RESAMPLES = 1000


def score_sentences(
    benchmark: Pairs, model: Model, pooling: PoolingOptions, thorough: bool
) -> dict[str, Any]:
    """Score every pair: one with a zero vector has cosine 0, and is not counted as covered."""
    sentences = [sentence for pair in benchmark.items for sentence in pair]
    vectors = model._pooler.embed_items(sentences, pooling, normalise=True)
    cosines, human = np.sum(vectors[::2] * vectors[1::2], axis=1, dtype=float), benchmark.scores
    cosine = correlations(cosines, human)
    result = {
        "kind": "sentence pairs",
        "items": len(human),
        "covered": int(vectors.any(axis=1).reshape(-1, 2).all(axis=1).sum()),
        "score": cosine["pearson"],
        "pooling": pooling.pooling,
        "cosine": cosine,
    }
    if thorough:
        result["interval"] = _intervals(cosines, human)
        result["norms"] = {
            name: _norms(
                model._pooler.embed_items(sentences, replace(pooling, pooling=name), False)
            )
            for name in ("mean", "rce")
        }
    return result


def _intervals(cosines: np.ndarray, human: np.ndarray) -> dict[str, list[float] | None]:
    """Return 95% intervals from a seeded percentile bootstrap over the pairs."""
    intervals = {}
    for statistic in (spearman, pearson):
        generator = np.random.default_rng(0)
        draws = (generator.integers(len(human), size=len(human)) for _ in range(_RESAMPLES))
        values = [v for rows in draws if (v := statistic(cosines[rows], human[rows])) is not None]
        intervals[statistic.__name__] = (
            np.quantile(values, [0.025, 0.975]).tolist() if values else None
        )
    return intervals


def _norms(vectors: np.ndarray) -> dict[str, float]:
    lengths = np.linalg.norm(vectors, axis=1)
    return {"mean": float(lengths.mean()), "std": float(lengths.std())}
