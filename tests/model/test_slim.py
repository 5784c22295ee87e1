import numpy as np
import pytest

import distembed
from distembed.store.location import Location


@pytest.mark.parametrize("in_place", [False, True])
def test_a_slim_model_answers_as_the_whole_one_did(cli, corpus, text, tmp_path, in_place):
    options = {"dim": 6, "phrases": True, "phrase_threshold": 0.1}
    whole, sentences = distembed.build(corpus, tmp_path / "m", **options), text.splitlines()[:50]
    expected = whole.embed(sentences), whole["barakks"], whole.eigenvalues, whole.info()
    size, place = Location.of(tmp_path / "m").stored_bytes(), tmp_path / ("m" if in_place else "s")
    assert cli("slim", tmp_path / "m", *([] if in_place else ["-o", place]))[0] == 0
    slim = distembed.slim(place)  # A second time changes nothing.
    found = slim.embed(sentences), slim["barakks"], slim.eigenvalues
    assert all(map(np.array_equal, found, expected))
    assert slim.info()["corpus"] == expected[3]["corpus"]
    assert list(slim.info()["stages"]) == list(expected[3]["stages"])
    assert Location.of(place).stored_bytes() < size / 3
    assert distembed.verify(place) == []
    with pytest.raises(distembed.InputError, match="is slim"):
        slim.similarity()
    assert distembed.build(corpus, place, **options).similarity().shape == (len(slim),) * 2
