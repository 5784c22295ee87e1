import json
import re

import numpy as np
import pytest

import distembed
from distembed.analysis.change import text as text_evidence
from distembed.analysis.change.space import Space
from distembed.analysis.change.vectors import Side
from distembed.analysis.diff import compare_models
from distembed.model.model import Model
from distembed.model.slim import without_text
from distembed.releases.configuration import Policy
from distembed.releases.gates import _check_change
from distembed.runtime.graphs import task
from tests.corpora import STEMS, topical_text

EXCHANGE = {"barak": "celak", "celak": "barak", "gulak": "gulag"}


def exchanged(text):
    return re.sub(r"\w+", lambda word: EXCHANGE.get(word[0], word[0]), text)


def built(folder, text, method=distembed.build, dim=12, **options):
    folder.mkdir(exist_ok=True)
    (folder / "text.txt").write_text(text, "utf-8")
    return method(folder / "text.txt", folder / "model", dim=dim, **options)


def counts_only(model):
    return Model(model.internal.root, without_text(model))


@pytest.fixture(scope="module")
def other(tmp_path_factory):
    """A model of another sample of the same language, in which two words are exchanged."""
    text = exchanged(topical_text(seed=1))
    return built(tmp_path_factory.mktemp("other"), text, dim=16, partition_size="32kB")


@pytest.mark.parametrize("basis", ["text", "counts"])
def test_exchanged_words_are_flagged_with_their_evidence(model, other, basis):
    found = distembed.diff(model if basis == "text" else counts_only(model), other)
    assert (found["compared"], found["conclusive"]) == (basis, True)
    assert sorted(found["flagged"]) == ["barak", "celak"]
    assert (found["new_words"], found["lost_words"]) == (["gulag"], ["gulak"])
    assert found["judged"] + len(found["unjudged"]) == found["shared"]

    [change] = [change for change in found["changed"] if change["word"] == "barak"]
    assert change["counts"] == [side.counts[side.index("barak")] for side in (model, other)]
    assert change["size"] > 0.8
    for stem, keys in [("bar", "before contexts_before"), ("cel", "after contexts_after")]:
        assert {word[:3] for key in keys.split() for word in change[key]} == {stem}


def test_slim_models_are_compared_by_their_vectors(model, text, tmp_path):
    slim = distembed.slim(built(tmp_path, exchanged(text), dim=16, seed=1))
    found = distembed.diff(model, slim)
    assert found["compared"] == "vectors"
    assert {change["word"] for change in found["changed"][:5]} > {"barak", "celak"}


def test_what_guiding_moved_is_shown(model, tmp_path):
    (tmp_path / "same.txt").write_text("barak celak\n")
    guided = distembed.guide(model, tmp_path / "guided", synonyms=[tmp_path / "same.txt"])
    found = distembed.diff(model, guided)
    assert found["compared"] == "vectors"
    assert {change["word"]: change["size"] for change in found["changed"]}["barak"] > 0.1


def test_the_command_shows_the_contexts(cli, model_path, other):
    shown = cli("diff", model_path, other.internal.root.url, "--workers", 1)[1]
    assert "Lost words (1): gulak" in shown
    assert re.search(r"barak +[01]\.\d+ +\d+ +\d+ +bar.* cel", shown)


def test_the_same_text_has_not_changed(model, text, tmp_path):
    for same in (model, built(tmp_path, text, seed=1)):
        found = distembed.diff(model, same)
        assert (found["flagged"], found["unjudged"], found["drift"]) == ([], [], 0)


def test_too_little_text_is_never_no_change(cli, tmp_path):
    for seed in (1, 2):
        built(tmp_path / str(seed), topical_text(25, seed), dim=4, min_count=2, subsample=0)
    paths = [tmp_path / "1/model", tmp_path / "2/model"]
    found = json.loads(cli("diff", *paths, "--json")[1])
    assert not found["conclusive"]
    assert len(found["unjudged"]) > found["judged"]
    shown = cli("diff", *paths)[1]
    assert "too little to tell" in shown
    assert "changed beyond" not in shown


@pytest.mark.slow
def test_occurrences_in_one_document_are_not_independent(tmp_path):
    """Each document uses "anna" often, among the words of one topic that it draws at random."""

    def documents(seed):
        lines = topical_text(2000, seed).splitlines()
        for number, stem in enumerate(np.random.default_rng(seed).choice(STEMS, 8)):
            yield from lines[250 * number : 250 * (number + 1)]
            yield from [f"{stem}ak {stem}al anna {stem}am"] * 40

    old, new = (built(tmp_path / str(seed), "\n".join(documents(seed))) for seed in (1, 2))
    found = distembed.diff(old, new, topn=1000)
    [anna] = [change for change in found["changed"] if change["word"] == "anna"]
    assert anna["usual"] < 0.9  # 320 independent occurrences would leave it near 1.
    assert not anna["flagged"]


def test_mean_contexts_match_a_dense_oracle(model, text):
    side = Side.read(model, None)
    space = Space.of(side, side, side.words)
    vectors = text_evidence._vectors_by_place(space).astype(float)
    sums = np.zeros((len(model), space.width))
    counts = np.zeros(len(model))
    for line in text.splitlines():
        rows = [side.rows.get(word, -1) for word in line.split()]
        for position, row in enumerate(rows):
            left = rows[max(position - 5, 0) : position]
            right = rows[position + 1 : position + 6]
            context = vectors[left + right, 0].sum(axis=0)
            context += vectors[left[-1:], 1].sum(axis=0) + vectors[right[:1], 2].sum(axis=0)
            if row >= 0 and context.any():
                sums[row] += context / np.linalg.norm(context)
                counts[row] += 1

    evidence = text_evidence.TextEvidence.of(model, model, is_sampled=False)
    assert evidence.removed.chunks == evidence.added.chunks == []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text_evidence, "_SHORTEST_BLOCK", 10**9)  # No window crosses a block's end.
        contrast = evidence.contrast(task("space", lambda: space)).compute()
    np.testing.assert_allclose(contrast.after, sums / counts[:, None], atol=1e-4)
    assert not contrast.noise.any()


def test_workers_change_nothing_and_nothing_is_written(model, model_path, other, monkeypatch):
    monkeypatch.setattr(text_evidence, "_TOKENS_PER_TASK", 5000)
    files = {path: path.stat().st_mtime_ns for path in model_path.rglob("*")}
    assert distembed.diff(model, other, workers=1) == distembed.diff(model, other, workers=3)
    assert files == {path: path.stat().st_mtime_ns for path in model_path.rglob("*")}
    with pytest.raises(distembed.InputError, match="Raise --memory"):
        distembed.diff(model, other, memory="300MB")


@pytest.mark.slow
def test_a_cluster_gives_the_same_result(model, other, scheduler):
    for old in (model, counts_only(model)):
        assert distembed.diff(old, other, scheduler=scheduler) == distembed.diff(old, other)


def test_a_sample_of_the_text_keeps_exchanged_words(model, other, monkeypatch):
    monkeypatch.setattr(text_evidence, "_MOST_SAMPLED", 10_000)
    assert text_evidence.TextEvidence.of(model, other, is_sampled=True).added.scale > 1.5
    assert sorted(compare_models(model, other, 5, 200)["flagged"]) == ["barak", "celak"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "options"),
    [(distembed.rce, {}), (distembed.build, {"phrases": True, "dedupe": True})],
    ids=["rce", "phrases"],
)
def test_other_kinds_of_text(other, text, tmp_path, method, options):
    found = distembed.diff(built(tmp_path, text, method, **options), other)
    assert (found["compared"], sorted(found["flagged"])) == ("text", ["barak", "celak"])


def test_text_that_releases_share_is_no_noise(text, tmp_path):
    config = tmp_path / "c.toml"
    config.write_text('corpus = "texts"\noutput = "out"\ndim = 12\npartition_size = "32kB"')
    (tmp_path / "texts").mkdir()
    (tmp_path / "texts/1.txt").write_text(text + "barak turncoat baral\n" * 12, "utf-8")
    distembed.rebuild(config)
    (tmp_path / "texts/2.txt").write_text("celak turncoat celal\n" * 200)
    distembed.rebuild(config)
    found = distembed.diff_releases(tmp_path / "out", workers=1)
    assert found["flagged"] == ["turncoat"]
    assert (found["unjudged"], found["drift"]) == ([], 0)


@pytest.mark.slow
def test_a_rebuild_gates_on_change_and_the_report_shows_it(text, tmp_path):
    config = tmp_path / "c.toml"
    config.write_text('corpus = "t.txt"\noutput = "out"\ndim = 12\n[release]\nmax_changed = 0.001')
    (tmp_path / "t.txt").write_text(text, "utf-8")
    distembed.rebuild(config)
    (tmp_path / "t.txt").write_text(exchanged(text), "utf-8")
    with pytest.raises(distembed.GateError, match="changed their meaning"):
        distembed.rebuild(config)
    distembed.write_report(tmp_path / "out/releases/2", tmp_path / "r.html")
    assert re.search(
        r"(?s)Changed meaning.*?<td[^>]*>(bar|cel)ak<", (tmp_path / "r.html").read_text("utf-8")
    )


def test_a_gate_does_not_pass_what_it_cannot_judge():
    change = {"drift": 0.0, "share": 0.0, "words": [], "conclusive": False}
    assert list(_check_change(Policy(), change)) == []
    [reason] = _check_change(Policy(max_drift=0.5), change)
    assert "too little to tell" in reason


def test_the_text_of_an_update_counts(model, model_copy):
    updated = distembed.update(model_copy, texts=["celak barek celal"] * 300)
    found = distembed.diff(model, updated)
    assert found["compared"] == "text"
    assert "barek" in found["flagged"]
    assert set(found["flagged"]) <= {"celak", "barek", "celal"}
