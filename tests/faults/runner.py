"""Running seeded trials in a process that has a small disk of its own, which they may fill.

A disk can only be mounted for a new process. So `run_trials` starts this module under `unshare`.
"""

import json
import logging
import subprocess
import sys
import tempfile
import time
import traceback
from pathlib import Path

from tests import disks
from tests.faults.trials import Trial, open_ground

FAILED = "FAILED"
OUTCOMES = "right", "resumed", "clear error", FAILED


def run_trials(seeds):
    """Return the outcome of each trial. Standard error shows them as they end, and why any fail."""
    seeds = list(seeds)
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "disk").mkdir()
        command = disks.with_own_disk(Path(folder) / "disk", "8m")
        command += [sys.executable, "-m", "tests.faults.runner", folder, *map(str, seeds)]
        subprocess.run(command, cwd=Path(__file__).parents[2], check=True)
        outcomes = json.loads((Path(folder) / "outcomes.json").read_text())
    return dict(zip(map(Trial.drawn, seeds), outcomes, strict=True))


def _run_here(folder, seeds):
    logging.disable()
    outcomes = []
    (folder / "ground").mkdir()
    with open_ground(folder / "ground", folder / "disk") as ground:
        for trial in map(Trial.drawn, seeds):
            started = time.monotonic()
            try:
                outcomes.append(ground.run(trial))
            except Exception:
                outcomes.append(FAILED)
                print(trial, traceback.format_exc(), file=sys.stderr, flush=True)
            seconds = time.monotonic() - started
            print(f"{trial}: {outcomes[-1]} in {seconds:.1f} s", file=sys.stderr, flush=True)
    (folder / "outcomes.json").write_text(json.dumps(outcomes))


if __name__ == "__main__":
    _run_here(Path(sys.argv[1]), [int(seed) for seed in sys.argv[2:]])
