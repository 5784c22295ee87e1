"""Sentences as sums of word vectors, of hashed spellings and of hashed ordered pairs."""

import numpy as np

from distembed.kernels.jit import kernel
from distembed.kernels.simd import lane_sum, load, multiply_add
from distembed.kernels.spans import mix

PREFIXES = (3, 4, 5)
ORDER_REACH = 4
_FNV_OFFSET, _FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)
_ZEROS = np.zeros(16, np.float32)
_ONE, _LOW_BITS = np.uint64(1), np.uint64(0xFFFFFFFF)


@kernel
def hash_prefixes(letters: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Hash each word's first characters, and last the whole. One with a digit is always whole."""
    hashes, start = np.empty((len(lengths), len(PREFIXES) + 1), np.uint64), 0
    for word in range(len(lengths)):
        value, characters, found, has_digit = _FNV_OFFSET, 0, 0, False
        for byte in letters[start : start + lengths[word]]:
            if byte & 0xC0 != 0x80:
                if found < len(PREFIXES) and characters == PREFIXES[found]:
                    hashes[word, found] = value
                    found += 1
                characters += 1
            has_digit |= 48 <= byte <= 57
            value = (value ^ np.uint64(byte)) * _FNV_PRIME
        hashes[word, 0 if has_digit else found :] = value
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
    dim, start = vectors.shape[1], 0
    total, whitened = np.empty(dim, np.float32), np.empty(dim, np.float32)
    for line in range(len(ends)):
        total[:] = whitened[:] = 0
        for word in ids[start : ends[line]]:
            _add_multiple(total, weights[word], vectors[word])
        for axis in range(dim):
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
    sketch, start = np.zeros(out.shape[1] - first, np.float32), 0
    for line in range(len(ends)):
        for word in ids[start : ends[line]]:
            for kind in range(hashes.shape[1]):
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
    sketch, start = np.zeros(out.shape[1] - first, np.float32), 0
    for line in range(len(ends)):
        for at in range(start, ends[line]):
            for other in ids[at + 1 : min(at + 1 + ORDER_REACH, ends[line])]:
                left, right = hashes[ids[at]], hashes[other]
                sign = np.float32(left < right) - np.float32(left > right)
                pair = mix(min(left, right) + mix(max(left, right)))
                _scatter(sketch, pair & _LOW_BITS, sign * weights[ids[at]] * weights[other])
        _move(sketch, share * np.sqrt(_square(out[line])), out[line, first:])
        start = ends[line] + 1


@kernel
def scale_to_unit(rows: np.ndarray) -> None:
    for row in rows:
        row *= _scale(row, 1.0)


@kernel
def _scatter(sketch: np.ndarray, bits: np.uint64, weight: np.float32) -> None:
    """The high ones of 32 bits choose the place, and the lowest the sign."""
    sign = np.float32(1) - np.float32(2) * np.float32(bits & _ONE)
    sketch[bits * np.uint64(len(sketch)) >> np.uint64(32)] += sign * weight


@kernel
def _move(sketch: np.ndarray, length: float, row: np.ndarray) -> None:
    _add_multiple(row, _scale(sketch, length), sketch)
    sketch[:] = 0


@kernel
def _scale(row: np.ndarray, length: float) -> np.float32:
    square = _square(row)
    return np.float32(length / np.sqrt(square) if square > 0 else 0)


@kernel
def _add_multiple(total: np.ndarray, factor: np.float32, row: np.ndarray) -> None:
    for at in range(len(total)):
        total[at] += factor * row[at]


@kernel
def _square(row: np.ndarray) -> np.float32:
    whole, lanes = len(row) // 16 * 16, load(_ZEROS, 0, 16)
    for at in range(0, whole, 16):
        lanes = multiply_add(load(row, at, 16), load(row, at, 16), lanes)
    total = lane_sum(lanes)
    for value in row[whole:]:
        total += value * value
    return total
