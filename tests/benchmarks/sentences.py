"""Sentence vectors: RCE's ablations, the default model's poolings, and the speed of `embed`.

python -m tests.benchmarks.sentences [ablation] [pooling] [speed]; speed needs an idle machine.
"""

import itertools
import sys
import tempfile
from pathlib import Path

import dask.bag
import pyarrow.parquet

import distembed
from distembed.evaluation.benchmark_files import read_benchmark
from distembed.store.location import Location
from tests.benchmarks import workloads

# Each set's epochs, and its files from training to test.
SETS = {
    "SICK": (50, ["sick/SICK_train.txt", "sick/SICK_trial.txt", "sick/SICK_test_annotated.txt"]),
    "STS-B": (30, [f"stsbenchmark/sts-{split}.csv" for split in ("train", "dev", "test")]),
    "DSCS": (500, ["dscs/dscs_dataset.csv"]),
}
PLAIN = {"addon": False, "lambda_": 0}
ABLATIONS = {
    "skip-gram, mean": (distembed.rce, PLAIN | {"pooling": "mean"}),
    "skip-gram, Eq. 8 (MLCE)": (distembed.rce, PLAIN),
    "add-on contexts, Eq. 8": (distembed.rce, {"lambda_": 0}),
    "the same with the penalty (RCE)": (distembed.rce, {}),
    "RCE, SIF pooling": (distembed.rce, {"pooling": "sif"}),
    "RCE, adaptive depth": (distembed.rce, {"depth": "adaptive"}),
    "`build`, SIF pooling": (distembed.build, {"dedupe": True}),
    "`build --contexts rce`, SIF pooling": (distembed.build, {"contexts": "rce"}),
    "`build --contexts rce`, Eq. 8": (distembed.build, {"contexts": "rce", "pooling": "rce"}),
}
PAPER = [
    ["the paper, Table V training split", ".699 / .590", "", ".518 / .516"],
    ["the paper, Table VI", ".728 / .736", ".515 / .521", ".567 / .551"],
]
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


def ablation(folder):
    rows, norms = {label: [label] for label in ABLATIONS}, []
    for name, (epochs, _) in SETS.items():
        text = folder / f"{name}.txt"
        text.write_text("\n".join(own_sentences(name)), encoding="utf-8")
        for label, (make, options) in ABLATIONS.items():
            training = {"epochs": epochs} if make is distembed.rce else {}
            model = make(text, folder / name, window=20, min_count=1, **training, **options)
            result = distembed.evaluate(model, files(name)[-1])
            rows[label].append(shown(result))
            if not options:
                norms.append([name, *(kind["mean"] for kind in result["norms"].values())])
    workloads.print_markdown(["Pearson / Spearman", *SETS], [*rows.values(), *PAPER])
    workloads.print_markdown(["Mean norm", "mean", "Eq. 8"], norms)


def pooling(folder):
    model = distembed.build(workloads.corpus_file("wiki-67m"), folder / "wiki")
    columns = [files("SICK")[1], files("STS-B")[1], *(files(name)[-1] for name in SETS)]
    rows = [
        [kind, *(shown(distembed.evaluate(model, file, pooling=kind)) for file in columns)]
        for kind in ("mean", "rce", "sif", "rce-sif")
    ]
    refitted = []
    for file in columns:
        sentences = itertools.chain(*read_benchmark(Location.of(file)).items)
        own = distembed.fit_sif(folder / "wiki", dask.bag.from_sequence(sentences, npartitions=1))
        refitted.append(shown(distembed.evaluate(own, file)))
    header = ["Pooling", "SICK trial", "STS-B dev", *SETS]
    workloads.print_markdown(header, [*rows, ["sif, after `fit-sif`", *refitted]])
    dog, cat = model.embed(["the dog chased the cat", "the cat chased the dog"], "rce")
    print(f"Eq. 8 gives a sentence and its reversal the cosine {dog @ cat:.3f}.\n")


def speed(folder):
    model = distembed.build(workloads.corpus_file("wiki-67m"), folder / "wiki")
    model.export(folder / "wiki.kv", "gensim")
    shards = workloads.data_folder() / "wikipedia-2015"
    distembed.embed(model, shards, folder / "all.parquet", unit="sentence", keep_text=True)
    sentences = pyarrow.parquet.read_table(folder / "all.parquet", columns=["text"])["text"]
    rows = []
    for count in (10**6, 3 * 10**6):
        text = folder / "sentences.txt"
        text.write_text("\n".join(sentences[:count].to_pylist()), encoding="utf-8")
        command = ["embed", folder / "wiki", text, "-o", folder / "out.npy", "--workers", 2]
        ours = sorted(workloads.measure("-m", "distembed", *command) for _ in range(3))[1]
        rows.append(["distembed embed", min(count, len(sentences)), *ours])
        if count == 10**6:
            theirs = workloads.measure(
                "-c", GENSIM_LOOP, folder / "wiki.kv", text, folder / "out.npy"
            )
            rows.append(["get_mean_vector", count, *theirs])
    workloads.print_markdown(
        ["", "Sentences", "Time", "Peak memory"],
        [[tool, f"{n:,}", f"{time:.1f} s", f"{peak / 1e9:.2f} GB"] for tool, n, time, peak in rows],
    )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (ablation, pooling, speed)}
    for chosen in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as temporary:
            parts[chosen](Path(temporary))
