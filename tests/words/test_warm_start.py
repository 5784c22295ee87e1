import numpy as np
import pytest

import distembed

OPTIONS = {"dim": 60, "tolerance": 0.01, "subsample": 0}


def as_text(rows, prefix):
    return "".join(" ".join(f"{prefix}{word}" for word in row) + "\n" for row in rows)


def ring_text(lines, seed):
    """Lines of words that are near each other on a ring, which gives a slowly falling spectrum."""
    generator = np.random.default_rng(seed)
    rows = generator.integers(3000, size=(lines, 1)) + generator.normal(0, 10, (lines, 20))
    return as_text(rows.astype(int) % 3000, "w")


ADDITIONS = {
    "more of the same": ring_text(300, seed=1),
    "new words that keep to themselves": as_text(
        np.random.default_rng(1).integers(30, size=(60, 20)), "x"
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("addition", ADDITIONS)
def test_a_warm_start_finds_the_fresh_spectrum_in_fewer_steps(tmp_path, addition):
    text, config = tmp_path / "text", tmp_path / "c.toml"
    settings = "".join(f"{name} = {value}\n" for name, value in OPTIONS.items())
    config.write_text(f'corpus = "text"\noutput = "collection"\n[build]\n{settings}')
    text.mkdir()
    for name, content in (("a.txt", ring_text(6000, seed=0)), ("b.txt", ADDITIONS[addition])):
        (text / name).write_text(content)
        distembed.rebuild(config)

    warm = distembed.load(tmp_path / "collection")
    fresh = distembed.build(text, tmp_path / "fresh", **OPTIONS)
    np.testing.assert_allclose(warm.eigenvalues, fresh.eigenvalues, rtol=1e-3)
    assert len(warm.info()["solver"]["history"]) < len(fresh.info()["solver"]["history"])
