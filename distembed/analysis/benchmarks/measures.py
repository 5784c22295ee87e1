"""Measures of one query's ranking, as trec_eval defines them.

Each takes the documents' ids, best first, and the grades of the judged ones. A document is
relevant if its grade is positive. A query without a relevant document scores 0.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial

Ranking = Sequence[str]
Grades = Mapping[str, int]


def ndcg(ranking: Ranking, grades: Grades, cutoff: int) -> float:
    """Return the discounted cumulative gain, as a share of the best that is possible."""
    ideal = _discounted_gain(sorted(grades.values(), reverse=True)[:cutoff])
    achieved = _discounted_gain(grades.get(document, 0) for document in ranking[:cutoff])
    return achieved / ideal if ideal else 0.0


def reciprocal_rank(ranking: Ranking, grades: Grades, cutoff: int) -> float:
    """Return one over the rank of the first relevant document."""
    ranks = _relevant_ranks(ranking, grades, cutoff)
    return 1 / ranks[0] if ranks else 0.0


def average_precision(ranking: Ranking, grades: Grades, cutoff: int) -> float:
    """Return the mean precision at each relevant document. One that is not found counts as 0."""
    ranks = _relevant_ranks(ranking, grades, cutoff)
    precisions = [found / rank for found, rank in enumerate(ranks, 1)]
    return sum(precisions) / _count_relevant(grades) if ranks else 0.0


def recall(ranking: Ranking, grades: Grades, cutoff: int) -> float:
    """Return the share of the relevant documents that are found."""
    ranks = _relevant_ranks(ranking, grades, cutoff)
    return len(ranks) / _count_relevant(grades) if ranks else 0.0


def _discounted_gain(grades: Iterable[int]) -> float:
    return sum(max(grade, 0) / math.log2(rank + 1) for rank, grade in enumerate(grades, 1))


def _relevant_ranks(ranking: Ranking, grades: Grades, cutoff: int) -> list[int]:
    ranked = enumerate(ranking[:cutoff], 1)
    return [rank for rank, document in ranked if grades.get(document, 0) > 0]


def _count_relevant(grades: Grades) -> int:
    return sum(grade > 0 for grade in grades.values())


# By their names in ir-measures.
MEASURES: dict[str, Callable[[Ranking, Grades], float]] = {
    "nDCG@10": partial(ndcg, cutoff=10),
    "RR@10": partial(reciprocal_rank, cutoff=10),
    "AP@100": partial(average_precision, cutoff=100),
    "R@100": partial(recall, cutoff=100),
}
