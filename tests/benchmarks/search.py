"""`index` beside bm25s and MiniLM, in quality and in time, and then on a large collection.

It needs `pip install bm25s`, and for MiniLM `pip install sentence-transformers`:
python -m tests.benchmarks.search [quality] [minilm] [others] [identifiers] [groups] [speed] [large]
"""

import bz2
import csv
import itertools
import json
import re
import shutil
import sys
import tempfile
import time
import warnings
from collections import defaultdict
from pathlib import Path

import ir_measures
import numpy as np
import pyarrow.parquet
from sklearn.metrics import normalized_mutual_info_score

import distembed
from distembed.analysis.benchmarks.files import read_benchmark
from distembed.analysis.benchmarks.retrieval import Retrieval
from distembed.store.location import Location
from tests.benchmarks import workloads
from tests.corpora import write_records

COLLECTIONS = {
    "Cranfield": "cranfield/cran.all.1400",
    "CISI": "cisi/CISI.ALL",
    "NPL": "npl/corpus.jsonl",
    "SciFact": "scifact/corpus.jsonl",
    "PostgreSQL": "postgres-manual/corpus.jsonl",
}
GENERAL_MODEL = Path(tempfile.gettempdir(), "distembed-benchmarks", "wiki-67m.zarr")
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
BM25S_PROGRAM = """
import json, sys, bm25s, Stemmer
texts = [json.loads(line)["text"] for line in open(sys.argv[1])]
engine = bm25s.BM25()
engine.index(bm25s.tokenize(texts, stopwords="en", stemmer=Stemmer.Stemmer("english")))
engine.save(sys.argv[2], corpus=texts)
"""


def corpus_of(name):
    return workloads.data_folder() / "eval" / COLLECTIONS[name]


def benchmark_of(name):
    return read_benchmark(Location.of(corpus_of(name).parent))


def index_of(name, folder):
    return distembed.index(corpus_of(name), folder / name, progress=False)


def ndcg(benchmark, rankings):
    """Score lists of ids with ir-measures."""
    judgements = dict(zip(benchmark.query_ids, benchmark.grades, strict=True))
    run = {
        query: {str(document): -float(rank) for rank, document in enumerate(ranking)}
        for query, ranking in zip(benchmark.query_ids, rankings, strict=True)
    }
    measure = ir_measures.nDCG @ 10
    return ir_measures.calc_aggregate([measure], judgements, run)[measure]


def by_index(benchmark, index):
    return ndcg(benchmark, [[hit["id"] for hit in index.search(q)] for q in benchmark.queries])


def by_cosine(benchmark, queries, documents):
    ids = np.array(list(benchmark.documents))
    return ndcg(benchmark, ids[np.argsort(-queries @ documents.T, axis=1)[:, :10]])


def by_bm25s(benchmark):
    import bm25s
    import Stemmer

    options = {"stopwords": "en", "stemmer": Stemmer.Stemmer("english"), "show_progress": False}
    engine = bm25s.BM25()
    engine.index(bm25s.tokenize(list(benchmark.documents.values()), **options), show_progress=False)
    queries = bm25s.tokenize(benchmark.queries, **options)
    rows, _ = engine.retrieve(queries, k=10, show_progress=False)
    return ndcg(benchmark, np.array(list(benchmark.documents))[rows])


def print_scores(scores):
    rows = [[tool, *row, np.mean(row[:4]), np.mean(row)] for tool, row in scores.items()]
    workloads.print_markdown(["nDCG@10", *COLLECTIONS, "The four small", "All"], rows)


def quality(folder):
    scores = {"index": [], "its encoder alone": [], "bm25s": []}
    for name in COLLECTIONS:
        benchmark = benchmark_of(name)
        index = index_of(name, folder)
        scores["index"].append(by_index(benchmark, index))
        with warnings.catch_warnings(action="ignore"):
            vectors = index.embed(benchmark.queries), index.embed(benchmark.documents.values())
        scores["its encoder alone"].append(by_cosine(benchmark, *vectors))
        scores["bm25s"].append(by_bm25s(benchmark))
    print_scores(scores)


def minilm(_folder):
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(MINILM, device="cpu")
    scores = []
    seconds = []
    for name in COLLECTIONS:
        benchmark = benchmark_of(name)
        started = time.perf_counter()
        documents = model.encode(list(benchmark.documents.values()), normalize_embeddings=True)
        seconds.append(time.perf_counter() - started)
        queries = model.encode(benchmark.queries, normalize_embeddings=True)
        scores.append(by_cosine(benchmark, queries, documents))
    print_scores({"MiniLM": scores, "its seconds": seconds})


def questions(name, per_label):
    """Make a search of labelled texts, whose documents are a few of each label's.

    Return it, and pairs of further texts with a document of their label.
    """
    path = workloads.data_folder() / "eval" / name
    with path.open(encoding="utf-8", newline="") as file:
        _header, *rows = csv.reader(file)
    by_label = defaultdict(list)
    for row in np.random.default_rng(0).permutation(len(rows)):
        text, label = rows[row]
        by_label[label].append(" ".join(text.split()))

    documents = {}
    queries = []
    grades = []
    pairs = []
    for label, texts in by_label.items():
        own = {f"{label}-{number}": text for number, text in enumerate(texts[:per_label])}
        documents |= own
        asked = texts[per_label:][: 800 // len(by_label)]
        queries += asked
        grades += [dict.fromkeys(own, 1)] * len(asked)
        pairs += zip(texts[per_label + len(asked) :][:20], itertools.cycle(own.values()))
    return Retrieval(queries, list(map(str, range(len(queries)))), grades, documents, False), pairs


def articles():
    """Make a search of Wikipedia's articles without their first paragraphs, by those paragraphs."""
    documents = {}
    queries = {}
    for shard in sorted(workloads.data_folder().glob("wikipedia-2015/*/*.bz2"))[::40]:
        for article in bz2.decompress(shard.read_bytes()).decode().split("</doc>"):
            lines = [line for line in article.split("\n") if line.strip()]
            if len(lines) > 5:
                _tag, title, lead, *body = lines
                documents[title] = " ".join(body)
                queries[title] = " ".join(lead.split()[5:17])
    grades = [{title: 1} for title in queries]
    return Retrieval(list(queries.values()), list(queries), grades, documents, False), []


def others(folder):
    """Score collections on which no setting was chosen, also with `--model` and with `--pairs`."""
    general = distembed.build(workloads.corpus_file("wiki-67m"), GENERAL_MODEL, progress=False)
    searches = {
        "Banking77, 3 of each": questions("banking77/train.csv", 3),
        "Stack Overflow, 200 of each": questions("stackoverflow/titles.csv", 200),
        "Wikipedia's articles": articles(),
    }
    rows = []
    for name, (benchmark, pairs) in searches.items():
        corpus = write_records(folder / "corpus.jsonl", benchmark.documents)
        lines = [json.dumps({"question": first, "answer": second}) for first, second in pairs]
        (folder / "pairs.jsonl").write_text("\n".join(lines))
        row = [name, len(benchmark.documents), by_bm25s(benchmark)]
        for options in ({}, {"model": general}, {"pairs": folder / "pairs.jsonl"})[
            : 2 + bool(pairs)
        ]:
            index = distembed.index(corpus, folder / "other", progress=False, **options)
            row.append(by_index(benchmark, index))
        rows.append(row)
    workloads.print_markdown(["nDCG@10", "Documents", "bm25s", "index", "--model", "--pairs"], rows)


def identifiers(folder):
    """Look up a seeded draw of the manual's names with an underscore, and of those with humps."""
    documents = benchmark_of("PostgreSQL").documents
    index = index_of("PostgreSQL", folder)
    text = " ".join(documents.values())
    rows = []
    for kind, pattern in {
        "a_b": r"\b[a-z]+(?:_[a-z0-9]+)+\b",
        "aB": r"\b\w*[a-z][A-Z]\w*\b",
    }.items():
        names = sorted(set(re.findall(pattern, text)))
        drawn = np.random.default_rng(0).permutation(names)[:1000].tolist()
        found = 0
        for name in drawn:
            [hit] = index.search(name, topn=1)
            found += bool(re.search(rf"(?i)\b{name}\b", documents[hit["id"]]))
        rows.append([kind, len(drawn), found / len(drawn)])
    workloads.print_markdown(["Identifiers", "Queries", "The first hit holds it"], rows)


def groups(folder):
    rows = []
    for name, column in {
        "stackoverflow/titles.csv": "label",
        "banking77/train.csv": "category",
    }.items():
        corpus = workloads.data_folder() / "eval" / name
        with corpus.open(encoding="utf-8", newline="") as file:
            labels = [row[column] for row in csv.DictReader(file)]
        index = distembed.index(corpus, folder / column, progress=False)
        scores = []
        for seed in range(3):
            output = folder / "groups.parquet"
            distembed.cluster(index, output=output, groups=len(set(labels)), seed=seed)
            found = pyarrow.parquet.read_table(output)["group"].to_numpy()
            scores.append(normalized_mutual_info_score(labels, found))
        rows.append([name, *scores, np.mean(scores)])
    workloads.print_markdown(["NMI", "Seed 0", "1", "2", "Mean"], rows)


def milliseconds(index, queries):
    """Return the median and the 95th percentile of the time that a query takes."""
    index.search(queries[0])
    times = []
    for query in queries:
        started = time.perf_counter()
        index.search(query)
        times.append(1000 * (time.perf_counter() - started))
    return np.percentile(times, [50, 95]).tolist()


def speed(folder):
    corpus = corpus_of("SciFact")
    index = index_of("PostgreSQL", folder)  # This also compiles the kernels.
    ours = []
    theirs = []
    for run in range(3):
        ours.append(
            workloads.measure("-m", "distembed", "index", corpus, "-o", folder / f"i{run}")[0]
        )
        theirs.append(workloads.measure("-c", BM25S_PROGRAM, corpus, folder / f"b{run}")[0])
    query_times = milliseconds(index, benchmark_of("PostgreSQL").queries)
    header = ["Indexing SciFact, s", "bm25s, s", "A query of the manual, ms", "95%"]
    workloads.print_markdown(header, [[np.median(ours), np.median(theirs), *query_times]])


def large(folder):
    """Index the paragraphs of wiki-67m but 2%, and add those in two ways."""
    lines = workloads.corpus_file("wiki-67m").read_bytes().splitlines(keepends=True)
    share = len(lines) // 100
    corpus = folder / "wiki"
    corpus.mkdir()
    output = folder / "wiki.zarr"
    command = [
        "-m",
        "distembed",
        "index",
        corpus,
        "-o",
        output,
        "--unit",
        "line",
        "--memory",
        "2GB",
    ]
    rows = []

    def run(title):
        seconds, peak = workloads.measure(*command)
        rows.append([title, seconds, peak / 1e9])

    (corpus / "a.txt").write_bytes(b"".join(lines[: -2 * share]))
    run("First run")
    (corpus / "b.txt").write_bytes(b"".join(lines[-2 * share : -share]))
    run("1% more, as a new file")
    (corpus / "a.txt").write_bytes(b"".join(lines[-share:] + lines[: -2 * share]))
    run("1% more, at the start of the large file")
    workloads.print_markdown(["wiki-67m", "Seconds", "Peak GB"], rows)

    # A query is the first eight words of a paragraph.
    drawn = np.random.default_rng(0).choice(len(lines), 300)
    queries = [" ".join(lines[row].decode().split()[:8]) for row in drawn]
    times = milliseconds(distembed.load(output), queries)
    workloads.print_markdown(["Paragraphs", "A query, ms", "95%"], [[len(lines), *times]])
    shutil.rmtree(corpus)


PARTS = {
    part.__name__: part for part in (quality, minilm, others, identifiers, groups, speed, large)
}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        for part in sys.argv[1:] or PARTS:
            PARTS[part](Path(temporary))
