import json
from collections import Counter

import numpy as np
import pytest

import distembed
from distembed.evaluation.baselines import bm25
from tests.benchmarks.search_sets import write_beir
from tests.corpora import STEMS


@pytest.fixture(scope="module")
def topics(text):
    """Lines with the stem of their topic."""
    lines = [line for line in text.splitlines()[:200] if len(line) > 60]
    return [(line, next(stem for stem in STEMS if stem in line)) for line in lines]


def test_bm25_follows_its_formula(topics):
    documents, query = [line.split() for line, _ in topics], ["barak", "the", "the", "zzz"]
    mean, having = np.mean([*map(len, documents)]), Counter(w for d in documents for w in set(d))
    expected = [
        sum(
            np.log(1 + (len(documents) - having[w] + 0.5) / (having[w] + 0.5))
            * own.count(w)
            / (own.count(w) + 1.2 * (0.25 + 0.75 * len(own) / mean))
            for w in query
        )
        for own in documents
    ]
    assert np.allclose(
        next(bm25(str.split, [*map(" ".join, documents)], [" ".join(query)])), expected
    )


def test_retrieval_in_beir_and_trec_layouts(cli, model, model_path, topics, tmp_path):
    lines, relevant = [line for line, _ in topics], range(0, len(topics), 3)
    (tmp_path / "qrels").mkdir()
    for name, texts in (("corpus", lines), ("queries", ["barak"])):
        records = (json.dumps({"_id": f"n{n}", "text": own}) for n, own in enumerate(texts))
        (tmp_path / f"{name}.jsonl").write_text("\n".join(records))
    (tmp_path / "qrels/test.tsv").write_text(
        "q\td\tscore\n" + "".join(f"n0\tn{n}\t1\n" for n in relevant)
    )
    (tmp_path / "trec").write_text("".join(f"n0 0 n{n} 1\n" for n in relevant) + "n0 0 n1 -1")
    best = np.argsort(-model.embed(lines, "hybrid") @ model.embed("barak", "hybrid"))[:10]
    gains = 1 / np.log2(np.arange(2, 12))
    result = distembed.evaluate(model, tmp_path, pooling="hybrid")
    assert 0 < result["score"] == pytest.approx(gains @ np.isin(best, relevant) / gains.sum())
    files = "--queries", tmp_path / "queries.jsonl", "--documents", tmp_path / "corpus.jsonl"
    command = "evaluate", model_path, tmp_path / "trec", *files, "--pooling", "hybrid"
    assert json.loads(cli(*command, "--json")[1])[0]["measures"] == result["measures"]
    assert "BM25" in cli(*command)[1]
    (tmp_path / "trec").write_text("n7 0 n1 1")
    assert "lacks, such as 'n7'" in cli(*command)[2]


def test_labelled_texts(cli, model, model_path, topics, tmp_path):
    rows = [f'"{line},\n""x""",{stem}\n' for line, stem in topics]
    (tmp_path / "all.csv").write_text("Text,Label\n" + "".join(rows), "utf-8")
    wrong = "".join(f'{STEMS[STEMS.index(stem) - 1]}\t"{line}\n' for line, stem in topics)
    (tmp_path / "wrong.tsv").write_text("label\ttext\n" + wrong, "utf-8")
    result = distembed.evaluate(model, tmp_path / "all.csv")
    assert (result["items"], result["score"], result["baseline"]["score"]) == (len(topics), 1, 1)
    assert (
        distembed.evaluate(model, tmp_path / "all.csv", train=tmp_path / "wrong.tsv")["score"] == 0
    )
    assert "TF-IDF" in cli("evaluate", model_path, tmp_path / "all.csv")[1]


def test_pairs_with_two_labels_get_an_area_under_the_curve(cli, model, model_path, tmp_path):
    pairs = [
        "barak celak domak\tbarak celak domak the\t1",
        "barak celak domak\tdomak celak barak\t0",
    ]
    (tmp_path / "p.tsv").write_text("\n".join(pairs))
    result = distembed.evaluate(model, tmp_path / "p.tsv", pooling="hybrid", order=0.5)
    assert (result["auc"], result["baseline"]["auc"]) == (1, 0)
    assert "AUC, TF-IDF" in cli("evaluate", model_path, tmp_path / "p.tsv")[1]


def test_hybrid_beats_bm25_on_a_public_collection(data, tmp_path):
    folder = write_beir("CISI", tmp_path / "cisi")
    model = distembed.build(folder / "corpus.jsonl", tmp_path / "model")
    result = distembed.evaluate(model, folder, pooling="hybrid")
    assert result["score"] > result["baseline"]["score"] == pytest.approx(0.349, abs=0.002)
