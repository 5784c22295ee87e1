"""Every function that takes texts in memory reads the same containers, and refuses the same."""

import pickle

import numpy as np
import pandas
import polars
import pyarrow
import pytest
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import distembed

TEXTS = ["barak barel", "celak the", "domak of domal"]
TOKENS = [text.split() for text in TEXTS]
COLUMNS = {
    "pandas": pandas.Series(TEXTS, index=["columns", "b", "c"]),
    "polars": polars.Series(TEXTS),
    "polars lists": polars.Series(TOKENS),
    "arrow": pyarrow.chunked_array([TEXTS[:1], TEXTS[1:]]),
    "arrow lists": pyarrow.array(TOKENS),
    "numpy": np.array(TEXTS),
    "ordered set": dict.fromkeys(TEXTS).keys(),
}
TABLES = {
    "dict": dict(zip("abc", TEXTS, strict=True)),
    "items": dict(zip("abc", TEXTS, strict=True)).items(),
    "pandas": pandas.DataFrame({"text": TEXTS}),
    "polars": polars.DataFrame({"text": TEXTS}),
    "lazy polars": polars.LazyFrame({"text": TEXTS}),
    "arrow": pyarrow.table({"text": TEXTS}),
    "arrow batch": pyarrow.record_batch({"text": TEXTS}),
    "values": np.array(TEXTS)[:, None],
    "two columns": np.array([TEXTS, TEXTS]).T,
    "records": pandas.DataFrame({"text": TEXTS}).to_records(),
}


def embedders(model):
    vectorizer = distembed.SentenceVectorizer(model)
    return model.embed, vectorizer.fit_transform, lambda texts: distembed.embed(model, texts=texts)


@pytest.mark.parametrize("name", COLUMNS)
def test_a_column_gives_its_texts(model, name):
    for embed in embedders(model):
        assert np.array_equal(embed(COLUMNS[name]), model.embed(TEXTS))


def test_a_set_gives_its_texts_in_its_order(model):
    texts = set(TEXTS)
    for embed in embedders(model):
        assert np.array_equal(embed(texts), model.embed(list(texts)))


@pytest.mark.parametrize("name", TABLES)
def test_a_table_is_refused(model, name):
    for take in (*embedders(model), lambda texts: distembed.build(texts=texts)):
        with pytest.raises(distembed.InputError, match="Select its column"):
            take(TABLES[name])


def test_the_chunks_of_a_table_are_refused(model):
    with pytest.raises(distembed.InputError, match="cannot be a DataFrame"):
        model.embed(iter([TABLES["pandas"]]))


def test_the_vectorizer_gives_a_frame(model):
    frame = pandas.DataFrame({"text": TEXTS, "stars": [1, 2, 3]}, index=[7, 8, 9])
    names = [f"distembed{column}" for column in range(1024)]
    expected = pandas.DataFrame(model.embed(TEXTS), frame.index, names)
    vectorizer = distembed.SentenceVectorizer(model).set_output(transform="pandas").fit(TEXTS)
    for same in (vectorizer, clone(vectorizer), pickle.loads(pickle.dumps(vectorizer))):
        pandas.testing.assert_frame_equal(same.transform(frame["text"]), expected)

    text_steps = make_pipeline(distembed.SentenceVectorizer(model), StandardScaler())
    columns = ColumnTransformer([("text", text_steps, "text")], remainder="passthrough")
    found = columns.set_output(transform="pandas").fit_transform(frame)
    assert list(found.columns) == [*(f"text__{name}" for name in names), "remainder__stars"]
    assert found.index.equals(frame.index)
