import numpy as np
import pyarrow.parquet
import pytest
from gensim.models import KeyedVectors, Word2Vec

import distembed
from tests.corpora import tarred, zipped

PLAIN = "the 0.5 -1 2\n7 1.5 0 1e-3\nof 0 1 2\n"


def imported(tmp_path, content, **options):
    (tmp_path / "file").write_bytes(content.encode() if isinstance(content, str) else content)
    return distembed.import_vectors(tmp_path / "file", **options)


@pytest.mark.parametrize(
    "content",
    [
        "3 3\nthe 0.5 -1 2 \n7 1.5 0 1e-3 \nof 0 1 2 \n",
        "the  0.5  -1  2\r\n7\t1.5\t0\t1e-3\r\n\r\nof 0 1 2",
        '"V1" "V2" "V3"\n"the" 0.5 -1 2\n"7" 1.5 0 1e-03\n"of" 0 1 2\n',
        '"","V1","V2","V3"\n"the",0.5,-1,2\n"7",1.5,0,0.001\n"of",0,1,2\n',
        '"","word","a","b","c"\n"1","the",0.5,-1,2\n"2","7",1.5,0,0.001\n"3","of",0,1,2\n',
        ",0,1,2\nthe,0.5,-1,2\n7,1.5,0,0.001\nof,0,1,2\n",
        "\ufeffMy vectors;;;\r\nword;x;y;z\r\n"
        "the;0,5;-1;2\r\n7;1,5;0;1,00E-03\r\nof;0;1;2\r\n;;;\r\n",
        "word\tx\ty\tz\nthe\t0,5\t-1\t2\n7\t1,5\t0\t0,001\nof\t0\t1\t2\n".encode("utf-16"),
        "Year,2026\n\nword,x,y,z,\nthe,0.5,-1,2,\n7,1.5,0,0.001,\nof,0,1,2,\n",
        tarred({"README": "Vectors", "model.txt": PLAIN}, "gz"),
    ],
    ids=range(10),
)
def test_as_programs_and_spreadsheets_write_them(tmp_path, content):
    model = imported(tmp_path, content)
    assert model.words == ["the", "7", "of"]
    assert np.allclose(model.vectors, [[0.5, -1, 2], [1.5, 0, 0.001], [0, 1, 2]])


def test_the_user_chooses_among_an_archives_files(tmp_path):
    archive = zipped(**{"g.2d.txt": "a 1 2\n", "g.3d.txt": PLAIN})
    with pytest.raises(distembed.InputError, match="g.2d.txt, g.3d.txt. Name one with --member"):
        imported(tmp_path, archive)
    assert imported(tmp_path, archive, member="g.3d.txt").dim == 3


@pytest.mark.parametrize("row", [np.float32([1, 2]).tobytes(), b"1 2"])
def test_a_word_cut_within_a_character_is_counted(tmp_path, row):
    def file(last):
        return b"2 2\n" + b"".join(word + b" " + row + b"\n" for word in ("выдра".encode(), last))

    with pytest.warns(distembed.CorpusWarning, match="cut within a character: 1"):
        assert imported(tmp_path, file("река".encode()[:-1])).words == ["выдра"]
    with pytest.raises(distembed.InputError, match="--skip-bad"):
        imported(tmp_path, file(b"caf\xe9"))
    with pytest.warns(distembed.CorpusWarning, match="invalid bytes: 1"):
        assert imported(tmp_path, file(b"caf\xe9"), skip_bad=True).words == ["выдра"]


def test_real_counts_are_kept_and_estimates_are_not_passed_on(text, tmp_path):
    trained = Word2Vec([*map(str.split, text.splitlines()[:99])], vector_size=4, workers=1)
    model = distembed.import_vectors(trained.wv)
    assert model.counts.tolist() == trained.wv.expandos["count"].tolist()
    assert not model.info()["estimated_counts"]
    model.export(tmp_path / "v.txt")
    model = distembed.import_vectors(KeyedVectors.load_word2vec_format(tmp_path / "v.txt"))
    assert model.info()["estimated_counts"]
    model.export(tmp_path / "v.parquet")
    model.export(tmp_path / "p", "projector")
    assert pyarrow.parquet.read_table(tmp_path / "v.parquet")["count"].null_count == len(model)
    assert (tmp_path / "p/metadata.tsv").read_text("utf-8").startswith("word\trank\n")


def test_an_alphabetical_file_needs_counts(tmp_path):
    content = "".join(f"{letter} {n} 1\n" for n, letter in enumerate("abcdefghijkl"))
    with pytest.warns(distembed.CorpusWarning, match="--counts"):
        assert len(set(imported(tmp_path, content).counts)) == 1
    (tmp_path / "vocab").write_text("k 50\nb 9\n")
    model = imported(tmp_path, content, counts=tmp_path / "vocab")
    assert (model.words[:3], model.counts[:3].tolist(), model["k"][0]) == (
        ["k", "b", "a"],
        [50, 9, 1],
        10,
    )


def test_a_sentence_finds_words_as_a_lookup_does(tmp_path):
    words = ["otter_NOUN", "C++", "C", "otter", "😂", "می\u200cروم", "U.S.", "coffee_pot", "pot"]
    model = imported(tmp_path, "".join(f"{w} {n} 1 {n * n}\n" for n, w in enumerate(words)))
    for given, word in [*zip(words, words, strict=True), ("Otter", "otter"), ("C++,", "C++")]:
        assert np.array_equal(model.embed(given, "mean", normalise=False), model[word])
        assert model.tokenise(given) == [word]
