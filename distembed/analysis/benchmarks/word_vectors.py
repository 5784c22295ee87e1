"""Scoring word vectors: on pairs, on analogies, and on how far neighbours follow spelling."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import Stemmer

from distembed.analysis.benchmarks.analogies import Analogies
from distembed.analysis.benchmarks.pairs import Pairs
from distembed.analysis.benchmarks.statistics import (
    accuracy,
    correlation_intervals,
    correlations,
    mean_interval,
)
from distembed.analysis.word_forms import likeliest_language
from distembed.model.neighbours import nearest, unit

# Gives a word's row among the vectors, or None for an unknown word.
RowOf = Callable[[str], int | None]
# Gives the similarity matrix's entries at some rows and columns, or None if there is no matrix.
MatrixEntries = Callable[[np.ndarray, np.ndarray], np.ndarray | None]

# Analogies are answered among this many of the most frequent words, as in word2vec's own test.
CANDIDATES = 30_000
_QUESTIONS_PER_BATCH = 256
# In Google's set of analogies, the names of the grammatical sections start with this.
_GRAMMAR_PREFIX = "gram"

# The words at these ranks are probed for lookalikes, each among this many neighbours.
_PROBED_RANKS = range(200, 10_000, 20)
_PROBED_NEIGHBOURS = 10
# Two words look alike if they share a run of this many letters.
_SHARED_LETTERS = 4


def score_pairs(
    benchmark: Pairs,
    vectors: np.ndarray,
    row_of: RowOf,
    matrix_entries: MatrixEntries | None = None,
    thorough: bool = False,
) -> dict[str, Any]:
    """Score Spearman's correlation of the cosines with people's scores, on the known pairs.

    Inner products and the matrix's entries are correlated too. `thorough` adds the intervals.
    """
    rows = [(row_of(first), row_of(second)) for first, second in benchmark.items]
    covered = np.array([None not in pair for pair in rows])
    known_rows = np.array([pair for pair in rows if None not in pair], int)
    first_rows, second_rows = known_rows.reshape(-1, 2).T
    human = benchmark.scores[covered]

    cosines = np.sum(unit(vectors[first_rows]) * unit(vectors[second_rows]), axis=1)
    products = np.sum(vectors[first_rows] * vectors[second_rows], axis=1, dtype=float)
    entries = None
    if matrix_entries is not None and len(human) > 0:
        entries = matrix_entries(first_rows, second_rows)

    by_cosine = correlations(cosines, human)
    result: dict[str, Any] = {
        "kind": "word pairs",
        "items": len(rows),
        "covered": len(human),
        "score": by_cosine["spearman"],
        "cosine": by_cosine,
    }
    if thorough:
        result["interval"] = correlation_intervals(cosines, human)
    result["dot"] = correlations(products, human)
    result["matrix"] = None if entries is None else correlations(entries, human)
    return result


def score_analogies(
    benchmark: Analogies, vectors: np.ndarray, row_of: RowOf, candidates: int
) -> dict[str, Any]:
    """Score the questions whose four words are among the most frequent `candidates`; 0 for all."""
    units = unit(vectors[:candidates] if candidates else vectors)
    rows = np.full((len(benchmark.questions), 4), len(units))  # Unknown words stay out of range.
    for number, question in enumerate(benchmark.questions):
        for position, word in enumerate(question):
            row = row_of(word)
            if row is not None:
                rows[number, position] = row
    covered = (rows < len(units)).all(axis=1)
    correct = _answer_analogies(units, rows[covered])

    sections = np.array(benchmark.sections)[covered]
    semantic = None
    grammatical = None
    if any(name.startswith(_GRAMMAR_PREFIX) for name in benchmark.sections):
        is_grammar = np.char.startswith(sections.astype(str), _GRAMMAR_PREFIX)
        semantic = accuracy(correct[~is_grammar])
        grammatical = accuracy(correct[is_grammar])
    section_names = [name for name in dict.fromkeys(sections.tolist()) if name]
    return {
        "kind": "analogies",
        "items": len(benchmark.questions),
        **accuracy(correct),
        "semantic": semantic,
        "grammatical": grammatical,
        "sections": {name: accuracy(correct[sections == name]) for name in section_names},
    }


def _answer_analogies(units: np.ndarray, questions: np.ndarray) -> np.ndarray:
    """Say for each question's rows (a, b, c, d) whether d is the nearest word to b - a + c.

    This is the method called 3CosAdd. The three given words cannot be the answer.
    """
    correct = np.zeros(len(questions), bool)
    for start in range(0, len(questions), _QUESTIONS_PER_BATCH):
        batch = questions[start : start + _QUESTIONS_PER_BATCH]
        a, b, c, d = batch.T
        scores = (units[b] - units[a] + units[c]) @ units.T
        np.put_along_axis(scores, batch[:, :3], -np.inf, axis=1)
        correct[start : start + len(batch)] = scores.argmax(axis=1) == d
    return correct


def score_lookalikes(words: Sequence[str], vectors: np.ndarray) -> dict[str, Any]:
    """Score the share of frequent words' neighbours that look like them, but have another stem.

    Two words look alike if they have four letters in a row in common. The stems are Snowball's,
    for the language that suits the neighbours best.
    """
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    probes = []
    for row in _PROBED_RANKS:
        if row >= len(words) or len(words[row]) < _SHARED_LETTERS:
            continue
        neighbours = nearest(vectors, lengths, vectors[row], _PROBED_NEIGHBOURS, [row])
        probes.append([(words[row], words[other]) for other, _ in neighbours])

    lookalikes = [pair for pairs in probes for pair in pairs if _look_alike(*pair)]
    stem = Stemmer.Stemmer(likeliest_language(lookalikes)).stemWord
    unrelated = {pair for pair in lookalikes if stem(pair[0].lower()) != stem(pair[1].lower())}
    shares = [np.mean([pair in unrelated for pair in pairs]) for pairs in probes]
    return {
        "kind": "lookalikes",
        "items": len(shares),
        "covered": len(shares),
        "score": float(np.mean(shares)) if shares else None,
        "interval": mean_interval(np.array(shares)),
    }


def _look_alike(word: str, other: str) -> bool:
    starts = range(len(word) - _SHARED_LETTERS + 1)
    return any(word[start : start + _SHARED_LETTERS] in other for start in starts)
