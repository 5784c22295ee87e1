"""Exact co-occurrence counts without sorting pairs.

Positions are grouped by word, and each word's neighbours are added into one dense row that stays
in cache. A partial count is a list of 32-bit entries, with the column in the low bits and the
count in the rest; a count too large for them takes several entries.
"""

import numpy as np

from distembed.kernels.jit import kernel
from distembed.kernels.simd import lowest_bit, prefetch
from distembed.kernels.spans import GOLDEN, mix

BREAK = np.uint32(0xFFFFFFFF)
_LOOKAHEAD = 24


@kernel
def draw_kept(
    stream: np.ndarray, chances: np.ndarray, first_position: int, seed: np.uint64
) -> np.ndarray:
    """Keep each token with its chance. A negative chance marks a line end, which is kept.

    A token's draw is the number at its position in the seed's SplitMix64 sequence. Positions count
    the corpus's tokens without its line ends. So copies of a line are thinned independently, and
    neither blank lines nor the cuts between partitions change a draw.
    """
    kept = np.empty(len(stream), np.bool_)
    state = mix(seed) + np.uint64(first_position) * GOLDEN
    for at in range(len(stream)):
        chance = chances[stream[at]]
        state += GOLDEN * np.uint64(chance >= 0)
        draw = np.int64(mix(state) >> np.uint64(32)) * 2.0**-32
        kept[at] = (draw < chance) | (chance < 0)
    return kept


@kernel
def look_up(table: np.ndarray, keys: np.ndarray, out: np.ndarray) -> np.ndarray:
    """`table[keys]`, without the 64-bit copy of the keys that NumPy makes. `out` may be `keys`."""
    for at in range(len(keys)):
        out[at] = table[keys[at]]
    return out


@kernel
def keep_only(stream: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """`stream[kept]`, without a branch that random draws would make unpredictable."""
    out, filled = np.empty(len(stream) + 1, stream.dtype), np.uint64(0)
    for at in range(len(stream)):
        out[filled] = stream[at]
        filled += np.uint64(kept[at])
    return out[:filled]


@kernel
def group_positions(rows: np.ndarray, first: int, row_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Sort the positions from `first` on by their `rows`, where `row_count` means none.

    Returns where each row's positions start, and the positions.
    """
    filled = np.zeros(row_count + 2, np.uint32)
    for row in rows:
        filled[row + np.uint32(1)] += 1
    for row in range(row_count + 1):
        filled[row + 1] += filled[row]
    starts = filled[:-1].copy()
    positions = np.empty(len(rows) + _LOOKAHEAD, np.uint32)
    for at in range(len(rows)):
        prefetch(positions, filled[rows[min(at + _LOOKAHEAD, len(rows) - 1)]])
        positions[filled[rows[at]]] = first + at
        filled[rows[at]] += 1
    return starts, positions


@kernel
def count_neighbours(
    columns: np.ndarray,
    starts: np.ndarray,
    positions: np.ndarray,
    weights: np.ndarray,
    right_offset: int,
    ignored: int,
    column_bits: int,
    entries: np.ndarray,
) -> np.ndarray:
    """Fill `entries` with the rows that `starts` delimits, and return their offsets.

    `columns` has each token's column, `ignored` for no context or `BREAK` for a line end, and a
    `BREAK` at both ends. `right_offset` is added to the column of a right-hand neighbour.
    """
    sums = np.zeros(ignored + right_offset + 1, np.uint64)
    visited = np.empty(len(sums), np.uint32)
    offsets = np.zeros(len(starts), np.uint32)
    one, shift = np.uint64(1), np.uint64(column_bits)
    largest = np.uint64(0xFFFFFFFF) >> shift
    filled = np.uint64(0)
    for row in range(len(starts) - 1):
        # A rare word's columns are noted as they come. A common word's row is scanned whole.
        scanned = 2 * len(weights) * np.int64(starts[row + 1] - starts[row]) >= ignored
        visits, stride = np.uint64(0), np.uint64(not scanned)
        for occurrence in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            coming = np.int64(positions[occurrence + np.uint64(_LOOKAHEAD)])
            prefetch(columns, coming - len(weights))
            prefetch(columns, coming + len(weights))
            for step, side_offset in ((-1, 0), (1, right_offset)):
                at = np.int64(positions[occurrence])
                for distance in range(len(weights)):
                    at += step
                    if columns[np.uint64(at)] == BREAK:
                        break
                    visited[visits] = column = np.uint32(columns[np.uint64(at)] + side_offset)
                    visits += stride
                    sums[column] += weights[distance]
        for visit in range(np.uint64(ignored) if scanned else visits):
            column = np.uint32(visit) if scanned else visited[visit]
            total, sums[column] = sums[column] * np.uint64(column < ignored), 0
            while total > largest:
                entries[filled] = largest << shift | column
                filled += one
                total -= largest
            entries[filled] = total << shift | column
            filled += np.uint64(total > 0)
        offsets[row + 1] = filled
    return offsets


@kernel
def add_partials(entries: np.ndarray, offsets: np.ndarray, column_bits: int) -> np.ndarray:
    """Add partial counts, given as for `merge_rows`, into one: its offsets, then its entries."""
    rows, shift = offsets.shape[1] - 1, np.uint64(column_bits)
    out, sums = np.empty(len(entries), np.uint32), np.zeros(1 << column_bits, np.uint64)
    visited = np.empty(len(sums) + 1, np.uint32)
    one, largest = np.uint64(1), np.uint64(0xFFFFFFFF) >> shift
    out[0] = filled = np.uint64(rows + 1)
    for row in range(rows):
        visits = np.uint64(0)
        for part in range(len(offsets)):
            for at in range(np.uint64(offsets[part, row]), np.uint64(offsets[part, row + 1])):
                visited[visits] = column = entries[at] & ((one << shift) - one)
                visits += np.uint64(sums[column] == 0)
                sums[column] += entries[at] >> shift
        for visit in range(visits):
            column = np.uint64(visited[visit])
            total, sums[column] = sums[column], 0
            while total:
                out[filled] = min(total, largest) << shift | column
                filled += one
                total -= min(total, largest)
        out[row + 1] = filled
    return out[:filled]


@kernel
def merge_rows(
    entries: np.ndarray,
    offsets: np.ndarray,
    added: int,
    column_bits: int,
    edges: np.ndarray,
    counts: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Add partial counts, where `offsets[p, r]` starts row `r` of partial `p` in `entries`.

    Those after the first `added` are taken off. `counts` has room for all the entries.
    Returns the counts and their columns within a strip of `edges`, in row and column order; how
    many each (row, strip) has; and the row and column totals.
    """
    rows, width = offsets.shape[1] - 1, edges[-1]
    indices = np.empty(len(entries), np.uint16)
    sizes = np.zeros((rows, len(edges) - 1), np.int32)
    row_totals, column_totals = np.zeros(rows, np.uint64), np.zeros(width, np.uint64)
    sums = np.zeros(width, np.uint64)
    # Two levels of bits list a row's columns in order, however few and however wide the matrix.
    fine, coarse = np.zeros(width // 64 + 1, np.uint64), np.zeros(width // 4096 + 1, np.uint64)
    one, six, low = np.uint64(1), np.uint64(6), np.uint64(63)
    shift = np.uint64(column_bits)
    filled = np.uint64(0)
    for row in range(rows):
        for part in range(len(offsets)):
            sign = one if part < added else ~np.uint64(0)
            for at in range(np.uint64(offsets[part, row]), np.uint64(offsets[part, row + 1])):
                column = entries[at] & ((one << shift) - one)
                sums[column] += sign * (entries[at] >> shift)
                fine[column >> six] |= one << (column & low)
                coarse[column >> six >> six] |= one << (column >> six & low)
        strip, begun, total = 0, filled, np.uint64(0)
        for group in range(len(coarse)):
            words, coarse[group] = coarse[group], 0
            while words:
                word = np.uint64(group * 64 + lowest_bit(words))
                words &= words - one
                bits, fine[word] = fine[word], 0
                while bits:
                    column = word << six | np.uint64(lowest_bit(bits))
                    bits &= bits - one
                    while np.int64(column) >= edges[strip + 1]:
                        sizes[row, strip], begun = filled - begun, filled
                        strip += 1
                    count, sums[column] = sums[column], 0
                    counts[filled], indices[filled] = count, np.int64(column) - edges[strip]
                    column_totals[column] += count
                    total += count
                    filled += np.uint64(count != 0)
        sizes[row, strip], row_totals[row] = filled - begun, total
    return counts[:filled], indices[:filled], sizes, row_totals, column_totals
