import subprocess
import sys

import numpy as np
import pytest
from gensim.models import KeyedVectors

import distembed

spacy = pytest.importorskip("spacy")
ENGLISH = "the of and to in is was that with river flows"
GERMAN = "der die und in den von zu das mit fluss fließt"


def model_of(text):
    words = text.split()
    keyed = KeyedVectors(4)
    keyed.add_vectors(words, np.random.default_rng(0).normal(size=(len(words), 4)))
    return distembed.import_vectors(keyed)


@pytest.mark.slow
def test_spacy_trains_with_the_vectors(tmp_path):
    from spacy.cli.init_config import init_config
    from spacy.tokens import Doc, DocBin

    model = model_of(ENGLISH)
    model.export(tmp_path / "vectors", "spacy")
    doc = Doc(spacy.blank("en").vocab, ["The", "river", "flows"], tags=["DT", "NN", "VB"])
    DocBin(docs=[doc]).to_disk(tmp_path / "data.spacy")
    init_config(lang="en", pipeline=["tagger"], optimize="accuracy").to_disk(tmp_path / "cfg")
    arguments = (
        "-m spacy train cfg -o out --paths.train data.spacy --paths.dev data.spacy "
        "--paths.vectors vectors --training.max_steps 2"
    )
    done = subprocess.run(
        [sys.executable, *arguments.split()], cwd=tmp_path, capture_output=True, encoding="utf-8"
    )
    assert done.returncode == 0, done.stderr
    trained = spacy.load(tmp_path / "out/model-last")
    assert np.array_equal(trained("River")[0].vector, model["river"])


@pytest.mark.mostly_slow
@pytest.mark.parametrize(
    ("text", "flags", "language"),
    [
        (GERMAN, [], "de"),
        ("de la que el en y los del se río", [], "es"),
        ("の に は を た が で て と 川", [], "ja"),
        ("sku-9 sku-2 sku-7", [], "xx"),
        (ENGLISH, ["--language", "nl"], "nl"),
    ],
)
def test_the_language_is_that_of_the_words_unless_given(cli, tmp_path, text, flags, language):
    model = model_of(text)
    assert cli("export", model.internal.root.url, tmp_path / "v.spacy", *flags)[0] == 0
    pipeline = spacy.load(tmp_path / "v.spacy")
    assert pipeline.lang == language
    assert np.array_equal(pipeline.vocab[model.words[-1]].vector, model.vectors[-1])


def test_a_language_that_cannot_apply_is_refused(model, tmp_path):
    with pytest.raises(distembed.InputError, match="spaCy has no language 'klingon'"):
        model.export(tmp_path / "v.spacy", language="klingon")
    with pytest.raises(distembed.InputError, match="Drop --language"):
        model.export(tmp_path / "v.txt", language="en")
    assert not list(tmp_path.iterdir())
