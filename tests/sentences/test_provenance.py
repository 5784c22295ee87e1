"""An output of `embed` says what made it, and `search` and `cluster` check that."""

import json
import os
import shutil

import numpy as np
import pyarrow.parquet
import pytest

import distembed
from distembed.sentences import embedded_files
from distembed.store.location import Location

KINDS = ["npy", "zarr", "parquet"]


@pytest.fixture
def lines(text):
    return [line for line in text.splitlines() if len(line) > 60][:30]


def assert_refused(model, path, cause):
    with pytest.raises(distembed.InputError, match=cause):
        distembed.search(model, path, "barak")
    with pytest.raises(distembed.InputError, match=cause):
        distembed.cluster(model, path, groups=2)


def test_a_lone_npy_keeps_its_record_when_it_is_copied(model, corpus, lines, tmp_path):
    distembed.embed(model, texts=lines, output=tmp_path / "v.npy", pooling="rce", keep_text=True)
    copy = shutil.copy(tmp_path / "v.npy", tmp_path / "copy.npy")
    for mode in (None, "r"):
        assert np.array_equal(np.load(copy, mmap_mode=mode), model.embed(lines, "rce"))
    for same in (model, distembed.slim(model, tmp_path / "slim"), model.save(tmp_path / "saved")):
        best = distembed.search(same, copy, lines[4])[0]
        assert best == {"row": 4, "cosine": pytest.approx(1), "labels": {}}
    assert_refused(distembed.build(corpus, dim=12, window=2), copy, "another model")


def test_two_models_with_one_fingerprint_are_told_apart(text, lines, tmp_path):
    corpus = tmp_path / "corpus.txt"
    models = []
    for content in (text, text.replace("barak", "celak")):
        corpus.write_text(content, "utf-8")
        os.utime(corpus, (1e9, 1e9))
        models.append(distembed.build(corpus, dim=4))
    distembed.embed(models[0], texts=lines, output=tmp_path / "v.parquet")
    assert_refused(models[1], tmp_path / "v.parquet", "another model")


def test_an_aligned_release_searches_an_earlier_ones_vectors(text, lines, tmp_path):
    (tmp_path / "corpus.txt").write_text(text, "utf-8")
    config = tmp_path / "rebuild.toml"
    config.write_text('corpus = ["corpus.txt"]\noutput = "releases"\n[build]\ndim = 12\n')
    distembed.rebuild(config)
    distembed.embed(tmp_path / "releases", texts=lines, output=tmp_path / "v.npy")
    (tmp_path / "corpus.txt").write_text("\n".join([text, *lines]), "utf-8")
    assert distembed.rebuild(config)["release"]["aligned_with"] == 1
    assert distembed.search(tmp_path / "releases", tmp_path / "v.npy", lines[4])[0]["row"] == 4


@pytest.mark.parametrize("kind", KINDS)
def test_options_that_contradict_the_record_are_refused(model, lines, tmp_path, kind):
    path = tmp_path / f"v.{kind}"
    distembed.embed(model, texts=lines, output=path, pooling="hybrid", order=0.5)
    agreeing = {"pooling": "hybrid", "order": 0.5, "width": 1024}
    assert distembed.search(model, path, lines[4], **agreeing)[0]["row"] == 4
    for name, value in {"pooling": "compact", "order": 0, "width": 64, "depth": 2}.items():
        with pytest.raises(distembed.InputError, match=f"not made with this --{name}"):
            distembed.search(model, path, lines[4], **{name: value})


@pytest.mark.parametrize("kind", ["npy", "zarr"])
def test_another_arrays_labels_are_refused(model, lines, tmp_path, kind):
    for name, texts in (("a", lines), ("b", [line.upper() for line in lines])):
        distembed.embed(model, texts=texts, output=tmp_path / f"{name}.{kind}", keep_text=True)
    os.replace(tmp_path / f"b.{kind}.rows.parquet", tmp_path / f"a.{kind}.rows.parquet")
    assert_refused(model, tmp_path / f"a.{kind}", "another array")


def test_an_overwritten_npy_does_not_pass_with_the_old_labels(model, lines, tmp_path):
    path = tmp_path / "v.npy"
    distembed.embed(model, texts=lines, output=path, keep_text=True)
    np.save(path, np.load(path)[::-1])
    assert_refused(model, path, "another array")


def test_a_run_is_refused_if_its_ids_were_left_behind(cli, model, model_path, tmp_path):
    (tmp_path / "in.csv").write_text("id,text\nd1,barak\n")
    distembed.embed(model, tmp_path / "in.csv", tmp_path / "v.npy", id_field="id")
    moved = (tmp_path / "v.npy").rename(tmp_path / "moved.npy")
    _, _, errors = cli("search", model_path, moved, "--queries", tmp_path / "in.csv")
    assert "are missing from" in errors


def test_a_npy_from_before_it_held_a_record_opens(model, lines, tmp_path):
    path = tmp_path / "v.npy"
    np.save(path, model.embed(lines, "hybrid"))
    assert distembed.search(model, path, lines[4], pooling="hybrid")[0]["row"] == 4
    assert len(distembed.cluster(model, path, groups=2)) == 2
    assert not embedded_files.is_embedded(Location.of(path))

    record = {"model": model.internal.stages["pooling"].folder, "pooling": "hybrid"}
    labels = pyarrow.table({"text": lines}, metadata={"sentences": json.dumps(record)})
    pyarrow.parquet.write_table(labels, f"{path}.rows.parquet")
    assert distembed.search(model, path, lines[4])[0]["labels"] == {"text": lines[4]}
    assert embedded_files.is_embedded(Location.of(path))

    np.save(path, model.embed(lines[1:], "hybrid"))
    assert_refused(model, path, "another array")


def test_outputs_are_told_from_other_files(model, lines, tmp_path):
    for kind in KINDS:
        distembed.embed(model, texts=lines, output=tmp_path / f"v.{kind}", keep_text=True)
    outputs = set(os.listdir(tmp_path))
    for kind in KINDS:
        (tmp_path / f"text.{kind}").write_text("barak")
        (tmp_path / f"folder.{kind}").mkdir()
    (tmp_path / "empty.npy").touch()
    model.save(tmp_path / "model.zarr")
    model.export(tmp_path / "words.npy")
    model.export(tmp_path / "words.parquet")
    distembed.cluster(model, groups=2, output=tmp_path / "groups.parquet")
    names = [*os.listdir(tmp_path), "missing.npy", "text.npy/below.npy"]
    assert {n for n in names if embedded_files.is_embedded(Location.of(tmp_path / n))} == outputs
