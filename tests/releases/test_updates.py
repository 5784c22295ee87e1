"""Scheduled rebuilds with `refit_after`."""

import os

import pytest

import distembed
from distembed import GateError
from tests.words.test_update import news, topic_of

RELEASE = '[release]\nrefit_after = 0.2\nexports = ["word2vec"]\n'


@pytest.fixture
def updating(nightly):
    nightly.configure(RELEASE + '[monitor]\nprometheus = "m.prom"', table="[build]\ndim = 8")
    distembed.rebuild(nightly.config)
    return nightly


def publish(nightly, **options):
    return distembed.rebuild(nightly.config, **options)["release"]


def announce(nightly, word, stem):
    (nightly.text / f"{word}.txt").write_text(news(word, stem, 9), encoding="utf-8")


@pytest.mark.slow
def test_updates_come_until_the_corpus_has_grown_enough(updating):
    first = distembed.load(updating.output)
    kinds = []
    for number in range(1, 6):
        updating.write(number, lines=50)
        release = publish(updating)
        kinds.append(release["kind"])
        assert (release["line"], release["aligned_with"]) == (1, number)
        if number == 3:
            assert release["tokens"] - release["tokens_since_fit"] == first.info()["tokens"]
            vectors = distembed.load(updating.output).vectors
            assert vectors[: len(first)].tobytes() == first.vectors.tobytes()
            assert len(list(updating.output.glob("vectors-*"))) == 1
    assert kinds == ["update", "update", "update", "full", "update"]
    assert distembed.verify(updating.output) == []

    # The last is an update of a release that was rotated.
    announce(updating, "novel", "fiz")
    release = publish(updating)
    assert topic_of(distembed.load(updating.output), "novel") == "fiz"
    assert "\nnovel " in (updating.output / release["exports"][0]).read_text(encoding="utf-8")
    metrics = (updating.config.parent / "m.prom").read_text()
    assert f'"}} {release["tokens_since_fit"]:.1f}\n' in metrics


@pytest.mark.slow
def test_anything_but_more_text_brings_a_full_release(updating):
    def kind_after_update(number, change, **options):
        updating.write(number, lines=5)
        assert publish(updating)["kind"] == "update"
        updating.write(number + 50, lines=5)
        change()
        return publish(updating, **options)["kind"]

    assert kind_after_update(1, (updating.text / "01.txt").unlink) == "full"
    assert not list(updating.output.glob("waiting-*"))  # It held text of the removed file.
    assert kind_after_update(2, lambda: os.utime(updating.text / "00.txt", (2e9, 2e9))) == "full"
    assert kind_after_update(3, lambda: None, force=True) == "full"
    narrower = "[build]\ndim = 8\nwindow = 3"
    assert kind_after_update(4, lambda: updating.configure(RELEASE, table=narrower)) == "full"
    assert kind_after_update(5, lambda: (updating.text / "55.txt").write_text("")) == "full"


@pytest.mark.slow
def test_gates_and_rollbacks_hold_for_updates(updating):
    announce(updating, "first", "cel")
    publish(updating)
    distembed.rollback(updating.output)
    assert "first" not in distembed.load(updating.output)
    assert distembed.rebuild(updating.config)["status"] == "unchanged"

    announce(updating, "second", "dom")
    release = publish(updating)
    assert (release["kind"], release["aligned_with"]) == ("update", 1)
    assert distembed.load(updating.output).words[-2:] == ["first", "second"]

    pairs = "barak\tbaral\t1\nbarak\tcelak\t9\ndomak\tdomal\t2\ndomak\tgulak\t8\n"
    (updating.config.parent / "pairs.tsv").write_text(pairs)
    gate = '[[release.gate]]\nfile = "pairs.tsv"\nmin_score = 0.5'
    updating.configure(RELEASE + gate, table="[build]\ndim = 8")
    announce(updating, "third", "gul")
    with pytest.raises(GateError) as refusal:
        publish(updating)
    assert refusal.value.summary["release"]["kind"] == "update"
    assert "third" not in distembed.load(updating.output)


@pytest.mark.slow
@pytest.mark.parametrize("pattern", ["added-*/vectors/c*", "waiting-*/0/ids/c*", "vectors-*/v*/c*"])
def test_a_damaged_update_is_repaired_in_place(updating, pattern):
    announce(updating, "novel", "cel")
    publish(updating)
    vectors = distembed.load(updating.output).vectors.tobytes()
    next(updating.output.glob(pattern)).unlink()
    assert distembed.verify(updating.output)
    assert distembed.rebuild(updating.config)["status"] == "unchanged"
    assert distembed.verify(updating.output) == []
    assert distembed.load(updating.output).vectors.tobytes() == vectors


@pytest.mark.slow
def test_the_text_of_the_fit_is_repaired_in_place_after_an_update(updating):
    fitted_tokens = next(updating.output.glob("tokens/*/0/ids/zarr.json"))
    announce(updating, "novel", "cel")
    publish(updating)
    fitted_tokens.unlink()
    assert distembed.rebuild(updating.config)["status"] == "unchanged"
    assert distembed.verify(updating.output) == []


@pytest.mark.slow
def test_any_stage_that_has_lost_its_record_is_repaired_after_two_updates(updating):
    for word, stem in (("novel", "cel"), ("third", "gul")):
        announce(updating, word, stem)
        assert publish(updating)["kind"] == "update"
    vectors = distembed.load(updating.output).vectors.tobytes()
    for pattern in ("*-*/zarr.json", "tokens/*/zarr.json"):
        records = sorted(updating.output.glob(pattern))
        assert len(records) >= 3
        for record in records:
            record.unlink()
            assert distembed.rebuild(updating.config)["status"] == "unchanged", record
            assert distembed.verify(updating.output) == [], record
    assert distembed.load(updating.output).vectors.tobytes() == vectors


def test_a_comparison_by_counts_says_that_it_leaves_out_an_update(updating):
    updating.write(1, lines=50)
    assert publish(updating)["kind"] == "update"
    publish(updating, force=True)
    differences = distembed.diff_releases(updating.output)
    assert differences["compared"] == "counts"
    assert "What updates added is not compared" in differences["notes"][-1]
