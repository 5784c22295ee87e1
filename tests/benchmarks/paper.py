"""The experiment of Xu, Wang and Cai (2018): five recipes, before and after centring.

python -m tests.benchmarks.paper needs 6 GB of disk for the stored matrix.
"""

import tempfile
import time

import numpy as np

import distembed
from tests.benchmarks import workloads

RECIPES = ["tf-cosine", "cp-cosine", "pmi-cosine", "tf-hellinger", "cp-hellinger"]
COLUMNS = [(name, by) for name in ("WS-353", "RW") for by in ("dot", "cosine")]


def scores(folder, recipe, **options):
    model = distembed.build(workloads.corpus_file("wiki-67m"), folder, recipe=recipe, **options)
    return model, {
        name: distembed.evaluate(model, workloads.pair_file(name)) for name, _ in COLUMNS
    }


def shown(value):
    return f"{value:.3f}".replace("0.", ".")


def main():
    with tempfile.TemporaryDirectory() as folder:
        results = {
            (recipe, centre): scores(folder, recipe, centre=centre)[1]
            for recipe in RECIPES
            for centre in (False, True)
        }
        started = time.perf_counter()
        model, stored = scores(folder, "cp-cosine", similarity="stored")
        seconds = time.perf_counter() - started
        covered = ", ".join(f"{result['covered']} {name}" for name, result in stored.items())
        print(f"{len(model):,} words, {len(model.context_words):,} contexts; pairs: {covered}")
        print(f"The stored route took {seconds:.0f} s from the counts.\n")

    def change(recipe, name, by, statistic="spearman"):
        return " → ".join(shown(results[recipe, c][name][by][statistic]) for c in (False, True))

    rows = [
        [
            recipe,
            *(change(recipe, *column) for column in COLUMNS),
            change(recipe, "RW", "matrix", "pearson"),
        ]
        for recipe in RECIPES
    ]
    rows.append(
        [
            "cp-cosine, stored",
            *(stored[n][by]["spearman"] for n, by in COLUMNS),
            stored["RW"]["matrix"]["pearson"],
        ]
    )
    workloads.print_markdown(
        ["Recipe", *(" ".join(column) for column in COLUMNS), "RW matrix"], rows
    )

    def agreement(name, by, centre):
        runs = [results[recipe, centre][name] for recipe in RECIPES]
        matrix, vectors = [r["matrix"]["pearson"] for r in runs], [r[by]["spearman"] for r in runs]
        return float(np.corrcoef(matrix, vectors)[0, 1])

    workloads.print_markdown(
        ["Matrix against vectors", *(" ".join(column) for column in COLUMNS)],
        [
            [label, *(agreement(*column, centre) for column in COLUMNS)]
            for label, centre in (("Uncentred", False), ("Centred", True))
        ],
    )


if __name__ == "__main__":
    main()
