import bz2
import gzip
import importlib.util
import lzma

import numpy as np
import pytest
from backports import zstd
from gensim.models import KeyedVectors, fasttext

import distembed
from distembed.model.neighbours import unit

UNSEEN = ["barakk", "celelo2", "hépakos", "gulirx", "domamm"]


def cosines(first, second):
    return np.sum(unit(first) * unit(second), axis=1)


@pytest.mark.parametrize(
    ("ending", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma), ("zst", zstd)]
)
def test_the_name_chooses_format_and_compression(model, tmp_path, ending, module):
    for name in ("v.txt", "v.bin"):
        model.export(tmp_path / f"{name}.{ending}")
        (tmp_path / name).write_bytes(
            module.decompress((tmp_path / f"{name}.{ending}").read_bytes())
        )
        keyed = KeyedVectors.load_word2vec_format(tmp_path / name, binary=name == "v.bin")
        assert np.array_equal(keyed.vectors, model.vectors)


def test_fasttext_keeps_unseen_words_both_ways(model, tmp_path):
    native = pytest.importorskip("fasttext")

    model.export(path := str(tmp_path / "fasttext.bin"))
    words, own = model.words + UNSEEN, native.load_model(path)
    imported = distembed.import_vectors(path)
    imported.export(again := str(tmp_path / "again"), "fasttext")
    for theirs in (own, imported, *map(fasttext.load_facebook_vectors, (path, again))):
        found = cosines([theirs[word] for word in words], model[words])
        assert found[: len(model)].min() > 0.999
        assert np.median(found[len(model) :]) > 0.95
    assert cosines(imported[UNSEEN], [own[word] for word in UNSEEN]).min() > 0.9999
    assert np.array_equal(imported.counts, model.counts)


@pytest.mark.parametrize("size", [20, 200, -9000])
def test_a_fasttext_file_that_breaks_off_is_refused(model, tmp_path, size):
    model.export(path := tmp_path / "ft.bin")
    path.write_bytes(path.read_bytes()[: size if size > 0 else path.stat().st_size // 2])
    with pytest.raises(distembed.InputError, match="damaged fastText"):
        distembed.import_vectors(path)


def test_fasttext_takes_a_model_without_subwords(model, tmp_path):
    native = pytest.importorskip("fasttext")

    distembed.import_vectors(model.to_gensim()).export(tmp_path / "ft.bin")
    assert np.allclose(native.load_model(str(tmp_path / "ft.bin"))["barak"], model["barak"])


@pytest.mark.parametrize(
    ("pooling", "least"), [("sif", 0.9999), ("mean", 0.9999), ("compact", 0.9)]
)
def test_model2vec_pools_as_the_model_does(corpus, model_copy, text, tmp_path, pooling, least):
    from model2vec import StaticModel

    model = distembed.build(corpus, model_copy, dim=12, pooling=pooling)
    model.export(tmp_path / "static", "model2vec")
    lines = [
        f"({line.title()})!"
        for line in text.splitlines()[:60]
        if all(w in model for w in line.split())
    ]
    static = StaticModel.from_pretrained(tmp_path / "static")
    assert np.median(cosines(static.encode(lines), model.embed(lines))) > least
    assert np.median(cosines(static.encode(model.words), model.embed(model.words))) > least


@pytest.mark.slow
def test_spacy_finds_words_whatever_their_case(model, tmp_path):
    spacy = pytest.importorskip("spacy")

    model.export(tmp_path / "pipeline", "spacy")
    tokens = spacy.load(tmp_path / "pipeline")("Barak hépak")
    assert np.array_equal([token.vector for token in tokens], model[["barak", "hépak"]])


def test_tensors_come_with_their_words(model, tmp_path):
    from safetensors.numpy import load_file

    for name, load in (("a.npy", np.load), ("b.safetensors", lambda p: load_file(p)["embeddings"])):
        model.export(tmp_path / name)
        assert np.array_equal(load(tmp_path / name), model.vectors)
        assert (tmp_path / f"{name[0]}.words.txt").read_text("utf-8").splitlines() == model.words


def test_a_missing_library_is_named(model, tmp_path, monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda _: None)
    with pytest.raises(distembed.InputError, match="pip install spacy"):
        model.export(tmp_path / "pipeline", "spacy")
