import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import distembed
from distembed.config import RceOptions, Resources
from distembed.corpus.given_texts import find_sources
from distembed.rce.contexts import context_rows
from distembed.runtime.runner import open_runner
from distembed.store.location import Location
from distembed.words.pipeline import text_stages
from tests import oracle
from tests.corpora import lines_of, topical_text

FOX = "The quick brown fox jumps over a lazy dog"


def nodes(start, stop, level=0):
    if start < stop:
        centre = start + (stop - start) // 2
        yield level, centre, start, stop
        yield from nodes(start, centre, level + 1)
        yield from nodes(centre + 1, stop, level + 1)


def flattened(text, folder, size, **options):
    (folder / "text").write_text(text, encoding="utf-8")
    resources = Resources(partition_size=size)
    with open_runner(Location.of(folder / f"m{size}"), resources, False) as runner:
        sources = find_sources(folder / "text", None)
        return runner.run(text_stages(sources, RceOptions(min_count=1, **options)))["contexts"]


def test_table_one_of_the_paper():
    rows = distembed.hierarchy(FOX, window=2)
    assert [
        (r["level"], r["centre"], " ".join(r["local"]), " ".join(r["addon"])) for r in rows
    ] == [
        (0, "jumps", "brown fox over a", "The quick brown fox over a lazy dog"),
        (1, "brown", "The quick fox jumps", "The quick fox"),
        (1, "lazy", "over a dog", "over a dog"),
        (2, "quick", "The brown fox", "The"),
        (2, "fox", "quick brown jumps over", ""),
        (2, "a", "jumps over lazy dog", "over"),
        (2, "dog", "a lazy", ""),
        (3, "The", "quick brown", ""),
        (3, "over", "fox jumps a lazy", ""),
    ]


def test_the_command_prints_the_tree(cli):
    lines = cli("hierarchy", FOX)[1].splitlines()[1:]
    assert [line[:9].rstrip() for line in lines[:4]] == [
        "jumps",
        "  brown",
        "    quick",
        "      The",
    ]


@given(st.lists(st.integers(0, 40), max_size=5), st.integers(4, 9), st.integers(5, 80))
@pytest.mark.slow
def test_rows_are_the_same_for_any_partitioning(tmp_path_factory, lengths, span, size):
    lines = [[f"w{n}" for n in range(length)] for length in [*lengths, 3]]
    text, folder = "\n".join(map(" ".join, lines)), tmp_path_factory.mktemp("rows")
    whole, cut = (flattened(text, folder, each, max_span=span) for each in (10**6, size))
    rows = context_rows(cut, 2).compute(scheduler="sync")
    assert rows == context_rows(whole, 2).compute(scheduler="sync")
    sentences = lines_of(cut)
    unique = [list(line) for line in dict.fromkeys(map(tuple, lines))]
    assert [word for s in sentences for word in s] == [word for line in unique for word in line]
    assert all(len(s) <= span and (len(s) > 1 or s == ["w0"]) for s in sentences)
    expected = [(n, *node) for n, s in enumerate(sentences) for node in sorted(nodes(0, len(s)))]
    assert [(r["sentence"], r["level"], r["position"], *r["span"]) for r in rows] == expected


def test_lines_are_split_into_sentences_and_not_joined(tmp_path):
    text = "One ran. Two sat! One ran.\nNo full stop\nDr. Who came"
    expected = ["one ran", "two sat", "no full stop", "dr who came"]
    assert [" ".join(line) for line in lines_of(flattened(text, tmp_path, 9))] == expected


@pytest.mark.slow
@pytest.mark.parametrize("size", [900, 10**6])
def test_rce_contexts_can_be_counted(tmp_path, small_tiles, size):
    text = topical_text(200)
    (tmp_path / "text").write_text(text, encoding="utf-8")
    options = {"recipe": "hpca", "contexts": "rce", "window": 2, "dim": 3, "partition_size": size}
    model = distembed.build(tmp_path / "text", tmp_path / "m", **options)
    lines = [line.split() for line in dict.fromkeys(text.splitlines())]
    pairs = [
        [line[centre], line[other]]
        for line in lines
        for _, centre, start, stop in nodes(0, len(line))
        for other in range(start, stop)
        if other != centre
    ]
    expected = oracle.count(lines, model.words, model.words, [1, 1])
    expected += oracle.count(pairs, model.words, model.words, [1])
    assert np.array_equal(model.cooccurrence.compute(), expected)
    assert model.contexts().count().compute(scheduler="sync") == sum(map(len, lines))


@pytest.mark.slow
def test_subsampled_rce_counts_do_not_depend_on_partitions(corpus, tmp_path):
    options = {"contexts": "rce", "dim": 3, "max_span": 16, "subsample": 1e-3}
    models = [
        distembed.build(corpus, tmp_path / str(n), partition_size=n, **options)
        for n in (9001, 10**6)
    ]
    assert np.array_equal(*(model.cooccurrence.compute() for model in models))
