"""What is reused is what would be computed, and a model outlives its manifest."""

import json
import os
import shutil

import numpy as np
import pytest

import distembed
from tests.interrupting import after_task


@pytest.mark.parametrize(
    ("pattern", "old", "new"),
    [
        ("vectors-*/vectors", "float32", "int32"),
        ("weights-*/mean_row", "float32", "int32"),
        ("vocabulary-*", '"tokens": ', '"tokens": 1'),
    ],
)
def test_valid_but_wrong_metadata_is_found_and_repaired(
    corpus, model, model_copy, pattern, old, new
):
    [path] = model_copy.glob(f"{pattern}/zarr.json")
    path.write_text(path.read_text().replace(old, new))
    assert distembed.verify(model_copy) == [str(path.relative_to(model_copy))]
    assert np.array_equal(distembed.build(corpus, model_copy, dim=12).vectors, model.vectors)
    assert distembed.verify(model_copy) == []


@pytest.mark.parametrize("spare", [True, False])
@pytest.mark.parametrize(
    "harm",
    [
        os.remove,
        lambda path: path.write_bytes(b""),
        lambda path: path.write_text(path.read_text().replace('"format"', '"fosmat"')),
    ],
    ids=["missing", "empty", "flipped"],
)
def test_a_lost_manifest_is_repaired_by_the_same_command(corpus, model, model_copy, harm, spare):
    harm(model_copy / "zarr.json")
    if spare:
        assert distembed.verify(model_copy) == ["zarr.json"]
        assert np.array_equal(distembed.load(model_copy).vectors, model.vectors)
    else:
        shutil.rmtree(model_copy / "spare", ignore_errors=True)
        with pytest.raises(distembed.DamagedModelError, match="zarr.json is missing or damaged"):
            distembed.load(model_copy)
    assert np.array_equal(distembed.build(corpus, model_copy, dim=12).vectors, model.vectors)
    assert distembed.verify(model_copy) == []


@pytest.mark.parametrize("name", ["c.0", "zarr.json"])
def test_an_object_that_is_lost_while_its_stage_runs_is_made_again(
    corpus, model, tmp_path, monkeypatch, name
):
    with monkeypatch.context() as patch:
        last = model.info()["stages"]["cooccurrence"]["tasks"]
        after_task(
            patch.setattr,
            "cooccurrence",
            last,
            lambda: next(tmp_path.glob(f"co*/tiles/*/data/{name}")).unlink(),
        )
        with pytest.raises(distembed.DamagedModelError):
            distembed.build(corpus, tmp_path, dim=12)
    assert np.array_equal(distembed.build(corpus, tmp_path, dim=12).vectors, model.vectors)


def test_the_manifest_is_synced_after_all_that_it_names(corpus, tmp_path, monkeypatch):
    synced, fsync = [], os.fsync
    monkeypatch.setattr(os, "fsync", lambda fd: synced.append(os.fstat(fd).st_ino) or fsync(fd))
    distembed.build(corpus, tmp_path, dim=3)
    last = {inode: at for at, inode in enumerate(synced)}
    stages = json.loads((tmp_path / "zarr.json").read_text())["attributes"]["distembed"]["stages"]
    named = [
        path for top in [*stages.values(), "tokens/*"] for path in tmp_path.glob(f"{top}/**/*")
    ]
    manifest = last[(tmp_path / "zarr.json").stat().st_ino]
    assert max(last[path.stat().st_ino] for path in named) < manifest < last[tmp_path.stat().st_ino]
