import subprocess
import sys
import warnings

import dask.bag
import numpy as np
import pyarrow.parquet
import pytest
from gensim.models import KeyedVectors

import distembed

ODD = ["<unk>", "</s>", "nan", "null", "007", "new york", "=1+1", '"q']


@pytest.fixture(scope="module")
def odd(text, tmp_path_factory):
    lines = [[ODD[n % len(ODD)], *line.split()] for n, line in enumerate(text.splitlines())]
    return distembed.build(dask.bag.from_sequence(lines), tmp_path_factory.mktemp("odd"), dim=7)


def test_lookups_use_the_models_tokeniser(model):
    assert np.array_equal(model["HE\u0301PAK"], model.vectors[model.words.index("hépak")])
    assert "The" in model
    assert model.tokenise("The end.") == ["the", "end"]


def test_an_unknown_word_gets_close_spellings(corpus, tmp_path):
    model = distembed.build(corpus, tmp_path, dim=3, subwords=False)
    with pytest.raises(KeyError, match="Did you mean 'barak'"):
        model["barakk"]


def test_queries_agree_with_gensim(model):
    keyed = model.to_gensim()
    for ours, theirs in [
        (model.most_similar("barak"), keyed.most_similar("barak")),
        (model.most_similar(model["the"], topn=3), keyed.similar_by_vector(model["the"], topn=3)),
        (
            model.analogy("barak", "baral", "celak"),
            keyed.most_similar(["baral", "celak"], ["barak"]),
        ),
    ]:
        assert dict(ours) == pytest.approx(dict(theirs), abs=1e-5)
    assert len(model.most_similar("the", topn=10**6)) == len(model) - 1


@pytest.mark.mostly_slow
@pytest.mark.parametrize(
    ("format", "options"),
    [("word2vec", {}), ("word2vec-binary", {"binary": True}), ("glove", {"no_header": True})],
)
def test_gensim_reads_the_text_and_binary_exports(odd, tmp_path, format, options):
    odd.export(tmp_path / "out", format)
    keyed = KeyedVectors.load_word2vec_format(tmp_path / "out", **options)
    assert keyed.index_to_key == [word.replace(" ", "_") for word in odd.words]
    assert np.array_equal(keyed.vectors, odd.vectors)


def test_keyed_vectors_have_real_counts(odd, tmp_path):
    odd.export(tmp_path / "out.kv", "gensim")
    keyed = KeyedVectors.load(str(tmp_path / "out.kv"))
    assert [keyed.get_vecattr(word, "count") for word in odd.words] == odd.counts.tolist()
    assert np.array_equal(keyed["new york"], odd["new york"])


def test_parquet_and_projector(odd, tmp_path):
    odd.export(tmp_path / "out.parquet", "parquet")
    table = pyarrow.parquet.read_table(tmp_path / "out.parquet").to_pydict()
    assert table == {
        "word": odd.words,
        "count": odd.counts.tolist(),
        "vector": odd.vectors.tolist(),
    }
    odd.export(tmp_path / "board", "projector")
    assert np.array_equal(np.loadtxt(tmp_path / "board/vectors.tsv", np.float32), odd.vectors)
    labels = (tmp_path / "board/metadata.tsv").read_text(encoding="utf-8").splitlines()[1:]
    assert [label.split("\t")[0] for label in labels] == [
        f"'{word}" if word in ("=1+1", '"q') else word for word in odd.words
    ]


def test_a_refused_export_keeps_the_old_file(tmp_path):
    lines = [["a b", "c", "a_b", "d", "c", "e"]] * 9
    model = distembed.build(dask.bag.from_sequence(lines), tmp_path / "m", dim=2)
    (tmp_path / "out").write_text("1 1\nold 0.5\n")
    with pytest.raises(distembed.InputError, match="parquet"):
        model.export(tmp_path / "out")
    assert (tmp_path / "out").read_text() == "1 1\nold 0.5\n"


def test_a_query_imports_no_scheduler_compiler_or_trainer(model_path):
    script = (
        "import sys; from distembed.cli.main import run; run(['similar', sys.argv[1], 'barako']);"
        "print({'dask', 'numba', 'gensim', 'scipy'} & set(sys.modules))"
    )
    result = subprocess.run(
        [sys.executable, "-c", script, model_path], capture_output=True, check=True
    )
    assert result.stdout.splitlines()[-1] == b"set()"


@pytest.mark.filterwarnings("error")
def test_a_matrix_of_many_chunks_gives_no_warning(model, monkeypatch):
    corner = model.similarity()[:20, :20].compute()
    monkeypatch.setattr("distembed.model.similarity.BLOCK_WORDS", 8)
    matrix = model.similarity()
    assert matrix.numblocks[0] > 10
    np.testing.assert_allclose(matrix[:20, :20].compute(), corner, atol=1e-6)


def test_a_vector_from_spelling_alone_comes_with_a_warning(model):
    queries = [
        lambda: model["barakks"],
        lambda: model[["the", "barakks"]],
        lambda: model.similarity("barakks", "the"),
        lambda: model.most_similar("barakks"),
        lambda: model.neighbours(["barakks"]),
        lambda: model.analogy("the", "of", "barakks"),
        lambda: model.doesnt_match(["the", "of", "barakks"]),
    ]
    for query in queries:
        with pytest.warns(
            distembed.UnknownWordWarning, match="spelling alone: 'barakks'"
        ) as caught:
            query()
        assert [warning.filename for warning in caught] == [__file__]
    with pytest.warns(distembed.UnknownWordWarning, match="left out: 'qqq'"):
        model.n_similarity(["the", "qqq"], ["of"])
    with warnings.catch_warnings(action="error"):
        model.similarity("The", "of")


@pytest.mark.parametrize("word", [107, "the", True])
def test_one_word_has_no_similarity(model, word):
    with pytest.raises(distembed.InputError, match="Give two words"):
        model.similarity(word)
