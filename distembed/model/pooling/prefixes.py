"""The features by which hybrid pooling knows a word's spelling: hashes of its prefixes."""

from collections.abc import Sequence

import numpy as np

from distembed.corpus.tokens.spellings import Spellings
from distembed.kernels.spans import PADDING, mix
from distembed.model.subwords import FNV_OFFSET, FNV_PRIME

# A word's features are its prefixes of this many characters, and the whole word.
PREFIXES = (3, 4, 5)


def prefix_hashes(words: Sequence[str]) -> np.ndarray:
    """Hash each word's prefixes, and last the whole word, in lower case; shape (words, 4).

    The whole word stands in for a prefix that it is too short for, and for every prefix if it has
    a digit.
    """
    spellings = Spellings.of(map(str.lower, words))
    letters = spellings.letters[:-PADDING]
    stops = np.cumsum(spellings.lengths, dtype=np.int64)
    starts = stops - spellings.lengths

    # In UTF-8, a byte starts a character unless its two high bits are 10.
    character_starts = np.append(np.flatnonzero(letters & 0xC0 != 0x80), len(letters))
    first_characters = np.searchsorted(character_starts, starts)
    prefix_stops = character_starts.take(first_characters[:, None] + PREFIXES, mode="clip")
    feature_stops = np.column_stack([np.minimum(prefix_stops, stops[:, None]), stops])

    digits = np.flatnonzero((letters >= ord("0")) & (letters <= ord("9")))
    with_digits = np.searchsorted(stops, digits, "right")
    feature_stops[with_digits] = stops[with_digits, None]

    kinds = np.arange(feature_stops.shape[1], dtype=np.uint64)
    hashes = _hash_spans(letters, np.repeat(starts, len(kinds)), feature_stops.ravel())
    # The same letters make a different feature in each column.
    return mix(hashes.reshape(feature_stops.shape) + kinds)


def _hash_spans(letters: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """Return each span's FNV-1a hash. All spans take their first byte, then their second, ..."""
    hashes = np.full(len(starts), FNV_OFFSET)
    sizes = stops - starts
    unfinished = np.arange(len(starts))
    for offset in range(sizes.max(initial=0)):
        unfinished = unfinished[sizes[unfinished] > offset]
        next_bytes = letters[starts[unfinished] + offset]
        hashes[unfinished] = (hashes[unfinished] ^ next_bytes) * FNV_PRIME
    return hashes
