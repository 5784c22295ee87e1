import json

import pytest

import distembed


@pytest.fixture
def pairs(tmp_path):
    words = ["barak", "baral", "baram", "celak", "celal", "domak", "domam"]
    lines = [f"{a} {b} {int(a[:3] == b[:3])}\n" for a in words for b in words if a < b]
    (tmp_path / "pairs.txt").write_text("".join(lines))
    return tmp_path / "pairs.txt"


def test_a_sweep_ranks_trials_shares_stages_and_keeps_the_best(cli, corpus, pairs, tmp_path):
    grid = ["-g", "dim=1,6,4000", "-g", "subwords=on,off"]
    status, output, log = cli("sweep", corpus, "-o", tmp_path / "m", "-b", pairs, *grid, "--json")
    trials = json.loads(output)
    assert status == 0
    assert [trial["options"]["dim"] for trial in trials] == [6, 6, 1, 1, 4000, 4000]
    assert "--dim" in trials[-1]["error"]
    computed = [line.split(":")[0] for line in log.splitlines() if line.endswith(" s)")]
    assert [computed.count(name) for name in ("cooccurrence", "eigenpairs", "vectors")] == [1, 2, 4]
    assert distembed.evaluate(tmp_path / "m", pairs)["score"] == trials[0]["mean"]


def test_the_table_shows_coverage(cli, corpus, pairs, tmp_path):
    flags = ["-b", pairs, "-g", "context-band=0:1,0:0.01", "--dim", 3]
    assert cli("sweep", corpus, "-o", tmp_path / "m", *flags)[1].count("100% covered") == 2


@pytest.mark.parametrize("axis", ["dim=3,none", "dims=3", "dim", "workers=1,2"])
def test_a_bad_grid_is_refused_before_any_work(cli, corpus, pairs, tmp_path, axis):
    assert cli("sweep", corpus, "-o", tmp_path / "m", "-b", pairs, "-g", axis)[0] == 2
    assert not (tmp_path / "m").exists()


@pytest.mark.slow
def test_an_rce_sweep_scores_only_its_winner_on_held_out_pairs(cli, corpus, pairs, tmp_path):
    held = tmp_path / "held.tsv"
    held.write_text("barak the baral\tbaram of baran\t5\nbarak of baral\tcelak in celal\t0\n")
    flags = [
        "--method",
        "rce",
        "-g",
        "epochs=1,2",
        "-g",
        "lambda=0.8",
        "--dim",
        6,
        "--held-out",
        held,
    ]
    best, other = json.loads(
        cli("sweep", corpus, "-o", tmp_path / "m", "-b", pairs, *flags, "--json")[1]
    )
    assert best["held_out"][0]["kind"] == "sentence pairs"
    assert "held_out" not in other
    assert distembed.load(tmp_path / "m").info()["options"]["epochs"] == best["options"]["epochs"]
