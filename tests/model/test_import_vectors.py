import gzip

import numpy as np
import pytest

import distembed


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("kind", ["word2vec", "word2vec-binary", "glove"])
def test_files_from_gensim_become_models(cli, model, tmp_path, monkeypatch, kind, packed):
    monkeypatch.setattr("distembed.model.import_vectors.CHUNK_ROWS", 101)
    path = tmp_path / "vectors"
    model.to_gensim().save_word2vec_format(
        str(path), binary="binary" in kind, write_header=kind != "glove"
    )
    path.write_bytes(gzip.compress(path.read_bytes()) if packed else path.read_bytes())
    assert cli("import", path, "-o", tmp_path / "m")[0] == 0
    imported = distembed.load(tmp_path / "m")
    assert imported.words == model.words
    assert np.array_equal(imported.vectors, model.vectors)
    assert np.array_equal(imported.embed(["The barak"], "rce"), model.embed(["The barak"], "rce"))
    assert np.linalg.norm(imported.embed("The barak")) == pytest.approx(1)
    assert cli("info", tmp_path / "m")[0] == 0


def test_spaces_repeats_and_capitals(tmp_path):
    (tmp_path / "glove.txt").write_text("the 1 0\n. . . 0 1\nthe 5 5\nParis 2 1\n")
    model = distembed.import_vectors(tmp_path / "glove.txt", tmp_path / "m")
    assert model.words == ["the", ". . .", "Paris"]
    assert model.embed("the Paris", "mean", normalise=False).tolist() == [1.5, 0.5]


def test_keyed_vectors_in_memory(model, tmp_path):
    assert np.array_equal(
        distembed.import_vectors(model.to_gensim(), tmp_path).vectors, model.vectors
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\x80\x04anything", "is a pickle"),
        (b"3 2\na 1 2\nb 3 4\n", "announces 3 words but has 2"),
        (b"2 2\na " + bytes(8) + b"b \0\0", "announces 2 words but has 1"),
        (b"a 1 2\nb 3\n", "Line 2"),
        (b"a 1 nan\n", "NaN"),
        (b"", "no vectors"),
    ],
)
def test_bad_files_are_refused(tmp_path, content, message):
    (tmp_path / "vectors").write_bytes(content)
    with pytest.raises(distembed.InputError, match=message):
        distembed.import_vectors(tmp_path / "vectors", tmp_path / "m")


def test_what_is_neither_a_path_nor_gensims_is_refused(tmp_path):
    with pytest.raises(distembed.InputError, match="Cannot import a dict. Give the path"):
        distembed.import_vectors({"river": [1.0, 2.0]}, tmp_path / "m.zarr")
