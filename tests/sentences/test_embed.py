import csv
import gzip
import json

import numpy as np
import pyarrow.parquet
import pytest
import zarr

import distembed
from distembed.sentences import output_files

pytestmark = pytest.mark.filterwarnings("ignore::distembed.EmptySentenceWarning")
READERS = {
    "npy": np.load,
    "zarr": lambda path: zarr.open_array(path, mode="r")[:],
    "parquet": lambda path: np.array(pyarrow.parquet.read_table(path)["vector"].to_pylist()),
}


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(output_files, "CHUNK_ROWS", 7)


@pytest.fixture
def lines(text):
    return ["", *text.splitlines()[:40], "zzzz", "", "=barak\u2028the"]


@pytest.fixture
def file(lines, tmp_path):
    (tmp_path / "in.txt").write_bytes("\r\n".join(lines).encode())
    return tmp_path / "in.txt"


@pytest.mark.parametrize("size", [50, 10**6])
@pytest.mark.parametrize("kind", READERS)
def test_row_i_is_input_i(model, lines, file, tmp_path, kind, size):
    (tmp_path / "in.gz").write_bytes(gzip.compress(file.read_bytes() + b"\n"))
    with pytest.warns(distembed.EmptySentenceWarning, match="6 of 88"):
        distembed.embed(
            model,
            [file, tmp_path / "in.gz"],
            tmp_path / f"o.{kind}",
            pooling="rce",
            partition_size=size,
        )
    assert np.array_equal(READERS[kind](tmp_path / f"o.{kind}"), model.embed(lines * 2, "rce"))
    assert {path.name for path in tmp_path.iterdir()} == {"in.txt", "in.gz", f"o.{kind}"}


@pytest.mark.parametrize("source", ["in.jsonl", "in.csv", "in.tsv", "in.parquet"])
def test_ids_are_carried_along(model, lines, tmp_path, source):
    records = [
        {"key": 100 - n, "text": line.replace(" ", ',\n"', 1) or None}
        for n, line in enumerate(lines)
    ]
    path = tmp_path / source
    if source == "in.jsonl":
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
    elif source == "in.parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(records), path)
    else:
        with path.open("w", newline="", encoding="utf-8") as out:
            writer = csv.DictWriter(
                out, ["key", "text"], delimiter="," if "csv" in source else "\t"
            )
            writer.writeheader()
            writer.writerows(records)
    distembed.embed(model, path, tmp_path / "o.parquet", id_field="key", partition_size=300)
    keys = pyarrow.parquet.read_table(tmp_path / "o.parquet")["key"].to_pylist()
    assert keys == [(str if source.endswith("sv") else int)(record["key"]) for record in records]
    assert np.array_equal(READERS["parquet"](tmp_path / "o.parquet"), model.embed(lines))


@pytest.mark.mostly_slow
@pytest.mark.parametrize("kind", READERS)
def test_search_pools_the_query_as_the_rows_were(
    cli, model, model_path, lines, file, tmp_path, kind
):
    out = tmp_path / f"o.{kind}"
    assert (
        cli("embed", model_path, file, "-o", out, "--keep-text", "--pooling", "rce", "--depth", 2)[
            0
        ]
        == 0
    )
    found = json.loads(cli("search", model_path, out, lines[30], "--json", "-n", 99)[1])
    cosines = model.embed(lines, "rce", depth=2) @ model.embed(lines[30], "rce", depth=2)
    assert len(found) == 41
    assert [match["cosine"] for match in found] == pytest.approx(
        sorted(cosines[cosines != 0])[::-1], abs=1e-6
    )
    assert all(match["labels"] == {"text": lines[match["row"]]} for match in found)
    assert (
        cli(
            "fit-sif",
            distembed.build(file, tmp_path / "m", dim=3, min_count=1).info()["location"],
            file,
        )[0]
        == 0
    )
    assert "another model" in cli("search", tmp_path / "m", out, "barak")[2]


def test_a_second_run_replaces_the_first(model, file, tmp_path):
    distembed.embed(model, [file], tmp_path / "o.zarr", keep_text=True)
    file.write_text("barak")
    distembed.embed(model, file, tmp_path / "o.zarr")
    assert READERS["zarr"](tmp_path / "o.zarr").shape == (1, 1024)
    assert not (tmp_path / "o.zarr.rows.parquet").exists()


@pytest.mark.parametrize("name", ["copy.zarr", "o.txt"])
def test_an_unsuitable_output_is_refused(model, model_copy, file, tmp_path, name):
    with pytest.raises(distembed.InputError, match=name):
        distembed.embed(model, file, tmp_path / name)
    assert np.array_equal(distembed.load(model_copy).vectors, model.vectors)
