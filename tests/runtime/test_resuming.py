import logging
import re
import signal

import numpy as np
import pytest
import zarr

import distembed
from distembed.linalg import block_store
from distembed.runtime.progress import StageProgress
from distembed.sentences import output_files
from tests.interrupting import after_task, stopped


def interrupt():
    raise KeyboardInterrupt


@pytest.mark.slow
def test_a_client_stopped_in_each_stage_goes_on_to_the_same_vectors(corpus, model, tmp_path):
    stops = {
        "corpus 5": signal.SIGKILL,
        "vocabulary 3": signal.SIGKILL,
        "cooccurrence 2": signal.SIGTERM,
        "cooccurrence 1": "full",
        "weights 1": signal.SIGINT,
        "eigenpairs 70": signal.SIGKILL,
        "vectors 9": signal.SIGKILL,
        "pooling 1": signal.SIGKILL,
    }
    flags, logs = ["--dim", 12, "--partition-size", "8kB", "--workers", 2], ""
    for point, how in stops.items():
        run = stopped(point, how, "build", corpus, "-o", tmp_path, *flags)
        assert run.returncode in ([1] if how == "full" else [-how, 128 + how]), run.stderr
        assert "Traceback" not in run.stderr
        assert ("run the command again" in run.stderr) == (how == "full")
        assert (tmp_path / "lock").exists() == (how == signal.SIGKILL)
        with pytest.raises(distembed.InputError, match="has not finished"):
            distembed.load(tmp_path)
        logs += run.stderr
    assert {"eigenpairs", "vectors"} <= set(re.findall(r"(\w+):.*, resumed", logs))
    assert "Resuming the solver after step" in logs
    assert np.array_equal(distembed.build(corpus, tmp_path, dim=12).vectors, model.vectors)
    assert not (tmp_path / "scratch").exists()


@pytest.mark.slow
@pytest.mark.usefixtures("small_tiles")
@pytest.mark.parametrize(
    ("stage", "objects", "options"),
    [
        ("unique", "*/zarr.json", {"dedupe": True}),
        ("phrases", "[0-9]*/zarr.json", {"phrases": True, "phrase_threshold": 0.1}),
        ("contexts", "*/zarr.json", {"contexts": "rce"}),
        ("cooccurrence", "tiles/*/zarr.json", {}),
        ("similarity", "matrix/c.*", {"similarity": "stored"}),
        ("vectors", "vectors/c.*", {}),
    ],
)
def test_output_that_exists_is_not_written_again(
    corpus, tmp_path, monkeypatch, stage, objects, options
):
    options |= {"dim": 4, "partition_size": 20_000, "subwords": False, "tolerance": 0.01}
    whole = distembed.build(corpus, tmp_path / "whole", workers=2, **options)

    def written():
        paths = tmp_path.glob(f"m/{stage}-*/{objects}")
        return {(path, path.stat().st_ino, path.stat().st_mtime_ns) for path in paths}

    def tick(_):
        if len(written()) > 1:
            interrupt()

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(StageProgress, "tick", tick)
        distembed.build(corpus, tmp_path / "m", workers=1, **options)
    before = written()
    resumed = distembed.build(corpus, tmp_path / "m", workers=3, **options)
    assert before < written()
    assert np.array_equal(resumed.vectors, whole.vectors)


@pytest.mark.slow
@pytest.mark.parametrize("solver", ["lanczos", "randomized"])
@pytest.mark.parametrize("damaged", [False, True])
def test_the_solver_goes_on_from_its_checkpoint(
    corpus, tmp_path, monkeypatch, caplog, solver, damaged
):
    options = {"dim": 12, "solver": solver, "tolerance": 1e-3}
    whole = distembed.build(corpus, tmp_path / "whole", **options)
    monkeypatch.setattr(block_store, "CHECKPOINT_SECONDS", 0)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        after_task(patch.setattr, "eigenpairs", 45, interrupt)
        distembed.build(corpus, tmp_path / "m", **options)
    if damaged:
        for chunk in tmp_path.glob("m/scratch/eigenpairs-*/blocks/*/0/c.0.0"):
            chunk.write_bytes(chunk.read_bytes()[1:])
    caplog.clear()
    with caplog.at_level(logging.INFO, "distembed"):
        resumed = distembed.build(corpus, tmp_path / "m", **options)
    assert ("Resuming the solver" in caplog.text) != damaged
    assert np.array_equal(resumed.vectors, whole.vectors)


@pytest.mark.parametrize("kind", ["npy", "zarr"])
@pytest.mark.parametrize("changed", [False, True])
def test_embed_goes_on_unless_its_input_changed(
    model, text, tmp_path, monkeypatch, caplog, kind, changed
):
    monkeypatch.setattr(output_files, "CHUNK_ROWS", 7)
    lines, source, output = text.splitlines()[:200], tmp_path / "in.txt", tmp_path / f"out.{kind}"
    source.write_text("\n".join(lines), encoding="utf-8")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        after_task(patch.setattr, "embed", 21, interrupt)
        distembed.embed(model, source, output)
    with pytest.raises(distembed.InputError, match="holds no sentence vectors"):
        distembed.search(model, output, lines[0])
    if changed:
        source.write_text("\n".join(lines := lines[150:]), encoding="utf-8")
    with caplog.at_level(logging.INFO, "distembed"):
        distembed.embed(model, source, output)
    assert (", resumed" in caplog.text) != changed
    found = np.load(output) if kind == "npy" else zarr.open_array(output, mode="r")[:]
    assert np.array_equal(found, model.embed(lines))
    assert sorted(tmp_path.iterdir()) == [source, output]
