"""Guidance by lists and by a teacher, and the speed of `explain`.

python -m tests.benchmarks.guidance [lists] [teacher]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import scipy.sparse

import distembed
from distembed.analysis.benchmarks.files import read_benchmark
from distembed.analysis.evaluate import score_pairs
from distembed.model.neighbours import unit
from distembed.store.location import Location
from tests.benchmarks import workloads

SETS = list(workloads.PAIR_FILES)


def pair_scores(vectors, index):
    files = (read_benchmark(Location.of(workloads.pair_file(name))) for name in SETS)
    return [score_pairs(file, vectors, index)["score"] for file in files]


def retrofitted(model, pairs):
    """Faruqui et al., 2015: ten times, go halfway between the start and the synonyms' mean."""
    rows = np.array([[*map(model.index, pair)] for pair in pairs if all(w in model for w in pair)])
    links = scipy.sparse.coo_array((np.ones(len(rows)), rows.T), (len(model),) * 2)
    links = ((links + links.T) > 0).astype(np.float32)
    moved = start = unit(model.vectors)
    for _ in range(10):
        moved = (start + links @ moved / np.maximum(links.sum(axis=1), 1)[:, None]) / 2
    return moved


def lists(folder):
    wiki = folder / "wiki"
    build, _ = workloads.measure(
        "-m", "distembed", "build", workloads.corpus_file("wiki-67m"), "-o", wiki
    )
    model, files = (
        distembed.load(wiki),
        sorted((workloads.data_folder() / "lexicons").glob("*.txt")),
    )
    simlex = set(map(frozenset, read_benchmark(Location.of(workloads.pair_file("SimLex"))).items))
    rows = [["Unguided", *pair_scores(model.vectors, model.index)]]
    for label, removed in (("", set()), (", without SimLex's pairs", simlex)):
        given = {"synonyms": [], "antonyms": []}
        for file in files:
            pairs = map(str.split, file.read_text().splitlines())
            given[file.stem.partition("_")[2]] += [p for p in pairs if frozenset(p) not in removed]
        rows.append(
            [
                f"Retrofitting{label}",
                *pair_scores(retrofitted(model, given["synonyms"]), model.index),
            ]
        )
        guided = distembed.guide(model, folder / "guided", **given)
        rows.append([f"`guide`{label}", *pair_scores(guided.vectors, model.index)])
    workloads.print_markdown(["", *SETS], rows)
    flags = [f"--{file.stem.partition('_')[2]}={file}" for file in files]
    guide, _ = workloads.measure("-m", "distembed", "guide", wiki, "-o", folder / "timed", *flags)
    explain = min(
        workloads.measure("-m", "distembed", "explain", wiki, "cat", "dog")[0] for _ in range(3)
    )
    print(f"build {build:.1f} s, guide {guide:.1f} s, explain {explain:.1f} s\n")


def teacher(folder):
    large = distembed.build(workloads.corpus_file("wiki-67m"), folder / "wiki")
    with workloads.corpus_file("wiki-17m").open(encoding="utf-8") as text:
        (folder / "small.txt").write_text("".join(text.readlines(6_000_000)), "utf-8")
    small = distembed.build(folder / "small.txt", folder / "small")
    cranfield = workloads.data_folder() / "eval/cranfield"
    own = distembed.build(cranfield / "cran.all.1400", folder / "own")
    taught = [
        distembed.guide(m, folder / f"taught-{n}", teacher=large)
        for n, m in enumerate((small, own))
    ]
    rows = []
    for label, words, documents in (
        ("Its own", small, own),
        ("The teacher", large, large),
        ("Taught", *taught),
    ):
        scores = pair_scores(
            words.vectors, lambda w, m=words: m.index(w) if w in small and w in large else None
        )
        search = [
            distembed.evaluate(documents, cranfield, pooling=p)["score"]
            for p in ("compact", "hybrid")
        ]
        rows.append([label, float(np.mean(scores)), *search])
    workloads.print_markdown(
        [
            f"{small.info()['tokens']:,} tokens",
            "Mean similarity",
            "Cranfield, `compact`",
            "Cranfield, `hybrid`",
        ],
        rows,
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (lists, teacher)}
    for chosen in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as temporary:
            parts[chosen](Path(temporary))
