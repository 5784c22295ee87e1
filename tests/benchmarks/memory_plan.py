"""Each stage's real peak of memory, beside the least that `plan` says it needs.

python -m tests.benchmarks.memory_plan. Each stage runs in a process of its own, on one thread,
with that figure as its limit; or with its true need, if the plan's sample made that too low.
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import distembed
from distembed.config import BuildOptions, Resources
from distembed.corpus.given_texts import find_sources
from distembed.runtime.runner import open_runner
from distembed.runtime.stage import JobSize
from distembed.store.location import Location
from distembed.words.build import word_vector_stages
from tests.benchmarks import workloads


def stages_of(corpus):
    return list(word_vector_stages(find_sources(corpus, None), BuildOptions()))


def main():
    for corpus in (workloads.corpus_file("wiki-17m"), workloads.tenfold_corpus("wiki-17m")):
        rows, planned = [], distembed.plan(corpus, workers=1)["stages"]
        with tempfile.TemporaryDirectory() as folder:
            workloads.warm_up()
            known = len(make(corpus, Path(folder, "words"), 2)["vocabulary"].read("counts"))
            size, output = JobSize(Resources().partition_size, known=known), Path(folder, "model")
            for count, stage in enumerate(stages_of(corpus), 1):
                limit = max(stage.cost(size).need.least(), planned[stage.name]["least_memory"])
                _, peak = workloads.measure("-m", __spec__.name, corpus, output, count, limit)
                size = stage.finished(make(corpus, output, count)[stage.name], size)
                figures = planned[stage.name]["least_memory"], limit, peak
                rows.append([stage.name, *(f"{figure / 1e6:,.0f}" for figure in figures)])
        workloads.print_markdown([corpus.stem, "Plan, MB", "Limit, MB", "Peak, MB"], rows)


def make(corpus, output, count, memory=None):
    """Make the last of the first `count` stages. Those before it are there, and are reused."""
    stages = [replace(stage, foresees=False) for stage in stages_of(corpus)[: int(count)]]
    with open_runner(Location.of(output), Resources(1, memory), False) as runner:
        return runner.run(stages)


if __name__ == "__main__":
    make(*sys.argv[1:]) if sys.argv[1:] else main()
