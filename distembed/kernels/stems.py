"""Words cut into a stem and a suffix, and the pairs of words that share a stem."""

import numpy as np

from distembed.kernels.jit import kernel
from distembed.kernels.simd import LINE, lane_sum, load, multiply_add
from distembed.kernels.spans import GOLDEN, mix

# These count characters.
SHORTEST_STEM = 3
LONGEST_SUFFIX = 4
# A suffix's key is a hash whose low bits are its first code point. The empty suffix has the key 0.
_INITIAL_BITS = np.uint64(21)
INITIAL_MASK = np.uint64((1 << 21) - 1)
# A cut is one integer. From the high bits down, it has its stem's hash, its word's row, and its
# suffix's number. So sorting cuts groups them by stem, with the most frequent words first.
ROW_BITS = 16
SUFFIX_BITS = 9
_STEM_SHIFT = np.uint64(ROW_BITS + SUFFIX_BITS)
_ZEROS = np.zeros(LINE, np.float32)


@kernel
def cut_words(
    letters: np.ndarray, lengths: np.ndarray, unaccented: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cut each word in every allowed place. Return each cut's word, stem and suffix's key.

    `letters` are the words' code points, end to end. A stem is a hash in the high bits of a cut,
    and takes its first code points as `unaccented` has them.
    """
    room = len(lengths) * (LONGEST_SUFFIX + 1)
    words = np.empty(room, np.int32)
    stems = np.empty(room, np.uint64)
    suffixes = np.empty(room, np.uint64)
    count = 0
    start = 0
    for word in range(len(lengths)):
        stop = start + lengths[word]
        stem = GOLDEN
        for cut in range(start + 1, stop + 1):
            letter = letters[cut - 1]
            if letter < len(unaccented):
                letter = unaccented[letter]
            stem = mix(stem ^ np.uint64(letter))
            if cut - start < SHORTEST_STEM or stop - cut > LONGEST_SUFFIX:
                continue
            suffix = np.uint64(0)
            for position in range(stop - 1, cut - 1, -1):
                suffix = mix(suffix) << _INITIAL_BITS | np.uint64(letters[position])
            words[count] = word
            stems[count] = stem >> _STEM_SHIFT << _STEM_SHIFT
            suffixes[count] = suffix
            count += 1
        start = stop
    return words[:count], stems[:count], suffixes[:count]


@kernel
def pair_cuts(
    cuts: np.ndarray, index: np.ndarray, initials: np.ndarray, most: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pair sorted cuts with those of a sorted index that have their stem, among its first `most`.

    Returns each pair's two rows, and its rule, which has the two suffixes' numbers. Suffixes with
    the same one of the `initials` make no pair, so two words meet only at their longest stem.
    """
    suffix_mask = np.uint64((1 << SUFFIX_BITS) - 1)
    row_mask = np.uint64((1 << ROW_BITS) - 1)
    row_shift = np.uint64(SUFFIX_BITS)
    rows = np.empty(len(cuts) * most, np.uint16)
    others = np.empty(len(cuts) * most, np.uint16)
    rules = np.empty(len(cuts) * most, np.int32)
    count = 0
    first = 0
    for cut in cuts:
        stem = cut >> _STEM_SHIFT
        while first < len(index) and index[first] >> _STEM_SHIFT < stem:
            first += 1
        for position in range(first, min(first + most, len(index))):
            other = index[position]
            if other >> _STEM_SHIFT != stem:
                break
            rows[count] = cut >> row_shift & row_mask
            others[count] = other >> row_shift & row_mask
            rules[count] = (cut & suffix_mask) << row_shift | other & suffix_mask
            count += initials[cut & suffix_mask] != initials[other & suffix_mask]
    return rows[:count].copy(), others[:count].copy(), rules[:count].copy()


@kernel
def row_products(
    first: np.ndarray, first_rows: np.ndarray, second: np.ndarray, second_rows: np.ndarray
) -> np.ndarray:
    """`(first[first_rows] * second[second_rows]).sum(axis=1)`."""
    dim = first.shape[1]
    in_lines = dim - dim % LINE
    products = np.empty(len(first_rows), np.float32)
    for pair in range(len(products)):
        first_row = np.int64(first_rows[pair])
        second_row = np.int64(second_rows[pair])
        lanes = load(_ZEROS, 0, LINE)
        for column in range(0, in_lines, LINE):
            first_line = load(first, first_row * dim + column, LINE)
            second_line = load(second, second_row * dim + column, LINE)
            lanes = multiply_add(first_line, second_line, lanes)
        total = lane_sum(lanes)
        for column in range(in_lines, dim):
            total += first[first_row, column] * second[second_row, column]
        products[pair] = total
    return products


@kernel
def add_rows(
    out: np.ndarray, out_rows: np.ndarray, weights: np.ndarray, source: np.ndarray, rows: np.ndarray
) -> None:
    """`out[out_rows] += weights[:, None] * source[rows]`, where `out_rows` may repeat."""
    for pair in range(len(weights)):
        target = out[out_rows[pair]]
        added = source[rows[pair]]
        weight = weights[pair]
        for column in range(len(target)):
            target[column] += weight * added[column]


@kernel
def add_cosines(
    totals: np.ndarray, codes: np.ndarray, weights: np.ndarray, cosines: np.ndarray
) -> None:
    """Add each pair's weight, and its weighted cosine, to the two columns of its code's row."""
    for pair in range(len(codes)):
        totals[codes[pair], 0] += weights[pair]
        totals[codes[pair], 1] += weights[pair] * cosines[pair]
