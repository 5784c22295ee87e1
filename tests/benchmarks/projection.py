"""The real graphs of a build of 10 billion tokens and a million words, measured and not run.

python -m tests.benchmarks.projection
"""

from dataclasses import asdict

from tests.benchmarks import workloads
from tests.words.projection import Figures, project_build


def main():
    def cells(figures):
        tasks, graph_bytes, critical_path, moved = asdict(figures).values()
        return (
            f"{tasks:,.0f}",
            f"{graph_bytes / 1e6:.1f}",
            f"{critical_path:.0f}",
            f"{moved / 1e9:.1f}",
        )

    header = ["Tasks", "Graph, MB", "Critical path, tasks", "Moved, GB"]
    builds = {workers: project_build(10**10, 10**6, workers) for workers in (10, 100, 1000)}
    totals = [[f"{n:,}", *cells(sum(own.values(), Figures()))] for n, own in builds.items()]
    workloads.print_markdown(["Workers", *header], totals)
    for workers, own in builds.items():
        rows = [[name, *cells(figures)] for name, figures in own.items()]
        workloads.print_markdown([f"{workers:,} workers", *header], rows)


if __name__ == "__main__":
    main()
