"""Sentence vectors as a step of a scikit-learn Pipeline.

Users' pickles name this module and its class, so neither may move.
"""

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
from distembed.store.upgrade import upgraded_vectorizer_state


class SentenceVectorizer(TransformerMixin, BaseEstimator):
    """Turns strings into unit vectors. `fit` opens the model and learns nothing.

    Parameters
    ----------
    model
        A model, or its path. Once fitted, a pickled vectorizer carries the vectors with it.
    pooling, depth, width, order
        As for `Model.embed`; by default the model's own.

    Examples
    --------
    >>> from sklearn.neighbors import KNeighborsClassifier
    >>> from sklearn.pipeline import make_pipeline
    >>> vectorizer = distembed.SentenceVectorizer("mine.zarr")
    >>> texts = ["The fire is near Sydney.", "The minister spoke today."]
    >>> vectorizer.fit_transform(texts).shape
    (2, 1024)
    >>> pipeline = make_pipeline(vectorizer, KNeighborsClassifier(1))
    >>> pipeline.fit(texts, ["fire", "politics"]).predict(["the minister spoke today"]).tolist()
    ['politics']
    """

    def __init__(
        self,
        model: Model | PathLike,
        pooling: str | None = None,
        depth: str | int | None = None,
        width: int | None = None,
        order: float | None = None,
    ) -> None:
        self.model = model
        self.pooling = pooling
        self.depth = depth
        self.width = width
        self.order = order

    def fit(self, X: Iterable[str], y: Any = None) -> SentenceVectorizer:
        """Open the model. The texts and their labels are not read."""
        self.model_ = as_model(self.model)
        return self

    def transform(self, X: Iterable[str]) -> np.ndarray:
        """Return a unit vector for each text; float32, shape (texts, dim or width)."""
        return self._embed(X)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return a name for each column: "distembed0", "distembed1", and so on."""
        # Not through `transform`, which asks for these names when `set_output` makes it a frame.
        width = self._embed([]).shape[1]
        return np.array([f"distembed{column}" for column in range(width)], object)

    def _embed(self, texts: Iterable[str]) -> np.ndarray:
        is_fitted = hasattr(self, "model_")
        model = self.model_ if is_fitted else as_model(self.model)
        return model.embed(
            texts, self.pooling, depth=self.depth, width=self.width, order=self.order
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """Put a fitted model's vectors in the pickle, so that it works without their folder."""
        state = dict(super().__getstate__())
        if "model_" in state:
            state["model_"] = Carried(state["model_"])
            if isinstance(self.model, Model):
                state["model"] = state["model_"]
        if isinstance(state["model"], str) and "://" in state["model"]:
            state["model"] = str(Location(state["model"]))  # This drops a password from the URL.
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(upgraded_vectorizer_state(state))

    # By default a copy goes through `__getstate__`, which would pack up the whole model.

    def __copy__(self) -> SentenceVectorizer:
        duplicate = object.__new__(type(self))
        duplicate.__dict__.update(self.__dict__)
        return duplicate

    def __deepcopy__(self, memo: Any) -> SentenceVectorizer:
        duplicate = self.__copy__()
        for name, value in vars(self).items():
            setattr(duplicate, name, copy.deepcopy(value, memo))  # A model is its own copy.
        return duplicate
