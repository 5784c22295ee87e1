"""What an update costs, and how well its new words agree with those of a fresh build.

Run it on an idle machine: python -m tests.benchmarks.updates [agreement] [costs] [large]
"""

import os
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

import distembed
from distembed.model.neighbours import unit
from tests.benchmarks import workloads

FREQUENT_WORDS = 20_000


def agreement(folder):
    """Build five sixths of wiki-67m, and add the rest in four updates of 5% each."""
    corpus = workloads.corpus_file("wiki-67m")
    lines = corpus.read_bytes().splitlines(keepends=True)
    edges = [0, *(round(len(lines) * (20 + number) / 24) for number in range(5))]
    files = [folder / f"{number}.txt" for number in range(5)]
    for file, start, stop in zip(files, edges, edges[1:], strict=False):
        file.write_bytes(b"".join(lines[start:stop]))

    first = distembed.build(files[0], folder / "updated")
    for file in files[1:]:
        updated = distembed.update(folder / "updated", file)
    fresh = distembed.build(corpus, folder / "fresh")

    words = updated.words[len(first) :]
    frequent = first.words[:FREQUENT_WORDS]
    profiles = [unit(unit(model[words]) @ unit(model[frequent]).T) for model in (updated, fresh)]
    cosines = np.sum(profiles[0] * profiles[1], axis=1)
    workloads.print_markdown(
        ["New words", "Median cosine", "Lowest tenth"],
        [[len(words), float(np.median(cosines)), float(np.quantile(cosines, 0.1))]],
    )
    for word in words[:: len(words) // 25]:
        neighbours = [near for near, _ in updated.most_similar(word, topn=6)]
        print(f"{word} ({updated.counts[updated.index(word)]}):", *neighbours)


def new_text(folder):
    """Return wiki-67m's last 5%, with 40% of its rarer words respelled so that they are new."""
    lines = workloads.corpus_file("wiki-67m").read_text(encoding="utf-8").splitlines()
    lines = [line.split() for line in lines[-len(lines) // 20 :]]
    counts = Counter(word for line in lines for word in line)
    rare = [word for word, _ in counts.most_common()[10_000:]]
    is_drawn = np.random.default_rng(0).random(len(rare)) < 0.4
    respelled = {word: f"{word}qn" for word in np.array(rare)[is_drawn]}
    with (folder / "new.txt").open("w", encoding="utf-8") as file:
        for line in lines:
            print(*(respelled.get(word, word) for word in line), file=file)
    return folder / "new.txt"


def costs(folder, corpus=None):
    """Time a build, and then an update into another folder and one in place."""
    corpus = corpus or workloads.corpus_file("wiki-67m")
    text = new_text(folder)
    model = folder / "model"
    command = ("-m", "distembed")
    build, _ = workloads.measure(*command, "build", corpus, "-o", model)
    os.sync()
    workloads.measure(*command, "update", model, text, "-o", folder / "warm")
    elsewhere, _ = workloads.measure(*command, "update", model, text, "-o", folder / "next")
    in_place, peak = workloads.measure(*command, "update", model, text)
    added = distembed.load(model).info()["updates"]
    workloads.print_markdown(
        ["Corpus", "Build, s", "Update, s", "Share", "With -o, s", "Peak, MB", "New words"],
        [[corpus.stem, build, in_place, in_place / build, elsewhere, peak >> 20, added["words"]]],
    )
    for name in ("model", "warm", "next"):
        shutil.rmtree(folder / name)


def large(folder):
    costs(folder, workloads.tenfold_corpus())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or ["agreement", "costs", "large"]:
            globals()[name](Path(scratch))
