"""Sketches, which hold any number of features in a fixed number of columns.

A feature's hash chooses a column and a sign. So different features are nearly orthogonal, and inner
products are kept on average. Each function returns a float32 row for each sentence.
"""

import numpy as np
from scipy.sparse import csr_array

from distembed.kernels.spans import mix
from distembed.model.neighbours import lengths_of
from distembed.model.pooling.batch import Sentences

# A word makes an ordered pair with each of this many words after it.
ORDER_REACH = 4
_LOW_BITS = np.uint64(0xFFFFFFFF)
_HALF_BITS = np.uint64(32)


def spelling_sketch(
    sentences: Sentences, hashes: np.ndarray, weights: np.ndarray, columns: range, length: float
) -> np.ndarray:
    """Sketch the features of each sentence's words, at a given length.

    `hashes` and `weights` have a row of features for each spelling. The rows of the result end
    with the `columns`, and are zero before them.
    """
    # Each half of a hash chooses a column, so that one collision does half the harm.
    halves = np.stack([hashes & _LOW_BITS, hashes >> _HALF_BITS], axis=2)
    entries, places = _signed_entries(halves, weights[:, :, None], columns)
    offsets = np.arange(len(hashes) + 1, dtype=np.int32) * (2 * hashes.shape[1])
    features = csr_array((entries, places, offsets), shape=(len(hashes), columns.stop))
    sketch = sentences.occurrences(np.ones(len(hashes), np.float32)) @ features

    # The rows are scaled while they are sparse, which spares two passes over the wide result.
    squares = csr_array((sketch.data**2, sketch.indices, sketch.indptr), shape=sketch.shape)
    lengths = np.sqrt(squares @ np.ones(columns.stop, np.float32))
    sketch.data *= np.repeat(_scales(lengths, length), np.diff(sketch.indptr))
    return sketch.toarray()


def order_sketch(
    sentences: Sentences,
    hashes: np.ndarray,
    weights: np.ndarray,
    columns: range,
    lengths: np.ndarray,
) -> np.ndarray:
    """Sketch each sentence's pairs of near words, at a length of its own.

    `hashes` and `weights` have an entry for each spelling. A pair weighs the product of its words'
    weights, and changes its sign when they change places.
    """
    token_hashes = hashes[sentences.tokens.ids]
    token_weights = weights[sentences.tokens.ids]
    offsets = sentences.offsets
    positions = np.arange(len(token_hashes))
    line_ends = np.repeat(sentences.line_ends, np.diff(offsets))

    sketch = np.zeros((len(lengths), columns.stop), np.float32)
    for distance in range(1, ORDER_REACH + 1):
        # A pair that would leave its sentence takes the line end, whose weight is 0.
        partners = np.minimum(positions + distance, line_ends)
        left = token_hashes
        right = token_hashes[partners]
        # The pair's hash ignores the order, and its direction tells it. That is 0 for a repeat.
        pairs = mix(np.minimum(left, right) + mix(np.maximum(left, right)))
        directions = (left < right).astype(np.float32) - (left > right)
        pair_weights = directions * token_weights * token_weights[partners]
        entries, places = _signed_entries(pairs & _LOW_BITS, pair_weights, columns)
        sketch += csr_array((entries, places, offsets), shape=sketch.shape).toarray()
    sketch *= _scales(lengths_of(sketch), lengths)[:, None]
    return sketch


def _signed_entries(
    bits: np.ndarray, weights: np.ndarray, columns: range
) -> tuple[np.ndarray, np.ndarray]:
    """Return entries and columns. Of 32 bits, the lowest gives the sign, and the rest a column."""
    entries = np.where(bits & np.uint64(1), -weights, weights)
    places = (bits * np.uint64(len(columns))) >> _HALF_BITS  # This is below their number.
    return entries.ravel(), columns.start + places.ravel().astype(np.int32)


def _scales(lengths: np.ndarray, wanted: float | np.ndarray) -> np.ndarray:
    """Return the factors that give rows the wanted lengths. A zero row stays zero."""
    return wanted / np.where(lengths > 0, lengths, np.float32(np.inf))
