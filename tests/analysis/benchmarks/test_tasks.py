import json
from collections import Counter

import numpy as np
import pytest

import distembed
from distembed.analysis.benchmarks.baselines import bm25
from distembed.analysis.benchmarks.files import read_benchmark
from distembed.store.location import Location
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


@pytest.mark.slow
def test_labelled_texts(cli, model, model_path, topics, tmp_path):
    rows = [f'"{line},\n""x""",{stem}\n' for line, stem in topics]
    (tmp_path / "all.csv").write_text("Text,Label\n" + "".join(rows), "utf-8")
    wrong = "".join(f'{STEMS[STEMS.index(stem) - 1]}\t"{line}\n' for line, stem in topics)
    (tmp_path / "wrong.tsv").write_text("label\ttext\n" + wrong, "utf-8")
    result = distembed.evaluate(model, tmp_path / "all.csv")
    assert (result["items"], result["baseline"]["score"]) == (len(topics), 1)
    assert result["score"] > 0.97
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


@pytest.mark.slow
def test_hybrid_beats_bm25_on_a_public_collection(data, tmp_path):
    folder = data / "eval/cisi"
    model = distembed.build(folder / "CISI.ALL", tmp_path / "model")
    result = distembed.evaluate(model, folder, pooling="hybrid")
    assert result["score"] > result["baseline"]["score"] == pytest.approx(0.349, abs=0.002)


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (",word1,word2,similarity\n0,barak,celak,1\n1,barak,domak,2\n2,,,\n", "word pairs"),
        ("barak-n celak-v 1\rbarak-n domak-j 2\r", "word pairs"),
        (
            ",type,word1,word2,word3,target\n0,0,barak ,celak,domak,the\n1,0,of,in,to,the\n",
            "analogies",
        ),
        ("Title\nA;B;C;D\nbarak;celak;domak;the\n;;;\nof;in;to;the", "analogies"),
    ],
)
def test_tables_as_collections_publish_them(model, tmp_path, content, kind):
    (tmp_path / "f.csv").write_bytes(content.encode())
    result = distembed.evaluate(model, tmp_path / "f.csv")
    assert (result["kind"], result["items"], result["covered"]) == (kind, 2, 2)


def test_every_row_of_the_public_sets_is_read(data):
    sizes = {"jair": 430, "men": 3000, "rg-65": 65, "semeval17": 500, "wordsim353-sim": 203}
    sizes = {f"formats/vecto/{name}.csv": size for name, size in sizes.items()}
    sizes |= {"eval/cranfield": 225, "eval/cisi": 76, "eval/banking77/test.csv": 3080}
    sizes |= {"eval/paws/dev.tsv": 8000, "eval/german/simlex-german.txt": 999}
    files = {name: read_benchmark(Location.of(data / name)) for name in sizes}
    assert {name: len(next(iter(vars(own).values()))) for name, own in files.items()} == sizes
