"""A build of billions of tokens under `memory="4GB"`, from text that is generated as it is read.

Run it on an idle machine: python -m tests.benchmarks.billions [TOKENS] [SHARE]

Each partition is a piece of wiki-67m in which 40% of the rarer words are exchanged for others, from
a list of a million. So the text repeats its common pairs as real text does, and keeps bringing new
ones. Words that wiki-67m has only once are respelled instead, which gives real text's long tail.

Positions and totals pass 2**32 with 5e9 TOKENS. One word's count cannot in such text. For that, a
SHARE of the partitions, such as 0.87, has nothing but one word, whose pair with itself passes too.
"""

import logging
import math
import resource
import sys
import tempfile
import time
from collections import Counter
from itertools import permutations
from pathlib import Path

import dask.bag
import numpy as np

import distembed
from distembed.config import BuildOptions
from distembed.corpus.counting.windows import DIRECTIONAL_CONTEXTS
from distembed.corpus.tokens.scanner import scan
from distembed.corpus.tokens.spellings import Spellings
from distembed.corpus.tokens.tokeniser import Tokeniser
from distembed.kernels.spans import PADDING
from distembed.linalg.sparse_block import SparseBlock
from distembed.runtime.graphs import Call
from distembed.store.tiles import count_matrix
from tests.benchmarks import out_of_core, workloads

WORDS = 1_000_000
COMMON_WORDS = 10_000
EXCHANGED_SHARE = 0.4
# A piece stays within the build's own partition size.
PIECE_BYTES = 3_900_000
# Later scripts are segmented, which need not give the same words twice.
LAST_LETTER = "\u052f"
# This stands for a suffix of the partition's own.
MARK = "~"

# After the million come these words, the line end, and then the marked words.
PLANTED = ["plantedqa", "plantedqb", "plantedqc"]
REPEATED = "repeatedq"
LINE_END = WORDS + len(PLANTED) + 1
# Subsampling closes gaps, so the wide window can be checked only on lines of words that it never
# drops. Each piece gets this line so many times.
PLANTED_LINE = [0, 1, 2, 2, 0, 1, 1, 0]
PLANTED_LINES = 8
REPEATED_LINE_LENGTH = 1000
# The ranks of the words whose counts are checked, with all their left and right neighbours.
CHECKED_RANKS = [0, 30, 1000, 9999, 20_000, 100_000]


class Generator:
    """Makes each partition from its number alone. The pieces wait in `folder`.

    A word's entry in `spellings` is its rank. From `first_single` on, the source has it once.
    """

    def __init__(self, source, folder, tokens, share):
        self.folder = folder
        self.share = share
        self.seconds = []
        with source.open("rb") as file:
            blocks = iter(lambda: b"".join(file.readlines(PIECE_BYTES)), b"")
            pieces = [scan(block, Tokeniser()) for block in blocks]
        counts = Counter()
        for piece in pieces:
            words = piece.spellings.to_list()
            counts.update(dict(zip(words, piece.counts().tolist(), strict=True)))
        self.piece_count = len(pieces)
        del counts["\n"]
        self.piece_tokens = counts.total() // len(pieces)
        self.partitions = math.ceil(tokens / self.piece_tokens)

        ranked = [word for word, _ in counts.most_common()]
        self.first_single = sum(count > 1 for count in counts.values())
        ranks = {word: rank for rank, word in enumerate(ranked)} | {"\n": LINE_END}
        for number, piece in enumerate(pieces):
            piece_ranks = np.array([ranks[word] for word in piece.spellings.to_list()])
            np.savez(folder / f"{number}.npz", ids=piece.ids, ranks=piece_ranks)
        self._spell(ranked)

    def _spell(self, ranked):
        words = [
            word if word and max(word) <= LAST_LETTER else f"foreignq{rank}"
            for rank, word in enumerate(ranked)
        ]
        made_up = [f"{words[rank % len(words)]}q{rank}" for rank in range(len(words), WORDS)]
        entries = [f"{word} " for word in [*words, *made_up, *PLANTED, REPEATED]]
        marked = [f"{word[:50]}{MARK} " for word in words[self.first_single :]]
        self.spellings = Spellings.of([*entries, "\n", *marked])
        self.starts = self.spellings.starts()

    def word(self, entry):
        start = self.starts[entry]
        letters = self.spellings.letters[start : start + self.spellings.lengths[entry]]
        return letters.tobytes().decode().strip()

    def entries(self, number):
        """Return a partition as indices into a table, and that table of entries of `spellings`."""
        if math.ceil((number + 1) * self.share) > math.ceil(number * self.share):
            line = np.append(np.zeros(REPEATED_LINE_LENGTH, np.uint32), np.uint32(1))
            lines = self.piece_tokens // REPEATED_LINE_LENGTH
            return np.tile(line, lines), np.array([LINE_END - 1, LINE_END])

        with np.load(self.folder / f"{number % self.piece_count}.npz") as piece:
            ids = piece["ids"]
            ranks = piece["ranks"]
        random = np.random.default_rng(number)
        is_rare = (ranks >= COMMON_WORDS) & (ranks != LINE_END)
        is_exchanged = is_rare & (random.random(len(ranks)) < EXCHANGED_SHARE)
        # A word of about the same frequency, and now and then a much rarer one.
        beyond_common = (ranks - COMMON_WORDS) * random.lognormal(0, 1, len(ranks))
        others = COMMON_WORDS + beyond_common.astype(np.int64) % (WORDS - COMMON_WORDS)
        marked = LINE_END + 1 + ranks - self.first_single
        others = np.where(ranks < self.first_single, others, marked)
        table = np.where(is_exchanged, others, ranks)

        planted_entries = [*range(WORDS, WORDS + len(PLANTED)), LINE_END]
        planted_ids = len(table) + np.tile([*PLANTED_LINE, len(PLANTED)], PLANTED_LINES)
        return np.append(ids, planted_ids), np.append(table, planted_entries)

    def lines(self, numbers):
        """Return a partition's text, and note the processor time that it took."""
        [number] = numbers
        started = time.thread_time()
        ids, table = self.entries(number)
        lengths = self.spellings.lengths[table]
        words = Spellings.cut(self.spellings.letters, self.starts[table], lengths)
        text = words.take(ids).letters[:-PADDING].tobytes()
        text = text.replace(MARK.encode(), f"q{number}z".encode())
        lines = [line.decode() for line in text.split(b"\n")[:-1]]
        self.seconds.append(time.thread_time() - started)
        return lines

    def bag(self):
        numbers = dask.bag.range(self.partitions, npartitions=self.partitions)
        # Dask would hash a method's object, with its million words.
        return numbers.map_partitions(Call("generate", self.lines))


def count_independently(generator, checked):
    """Count with NumPy alone: the tokens, and each checked entry's left and right neighbours."""
    tokens = 0
    neighbours = np.zeros((len(checked), 2, LINE_END + 1), np.int64)
    rows = np.full(LINE_END + 1, -1, np.int8)
    rows[checked] = range(len(checked))
    for number in range(generator.partitions):
        ids, table = generator.entries(number)
        tokens += np.count_nonzero((table != LINE_END)[ids])
        # A marked word is too rare to be a context, so it counts as none, like a line end.
        table = np.minimum(table, LINE_END)
        positions = np.flatnonzero((rows[table] >= 0)[ids])
        found_rows = rows[table[ids[positions]]]
        for side, step in enumerate((-1, 1)):
            # The first token's left neighbour wraps round to the last, which is a line end.
            np.add.at(neighbours, (found_rows, side, table[ids[positions + step]]), 1)
    return tokens, neighbours


def stored_row(model, word):
    """Return a word's counts in the wide window, and those of its left and right neighbours."""
    matrix = count_matrix(model.internal.required_stage("cooccurrence"))
    row = model.index(word)
    [(strip, within)] = matrix.rows.covering(slice(row, row + 1))
    counts = SparseBlock.read(matrix, matrix.rows[strip]).tocsr()[within].toarray()[0]
    wide, sided = np.split(counts, [matrix.windows.width(0)])
    return wide, sided.reshape(2, -1)


def check_counts(model, generator):
    """Print the model's counts beside independent ones, and raise unless all agree."""
    checked = [*CHECKED_RANKS, WORDS, LINE_END - 1]
    tokens, neighbours = count_independently(generator, checked)
    entry_of = {generator.word(entry): entry for entry in range(LINE_END)}
    contexts = model.context_words
    context_entries = [entry_of[word] for word in contexts[:DIRECTIONAL_CONTEXTS]]
    stored_tokens = model.internal.required_stage("vocabulary").record["tokens"]
    rows = [["tokens", stored_tokens, tokens, stored_tokens == tokens]]

    for entry, sides in zip(checked, neighbours, strict=True):
        word = generator.word(entry)
        count = sides[0].sum()
        if count < BuildOptions.min_count:
            continue
        stored_count = model.counts[model.index(word)]
        rows.append([word, stored_count, count, stored_count == count])
        _, stored_sides = stored_row(model, word)
        sides = sides[:, context_entries]
        is_equal = np.array_equal(stored_sides, sides)
        name = f"the largest of its {np.count_nonzero(sides):,} adjacent pairs"
        rows.append([name, stored_sides.max(), sides.max(), is_equal])

    # The wide window weighs the distances 1 to 5 as 5 to 1.
    lines = neighbours[checked.index(WORDS), 0].sum() // PLANTED_LINE.count(0)
    expected = Counter()
    for (here, target), (there, context) in permutations(enumerate(PLANTED_LINE), 2):
        expected[PLANTED[target], PLANTED[context]] += lines * max(6 - abs(here - there), 0)
    for (target, context), count in expected.items():
        wide, _ = stored_row(model, target)
        stored_count = wide[contexts.index(context)]
        rows.append([f"{target} near {context}", stored_count, count, stored_count == count])

    shown = [[name, f"{ours:,}", f"{theirs:,}", agree] for name, ours, theirs, agree in rows]
    workloads.print_markdown(["Count", "Model", "Independent", "Agree"], shown)
    assert all(agree for *_, agree in rows)


def main(tokens=5e9, share=0):
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        source = workloads.corpus_file("wiki-67m")
        generator = Generator(source, folder, float(tokens), float(share))
        started = time.perf_counter()
        processor_started = time.process_time()
        model = distembed.build(texts=generator.bag(), output=folder / "model", memory="4GB")
        times = {
            "The build, by the clock": time.perf_counter() - started,
            "The build's processor time": time.process_time() - processor_started,
            "Of that, generating": sum(generator.seconds),
        }
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024

        out_of_core.print_stages(model)
        tokens = model.internal.required_stage("vocabulary").record["tokens"]
        rows = [
            [name, f"{seconds:,.1f} s", f"{1e9 * seconds / tokens:.0f} ns"]
            for name, seconds in times.items()
        ]
        workloads.print_markdown([f"{tokens:,} tokens", "Time", "For each token"], rows)
        print(f"Peak memory, with the generator: {peak / 1e9:.2f} GB\n")
        check_counts(model, generator)
        assert peak < 4e9


if __name__ == "__main__":
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("distembed").setLevel(logging.INFO)
    main(*sys.argv[1:])
