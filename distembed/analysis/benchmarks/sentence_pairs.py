"""Scoring sentence vectors against people's judgements of pairs."""

from dataclasses import replace
from typing import Any

import numpy as np

from distembed.analysis.benchmarks.baselines import tf_idf
from distembed.analysis.benchmarks.files import Pairs
from distembed.analysis.benchmarks.statistics import correlation_intervals, correlations
from distembed.config import PoolingOptions
from distembed.model.model import Model


def score_sentences(
    benchmark: Pairs, model: Model, pooling: PoolingOptions, thorough: bool
) -> dict[str, Any]:
    """Score every pair: one with a zero vector has cosine 0, and is not counted as covered."""
    sentences = [sentence for pair in benchmark.items for sentence in pair]
    vectors = model.internal.pooler.embed_items(sentences, pooling, normalise=True)
    cosines, human = np.sum(vectors[::2] * vectors[1::2], axis=1, dtype=float), benchmark.scores
    cosine = correlations(cosines, human)
    result: dict[str, Any] = {
        "kind": "sentence pairs",
        "items": len(human),
        "covered": int(vectors.any(axis=1).reshape(-1, 2).all(axis=1).sum()),
        "score": cosine["pearson"],
        "pooling": pooling.pooling,
        "cosine": cosine,
    }
    if thorough:
        result["interval"] = correlation_intervals(cosines, human)
        counts = tf_idf(model.tokenise).fit_transform(sentences)
        overlaps = np.ravel(counts[::2].multiply(counts[1::2]).sum(axis=1))
        result["baseline"] = {"name": "TF-IDF", "cosine": correlations(overlaps, human)}
        if len(np.unique(human)) == 2:
            result |= _separation(cosines, human == human.max())
            result["baseline"] |= _separation(overlaps, human == human.max())
        result["norms"] = {
            name: _norms(
                model.internal.pooler.embed_items(
                    sentences, replace(pooling, pooling=name, width=None, order=0), False
                )
            )
            for name in ("mean", "rce")
        }
    return result


def _separation(cosines: np.ndarray, alike: np.ndarray) -> dict[str, float]:
    """Score pairs that are labelled as alike or not."""
    from sklearn.metrics import average_precision_score, roc_auc_score

    return {
        "auc": float(roc_auc_score(alike, cosines)),
        "average_precision": float(average_precision_score(alike, cosines)),
    }


def _norms(vectors: np.ndarray) -> dict[str, float]:
    lengths = np.linalg.norm(vectors, axis=1)
    return {"mean": float(lengths.mean()), "std": float(lengths.std())}
