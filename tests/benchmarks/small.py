"""A million tokens: scores, and how far two models of different text agree.

Run `python -m tests.benchmarks.small`. The first two million tokens of `wiki-17m` are dealt into
two halves, and each figure is the mean over both.
"""

import tempfile
from pathlib import Path

import numpy as np

import distembed
from distembed.model.neighbours import unit
from tests.benchmarks import workloads

HALF_TOKENS = 1_000_000
# The halves take turns at this many tokens, so that they share topics and hardly any article.
TURN_TOKENS = 10_000
NEIGHBOURS = 10
# Agreement is measured for words that each half has at least this often.
ATTESTED_COUNT = 20
RARE_COUNT = 10
FREQUENT_RANKS = range(100, 2100)
SCORES = ("Mean", "Analogies", "Purity", "Lookalikes")


def write_halves(folder):
    halves = [[], []]
    tokens = 0
    with workloads.corpus_file("wiki-17m").open(encoding="utf-8") as file:
        while tokens < 2 * HALF_TOKENS:
            line = next(file)
            halves[tokens // TURN_TOKENS % 2].append(line)
            tokens += len(line.split())
    paths = [folder / "first.txt", folder / "second.txt"]
    for path, lines in zip(paths, halves, strict=True):
        path.write_text("".join(lines), encoding="utf-8")
    return paths


def neighbours(vectors, rows):
    units = unit(vectors)
    cosines = units[rows] @ units.T
    cosines[np.arange(len(rows)), rows] = -np.inf
    return np.argpartition(-cosines, NEIGHBOURS)[:, :NEIGHBOURS]


def agreement(models):
    """Return the share of neighbours that both models give, among the words that both have."""
    shared = [word for word in models[0].words if word in models[1]]
    rows = [[model.index(word) for word in shared] for model in models]
    counts = [model.counts[places] for model, places in zip(models, rows, strict=True)]
    attested = np.flatnonzero(np.min(counts, axis=0) >= ATTESTED_COUNT)
    first, second = (
        neighbours(model.vectors[places], attested)
        for model, places in zip(models, rows, strict=True)
    )
    return float((first[:, :, None] == second[:, None, :]).any(axis=2).mean())


def rare_share(model):
    """Return the share of frequent words' neighbours that are rare words."""
    return (model.counts[neighbours(model.vectors, FREQUENT_RANKS)] < RARE_COUNT).mean()


def measure(models):
    scores = [workloads.word_scores(model.words, model.vectors) for model in models]
    means = [float(np.mean([half[name] for half in scores])) for name in SCORES]
    return [*means, agreement(models), float(np.mean([rare_share(model) for model in models]))]


def main():
    rows = []
    with tempfile.TemporaryDirectory() as temporary:
        halves = write_halves(Path(temporary))
        for name, options in {"default": {}, "`--no-subwords`": {"subwords": False}}.items():
            models = [distembed.build(half, half.with_suffix(""), **options) for half in halves]
            rows.append([name, *measure(models)])
    header = [
        "",
        "Similarity",
        "Analogies",
        "Purity",
        "False lookalikes",
        "Agreement",
        "Rare neighbours",
    ]
    workloads.print_markdown(header, rows)


if __name__ == "__main__":
    main()
