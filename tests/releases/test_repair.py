import json
import os
import pickle
import shutil

import numpy as np
import pytest

import distembed


@pytest.fixture
def twice(nightly):
    nightly.configure('[release]\nexports = ["glove"]')
    distembed.rebuild(nightly.config)
    nightly.write(1)
    distembed.rebuild(nightly.config)
    return nightly


def stage_of(nightly, release, name):
    return (
        nightly.output
        / distembed.load(nightly.output / f"releases/{release}").internal.stages[name].folder
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "place",
    [
        lambda nightly: stage_of(nightly, 2, "vectors") / "vectors/c.0.0",
        lambda nightly: stage_of(nightly, 1, "eigenpairs") / "eigenvalues/c.0",
        lambda nightly: stage_of(nightly, 2, "cooccurrence") / "tiles/0.0/data/c.0",
        lambda nightly: nightly.output / "releases/1/exports/glove.txt",
        lambda nightly: nightly.output / "releases/1/zarr.json",
        lambda nightly: nightly.output / "releases/2/zarr.json",
        lambda nightly: nightly.output / "zarr.json",
    ],
)
def test_verify_covers_all_that_is_kept_and_a_rebuild_repairs_it(twice, place):
    content = (path := place(twice)).read_bytes()
    path.write_bytes(content[:-9])
    assert distembed.verify(twice.output) == [str(path.relative_to(twice.output))]
    assert distembed.rebuild(twice.config)["current"]["number"] == 2
    assert distembed.verify(twice.output) == []
    assert path.read_bytes() == content or json.loads(path.read_bytes()) == json.loads(content)


@pytest.mark.slow
def test_a_damaged_release_is_repaired_before_it_is_built_upon(twice):
    (stage_of(twice, 2, "vectors") / "vectors/c.0.0").unlink()
    twice.write(2)
    assert distembed.rebuild(twice.config)["current"]["aligned_with"] == 2
    assert distembed.verify(twice.output) == []


@pytest.mark.slow
def test_damage_beyond_repair_is_never_built_upon(cli, twice):
    shutil.rmtree(twice.output / "tokens")
    (stage_of(twice, 2, "vectors") / "vectors/c.0.0").unlink()
    twice.write(2)
    assert distembed.rebuild(twice.config)["current"]["aligned_with"] == 1
    for release in (1, 3):
        (stage_of(twice, release, "vectors") / "vectors/c.0.0").unlink()
    shutil.rmtree(twice.output / "tokens")
    twice.write(3)
    status, _, errors = cli("rebuild", twice.config)
    assert (status, "Release 3 is damaged beyond repair" in errors) == (1, True)
    assert distembed.rebuild(twice.config, force=True)["current"]["line"] == 4


def test_a_lost_catalogue_keeps_its_rollback_and_its_releases(twice):
    distembed.rollback(twice.output)
    os.remove(twice.output / "zarr.json")
    assert distembed.rebuild(twice.config)["current"]["number"] == 1
    for name in ("zarr.json", "spare/zarr.json"):
        os.remove(twice.output / name)
    assert distembed.rebuild(twice.config)["current"]["number"] == 2
    assert len(distembed.list_releases(twice.output)) == 2


@pytest.mark.slow
def test_what_was_made_with_a_release_outlives_it(nightly, tmp_path):
    nightly.configure("[release]\nkeep = 1")
    distembed.rebuild(nightly.config)
    lines = (nightly.text / "00.txt").read_text(encoding="utf-8").splitlines()
    vectorizer = distembed.SentenceVectorizer(distembed.load(nightly.output)).fit(lines)
    saved, expected = pickle.dumps(vectorizer), vectorizer.transform(lines[:9])
    distembed.embed(nightly.output, nightly.text, tmp_path / "old.zarr")
    for number in (1, 2, 3):
        nightly.write(number)
        distembed.rebuild(nightly.config)
    again = pickle.loads(pickle.dumps(pickle.loads(saved)))
    assert np.array_equal(again.transform(lines[:9]), expected)
    assert distembed.search(nightly.output, tmp_path / "old.zarr", lines[7])[0]["cosine"] > 0.99
    nightly.configure("[release]\nalign = false")
    distembed.rebuild(nightly.config)
    with pytest.raises(distembed.InputError, match="another model"):
        distembed.search(nightly.output, tmp_path / "old.zarr", lines[7])


def test_a_gate_compares_on_the_pairs_that_both_cover(nightly):
    """The new words' pairs are scored wrongly on purpose, and the old ones rightly."""
    distembed.rebuild(nightly.config)
    known = [
        ("barak", "baral", 9),
        ("celak", "celal", 9),
        ("barak", "domak", 1),
        ("celak", "fizak", 1),
    ]
    new = [
        (f"new{end}", other, n)
        for end in ("ak", "al", "am")
        for other, n in (("newan", 0), ("gulak", 10))
    ]
    (nightly.config.parent / "p").write_text("".join(f"{a} {b} {n}\n" for a, b, n in known + new))
    nightly.configure('[[release.gate]]\nfile = "p"\nmax_drop = 0.3')
    grown = (nightly.text / "00.txt").read_text(encoding="utf-8").replace("bar", "new")
    (nightly.text / "01.txt").write_text(grown, encoding="utf-8")
    assert distembed.rebuild(nightly.config)["current"]["scores"]["p"] < 0.3
    (nightly.text / "01.txt").unlink()
    with pytest.raises(distembed.GateError, match="p has a coverage of 0.400, down from 1.000"):
        distembed.rebuild(nightly.config)
