"""What is reused is what would be computed, and a model outlives its manifest."""

import json
import os
import shutil

import google_crc32c
import numpy as np
import pytest
import zarr

import distembed
from distembed.store.location import Location
from distembed.store.metadata import read_attributes, write_group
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


def annotate(folder):
    """Add an attribute to every group and array below, as a user of zarr would."""
    documents = list(folder.rglob("zarr.json"))
    assert documents
    for path in documents:
        zarr.open(path.parent, mode="r+").attrs["note"] = "mine"


def test_a_users_attributes_are_no_damage(corpus, model, model_copy, tmp_path):
    embedded = tmp_path / "sentences.zarr"
    distembed.embed(model_copy, corpus, embedded)
    matches = distembed.search(model_copy, embedded, "barak", topn=3)
    annotate(tmp_path)
    assert distembed.verify(model_copy) == []
    assert distembed.load(model_copy).info()["stages"] == model.info()["stages"]
    assert distembed.search(model_copy, embedded, "barak", topn=3) == matches

    distembed.slim(model_copy, tmp_path / "slim")
    assert distembed.verify(tmp_path / "slim") == []
    assert np.array_equal(distembed.build(corpus, model_copy, dim=12).vectors, model.vectors)
    [stage] = model_copy.glob("vectors-*")
    assert zarr.open_group(stage, mode="r").attrs["note"] == "mine"  # So it was not made again.


def write_without_list(place, attributes):
    """Write a group as version 0.2 did, which did not say what its checksum covers."""
    checksum = google_crc32c.value(json.dumps(attributes, sort_keys=True).encode())
    document = {"zarr_format": 3, "node_type": "group"}
    document["attributes"] = attributes | {"crc32c": checksum}
    (place / "zarr.json").write(json.dumps(document).encode())


@pytest.mark.parametrize("write", [write_group, write_without_list])
@pytest.mark.parametrize("name", ["note", "distembed"])
@pytest.mark.parametrize("first", [False, True])
def test_damage_is_found_beside_a_users_attribute(tmp_path, write, name, first):
    place = Location.of(tmp_path)
    record = {"words": 7, "loss": float("inf"), "summary": "día"}
    write(place, record)
    attributes = zarr.open_group(tmp_path, mode="r+").attrs
    if first:
        attributes.put({name: "mine", **attributes})
    else:
        attributes[name] = "mine"
    assert read_attributes(place) == record

    path = tmp_path / "zarr.json"
    whole = path.read_text()
    for old, new in [('"words": 7', '"words": 8'), ('"words": 7,', ""), ('"words":', '"worts":')]:
        path.write_text(whole.replace(old, new))
        assert read_attributes(place) is None


@pytest.mark.parametrize("name", ["crc32c", "crc32c_covers", "distembed_format"])
def test_a_group_does_not_pass_for_an_older_one_by_losing_an_attribute(tmp_path, name):
    write_group(Location.of(tmp_path), {"words": 7})
    del zarr.open_group(tmp_path, mode="r+").attrs[name]
    assert read_attributes(Location.of(tmp_path)) is None


def test_a_users_attribute_may_be_sorted_among_ours(tmp_path):
    place = Location.of(tmp_path)
    write_group(place, {"words": 7, "chunks": 2})
    document = json.loads((tmp_path / "zarr.json").read_text())
    document["attributes"]["note"] = "mine"
    (tmp_path / "zarr.json").write_text(json.dumps(document, sort_keys=True))
    assert read_attributes(place) == {"words": 7, "chunks": 2}
