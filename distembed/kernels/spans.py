"""Tokens as spans of a byte buffer: finding, hashing, numbering and copying them.

Every buffer ends in `PADDING` spare bytes, so a loop may read eight bytes at a time.
"""

import numpy as np

from distembed.kernels.jit import kernel
from distembed.kernels.simd import load_word, prefetch

PADDING = 8
SEPARATOR, LETTER, LINE_END, MARK, UNCLASSIFIED = range(5)
HIGH_BITS = np.uint64(0x8080808080808080)


@kernel
def mix(value: np.uint64) -> np.uint64:
    """Scramble 64 bits reversibly, with the finaliser of SplitMix64."""
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@kernel
def _decode(text: np.ndarray, at: int) -> tuple[int, int]:
    """Return the code point and byte length of the multi-byte character that starts at `at`."""
    lead = int(text[at])
    size = 2 + (lead >= 0xE0) + (lead >= 0xF0)
    point = lead & (0x7F >> size)
    for offset in range(1, size):
        point = point << 6 | text[at + offset] & 0x3F
    return min(point, 0x10FFFF), size


@kernel
def unclassified_points(text: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """List, with repeats, the code points of valid UTF-8 whose class is not known yet."""
    found = np.empty(len(text) // 2, np.int32)
    count = at = 0
    while at < len(text) - PADDING:
        if not load_word(text, at) & HIGH_BITS:
            at += 8
        elif text[at] < 0x80:
            at += 1
        else:
            point, size = _decode(text, at)
            found[count] = point
            count += classes[point] == UNCLASSIFIED
            at += size
    return found[:count]


@kernel
def split(text: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the starts and lengths of the runs of letters, and of each line end.

    A mark continues a word and never starts one.
    """
    starts, stops = np.empty(len(text), np.int32), np.empty(len(text), np.int32)
    at = begun = ended = np.uint64(0)  # Unsigned indices spare numba's test for negative ones.
    before = np.uint8(SEPARATOR)
    while at <= np.uint64(len(text) - PADDING):  # The first spare byte closes the last token.
        size, kind = 1, classes[text[at]]
        if text[at] >= 0x80:
            point, size = _decode(text, int(at))
            kind = classes[point]
            if kind == MARK:
                kind = np.uint8(before == LETTER)
        # Always write and sometimes advance: word boundaries would defeat a branch predictor.
        starts[begun] = stops[ended] = at
        continues = kind & before & np.uint8(LETTER)
        begun += np.uint64(kind != SEPARATOR) - np.uint64(continues)
        ended += np.uint64(before != SEPARATOR) - np.uint64(continues)
        before = kind
        at += np.uint64(size)
    for token in range(ended):
        stops[token] -= starts[token]
    return starts[:ended], stops[:ended]


@kernel
def _word(text: np.ndarray, at: int, length: int) -> np.uint64:
    """Return the next `length` bytes, eight at most, as an integer."""
    spare = np.uint64(4 * (8 - min(length, 8)))  # Two shifts, as one of 64 bits is undefined.
    return np.uint64(load_word(text, at) & (~np.uint64(0) >> spare >> spare))


@kernel
def hash_spans(text: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Hash each span. Different spans of one length up to eight bytes never collide."""
    hashes = np.empty(len(starts), np.uint64)
    for span in range(len(starts)):
        start, length = starts[span], lengths[span]
        value = mix(_word(text, start, length) + np.uint64(length) * np.uint64(0x9E3779B97F4A7C15))
        for offset in range(8, length, 8):
            value = mix(value ^ _word(text, start + offset, length - offset))
        hashes[span] = value
    return hashes


@kernel
def _same_bytes(text: np.ndarray, first: int, second: int, length: int) -> bool:
    difference = np.uint64(0)
    for offset in range(0, length, 8):
        rest = length - offset
        difference |= _word(text, first + offset, rest) ^ _word(text, second + offset, rest)
    return not difference


@kernel
def intern(
    text: np.ndarray, starts: np.ndarray, lengths: np.ndarray, hashes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Number the distinct spans in order of appearance.

    Returns each span's number, and each number's first span.
    """
    numbers = np.empty(len(starts), np.uint32)
    firsts, sizes = np.empty(len(starts), np.uint32), np.empty(len(starts), np.int32)
    known = np.empty(len(starts), np.uint64)
    count = span = 0
    capacity = 1 << 15
    while span < len(starts):
        capacity *= 8 if span == 0 else 4
        slots, mask = np.zeros(capacity, np.uint32), np.uint64(capacity - 1)
        for number in range(count):
            slot = known[number] & mask
            while slots[slot]:
                slot = (slot + np.uint64(1)) & mask
            slots[slot] = number + 1
        while span < len(starts) and 2 * count < capacity:
            prefetch(slots, hashes[min(span + 8, len(starts) - 1)] & mask)
            value, length = hashes[span], lengths[span]
            slot = value & mask
            while slots[slot]:
                seen = np.uint32(slots[slot] - np.uint32(1))
                if (
                    known[seen] == value
                    and sizes[seen] == length
                    and (
                        length <= 8 or _same_bytes(text, starts[firsts[seen]], starts[span], length)
                    )
                ):
                    break
                slot = (slot + np.uint64(1)) & mask
            if not slots[slot]:
                known[count], firsts[count], sizes[count] = value, span, length
                count += 1
                slots[slot] = count
            numbers[span] = slots[slot] - 1
            span += 1
    return numbers, firsts[:count].copy()


@kernel
def starts_of(lengths: np.ndarray) -> np.ndarray:
    """Return where spans start when they lie end to end."""
    starts, at = np.empty(len(lengths), np.int64), 0
    for span in range(len(lengths)):
        starts[span] = at
        at += lengths[span]
    return starts


@kernel
def copy_spans(source: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return the spans end to end, followed by `PADDING` zeros."""
    total = 0
    for length in lengths:
        total += length
    target = np.empty(total + PADDING, source.dtype)
    at = np.uint64(0)
    for span in range(len(starts)):
        start, length = np.uint64(starts[span]), np.uint64(lengths[span])
        for offset in range(length):
            target[at + offset] = source[start + offset]
        at += length
    target[total:] = 0
    return target
