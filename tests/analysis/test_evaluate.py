import csv

import numpy as np
import pytest
from scipy import stats

import distembed
from distembed.analysis.benchmarks.files import read_benchmark
from distembed.cli.demo import gensim_data
from distembed.store.location import Location


def benchmark(tmp_path, content):
    (tmp_path / "file").write_text(content, encoding="utf-8")
    return tmp_path / "file"


def test_pair_scores_match_scipy(model, tmp_path):
    generator = np.random.default_rng(0)
    first, second = generator.choice(len(model), (2, 50), replace=False)
    human = generator.integers(0, 6, 50)
    lines = [
        f"{model.words[a].upper()}\t{model.words[b]}\t{h}"
        for a, b, h in zip(first, second, human, strict=True)
    ]
    result = distembed.evaluate(model, benchmark(tmp_path, "\n".join([*lines, "the\tabsent\t1"])))
    dots = np.sum(model.vectors[first] * model.vectors[second], axis=1)
    lengths = np.linalg.norm(model.vectors, axis=1)
    expected = {
        "dot": dots,
        "cosine": dots / lengths[first] / lengths[second],
        "matrix": model.similarity().compute()[first, second],
    }
    for by, values in expected.items():
        assert result[by]["spearman"] == pytest.approx(stats.spearmanr(values, human)[0], abs=1e-4)
        assert result[by]["pearson"] == pytest.approx(stats.pearsonr(values, human)[0], abs=1e-4)
    assert (result["covered"], result["items"]) == (50, 51)


def test_analogies_match_gensim(model, tmp_path):
    generator = np.random.default_rng(0)
    lines = []
    for section in ("one", "two"):
        lines.append(f": {section}")
        for _ in range(30):
            a, b, c = generator.choice(model.words[:200], 3, replace=False)
            lines.append(f"{a} {b} {c} {model.analogy(a, b, c)[generator.integers(2)][0]}")
    file = benchmark(tmp_path, "\n".join([*lines, "the of and absent"]))
    accuracy, sections = model.to_gensim().evaluate_word_analogies(file, restrict_vocab=250)
    result = distembed.evaluate(model, file, candidates=250)
    assert 0 < result["score"] == pytest.approx(accuracy)
    assert result["sections"]["one"]["covered"] == len(
        sections[0]["correct"] + sections[0]["incorrect"]
    )


def test_no_covered_pair_gives_no_score(model, tmp_path):
    result = distembed.evaluate(model, benchmark(tmp_path, "cat dog 1\ncup mug 2\n"))
    assert (result["score"], result["coverage"]) == (None, 0)


@pytest.mark.parametrize(
    "content",
    [
        "cat dog 7.5\ncup null 10\n",
        "# A comment, 2 of them, here\ncat\tdog\t7.5\t1\t2\ncup\tnull\t10\t3\t4\n",
        'My pairs\n\nWord 1,Word 2,Human (mean)\n"cat","dog",7.5\n,,\ncup, null, 10',
        "wort1;wort2;wert\r\ncat;dog;7,5\r\ncup;null;10\r\n",
        "id\tword1\tword2\tPOS\tSD\tscore\n1\tcat\tdog\tN\t0.1\t7.5\n2\tcup\tnull\tN\t0.2\t10\n",
        "7.5,cat,dog\n10,cup,null\n",
    ],
)
def test_pair_files_as_people_save_them(tmp_path, content):
    pairs = read_benchmark(Location.of(benchmark(tmp_path, content)))
    assert pairs.items == [("cat", "dog"), ("cup", "null")]
    assert pairs.scores.tolist() == [7.5, 10]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a b 1\nc d 2\ne f high\n", "Line 3"),
        ("x,y,score\na,b,high\nc,d,2\ne,f,3\n", "Line 2"),
        ("a,b,NaN\nc,d,2\ne,f,3\n", "Line 1"),
        ("c,d,2\ne,f,3\nTotal,,5\n", "Line 3"),
        ("a b c d\ne f g\n", "Line 2"),
        ("", "not a benchmark"),
    ],
)
def test_bad_lines_are_named(tmp_path, content, message):
    with pytest.raises(distembed.InputError, match=message):
        read_benchmark(Location.of(benchmark(tmp_path, content)))


@pytest.mark.parametrize(
    ("name", "rows", "first"),
    [
        ("wordsim353/combined.csv", 353, 6.77),
        ("wordsim353/combined.tab", 353, 6.77),
        ("rw/rw.txt", 2034, 5.88),
        ("simlex999/SimLex-999.txt", 999, 1.58),
        ("men/MEN_dataset_natural_form_full", 3000, 50),
        ("sick/SICK_test_annotated.txt", 4927, 3.3),
        ("stsbenchmark/sts-test.csv", 1379, 2.5),
        ("stsbenchmark/sts-train.csv", 5749, 5),
        ("dscs/dscs_dataset.csv", 50, 3.6),
    ],
)
def test_published_files_are_read_whole(data, name, rows, first):
    pairs = read_benchmark(Location.of(data / "eval" / name))
    assert (len(pairs.items), pairs.scores[0]) == (rows, first)


def test_the_google_questions_are_read_whole():
    assert len(read_benchmark(Location.of(gensim_data("questions-words.txt"))).questions) == 19_544


def test_sentence_pairs(cli, model, model_path, text, tmp_path):
    lines = [*text.splitlines()[:79], "zzzz zzzz"]
    with pytest.warns(distembed.EmptySentenceWarning):
        vectors, means = model.embed(lines, "rce"), model.embed(lines, "mean", normalise=False)
    cosines = np.sum(vectors[::2] * vectors[1::2], axis=1)
    human = np.round(cosines + np.random.default_rng(0).normal(0, 0.2, 40), 2)
    rows = [
        f'news\t2012\t{n}\t{h}\t"{lines[2 * n]}\t{lines[2 * n + 1]}\n' for n, h in enumerate(human)
    ]
    file = benchmark(tmp_path, "".join(rows))
    result = distembed.evaluate(model, file, pooling="rce")
    expected = stats.pearsonr(cosines, human)
    assert (result["items"], result["covered"]) == (40, 39)
    assert result["score"] == pytest.approx(expected.statistic, abs=1e-5)
    assert result["interval"]["pearson"] == pytest.approx(expected.confidence_interval(), abs=0.08)
    assert result["norms"]["mean"]["mean"] == pytest.approx(np.linalg.norm(means, axis=1).mean())
    assert f"{result['score']:.3f}" in cli("evaluate", model_path, file, "--pooling", "rce")[1]


@pytest.mark.parametrize("delimiter", ",;\t")
def test_a_quoted_field_may_hold_a_line_break(tmp_path, delimiter):
    rows = [("a b\nc", "d e f", 1), ("g h i", "j, k\nl", 2), ("m n o", "p q r", 3)]
    with (tmp_path / "pairs").open("w", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)
    pairs = read_benchmark(Location.of(tmp_path / "pairs"))
    assert pairs.items == [("a b c", "d e f"), ("g h i", "j, k l"), ("m n o", "p q r")]
    assert pairs.scores.tolist() == [1, 2, 3]
