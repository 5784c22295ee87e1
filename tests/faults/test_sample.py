import shutil
import subprocess
import sys

import pytest

from tests.disks import can_mount
from tests.faults.trials import Trial


@pytest.mark.skipif(not (shutil.which("weed") and can_mount()), reason="It needs weed and unshare")
@pytest.mark.slow
def test_each_kind_of_fault_ends_in_the_right_bits_or_a_clear_error():
    seeds = {Trial.drawn(seed).fault: seed for seed in reversed(range(200))}.values()
    command = [sys.executable, "-m", "tests.benchmarks.faults", *map(str, seeds)]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stderr
    assert len(seeds) == 8
