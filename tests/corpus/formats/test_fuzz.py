import pytest

from tests.fuzzing import fuzz


@pytest.mark.slow
def test_mutated_files_are_read_or_refused(tmp_path):
    outcomes, crashes = fuzz(tmp_path, range(2000))
    assert crashes == {}
    assert min(outcomes["read"], outcomes["refused"]) > 400
