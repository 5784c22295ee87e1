"""Tokens as spans of a byte buffer: finding, hashing, numbering and copying them.

Every buffer ends in `PADDING` spare bytes, so a loop may read eight bytes at a time.
"""

import numpy as np

from distembed.kernels.jit import inlined, kernel
from distembed.kernels.simd import load_word, lowest_bit, prefetch

PADDING = 8
SEPARATOR, LETTER, LINE_END, MARK, UNCLASSIFIED = range(5)
HIGH_BITS = np.uint64(0x8080808080808080)
GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_KEY_BYTES, _KEY_BITS, _NUMBER_BITS, _BATCH = 12, np.uint64(36), np.uint64(28), 128


@inlined
def mix(value: np.uint64) -> np.uint64:
    """Scramble 64 bits reversibly, with the finaliser of SplitMix64."""
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@inlined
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

    Boundaries are found as bits, 64 at a time: a branch at each would seldom be predicted.
    """
    kinds, one, top = _kinds(text, classes), np.uint64(1), np.uint64(63)
    starts, stops = np.empty(len(text), np.int32), np.empty(len(text), np.int32)
    begun = ended = letters = line_ends = np.uint64(0)
    for block in range(0, len(kinds), 64):
        after_letter, after_line_end = letters >> top, line_ends >> top
        letters = line_ends = np.uint64(0)
        for offset in range(0, 64, 8):
            word = load_word(kinds, block + offset)
            letters |= _lowest_bits(word) << np.uint64(offset)
            line_ends |= _lowest_bits(word >> one) << np.uint64(offset)
        after_letter |= letters << one
        after_line_end |= line_ends << one
        begun = _note(letters & ~after_letter | line_ends, block, starts, begun)
        ended = _note(after_letter & ~letters | after_line_end, block, stops, ended)
    for token in range(ended):
        stops[token] -= starts[token]
    return starts[:ended], stops[:ended]


@kernel
def _kinds(text: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return the class of each byte's character. A mark continues a word and never starts one."""
    kinds, at = np.zeros(len(text) // 64 * 64 + 64, np.uint8), np.uint64(0)
    while at < np.uint64(len(text) - PADDING):  # Unsigned indices spare a test for negative ones.
        size = 8
        if not load_word(text, at) & HIGH_BITS:
            for offset in range(8):
                kinds[at + np.uint64(offset)] = classes[text[at + np.uint64(offset)]]
        elif text[at] < 0x80:
            size, kinds[at] = 1, classes[text[at]]
        else:
            point, size = _decode(text, int(at))
            kind = classes[point]
            if kind == MARK:
                kind = np.uint8(at > 0 and kinds[at - np.uint64(1)] == LETTER)
            for offset in range(size):
                kinds[at + np.uint64(offset)] = kind
        at += np.uint64(size)
    return kinds


@inlined
def _lowest_bits(word: np.uint64) -> np.uint64:
    """Gather the lowest bit of each byte into one byte."""
    return (word & HIGH_BITS >> np.uint64(7)) * np.uint64(0x0102040810204080) >> np.uint64(56)


@inlined
def _note(bits: np.uint64, block: int, places: np.ndarray, filled: np.uint64) -> np.uint64:
    while bits:
        places[filled] = block + lowest_bit(bits)
        bits &= bits - np.uint64(1)
        filled += np.uint64(1)
    return filled


@inlined
def _word(text: np.ndarray, at: int, length: int) -> np.uint64:
    """Return the next `length` bytes, eight at most, as an integer."""
    spare = np.uint64(4 * (8 - min(length, 8)))  # Two shifts, as one of 64 bits is undefined.
    return np.uint64(load_word(text, at) & (~np.uint64(0) >> spare >> spare))


@inlined
def _hash(text: np.ndarray, start: int, length: int) -> np.uint64:
    value = mix(_word(text, start, length) + np.uint64(length) * GOLDEN)
    for offset in range(8, length, 8):
        value = mix(value ^ _word(text, start + offset, length - offset))
    return value


@kernel
def hash_spans(text: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Hash each span. Different spans of one length up to eight bytes never collide."""
    hashes = np.empty(len(starts), np.uint64)
    for span in range(len(starts)):
        hashes[span] = _hash(text, starts[span], lengths[span])
    return hashes


@inlined
def _same_bytes(text: np.ndarray, first: int, second: int, length: int) -> bool:
    difference = np.uint64(0)
    for offset in range(0, length, 8):
        rest = length - offset
        difference |= _word(text, first + offset, rest) ^ _word(text, second + offset, rest)
    return not difference


@inlined
def _key(text: np.ndarray, start: int, length: int) -> tuple[np.uint64, np.uint64, np.uint64]:
    """Return a span's first eight bytes; its next four with its length; and its hash."""
    held = min(length, _KEY_BYTES)
    head, rest = _word(text, start, held), _word(text, start + min(held, 8), max(held - 8, 0))
    rest |= np.uint64(min(length, _KEY_BYTES + 1)) << np.uint64(32)
    if length > _KEY_BYTES:
        return head, rest, _hash(text, start, length)
    return head, rest, mix(head + rest * GOLDEN)


@kernel
def intern(
    text: np.ndarray, starts: np.ndarray, lengths: np.ndarray, most: int
) -> tuple[np.ndarray, np.ndarray]:
    """Number the distinct spans in order of appearance. Past `most`, new ones all get that number.

    Returns each span's number, and each number's first span. A slot holds a key and a number,
    so a short span costs one cache line, which is fetched a batch ahead.
    """
    numbers, firsts = np.empty(len(starts), np.uint32), np.empty(len(starts), np.uint32)
    keys, one = np.empty((_BATCH, 3), np.uint64), np.uint64(1)
    slots, mask, count = np.zeros((1, 2), np.uint64), np.uint64(0), 0
    usual = 2 * most + 1 if most < len(starts) else min(len(starts) // 3, 1 << 18)
    for first in range(0, len(starts), _BATCH):
        if 2 * min(count + _BATCH, most) >= len(slots):
            slots = _grown(slots, usual, text, starts, lengths, firsts)
            mask = np.uint64(len(slots) - 1)
        batch = range(np.uint64(first), np.uint64(min(first + _BATCH, len(starts))))
        for at, span in enumerate(batch):
            keys[at, 0], keys[at, 1], keys[at, 2] = _key(text, starts[span], lengths[span])
            prefetch(slots, (keys[at, 2] & mask) << one)
        for at, span in enumerate(batch):
            head, rest, slot, length = keys[at, 0], keys[at, 1], keys[at, 2] & mask, lengths[span]
            while slots[slot, 1]:
                if not (slots[slot, 0] ^ head) | ((slots[slot, 1] ^ rest) << _NUMBER_BITS):
                    if length <= _KEY_BYTES:
                        break
                    seen = firsts[(slots[slot, 1] >> _KEY_BITS) - one]
                    if lengths[seen] == length and _same_bytes(
                        text, starts[seen], starts[span], length
                    ):
                        break
                slot = (slot + one) & mask
            if not slots[slot, 1]:
                if count == most:
                    numbers[span] = most
                    continue
                firsts[count] = span
                count += 1
                slots[slot, 0], slots[slot, 1] = head, rest | np.uint64(count) << _KEY_BITS
            numbers[span] = (slots[slot, 1] >> _KEY_BITS) - one
    return numbers, firsts[:count].copy()


@kernel
def _grown(
    old: np.ndarray,
    least: int,
    text: np.ndarray,
    starts: np.ndarray,
    lengths: np.ndarray,
    firsts: np.ndarray,
) -> np.ndarray:
    size = max(2 * len(old), 4 * _BATCH)
    while size < least:
        size *= 2
    slots, mask = np.zeros((size, 2), np.uint64), np.uint64(size - 1)
    for at in range(len(old)):
        if old[at, 1]:
            span = firsts[(old[at, 1] >> _KEY_BITS) - np.uint64(1)]
            slot = _key(text, starts[span], lengths[span])[2] & mask
            while slots[slot, 1]:
                slot = (slot + np.uint64(1)) & mask
            slots[slot, 0], slots[slot, 1] = old[at, 0], old[at, 1]
    return slots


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


@kernel
def hash_lines(
    ids: np.ndarray, hashes: np.ndarray, line_ends: np.ndarray, state: np.ndarray
) -> np.ndarray:
    """Return two 64-bit hashes for each line that ends here; both are 0 for an empty line.

    `state` carries the hashes of an unfinished line from one call to the next.
    """
    lines = np.empty((len(ids), 2), np.uint64)
    count, first, second = 0, state[0], state[1]
    for token in ids:
        if line_ends[token]:
            lines[count, 0], lines[count, 1] = first, second
            count, first, second = count + 1, np.uint64(0), np.uint64(0)
        else:
            first = mix(first ^ hashes[token])
            second = mix(second + ~hashes[token])
    state[0], state[1] = first, second
    return lines[:count].copy()
