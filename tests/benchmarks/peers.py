"""distembed beside gensim's skip-gram and FastText: time, peak memory and scores on one file.

Run it on an idle machine: python -m tests.benchmarks.peers wiki-17m
"""

import argparse
import shutil
import statistics
import tempfile
from functools import partial
from pathlib import Path

from gensim.models import KeyedVectors

import distembed
from tests.benchmarks import workloads

PEERS = {"skip-gram": "Word2Vec", "FastText": "FastText"}
TRAIN = """
import sys, gensim.models
kind, corpus, output, dim, workers = sys.argv[1:]
model = getattr(gensim.models, kind)(
    corpus_file=corpus, sg=1, sample=1e-4, vector_size=int(dim), workers=int(workers)
)
model.wv.save(output)
"""


def run_distembed(corpus, folder, repeats, *flags):
    """Return the median of several builds into an empty folder, and that build's model."""
    runs = []
    for _ in range(repeats):
        shutil.rmtree(folder, ignore_errors=True)
        measured = workloads.measure("-m", "distembed", "build", corpus, "-o", folder, *flags)
        runs.append((*measured, distembed.load(folder).info()["stages"]))
    return statistics.median_low(runs), distembed.load(folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workload", choices=[*workloads.SHARDS, "novels-de"])
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--dim", type=int, default=100)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--flags", default="", help="More flags for distembed build.")
    chosen = parser.parse_args()
    corpus = workloads.corpus_file(chosen.workload)
    flags = ["--dim", chosen.dim, "--workers", chosen.workers, *chosen.flags.split()]
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary, "model.zarr")
        workloads.measure("-m", "distembed", "demo", "-o", folder)  # Compiles the kernels.
        results, scores_of = (
            {},
            partial(workloads.word_scores, german=chosen.workload == "novels-de"),
        )
        for recipe in ("spectral", "default"):
            (ours, memory, stages), model = run_distembed(
                corpus, folder, chosen.repeats, *flags, "--recipe", recipe
            )
            results[f"distembed, {recipe}"] = scores_of(model.words, model.vectors), ours, memory
        for peer in chosen.peers:
            saved = str(Path(temporary, "peer.kv"))
            cost = workloads.measure(
                "-c", TRAIN, PEERS[peer], corpus, saved, chosen.dim, chosen.workers
            )
            keyed = KeyedVectors.load(saved)
            results[f"gensim {peer}"] = (
                scores_of(keyed.index_to_key, keyed.vectors),
                *cost,
            )
    workloads.print_markdown(
        [chosen.workload, *results["distembed, default"][0], "Time", "Ratio", "Peak memory"],
        [
            [tool, *scores.values(), f"{time:.1f} s", f"{time / ours:.1f}", f"{peak / 1e9:.2f} GB"]
            for tool, (scores, time, peak) in results.items()
        ],
    )
    seconds = {name: stage["seconds"] for name, stage in stages.items()}
    seconds["start and exit"] = ours - sum(seconds.values())
    workloads.print_markdown(["Stage", "Time"], [[n, f"{s:.2f} s"] for n, s in seconds.items()])


if __name__ == "__main__":
    main()
