"""Sentences as sums of word vectors, of hashed spellings and of hashed ordered pairs.

The sentences come as `ids`, each token's word, and `ends`, the position of each line's end token.
`out` has a float32 row for each line.

A sketch holds any number of features in a fixed width. A feature's hash chooses a column and a
sign, so that different features are nearly orthogonal, and inner products are kept on average.
"""

import numpy as np

from distembed.kernels.jit import kernel
from distembed.kernels.simd import LINE, lane_sum, load, multiply_add
from distembed.kernels.spans import mix

# A word's features are its prefixes of this many characters, and the whole word.
PREFIXES = (3, 4, 5)
# A word makes an ordered pair with each of this many words after it.
ORDER_REACH = 4
# The constants of the hash FNV-1a, which takes one byte at a time.
_FNV_OFFSET = np.uint64(0xCBF29CE484222325)
_FNV_PRIME = np.uint64(0x100000001B3)
_ZEROS = np.zeros(LINE, np.float32)
_ONE = np.uint64(1)
_LOW_BITS = np.uint64(0xFFFFFFFF)


@kernel
def hash_prefixes(letters: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Hash each word's prefixes, and last the whole word; shape (words, len(PREFIXES) + 1).

    `letters` has the words end to end in UTF-8, and `lengths` counts bytes. The whole word stands
    in for a prefix that it is too short for, and for every prefix if it has a digit.
    """
    hashes = np.empty((len(lengths), len(PREFIXES) + 1), np.uint64)
    start = 0
    for word in range(len(lengths)):
        value = _FNV_OFFSET
        characters = 0
        prefixes_done = 0
        has_digit = False
        for byte in letters[start : start + lengths[word]]:
            if byte & 0xC0 != 0x80:  # This byte starts a character.
                if prefixes_done < len(PREFIXES) and characters == PREFIXES[prefixes_done]:
                    hashes[word, prefixes_done] = value
                    prefixes_done += 1
                characters += 1
            has_digit |= 48 <= byte <= 57  # These are "0" and "9".
            value = (value ^ np.uint64(byte)) * _FNV_PRIME
        first_whole = 0 if has_digit else prefixes_done
        hashes[word, first_whole:] = value
        # The same letters make a different feature in each column.
        for kind in range(hashes.shape[1]):
            hashes[word, kind] = mix(hashes[word, kind] + np.uint64(kind))
        start += lengths[word]
    return hashes


@kernel
def add_meanings(
    ids: np.ndarray,
    ends: np.ndarray,
    vectors: np.ndarray,
    weights: np.ndarray,
    whitening: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add to each row its line's weighted sum of vectors, whitened and at unit length."""
    dim = vectors.shape[1]
    start = 0
    total = np.empty(dim, np.float32)
    whitened = np.empty(dim, np.float32)
    for line in range(len(ends)):
        total[:] = 0
        whitened[:] = 0
        for word in ids[start : ends[line]]:
            _add_multiple(total, weights[word], vectors[word])
        for axis in range(dim):  # whitened = total @ whitening
            _add_multiple(whitened, total[axis], whitening[axis])
        _add_multiple(out[line, :dim], _scale(whitened, 1.0), whitened)
        start = ends[line] + 1


@kernel
def add_spellings(
    ids: np.ndarray,
    ends: np.ndarray,
    hashes: np.ndarray,
    weights: np.ndarray,
    length: float,
    first: int,
    out: np.ndarray,
) -> None:
    """Add the sketch of each line's features, at a `length`, to its columns from `first` on."""
    sketch = np.zeros(out.shape[1] - first, np.float32)
    start = 0
    for line in range(len(ends)):
        for word in ids[start : ends[line]]:
            for kind in range(hashes.shape[1]):
                # Each half of the hash chooses a column, so that one collision does half the harm.
                _scatter(sketch, hashes[word, kind] & _LOW_BITS, weights[word, kind])
                _scatter(sketch, hashes[word, kind] >> np.uint64(32), weights[word, kind])
        _move(sketch, length, out[line, first:])
        start = ends[line] + 1


@kernel
def add_order(
    ids: np.ndarray,
    ends: np.ndarray,
    hashes: np.ndarray,
    weights: np.ndarray,
    share: float,
    first: int,
    out: np.ndarray,
) -> None:
    """Add the sketch of each line's near pairs, as a `share` of its row's length.

    A pair changes its sign when its words change places.
    """
    sketch = np.zeros(out.shape[1] - first, np.float32)
    start = 0
    for line in range(len(ends)):
        for position in range(start, ends[line]):
            stop = min(position + 1 + ORDER_REACH, ends[line])
            for other in ids[position + 1 : stop]:
                left = hashes[ids[position]]
                right = hashes[other]
                # The pair's hash ignores the order, and the sign tells it. It is 0 for a repeat.
                sign = np.float32(left < right) - np.float32(left > right)
                pair = mix(min(left, right) + mix(max(left, right)))
                _scatter(sketch, pair & _LOW_BITS, sign * weights[ids[position]] * weights[other])
        length = share * np.sqrt(_square(out[line]))
        _move(sketch, length, out[line, first:])
        start = ends[line] + 1


@kernel
def scale_to_unit(rows: np.ndarray) -> None:
    """Scale each row to length 1, in place. Zero stays zero."""
    for row in rows:
        row *= _scale(row, 1.0)


@kernel
def _scatter(sketch: np.ndarray, bits: np.uint64, weight: np.float32) -> None:
    """Add a feature. The high ones of 32 bits choose the column, the lowest the sign."""
    sign = np.float32(1) - np.float32(2) * np.float32(bits & _ONE)
    column = (bits * np.uint64(len(sketch))) >> np.uint64(32)  # This is below the length.
    sketch[column] += sign * weight


@kernel
def _move(sketch: np.ndarray, length: float, row: np.ndarray) -> None:
    """Add a sketch to a row at a given length, and clear it for the next line."""
    _add_multiple(row, _scale(sketch, length), sketch)
    sketch[:] = 0


@kernel
def _scale(row: np.ndarray, length: float) -> np.float32:
    """Return the factor that brings a row to a length, or 0 for a zero row."""
    square = _square(row)
    return np.float32(length / np.sqrt(square) if square > 0 else 0)


@kernel
def _add_multiple(total: np.ndarray, factor: np.float32, row: np.ndarray) -> None:
    """`total += factor * row`, without a temporary array."""
    for column in range(len(total)):
        total[column] += factor * row[column]


@kernel
def _square(row: np.ndarray) -> np.float32:
    """Return a contiguous row's squared length."""
    whole_lines = len(row) // LINE * LINE
    lanes = load(_ZEROS, 0, LINE)
    for offset in range(0, whole_lines, LINE):
        lanes = multiply_add(load(row, offset, LINE), load(row, offset, LINE), lanes)
    total = lane_sum(lanes)
    for value in row[whole_lines:]:
        total += value * value
    return total
