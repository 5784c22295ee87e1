import pytest
from hypothesis import given
from hypothesis import strategies as st

import distembed
from distembed.config import ModelOptions, Resources
from distembed.corpus.given_texts import find_sources
from distembed.corpus.tokens.tokeniser import Tokeniser
from distembed.runtime.runner import open_runner
from distembed.store.location import Location
from distembed.words.pipeline import text_stages
from tests import oracle
from tests.corpora import lines_of

PLAIN = {"dim": 2, "directional": 0}


def test_limits_and_bands(corpus, text, tmp_path):
    lines = [line.split() for line in text.splitlines()]
    bands = {"target_band": (1e-3, 2e-2), "context_band": (0, 2e-3)}
    model = distembed.build(corpus, tmp_path, min_count=9, max_vocab=70, **bands, **PLAIN)
    assert model.words == oracle.vocabulary(lines, 9, bands["target_band"])[0][:70]
    assert model.context_words == oracle.vocabulary(lines, 9, bands["context_band"])[0][:70]


def test_stop_words_are_neither_targets_nor_contexts(corpus, model, tmp_path):
    (tmp_path / "stop.txt").write_bytes("\ufeffThe\r\n\r\nof\r\n".encode())
    stopped = distembed.build(corpus, tmp_path / "m", stop_words=tmp_path / "stop.txt", **PLAIN)
    assert stopped.words == stopped.context_words == [w for w in model if w not in ("the", "of")]


def test_a_word_list_limits_targets_and_keeps_contexts(corpus, model, tmp_path):
    wanted = ["BARAK", "celak", "he\u0301pak", "domak", "absent"]
    listed = distembed.build(corpus, tmp_path, word_list=wanted, **PLAIN)
    assert sorted(listed.words) == ["barak", "celak", "domak", "hépak"]
    assert listed.context_words == model.words


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({"min_count": 10**6}, "Lower --min-count"),
        ({"recipe": "tf-cosine"}, "--context-band 0 1"),
        ({"target_band": (0.9, 1)}, "--target-band 0 1"),
        ({"dim": 4000}, "fewer than --dim 4000"),
        ({"word_list": ["absent"]}, "--word-list"),
    ],
)
def test_too_few_words_are_refused_before_counting(corpus, tmp_path, options, remedy):
    with pytest.raises(distembed.InputError, match=remedy):
        distembed.build(corpus, tmp_path, **options)
    assert not list(tmp_path.glob("cooccurrence-*"))


@pytest.mark.slow
@given(
    st.lists(st.sampled_from(["a b", "b a", "A, b!", "", "c", "a " * 40, "a " * 41]), max_size=12),
    st.integers(3, 60),
)
def test_dedupe_keeps_the_first_of_each_line(tmp_path_factory, lines, size):
    folder = tmp_path_factory.mktemp("dedupe")
    (folder / "text").write_text("\n".join(["z", *lines]))
    options = ModelOptions(dedupe=True, min_count=1)
    sources = find_sources(folder / "text", None)
    with open_runner(Location.of(folder / "m"), Resources(partition_size=size), False) as runner:
        _, unique, vocabulary = runner.run(text_stages(sources, options)).values()
    tokenised = [tuple(Tokeniser()(line)) for line in ["z", *lines] if line]
    assert lines_of(unique) == [list(line) for line in dict.fromkeys(tokenised)]
    assert vocabulary.read("counts").sum() == sum(map(len, set(tokenised)))
