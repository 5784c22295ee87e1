import gc
import gzip
import json
import re
import shutil
from collections import namedtuple

import numpy as np
import pyarrow.parquet
import pytest
from dask.task_spec import DataNode
from hypothesis import given
from hypothesis import strategies as st

import distembed
from distembed.runtime import memory as budget
from distembed.runtime.memory import _LEAST_PROGRAM_BYTES, PROGRAM_BYTES, MemoryBudget, MemoryNeed

SIZES = st.integers(1, 10**10)


@given(SIZES, st.integers(1, 64), SIZES, SIZES, SIZES)
def test_an_allowance_keeps_to_the_limit(spare, threads, task, wanted, resident):
    need = MemoryNeed(task, wanted, resident)
    limit = need.least() + spare
    allowance = MemoryBudget(limit, threads).allow("stage", need)
    assert 1 <= allowance.threads <= threads
    assert allowance.task >= task
    assert allowance.held >= 0
    program = PROGRAM_BYTES if allowance.threads > 1 or allowance.held else _LEAST_PROGRAM_BYTES
    assert program + resident + allowance.threads * allowance.task + allowance.held <= limit
    with pytest.raises(distembed.InputError, match="Raise --memory"):
        MemoryBudget(need.least() - 1, threads).allow("stage", need)


def test_too_little_memory_is_refused_before_anything_is_written(cli, corpus, tmp_path):
    status, _, errors = cli("build", corpus, "-o", tmp_path / "m", "--memory", "300MB")
    assert status == 2
    assert "needs 411 MB of memory, and the budget is 300 MB" in errors
    assert not (tmp_path / "m").exists()


def test_a_later_stage_that_cannot_fit_is_refused_before_counting(corpus, tmp_path):
    with pytest.raises(distembed.InputError, match="eigenpairs stage needs .* lower --dim"):
        distembed.build(corpus, tmp_path, dim=360, memory="375MB", partition_size=10**5)
    assert not list(tmp_path.glob("cooccurrence-*"))


def test_a_vocabulary_that_cannot_fit_is_refused(corpus, tmp_path, monkeypatch):
    monkeypatch.setattr("distembed.corpus.vocabulary.BYTES_PER_WORD", 10**7)
    with pytest.raises(distembed.InputError, match="vocabulary stage .* raise --min-count"):
        distembed.build(corpus, tmp_path, memory="1GB")


@pytest.mark.slow
@pytest.mark.usefixtures("small_tiles")
def test_tiny_tasks_and_nothing_held_give_the_same_vectors(corpus, tmp_path, monkeypatch):
    options = {"dim": 6, "dedupe": True, "partition_size": 9000}
    roomy = distembed.build(corpus, tmp_path / "roomy", **options)
    monkeypatch.setattr(MemoryBudget, "allow", lambda *_: budget.Allowance(2, 90_000, 0))
    monkeypatch.setattr("distembed.corpus.counting.cooccurrence.lookup_bytes", lambda _: 0)
    monkeypatch.setattr("distembed.corpus.counting.cooccurrence.BYTES_PER_MERGED_ENTRY", 50)
    tight = distembed.build(corpus, tmp_path / "tight", **options)
    assert np.array_equal(tight.cooccurrence.compute(), roomy.cooccurrence.compute())
    assert np.array_equal(tight.vectors, roomy.vectors)
    for stage, key in (
        ("unique", "tasks"),
        ("cooccurrence", "tasks"),
        ("eigenpairs", "bytes_read"),
    ):
        assert tight.info()["stages"][stage][key] > 2 * roomy.info()["stages"][stage][key]


@pytest.mark.parametrize(
    ("groups", "limit"),
    [("0::/job/step", "job/memory.max"), ("4:memory:/x", "memory/memory.limit_in_bytes")],
)
def test_the_default_budget_respects_a_container(tmp_path, monkeypatch, groups, limit):
    for name, content in {"own": groups, "job/step/memory.max": "max", limit: "500000000"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content + "\n")
    monkeypatch.setattr(budget, "_CGROUPS", tmp_path)
    monkeypatch.setattr(budget, "_OWN_CGROUPS", tmp_path / "own")
    assert budget.default_memory() == 400_000_000


@pytest.mark.parametrize(
    ("free", "options", "message", "skipped"),
    [
        (1000, {}, "the tokens", "vocabulary"),
        (10**5, {"similarity": "stored"}, "--similarity implicit", "cooccurrence"),
    ],
)
def test_a_small_disk_is_refused_early(
    corpus, tmp_path, monkeypatch, free, options, message, skipped
):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(free))
    with pytest.raises(distembed.InputError, match=message):
        distembed.build(corpus, tmp_path, **options)
    assert not list(tmp_path.glob(f"{skipped}-*"))


def test_a_plan_of_a_small_corpus_is_exact_and_names_a_problem(cli, corpus, model):
    status, output, errors = cli("plan", corpus, "--memory", "300MB", "--json")
    plan = json.loads(output)
    assert (plan["tokens"], plan["words"]) == (model.info()["tokens"], len(model))
    assert list(plan["stages"]) == list(model.info()["stages"])
    assert (status, errors) == (2, f"Error: {plan['problem']}\n")
    assert distembed.plan(corpus, memory=plan["least_memory"])["problem"] is None


@pytest.mark.parametrize("suffix", ["txt", "gz", "parquet"])
def test_a_plan_scales_up_its_sample(text, tmp_path, monkeypatch, suffix):
    monkeypatch.setattr("distembed.corpus.reading.samples._BYTES_PER_PLACE", 60_000)
    lines = np.random.default_rng(0).choice(text.splitlines(), 60_000).tolist()
    path, content = tmp_path / f"big.{suffix}", "\n".join(lines).encode()
    path.write_bytes(gzip.compress(content, 1) if suffix == "gz" else content)
    if suffix == "parquet":
        pyarrow.parquet.write_table(pyarrow.table({"text": lines}), path, use_dictionary=False)
    assert distembed.plan(path)["tokens"] == pytest.approx(
        len(content.split()), rel=0.5 if suffix == "gz" else 0.05
    )


@pytest.mark.slow
@pytest.mark.parametrize("command", ["build", "embed"])
def test_a_record_that_the_limit_cannot_hold_is_refused_with_the_need(
    cli, model_path, tmp_path, command
):
    (tmp_path / "a.jsonl").write_text('{"text": "%s"}\n' % ("the barak of celak " * 1_500_000))
    job = command, *[model_path][: command == "embed"], tmp_path / "a.jsonl", "--workers", 1
    flags = "-o", tmp_path / "out.zarr", "--pooling", "compact"
    flags += ("--dim", 1) if command == "build" else ()
    status, _, errors = cli(*job, *flags, "--memory", "600MB")
    [need] = re.findall(r"a.jsonl has a record of over .* needs ([\d.]+) GB", errors)
    assert status == 2
    assert cli(*job, *flags, "--memory", f"{float(need) + 0.01}GB")[0] == 0


def test_no_array_waits_for_the_garbage_collector(corpus, tmp_path):
    """The command line collects seldom, so a cycle would keep every pass's state."""
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        distembed.build(corpus, tmp_path, dim=12)
        gc.collect()
        held = [own for own in gc.garbage if isinstance(own, DataNode)]
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
    assert held == []
