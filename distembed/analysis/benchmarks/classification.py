"""Labelled texts: how well logistic regression learns their labels from their vectors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np

from distembed.analysis.benchmarks.baselines import tf_idf
from distembed.analysis.benchmarks.statistics import Accuracy, accuracy
from distembed.config import PoolingOptions
from distembed.corpus.formats.labelled_lines import split_labels
from distembed.corpus.tables import Table
from distembed.errors import InputError
from distembed.store.location import Location

if TYPE_CHECKING:
    from distembed.model.model import Model

# The titles that mark the column of texts, and that of labels. An earlier label title wins.
_TEXT_TITLES = ("text", "sentence", "review", "question", "utterance")
_LABEL_TITLES = ("label", "category", "class", "intent", "sentiment")
# The folds of the cross-validation, where there are no texts to train on.
_FOLDS = 5
# scikit-learn's C.
_INVERSE_PENALTY = 10


@dataclass(frozen=True)
class LabelledTexts:
    """Texts with their labels."""

    texts: list[str]
    labels: list[str]

    def among(self, chosen: np.ndarray) -> LabelledTexts:
        """Keep the texts for which `chosen` is true."""
        texts = list(compress(self.texts, chosen))
        labels = list(compress(self.labels, chosen))
        return LabelledTexts(texts, labels)


def score_labelled(
    test: LabelledTexts,
    train: LabelledTexts | None,
    model: Model,
    pooling: PoolingOptions,
    thorough: bool,
) -> dict[str, Any]:
    """Score the accuracy of the predicted labels. If `thorough`, score TF-IDF's too.

    Without texts to train on, each fifth of the test is predicted from the rest.
    """
    size = len(test.texts)
    if train:
        texts = np.array(test.texts + train.texts, object)
        labels = np.array(test.labels + train.labels)
        test_masks = [np.arange(len(texts)) < size]
    else:
        texts = np.array(test.texts, object)
        labels = np.array(test.labels)
        folds = np.random.default_rng(0).permutation(size) % _FOLDS
        test_masks = [folds == fold for fold in np.unique(folds)]
    if any(len(set(labels[~held_out])) < 2 for held_out in test_masks):
        raise InputError("A classifier needs examples of two labels or more. Add some.")

    vectors = model.internal.pooler.embed_items(texts, pooling, normalise=True)
    result: dict[str, Any] = {
        "kind": "labelled texts",
        "items": size,
        "pooling": pooling.pooling,
        **_held_out_accuracy(vectors, labels, test_masks),
    }
    # Every text is predicted, but only one with a known word counts as covered.
    result["covered"] = int(vectors[:size].any(axis=1).sum())
    if thorough:
        baseline = _held_out_accuracy(texts, labels, test_masks, tf_idf(model.tokenise))
        result["baseline"] = {"name": "TF-IDF", **baseline}
    return result


def _held_out_accuracy(
    inputs: np.ndarray, labels: np.ndarray, test_masks: list[np.ndarray], *transformers: Any
) -> Accuracy:
    """Predict the inputs of each mask, with a classifier that is fitted on all the others."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    classifier = make_pipeline(*transformers, LogisticRegression(C=_INVERSE_PENALTY, max_iter=1000))
    correct = []
    for held_out in test_masks:
        classifier.fit(inputs[~held_out], labels[~held_out])
        correct.append(classifier.predict(inputs[held_out]) == labels[held_out])
    return accuracy(np.concatenate(correct))


def names_labels(keys: list[str]) -> bool:
    """Say whether a header names a label and one text. Two texts would make a pair."""
    return sum(key in _TEXT_TITLES for key in keys) == 1 and not set(keys).isdisjoint(_LABEL_TITLES)


def read_labelled(table: Table) -> LabelledTexts:
    """Read a table whose header `names_labels`."""
    texts = []
    labels = []
    for number, (text, label) in table.titled_cells(_TEXT_TITLES, _LABEL_TITLES):
        if not label:
            raise InputError(f"Line {number} of {table.location} has no label. Fix it.")
        texts.append(text)
        labels.append(label)
    if not texts:
        raise InputError(f"{table.location} has no text below its header. Add some.")
    return LabelledTexts(texts, labels)


def read_labelled_lines(location: Location, lines: Sequence[str]) -> LabelledTexts:
    """Read fastText's layout, in which each line has a label such as `__label__sport`."""
    texts = []
    labels = []
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        line_labels, text = split_labels(line)
        if not any(line_labels):
            raise InputError(f"Line {number} of {location} has no label. Fix it.")
        if len(set(line_labels)) > 1:
            raise InputError(
                f"Line {number} of {location} has several labels, and a classifier is scored on "
                "one for each text. Keep one on each line."
            )
        texts.append(text)
        labels.append(line_labels[0])
    return LabelledTexts(texts, labels)
