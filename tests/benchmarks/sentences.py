"""Sentence vectors: the poolings, search and classification, and speed.

python -m tests.benchmarks.sentences [pooling] [tasks] [speed]; the last when idle.
"""

import itertools
import sys
import tempfile
import time
from pathlib import Path

import dask.bag
import pyarrow.parquet

import distembed
from distembed.analysis.benchmarks.files import read_benchmark
from distembed.store.location import Location
from tests.benchmarks import workloads

# Each set's epochs for gensim's trainer, and its files from training to test.
SETS = {
    "SICK": (50, ["sick/SICK_train.txt", "sick/SICK_trial.txt", "sick/SICK_test_annotated.txt"]),
    "STS-B": (30, [f"stsbenchmark/sts-{split}.csv" for split in ("train", "dev", "test")]),
    "DSCS": (500, ["dscs/dscs_dataset.csv"]),
}
POOLINGS = {
    f"`{name}`": {"pooling": name}
    for name in ("mean", "rce", "sif", "rce-sif", "compact", "hybrid")
}
POOLINGS |= {
    "`hybrid --width 256`": {"pooling": "hybrid", "width": 256},
    "`hybrid --order 0.5`": {"pooling": "hybrid", "order": 0.5},
}
GENSIM_LOOP = """
import re, sys, numpy, gensim.models
vectors, words = gensim.models.KeyedVectors.load(sys.argv[1]), re.compile(r"[^\\W_]+").findall
with open(sys.argv[2], encoding="utf-8") as lines:
    rows = [vectors.get_mean_vector(words(line.lower()) or [""]) for line in lines]
numpy.save(sys.argv[3], rows)
"""


def files(name):
    return [workloads.data_folder() / "eval" / file for file in SETS[name][1]]


def own_sentences(name):
    pairs = (pair for file in files(name) for pair in read_benchmark(Location.of(file)).items)
    return list(itertools.chain(*pairs))


def shown(result):
    return "{pearson:.3f} / {spearman:.3f}".format(**result["cosine"]).replace("0.", ".")


def pooling(folder):
    model = distembed.build(workloads.corpus_file("wiki-67m"), folder / "wiki")
    columns, rows = [files(name)[-1] for name in SETS], []
    for label, options in POOLINGS.items():
        results = [distembed.evaluate(model, file, **options) for file in columns]
        paws = distembed.evaluate(model, workloads.data_folder() / "eval/paws/dev.tsv", **options)
        dog, cat = model.embed(["the dog chased the cat", "the cat chased the dog"], **options)
        rows.append([label, *map(shown, results), paws["auc"], float(dog @ cat)])
    rows.append(["TF-IDF", *(shown(r["baseline"]) for r in results), paws["baseline"]["auc"], 1.0])
    refitted = {name: [f"`{name}`, after `fit-sif`"] for name in ("sif", "compact")}
    for file in columns:
        sentences = itertools.chain(*read_benchmark(Location.of(file)).items)
        own = distembed.fit_sif(folder / "wiki", dask.bag.from_sequence(sentences, npartitions=1))
        for name, row in refitted.items():
            row.append(shown(distembed.evaluate(own, file, pooling=name)))
    workloads.print_markdown(["", *SETS, "PAWS", "Reversal"], [*rows, *refitted.values()])


def tasks(folder):
    """Each model is built on the set's own documents or training texts."""
    banking, sets = workloads.data_folder() / "eval/banking77", {}
    for name, file in workloads.COLLECTIONS.items():
        sets[name] = (documents := banking.parent / file), documents.parent, {}
    sets["Banking77"] = (
        banking / "train.csv",
        banking / "test.csv",
        {"train": banking / "train.csv"},
    )
    labels = ["`sif`", "`compact`", "`hybrid --width 256`", "`hybrid`"]
    columns = [[*labels, "BM25; TF-IDF"]]
    for corpus, file, more in sets.values():
        model = distembed.build(corpus, folder / "own")
        results = [distembed.evaluate(model, file, **more, **POOLINGS[label]) for label in labels]
        columns.append([result["score"] for result in (*results, results[0]["baseline"])])
    workloads.print_markdown(["", *sets], zip(*columns, strict=True))


def speed(folder):
    model = distembed.build(workloads.corpus_file("wiki-67m"), folder / "wiki")
    model.export(folder / "wiki.kv", "gensim")
    shards = sorted(workloads.data_folder().glob("wikipedia-2015/*/*.bz2"))[:150]
    distembed.embed(model, shards, folder / "all.parquet", unit="sentence", keep_text=True)
    table = pyarrow.parquet.read_table(folder / "all.parquet", columns=["text"])
    sentences, text, rows = table["text"][: 10**6].to_pylist(), folder / "sentences.txt", []
    text.write_text("\n".join(sentences), encoding="utf-8")
    for label in ("`sif`", "`compact`", "`hybrid --width 256`", "`hybrid`"):
        flags = [f"--{name}={value}" for name, value in POOLINGS[label].items()]
        command = ["embed", folder / "wiki", text, "-o", folder / "out.npy", "--workers", 2, *flags]
        ours = sorted(workloads.measure("-m", "distembed", *command) for _ in range(3))[1]
        model.embed(sentences[:10], **POOLINGS[label])
        started = time.perf_counter()
        for start in range(0, len(sentences), 10_000):
            model.embed(sentences[start : start + 10_000], **POOLINGS[label])
        rows.append([label, *ours, f"{time.perf_counter() - started:.1f} s"])
    theirs = workloads.measure("-c", GENSIM_LOOP, folder / "wiki.kv", text, folder / "out.npy")
    rows.append(["a loop over gensim's `get_mean_vector`", *theirs, ""])
    workloads.print_markdown(
        [f"{len(sentences):,} sentences", "To a file", "Peak memory", "`Model.embed`, one core"],
        [[tool, f"{own:.1f} s", f"{peak / 1e9:.2f} GB", alone] for tool, own, peak, alone in rows],
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (pooling, tasks, speed)}
    for chosen in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as temporary:
            parts[chosen](Path(temporary))
