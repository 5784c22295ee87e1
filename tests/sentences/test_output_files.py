"""Nothing old goes before the new is whole."""

import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
import zarr

import distembed
from tests.disks import with_own_disk
from tests.interrupting import stopped

ON_A_FULL_DISK = """
import sys, numpy, zarr, distembed
from tests.disks import fill
disk, model, corpus = sys.argv[1:]
def read(out):
    return zarr.open_array(out)[:] if out.endswith("zarr") else numpy.load(out)
for out in (f"{disk}/old.zarr", f"{disk}/old.npy"):
    distembed.embed(model, corpus, out, pooling="mean", keep_text=True)
    old, failures = read(out), 0
    for room in range(0, 1 << 20, 30_000):
        fill(f"{disk}/filler", room)
        try:
            distembed.embed(model, corpus, out, pooling="compact", keep_text=True)
            break
        except OSError:
            failures += 1
            assert (read(out) == old).all() and distembed.search(model, out, "barak")[0]["labels"]
    assert 3 < failures < 30 and (read(out) != old).any()
    fill(f"{disk}/filler", 1 << 30)
vectors = distembed.build(corpus, f"{disk}/m", dim=4).vectors
fill(f"{disk}/filler")
assert (distembed.slim(f"{disk}/m").vectors == vectors).all() and not distembed.verify(f"{disk}/m")
"""


@pytest.mark.slow
def test_a_full_disk_keeps_old_outputs_and_slim_frees_it(model_path, corpus, tmp_path):
    command = [*with_own_disk(tmp_path, "8m"), sys.executable, "-c", ON_A_FULL_DISK]
    run = subprocess.run([*command, tmp_path, model_path, corpus], capture_output=True, check=False)
    assert run.returncode == 0, run.stderr.decode()


def test_an_array_is_replaced_again_and_again(model, corpus, text, tmp_path):
    for pooling in ("mean", "sif", "rce"):
        distembed.embed(model, corpus, tmp_path / "out.zarr", pooling=pooling)
        assert np.array_equal(
            zarr.open_array(tmp_path / "out.zarr")[:], model.embed(text.splitlines(), pooling)
        )
        assert len(os.listdir(tmp_path / "out.zarr")) == 2
        assert distembed.search(model, tmp_path / "out.zarr", text.splitlines()[3])[0]["row"] == 3


def test_an_export_is_written_through_links_and_pipes(model, tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    model.export(tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=model.export, args=[tmp_path / "pipe"], daemon=True).start()
    assert (tmp_path / "pipe").read_bytes() == (tmp_path / "real").read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_export_is_cleaned_up(model, model_path, tmp_path, how):
    (tmp_path / "out").write_text("1 1\nold 0.5\n")
    stopped("os:replace before", how, "export", model_path, tmp_path / "out")
    assert (tmp_path / "out").read_text() == "1 1\nold 0.5\n"
    if how == signal.SIGKILL:
        model.export(tmp_path / "out")
    assert os.listdir(tmp_path) == ["out"]


def test_a_damaged_parquet_output_is_named(model, corpus, tmp_path):
    distembed.embed(model, corpus, out := tmp_path / "out.parquet")
    whole = out.read_bytes()
    for at in (len(whole) - 400, len(whole) // 2):
        out.write_bytes(whole[:at] + b"\xff" * 390 + whole[at + 390 :])
        with pytest.raises(distembed.InputError, match="out.parquet is not whole Parquet"):
            distembed.search(model, out, "barak")
