import numpy as np
import pandas
import pytest
from gensim.models import KeyedVectors

import distembed

PLAIN_WORDS = ["word", "0", "1", "007", "nan", "a,b", '"q', "x;", "=1+1", "'=1", "-5", "\\", "é語"]


def model_of(words):
    keyed = KeyedVectors(3)
    keyed.add_vectors(words, np.random.default_rng(0).normal(size=(len(words), 3)))
    return distembed.import_vectors(keyed)


@pytest.mark.mostly_slow
@pytest.mark.parametrize(
    ("name", "format"),
    [
        *((f"v.{ending}", None) for ending in ["txt", "bin", "csv", "tsv", "csv.gz", "parquet"]),
        *((f"v.{ending}", None) for ending in ["parquet.gz", "npy", "npy.xz", "safetensors"]),
        ("v", "glove"),
        ("v", "projector"),
        ("v", "fasttext"),
    ],
)
def test_import_reads_what_export_wrote(tmp_path, name, format):
    model = model_of(PLAIN_WORDS)
    model.export(tmp_path / name, format)
    imported = distembed.import_vectors(tmp_path / name)
    assert imported.words == model.words
    assert np.array_equal(imported.vectors, model.vectors)
    assert imported.info()["estimated_counts"]


@pytest.mark.parametrize("name", ["v.parquet", "fasttext.bin"])
def test_counts_come_back(model, tmp_path, name):
    model.export(tmp_path / name)
    imported = distembed.import_vectors(tmp_path / name)
    assert imported.words == model.words
    assert np.array_equal(imported.counts, model.counts)
    assert np.allclose(imported.vectors, model.vectors, atol=1e-4)


@pytest.mark.parametrize(("name", "separator"), [("v.csv", ","), ("v.tsv", "\t")])
def test_a_table_is_a_real_one_and_runs_no_formula(tmp_path, name, separator):
    words = ["new york", 'say "a,b"', "a\tb", "a\nb", " x ", "=1+1", "@a", "-"]
    model = model_of(words)
    model.export(tmp_path / name)
    table = pandas.read_csv(tmp_path / name, sep=separator, index_col="word")
    assert table.index.tolist() == [*words[:5], "'=1+1", "'@a", "-"]
    assert np.array_equal(table.to_numpy(np.float32), model.vectors)
    assert distembed.import_vectors(tmp_path / name).words == words


def test_a_parquet_export_survives_editing_in_pandas(model, tmp_path):
    model.export(tmp_path / "v.parquet")
    pandas.read_parquet(tmp_path / "v.parquet")[::-1].to_parquet(tmp_path / "v.parquet")
    imported = distembed.import_vectors(tmp_path / "v.parquet")
    assert np.array_equal(imported.counts, model.counts)
    assert np.array_equal(imported[model.words], model.vectors)


def test_the_projectors_first_number_is_not_taken_for_a_word(model, tmp_path):
    model.export(tmp_path / "board", "projector")
    assert distembed.import_vectors(tmp_path / "board/vectors.tsv").words == model.words


def test_what_cannot_be_read_back_says_why(model, tmp_path):
    def assert_refused(name, message):
        with pytest.raises(distembed.InputError, match=message):
            distembed.import_vectors(tmp_path / name)

    for name in ("v.npy", "v.parquet", "v.csv"):
        model.export(tmp_path / name)
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-40])
    assert_refused("v.npy", "breaks off")
    assert_refused("v.parquet", "not whole Parquet")
    assert_refused("v.csv", f"Line {len(model) + 1:,} .* --skip-bad")
    (tmp_path / "v.words.txt").write_text("one\n")
    assert_refused("v.npy", "has 1 words")
    (tmp_path / "v.words.txt").unlink()
    assert_refused("v.npy", "List one for each row in .*v.words.txt")
    pandas.DataFrame({"text": ["a"]}).to_parquet(tmp_path / "texts.parquet")
    assert_refused("texts.parquet", "has the columns text")
    assert_refused("", "is a folder")


@pytest.mark.parametrize("ending", ["json", "JSONL.gz", "xlsx", "npz", "h5", "pkl", "zip", "html"])
def test_a_name_that_promises_another_format_is_refused(model, tmp_path, ending):
    with pytest.raises(distembed.InputError, match="give --format"):
        model.export(tmp_path / f"v.{ending}")
    assert not list(tmp_path.iterdir())
    model.export(tmp_path / f"v.{ending}", "word2vec")
    assert distembed.import_vectors(tmp_path / f"v.{ending}").words == model.words


@pytest.mark.parametrize("name", ["v", "v.vec", "v.w2v", "v.emb", "wiki.en", "wiki.ps", "v.300d"])
def test_other_names_get_word2vecs_text(model, tmp_path, name):
    model.export(tmp_path / name)
    assert KeyedVectors.load_word2vec_format(tmp_path / name).index_to_key == model.words
