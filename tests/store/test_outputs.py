"""No output replaces an input or a file of another kind, and none is read as a corpus."""

import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import distembed

OUTPUTS = {
    "v.txt": "export m {}",
    "v.txt.gz": "export m {}",
    "glove.txt": "export m {} --format glove",
    "v.bin": "export m {}",
    "ft.bin": "export m {}",
    "v.kv": "export m {}",
    "v.csv": "export m {}",
    "v.tsv": "export m {}",
    "v.npy": "export m {}",
    "v.safetensors": "export m {}",
    "v.parquet": "export m {}",
    "projector": "export m {} --format projector",
    "model2vec": "export m {}",
    "synonyms.txt": "thesaurus m -o {} --threshold 0.3",
    "synonyms.csv": "thesaurus m -o {} --threshold 0.3",
    "e.npy": "embed m queries.txt -o {} --keep-text",
    "e.parquet": "embed m queries.txt -o {} --keep-text",
    "e.zarr": "embed m queries.txt -o {} --keep-text",
    "run.trec": "search m embedded.npy --queries queries.txt -o {}",
    "run.jsonl": "search m embedded.npy --queries queries.txt -o {}",
    "groups.parquet": "cluster m --groups 3 -o {}",
    "report.html": "report m -o {}",
}


@pytest.fixture(autouse=True)
def folder(model_path, text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(model_path, "m")
    Path("queries.txt").write_text("\n".join(text.splitlines()[:20]), encoding="utf-8")
    distembed.embed("m", "queries.txt", "embedded.npy")


@pytest.mark.mostly_slow
@pytest.mark.parametrize("name", OUTPUTS)
def test_an_output_replaces_its_own_kind_and_nothing_else(cli, text, name):
    command = OUTPUTS[name].format(name).split()
    precious = Path(name)
    if name in ("projector", "model2vec", "e.zarr"):
        precious.mkdir()
        precious /= "config.json" if name == "model2vec" else "metadata.tsv"
    precious.write_text(text, encoding="utf-8")
    status, _, errors = cli(*command)
    assert (status, precious.read_text(encoding="utf-8")) == (2, text)
    assert "holds something else" in errors
    precious.unlink()
    assert [cli(*command)[0] for _ in range(2)] == [0, 0]


@pytest.mark.parametrize("command", ["export m {}", "embed m queries.txt -o {}"])
def test_a_users_own_array_or_table_is_kept(cli, command):
    np.save("mine.npy", np.arange(24, dtype=np.float32).reshape(2, 12))
    pd.DataFrame({"text": ["a b"], "vector": [[1.0]]}).to_parquet("mine.parquet")
    assert [cli(*command.format(name).split())[0] for name in ("mine.npy", "mine.parquet")] == [
        2,
        2,
    ]
    assert cli("export", "m", "embedded.npy")[0] == 2


def test_a_lone_array_of_version_0_2_is_replaced():
    np.save("old.npy", np.load("embedded.npy"))
    assert distembed.embed("m", "queries.txt", "old.npy")["rows"] == 20


def test_no_output_replaces_an_input_of_its_own_kind(cli):
    assert cli("thesaurus", "m", "-o", "never.txt", "--threshold", 0.3)[0] == 0
    os.link("never.txt", "link.txt")
    distembed.embed("m", "queries.txt", "e.parquet", keep_text=True)
    shutil.copytree("m", "teacher")
    for command in (
        "thesaurus m -o never.txt --deny never.txt",
        "thesaurus m -o link.txt --allow never.txt",
        "embed m e.parquet -o e.parquet",
        "guide m -o teacher --teacher teacher",
    ):
        status, _, errors = cli(*command.split())
        assert status == 2, command
        assert "among the inputs" in errors
    with pytest.raises(distembed.InputError, match="among the inputs"):
        distembed.guide("m", "teacher", teacher=distembed.load("teacher"))


def test_a_monitor_file_replaces_no_corpus():
    before = Path("queries.txt").read_bytes()
    Path("c.toml").write_text(
        'corpus = "queries.txt"\noutput = "models"\n[monitor]\nsummary = "queries.txt"\n'
    )
    with pytest.raises(distembed.InputError, match="holds something else"):
        distembed.rebuild("c.toml")
    assert Path("queries.txt").read_bytes() == before


@pytest.mark.slow
@pytest.mark.parametrize("partition_size", ["4MB", "8kB"])
def test_outputs_in_the_corpus_folder_are_left_out(cli, corpus, model, partition_size):
    os.mkdir("texts")
    shutil.copy(corpus, "texts")
    for name, command in OUTPUTS.items():
        assert cli(*command.format(f"texts/{name}").split())[0] == 0
    built = distembed.build("texts", dim=12, partition_size=partition_size)
    assert np.array_equal(built.vectors, model.vectors)
    assert built.info()["corpus"]["skipped"].keys() == {"outputs of distembed"}
    assert [kind["files"] for kind in distembed.inspect("texts")] == [1]
    assert distembed.plan("texts")["tokens"] == pytest.approx(model.info()["tokens"], rel=0.01)


def test_a_table_of_sentences_is_read_where_it_is_named_alone():
    distembed.embed("m", "queries.txt", "e.parquet", keep_text=True)
    assert np.array_equal(distembed.embed("m", "e.parquet"), np.load("embedded.npy"))


def test_a_folder_with_the_name_of_a_side_file_is_read(text):
    for name in ("site/node.js/a.txt", "site/index.html"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text, encoding="utf-8")
    assert sum(kind["files"] for kind in distembed.inspect("site")) == 2
