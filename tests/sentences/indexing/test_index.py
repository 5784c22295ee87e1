"""What users do with an index."""

import json
import pickle
import subprocess
import sys

import ir_measures
import numpy as np
import pyarrow.parquet
import pytest
from gensim.models import KeyedVectors

import distembed
from distembed import CorpusWarning, InputError
from tests.corpora import subject_documents, write_records, zipped

DOCUMENTS = subject_documents(120)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("index")
    distembed.index(write_records(folder / "c.jsonl", DOCUMENTS), folder / "i.zarr")
    return folder


@pytest.fixture
def index(folder):
    return distembed.load(folder / "i.zarr")


def ids(hits):
    return [hit["id"] for hit in hits]


def index_files(tmp_path, files, **options):
    for name, content in files.items():
        path = tmp_path / "docs" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return distembed.index(tmp_path / "docs", tmp_path / "i", **options)


def test_hits_come_best_first_and_reach_documents_without_the_word(index):
    hits = index.search("s2w3", topn=20)
    assert {int(hit["id"][1:]) % 6 for hit in hits} == {2}
    assert [hit["score"] for hit in hits] == sorted((hit["score"] for hit in hits), reverse=True)
    holds_word = ["s2w3" in hit["passage"].split() for hit in hits]
    assert holds_word == sorted(holds_word, reverse=True)
    assert set(holds_word) == {True, False}
    assert all(hit["passage"] == DOCUMENTS[hit["id"]] for hit in hits)
    assert index.search("unheard of") == index.search("") == []
    assert len(index.search("the", topn=1000)) == 120


def test_a_hit_is_named_by_its_id_or_else_by_its_file(tmp_path):
    files = {
        "guide/reset.md": "---\ndraft: true\n---\n# Passwords\nHow to reset them",
        "guide/logo.png": b"\x89PNG\r\n\x1a\n",
        "page.html": "<html><p>Invoices are monthly",
        "notes.txt": "first line\n\nthen refunds",
        "rows.csv": "text\nabout parcels\nabout couriers\n",
        "ids.jsonl": '{"id": 7, "text": "warranty"}\n{"id": 8, "text": "warranty"}',
        "old.zip": zipped(a="archived vouchers", b="archived coupons"),
        "empty.txt": "",
    }
    index = index_files(tmp_path, files)
    queries = ["password", "invoice", "refund", "courier", "coupon"]
    firsts = [index.search(query)[0]["id"] for query in queries]
    assert firsts == ["guide/reset.md", "page.html", "notes.txt", "rows.csv:2", "old.zip/b"]
    assert ids(index.search("warranty"))[:2] == [7, 8]
    assert index.search("draft") == []


def test_a_long_file_is_one_hit_with_its_best_passage(tmp_path, small_segments):
    long_text = "Filler about nothing.\n" * 400 + "The zebra grazes.\n" + "More filler.\n" * 400
    index = index_files(tmp_path, {"long.txt": long_text, "short.txt": "filler"})
    [hit] = index.search("zebra", topn=1)
    assert (hit["id"], "zebra" in hit["passage"]) == ("long.txt", True)
    assert len(hit["passage"]) < 2100
    assert sorted(ids(index.search("filler"))) == ["long.txt", "short.txt"]
    assert index.info()["corpus"]["documents"] == 2


def test_a_unit_makes_documents_of_a_files_parts(tmp_path):
    text = "cats purr\nall day\n\ndogs bark\n" + "\nmore words\n" * 3000
    with pytest.warns(CorpusWarning, match="--unit line"):
        index_files(tmp_path, {"a.txt": text})
    assert index_files(tmp_path, {}, unit="line").search("dog")[0]["id"] == "a.txt:4"
    [hit] = index_files(tmp_path, {}, unit="paragraph").search("cat", topn=1)
    assert (hit["id"], hit["passage"]) == ("a.txt:1", "cats purr all day")


def test_an_identifier_matches_whole_before_its_parts(tmp_path):
    files = {
        "parts": "max connections, max connections and the max of all connections",
        "whole": "Many words stand here, and far down among them is pg.max_connections too.",
        "humps": "call getUserName",
    }
    index = index_files(tmp_path, files)
    assert ids(index.search("max_connections"))[:2] == ["whole", "parts"]
    assert ids(index.search("max connections"))[:2] == ["parts", "whole"]
    assert ids(index.search("user name"))[0] == ids(index.search("getusername"))[0] == "humps"


def test_stems_follow_the_language(tmp_path):
    files = {"a": "die alten Häuser", "b": "ein neuer Garten"}
    assert index_files(tmp_path, files).search("Haus") == []
    assert index_files(tmp_path, files, language="de").search("Haus")[0]["id"] == "a"
    with pytest.raises(InputError, match="--language xx has no stemmer"):
        index_files(tmp_path, files, language="xx")


@pytest.mark.parametrize(
    "texts", [["word"], ["two words"], ["same text"] * 3, ["a b", "", "?!", "c"]]
)
def test_the_smallest_collections_work(tmp_path, texts):
    index = index_files(tmp_path, {f"{n}.txt": text for n, text in enumerate(texts)})
    assert index.search(texts[0])[0]["id"] == "0.txt"
    assert np.linalg.norm(index.embed(texts[0])) == pytest.approx(1)


def test_a_collection_without_words_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds no text"):
        index_files(tmp_path, {"a": ""})
    with pytest.raises(InputError, match="no words but stop words"):
        index_files(tmp_path, {"a": "?! ..."})


def test_a_binary_file_can_be_skipped(tmp_path):
    files = {"a.txt": "some words", "b.pdf": b"%PDF-1.7\n"}
    with pytest.raises(InputError, match="is a PDF"):
        index_files(tmp_path, files)
    with pytest.warns(CorpusWarning, match="not text: 1"):
        assert ids(index_files(tmp_path, files, skip_bad=True).search("word")) == ["a.txt"]


def test_pairs_teach_words_that_no_document_has(folder, tmp_path):
    rows = [f"asking{n % 6} please,{text}\n" for n, text in enumerate(DOCUMENTS.values())]
    (tmp_path / "pairs.csv").write_text("Question,Answer\n" + "".join(rows))
    index = distembed.index(folder / "c.jsonl", tmp_path / "i", pairs=tmp_path / "pairs.csv")
    assert {int(name[1:]) % 6 for name in ids(index.search("asking4"))} == {4}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a b\tc d\ne f\tg h\n", 2),
        ('{"query": "a b", "positive": "c d"}\n', 1),
        ("id,question1,question2,is_duplicate\n1,a b,c d,1\n2,e f,g h,0\n", 1),
        ("a b\td1\nc d\td2\n", "has ids such as 'd1'"),
        ("a b\tc d\te f\n", "unclear which columns"),
    ],
)
def test_files_of_pairs(folder, tmp_path, content, expected):
    (tmp_path / "pairs").write_text(content)
    arguments = folder / "c.jsonl", tmp_path / "i"
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            distembed.index(*arguments, pairs=tmp_path / "pairs")
    else:
        index = distembed.index(*arguments, pairs=tmp_path / "pairs")
        assert index.info()["options"]["pairs"] == expected


def test_a_general_model_teaches_synonyms(tmp_path):
    vectors = KeyedVectors(3)
    vectors.add_vectors(["car", "automobile", "fruit", "apple", "sea"], np.eye(3)[[0, 0, 1, 1, 2]])
    general = distembed.import_vectors(vectors, tmp_path / "general")
    files = {"a": "cars need care", "b": "fresh fruit daily", "c": "the deep sea"}
    assert index_files(tmp_path, files).search("automobile") == []
    index = index_files(tmp_path, files, model=general)
    assert [index.search(query)[0]["id"] for query in ("automobiles", "apple")] == ["a", "b"]


def test_an_index_is_a_model(index, folder, tmp_path, cli):
    assert index.most_similar("s3w1")[0][0].startswith(("s3", "name"))
    assert cli("info", folder / "i.zarr")[0] == cli("verify", folder / "i.zarr")[0] == 0
    index.export(tmp_path / "vectors.txt")
    assert KeyedVectors.load_word2vec_format(tmp_path / "vectors.txt").index_to_key == index.words
    copies = [
        distembed.slim(index, tmp_path / "slim"),
        index.save(tmp_path / "saved"),
        pickle.loads(pickle.dumps(index)),
    ]
    assert all(copy.search("s3w1") == index.search("s3w1") for copy in copies)
    assert distembed.verify(tmp_path / "slim") == []


def test_other_commands_work_on_an_index_or_say_why_not(folder, tmp_path, cli):
    path = folder / "i.zarr"
    (tmp_path / "same.csv").write_text("s1w1,s1w2\n")
    assert cli("report", path, "-o", tmp_path / "report.html")[0] == 0
    assert "is an index" in "".join(cli("explain", path, "s1w1", "s1w2")[1:])
    guiding = "guide", path, "-o", tmp_path / "guided", "--synonyms", tmp_path / "same.csv"
    assert "--pairs" in cli(*guiding)[2]
    assert "does not pool by SIF" in cli("fit-sif", path, folder / "c.jsonl")[2]


def test_any_spelling_of_a_stem_finds_its_vector(tmp_path):
    index = index_files(tmp_path, {"a": "connections connected", "b": "other words"})
    assert index.words.count("connected") == 1
    assert np.array_equal(index["Connecting"], index["connected"])


def test_every_way_to_embed_gives_the_encoders_vectors(index, folder, tmp_path):
    texts = list(DOCUMENTS.values())
    expected = index.embed(texts)
    distembed.embed(index, folder / "c.jsonl", tmp_path / "rows.npy")
    vectorizer = pickle.loads(pickle.dumps(distembed.SentenceVectorizer(index).fit(texts)))
    np.testing.assert_allclose(np.load(tmp_path / "rows.npy"), expected, atol=1e-6)
    np.testing.assert_allclose(vectorizer.transform(texts), expected, atol=1e-6)
    assert distembed.search(index, tmp_path / "rows.npy", texts[5])[0]["row"] == 5


def test_an_index_and_a_model_never_replace_each_other(folder, model_copy):
    with pytest.raises(InputError, match="is a model"):
        distembed.index(folder / "c.jsonl", model_copy)
    with pytest.raises(InputError, match="is an index"):
        distembed.build(folder / "c.jsonl", folder / "i.zarr")


def test_the_commands(folder, model_path, tmp_path, cli):
    status, out, _ = cli("index", folder / "c.jsonl", "-o", tmp_path / "i")
    assert (status, out.endswith("120 documents\n")) == (0, True)
    _, out, _ = cli("search", tmp_path / "i", "name7", "-n", "1")
    assert out.split()[1:] == ["d7", *DOCUMENTS["d7"].split()]
    assert ids(json.loads(cli("search", tmp_path / "i", "name7", "--json")[1]))[0] == "d7"
    assert "in quotes" in cli("search", tmp_path / "i", "two", "words")[2]
    assert "no index" in cli("search", model_path, "a query")[2]


def test_a_run_scores_in_ir_measures_what_evaluate_prints(folder, tmp_path, cli):
    (tmp_path / "queries.tsv").write_text("".join(f"q{n}\ts{n}w1 s{n}w2\n" for n in range(6)))
    judged = [f"q{n % 6} 0 d{n} 1\n" for n in range(0, 120, 5)]
    (tmp_path / "qrels").write_text("".join(judged))
    cli("search", folder / "i.zarr", "--queries", tmp_path / "queries.tsv", "-o", tmp_path / "run")

    measure = ir_measures.nDCG @ 10
    run = ir_measures.read_trec_run(str(tmp_path / "run"))
    expected = ir_measures.calc_aggregate(
        [measure], ir_measures.read_trec_qrels(str(tmp_path / "qrels")), run
    )
    files = {"file": tmp_path / "qrels", "queries": tmp_path / "queries.tsv"}
    result = distembed.evaluate(folder / "i.zarr", **files)
    assert 0 < result["score"] == pytest.approx(expected[measure])
    assert result["baseline"]["name"] == "stemmed BM25"

    others = write_records(tmp_path / "others.jsonl", subject_documents(100))
    with pytest.raises(InputError, match="differ in 20 documents"):
        distembed.evaluate(folder / "i.zarr", **files, documents=others)


def test_groups_follow_the_subjects_and_are_named_by_their_terms(index, tmp_path):
    groups = distembed.cluster(index, groups=6, output=tmp_path / "groups.parquet")
    table = pyarrow.parquet.read_table(tmp_path / "groups.parquet").to_pydict()
    assert table["id"] == list(DOCUMENTS)
    assert table["group"] == table["group"][:6] * 20
    for group in groups:
        subject = table["group"].index(group["group"])
        assert {word[:2] for word in group["words"]} == {f"s{subject}"}
        assert group["member"]["labels"]["text"] == DOCUMENTS[group["member"]["labels"]["id"]]


def test_a_query_loads_no_compiler_and_no_scheduler(folder):
    program = (
        "import sys; from distembed.cli.main import run; import distembed\n"
        "run(['search', sys.argv[1], 'name7']); distembed.load(sys.argv[1]).embed(['name7'])\n"
        "assert not {'numba', 'dask', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, folder / "i.zarr"], check=True)


def test_a_cluster_gives_the_same_bits(folder, tmp_path, scheduler):
    remote = distembed.index(folder / "c.jsonl", tmp_path / "i", scheduler=scheduler)
    local = distembed.index(folder / "c.jsonl", tmp_path / "local", workers=1)
    assert np.array_equal(remote.vectors, local.vectors)
    assert remote.search("s1w1 s1w2") == local.search("s1w1 s1w2")
    assert distembed.cluster(remote, scheduler=scheduler) == distembed.cluster(local)


@pytest.mark.slow
def test_an_index_on_s3_follows_its_corpus(tmp_path, s3):
    output = "s3://test/search.zarr"
    distembed.index(write_records(tmp_path / "c.jsonl", DOCUMENTS), output, storage_options=s3)
    write_records(tmp_path / "c.jsonl", {**DOCUMENTS, "d0": "zebra s0w1"})
    distembed.index(tmp_path / "c.jsonl", output, storage_options=s3)
    index = distembed.load(output, storage_options=s3)
    assert (ids(index.search("zebra"))[0], index.search("name0")) == ("d0", [])
