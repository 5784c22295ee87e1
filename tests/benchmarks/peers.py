"""distembed beside gensim, fastText, GloVe and HPCA: time, peak memory and scores, as text grows.

Run it on an idle machine, for over an hour: python -m tests.benchmarks.peers
GloVe takes part if its four programs are on the PATH, and fastText if it is installed.
"""

import argparse
import importlib.util
import itertools
import shutil
import statistics
import sys
import tempfile
from pathlib import Path

import distembed
from tests.benchmarks import workloads
from tests.benchmarks.out_of_core import print_stages
from tests.benchmarks.rivals import DIM, RIVALS, WORKERS

RECIPES = {"distembed": "default", "distembed, spectral": "spectral", "HPCA": "hpca"}
WORKLOADS = {
    "wiki-17m": list(RIVALS),
    "wiki-67m": ["gensim skip-gram"],
    "wiki-670m": [],
    "novels-de": ["gensim skip-gram", "fastText"],
}
SCORES = {"Similarity": "Mean", "Analogies": "Analogies", "Semantic": "Semantic"}
SCORES |= {"Purity": "Purity", "False lookalikes": "Lookalikes"}


def is_installed(rival):
    found = {"GloVe": shutil.which("cooccur"), "fastText": importlib.util.find_spec("fasttext")}
    return found.get(rival, True)


def compare(workload, rivals, folder):
    """Return each tool's time, peak and scores. Our default's runs lie between the others'."""
    copies = workload == "wiki-670m"
    corpus = workloads.tenfold_corpus() if copies else workloads.corpus_file(workload)
    flags = "--dim", DIM, "--workers", WORKERS, *("--memory", "4GB") * copies
    costs, scores = {}, {}

    def note(tool, seconds, peak, words, vectors):
        costs.setdefault(tool, []).append((seconds, peak))
        if not copies and tool not in scores:
            scores[tool] = workloads.word_scores(words, vectors, workload == "novels-de")
        print(workload, tool, f"{seconds:.1f} s", peak, scores.get(tool), file=sys.stderr)

    default = {"distembed": "default"}
    rounds = [default] if copies else [RECIPES, default, default]
    for ours, rival in itertools.zip_longest(rounds, rivals):
        for tool, recipe in (ours or {}).items():
            shutil.rmtree(folder)
            command = "build", corpus, "-o", folder, "--recipe", recipe, *flags
            cost, model = workloads.measure("-m", "distembed", *command), distembed.load(folder)
            note(tool, *cost, *((None, None) if copies else (model.words, model.vectors)))
            if copies:
                print_stages(model)
        if rival:
            note(rival, *RIVALS[rival](corpus, folder))
    return {t: (*statistics.median_low(own), scores.get(t, {})) for t, own in costs.items()}


def draw(results, path):
    from matplotlib import pyplot

    figure, axes = pyplot.subplots(1, 2, figsize=(10, 4), layout="constrained")
    for plot, title in zip(axes, ("Similarity", "Semantic"), strict=True):
        for tool in results["wiki-17m"]:
            runs = [results[n][tool] for n in workloads.SHARDS if tool in results.get(n, ())]
            times, scores = [run[0] for run in runs], [run[2][SCORES[title]] for run in runs]
            [line] = plot.semilogx(times, scores, "o-", markerfacecolor="white", label=tool)
            plot.plot(times[:1], scores[:1], "o", color=line.get_color())
        plot.xaxis.set_major_formatter("{x:g}")
        plot.set_xlabel("Seconds on two cores")
        plot.spines[["top", "right"]].set_visible(False)
    axes[0].set_title("Word similarity")
    axes[1].set_title("Semantic analogies")
    heading = "● 17M tokens   ○ 67M"
    legend = axes[0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside right center", title=heading, frameon=False)
    figure.savefig(path, dpi=110)


def print_each_set(tools):
    sets = list(workloads.PAIR_FILES)
    rows = [[tool, *(scores[name] for name in sets)] for tool, (_, _, scores) in tools.items()]
    workloads.print_markdown(["", *sets], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=list(WORKLOADS), help=", ".join(WORKLOADS))
    parser.add_argument("--picture", default="docs/peers.png", help="Drawn if wiki-17m is run.")
    chosen, results = parser.parse_args(), {}
    for workload in chosen.workloads:
        with tempfile.TemporaryDirectory() as folder:
            workloads.warm_up()
            rivals = [*filter(is_installed, WORKLOADS[workload])]
            results[workload] = compare(workload, rivals, Path(folder))
    rows = [
        [
            f"`{workload}`",
            tool,
            *(scores.get(name, "") for name in SCORES.values()),
            f"{seconds:.1f} s",
            f"{seconds / tools['distembed'][0]:.1f}",
            f"{peak / 1e9:.2f} GB",
        ]
        for workload, tools in results.items()
        for tool, (seconds, peak, scores) in tools.items()
    ]
    workloads.print_markdown(["Text", "Tool", *SCORES, "Time", "Ratio", "Peak memory"], rows)
    if "wiki-17m" in results:
        print_each_set(results["wiki-17m"])
        draw(results, chosen.picture)


if __name__ == "__main__":
    main()
