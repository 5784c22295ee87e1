"""Labelled texts: how well logistic regression learns them from their vectors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress, product
from typing import TYPE_CHECKING, Any

import numpy as np

from distembed.analysis.benchmarks.baselines import tf_idf
from distembed.analysis.benchmarks.statistics import accuracy
from distembed.config import PoolingOptions
from distembed.corpus.lists.small_tables import table_rows
from distembed.errors import InputError
from distembed.store.location import Location

if TYPE_CHECKING:
    from distembed.model.model import Model

_TEXTS = ("text", "sentence", "review", "question", "utterance")
_LABELS = ("label", "category", "class", "intent", "sentiment")
_FOLDS, _INVERSE_PENALTY = 5, 10


@dataclass(frozen=True)
class LabelledTexts:
    """Texts with their labels."""

    texts: list[str]
    labels: list[str]

    def among(self, chosen: np.ndarray) -> LabelledTexts:
        return LabelledTexts(
            list(compress(self.texts, chosen)), list(compress(self.labels, chosen))
        )


def labelled_columns(header: Sequence[str]) -> list[int] | None:
    """Return the columns of the text and the label. Two texts would make a pair."""
    titles = [title.strip().lower() for title in header]
    texts = [at for at, title in enumerate(titles) if title in _TEXTS]
    labels = [titles.index(name) for name in _LABELS if name in titles]
    return [texts[0], labels[0]] if len(texts) == 1 and labels else None


def read_labelled(location: Location, lines: Sequence[str]) -> LabelledTexts | None:
    for at, delimiter in product(range(min(len(lines), 10)), "\t,;|"):
        if columns := labelled_columns(header := lines[at].replace('"', "").split(delimiter)):
            rows = table_rows(location, lines, at + 1, delimiter, len(header))
            pairs = []
            for number, fields in rows:
                if len(fields) <= max(columns) or not fields[columns[1]].strip():
                    raise InputError(f"Line {number} of {location} has no label. Fix it.")
                pairs.append((fields[columns[0]], fields[columns[1]].strip()))
            if not pairs:
                raise InputError(f"{location} has no text below its header. Add some.")
            return LabelledTexts([text for text, _ in pairs], [label for _, label in pairs])
    return None


def score_labelled(
    test: LabelledTexts,
    train: LabelledTexts | None,
    model: Model,
    pooling: PoolingOptions,
    thorough: bool,
) -> dict[str, Any]:
    """Without texts to train on, each fifth is predicted from the rest."""
    size, texts = len(test.texts), np.array(test.texts + (train.texts if train else []), object)
    labels = np.array(test.labels + (train.labels if train else []))
    folds = np.random.default_rng(0).permutation(size) % _FOLDS
    tests = [np.arange(len(texts)) < size] if train else [folds == n for n in np.unique(folds)]
    if any(len(set(labels[~held])) < 2 for held in tests):
        raise InputError("A classifier needs examples of two labels or more. Add some.")
    vectors = model.internal.pooler.embed_items(texts, pooling, True)
    result = {"kind": "labelled texts", "items": size, "pooling": pooling.pooling}
    result |= _accuracy(vectors, labels, tests)
    if thorough:
        result["baseline"] = {"name": "TF-IDF"} | _accuracy(
            texts, labels, tests, tf_idf(model.tokenise)
        )
    return result | {"covered": int(vectors[:size].any(axis=1).sum())}


def _accuracy(
    inputs: np.ndarray, labels: np.ndarray, tests: list[np.ndarray], *steps: Any
) -> dict[str, Any]:
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    learner = make_pipeline(*steps, LogisticRegression(C=_INVERSE_PENALTY, max_iter=1000))
    right = [
        learner.fit(inputs[~held], labels[~held]).predict(inputs[held]) == labels[held]
        for held in tests
    ]
    return accuracy(np.concatenate(right))
