"""Vectors for things that are not words: a graph's nodes, and words renamed to serial numbers.

Run it on an idle machine: python -m tests.benchmarks.items
"""

import tempfile
from collections import defaultdict
from itertools import count
from pathlib import Path

import numpy as np
import scipy.io
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier

import distembed
from distembed.analysis.benchmarks.files import read_benchmark
from distembed.analysis.evaluate import score_pairs
from distembed.store.location import Location
from tests.benchmarks import rivals, workloads

WALKS, STEPS, SPLITS = 10, 40, 3


def write_walks(graph, path):
    generator = np.random.default_rng(0)
    walks = [generator.permutation(np.tile(np.arange(graph.shape[0]), WALKS))]
    for _ in range(STEPS - 1):
        edges = generator.integers(graph.indptr[walks[-1]], graph.indptr[walks[-1] + 1])
        walks.append(graph.indices[edges])
    np.savetxt(path, np.column_stack(walks), "%d")


def micro_f1(vectors, labels):
    """As in DeepWalk: train on half the nodes, and give each other one as many labels as it has."""
    scores = []
    for split in range(SPLITS):
        train, test = np.array_split(np.random.default_rng(split).permutation(len(labels)), 2)
        fitted = OneVsRestClassifier(LogisticRegression(max_iter=500)).fit(
            vectors[train], labels[train]
        )
        ranks = (-fitted.decision_function(vectors[test])).argsort(axis=1).argsort(axis=1)
        scores.append(
            f1_score(labels[test], ranks < labels[test].sum(axis=1, keepdims=True), average="micro")
        )
    return float(np.mean(scores))


def nodes(folder):
    data = scipy.io.loadmat(workloads.data_folder() / "graphs/blogcatalog.mat")
    write_walks(data["network"].tocsr(), walks := folder / "walks.txt")
    labels = data["group"].toarray().astype(int)
    command = "-m", "distembed", "build", walks, "--recipe", "items", "-o"
    ours = np.median([workloads.measure(*command, folder / name)[0] for name in "abc"])
    theirs, _, ids, vectors = rivals.gensim(walks, folder, sg=1)
    tools = {
        "items": (distembed.load(folder / "a"), ours),
        "gensim skip-gram": (dict(zip(ids, vectors, strict=True)), theirs),
    }
    rows = [
        [
            name,
            micro_f1(np.array([own[str(n)] for n in range(len(labels))]), labels),
            f"{time:.1f} s",
        ]
        for name, (own, time) in tools.items()
    ]
    workloads.print_markdown(["BlogCatalog", "Micro-F1", "Time"], rows)


def serial_numbers(folder):
    numbers, rows = defaultdict(map("w{}".format, count()).__next__), []
    with (
        workloads.corpus_file("wiki-17m").open(encoding="utf-8") as text,
        (folder / "ids").open("w") as out,
    ):
        out.writelines(" ".join(map(numbers.__getitem__, line.split())) + "\n" for line in text)
    pairs = read_benchmark(Location.of(workloads.pair_file("MEN")))
    for name, subwords in (("default", True), ("--no-subwords", False)):
        model = distembed.build(folder / "ids", folder / "renamed", subwords=subwords)
        result = score_pairs(pairs, model.vectors, lambda word, own=model: own.index(numbers[word]))
        rows.append([name, result["score"], model.info()["stages"]["vectors"]["summary"]])
    workloads.print_markdown(["Serial numbers", "MEN", "The build said"], rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        nodes(Path(temporary))
        serial_numbers(Path(temporary))
