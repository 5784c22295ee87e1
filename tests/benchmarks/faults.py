"""Seeded trials of small jobs, each with one fault at a random moment.

python -m tests.benchmarks.faults [SEED...]; by default, seeds 0 to 999. It needs SeaweedFS's
`weed`, and Linux's `unshare` for a disk that can be filled.
"""

import logging
import os
import sys
import tempfile
import traceback
from collections import Counter
from pathlib import Path

from tests import disks
from tests.benchmarks import workloads
from tests.faults.trials import Trial, open_ground

OUTCOMES = "right", "resumed", "clear error", "FAILED"


def main(seeds, disk):
    found = Counter()
    logging.disable()
    with tempfile.TemporaryDirectory() as folder, open_ground(Path(folder), disk) as ground:
        for trial in map(Trial.drawn, seeds):
            try:
                outcome = ground.run(trial)
            except Exception:
                outcome = "FAILED"
                print(trial, traceback.format_exc(), file=sys.stderr, flush=True)
            for row in (trial.fault, trial.job, f"{trial.engine}, {trial.store}", "all"):
                found[row, outcome] += 1
    rows = sorted({row for row, _ in found})
    workloads.print_markdown(["", *OUTCOMES], [[r, *(found[r, o] for o in OUTCOMES)] for r in rows])
    return found["all", "FAILED"] > 0


if __name__ == "__main__":
    if "SMALL_DISK" not in os.environ:
        os.environ["SMALL_DISK"] = tempfile.mkdtemp()
        os.execvp("unshare", disks.with_own_disk(os.environ["SMALL_DISK"], "8m") + sys.orig_argv)
    sys.exit(main([*map(int, sys.argv[1:])] or range(1000), Path(os.environ["SMALL_DISK"])))
