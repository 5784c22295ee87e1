import json
import logging

import numpy as np
import pytest

import distembed
from distembed.rce import gensim_trainer as trainer
from distembed.rce import penalty
from tests.corpora import STEMS, topical_text

QUICK = {"dim": 8, "epochs": 3, "min_count": 1}


@pytest.fixture
def small(tmp_path):
    (tmp_path / "text").write_text(topical_text(150), encoding="utf-8")
    return tmp_path / "text"


@pytest.mark.parametrize("rate", [1e-3, 1e3])
def test_a_step_always_lowers_the_penalty(rate):
    lengths = np.array([7, 1, 0, 2, 4])
    batch = penalty.Batch(np.arange(14, dtype=np.int32) % 6, lengths, np.array([3, 1, 0, 2, 3]))
    vectors = 5 + np.random.default_rng(0).normal(size=(6, 3)).astype(np.float32)
    before = trainer.descend([batch], vectors, 0.8, rate)
    assert trainer.descend([batch], vectors, 0.8, rate) < before


@pytest.mark.slow
def test_training_learns_topics_and_gives_an_ordinary_model(cli, corpus, tmp_path):
    status, _, log = cli(
        "rce", corpus, "-o", tmp_path / "m", "--dim", 10, "--lambda", 0.5, "--epochs", 4
    )
    assert status == 0
    assert log.count("level penalty") == 4
    model = distembed.load(tmp_path / "m")
    assert all(model.most_similar(f"{stem}ak")[0][0].startswith(stem) for stem in STEMS)
    assert json.loads(cli("info", tmp_path / "m", "--json")[1])["options"]["lambda_"] == 0.5
    assert cli("export", tmp_path / "m", tmp_path / "out.txt")[0] == 0
    assert cli("compare", tmp_path / "m", "barak the", "Barak, the!")[1] == "1.000\n"


def test_the_penalty_and_addon_contexts_each_change_the_vectors(small, tmp_path):
    full, no_penalty, plain = (
        distembed.rce(small, tmp_path / "m", **QUICK, **options).embed(
            topical_text(150).splitlines(), "mean", normalise=False
        )
        for options in ({}, {"lambda_": 0}, {"lambda_": 0, "addon": False})
    )
    assert np.square(full).sum() < 0.9 * np.square(no_penalty).sum()
    assert not np.allclose(no_penalty, plain, atol=1e-3)


@pytest.mark.slow
def test_an_interrupted_run_resumes_to_the_same_vectors(small, tmp_path, monkeypatch, caplog):
    expected = distembed.rce(small, tmp_path / "whole", partition_size=2000, **QUICK).vectors
    steps = iter([trainer.descend] * 2)
    with monkeypatch.context() as patch:
        patch.setattr(trainer, "descend", lambda *arguments: next(steps, None)(*arguments))
        with pytest.raises(TypeError):
            distembed.rce(small, tmp_path / "cut", partition_size=2000, **QUICK)
    caplog.set_level(logging.INFO, "distembed")
    assert np.array_equal(distembed.rce(small, tmp_path / "cut", **QUICK).vectors, expected)
    assert "Resuming after epoch 2" in caplog.messages


def test_training_does_not_depend_on_partitions(small, tmp_path):
    models = [
        distembed.rce(small, tmp_path / str(n), partition_size=n, **QUICK) for n in (999, 10**6)
    ]
    np.testing.assert_allclose(models[0].vectors, models[1].vectors, atol=1e-4)


def test_every_token_of_a_very_long_line_is_trained(tmp_path):
    (tmp_path / "text").write_text(" ".join(f"w{n}" for n in range(10_113)))
    options = QUICK | {"lambda_": 0, "addon": False}
    once, more = (
        distembed.rce(tmp_path / "text", tmp_path / "m", **options | {"epochs": n}).vectors
        for n in (1, 3)
    )
    assert len(once) == 10_113
    assert (once != more).any(axis=1).all()


def test_a_chunk_that_is_damaged_during_training_stops_it(small, tmp_path, monkeypatch):
    def damage(*_):
        next(tmp_path.glob("m/contexts-*/0-*/nodes/centre/c.0")).unlink()
        return 0.0

    monkeypatch.setattr(trainer, "descend", damage)
    with pytest.raises(distembed.DamagedModelError):
        distembed.rce(small, tmp_path / "m", **QUICK)
