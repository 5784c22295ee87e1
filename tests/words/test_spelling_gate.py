import numpy as np
import pytest

import distembed


def build(folder, spell, **options):
    """Build from 40 topics of 25 words each."""
    generator = np.random.default_rng(0)
    lines = [25 * generator.integers(40) + generator.integers(25, size=12) for _ in range(4000)]
    (folder / "text").write_text("".join(" ".join(map(spell, line)) + "\n" for line in lines))
    return distembed.build(folder / "text", folder / "m", dim=16, subsample=0, **options)


@pytest.mark.slow
def test_serial_numbers_switch_spelling_off(tmp_path):
    serial = np.random.default_rng(1).permutation(1000)
    model, plain = (
        build(tmp_path, lambda n: f"id{serial[n]:04}", subwords=on) for on in (True, False)
    )
    assert "is not used" in model.info()["stages"]["vectors"]["summary"]
    np.testing.assert_allclose(model.vectors, plain.vectors, atol=1e-6)
    with pytest.raises(distembed.UnknownWordError):
        model["id00001"]


def test_stems_switch_it_on_but_a_false_friend_keeps_its_meaning(tmp_path):
    def spell(n):
        return "stem01xx" if n == 0 else f"stem{n // 25:02}x{n % 25}"

    model = build(tmp_path, spell)
    assert "has weight 1" in model.info()["stages"]["vectors"]["summary"]
    assert model.most_similar("stem07xunseen", topn=1)[0][0].startswith("stem07")
    assert model.most_similar("stem01xx", topn=1)[0][0].startswith("stem00")


def test_items_keep_their_ids_whole(tmp_path):
    model = build(tmp_path, lambda n: f"SKU-{n // 25}/{n}", recipe="items", window=1000)
    assert all(word.startswith("SKU-3/") for word, _ in model.most_similar("SKU-3/80"))
    assert "sku-3/80" not in model
