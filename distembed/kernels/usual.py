"""The kernels of a default build, with their argument types, in the order in which it needs them.

`runtime/first_run.py` runs this file to compile them ahead. An entry that is missing or wrong costs
only time, and `tests/runtime/test_first_run.py` holds the list to what a build really compiles.
"""

import gc
import sys
from typing import Any

from numba import types

from distembed.kernels import logistic, ngrams, orders, pairs, ridge, spans, sparse, stems, steps

# These are contiguous arrays, named after their elements.
BOOL = types.boolean[::1]
U8 = types.uint8[::1]
U16 = types.uint16[::1]
U32 = types.uint32[::1]
U64 = types.uint64[::1]
I32 = types.int32[::1]
I64 = types.int64[::1]
F32 = types.float32[::1]
F64 = types.float64[::1]
MATRIX = types.float32[:, ::1]
CODE_POINTS = U32.copy(readonly=True)
# These are single numbers.
INTEGER = types.int64
UNSIGNED = types.uint64
FLOAT = types.float32
# A buffer of text, with the starts and the lengths of some spans in it.
SPANS = (U8, I64, I32)
# The data, indices and index pointers of a weighted tile.
TILE = (F32, U16, I32)
# The default 100 dimensions and two biases, padded to whole cache lines.
_ROW_WIDTH = 112

KERNELS: list[tuple[Any, tuple[Any, ...]]] = [
    # The corpus and the vocabulary.
    (spans.lower_ascii, (U8,)),
    (spans.unclassified_points, (U8, U8)),
    (spans.split, (U8, U8)),
    (spans.intern, SPANS),
    (spans.copy_spans, SPANS),
    (spans.spans_with, (U8, I32, BOOL)),
    (spans.starts_of, (I32,)),
    (pairs.look_up, (BOOL, U32, BOOL)),
    (spans.substitute, (U32, I64, I32, U32)),
    (pairs.count_ids, (U32, INTEGER)),
    (spans.hash_spans, SPANS),
    (orders.merge_order, (*SPANS, I64, I64)),
    # Counting.
    (spans.hash_table, SPANS),
    (spans.find_spans, (types.uint64[:, ::1], types.Tuple(SPANS), *SPANS)),
    (pairs.draw_kept, (U32, F32, INTEGER, UNSIGNED)),
    (pairs.look_up, (U32, U32, U32)),
    (pairs.keep_only, (U32, BOOL)),
    (pairs.group_positions, (U32, INTEGER, INTEGER)),
    (pairs.count_neighbours, (U32, U32, U32, U64, INTEGER, INTEGER, INTEGER, U64, U32)),
    (pairs.merge_rows, (U32, types.int64[:, ::1], INTEGER, I64, U32)),
    (spans.copy_spans, (U32, I64, I32)),
    (spans.copy_spans, (U16, I64, I32)),
    (sparse.add_totals, (U8, U16, I32, U64, U64)),
    (sparse.add_totals, (U16, U16, I32, U64, U64)),
    # The weights and the solver.
    (sparse.scale_into, (U8, U16, I32, F32, F32, F32)),
    (sparse.scale_into, (U16, U16, I32, F32, F32, F32)),
    (sparse.add_row_squares, (F32, I32, F64)),
    (sparse.add_column_sums, (*TILE, F64, F64)),
    (sparse.scale_rows, (F32, I32, F32)),
    (sparse.add_product, (*TILE, MATRIX, MATRIX)),
    (sparse.add_transposed_product, (*TILE, F32, MATRIX, MATRIX)),
    # Refinement.
    (logistic.pack_rows, (types.uint32[:, ::1], types.uint32[:, ::1])),
    (steps.charge_unseen_pairs, (MATRIX, MATRIX, F32, FLOAT, MATRIX)),
    (logistic.gradient_kernel(_ROW_WIDTH), (*TILE, MATRIX, MATRIX, MATRIX, MATRIX, MATRIX, F32)),
    (steps.take_steps, (MATRIX, F32, MATRIX, MATRIX, MATRIX, MATRIX, MATRIX, F32)),
    # Placement.
    (pairs.excerpt_positions, (U32, U8, INTEGER)),
    (sparse.random_rows, (U64, UNSIGNED, INTEGER)),
    (pairs.add_partials, (U32, types.int64[:, ::1], INTEGER)),
    (sparse.add_weighted_vectors, (I32, I32, F32, MATRIX, MATRIX)),
    # Subwords.
    (stems.cut_words, (CODE_POINTS, I64, U32)),
    (ngrams.hash_ngrams, (CODE_POINTS, I64, INTEGER, INTEGER, UNSIGNED, UNSIGNED)),
    (ngrams.find_keys, (U64, U64, I64)),
    (stems.pair_cuts, (U64, U64, U64, INTEGER)),
    (stems.row_products, (MATRIX, U16, MATRIX, U16)),
    (stems.add_cosines, (MATRIX, I32, F32, F32)),
    (stems.add_rows, (MATRIX, U16, F32, MATRIX, U16)),
    (ridge.add_spread, (I32, I32, F32, MATRIX, MATRIX)),
    (ridge.column_squares, (MATRIX, F32)),
    (ridge.turn, (MATRIX, F32, MATRIX, F32)),
    (ridge.predict, (I32, I32, MATRIX, MATRIX)),
    (ridge.advance, (MATRIX, MATRIX, MATRIX, F32, FLOAT)),
]


def is_usual(kernel: Any, argument_types: tuple[Any, ...]) -> bool:
    return (kernel, argument_types) in KERNELS


def compile_share(number: int, count: int) -> None:
    """Compile the share of one of `count` helpers.

    The helpers start from the end and the build from the start, so they meet without repeating
    each other's work.
    """
    for kernel, argument_types in KERNELS[::-1][number::count]:
        kernel.compile(argument_types)


if __name__ == "__main__":
    gc.disable()  # The compiler makes many objects. Those of each kernel are collected after it.
    compile_share(int(sys.argv[1]), int(sys.argv[2]))
