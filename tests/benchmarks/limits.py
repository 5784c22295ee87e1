"""Each stage's time on one core, beside the least that its memory traffic and arithmetic allow.

Run it on an idle machine: python -m tests.benchmarks.limits
"""

import shutil
import tempfile
import timeit

import numba
import numpy as np
from threadpoolctl import threadpool_limits

import distembed
from distembed.corpus.vocabulary import keep_chances
from distembed.kernels.panels import PANEL, aligned_zeros
from distembed.kernels.sparse import add_product
from distembed.model.subwords import ngram_hashes
from distembed.runtime.allocator import reuse_freed_memory
from distembed.store.tiles import count_matrix
from distembed.words import subwords
from distembed.words.ngrams import NGRAM_SIZES
from tests.benchmarks import workloads


@numba.njit
def scatter(table, places):
    for place in places:
        table[place] += 1


def best(call):
    return min(timeit.repeat(call, number=1, repeat=7))


def machine():
    """Seconds per byte copied, scattered update, 128-byte row read from L2, and operation."""
    count, generator = 1 << 23, np.random.default_rng(0)
    source, target = np.ones((2, 1 << 27), np.uint8)
    places, table = generator.integers(1 << 16, size=count, dtype=np.uint32), np.zeros(1 << 16)
    tile = np.ones(count, np.float32), (places % 2048).astype(np.uint16), np.int32([0, count])
    block, square = aligned_zeros(2048, PANEL), np.ones((1500, 1500), np.float32)
    return (
        best(lambda: np.copyto(target, source)) / len(source),
        best(lambda: scatter(table, places)) / count,
        best(lambda: add_product(*tile, block, aligned_zeros(1, PANEL))) / count,
        best(lambda: square @ square) / (2 * 1500**3),
    )


def floors(model, text_bytes, byte, update, row, operation):
    stages = model.internal.stages
    tokens, nonzeros = model.info()["tokens"], stages["cooccurrence"].record["nonzeros"]
    kept = (model.counts * keep_chances(model.counts, tokens, 1e-4)).sum()
    steps = len(model.info()["solver"]["history"])
    columns = stages["cooccurrence"].record["column_edges"][-1]
    # Per step: the recurrence, one pass against the basis, normalising; then the Ritz vectors.
    block_products = sum(3 + 2 * step + 2 for step in range(1, steps + 1)) + 3 * steps
    ngrams = len(ngram_hashes(model.words, NGRAM_SIZES)[0])
    table_bytes = stages["vectors"].array("coefficients").shape[0] * model.dim * 4
    matrix, contexts = count_matrix(stages["cooccurrence"]), stages["vocabulary"].record["contexts"]
    visits = sum(
        (8 if rows.start < contexts else 4) * len(tile.data)
        for strip, rows in enumerate(matrix.rows)
        for tile in matrix.first_window().read_strip(strip)
    )
    return {
        "corpus": text_bytes * byte + 2 * tokens * update,
        "vocabulary": 2 * sum(c["spellings"] for c in stages["corpus"].record["chunks"]) * update,
        "cooccurrence": (12 * kept + 4 * tokens + 2 * nonzeros) * update + 14 * nonzeros * byte,
        "weights": 10 * nonzeros * byte,
        "eigenpairs": (2 * steps + model.dim / PANEL) * nonzeros * row
        + block_products * 2 * columns * PANEL**2 * operation,
        "refinement": visits * max(2 * model.dim / (4 * PANEL) * row, 4 * model.dim * operation),
        "vectors": subwords.GATED_STEPS
        * (2 * ngrams * model.dim / PANEL * row + 5 * table_bytes * byte),
    }


def main():
    reuse_freed_memory()
    corpus = workloads.corpus_file("wiki-17m")
    with threadpool_limits(1), tempfile.TemporaryDirectory() as folder:
        byte, update, row, operation = speeds = machine()
        runs = []
        for _ in range(3):  # The first also loads the kernels.
            shutil.rmtree(folder)
            model = distembed.build(corpus, folder, workers=1)
            runs.append(model.info()["stages"])
        least = floors(model, corpus.stat().st_size, *speeds)
    print(
        f"Copy {1e-9 / byte:.0f} GB/s, scattered update {update * 1e9:.1f} ns, "
        f"row from L2 {row * 1e9:.1f} ns, matrix product {1e-9 / operation:.0f} GFLOP/s\n"
    )
    taken = {name: min(run[name]["seconds"] for run in runs) for name in least}
    workloads.print_markdown(
        ["Stage", "Time", "Floor", "Ratio"],
        [[n, f"{taken[n]:.2f} s", f"{s:.3f} s", f"{taken[n] / s:.1f}"] for n, s in least.items()],
    )


if __name__ == "__main__":
    main()
