"""Tokens as spans of a byte buffer: finding, hashing, numbering and copying them.

Every buffer ends in `PADDING` spare bytes, so a loop may read eight bytes at a time. In this
file such eight bytes, read as one little-endian integer, are called a word.
"""

from typing import TypeVar

import numpy as np

from distembed.kernels.jit import inlined, kernel
from distembed.kernels.simd import load_word, lowest_bit, prefetch

_Bits = TypeVar("_Bits", np.uint64, np.ndarray)

PADDING = 8
# The classes of characters. `split` relies on LETTER being bit 0 and LINE_END being bit 1.
SEPARATOR, LETTER, LINE_END, MARK, UNCLASSIFIED = range(5)
QUOTE = 8
# The top bit of each byte in a word. None is set in ASCII.
HIGH_BITS = np.uint64(0x8080808080808080)
# 2**64 over the golden ratio, which is the step of SplitMix64.
GOLDEN = np.uint64(0x9E3779B97F4A7C15)

# A slot of `intern`'s hash table is two words. The first has a span's first eight bytes. The second
# has, from the low bits on, its next four bytes, its length in four bits, and its number plus 1.
# So a slot holds this many of a span's bytes, and an empty slot's second word is 0.
_KEY_BYTES = 12
# How the second word's bits are divided between the key and the number.
_KEY_BITS = np.uint64(36)
_NUMBER_BITS = np.uint64(28)
# The slots of this many spans are prefetched together.
_BATCH = 128


@inlined
def mix(value: _Bits) -> _Bits:
    """Scramble 64 bits reversibly, with the finaliser of SplitMix64."""
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@inlined
def _decode(text: np.ndarray, position: int) -> tuple[int, int]:
    """Return the code point and the length in bytes of a multi-byte character of UTF-8."""
    lead = int(text[position])
    size = 2 + (lead >= 0xE0) + (lead >= 0xF0)
    point = lead & (0x7F >> size)
    for offset in range(1, size):  # Each further byte brings six bits.
        point = (point << 6) | (text[position + offset] & 0x3F)
    return min(point, 0x10FFFF), size


@kernel
def unclassified_points(text: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """List, with repeats, the code points of valid UTF-8 whose class is not known yet."""
    found = np.empty(len(text) // 2, np.int32)
    count = 0
    position = 0
    while position < len(text) - PADDING:
        if not load_word(text, position) & HIGH_BITS:  # The next eight bytes are ASCII.
            position += 8
        elif text[position] < 0x80:
            position += 1
        else:
            point, size = _decode(text, position)
            found[count] = point
            count += classes[point] == UNCLASSIFIED
            position += size
    return found[:count]


@kernel
def lower_ascii(text: np.ndarray) -> None:
    """Turn A to Z into a to z, in place."""
    for position in range(len(text)):
        # Bytes below "A" wrap around to large numbers, so one comparison is enough.
        is_capital = np.uint8(text[position] - 0x41) < 26
        text[position] |= np.uint8(is_capital) << np.uint8(5)


@kernel
def spans_with(text: np.ndarray, lengths: np.ndarray, is_wanted: np.ndarray) -> np.ndarray:
    """List the spans that have a wanted code point. They lie end to end in valid UTF-8."""
    found = np.empty(len(lengths), np.int64)
    count = 0
    # One loop goes through all the bytes, since the end of each span could not be predicted.
    position = np.uint64(0)
    span = -1
    span_stop = np.uint64(0)
    while position < np.uint64(len(text) - PADDING):
        point = int(text[position])
        size = 1
        if point >= 0x80:
            point, size = _decode(text, int(position))
        if not is_wanted[np.uint64(point)]:
            position += np.uint64(size)
            continue
        while span_stop <= position:
            span += 1
            span_stop += np.uint64(lengths[span])
        found[count] = span
        count += 1
        position = span_stop
    return found[:count]


@kernel
def split(text: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the starts and lengths of the runs of letters, and of each line end.

    `classes` has the class of each code point. Boundaries are found as bits, for 64 bytes at a
    time, since a branch at each byte would seldom be predicted.
    """
    kinds = _kinds(text, classes)
    one = np.uint64(1)
    top_bit = np.uint64(63)
    starts = np.empty(len(text), np.int32)
    stops = np.empty(len(text), np.int32)
    start_count = np.uint64(0)
    stop_count = np.uint64(0)
    # In these masks, bit `i` stands for byte `i` of the block.
    letters = np.uint64(0)
    line_ends = np.uint64(0)
    for block in range(0, len(kinds), 64):
        # The block's first byte comes after the last byte of the block before.
        after_letter = letters >> top_bit
        after_line_end = line_ends >> top_bit
        letters = np.uint64(0)
        line_ends = np.uint64(0)
        for offset in range(0, 64, 8):
            word = load_word(kinds, block + offset)
            letters |= _lowest_bits(word) << np.uint64(offset)
            line_ends |= _lowest_bits(word >> one) << np.uint64(offset)
        after_letter |= letters << one
        after_line_end |= line_ends << one
        start_bits = (letters & ~after_letter) | line_ends
        start_count = _note(start_bits, block, starts, start_count)
        stop_bits = (after_letter & ~letters) | after_line_end
        stop_count = _note(stop_bits, block, stops, stop_count)
    for token in range(stop_count):  # Turn the stops into lengths.
        stops[token] -= starts[token]
    return starts[:stop_count], stops[:stop_count]


@kernel
def _kinds(text: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Return the class of each byte's character, with marks and quotes settled.

    A mark continues a token, and starts none. So does a quote, but only after a character beyond
    ASCII. Any other quote keeps its class, which `split` takes for a separator.
    """
    kinds = np.zeros(len(text) // 64 * 64 + 64, np.uint8)  # `split` reads whole blocks of 64.
    position = np.uint64(0)
    while position < np.uint64(len(text) - PADDING):
        size = 8
        if not load_word(text, position) & HIGH_BITS:  # The next eight bytes are ASCII.
            for offset in range(8):
                kinds[position + np.uint64(offset)] = classes[text[position + np.uint64(offset)]]
        elif text[position] < 0x80:
            size = 1
            kinds[position] = classes[text[position]]
        else:
            point, size = _decode(text, int(position))
            kind = classes[point]
            before = position - np.uint64(1)
            if kind == MARK:  # It becomes a LETTER, which is 1, or a SEPARATOR, which is 0.
                kind = np.uint8(position > 0 and kinds[before] == LETTER)
            elif kind == QUOTE:
                kind = np.uint8(position > 0 and kinds[before] == LETTER and text[before] >= 0x80)
            following = text[position + np.uint64(size)]
            if kind == LETTER and following < 0x80 and classes[following] == QUOTE:
                size += 1
            for offset in range(size):
                kinds[position + np.uint64(offset)] = kind
        position += np.uint64(size)
    return kinds


@inlined
def _lowest_bits(word: np.uint64) -> np.uint64:
    """Gather the lowest bit of each byte into one byte."""
    lowest = word & (HIGH_BITS >> np.uint64(7))
    # The product adds eight shifted copies, which bring byte i's bit to bit i of the top byte.
    return (lowest * np.uint64(0x0102040810204080)) >> np.uint64(56)


@inlined
def _note(bits: np.uint64, block: int, positions: np.ndarray, filled: np.uint64) -> np.uint64:
    """Append the position of each set bit of a block, and return how many are then filled."""
    while bits:
        positions[filled] = block + lowest_bit(bits)
        bits &= bits - np.uint64(1)  # This clears the lowest set bit.
        filled += np.uint64(1)
    return filled


@inlined
def _word(text: np.ndarray, position: int, length: int) -> np.uint64:
    """Return the next `length` bytes, eight at most, as an integer."""
    # The mask is shifted twice by half of its spare bits, as one shift by 64 is undefined.
    half_spare = np.uint64(4 * (8 - min(length, 8)))
    return np.uint64(load_word(text, position) & (~np.uint64(0) >> half_spare >> half_spare))


@inlined
def _hash(text: np.ndarray, start: int, length: int) -> np.uint64:
    """Hash a span's length and its bytes, a word at a time."""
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
def _same_bytes(text: np.ndarray, first: int, other: np.ndarray, second: int, length: int) -> bool:
    """Say whether two spans of one length are equal. Each has its buffer and its start."""
    difference = np.uint64(0)
    for offset in range(0, length, 8):
        rest = length - offset
        difference |= _word(text, first + offset, rest) ^ _word(other, second + offset, rest)
    return not difference


@inlined
def _key(text: np.ndarray, start: int, length: int) -> tuple[np.uint64, np.uint64, np.uint64]:
    """Return the two words of a span's key, as a slot holds them, and its hash."""
    held = min(length, _KEY_BYTES)
    head = _word(text, start, held)
    tail = _word(text, start + min(held, 8), max(held - 8, 0))
    # All spans that are too long for a key note the same length.
    tail |= np.uint64(min(length, _KEY_BYTES + 1)) << np.uint64(32)
    if length > _KEY_BYTES:
        return head, tail, _hash(text, start, length)
    return head, tail, mix(head + tail * GOLDEN)


@kernel
def intern(
    text: np.ndarray, starts: np.ndarray, lengths: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Number the distinct spans in order of appearance.

    Returns each span's number, and each number's first span. The hash table probes linearly, and
    is at most half full. A slot holds both key and number, so a short span costs one cache line.
    """
    numbers = np.empty(len(starts), np.uint32)
    firsts = np.empty(len(starts), np.uint32)
    keys = np.empty((_BATCH, 3), np.uint64)
    one = np.uint64(1)
    slots = np.zeros((1, 2), np.uint64)
    slot_mask = np.uint64(0)
    count = 0
    # The table's first size is a guess at what it will need, which saves growing it in steps.
    first_size = min(len(starts) // 3, 1 << 18)
    for first in range(0, len(starts), _BATCH):
        if 2 * min(count + _BATCH, len(starts)) >= len(slots):
            slots = _grown(slots, first_size, text, starts, lengths, firsts)
            slot_mask = np.uint64(len(slots) - 1)

        # Make the batch's keys, and ask for their slots before any of them is needed.
        batch = range(np.uint64(first), np.uint64(min(first + _BATCH, len(starts))))
        for index, span in enumerate(batch):
            keys[index, 0], keys[index, 1], keys[index, 2] = _key(text, starts[span], lengths[span])
            prefetch(slots, (keys[index, 2] & slot_mask) << one)

        for index, span in enumerate(batch):
            head = keys[index, 0]
            tail = keys[index, 1]
            slot = keys[index, 2] & slot_mask
            length = lengths[span]
            # Go on to the slot that has this span, or to an empty one.
            while slots[slot, 1]:
                # The shift drops the slot's number from the comparison.
                difference = (slots[slot, 0] ^ head) | ((slots[slot, 1] ^ tail) << _NUMBER_BITS)
                if not difference:
                    if length <= _KEY_BYTES:
                        break
                    # The key is only the start of a long span, so compare the text itself.
                    seen = firsts[(slots[slot, 1] >> _KEY_BITS) - one]
                    if lengths[seen] == length and _same_bytes(
                        text, starts[seen], text, starts[span], length
                    ):
                        break
                slot = (slot + one) & slot_mask
            if not slots[slot, 1]:  # The span is new.
                firsts[count] = span
                count += 1
                slots[slot, 0] = head
                slots[slot, 1] = tail | (np.uint64(count) << _KEY_BITS)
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
    """Return a larger table with the same entries. Its size is a power of two, from `least` on."""
    size = max(2 * len(old), 4 * _BATCH)
    while size < least:
        size *= 2
    slots = np.zeros((size, 2), np.uint64)
    slot_mask = np.uint64(size - 1)
    for old_slot in range(len(old)):
        if old[old_slot, 1]:
            # A slot does not keep its hash, so take that again from the number's first span.
            span = firsts[(old[old_slot, 1] >> _KEY_BITS) - np.uint64(1)]
            slot = _key(text, starts[span], lengths[span])[2] & slot_mask
            while slots[slot, 1]:
                slot = (slot + np.uint64(1)) & slot_mask
            slots[slot, 0] = old[old_slot, 0]
            slots[slot, 1] = old[old_slot, 1]
    return slots


@kernel
def hash_table(text: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return slots like those of `intern` for distinct spans, which are numbered in order."""
    size = 2
    while size < 3 * len(starts) // 2 + 1:
        size *= 2
    slots = np.zeros((size, 2), np.uint64)
    slot_mask = np.uint64(size - 1)
    for span in range(len(starts)):
        head, tail, hashed = _key(text, starts[span], lengths[span])
        slot = hashed & slot_mask
        while slots[slot, 1]:
            slot = (slot + np.uint64(1)) & slot_mask
        slots[slot, 0] = head
        slots[slot, 1] = tail | (np.uint64(span + 1) << _KEY_BITS)
    return slots


@kernel
def find_spans(
    slots: np.ndarray,
    known: tuple[np.ndarray, np.ndarray, np.ndarray],
    text: np.ndarray,
    starts: np.ndarray,
    lengths: np.ndarray,
) -> np.ndarray:
    """Return each span's number in a `hash_table` of the `known` spans, or else their count."""
    known_text, known_starts, known_lengths = known
    numbers = np.full(len(starts), len(known_starts), np.uint32)
    keys = np.empty((_BATCH, 3), np.uint64)
    one = np.uint64(1)
    slot_mask = np.uint64(len(slots) - 1)
    for first in range(0, len(starts), _BATCH):
        batch = range(np.uint64(first), np.uint64(min(first + _BATCH, len(starts))))
        for index, span in enumerate(batch):
            keys[index, 0], keys[index, 1], keys[index, 2] = _key(text, starts[span], lengths[span])
            prefetch(slots, (keys[index, 2] & slot_mask) << one)

        for index, span in enumerate(batch):
            slot = keys[index, 2] & slot_mask
            length = lengths[span]
            while slots[slot, 1]:
                tails = (slots[slot, 1] ^ keys[index, 1]) << _NUMBER_BITS
                if slots[slot, 0] == keys[index, 0] and not tails:
                    number = (slots[slot, 1] >> _KEY_BITS) - one
                    if length <= _KEY_BYTES or (
                        known_lengths[number] == length
                        and _same_bytes(
                            known_text, known_starts[number], text, starts[span], length
                        )
                    ):
                        numbers[span] = number
                        break
                slot = (slot + one) & slot_mask
    return numbers


@kernel
def starts_of(lengths: np.ndarray) -> np.ndarray:
    """Return where spans start when they lie end to end."""
    starts = np.empty(len(lengths), np.int64)
    position = 0
    for span in range(len(lengths)):
        starts[span] = position
        position += lengths[span]
    return starts


@kernel
def copy_spans(source: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return the spans end to end, followed by `PADDING` zeros."""
    total = 0
    for length in lengths:
        total += length
    target = np.empty(total + PADDING, source.dtype)
    filled = np.uint64(0)
    span = 0
    while span < len(starts):
        start = np.uint64(starts[span])
        length = np.uint64(0)
        # Spans that lie end to end already are copied as one.
        while span < len(starts) and np.uint64(starts[span]) == start + length:
            length += np.uint64(lengths[span])
            span += 1
        for offset in range(length):
            target[filled + offset] = source[start + offset]
        filled += length
    target[total:] = 0
    return target


@kernel
def substitute(
    ids: np.ndarray, starts: np.ndarray, sizes: np.ndarray, replacements: np.ndarray
) -> np.ndarray:
    """Put `sizes[id]` of the `replacements`, from `starts[id]` on, in the place of each id."""
    # Nearly every id has one replacement. This table finds that with a single load.
    several = np.uint32(0xFFFFFFFF)
    only = np.full(len(sizes), several)
    for token in range(len(sizes)):
        if sizes[token] == 1:
            only[token] = replacements[starts[token]]

    total = 0
    for position in range(len(ids)):
        total += sizes[ids[position]]
    result = np.empty(total, np.uint32)
    filled = np.uint64(0)
    for position in range(len(ids)):
        token = ids[position]
        if only[token] != several:
            result[filled] = only[token]
            filled += np.uint64(1)
            continue
        for index in range(starts[token], starts[token] + sizes[token]):
            result[filled] = replacements[index]
            filled += np.uint64(1)
    return result


@kernel
def hash_lines(
    ids: np.ndarray, hashes: np.ndarray, line_ends: np.ndarray, state: np.ndarray
) -> np.ndarray:
    """Return two 64-bit hashes for each line that ends here; both are 0 for an empty line.

    For each of the `ids`, `hashes` has its spelling's hash, and `line_ends` says whether it ends a
    line. `state` carries the hashes of an unfinished line from one call to the next.
    """
    lines = np.empty((len(ids), 2), np.uint64)
    count = 0
    first_hash = state[0]
    second_hash = state[1]
    for token in ids:
        if line_ends[token]:
            lines[count, 0] = first_hash
            lines[count, 1] = second_hash
            count += 1
            first_hash = np.uint64(0)
            second_hash = np.uint64(0)
        else:
            first_hash = mix(first_hash ^ hashes[token])
            second_hash = mix(second_hash + ~hashes[token])
    state[0] = first_hash
    state[1] = second_hash
    return lines[:count].copy()
