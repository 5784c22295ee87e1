"""A stage whose output changes needs a new revision, or old models would be reused for new ones.

After raising one, record the outputs again: python -m tests.runtime.test_revisions
"""

import json
import tempfile
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np

import distembed
from distembed.runtime.runner import Runner
from distembed.store.arrays import read_array
from distembed.store.location import Location
from tests.corpora import topical_text

RECORDED = Path(__file__).with_name("revisions.json")
EXACT = {"dim": 4, "tolerance": 1e-6}
JOBS = {
    "default": (distembed.build, EXACT),
    "stored": (
        distembed.build,
        EXACT | {"recipe": "hpca", "similarity": "stored", "phrases": True},
    ),
    "add-on": (distembed.build, EXACT | {"contexts": "rce", "subwords": False}),
    "rce": (distembed.rce, {"dim": 4, "epochs": 1}),
    "rce on counts": (distembed.rce, {"dim": 4}),
}


def summary(stage):
    """Reduce a stage to a number for its exact arrays and one for its floats, which may round."""
    exact, floats = 0, []
    for name in stage.inventory():
        if name.endswith(("/c.0", "/c.0.0")) and "/residuals/" not in name:
            values = read_array(Location(f"{stage.root}/{name}").parent).ravel()
            if values.dtype.kind == "f":
                weights = np.random.default_rng(0).random(len(values)) ** 9
                floats.append(np.abs(values) @ weights / weights.sum())
            else:
                exact = zlib.crc32(repr(values.tolist()).encode(), exact)
    return exact, float(np.sum(np.log(floats)))


def outputs(folder, setattr):
    """Return each stage's revision with those of the stages before it, and its summary."""
    found, make = {}, Runner._stage

    def noting(runner, stage, *arguments):
        revisions.append(stage.revision)
        stored = make(runner, stage, *arguments)
        found[f"{job} {stage.name}"] = [" ".join(map(str, revisions)), *summary(stored)]
        return stored

    setattr(Runner, "_stage", noting)
    (folder / "text").write_text(topical_text(500), encoding="utf-8")
    for job, (method, options) in JOBS.items():
        revisions = []
        method(folder / "text", folder / job, workers=1, **options)
    return found


def test_no_output_changes_without_its_revision(tmp_path, monkeypatch):
    recorded, found = json.loads(RECORDED.read_text()), outputs(tmp_path, monkeypatch.setattr)
    assert {name: own[0] for name, own in found.items()} == {
        n: own[0] for n, own in recorded.items()
    }
    for name, (_, exact, floats) in found.items():
        assert exact == recorded[name][1], f"Raise the revision of {name}"
        assert abs(floats - recorded[name][2]) < 2e-3, f"Raise the revision of {name}"


def test_a_new_revision_is_not_served_the_old_output(corpus, model_copy, monkeypatch):
    from distembed.words import build as method

    before, stage = distembed.load(model_copy).internal.stages, method.weights_stage
    monkeypatch.setattr(method, "weights_stage", lambda own: replace(stage(own), revision=99))
    after = distembed.build(corpus, model_copy, dim=12).internal.stages
    same = [name for name in before if before[name].folder == after[name].folder]
    assert same == ["corpus", "vocabulary", "cooccurrence"]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        rows = outputs(Path(temporary), setattr).items()
    RECORDED.write_text(
        "{\n" + ",\n".join(f' "{n}": {json.dumps(own)}' for n, own in rows) + "\n}\n"
    )
