"""Labelled texts: how well logistic regression learns their labels from their vectors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np

from distembed.analysis.benchmarks.baselines import tf_idf
from distembed.analysis.benchmarks.statistics import Accuracy, accuracy
from distembed.analysis.benchmarks.tables import HEADER_ROWS
from distembed.config import PoolingOptions
from distembed.corpus.lists.small_tables import table_rows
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

    vectors = model.internal.pooler.embed_items(texts, pooling, True)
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


def read_labelled(location: Location, lines: Sequence[str]) -> LabelledTexts | None:
    """Read a table whose header names a text and a label. Return None for any other file."""
    for index, line in enumerate(lines[:HEADER_ROWS]):
        for delimiter in "\t,;|":
            header = line.replace('"', "").split(delimiter)
            columns = _text_and_label_columns(header)
            if columns is None:
                continue
            text_column, label_column = columns
            texts = []
            labels = []
            for number, fields in table_rows(location, lines, index + 1, delimiter, len(header)):
                if len(fields) <= max(columns) or not fields[label_column].strip():
                    raise InputError(f"Line {number} of {location} has no label. Fix it.")
                texts.append(fields[text_column])
                labels.append(fields[label_column].strip())
            if not texts:
                raise InputError(f"{location} has no text below its header. Add some.")
            return LabelledTexts(texts, labels)
    return None


def _text_and_label_columns(header: Sequence[str]) -> tuple[int, int] | None:
    titles = [title.strip().lower() for title in header]
    text_columns = [column for column, title in enumerate(titles) if title in _TEXT_TITLES]
    label_columns = [titles.index(title) for title in _LABEL_TITLES if title in titles]
    if len(text_columns) != 1 or not label_columns:  # Two texts would make a pair.
        return None
    return text_columns[0], label_columns[0]
