"""Sentence vectors as a step of a scikit-learn Pipeline."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from distembed.model.carried import Carried
from distembed.model.load import as_model
from distembed.model.model import Model
from distembed.store.location import Location, PathLike


class SentenceVectorizer(TransformerMixin, BaseEstimator):
    """Turns strings into unit vectors. `fit` opens the model and learns nothing.

    Parameters
    ----------
    model
        A model, or its path. Once fitted, a pickled vectorizer carries the vectors with it.
    pooling, depth, width, order
        As for `Model.embed`; by default the model's own.
    """

    def __init__(
        self,
        model: Model | PathLike,
        pooling: str | None = None,
        depth: str | int | None = None,
        width: int | None = None,
        order: float | None = None,
    ) -> None:
        self.model, self.pooling, self.depth = model, pooling, depth
        self.width, self.order = width, order

    def fit(self, X: Iterable[str], y: Any = None) -> SentenceVectorizer:
        self.model_ = as_model(self.model)
        return self

    def transform(self, X: Iterable[str]) -> np.ndarray:
        """Return shape (sentences, dim or width)."""
        return self._embed(X)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        # Not through `transform`, which asks for these names when `set_output` makes it a frame.
        width = self._embed([]).shape[1]
        return np.array([f"distembed{column}" for column in range(width)], object)

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if opened := state.get("model_"):
            state["model_"] = Carried(opened)
            if isinstance(self.model, Model):
                state["model"] = state["model_"]
        if isinstance(state["model"], str) and "://" in state["model"]:
            state["model"] = str(Location(state["model"]))  # Without a password.
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({"width": None, "order": None} | state)  # Older pickles lack them.

    def __copy__(self) -> SentenceVectorizer:
        twin = object.__new__(type(self))
        twin.__dict__.update(self.__dict__)
        return twin

    def __deepcopy__(self, memo: Any) -> SentenceVectorizer:
        twin = self.__copy__()
        for name, value in vars(self).items():
            setattr(twin, name, copy.deepcopy(value, memo))  # A model is its own copy.
        return twin

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit, tags.input_tags.string, tags.input_tags.two_d_array = False, True, False
        return tags

    def _embed(self, texts: Iterable[str]) -> np.ndarray:
        return self._opened().embed(
            texts, self.pooling, depth=self.depth, width=self.width, order=self.order
        )

    def _opened(self) -> Model:
        return getattr(self, "model_", None) or as_model(self.model)
