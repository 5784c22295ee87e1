"""What goes in and out: a generator, large archives, and exports in their own consumers.

python -m tests.benchmarks.interchange [generator] [archives] [exports], when idle.
"""

import gzip
import io
import sys
import tarfile
import tempfile
from itertools import compress
from pathlib import Path

import fasttext
import numpy as np
from model2vec import StaticModel

import distembed
from distembed.analysis.benchmarks.files import read_benchmark
from distembed.analysis.benchmarks.statistics import pearson
from distembed.model.neighbours import unit
from distembed.store.location import Location
from tests.benchmarks import workloads
from tests.corpus.formats.test_records_and_markup import web_record

BUILD = """
import sys, distembed
corpus, output, how = sys.argv[1:]
lines = open(corpus, encoding="utf-8")
texts = {"a file": None, "strings": lines, "lists of tokens": map(str.split, lines)}[how]
distembed.build(None if texts else corpus, output, texts=texts, memory="800MB")
"""
READ = """
import sys, time, distributed
from tests.corpora import corpus_stage, find_sources, open_runner, Location, Resources, TextOptions
if __name__ == "__main__":
    corpus, output, workers = sys.argv[1:]
    settings = {"n_workers": int(workers), "threads_per_worker": 1, "dashboard_address": None}
    with distributed.Client(host="127.0.0.1", **settings):
        with open_runner(Location.of(output), Resources(), False) as runner:
            runner.run([corpus_stage(find_sources(corpus, None), TextOptions())])
"""


def generator(folder):
    rows, corpus = [], workloads.corpus_file("wiki-17m")
    for how in ("a file", "strings", "lists of tokens"):
        seconds, peak = workloads.measure("-c", BUILD, corpus, folder / how, how)
        same = np.array_equal(*(distembed.load(folder / own).vectors for own in (how, "a file")))
        rows.append([how, f"{seconds:.1f} s", f"{peak / 1e9:.2f} GB", same])
    workloads.print_markdown(["Under 800 MB, from", "Time", "Peak memory", "Same bits"], rows)


def archives(folder):
    text, rows = (
        workloads.corpus_file("wiki-67m").read_bytes()[: 2 * 10**8].decode(errors="ignore"),
        [],
    )
    for count in (25_000, 100_000):
        pieces = [text[at * 2000 : (at + 1) * 2000].encode() for at in range(count)]
        with (
            tarfile.open(folder / "c.tar", "w") as archive,
            (folder / "c.wet.gz").open("wb") as crawl,
        ):
            for number, piece in enumerate(pieces):
                (info := tarfile.TarInfo(f"{number}.txt")).size = len(piece)
                archive.addfile(info, io.BytesIO(piece))
                crawl.write(gzip.compress(web_record("conversion", piece), 1))
        for name in ("c.tar", "c.wet.gz"):
            records = []
            for workers in (1, 2):
                workloads.measure(
                    "-c", READ, folder / name, output := folder / f"{name}{count}{workers}", workers
                )
                [place] = output.glob("corpus-*")
                records.append(Location.of(place / "zarr.json").read_json()["attributes"])
            times = [f"{own['seconds']:.1f} s" for own in records]
            rows.append(
                [name, f"{count:,}", *times, f"{records[1]['usage']['peak_memory'] / 1e6:.0f} MB"]
            )
    workloads.print_markdown(
        ["Reading", "Files", "1 worker", "2 workers", "Peak of a worker"], rows
    )


def exports(folder):
    model = distembed.build(workloads.corpus_file("wiki-17m"))
    model.export(folder / "fasttext.bin")
    theirs = fasttext.load_model(str(folder / "fasttext.bin"))
    rare = {
        word
        for pair in read_benchmark(Location.of(workloads.pair_file("RW"))).items
        for word in pair
    }
    unseen = [
        word
        for word in sorted(rare)
        if word not in model and model.internal.subwords.guess([word]).any()
    ]
    # A word that never stands near a context has a zero vector, and so no cosine.
    known = list(compress(model.words, model.vectors.any(axis=1)))
    for label, words, summary in (
        ("known, least", known, np.min),
        ("unseen, median", unseen, np.median),
    ):
        cosines = np.sum(unit([theirs[word] for word in words]) * unit(model[words]), axis=1)
        print(f"fastText, {len(words):,} {label} cosine: {summary(cosines):.4f}")
    model.export(folder / "model2vec")
    pairs = read_benchmark(Location.of(workloads.data_folder() / "eval/stsbenchmark/sts-test.csv"))
    for name, embed in (
        ("distembed", model.embed),
        ("model2vec", StaticModel.from_pretrained(folder / "model2vec").encode),
    ):
        vectors = embed([text for pair in pairs.items for text in pair])
        cosines = np.sum(vectors[::2] * vectors[1::2], axis=1)
        print(f"STS-B through {name}: {pearson(cosines, pairs.scores):.3f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (generator, archives, exports)}
    for chosen in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as temporary:
            parts[chosen](Path(temporary))
