"""A model that was built with a function splits text with it, or says that it lacks it."""

import pickle
import threading

import numpy as np
import pytest
from sklearn.base import clone

import distembed


def split(line):
    return line.upper().split("|")


@pytest.fixture(scope="module")
def lines(text):
    return ["|".join(line.split()) for line in text.splitlines() if len(line) > 60]


@pytest.fixture(scope="module")
def folder(lines, tmp_path_factory):
    folder = tmp_path_factory.mktemp("function")
    (folder / "in.txt").write_text("\n".join(lines), "utf-8")
    pairs = (f"{lines[n]} a b c\t{lines[n + 1]}\t{n}\n" for n in range(9))
    (folder / "pairs.tsv").write_text("".join(pairs), "utf-8")
    return folder


@pytest.fixture(scope="module")
def built(lines, folder):
    return distembed.build(texts=lines, output=folder / "m", dim=6, tokeniser=lambda s: split(s))


def assert_splits(model, lines):
    vectors = model.embed(lines[:9])
    assert vectors.any(axis=1).all()
    assert np.array_equal(vectors, model.embed(map(split, lines[:9])))
    assert model.tokenise(lines[0]) == split(lines[0])
    assert np.array_equal(model.levels(lines[0]), model.levels(split(lines[0])))


@pytest.mark.slow
def test_every_model_that_comes_of_it_keeps_the_function(built, lines, folder, tmp_path):
    temporary = distembed.build(folder / "in.txt", dim=6, tokeniser=lambda line: split(line))
    saved = built.save(tmp_path / "saved")
    for model in (
        built,
        saved,
        temporary,
        distembed.rce(texts=lines, dim=6, epochs=1, tokeniser=split),
        distembed.load(folder / "m", tokeniser=split),
        distembed.slim(built, tmp_path / "slim"),
        distembed.guide(built, synonyms=[("BARAK", "CELAK")]),
        distembed.fit_sif(saved, folder / "in.txt"),
        pickle.loads(pickle.dumps(built)),
        pickle.loads(pickle.dumps(temporary)),
    ):
        assert_splits(model, lines)


def test_every_function_uses_it(built, lines, folder, scheduler, tmp_path):
    expected = built.embed(map(split, lines))
    distembed.embed(built, folder / "in.txt", tmp_path / "v.npy", scheduler=scheduler)
    assert np.array_equal(np.load(tmp_path / "v.npy"), expected)
    assert distembed.search(built, tmp_path / "v.npy", lines[4])[0]["row"] == 4
    assert distembed.evaluate(built, folder / "pairs.tsv")["coverage"] == 1
    vectorizer = clone(distembed.SentenceVectorizer(built)).fit(lines)
    assert np.array_equal(pickle.loads(pickle.dumps(vectorizer)).transform(lines), expected)
    files = folder / "in.txt", tmp_path / "swept", folder / "pairs.tsv"
    [trial] = distembed.sweep(*files, {"dim": [4]}, tokeniser=split)
    assert trial["results"][0]["coverage"] == 1


def test_without_it_only_lists_of_tokens_are_taken(cli, built, lines, folder, tmp_path):
    model = distembed.load(folder / "m")
    tokens = [split(line) for line in lines]
    distembed.embed(model, texts=tokens, output=tmp_path / "v.npy")
    assert np.array_equal(np.load(tmp_path / "v.npy"), built.embed(lines))
    with pytest.warns(distembed.EmptySentenceWarning):
        assert np.array_equal(model.embed([None, tokens[0]])[1], built.embed(lines[0]))
    for take in (model.embed, model.tokenise, model.levels):
        with pytest.raises(distembed.InputError, match="tokeniser=function"):
            take(lines[0])
    for command, *arguments in (
        ("embed", folder / "in.txt", "-o", tmp_path / "w.npy"),
        ("search", tmp_path / "v.npy", lines[0]),
        ("compare", lines[0], lines[1]),
        ("evaluate", folder / "pairs.tsv"),
        ("fit-sif", folder / "in.txt"),
    ):
        status, _, errors = cli(command, folder / "m", *arguments)
        assert status != 0
        assert "tokeniser=function" in errors


def test_a_function_that_cannot_be_pickled_is_left_out(built, lines, folder):
    lock = threading.Lock()

    def locked(line):
        with lock:
            return split(line)

    model = pickle.loads(pickle.dumps(distembed.load(folder / "m", tokeniser=locked)))
    assert np.array_equal(model.vectors, built.vectors)
    with pytest.raises(distembed.InputError, match="tokeniser=function"):
        model.embed(lines)


def test_a_model_with_a_stored_tokeniser_takes_no_other(model_path):
    with pytest.raises(distembed.InputError, match="Drop tokeniser="):
        distembed.load(model_path, tokeniser=split)
