"""The benchmark corpora and evaluation sets, and timing a whole process."""

import bz2
import compileall
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from itertools import compress
from pathlib import Path

import numpy as np

import distembed
from distembed.analysis.benchmarks.files import read_benchmark
from distembed.analysis.benchmarks.word_groups import score_categories, score_outliers
from distembed.analysis.benchmarks.word_vectors import CANDIDATES, score_analogies, score_lookalikes
from distembed.analysis.evaluate import score_pairs
from distembed.cli.demo import gensim_data
from distembed.corpus.tokens.scanner import scan
from distembed.corpus.tokens.spellings import Spellings
from distembed.corpus.tokens.tokeniser import Tokeniser
from distembed.kernels.spans import PADDING
from distembed.store.location import Location

SHARDS = {"wiki-17m": 100, "wiki-67m": 400}
PAIR_FILES = {
    "WS-353": "wordsim353/combined.tab",
    "RW": "rw/rw.txt",
    "MEN": "men/MEN_dataset_natural_form_full",
    "SimLex": "simlex999/SimLex-999.txt",
}
COLLECTIONS = {"Cranfield": "cranfield/cran.all.1400", "CISI": "cisi/CISI.ALL"}
GERMAN_PAIRS = {"WS-353": "german/wordsim353-german.txt", "SimLex": "german/simlex-german.txt"}


def data_folder():
    if not (folder := os.environ.get("DISTEMBED_DATA")):
        sys.exit("Set DISTEMBED_DATA to the folder that holds wikipedia-2015/ and eval/.")
    return Path(folder)


def corpus_file(name):
    """Return the workload as one file of lower-case tokens, which every tool reads alike."""
    path = Path(tempfile.gettempdir(), "distembed-benchmarks", f"{name}.txt")
    if not path.exists():
        path.parent.mkdir(exist_ok=True)
        with path.with_suffix(".part").open("w", encoding="utf-8") as out:
            pattern = "wikipedia-2015/*/*.bz2" if name in SHARDS else f"{name}/*.bz2"
            for shard in sorted(data_folder().glob(pattern))[: SHARDS.get(name)]:
                for line in bz2.decompress(shard.read_bytes()).decode().split("\n"):
                    tokens = re.findall(r"[^\W_]+", line.lower())
                    if tokens and not line.startswith(("<doc", "</doc")):
                        print(*tokens, file=out)
        path.with_suffix(".part").rename(path)
    return path


def tenfold_corpus(name="wiki-67m"):
    """Return ten copies of a workload. Each but the first respells 40% of the rarer words."""
    source = corpus_file(name)
    folder = source.with_name(f"{name}-x10")
    if not folder.exists():
        with source.open("rb") as file:
            blocks = iter(lambda: b"".join(file.readlines(1 << 25)), b"")
            parts = [scan(block, Tokeniser()) for block in blocks]
        counts = Counter()
        for part in parts:
            counts.update(dict(zip(part.spellings.to_list(), part.counts().tolist(), strict=True)))
        rare = [word for word, _ in counts.most_common()[10_000:]]
        folder.with_suffix(".part").mkdir(exist_ok=True)
        for copy in range(10):
            drawn = np.random.default_rng(copy).random(len(rare)) < (0.4 if copy else 0)
            with (folder.with_suffix(".part") / f"{copy}.txt").open("wb") as out:
                out.writelines(_respelled(p, set(compress(rare, drawn)), copy) for p in parts)
        folder.with_suffix(".part").rename(folder)
    return folder


def _respelled(tokens, words, copy):
    table = Spellings.of(
        word if word == "\n" else f"{word}q{copy} " if word in words else f"{word} "
        for word in tokens.spellings.to_list()
    )
    return table.take(tokens.ids).letters[:-PADDING].tobytes()


def pair_file(name):
    return data_folder() / "eval" / PAIR_FILES[name]


def word_scores(words, vectors, german=False):
    """Score any tool's vectors, whose words come by falling count, by one set of rules."""
    rows = {word: row for row, word in enumerate(words)}

    def scored(scorer, name, *more):
        benchmark = read_benchmark(Location.of(data_folder() / "eval" / name))
        return scorer(benchmark, vectors, lambda word: rows.get(word.lower()), *more)

    pairs = GERMAN_PAIRS if german else PAIR_FILES
    scores = {name: scored(score_pairs, file)["score"] for name, file in pairs.items()}
    scores["Mean"] = float(np.mean([*scores.values()]))
    questions = "german/syntactic.questions" if german else gensim_data("questions-words.txt")
    analogies = scored(score_analogies, questions, CANDIDATES)
    scores["Analogies"] = analogies["score"]
    if not german:
        purities = [
            scored(score_categories, f"categories/{n}.csv")["score"] for n in ("ap", "bless")
        ]
        scores |= {name.title(): analogies[name]["score"] for name in ("semantic", "grammatical")}
        scores["Purity"] = float(np.mean(purities))
        scores["Outliers"] = scored(score_outliers, "outliers/8-8-8.csv")["score"]
    return scores | {"Lookalikes": score_lookalikes(words, vectors)["score"]}


def warm_up():
    """Compile the bytecode, as installing does, and the kernels, as the first runs do."""
    compileall.compile_dir(Path(distembed.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        measure("-m", "distembed", "build", corpus_file("wiki-17m"), "-o", folder)


def measure(*arguments, program=sys.executable):
    """Run Python with the arguments; return its wall time in seconds and peak memory in bytes."""
    with tempfile.TemporaryFile() as log:
        started = time.perf_counter()
        # A child inherits its parent's peak, so a small go-between starts it and reports.
        peak = subprocess.run(
            [sys.executable, "-S", "-c", _GO_BETWEEN, program, *map(str, arguments)],
            stdout=subprocess.PIPE,
            stderr=log,
            check=False,
        )
        seconds = time.perf_counter() - started
        if peak.returncode:
            log.seek(0)
            sys.exit(log.read().decode())
    return seconds, int(peak.stdout) * (1 if sys.platform == "darwin" else 1024)


_GO_BETWEEN = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def print_markdown(header, rows):
    def cell(value):
        return (
            f"{value:.3f}".replace("0.", ".", int(abs(value) < 1))
            if isinstance(value, float)
            else value
        )

    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(str(cell(value)) for value in row), "|")
    print(flush=True)
