import json

import duckdb
import faiss
import ir_measures
import numpy as np
import pytest

import distembed
from distembed.corpus.lists.named_texts import read_named_texts
from distembed.sentences import output_files
from distembed.store.location import Location

QUERIES = {"q1": "barak barel", "q2": "hépak, the domak"}


@pytest.fixture
def lines(text):
    return [line for line in text.splitlines()[:90] if len(line) > 40]


@pytest.fixture
def embedded(model, lines, tmp_path, monkeypatch):
    monkeypatch.setattr(output_files, "CHUNK_ROWS", 7)
    records = (json.dumps({"key": f"d{n}", "text": line}) for n, line in enumerate(lines))
    (tmp_path / "in.jsonl").write_text("\n".join(records))
    for name in ("o.parquet", "o.npy"):
        distembed.embed(
            model, tmp_path / "in.jsonl", tmp_path / name, pooling="hybrid", id_field="key"
        )
    return tmp_path / "o.parquet"


def test_hits_are_those_of_faiss_and_duckdb(model, embedded):
    found = distembed.search(model, embedded, queries=QUERIES, topn=9)
    vectors, index = model.embed(QUERIES.values(), "hybrid"), faiss.IndexFlatIP(1024)
    index.add(np.load(embedded.with_suffix(".npy")))
    for hits, rows, vector in zip(
        found.values(), index.search(vectors, 9)[1], vectors, strict=True
    ):
        assert [hit["row"] for hit in hits] == rows.tolist()
        sql = "SELECT key FROM read_parquet(?) ORDER BY list_dot_product(vector, ?) DESC LIMIT 9"
        keys = duckdb.execute(sql, [str(embedded), vector.tolist()]).fetchall()
        assert [(hit["labels"]["key"],) for hit in hits] == keys


def test_runs_carry_the_users_ids(cli, model, model_path, embedded, tmp_path):
    (tmp_path / "q.tsv").write_text("".join(f"{n}\t{q}\n" for n, q in QUERIES.items()), "utf-8")
    command = "search", model_path, embedded, "--queries", tmp_path / "q.tsv", "-n", 3
    assert (
        cli(*command, "-o", tmp_path / "run.txt")[0]
        == cli(*command, "-o", tmp_path / "r.jsonl")[0]
        == 0
    )
    found = distembed.search(model, embedded, queries=QUERIES, topn=3)
    run = [
        (hit.query_id, hit.doc_id) for hit in ir_measures.read_trec_run(str(tmp_path / "run.txt"))
    ]
    assert run == [(name, hit["labels"]["key"]) for name, hits in found.items() for hit in hits]
    assert cli(*command)[1] == (tmp_path / "run.txt").read_text()
    lines = map(json.loads, (tmp_path / "r.jsonl").read_text().splitlines())
    assert {line["query"]: line["hits"] for line in lines} == found
    assert "among the inputs" in cli(*command, "-o", tmp_path / "q.tsv")[2]


def test_an_empty_query_among_others_finds_nothing(model, embedded):
    with pytest.warns(distembed.EmptySentenceWarning, match="1 of 2"):
        found = distembed.search(model, embedded, queries=["?", "barak"], topn=2)
    assert [*map(len, found.values())] == [0, 2]


@pytest.mark.parametrize(
    "content",
    [
        "1\ta, b\n2\tc\n",
        "a, b\nc",
        '\ufeffQuery;ID\r\n"a, b";1\r\n;\r\nc;2\r\n',
        'Topics\nid,text\n1,"a, b"\n2,c',
        '{"_id": "1", "title": "a,", "text": "b"}\n\n{"id": 2, "query": "c"}',
        "<top>\n<num> Number: 1\n<title> a, b\n<desc> no\n</top>"
        "<top><num>2</num><title>c</title></top>",
        "<DOC>\n<DOCNO> 1 </DOCNO>\n<HL>a,</HL><TEXT>b</TEXT></DOC>\n<DOC><DOCNO>2</DOCNO>c</DOC>",
    ],
)
def test_layouts_of_queries_and_documents(tmp_path, content):
    (tmp_path / "f").write_bytes(content.encode())
    assert read_named_texts(Location.of(tmp_path / "f")) == {"1": "a, b", "2": "c"}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("1\ta\n1\tb", "twice"),
        ("1\ta\nb", "Line 2"),
        ('{"id": 1}', "no field"),
        ("id,text\n1,a,b", "Line 2"),
        ("", "no text"),
    ],
)
def test_bad_queries_name_the_cause(tmp_path, content, cause):
    (tmp_path / "f").write_text(content)
    with pytest.raises(distembed.InputError, match=cause):
        read_named_texts(Location.of(tmp_path / "f"))
