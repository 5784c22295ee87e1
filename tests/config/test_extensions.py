"""Each extension point takes a new kind from one file, this one, and one line in its table."""

import numpy as np
import pytest

import distembed
from distembed.config import extensions
from distembed.corpus.counting.counter import ContextKind, Run
from distembed.corpus.formats.layout import Format
from distembed.model.exports.export import Export
from distembed.runtime.graphs import after
from distembed.runtime.stage import Stage, StageCost, StageRecord
from distembed.words.vectors import vectors_of, write_vectors
from tests import oracle
from tests.corpora import read


@pytest.fixture
def extend(monkeypatch):
    def add(table, name, attribute):
        import_paths = getattr(extensions, table).import_paths
        monkeypatch.setitem(import_paths, name, f"{__name__}:{attribute}")

    return add


def two_apart(text, window):
    yield Run(text.stream, text.body.start, text.body.stop, (0, 1))


TWO_APART = ContextKind(two_apart)


def test_a_kind_of_context(extend, corpus, text, tmp_path):
    extend("CONTEXTS", "two-apart", "TWO_APART")
    model = distembed.build(corpus, tmp_path, dim=3, contexts="two-apart", directional=0)
    expected = oracle.count([*map(str.split, text.splitlines())], model.words, model.words, [0, 1])
    assert np.array_equal(model.cooccurrence.compute(), expected)


def doubling_stage(options):
    def graph(ctx, source):
        writes = write_vectors(ctx, 2 * vectors_of(source, options))
        return after("doubling-record", writes, {"summary": "doubled"})

    return Stage("doubling", StageRecord, ("vectors",), None, graph, lambda _: StageCost(disk=7))


def test_a_step_from_vectors_to_vectors(extend, corpus, model, tmp_path):
    extend("VECTOR_STEPS", "doubling", "doubling_stage")
    doubled = distembed.build(corpus, tmp_path / "m", dim=12)
    planned = distembed.plan(corpus, dim=12)["stages"]
    assert planned["vectors"]["disk"] == 7
    for each in (doubled, distembed.slim(doubled, tmp_path / "slim")):
        assert np.array_equal(each.vectors, 2 * model.vectors)
        assert np.array_equal(each["barakish"], model["barakish"])
        assert list(each.info()["stages"]) == list(planned)


def lengths(sentences):
    return np.column_stack([sentences.lengths, np.ones(len(sentences.lengths))]).astype(np.float32)


def test_a_pooling(extend, model, tmp_path):
    extend("POOLINGS", "lengths", "lengths")
    (tmp_path / "in.txt").write_text("the of and\n")
    assert (
        distembed.embed(model, tmp_path / "in.txt", tmp_path / "o.npy", pooling="lengths")["dim"]
        == 2
    )
    np.testing.assert_allclose(np.load(tmp_path / "o.npy"), [[3, 1]] / np.sqrt(10), rtol=1e-6)


class Chat(Format):
    def recognises(self, file, start, reading):
        return start.startswith("<me> ")

    def extract(self, block, layout, tally):
        return block.replace(b"<me> ", b"")


def test_a_reader(extend, tmp_path):
    extend("READERS", "chat", "Chat")
    (tmp_path / "log").write_text("<me> hello there\n<me> bye\n")
    lines, account = read(tmp_path / "log", tmp_path / "m", partition_size=9)
    assert (lines, account["files"]) == ([["hello", "there"], ["bye"]], {"chat, utf-8": 1})


WORDS = Export("words.txt", {"": lambda model, file: file.write(" ".join(model.words).encode())})


def test_an_export(extend, cli, model, model_path, tmp_path):
    extend("EXPORTS", "words", "WORDS")
    assert cli("export", model_path, tmp_path / "out", "--format", "words")[0] == 0
    assert (tmp_path / "out").read_text("utf-8").split() == model.words
