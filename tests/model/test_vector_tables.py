"""Tables of vectors, whose other columns must not become dimensions."""

import os

import numpy as np
import pandas
import pytest

import distembed
from distembed import InputError
from distembed.config import ImportOptions
from distembed.model.imports.foreign_vectors import open_vectors

VECTORS = np.random.default_rng(0).normal(size=(30, 4)).round(3)
WORDS = ["Apollo 11", *(f"w{number * 7 % 30}" for number in range(1, 30))]
COUNTS = list(range(1000, 970, -1))


def assert_holds(path, words=WORDS, vectors=VECTORS):
    entries = dict(open_vectors(path, ImportOptions(), None, None).entries)
    assert list(entries) == words
    np.testing.assert_allclose(list(entries.values()), vectors, atol=1e-6)


def frame(**first_columns):
    return pandas.DataFrame({**first_columns, **dict(zip("abcd", VECTORS.T, strict=True))})


def test_a_column_of_counts_gives_the_counts(tmp_path):
    frame(word=WORDS, count=COUNTS)[::-1].to_csv(tmp_path / "v.csv", index=False)
    model = distembed.import_vectors(tmp_path / "v.csv")
    assert (model.words, model.counts.tolist()) == (WORDS, COUNTS)
    np.testing.assert_allclose(model.vectors, VECTORS, atol=1e-6)


def test_tables_as_pandas_writes_them(tmp_path):
    path = tmp_path / "v.csv"
    pandas.DataFrame(VECTORS, index=pandas.Index(WORDS, name="movie")).to_csv(path)
    assert_holds(path)
    frame(word=WORDS).to_csv(path, header=False)
    assert_holds(path)
    frame(id=COUNTS, word=WORDS).assign(tag="noun").to_csv(path)
    assert_holds(path)
    frame(word=WORDS, freq=np.divide(COUNTS, 1e5)).to_csv(path)
    assert_holds(path)
    ids = [str(count) for count in COUNTS]
    pandas.DataFrame(VECTORS, index=ids).rename_axis("word").reset_index().to_csv(path)
    assert_holds(path, ids)
    pandas.DataFrame(VECTORS, index=ids).to_csv(path)
    assert_holds(path, ids)


@pytest.mark.parametrize("cell", [np.ndarray.tolist, list, np.asarray])
@pytest.mark.parametrize("dim", [4, 300])
def test_a_vector_may_be_in_one_cell(tmp_path, cell, dim):
    vectors = np.random.default_rng(0).normal(size=(30, dim))
    pandas.DataFrame({"name": WORDS, "v": [*map(cell, vectors)]}).to_csv(tmp_path / "v.csv")
    assert_holds(tmp_path / "v.csv", vectors=vectors)


def test_an_abridged_vector_is_refused(tmp_path):
    pandas.DataFrame({"word": ["a"], "v": [np.ones(2000)]}).to_csv(tmp_path / "v.csv")
    with pytest.raises(InputError, match="abridged"):
        assert_holds(tmp_path / "v.csv")


@pytest.mark.parametrize("header", [False, True])
def test_an_unknown_column_of_whole_numbers_is_refused(tmp_path, header):
    frame(word=WORDS, year=COUNTS).to_csv(tmp_path / "v.csv", index=False, header=header)
    with pytest.raises(InputError, match="Column 2 .* may be no dimension"):
        assert_holds(tmp_path / "v.csv")
    titles = ["word", "year", "d1", "d2", "d3", "d4"]
    frame(word=WORDS, year=COUNTS).to_csv(tmp_path / "v.csv", index=False, header=titles)
    assert_holds(tmp_path / "v.csv")


@pytest.mark.parametrize(
    ("name", "labels"),
    [
        ("vectors.tsv", "metadata.tsv"),
        ("vecs.tsv", "meta.tsv"),
        ("my_tensor.tsv", "my_metadata.tsv"),
        ("v.txt", "v.words.txt"),
    ],
)
def test_bare_numbers_take_the_words_beside_them(tmp_path, monkeypatch, name, labels):
    monkeypatch.chdir(tmp_path)
    np.savetxt(name, VECTORS, delimiter="\t")
    with pytest.raises(InputError, match="only numbers, and no words"):
        assert_holds(name)
    (tmp_path / labels).write_text("\n".join(WORDS[1:]))
    with pytest.raises(InputError, match="30 vectors, and .* 29 words"):
        assert_holds(name)
    (tmp_path / labels).write_text("\n".join(WORDS))
    assert_holds(name)


def test_punctuation_is_a_word_in_gloves_files(tmp_path):
    words = ["the", ",", '"', "word", ";", "|", "#", '"a"', "a\xa0b", "", "0.5"]
    rows = (" ".join([word, *map(str, row)]) for word, row in zip(words, VECTORS, strict=False))
    (tmp_path / "v.txt").write_text("\n".join(rows), "utf-8")
    assert_holds(tmp_path / "v.txt", words, VECTORS[: len(words)])


def test_florets_buckets_are_refused(tmp_path):
    (tmp_path / "v").write_text("2 2 4 5 2 2166136261 < >\n0 0.1 0.2\n1 0.3 0.4\n")
    with pytest.raises(InputError, match="floret"):
        assert_holds(tmp_path / "v")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="There are no named pipes here.")
def test_a_pipe_is_refused_before_it_is_read(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="is a pipe"):
        distembed.import_vectors(tmp_path / "pipe", skip_bad=True)


def test_counts_of_other_words_are_refused(tmp_path):
    (tmp_path / "v.txt").write_text("a 1 2\nb 3 4\n")
    (tmp_path / "counts").write_text("a/noun 5\n")
    with pytest.raises(InputError, match="No entry of --counts .* 'a/noun'"):
        distembed.import_vectors(tmp_path / "v.txt", counts=tmp_path / "counts")
