"""Seeded trials of small jobs, each with one fault at a random moment.

python -m tests.benchmarks.faults [SEED...]; by default, seeds 0 to 999. It needs SeaweedFS's
`weed`, and Linux's `unshare` for a disk that can be filled.
"""

import sys
from collections import Counter, defaultdict

from tests.benchmarks import workloads
from tests.faults.runner import FAILED, OUTCOMES, run_trials


def main(seeds):
    counts = defaultdict(Counter)
    for trial, outcome in run_trials(seeds).items():
        for group in (trial.fault, trial.job, f"{trial.engine}, {trial.store}", "all"):
            counts[group][outcome] += 1
    rows = [[group, *(counts[group][outcome] for outcome in OUTCOMES)] for group in sorted(counts)]
    workloads.print_markdown(["", *OUTCOMES], rows)
    return counts["all"][FAILED] > 0


if __name__ == "__main__":
    sys.exit(main([int(seed) for seed in sys.argv[1:]] or range(1000)))
