"""Recursive Center Embedding: each part's effect, the paper's grid, and a large corpus.

python -m tests.benchmarks.rce [parts] [grid] [large] [skip_gram] [gensim]; `large` when idle.
"""

import sys
import tempfile
import warnings
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np
from gensim.models import KeyedVectors

import distembed
from distembed.rce import counts_trainer
from tests.benchmarks import workloads
from tests.benchmarks.rivals import RIVALS
from tests.benchmarks.sentences import SETS, files, own_sentences, shown

PLAIN = {"addon": False, "lambda_": 0}
PARTS = {
    "skip-gram, mean": PLAIN | {"pooling": "mean"},
    "skip-gram, Eq. 8 (MLCE)": PLAIN,
    "add-on contexts, Eq. 8": {"lambda_": 0},
    "the same with the penalty (RCE)": {},
    "RCE, adaptive depth": {"depth": "adaptive"},
}
GRID = {"dim": [100, 200, 300], "window": [5, 15, 25]}
# gensim's trainer is timed on this many bytes of text.
PART_BYTES = 2_000_000


def text_of(name, folder):
    path = folder / f"{name}.txt"
    path.write_text("\n".join(own_sentences(name)), encoding="utf-8")
    return path


def scored(name, folder, **options):
    """Train on a set's own sentences, and score its test pairs."""
    text = text_of(name, folder)
    model = distembed.rce(text, folder / name, window=20, min_count=1, progress=False, **options)
    return shown(distembed.evaluate(model, files(name)[-1]))


@contextmanager
def without_last_step():
    """Keep the vectors as the passes leave them."""
    with mock.patch.multiple(
        counts_trainer,
        _with_lengths=lambda state, _: state.vectors[:, :-1].copy(),
        _whitening=lambda _, vectors, __: np.eye(vectors.shape[1], dtype=np.float32),
    ):
        yield


def parts(folder):
    (folder / "raw").mkdir()
    rows = {label: [label] for label in PARTS}
    for label, options in PARTS.items():
        with without_last_step():
            rows[label] += [scored(name, folder / "raw", **options) for name in SETS]
    for label, options in PARTS.items():
        rows[label] += [scored(name, folder, **options) for name in SETS]
    header = [*(f"{name}, Eq. 6 alone" for name in SETS), *SETS]
    workloads.print_markdown(["Pearson / Spearman", *header], rows.values())


def gensim(folder):
    rows = []
    for label, options in PARTS.items():
        rows.append([label, *(scored(n, folder, epochs=SETS[n][0], **options) for n in SETS)])
    workloads.print_markdown(["gensim's trainer", *SETS], rows)


def grid(folder):
    """Choose on the training and development splits. DSCS has none, and takes STS-B's window."""
    rows = []
    for name in ("SICK", "STS-B"):
        *tuning, test = files(name)
        best, *_ = distembed.sweep(
            text_of(name, folder),
            folder / f"grid-{name}",
            tuning,
            GRID,
            method="rce",
            held_out=test,
            min_count=1,
            progress=False,
        )
        rows.append([name, *best["options"].values(), shown(best["held_out"][0])])
    options = {**best["options"], "dim": 200}  # It has fewer than 300 words.
    model = distembed.rce(text_of("DSCS", folder), min_count=1, progress=False, **options)
    rows.append(["DSCS", *options.values(), shown(distembed.evaluate(model, *files("DSCS")))])
    workloads.print_markdown(["Set", *GRID, "Pearson / Spearman"], rows)


def large(folder):
    small = workloads.corpus_file("wiki-17m")
    part = folder / "part.txt"
    with small.open("rb") as file:
        part.write_bytes(b"".join(file.readlines(PART_BYTES)))
    runs = {
        "`rce` on a part": ("rce", part),
        "`rce --trainer gensim` on that part": ("rce", part, "--trainer", "gensim"),
        "`build` on wiki-17m": ("build", small),
        "`rce` on wiki-17m": ("rce", small),
    }
    for command in ("build", "rce"):  # This compiles the kernels.
        workloads.measure("-m", "distembed", command, part, "-o", folder / f"warm-{command}")
    rows = []
    for number, (label, arguments) in enumerate(runs.items()):
        seconds, peak = workloads.measure("-m", "distembed", *arguments, "-o", folder / str(number))
        rows.append([label, seconds, peak / 1e9])
    workloads.print_markdown(["", "Seconds", "Peak GB"], rows)
    print_scores("RCE on wiki-17m", distembed.load(folder / str(number)))


def skip_gram(folder):
    *_, words, vectors = RIVALS["gensim skip-gram"](workloads.corpus_file("wiki-17m"), folder)
    keyed = KeyedVectors(vectors.shape[1])
    keyed.add_vectors(words, vectors)
    model = distembed.import_vectors(keyed, folder / "skip-gram")
    print_scores("The mean of gensim's skip-gram", model, pooling="mean")


def print_scores(label, model, **options):
    cells = [shown(distembed.evaluate(model, files(name)[-1], **options)) for name in SETS]
    workloads.print_markdown(["Pearson / Spearman", *SETS], [[label, *cells]])


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    by_name = {part.__name__: part for part in (parts, grid, large, skip_gram, gensim)}
    with tempfile.TemporaryDirectory() as temporary:
        for name in sys.argv[1:] or by_name:
            by_name[name](Path(temporary))
