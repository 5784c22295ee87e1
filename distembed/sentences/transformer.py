"""Sentence vectors as a step of a scikit-learn Pipeline."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from distembed.model.model import Model, as_model
from distembed.store.location import PathLike


class SentenceVectorizer(TransformerMixin, BaseEstimator):
    """Turns strings into unit vectors. `fit` opens the model and learns nothing.

    Parameters
    ----------
    model
        A model, or its path. A pickled vectorizer refers to that path and holds no vectors.
    pooling, depth
        As for `Model.embed`; by default the model's own.
    """

    def __init__(
        self, model: Model | PathLike, pooling: str | None = None, depth: str | int | None = None
    ) -> None:
        self.model, self.pooling, self.depth = model, pooling, depth

    def fit(self, X: Iterable[str], y: Any = None) -> SentenceVectorizer:
        self.model_ = as_model(self.model)
        return self

    def transform(self, X: Iterable[str]) -> np.ndarray:
        """Return shape (sentences, dim)."""
        return self._opened().embed(X, pooling=self.pooling, depth=self.depth)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        return np.array([f"distembed{column}" for column in range(self._opened().dim)], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit, tags.input_tags.string, tags.input_tags.two_d_array = False, True, False
        return tags

    def _opened(self) -> Model:
        return getattr(self, "model_", None) or as_model(self.model)
