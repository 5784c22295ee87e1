import numpy as np
import pytest
from gensim.models import KeyedVectors

import distembed
from distembed.analysis.benchmarks.word_vectors import score_lookalikes

ANGLES = {f"{kind}{n}": base + n for kind, base in (("cat", 0), ("dog", 90)) for n in range(6)}


@pytest.fixture
def fan(tmp_path):
    keyed, angles = KeyedVectors(2), np.radians([*ANGLES.values()])
    keyed.add_vectors(list(ANGLES), np.column_stack([np.cos(angles), np.sin(angles)]))
    return distembed.import_vectors(keyed, tmp_path / "fan")


@pytest.mark.parametrize("mark", ",;\t")
def test_purity_is_the_share_of_neighbours_in_the_category(fan, tmp_path, mark):
    """One cat is listed as a dog: it scores 0, the other cats 4 of 5, and the dogs 1."""
    rows = [("", "Category", "Word"), *((1, "dog" if w == "cat0" else w[:3], w) for w in ANGLES)]
    rows += [(2, "cat", "unknown"), (3, "cat", "")]
    (tmp_path / "c").write_text("".join(mark.join(map(str, row)) + "\n" for row in rows))
    result = distembed.evaluate(fan, tmp_path / "c")
    assert (result["items"], result["covered"]) == (13, 12)
    assert result["interval"][0] < result["score"] == pytest.approx(10 / 12)


def test_an_outlier_is_the_least_alike(cli, fan, tmp_path):
    (tmp_path / "o").write_text(
        "outliers,words\n\"['dog1', 'cat2', 'what', '']\",\"['cat0', 'cat1', 'cat5', 'no']\"\n"
    )
    result = distembed.evaluate(fan, tmp_path / "o")
    assert (result["items"], result["covered"], result["score"]) == (3, 2, 0.5)
    assert result["interval"] == pytest.approx([0.0945, 0.9055], abs=1e-3)
    assert "0.095 to 0.905" in cli("evaluate", tmp_path / "fan", tmp_path / "o")[1]


def test_analogies_are_divided_by_kind(fan, tmp_path):
    (tmp_path / "a").write_text(": pets\ncat0 dog0 cat1 cat3\n: gram1\ncat0 cat1 dog0 dog1\n")
    result = distembed.evaluate(fan, tmp_path / "a")
    assert [result[kind]["score"] for kind in ("semantic", "grammatical")] == [0, 1]


def test_without_a_file_it_scores_lookalikes(cli, model, model_path):
    expected = score_lookalikes(model.words, model.vectors)["score"]
    assert 0 < distembed.evaluate(model)["score"] == expected
    assert "lookalikes" in cli("evaluate", model_path)[1]


@pytest.mark.parametrize(
    "words",
    [
        "walking walked walks walk walkway catwalk run go ran step hike",
        "kindern kinder kindes kind kindbett enkelkind sohn bub magd eltern knabe",
    ],
)
def test_only_lookalikes_with_another_stem_count(words):
    """The word of rank 200 has three inflections, two compounds and five others as neighbours."""
    vectors = np.repeat(np.eye(2, dtype=np.float32), [200, 11], axis=0)
    result = score_lookalikes(["x"] * 200 + words.split(), vectors)
    assert (result["items"], result["score"]) == (1, pytest.approx(0.2))
