"""The encoder's gradient, its start and the term scores, against dense oracles."""

import math
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
import scipy.sparse

import distembed
from distembed.corpus.tokens.terms import Analyser
from distembed.kernels.panels import as_panels
from distembed.model.retrieval import term_scores
from distembed.sentences.indexing import training
from distembed.sentences.indexing.analysis import PASSAGE_BYTES, cut_into_passages
from distembed.store.tiles import Tile
from tests.corpora import subject_documents, write_records


def dense_loss(table, weights):
    sums = weights @ table
    spans, passages = np.split(sums / np.linalg.norm(sums, axis=1, keepdims=True), 2)
    logits = spans @ passages.T / training.TEMPERATURE
    return np.sum(np.log(np.exp(logits).sum(axis=1)) - logits.diagonal())


@pytest.mark.parametrize("seed", range(3))
def test_the_gradient_is_that_of_the_loss(seed):
    random = np.random.default_rng(seed)
    table = random.normal(size=(30, 32))
    weights = random.random((10, 30)) * (random.random((10, 30)) < 0.2)
    weights[:, 0] += 1
    weights[:, 7] = 0
    texts = scipy.sparse.csr_array(weights.astype(np.float32))

    tile = Tile(texts.data, texts.indices, texts.indptr)
    loss, rows, gradient = training.loss_and_gradient(as_panels(table.astype(np.float32)), tile)

    expected = np.zeros_like(table)
    for index in np.ndindex(table.shape):
        step = np.zeros_like(table)
        step[index] = 1e-5
        rise = dense_loss(table + step, weights) - dense_loss(table - step, weights)
        expected[index] = rise / 2e-5
    assert loss == pytest.approx(dense_loss(table, weights), rel=1e-4)
    assert rows.tolist() == np.flatnonzero(weights.any(axis=0)).tolist()
    np.testing.assert_allclose(gradient, expected[rows], atol=1e-4)


def test_the_start_spans_the_leading_singular_vectors(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "RATE", 0)
    documents = subject_documents(60)
    index = distembed.index(write_records(tmp_path / "c.jsonl", documents), tmp_path / "i")

    counts = np.array([[text.split().count(w) for w in index.words] for text in documents.values()])
    holders = (counts > 0).sum(axis=0)
    idfs = np.log1p((60 - holders + 0.5) / (holders + 0.5))
    matrix = idfs * counts / (counts + 1.2)
    _, _, directions = np.linalg.svd(matrix / np.linalg.norm(matrix, axis=1, keepdims=True), False)

    start = index.vectors / idfs[:, None]
    projection = start @ start.T / np.square(start[:, 0]).sum()
    np.testing.assert_allclose(projection, directions.T @ directions, atol=2e-3)


def test_training_lowers_the_loss(tmp_path):
    index = distembed.index(
        write_records(tmp_path / "c.jsonl", subject_documents(600)), tmp_path / "i"
    )
    losses = index.internal.stages["vectors"].record["losses"]
    assert losses[-1] < losses[0]


def oracle_scores(texts, query):
    """Return BM25 with the headings' share, and the pairs' share, for lists of words."""
    mean_length = np.mean([len(text) for text in texts])

    def idf(word):
        holders = sum(word in text for text in texts)
        return math.log1p((len(texts) - holders + 0.5) / (holders + 0.5))

    def saturated(count, text):
        damping = term_scores.K1 * (1 - term_scores.B + term_scores.B * len(text) / mean_length)
        return count * (term_scores.K1 + 1) / (count + damping)

    singles = np.zeros(len(texts))
    pairs = np.zeros(len(texts))
    for row, text in enumerate(texts):
        heading = list(dict.fromkeys(text))[:12]
        for word in query:
            gain = saturated(text.count(word), text) + term_scores.HEADING_WEIGHT * (
                word in heading
            )
            singles[row] += (term_scores.STOP_WEIGHT if word == "the" else 1) * idf(word) * gain
        for pair in pairwise(query):
            count = Counter(pairwise(text))[pair]
            pairs[row] += term_scores.PAIR_WEIGHT * min(map(idf, pair)) * saturated(count, text)
    return singles, pairs


@pytest.mark.usefixtures("small_segments")
def test_term_scores_are_bm25_over_all_segments(tmp_path):
    documents = subject_documents(120)
    documents["a copy in another segment"] = documents["d0"]
    index = distembed.index(write_records(tmp_path / "c.jsonl", documents), tmp_path / "i")
    searcher = index.searcher
    scorer = searcher.term_scorer
    passages = np.flatnonzero(scorer.is_counted)
    texts = [searcher.passage(number).split() for number in passages]
    assert len(index.internal.stages["corpus"].record["parts"]) > 3
    assert sorted(map(" ".join, texts)) == sorted(set(documents.values()))

    random = np.random.default_rng(0)
    for _ in range(10):
        query = [*texts[random.integers(120)][2:6], "unknown", "the", "name7", "s1w1", "s1w1"]
        terms = index.internal.analyser.terms(query)
        matches = scorer.matches(terms)
        singles, pairs = oracle_scores(texts, query)
        np.testing.assert_allclose(matches.scores[passages], singles, rtol=1e-5)
        np.testing.assert_allclose(
            scorer.pair_scores(terms, matches.idfs, passages), pairs, rtol=1e-5
        )


def test_a_long_document_is_also_scored_whole(tmp_path):
    documents = {"long": "alpha " + "filler " * 900 + "beta beta", "short": "alpha gamma"}
    index = distembed.index(write_records(tmp_path / "c.jsonl", documents), tmp_path / "i")
    scorer = index.searcher.term_scorer
    matches = scorer.matches(index.internal.analyser.terms(["alpha", "beta"]))
    alpha, beta = matches.idfs.values()

    def saturated(count, length):
        return count * 2.5 / (count + 1.5 * (0.25 + 0.75 * length / 452.5))

    long_score = alpha * saturated(1, 903) + beta * saturated(2, 903)
    expected = np.array([*[long_score] * 6, alpha * saturated(1, 2)]) * term_scores.DOCUMENT_WEIGHT
    np.testing.assert_allclose(scorer.document_scores(matches, np.arange(7)), expected, rtol=1e-5)


@pytest.mark.parametrize("unit", ["One sentence. ", "word ", "字", "é"])
def test_passages_hold_the_whole_document_in_whole_characters(unit):
    document = (unit * 3000).encode()
    passages = cut_into_passages(document)
    assert b"".join(passages) == document
    assert all(passage.decode().endswith(unit) for passage in passages)
    assert all(PASSAGE_BYTES / 2 < len(passage) < 2 * PASSAGE_BYTES for passage in passages)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("(Max_Connections),", "max_connections max connections"),
        ("a_b.getUser()", "a_b.getuser a_b a b getuser get user"),
        ("well-known HTTPServer", "well known httpserver http server"),
        ("C++ v1.2", "c++ c v1.2 v1 2"),
        ("SKU-AB-12", "sku-ab-12 sku ab-12 ab 12"),
        ("jo@example.org", "jo@example.org jo example.org example org"),
        ("ﬁsh हिन्दी", "fish हिन्दी"),
        ("我们喜欢音乐。", "我们 喜欢 音乐"),
    ],
)
def test_identifiers_stand_whole_and_in_parts(text, words):
    assert Analyser.of_language("en").words(text) == words.split()
