"""RCE's default trainer, against the paper's equations written out pair by pair."""

import signal

import numpy as np
import pytest

import distembed
from distembed.kernels.logistic import NEGATIVES
from distembed.rce import counts_trainer
from distembed.rce import penalty as batches
from distembed.words import descent, refinement
from tests.corpora import STEMS, topical_text
from tests.interrupting import stopped
from tests.oracle import recursive_vector

OPTIONS = {"dim": 6, "min_count": 1, "window": 2}


@pytest.fixture
def small(tmp_path):
    (tmp_path / "text").write_text(topical_text(150), encoding="utf-8")
    return tmp_path / "text"


def addon_pairs(words):
    """Pair the centre with the rest of its span, and go on in the spans on its two sides."""
    if len(words) < 2:
        return []
    middle = len(words) // 2
    left = words[:middle]
    right = words[middle + 1 :]
    return (
        [(words[middle], other) for other in left + right] + addon_pairs(left) + addon_pairs(right)
    )


def dense_counts(sentences, size):
    counts = np.zeros((size, size))
    for words in sentences:
        pairs = [(*pair, 1) for pair in addon_pairs(words)]
        for distance, weight in ((1, 1), (2, 0.5)):
            pairs += [(*pair, weight) for pair in zip(words, words[distance:], strict=False)]
        for first, second, weight in pairs:
            counts[first, second] += weight
            counts[second, first] += weight
    return counts


def skip_gram_loss(counts, table):
    """Return skip-gram's loss as refinement takes it, in which each pair of words counts once."""
    chance, spread = (
        np.outer(w, w) for w in descent.pair_weights(counts.sum(axis=1), counts.sum(axis=1)).T
    )
    scores = table[:, :-1] @ table[:, :-1].T + table[:, -1:] + table[:, -1]
    logits = scores - np.log(NEGATIVES)
    seen = counts * np.logaddexp(0, -logits) + NEGATIVES * chance * np.logaddexp(0, logits)
    return np.where(counts > 0, seen, spread * (scores + 1) ** 2 / 2).sum() / 2


def level_penalty(sentences, depths, vectors):
    total = 0
    for words, depth in zip(sentences, depths, strict=True):
        levels = [recursive_vector(vectors[words], level) for level in range(1, depth + 1)]
        total += np.square(np.diff(levels, axis=0)).sum()
    return 0.8 * total


@pytest.mark.parametrize(("depth", "partition_size"), [("full", 97), ("adaptive", 10**6)])
@pytest.mark.usefixtures("small_tiles")
def test_the_loss_and_its_gradient_are_those_of_eq_6(tmp_path, monkeypatch, depth, partition_size):
    random = np.random.default_rng(0)
    vocabulary = ["which", *(f"w{number}" for number in range(17))]
    lines = {" ".join(random.choice(vocabulary, random.integers(1, 12))) for _ in range(45)}
    (tmp_path / "text").write_text("\n".join(sorted(lines)))

    # Note what each strip of the last pass is given, and what the step makes its gradient of.
    steps = []

    def noting(counts, state, weights, contexts, penalty):
        _, gradient, _ = descent.loss_and_gradient(counts, state.vectors, weights, contexts)
        gradient[:, :-1] += penalty.gradient
        steps.append((weights, state.vectors, gradient))
        return descent.step(counts, state, weights, contexts, penalty)

    monkeypatch.setattr(refinement, "step", noting)
    monkeypatch.setattr(counts_trainer, "PASSES", 1)
    monkeypatch.setattr("distembed.config.model_options.RCE_SUBSAMPLE", 0)
    monkeypatch.setattr("distembed.corpus.counting.windows.WIDEST_STRIP", 7)
    monkeypatch.setattr(batches, "_BATCH_TOKENS", 40)
    monkeypatch.setattr(batches, "_TOKENS_PER_WORD", 1)
    options = OPTIONS | {"depth": depth, "partition_size": partition_size}
    model = distembed.rce(tmp_path / "text", tmp_path / "m", **options)

    sentences = [[model.index(word) for word in line.split()] for line in lines]
    depths = [len(words).bit_length() for words in sentences]
    if depth == "adaptive":
        clauses = [words.count(model.index("which")) for words in sentences]
        depths = np.minimum(depths, np.add(clauses, 2))
    counts = dense_counts(sentences, len(model))
    all_weights = descent.pair_weights(counts.sum(axis=1), counts.sum(axis=1))

    def first_row(step):
        starts = range(len(model) - len(step[0]) + 1)
        return next(s for s in starts if np.allclose(all_weights[s : s + len(step[0])], step[0]))

    steps.sort(key=first_row)
    table = np.concatenate([vectors for _, vectors, _ in steps]).astype(float)
    gradient = np.concatenate([gradient for _, _, gradient in steps])
    assert len(steps) > 1

    def eq_6(table):
        return skip_gram_loss(counts, table) + level_penalty(sentences, depths, table[:, :-1])

    [record] = model.info()["training"]
    assert record["penalty"] == pytest.approx(level_penalty(sentences, depths, table[:, :-1]), 1e-4)
    assert record["loss"] == pytest.approx(eq_6(table), 5e-3)
    for direction in random.normal(size=(8, *table.shape)):
        slope = (eq_6(table + 1e-5 * direction) - eq_6(table - 1e-5 * direction)) / 2e-5
        # The kernel keeps about eight bits of a context's vector.
        assert np.vdot(gradient, direction) == pytest.approx(
            slope, abs=0.02 * float(np.linalg.norm(gradient))
        )


@pytest.mark.slow
def test_the_loss_falls_in_every_pass_and_topics_are_learned(corpus, tmp_path, cli):
    assert cli("rce", corpus, "-o", tmp_path / "m", "--dim", 10)[0] == 0
    model = distembed.load(tmp_path / "m")
    losses = [record["loss"] for record in model.info()["training"]]
    assert (np.diff(losses) < 0).all()
    assert all(model.most_similar(f"{stem}ak")[0][0].startswith(stem) for stem in STEMS)
    assert cli("explain", tmp_path / "m", "barak", "barel")[0] == 0
    assert cli("report", tmp_path / "m", "-o", tmp_path / "report.html")[0] == 0
    (tmp_path / "pairs").write_text("barak barel 9\nbarak celak 2\ncelak barel 1\n")
    assert distembed.evaluate(model, tmp_path / "pairs")["score"] > 0


def test_the_penalty_is_lowered_and_addon_contexts_count(small, tmp_path):
    full, no_penalty, plain = (
        distembed.rce(small, tmp_path / "m", **OPTIONS, **options).info()["training"][-1]
        for options in ({}, {"lambda_": 1e-6}, {"lambda_": 0, "addon": False})
    )
    assert full["penalty"] / 0.8 < 0.9 * no_penalty["penalty"] / 1e-6
    assert plain["penalty"] == 0
    assert plain["skip_gram"] < no_penalty["skip_gram"]


@pytest.mark.slow
def test_any_workers_partitions_and_a_resumed_run_give_the_same_bits(small, tmp_path, scheduler):
    expected = distembed.rce(small, tmp_path / "whole", dim=6, min_count=1, workers=1)
    flags = "rce", small, "-o", tmp_path / "m", "--dim", 6, "--min-count", 1
    assert stopped("vectors 70", signal.SIGKILL, *flags).returncode == -signal.SIGKILL
    assert list(tmp_path.glob("m/scratch/vectors-*/passes/*/zarr.json"))
    resumed = distembed.rce(small, tmp_path / "m", dim=6, min_count=1, scheduler=scheduler)
    cut = distembed.rce(small, tmp_path / "cut", dim=6, min_count=1, partition_size=999)
    assert np.array_equal(resumed.vectors, expected.vectors)
    assert np.array_equal(cut.vectors, expected.vectors)
    assert resumed.info()["training"] == expected.info()["training"]


def test_a_list_of_words_is_the_whole_vocabulary(small, model):
    words = model.words[5:40]
    assert set(distembed.rce(small, dim=4, min_count=1, word_list=words).words) <= set(words)


def test_epochs_or_threads_select_gensim(small):
    assert distembed.rce(small, dim=4, threads=1).info()["options"]["trainer"] == "gensim"
    with pytest.raises(distembed.InputError, match="belong to --trainer gensim"):
        distembed.rce(small, trainer="counts", epochs=2)


def test_a_run_can_be_planned_and_swept(small, tmp_path, cli):
    status, out, _ = cli("plan", small, "--method", "rce", "--dim", 6, "--lambda", 0.5)
    assert (status, "contexts" in out) == (0, True)
    assert "cooccurrence" not in distembed.plan(small, method="rce", trainer="gensim")["stages"]

    (tmp_path / "pairs").write_text("barak barel 9\nbarak celak 2\ncelak barel 1\n")
    grid = {"lambda_": [0, 0.8]}
    trials = distembed.sweep(
        small, tmp_path / "m", tmp_path / "pairs", grid, method="rce", **OPTIONS
    )
    assert [trial["mean"] is not None for trial in trials] == [True, True]
