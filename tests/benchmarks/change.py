"""What `diff` finds where nothing changed, where words were exchanged, and across a century.

Run `python -m tests.benchmarks.change [speeches] [novels] [baskets] [wikipedia]`.
"""

import bz2
import json
import re
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import distembed
from distembed.analysis.diff import compare_models
from distembed.model.model import Model
from distembed.model.slim import without_text
from tests.benchmarks import workloads

HEADER = ["Models", "Compared", "Shared", "Judged", "Sought", "Others flagged", "Processor time"]


def build(folder, documents, **options):
    folder.mkdir()
    with (folder / "text.txt").open("w", encoding="utf-8") as file:
        file.writelines(document.strip() + "\n" for document in documents)
    return distembed.build(folder / "text.txt", folder / "model", progress=False, **options)


def draw(words, count):
    return np.random.default_rng(0).choice(words, count, replace=False).tolist()


def exchange(documents, words):
    """Put the first word in the place of the last, and so on."""
    partners = dict(zip(words, reversed(words), strict=True))
    for document in documents:
        yield re.sub(r"\w+", lambda word: partners.get(word[0].lower(), word[0]), document)


def compare(name, old, new, sought=(), most_words=None):
    """Yield a row for the text, and one for the counts alone."""
    for model in (old, Model(old.internal.root, without_text(old))):
        start = time.process_time()
        found = compare_models(model, new, 20, most_words)
        seconds = time.process_time() - start
        hits = len(set(sought).intersection(found["flagged"]))
        yield [
            name,
            found["compared"],
            f"{found['shared']:,}",
            f"{found['judged']:,}",
            f"{hits} of {len(sought)}" if sought else "",
            f"{len(found['flagged']) - hits:,}",
            f"{seconds:.1f} s",
        ]


def halves(folder, name, documents, ranks, count, **options):
    """Compare alternate documents, and then again with `count` words of these ranks exchanged."""
    even = build(folder / "even", documents[::2], **options)
    yield from compare(name, even, build(folder / "odd", documents[1::2], **options))
    words = draw(even.words[ranks], count)
    exchanged = build(folder / "exchanged", exchange(documents[1::2], words), **options)
    yield from compare(f"The same, with {count // 2} pairs exchanged", even, exchanged, words)


def speeches(folder):
    with bz2.open(workloads.data_folder() / "speeches.jsonl.bz2", "rt", encoding="utf-8") as file:
        records = [json.loads(line) for line in file]
    early = [record["text"] for record in records if record["year"] <= 1879]
    late = [record["text"] for record in records if record["year"] >= 1940]
    yield from halves(folder, "Alternate speeches from 1940", late, slice(0, 300), 20)
    old = build(folder / "early", early)
    new = build(folder / "late", late)
    yield from compare("To 1879 and from 1940", old, new, ["energy", "welfare"])


def novels(folder):
    files = sorted(workloads.data_folder().glob("novels-de/*.bz2"))[:24]
    texts = [bz2.decompress(file.read_bytes()).decode() for file in files]
    yield from halves(folder, "Alternate German novels, 12 each", texts, slice(100, 2000), 40)


def baskets(folder):
    """Each synthetic basket has items from two of 50 aisles, in random order."""
    generator = np.random.default_rng(0)
    chances = 1 / np.arange(1, 41)
    lines = []
    for _ in range(40_000):
        size = generator.integers(2, 12)
        aisles = generator.choice(generator.integers(0, 50, 2), size)
        items = generator.choice(40, size, p=chances / chances.sum())
        lines.append(" ".join(dict.fromkeys(map("a{}i{}".format, aisles, items))))
    yield from halves(folder, "Alternate baskets", lines, slice(0, 1000), 20, subwords=False)


def wikipedia(folder):
    lines = workloads.corpus_file("wiki-17m").read_text("utf-8").splitlines()
    start = time.process_time()
    old = build(folder / "old", lines)
    print(f"A build takes {time.process_time() - start:.1f} s of processor time.")
    yield from compare("`wiki-17m` with another seed", old, build(folder / "seed", lines, seed=1))

    words = draw(old.words[100:20_000], 40)
    new = build(folder / "new", exchange(lines, words), seed=1)
    top = [change["word"] for change in distembed.diff(old, new, 50)["changed"]]
    print(f"{len(set(top) & set(words))} of 40 exchanged words are in the top 50.")
    yield from compare("The same, with 20 pairs exchanged", old, new, words)
    yield from compare("The same, as a rebuild measures it", old, new, words, most_words=20_000)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speeches, novels, baskets, wikipedia)}
    rows = []
    for chosen in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as temporary:
            rows.extend(parts[chosen](Path(temporary)))
    workloads.print_markdown(HEADER, rows)
