import numpy as np
import pytest

import distembed
from distembed.store.location import Location


@pytest.mark.slow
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


@pytest.mark.slow
def test_a_copy_of_a_release_searches_an_earlier_releases_vectors(text, tmp_path):
    lines = [line for line in text.splitlines() if len(line) > 60][:30]
    corpus = tmp_path / "corpus.txt"
    corpus.write_text(text, "utf-8")
    config = tmp_path / "rebuild.toml"
    config.write_text('corpus = ["corpus.txt"]\noutput = "releases"\n[build]\ndim = 12\n')
    distembed.rebuild(config)
    embedded = tmp_path / "v.npy"
    distembed.embed(tmp_path / "releases", texts=lines, output=embedded)
    corpus.write_text("\n".join([text, *lines]), "utf-8")
    assert distembed.rebuild(config)["release"]["aligned_with"] == 1

    release = distembed.load(tmp_path / "releases")
    saved = release.save(tmp_path / "saved")
    slim = distembed.slim(release, tmp_path / "slim")
    copy_of_copy = distembed.slim(saved, tmp_path / "again")
    for copy in (saved, slim, copy_of_copy):
        assert copy.release is None
        assert distembed.search(copy, embedded, lines[4])[0]["row"] == 4

    # A copy that is changed is another model, and so are its own copies.
    refitted = distembed.fit_sif(slim, corpus)
    guided = distembed.guide(saved, synonyms=[("barak", "celak")])
    for changed in (refitted, refitted.save(tmp_path / "refitted"), guided):
        with pytest.raises(distembed.InputError, match="another model"):
            distembed.search(changed, embedded, lines[4])
