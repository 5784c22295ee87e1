import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import distembed
from tests import oracle

pytestmark = pytest.mark.usefixtures("small_tiles")
LENIENT = "[release]\nmax_corpus_shrink = 1\nmax_vocabulary_shrink = 1\n"
UPDATED = "updated from the last release"


def zipf_text(generator, tokens, line):
    """Each text has a few favourites of its own, which move up and down the vocabulary."""
    numbers = generator.zipf(1.3, tokens) % 400
    numbers[generator.random(tokens) < 0.1] = generator.integers(400)
    ends = np.where(generator.random(tokens) < 1 / line, "\n", " ")
    return "".join(f"w{number}{end}" for number, end in zip(numbers, ends, strict=True))


def released(folder, **options):
    options = {"dim": 2, "recipe": "spectral", "subwords": False, "tolerance": 1} | options
    table = "\n".join(f"{name} = {value!r}".lower() for name, value in options.items())
    (folder / "c.toml").write_text(f'corpus = "text"\noutput = "models"\n{LENIENT}[build]\n{table}')
    distembed.rebuild(folder / "c.toml")
    return distembed.load(folder / "models"), options


def write_files(folder, generator, sizes, line=15):
    (folder / "text").mkdir(exist_ok=True)
    for name, size in sizes.items():
        (folder / "text" / name).write_text(zipf_text(generator, size, line))


def summary(model):
    return model.info()["stages"]["cooccurrence"]["summary"]


@settings(max_examples=12)
@given(
    st.integers(0, 999),
    st.sampled_from([3, 20, 10_000]),
    st.fixed_dictionaries(
        {
            "window": st.integers(1, 6),
            "directional": st.integers(0, 2),
            "subsample": st.sampled_from([0, 1e-2, 1e-4]),
            "max_contexts": st.sampled_from([0, 30]),
            "max_vocab": st.sampled_from([0, 60]),
            "partition_size": st.sampled_from([3000, 9000]),
        }
    ),
)
def test_updated_counts_are_those_of_a_fresh_build(tmp_path_factory, seed, line, options):
    folder, generator = tmp_path_factory.mktemp("recount"), np.random.default_rng(seed)
    write_files(folder, generator, {"a": 5000, "b": 5000, "c": 300, "d": 300}, line)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("distembed.corpus.counting.windows.DIRECTIONAL_CONTEXTS", 20)
        released(folder, **options)
        (folder / "text" / "c").unlink()
        first = "e" if options["subsample"] else "0"  # Text that moves is drawn anew.
        write_files(folder, generator, {first: 500, "d": 400}, line)
        model, options = released(folder, **options)
        fresh = distembed.build(folder / "text", folder / "fresh", **options)
    assert UPDATED in summary(model)
    assert np.array_equal(model.cooccurrence.compute(), fresh.cooccurrence.compute())
    assert summary(model).startswith(summary(fresh))


def test_text_that_has_moved_is_drawn_as_in_a_fresh_build(tmp_path):
    generator = np.random.default_rng(0)
    write_files(tmp_path, generator, {"b": 5000, "c": 5000})
    released(tmp_path, subsample=1e-2, partition_size=3000)
    write_files(tmp_path, generator, {"a": 100})
    model, options = released(tmp_path, subsample=1e-2, partition_size=3000)
    fresh = distembed.build(tmp_path / "text", tmp_path / "fresh", **options)
    assert np.array_equal(model.cooccurrence.compute(), fresh.cooccurrence.compute())


def test_large_counts_and_other_changes_give_the_oracles(tmp_path, scheduler, caplog):
    options = {"subsample": 0, "directional": 0, "window": 400, "partition_size": 9000}
    write_files(tmp_path, generator := np.random.default_rng(0), {"a": 3000})
    (tmp_path / "text" / "b").write_text("w1 " * 3500)

    def updated(**more):
        model, chosen = released(tmp_path, **options | more)
        lines = [
            line.split()
            for f in (tmp_path / "text").iterdir()
            for line in f.read_text().split("\n")
        ]
        weights = range(chosen["window"], 0, -1)
        expected = oracle.count(lines, model.words, model.words, list(weights))
        assert np.array_equal(model.cooccurrence.compute(), expected)
        return UPDATED in summary(model)

    assert not updated()
    write_files(tmp_path, generator, {"c": 200})
    assert updated(scheduler=scheduler)
    options["window"] = 2
    assert not updated()
    options["min_count"] = 2
    assert updated()
    write_files(tmp_path, generator, {"e": 50})
    stage = distembed.load(tmp_path / "models").internal.stages["cooccurrence"]
    (tmp_path / "models" / stage.folder / "tiles/0.0/data/c.0").write_bytes(b"rubbish")
    assert not updated()
    assert "all pairs are counted again" in caplog.text
    write_files(tmp_path, generator, {"d": 5000})
    assert not updated()
