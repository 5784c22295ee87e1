import gc
import pickle
import tempfile
from pathlib import Path

import dask.bag
import dask.dataframe
import nbclient
import nbformat
import numpy as np
import pandas
import pytest
from gensim import corpora, utils
from gensim.models import doc2vec, word2vec
from gensim.test.utils import datapath

import distembed

QUICK = {"dim": 4, "refine": 0, "subwords": False}


def same_hits(ours, theirs):
    assert [word for word, _ in ours] == [word for word, _ in theirs]
    assert np.allclose([own for _, own in ours], [own for _, own in theirs], atol=1e-5)


def test_the_steps_of_gensims_tutorial():
    class News:
        def __iter__(self):
            with open(datapath("lee_background.cor")) as lines:
                yield from map(utils.simple_preprocess, lines)

    model = distembed.build(News())
    keyed = model.to_gensim()
    assert (model.wv.index_to_key[0], model.wv["king"].shape) == ("the", (100,))
    assert np.array_equal(model[["police", "fire"]], keyed[["police", "fire"]])
    assert model.similarity("police", "fire") == pytest.approx(
        keyed.similarity("police", "fire"), abs=1e-6
    )
    for query in (
        {"positive": "police"},
        {"positive": ["israel", "australian"], "negative": ["australia"], "topn": 3},
        {"positive": [("fire", 2.0), ("police", -0.5)], "restrict_vocab": 200},
        {"positive": [model["fire"] * 3]},
    ):
        same_hits(model.most_similar(**query), keyed.most_similar(**query))
    assert np.allclose(
        model.most_similar("fire", topn=None), keyed.most_similar("fire", topn=None), atol=1e-6
    )
    for word, hits in zip(
        model.words[:50], model.neighbours(model.words[:50], 4, 900), strict=True
    ):
        same_hits(hits, keyed.most_similar(word, topn=4, restrict_vocab=900))
    words = ["fire", "firefighters", "blaze", "arafat", "?"]
    assert model.doesnt_match(words) == keyed.doesnt_match(words) == "arafat"
    assert model.n_similarity(words[:2], words[2:]) == pytest.approx(
        keyed.n_similarity(words[:2], words[2:]), abs=1e-6
    )
    assert model.wv.evaluate_word_pairs(datapath("wordsim353.tsv"))[2] < 100
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model").touch()
        model.save(f"{folder}/model")
        assert np.array_equal(distembed.load(f"{folder}/model").vectors, model.vectors)
        assert distembed.verify(f"{folder}/model") == []


def reused_list(lines):
    tokens = []
    for line in lines:
        tokens[:] = line.split()
        yield tokens


SOURCES = {
    "a generator": lambda lines, _: (f"{line}\n" for line in lines),
    "one list, filled again": lambda lines, _: reused_list(lines),
    "pandas": lambda lines, _: pandas.Series([None, *lines, None], dtype="string"),
    "pandas lists": lambda lines, _: pandas.Series([np.nan, *map(str.split, lines)]),
    "Dask": lambda lines, _: dask.dataframe.from_pandas(pandas.Series([*lines, None]), 3),
    "LineSentence": lambda _, file: word2vec.LineSentence(str(file)),
    "TaggedLineDocument": lambda _, file: doc2vec.TaggedLineDocument(str(file)),
    "TextCorpus": lambda _, file: corpora.TextCorpus(
        str(file), None, False, [utils.to_unicode], str.split, []
    ),
}


@pytest.mark.mostly_slow
@pytest.mark.parametrize("source", SOURCES)
def test_text_in_memory_gives_the_bits_of_its_file(model, corpus, text, source):
    texts = SOURCES[source](text.splitlines(), corpus)
    assert np.array_equal(
        distembed.build(texts=texts, dim=12, partition_size=20_000).vectors, model.vectors
    )


def test_a_stream_goes_to_a_cluster(model, text, scheduler, tmp_path):
    built = distembed.build(
        texts=iter(text.splitlines()), output=tmp_path, dim=12, scheduler=scheduler
    )
    assert np.array_equal(built.vectors, model.vectors)


def test_integer_ids_are_words():
    walks = np.random.default_rng(0).integers(100, 130, (200, 9))
    model = distembed.build(walks, **QUICK)
    assert model.counts[model.index(107)] == (walks == 107).sum()
    assert 107 in model
    assert model.most_similar(np.int64(107)) == model.most_similar("107")
    assert np.array_equal(model.embed(walks[:2]), distembed.embed(model, walks[:2].tolist()))


@pytest.mark.slow
@pytest.mark.parametrize("given", [list, dask.bag.from_sequence])
def test_queries_are_split_into_the_models_own_tokens(text, given):
    lists = [[*line.split(), "c++", "don't", "NYC"] for line in text.splitlines()[:99]]
    model = distembed.build(given(lists), **QUICK)
    tokens = ["barak", "c++", "don't", model.words[model.index("NYC")], "the", "of"]
    assert model.tokenise(sentence := "Barak (C++), don't NYC. the/of") == tokens
    assert np.array_equal(model.embed(sentence), model.embed([tokens])[0])


def test_a_temporary_model_lasts_while_anything_needs_it(text):
    model = distembed.build(texts=text.splitlines()[:99], **QUICK)
    folder, matrix, vectors = Path(model.info()["location"]), model.cooccurrence, model.vectors
    pickled = pickle.dumps(model)
    del model
    gc.collect()
    assert matrix.sum().compute() > 0
    del matrix
    gc.collect()
    assert not folder.exists()
    assert np.array_equal(pickle.loads(pickled).vectors, vectors)


@pytest.mark.parametrize(
    ("call", "remedy"),
    [
        ({"corpus": ["the cat sat"]}, "pass text as texts="),
        ({"texts": pandas.DataFrame({"text": ["a"]})}, "Select its column"),
        ({"corpus": [[(0, 1)]]}, "A token cannot be a tuple"),
        ({"sentences": [["a"]]}, "called 'texts'"),
        ({"texts": ["a"], "vector_size": 5}, "called 'dim'"),
        ({"texts": ["a"], "epochs": 5}, "counted once"),
    ],
)
def test_mistakes_get_their_remedy(call, remedy):
    with pytest.raises(distembed.InputError, match=remedy):
        distembed.build(**call)


@pytest.mark.parametrize(
    ("flag", "remedy"),
    [
        ("-size", "--dim"),
        ("-minCount", "--min-count"),
        ("-output", "--output"),
        ("--x-max", "no rate"),
    ],
)
def test_other_programs_flags_get_their_counterpart(cli, corpus, flag, remedy):
    status, _, errors = cli("build", corpus, flag, 5)
    assert (status, remedy in errors) == (2, True)


@pytest.mark.slow
def test_a_notebook_shows_bars_and_a_summary(corpus):
    code = f"import distembed; distembed.build({str(corpus)!r}, dim=4)"
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
    bars, summary = nbclient.execute(notebook).cells[0].outputs
    assert bars["data"]["text/html"].count("<progress value='1' max='1'>") == 9
    assert "4 dimensions" in summary["data"]["text/html"]


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::distembed.CorpusWarning")
def test_a_zero_vector_has_the_cosine_zero_in_gensim(text):
    model = distembed.build(texts=text.splitlines() + ["alone"] * 5, dim=5)
    assert not model["alone"].any()
    assert dict(model.wv.most_similar("the", topn=len(model)))["alone"] == 0
