import numpy as np
import pytest

from distembed.kernels.logistic import pack


@pytest.mark.parametrize("width", [16, 32, 48, 112])
def test_a_packed_row_keeps_eight_bits_and_is_what_the_table_then_holds(width):
    generator = np.random.default_rng(width)
    exact = generator.normal(size=(200, width)) * 10 ** generator.uniform(-6, 3, (200, width))
    exact[generator.random(exact.shape) < 0.1] = 0
    packed = pack(table := exact.astype(np.float32))
    low_halves = (packed.view(np.uint32) << 16).view(np.float32)
    assert packed.shape[1] <= width / 2 + 8
    np.testing.assert_array_equal(np.hstack([packed, low_halves])[:, :width], table)
    np.testing.assert_allclose(table, exact, rtol=2**-8 * 1.01, atol=2e-12)
    assert np.abs(packed).min() >= np.finfo(np.float32).smallest_normal
