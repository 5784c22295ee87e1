"""Every number that `evaluate` prints is that of the field's usual tool."""

import ir_measures
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.neighbors import NearestNeighbors

import distembed
from distembed.analysis.benchmarks.measures import MEASURES

DOCUMENTS = [f"d{number}" for number in range(130)]


@given(
    st.permutations(DOCUMENTS),
    st.integers(0, len(DOCUMENTS)),
    st.dictionaries(st.sampled_from(DOCUMENTS), st.integers(-1, 4), min_size=1, max_size=60),
    st.integers(0, 130),
)
def test_measures_are_those_of_ir_measures(order, length, grades, relevant):
    grades = dict.fromkeys(DOCUMENTS[:relevant], 1) | grades
    ranking = order[:length]
    run = {"q": {document: -float(rank) for rank, document in enumerate(ranking)}}
    measures = map(ir_measures.parse_measure, MEASURES)
    expected = ir_measures.calc_aggregate(list(measures), {"q": grades}, run)
    found = {name: measure(ranking, grades) for name, measure in MEASURES.items()}
    assert found == pytest.approx({str(name): value for name, value in expected.items()})


def test_word_pairs_score_as_in_gensim(model, tmp_path):
    generator = np.random.default_rng(0)
    pairs = [generator.choice(model.words, 2, replace=False) for _ in range(200)]
    lines = [f"{first}\t{second}\t{generator.integers(5)}\n" for first, second in pairs]
    (tmp_path / "pairs").write_text("".join(lines) + "zzzz\tthe\t1\n", "utf-8")
    result = distembed.evaluate(model, tmp_path / "pairs")
    pearson, spearman, unknown = model.wv.evaluate_word_pairs(tmp_path / "pairs")
    expected = {"pearson": pearson[0], "spearman": spearman[0]}
    assert result["cosine"] == pytest.approx(expected, abs=1e-4)
    assert result["coverage"] == pytest.approx(1 - unknown / 100)


def test_analogies_score_as_in_gensim(model, tmp_path):
    generator = np.random.default_rng(0)
    lines = [": section"]
    for _ in range(100):
        words = generator.choice(model.words[:150], 3, replace=False).tolist()
        answer, _ = model.analogy(*words)[generator.integers(2)]
        lines.append(" ".join([*words, answer]))
    (tmp_path / "questions").write_text("\n".join(lines), "utf-8")
    expected, _ = model.wv.evaluate_word_analogies(tmp_path / "questions", restrict_vocab=200)
    found = distembed.evaluate(model, tmp_path / "questions", candidates=200)["score"]
    assert 0 < found == pytest.approx(expected)


def test_outliers_and_purity_are_gensims_and_scikit_learns(model, tmp_path):
    groups = np.random.default_rng(0).permutation(model.words)[:120].reshape(-1, 4).tolist()
    rows = [f"{' '.join(group[1:])}\t{group[0]}\n" for group in groups]
    (tmp_path / "outliers").write_text("words\toutliers\n" + "".join(rows), "utf-8")
    expected = np.mean([model.wv.doesnt_match(group) == group[0] for group in groups])
    assert 0 < distembed.evaluate(model, tmp_path / "outliers")["score"] == pytest.approx(expected)

    words = model.words[:100]
    categories = np.array([word[-1] for word in words])
    rows = [f"{word}\t{word[-1]}\n" for word in words]
    (tmp_path / "categories").write_text("word\tcategory\n" + "".join(rows), "utf-8")
    _, nearest = NearestNeighbors(n_neighbors=5, metric="cosine").fit(model[words]).kneighbors()
    expected = np.mean(categories[nearest] == categories[:, None])
    assert distembed.evaluate(model, tmp_path / "categories")["score"] == pytest.approx(expected)


def test_sentence_pairs_score_as_in_scipy_and_scikit_learn(model, text, tmp_path):
    lines = [line for line in text.splitlines() if len(line) > 40][:200]
    alike = np.random.default_rng(0).integers(2, size=100)
    rows = zip(lines[::2], lines[1::2], map(str, alike), strict=True)
    (tmp_path / "pairs").write_text("\n".join(map("\t".join, rows)), "utf-8")
    result = distembed.evaluate(model, tmp_path / "pairs")
    counts = TfidfVectorizer(analyzer=model.tokenise).fit_transform(lines).toarray()
    for found, vectors in ((result, model.embed(lines)), (result["baseline"], counts)):
        cosines = np.sum(vectors[::2] * vectors[1::2], axis=1)
        assert found["cosine"]["pearson"] == pytest.approx(stats.pearsonr(cosines, alike)[0], 1e-4)
        assert found["cosine"]["spearman"] == pytest.approx(stats.spearmanr(cosines, alike)[0])
        assert found["auc"] == pytest.approx(roc_auc_score(alike, cosines))
        assert found["average_precision"] == pytest.approx(average_precision_score(alike, cosines))
