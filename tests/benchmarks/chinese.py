"""Raw Chinese Wikipedia with no flag, beside gensim's skip-gram on the same tokens.

It takes about four minutes: python -m tests.benchmarks.chinese
"""

import tempfile
from pathlib import Path

import distembed
from distembed.analysis.benchmarks.files import read_benchmark
from distembed.analysis.benchmarks.word_vectors import score_pairs
from distembed.corpus.tokens.scanner import Tokens
from distembed.corpus.tokens.stream import chunks_of
from distembed.store.location import Location
from tests.benchmarks import workloads
from tests.benchmarks.rivals import DIM, RIVALS, WORKERS

PAIR_FILES = ("wordsim-240", "wordsim-297")


def write_tokens(model, path):
    """Write the model's corpus as gensim reads it, with spaces between the tokens."""
    tokens = Tokens.join([chunk.tokens() for chunk in chunks_of(model.internal.stages["corpus"])])
    with path.open("w", encoding="utf-8") as file:
        for line in filter(None, tokens.to_lines()):
            print(*line, file=file)


def scores(words, vectors):
    """Return the pairs covered and Spearman's correlation, for each file."""
    rows = {word: row for row, word in enumerate(words)}
    cells = []
    for name in PAIR_FILES:
        path = workloads.data_folder() / "eval" / "chinese" / f"{name}.txt"
        result = score_pairs(
            read_benchmark(Location.of(path)), vectors, lambda word: rows.get(word.lower())
        )
        cells += [result["covered"], result["score"]]
    return cells


def main():
    corpus = workloads.data_folder() / "wikipedia-zh"
    rows = []
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        output = folder / "model"
        for tool, options in {"distembed": {}, "without subwords": {"subwords": False}}.items():
            model = distembed.build(corpus, output, dim=DIM, workers=WORKERS, **options)
            rows.append([tool, *scores(model.words, model.vectors)])
        write_tokens(model, folder / "tokens.txt")
        _, _, words, vectors = RIVALS["gensim skip-gram"](folder / "tokens.txt", folder)
        rows.append(["gensim skip-gram", *scores(words, vectors)])
    header = [f"{name}: {measure}" for name in PAIR_FILES for measure in ("pairs", "Spearman")]
    workloads.print_markdown(["Tool", *header], rows)


if __name__ == "__main__":
    main()
