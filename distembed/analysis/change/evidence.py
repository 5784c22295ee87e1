"""Comparing two models by their text or their counts, as a graph on the workers."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import scipy.sparse

from distembed.analysis.change.counts import CountsEvidence
from distembed.analysis.change.judgement import Judgement, judge_evidence
from distembed.analysis.change.space import WIDTH, Space
from distembed.analysis.change.text import TextEvidence
from distembed.analysis.change.vectors import Side
from distembed.runtime.engine import Engine, RunSettings
from distembed.runtime.graphs import task
from distembed.runtime.memory import BYTES_PER_WORD, MB, MemoryNeed

# A changed word is shown with this many contexts of each side.
_SHOWN_CONTEXTS = 5
# How many tables with a row for each word a task holds, and how many wait between tasks.
_TABLES_PER_TASK = 3
_WAITING_TABLES = 6
# The space and its copy as integers take about this much, whatever the vocabulary.
_SPACE_BYTES = 40 * MB


class Contexts(NamedTuple):
    """The contexts that a word had more of before, and those that it has more of after."""

    before: list[str]
    after: list[str]


def weigh_evidence(
    engine: Engine, old: Side, new: Side, shared: list[str], topn: int, *, by: str, sample: bool
) -> tuple[Judgement, list[Contexts]]:
    """Judge the shared words `by` "text" or "counts", and find the contexts of the first `topn`.

    With `sample`, the work has a bound, however large the corpus is, and only flagged words get
    contexts.
    """
    evidence: TextEvidence | CountsEvidence
    if by == "text":
        evidence = TextEvidence.of(old.model, new.model, sample)
    else:
        evidence = CountsEvidence.of(old, new, sample)
    engine.require_visible(evidence.places())
    need = _need(old, new, len(shared), evidence.reading_bytes())
    settings = RunSettings(allowance=engine.budget.allow("diff", need))

    space = Space.of(old, new, shared)
    # As a task's result, the space is sent to each worker once.
    [shared_space] = engine.persist([task("share-space", _itself, space)], settings)
    [contrast] = engine.compute([evidence.contrast(shared_space)], settings)
    judgement = judge_evidence(contrast)

    # Finding the contexts reads everything again, which is seldom needed for flagged words alone.
    described = min(topn, judgement.is_flagged.sum()) if sample else topn
    words = [shared[index] for index in judgement.order[:described]]
    contexts = [Contexts([], []) for _ in range(topn)]
    if not words:
        return judgement, contexts
    before, after = engine.compute(evidence.context_counts(shared_space, words), settings)
    for row in range(len(words)):
        lost = _telling_contexts(space, before[[row]], after[[row]])
        gained = _telling_contexts(space, after[[row]], before[[row]])
        contexts[row] = Contexts(lost, gained)
    return judgement, contexts


def _itself(space: Space) -> Space:
    return space


def _need(old: Side, new: Side, words: int, reading_bytes: int) -> MemoryNeed:
    table_bytes = words * WIDTH * 4
    resident = _SPACE_BYTES + _WAITING_TABLES * table_bytes
    for side in (old, new):
        resident += side.units.nbytes + len(side.words) * BYTES_PER_WORD
    task_bytes = 8 * MB + reading_bytes + _TABLES_PER_TASK * table_bytes
    return MemoryNeed(task_bytes, resident=resident)


def _telling_contexts(
    space: Space, here: scipy.sparse.csr_array, there: scipy.sparse.csr_array
) -> list[str]:
    """Return the contexts that one row of counts has more of than the other, and than chance."""
    # The last column is for the words that are no contexts.
    columns = here.indices[here.indices < len(space.contexts)]
    shares = here[:, columns].toarray()[0] / max(here.sum(), 1)
    other_shares = there[:, columns].toarray()[0] / max(there.sum(), 1)
    # This is a term of the Kullback-Leibler divergence, whose weight passes over words like "the".
    expected = (other_shares + space.frequencies[columns]) / 2
    scores = (shares - other_shares).clip(0) * np.log(shares / expected) * space.weights[columns]
    best = np.lexsort((columns, -scores))[:_SHOWN_CONTEXTS]
    return space.contexts.take(columns[best[scores[best] > 0]]).to_list()
