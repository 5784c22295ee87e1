"""How a default build scales with text and workers, how exact it is, and how fast it answers.

Run it on an idle machine: python -m tests.benchmarks.scaling
"""

import shutil
import statistics
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import distembed
from distembed.model.neighbours import unit
from tests.benchmarks import workloads

REPEATS = 3


def build_seconds(workload, folder, workers):
    shutil.rmtree(folder, ignore_errors=True)
    command = ["build", workloads.corpus_file(workload), "-o", folder, "--workers", workers]
    return workloads.measure("-m", "distembed", *command)[0]


def side_by_side(workload, folder):
    """Time two separate one-worker builds at once: what the hardware gives two cores at best."""
    with ThreadPoolExecutor(2) as pool:
        return max(pool.map(lambda name: build_seconds(workload, folder / name, 1), "ab"))


def shared_neighbours(first, second, queries=2000):
    rows = np.random.default_rng(0).choice(len(first), queries, replace=False)

    def nearest(vectors):
        units = unit(vectors)
        return [set(np.argpartition(-(units @ units[row]), 11)[:11]) - {row} for row in rows]

    return np.mean([len(a & b) / 10 for a, b in zip(nearest(first), nearest(second), strict=True)])


def main():
    rows = []
    with tempfile.TemporaryDirectory() as temporary:
        folder, model = Path(temporary), Path(temporary, "model")
        workloads.warm_up()
        for workload in workloads.SHARDS:
            runs = [
                (
                    side_by_side(workload, folder),
                    *(build_seconds(workload, model, n) for n in (1, 2)),
                )
                for _ in range(REPEATS)
            ]
            pair, one, two = np.median(runs, axis=0)
            query = statistics.median(
                workloads.measure("-m", "distembed", "similar", model, "lobster")[0]
                for _ in range(5)
            )
            default = distembed.load(model).vectors
            exact = distembed.build(workloads.corpus_file(workload), model, tolerance=1e-5).vectors
            rows.append(
                [
                    workload,
                    *(f"{seconds:.1f} s" for seconds in (one, two)),
                    f"{one / two:.2f}",
                    f"{2 * one / pair:.2f}",
                    f"{shared_neighbours(default, exact):.1%}",
                    f"{query:.2f} s",
                ]
            )
    header = [
        "",
        "1 worker",
        "2 workers",
        "Speed-up",
        "Two separate builds",
        "Top 10 shared",
        "similar",
    ]
    workloads.print_markdown(header, rows)


if __name__ == "__main__":
    main()
