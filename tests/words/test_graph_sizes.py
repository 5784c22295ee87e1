import pytest

from tests.words import projection


@pytest.mark.slow
def test_a_large_builds_graphs_grow_less_than_its_workers():
    few, many = (
        sum(projection.project_build(3 * 10**8, 10**5, workers).values(), projection.Figures())
        for workers in (10, 100)
    )
    assert few.tasks <= many.tasks < 10 * few.tasks
    assert few.moved < many.moved < 10 * few.moved
    assert many.critical_path < 1.2 * few.critical_path
