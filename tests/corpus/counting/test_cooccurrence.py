import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import distembed
from distembed.kernels.pairs import draw_kept
from tests import oracle
from tests.corpora import topical_text

pytestmark = pytest.mark.usefixtures("small_tiles")


def counted(text, folder, **options):
    folder.mkdir(exist_ok=True)
    (folder / "text.txt").write_text(text, encoding="utf-8")
    model = distembed.build(folder / "text.txt", folder / "model", dim=1, subwords=False, **options)
    return model, model.cooccurrence.compute()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shape", "weights"), [("flat", [1] * 4), ("linear", [4, 3, 2, 1]), ("harmonic", [12, 6, 4, 3])]
)
def test_counts_match_the_oracle(text, tmp_path, shape, weights):
    options = {"window": 4, "window_shape": shape, "subsample": 0, "min_count": 20}
    model, matrix = counted(text, tmp_path, max_contexts=50, partition_size=9000, **options)
    lines = [line.split() for line in text.splitlines()]
    words, counts = oracle.vocabulary(lines, 20)
    assert model.words == words
    assert model.counts.tolist() == [counts[word] for word in words]
    sided = [oracle.count(lines, words, words[:50], [1], [side]) for side in (-1, 1)]
    assert np.array_equal(
        matrix, np.hstack([oracle.count(lines, words, words[:50], weights), *sided])
    )
    assert model.context_words[::50] == [words[0], f"{words[0]} _", f"_ {words[0]}"]


def test_subsampled_words_are_removed_before_windowing(text, tmp_path):
    model, matrix = counted(text, tmp_path, subsample=1e-3, directional=0, seed=3)
    chance = dict(zip(model.words, np.sqrt(1e-3 * len(text.split()) / model.counts), strict=True))
    lines = []
    position = 0
    for line in map(str.split, text.splitlines()):
        chances = np.array([min(1, chance.get(word, 1)) for word in line], np.float32)
        stream = np.arange(len(line), dtype=np.uint32)
        kept = draw_kept(stream, chances, position, np.uint64(3))
        position += len(line)
        lines.append(np.array(line)[kept].tolist())
    kept_share = sum(line.count("the") for line in lines) / text.split().count("the")
    assert kept_share == pytest.approx(chance["the"], rel=0.2)
    assert np.array_equal(matrix, oracle.count(lines, model.words, model.words, [5, 4, 3, 2, 1]))


@pytest.mark.slow
@pytest.mark.parametrize("one_line", [False, True])
@pytest.mark.parametrize("subsample", [1e-2, 1e-7])
def test_counts_do_not_depend_on_partitions_or_workers(tmp_path, one_line, subsample):
    text = topical_text(250).replace("\n", " " if one_line else "\n")
    whole, expected = counted(text, tmp_path / "whole", subsample=subsample, workers=1)
    for size, workers in [(700, 3), (4001, 2)]:
        options = {"subsample": subsample, "partition_size": size, "workers": workers}
        model, matrix = counted(text, tmp_path / str(size), **options)
        assert np.array_equal(matrix, expected)
        assert np.array_equal(model.vectors, whole.vectors)


@pytest.mark.slow
@given(
    st.lists(st.lists(st.sampled_from(["a", "bé", "c", "dd", "e"]), max_size=25), max_size=4),
    st.integers(8, 40),
    st.integers(1, 9),
)
def test_any_cut_gives_the_oracles_counts(tmp_path_factory, lines, size, window):
    lines = [*lines, ["a", "c", "x", "y", "y"]]
    options = {"recipe": "hpca", "min_count": 1, "window": window, "partition_size": size}
    text = "\n".join(map(" ".join, lines))
    model, matrix = counted(text, tmp_path_factory.mktemp("cut"), **options)
    assert np.array_equal(matrix, oracle.count(lines, model.words, model.words, [1] * window))


@pytest.mark.slow
def test_blank_lines_change_no_draw(text, tmp_path):
    spaced = "\n\n".join(text.splitlines())
    assert np.array_equal(counted(text, tmp_path / "a")[1], counted(spaced, tmp_path / "b")[1])


@pytest.mark.parametrize("separator", ["\n", " "])
def test_copies_of_a_line_are_thinned_independently(tmp_path, separator):
    copies, subsample = 4000, 0.02
    text = f"kernel panic not syncing{separator}" * copies
    model, matrix = counted(text, tmp_path, subsample=subsample, window=1, directional=0)
    chance = np.sqrt(subsample * 4)
    pairs = matrix[model.index("kernel"), model.index("panic")]
    # On one long line, the two also meet across tokens that were dropped.
    most = 1.2 if separator == "\n" else 2.6
    assert 0.8 < pairs / (copies * chance**2) < most


def test_counts_beyond_32_bits_are_exact(tmp_path):
    length, window = 6000, 1000
    _, matrix = counted(
        "a " * length + "\nb c\n",
        tmp_path,
        recipe="hpca",
        min_count=1,
        window=window,
        window_shape="linear",
    )
    expected = sum(2 * (length - d) * (window + 1 - d) for d in range(1, window + 1))
    assert matrix[0, 0] == expected > 2**32
