import logging

import dask.bag
import numpy as np
import pytest

import distembed
from distembed.model.matrices import row_chunks
from tests.corpora import STEMS


def reused(caplog):
    return {message.split(":")[0] for message in caplog.messages if message.endswith("(reused)")}


def test_words_of_one_topic_are_neighbours(corpus, tmp_path):
    model = distembed.build(corpus, tmp_path, dim=6, subwords=False, subsample=1e-2)
    for stem in STEMS:
        assert all(word.startswith(stem) for word, _ in model.most_similar(stem + "ak"))


def test_a_new_dim_reuses_the_counts(corpus, model_copy, caplog):
    caplog.set_level(logging.INFO, "distembed")
    assert distembed.build(corpus, model_copy, dim=5).dim == 5
    assert reused(caplog) == {"corpus", "vocabulary", "cooccurrence", "weights"}


def test_a_changed_file_is_read_again(text, tmp_path):
    (tmp_path / "text").write_text(text, encoding="utf-8")
    distembed.build(tmp_path / "text", tmp_path / "m", dim=3)
    (tmp_path / "text").write_text(text.replace("bar", "zar"), encoding="utf-8")
    assert "zarak" in distembed.build(tmp_path / "text", tmp_path / "m", dim=3)


def test_a_replaced_model_lasts_one_more_build(corpus, model_copy):
    old = distembed.load(model_copy)
    distembed.build(corpus, model_copy, dim=5, keep_case=True)
    assert old.vectors.shape[1] == 12
    distembed.build(corpus, model_copy, dim=6, keep_case=True)
    assert len(list(model_copy.glob("eigenpairs-*"))) == 2
    assert len(list(model_copy.glob("tokens/*/zarr.json"))) == 1


def test_a_failed_build_leaves_the_finished_model(corpus, model, model_copy):
    with pytest.raises(distembed.InputError):
        distembed.build(corpus, model_copy, min_count=10**6)
    assert np.array_equal(distembed.load(model_copy).vectors, model.vectors)


def test_an_unfinished_model_does_not_load(corpus, tmp_path):
    with pytest.raises(distembed.InputError):
        distembed.build(corpus, tmp_path, min_count=10**6)
    with pytest.raises(distembed.InputError, match="has not finished"):
        distembed.load(tmp_path)


@pytest.mark.parametrize("output", [".", "notes.txt"])
def test_other_files_at_the_output_are_left_alone(corpus, tmp_path, output):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(distembed.InputError, match="-o"):
        distembed.build(corpus, tmp_path / output)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize("element", [str, str.split])
def test_a_bag_gives_the_files_vectors(text, model, tmp_path, element):
    bag = dask.bag.from_sequence(text.splitlines(), npartitions=3).map(element)
    assert np.array_equal(distembed.build(bag, tmp_path, dim=12).vectors, model.vectors)


def test_a_users_tokeniser_is_never_reused(corpus, tmp_path):
    upper = distembed.build(corpus, tmp_path, dim=3, tokeniser=lambda line: line.upper().split())
    assert "BARAK" in upper.words
    title = distembed.build(corpus, tmp_path, dim=3, tokeniser=lambda line: line.title().split())
    assert "Barak" in title.words


@pytest.mark.slow
def test_wikiextractor_shards_build_as_they_are(data, tmp_path):
    model = distembed.build(data / "wikipedia-2015/AA/wiki_0[0-5].bz2", tmp_path, dim=30)
    assert "curid" not in model
    assert {"four", "five"} & {word for word, _ in model.most_similar("three")}


@pytest.mark.slow
def test_a_large_matrix_cut_into_chunks_gives_the_same_vectors(corpus, tmp_path, request):
    whole = distembed.build(corpus, tmp_path / "whole", dim=5)
    request.getfixturevalue("small_tiles")
    chunked = [distembed.build(corpus, tmp_path / str(n), dim=5, workers=n) for n in (1, 3)]
    assert len(row_chunks(chunked[0].internal.stages["cooccurrence"])) > 2
    assert np.array_equal(chunked[0].vectors, chunked[1].vectors)
    np.testing.assert_allclose(chunked[0].vectors, whole.vectors, atol=2e-3)
