"""A run that `search` writes scores in ir-measures what `evaluate` prints."""

import json

import ir_measures
import numpy as np
import pyarrow.parquet
import pytest

import distembed
from distembed.sentences import output_files

MEASURES = [*map(ir_measures.parse_measure, ["nDCG@10", "RR@10", "AP@100", "R@100"])]


def scores_of(run, grades):
    found = ir_measures.calc_aggregate(MEASURES, grades, ir_measures.read_trec_run(str(run)))
    return {str(measure): value for measure, value in found.items()}


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def with_titles(texts):
    halves = {name: text.partition(" ") for name, text in texts.items()}
    return json_lines({"_id": n, "title": half[0], "text": half[2]} for n, half in halves.items())


# Each has a file's name, whether it holds ids, and a function from texts by id to its content.
LAYOUTS = {
    "lines": ("txt", False, lambda texts: "\n".join(texts.values())),
    "smart": ("all", True, lambda t: "".join(f".I {n}\n.W\n{text}\n" for n, text in t.items())),
    "beir": ("jsonl", True, with_titles),
    "json": ("jsonl", True, lambda t: json_lines({"id": int(n), "text": t[n]} for n in t)),
    "bare json": ("jsonl", False, lambda t: "\n" + json_lines({"text": t[n]} for n in t)),
    "table": ("csv", True, lambda t: "DocID,text\n" + "".join(f'{n},"{t[n]}"\n' for n in t)),
    "bare table": ("csv", False, lambda t: "text\n" + "".join(f'"{t[n]}"\n' for n in t)),
    "tabs": ("tsv", True, lambda texts: "".join(f"{n}\t{text}\n" for n, text in texts.items())),
}


@pytest.fixture
def lines(text):
    return [line for line in text.splitlines() if len(line) > 60][:40]


@pytest.mark.mostly_slow
@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_run_scores_as_evaluate_does(cli, model, lines, tmp_path, monkeypatch, layout):
    monkeypatch.setattr(output_files, "CHUNK_ROWS", 17)
    suffix, has_ids, content = LAYOUTS[layout]
    step = 3 if has_ids else 1
    # Each text stands four times, so that most scores tie.
    documents = {str(step * number): line for number, line in enumerate(lines * 4, 1)}
    queries = dict(list(documents.items())[:12])
    generator = np.random.default_rng(0)
    grades = {
        query: {name: int(generator.integers(3)) for name in documents if generator.random() < 0.3}
        for query in list(queries)[:10]
    }
    grades[list(queries)[10]] = {next(iter(documents)): 0}
    judgements = (f"{q} 0 {name} {n}\n" for q in grades for name, n in grades[q].items())
    (tmp_path / "qrels").write_text("".join(judgements))
    documents_file = tmp_path / f"documents.{suffix}"
    queries_file = tmp_path / f"queries.{suffix}"
    documents_file.write_text(content(documents), "utf-8")
    queries_file.write_text(content(queries), "utf-8")

    text_field = "2" if layout == "tabs" else None
    distembed.embed(model, documents_file, tmp_path / "v.npy", text_field=text_field)
    search = "search", model.info()["location"], tmp_path / "v.npy", "--queries", queries_file
    assert cli(*search, "-n", 100, "-o", tmp_path / "run.trec")[0] == 0
    result = distembed.evaluate(
        model, tmp_path / "qrels", queries=queries_file, documents=documents_file
    )
    assert result["measures"] == pytest.approx(scores_of(tmp_path / "run.trec", grades), abs=1e-12)


def test_cranfields_queries_go_by_position(cli, model, model_path, lines, tmp_path):
    (tmp_path / "cran.all").write_text(LAYOUTS["smart"][2]({"5": lines[0], "9": lines[1]}), "utf-8")
    queries = LAYOUTS["smart"][2]({"001": lines[1], "004": lines[0]})
    (tmp_path / "cran.qry").write_text(queries, "utf-8")
    (tmp_path / "cranqrel").write_text("1 9 2\n2 5 3\n")
    assert distembed.evaluate(model, tmp_path)["score"] == 1
    distembed.embed(model, tmp_path / "cran.all", tmp_path / "v.zarr")
    _, run, _ = cli("search", model_path, tmp_path / "v.zarr", "--queries", tmp_path / "cran.qry")
    assert [line.split()[:3:2] for line in run.splitlines()[::2]] == [["1", "9"], ["2", "5"]]


def test_a_run_has_as_many_documents_as_were_asked_for(cli, model, model_path, lines, tmp_path):
    records = [{"id": f"d{n}", "text": f"{line}\n" * 12} for n, line in enumerate(lines)]
    (tmp_path / "in.jsonl").write_text(json_lines(records))
    (tmp_path / "q.txt").write_text(lines[3], "utf-8")
    output = tmp_path / "v.parquet"
    distembed.embed(model, tmp_path / "in.jsonl", output, id_field="id", unit="line")
    _, run, _ = cli("search", model_path, output, "--queries", tmp_path / "q.txt", "-n", 10)
    best = np.argsort(-model.embed(lines) @ model.embed(lines[3]))[:10]
    assert [hit.doc_id for hit in ir_measures.read_trec_run(run)] == [f"d{n}" for n in best]


def test_in_beirs_layout_a_query_does_not_find_itself(model, lines, tmp_path):
    queries = [{"_id": f"q{n}", "text": line} for n, line in enumerate(lines)]
    answers = [{"_id": f"a{n}", "text": f"{line} the"} for n, line in enumerate(lines)]
    (tmp_path / "queries.jsonl").write_text(json_lines(queries))
    (tmp_path / "corpus.jsonl").write_text(json_lines(queries + answers))
    (tmp_path / "qrels").mkdir()
    judgements = "".join(f"q{n}\ta{n}\t1\n" for n in range(len(lines)))
    (tmp_path / "qrels/test.tsv").write_text("query-id\tcorpus-id\tscore\n" + judgements)
    result = distembed.evaluate(model, tmp_path, pooling="hybrid")
    assert result["score"] == result["baseline"]["score"] == 1


def test_ids_are_kept_from_the_files_that_have_them(model, tmp_path):
    (tmp_path / "a.txt").write_text("barak")
    (tmp_path / "b.jsonl").write_text('{"id": 7, "text": "barak"}\n{"text": "barak"}')
    (tmp_path / "c.json").write_text('{"data": [{"id": 8, "text": "barak"}]}')
    pyarrow.parquet.write_table(
        pyarrow.table({"doc_id": [9], "text": ["barak"]}), tmp_path / "d.parquet"
    )
    distembed.embed(model, sorted(tmp_path.iterdir()), tmp_path / "v.parquet")
    ids = pyarrow.parquet.read_table(tmp_path / "v.parquet")["id"].to_pylist()
    assert ids == [None, 7, None, 8, 9]
