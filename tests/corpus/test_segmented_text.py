"""Corpora of scripts without spaces, raw or segmented by their authors, however they are cut."""

import gzip
import json
import random
import warnings

import numpy as np
import pytest

import distembed
from distembed.corpus import partition_tokeniser, tokenisation
from distembed.corpus.tokens.tokeniser import Tokeniser
from distembed.errors import WorkerError
from distembed.words import pipeline
from tests.corpora import read, topical_text, zipped

# ICU would split the first four.
WORDS = ["自然语言", "机器学习", "t恤", "2024年", "我们", "喜欢", "学生", "老师", "火车"]
SMALL = {"dim": 2, "subsample": 0, "workers": 1}


def random_lines(count):
    draws = random.Random(0)
    return [draws.choices(WORDS, k=9) for _ in range(count)]


def text_of(lines, separator):
    return "".join(separator.join(line) + "\n" for line in lines)


@pytest.mark.parametrize("partition_size", ["4MB", "4kB"])
def test_each_file_is_segmented_or_not_whatever_the_partitions(tmp_path, partition_size):
    lines = random_lines(400)
    segmented = text_of(lines, " ")
    raw = text_of(lines, "")
    records = "".join(json.dumps({"text": line}) + "\n" for line in segmented.splitlines())
    files = {
        "1.txt": segmented.encode(),
        "2.txt": raw.encode(),
        "3.jsonl.gz": gzip.compress(records.encode()),
        "4.zip": zipped(member=segmented),
    }
    (tmp_path / "text").mkdir()
    for name, content in files.items():
        (tmp_path / "text" / name).write_bytes(content)

    found, account = read(tmp_path / "text", tmp_path / "m", partition_size=partition_size)
    assert found == lines + [Tokeniser()(line) for line in raw.splitlines()] + lines + lines
    assert not account["unsegmented"]


def test_segmented_strings_keep_their_words_in_the_model_and_its_queries():
    texts = text_of(random_lines(100), " ").splitlines()
    model = distembed.build(texts=[*texts, "我们喜欢老师", *texts], min_count=1, **SMALL)
    assert set(model.words) == set(WORDS)
    assert model.tokenise("T恤 自然语言，我们喜欢") == ["t恤", "自然语言", "我们", "喜欢"]
    assert np.array_equal(model.embed(["T恤 自然语言"]), model.embed([["t恤", "自然语言"]]))


def test_inspect_and_embed_take_raw_text_without_a_warning(tmp_path):
    lines = random_lines(100)
    for name, separator in (("raw", ""), ("segmented", " ")):
        (tmp_path / name).write_text(text_of(lines, separator), "utf-8")
    assert distembed.inspect(tmp_path / "segmented")[0]["lines"][0] == lines[0]
    assert not distembed.inspect(tmp_path / "raw")[0]["unsegmented"]

    model = distembed.build(tmp_path / "raw", tmp_path / "m", **SMALL)
    with warnings.catch_warnings(action="error", category=distembed.CorpusWarning):
        distembed.embed(model, tmp_path / "raw", tmp_path / "out.npy")
    expected = model.embed(text_of(lines, "").splitlines())
    np.testing.assert_allclose(np.load(tmp_path / "out.npy"), expected, atol=1e-6)


def test_a_worker_with_another_segmenter_takes_only_text_that_needs_none(tmp_path, monkeypatch):
    monkeypatch.setattr(partition_tokeniser, "installed_segmenter", lambda: "icu4py 99")
    (tmp_path / "french").write_text("un café\n", "utf-8")
    (tmp_path / "chinese").write_text("我们喜欢老师\n", "utf-8")
    assert read(tmp_path / "french", tmp_path / "m")[0] == [["un", "café"]]
    with pytest.raises(WorkerError, match="It has icu4py 99. Install icu4py"):
        read(tmp_path / "chinese", tmp_path / "m")


def test_a_collection_of_whole_clauses_starts_a_new_line(tmp_path, monkeypatch):
    (tmp_path / "text").mkdir()
    (tmp_path / "text" / "1").write_text(topical_text(300), "utf-8")
    (tmp_path / "text" / "2").write_text(text_of(random_lines(300), ""), "utf-8")
    config = tmp_path / "c.toml"
    config.write_text('corpus = ["text"]\noutput = "models"\n[build]\ndim = 4\n')
    with monkeypatch.context() as earlier:
        for module in (tokenisation, pipeline):
            earlier.setattr(module, "tokeniser_of", lambda _: Tokeniser(version=1))
        with pytest.warns(distembed.CorpusWarning, match="no spaces"):
            distembed.rebuild(config)

    (tmp_path / "text" / "3").write_text(topical_text(10), "utf-8")
    release = distembed.rebuild(config)["release"]
    assert "now split into words" in release["unaligned_because"]
    assert "老师" in distembed.load(tmp_path / "models")  # The cached clauses were not used.
    assert distembed.load(tmp_path / "models/releases/1").tokenise("我们喜欢") == ["我们喜欢"]
