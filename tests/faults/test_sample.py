import shutil

import pytest

from tests.disks import can_mount
from tests.faults.runner import FAILED, run_trials
from tests.faults.trials import Trial


@pytest.mark.skipif(not (shutil.which("weed") and can_mount()), reason="It needs weed and unshare")
@pytest.mark.slow
def test_each_kind_of_fault_ends_in_the_right_bits_or_a_clear_error():
    first_seeds = {Trial.drawn(seed).fault: seed for seed in reversed(range(200))}
    outcomes = run_trials(first_seeds.values())
    assert len(outcomes) == 8
    assert [trial for trial, outcome in outcomes.items() if outcome == FAILED] == []
