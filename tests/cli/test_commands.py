import json
import os
import re
import shlex
import subprocess
import sys

import dask.bag
import pytest

import distembed


def test_the_demo_and_each_command_that_it_suggests(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    status, output, log = cli("demo")
    assert status == 0
    assert "four" in next(line for line in output.splitlines() if line.startswith("three"))
    assert "cooccurrence: " in log
    suggested = [shlex.split(line)[1:] for line in output.splitlines() if " demo" in line]
    assert len(suggested) == 4
    assert [cli(*command)[0] for command in suggested] == [0] * 4
    assert "Hobart" in output.partition("news articles")[2]


def test_the_help_leads_with_the_commands_that_most_people_need(cli):
    first_panel = cli("--help")[1].partition("Start here ")[2].partition("Before a build")[0]
    names = re.findall(r"^\W (\w+)", first_panel, re.M)
    assert names == ["demo", "build", "similar", "index", "search", "embed"]


def test_json_results(cli, model, model_path):
    found = json.loads(cli("similar", model_path, "barak", "--json", "-n", 3)[1])["neighbours"]
    assert [tuple(entry.values()) for entry in found] == model.most_similar("barak", topn=3)
    assert json.loads(cli("info", model_path, "--json")[1]) == model.info()
    assert "cooccurrence" in cli("info", model_path)[1]


def test_flags_overrule_a_config_which_overrules_the_recipe(cli, corpus, tmp_path):
    (tmp_path / "stop.txt").write_text("the\n")
    config = '[build]\nrecipe = "hpca"\ndim = 9\nexponent = 0.1\nstop-words = "stop.txt"\n'
    (tmp_path / "c.toml").write_text(config)
    flags = ["--config", tmp_path / "c.toml", "--dim", 4, "--context-band", 0, 0.01, "--centre"]
    options = json.loads(cli("build", corpus, "-o", tmp_path / "m", "--json", *flags)[1])["options"]
    expected = {
        "dim": 4,
        "exponent": 0.1,
        "weight": "tf",
        "centre": True,
        "context_band": [0, 0.01],
    }
    assert {name: options[name] for name in expected} == expected
    assert "the" not in distembed.load(tmp_path / "m")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--dim 0", "--dim cannot be 0"),
        ("--dim many", "--dim"),
        ("--dims 3", "--dim"),
        ("--recipe best", "Choose from default"),
        ("--weight pmi --measure hellinger", "can be negative"),
        ("--measure euclidean", "--similarity stored"),
        ("--target-band 0.5 0.1", "LOW <= HIGH"),
        ("--subsample nan", "--subsample"),
        ("--memory lots", "4GiB"),
        ("--encoding klingon", "is unknown"),
        ("--stop-words absent.txt", "absent.txt"),
        ("absent/*.txt", "No file"),
        ("--workers 2 --scheduler tcp://127.0.0.1:1", "--workers"),
    ],
)
def test_bad_options_get_one_line_before_any_work(cli, corpus, tmp_path, flags, message):
    status, output, errors = cli("build", corpus, "-o", tmp_path / "m", *flags.split())
    assert (status, output, errors.count("\n")) == (2, "", 1)
    assert message in errors
    assert not (tmp_path / "m").exists()


def test_a_mistyped_option_names_the_nearest(corpus, tmp_path):
    with pytest.raises(distembed.InputError, match="Did you mean 'centre'"):
        distembed.build(corpus, tmp_path, center=False)


def test_a_mistyped_model_is_not_created(cli, tmp_path):
    assert cli("similar", tmp_path / "absent", "word")[0] == 2
    assert not (tmp_path / "absent").exists()


def test_words_stay_text_in_a_terminal(cli, tmp_path):
    lines = [["a", "[bold]", "\x1b[2J", ":smile:", "b", "a"]] * 9
    distembed.build(dask.bag.from_sequence(lines), tmp_path, dim=2)
    output = cli("similar", tmp_path, "a")[1]
    assert all(word in output for word in ("[bold]", "\\x1b[2j", ":smile:"))
    assert "\x1b" not in output


@pytest.mark.slow
def test_a_terminal_gets_a_bar_per_stage(corpus, tmp_path):
    pty = pytest.importorskip("pty")
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "distembed", "build", corpus, "-o", tmp_path, "--dim", "3"]
    process = subprocess.Popen(command, stderr=terminal, env=os.environ | {"TERM": "xterm"})
    os.close(terminal)
    drawn = b""
    with open(screen, "rb", buffering=0) as stream:
        try:
            while piece := stream.read(4096):
                drawn += piece
        except OSError:  # How Linux says that the other end has closed.
            pass
    assert process.wait() == 0
    assert all(text.encode() in drawn for text in ("━", "corpus", "eigenpairs"))


@pytest.mark.parametrize("size", ["0", "1e999", "1e305TB"])
def test_an_impossible_size_is_bad_input(cli, corpus, size):
    status, _, errors = cli("plan", corpus, "--memory", size)
    assert status == 2
    assert "Give a size such as 500MB" in errors
