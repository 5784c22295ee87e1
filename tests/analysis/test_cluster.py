import json

import numpy as np
import pyarrow.parquet
import pytest

import distembed
from distembed.sentences import output_files
from tests.corpora import STEMS


@pytest.mark.slow
@pytest.mark.usefixtures("small_tiles")
def test_words_fall_into_their_topics_on_any_workers(cli, corpus, scheduler, tmp_path):
    model = distembed.build(
        corpus, tmp_path / "m", dim=5, stop_words=["the", "of", "and", "in", "to"]
    )
    _, output, _ = cli(
        "cluster", tmp_path / "m", "--groups", 6, "-o", tmp_path / "g.parquet", "--json"
    )
    groups, table = (
        json.loads(output),
        pyarrow.parquet.read_table(tmp_path / "g.parquet").to_pydict(),
    )
    stems = {group["group"]: group["member"][:3] for group in groups}
    assert sorted(stems.values()) == STEMS
    assert table["word"] == model.words
    assert [stems[group] for group in table["group"]] == [word[:3] for word in model.words]
    assert all(
        word.startswith(stems[group["group"]]) for group in groups for word in group["words"]
    )
    assert distembed.cluster(model, groups=6, scheduler=scheduler) == groups


@pytest.mark.filterwarnings("ignore::distembed.EmptySentenceWarning")
@pytest.mark.parametrize("kind", ["npy", "zarr", "parquet"])
def test_sentence_groups_are_a_fixed_point_of_k_means(model, text, tmp_path, monkeypatch, kind):
    monkeypatch.setattr(output_files, "CHUNK_ROWS", 50)
    lines, embedded = [""] * 55 + text.splitlines()[:200], tmp_path / f"e.{kind}"
    (tmp_path / "in").write_text("\n".join(lines), encoding="utf-8")
    distembed.embed(model, tmp_path / "in", embedded, keep_text=True)
    groups = distembed.cluster(model, embedded, groups=5, output=tmp_path / "g.parquet")
    found, vectors = (
        pyarrow.parquet.read_table(tmp_path / "g.parquet")["group"].to_numpy(),
        model.embed(lines),
    )
    centres = np.array([vectors[found == group].mean(axis=0) for group in range(5)])
    nearest = np.linalg.norm(vectors[55:, None] - centres, axis=2).argmin(axis=1)
    assert found.tolist() == [-1] * 55 + nearest.tolist()
    assert [group["size"] for group in groups] == np.bincount(nearest).tolist()
    assert all(g["member"]["labels"]["text"] == lines[g["member"]["row"]] for g in groups)
    with pytest.raises(distembed.InputError, match="Lower --groups"):
        distembed.cluster(model, embedded, groups=300)


@pytest.mark.parametrize("width", [None, 512])
def test_hybrid_groups_are_labelled_by_their_topics(model, text, tmp_path, width):
    lines = [line for line in text.splitlines() if len(line) > 60][:300]
    path = tmp_path / "v.parquet"
    distembed.embed(model, texts=lines, output=path, pooling="hybrid", width=width, keep_text=True)
    groups = distembed.cluster(model, path, groups=len(STEMS))
    assert sorted(group["words"][0][:3] for group in groups) == STEMS
    for group in groups:
        [stem] = {word[:3] for word in group["words"]}
        assert stem in group["member"]["labels"]["text"]


def test_groups_are_labelled_by_words_of_their_own_rows(cli, model, model_path, tmp_path):
    records = [f"n{n},{words}" for n, words in enumerate(["barak baral", "celak celal"] * 9)]
    (tmp_path / "in.csv").write_text("\n".join(["id,text", *records]))
    distembed.embed(model, tmp_path / "in.csv", tmp_path / "v.parquet", keep_text=True)
    groups = distembed.cluster(model, tmp_path / "v.parquet", groups=2)
    assert sorted(sorted(group["words"]) for group in groups) == [
        ["barak", "baral"],
        ["celak", "celal"],
    ]
    _, output, _ = cli("cluster", model_path, tmp_path / "v.parquet", "--groups", 2)
    assert "id n0: barak baral" in output
