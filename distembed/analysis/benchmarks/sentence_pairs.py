"""Scoring sentence vectors against people's judgements of pairs."""

from dataclasses import replace
from typing import Any

import numpy as np

from distembed.analysis.benchmarks.baselines import tf_idf
from distembed.analysis.benchmarks.pairs import Pairs
from distembed.analysis.benchmarks.statistics import correlation_intervals, correlations
from distembed.config import PoolingOptions
from distembed.model.model import Model


def score_sentences(
    benchmark: Pairs, model: Model, pooling: PoolingOptions, thorough: bool
) -> dict[str, Any]:
    """Score Pearson's correlation of the cosines with people's scores.

    Every pair counts. One with a zero vector has the cosine 0, and is not covered. `thorough`
    adds the intervals, TF-IDF's scores and the vectors' norms.
    """
    human = benchmark.scores
    # The pairs' first sentences are in the even rows, and their second ones in the odd rows.
    sentences = [sentence for pair in benchmark.items for sentence in pair]
    vectors = model.internal.pooler.embed_items(sentences, pooling, normalise=True)
    cosines = np.sum(vectors[::2] * vectors[1::2], axis=1, dtype=float)
    has_vector = np.count_nonzero(vectors, axis=1) > 0
    by_cosine = correlations(cosines, human)
    result: dict[str, Any] = {
        "kind": "sentence pairs",
        "items": len(human),
        "covered": int(np.sum(has_vector[::2] & has_vector[1::2])),
        "score": by_cosine["pearson"],
        "pooling": pooling.pooling,
        "cosine": by_cosine,
    }
    if not thorough:
        return result

    result["interval"] = correlation_intervals(cosines, human)
    term_vectors = tf_idf(model.tokenise).fit_transform(sentences)
    term_cosines = np.ravel(term_vectors[::2].multiply(term_vectors[1::2]).sum(axis=1))
    result["baseline"] = {"name": "TF-IDF", "cosine": correlations(term_cosines, human)}
    if len(np.unique(human)) == 2:
        is_alike = human == human.max()
        result.update(_separation(cosines, is_alike))
        result["baseline"].update(_separation(term_cosines, is_alike))
    result["norms"] = {
        name: _norms(model, sentences, replace(pooling, pooling=name, width=None, order=0))
        for name in ("mean", "rce")
    }
    return result


def _separation(cosines: np.ndarray, is_alike: np.ndarray) -> dict[str, float]:
    """Score how well the cosines separate pairs that are labelled as alike from the others."""
    from sklearn.metrics import average_precision_score, roc_auc_score

    return {
        "auc": float(roc_auc_score(is_alike, cosines)),
        "average_precision": float(average_precision_score(is_alike, cosines)),
    }


def _norms(model: Model, sentences: list[str], pooling: PoolingOptions) -> dict[str, float]:
    """Return the mean and the deviation of the vectors' lengths before they are normalised."""
    vectors = model.internal.pooler.embed_items(sentences, pooling, normalise=False)
    lengths = np.linalg.norm(vectors, axis=1)
    return {"mean": float(lengths.mean()), "std": float(lengths.std())}
