"""Exact co-occurrence counts without sorting pairs.

Positions are grouped by word, and each word's neighbours are added into one dense row that stays
in cache. A partial count is a list of 32-bit entries, with the column in the low bits and the
count in the rest; a count too large for them takes several entries.
"""

import numpy as np

from distembed.kernels.jit import kernel
from distembed.kernels.simd import lowest_bit, prefetch
from distembed.kernels.spans import GOLDEN, mix

# The column of a line end, which no window crosses.
BREAK = np.uint32(0xFFFFFFFF)
# The kinds of token that `excerpt_positions` looks for.
MARKED = 1
ENDS_LINE = 2
# Memory is prefetched this many positions ahead.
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
    for position in range(len(stream)):
        chance = chances[stream[position]]
        state += GOLDEN * np.uint64(chance >= 0)
        # The top 32 bits make a number from 0 to 1.
        draw = np.int64(mix(state) >> np.uint64(32)) * 2.0**-32
        kept[position] = (draw < chance) | (chance < 0)
    return kept


@kernel
def look_up(table: np.ndarray, keys: np.ndarray, out: np.ndarray) -> np.ndarray:
    """`table[keys]`, without the 64-bit copy of the keys that NumPy makes. `out` may be `keys`."""
    for position in range(len(keys)):
        out[position] = table[keys[position]]
    return out


@kernel
def keep_only(stream: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """`stream[kept]`, without a branch that random draws would make unpredictable."""
    out = np.empty(len(stream) + 1, stream.dtype)
    filled = np.uint64(0)
    for position in range(len(stream)):
        out[filled] = stream[position]
        filled += np.uint64(kept[position])
    return out[:filled]


@kernel
def group_positions(rows: np.ndarray, first: int, row_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Sort the positions from `first` on by their `rows`, where `row_count` means none.

    This is a counting sort. It returns where each row's positions start, and the positions. Those
    end in some unset ones, so that `count_neighbours` can look ahead without a test.
    """
    cursors = np.zeros(row_count + 2, np.uint32)
    for row in rows:
        cursors[row + np.uint32(1)] += 1
    for row in range(row_count + 1):
        cursors[row + 1] += cursors[row]
    starts = cursors[:-1].copy()
    positions = np.empty(len(rows) + _LOOKAHEAD, np.uint32)
    for index in range(len(rows)):
        prefetch(positions, cursors[rows[min(index + _LOOKAHEAD, len(rows) - 1)]])
        positions[cursors[rows[index]]] = first + index
        cursors[rows[index]] += 1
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
    sums: np.ndarray,
    entries: np.ndarray,
) -> np.ndarray:
    """Fill `entries` with a partial count of some rows, and return each row's offset in it.

    Parameters
    ----------
    columns
        Each token's column: `ignored` for no context, or `BREAK` for a line end. There is a
        `BREAK` at both ends.
    starts, positions
        As `group_positions` returns them. `starts` may be a slice, for some of the rows.
    weights
        What a neighbour adds at the distances 1, 2 and so on.
    right_offset
        This is added to the column of a right-hand neighbour.
    ignored
        The number of columns. Whatever falls at or past it is dropped.
    column_bits
        How many of an entry's low bits hold the column.
    sums
        Room for a dense row; uint64, shape (ignored + right_offset + 1,). The columns that count
        come as zeros and are left so, since clearing a wide row costs more than a few words do.
    """
    visited = np.empty(len(sums), np.uint32)
    offsets = np.zeros(len(starts), np.uint32)
    one = np.uint64(1)
    shift = np.uint64(column_bits)
    largest_count = np.uint64(0xFFFFFFFF) >> shift
    filled = np.uint64(0)
    for row in range(len(starts) - 1):
        # A rare word's columns are noted as they come. A common word's row is scanned whole.
        scan_whole_row = 2 * len(weights) * np.int64(starts[row + 1] - starts[row]) >= ignored
        visits = np.uint64(0)
        visit_step = np.uint64(not scan_whole_row)

        # Add the neighbours of each occurrence into the dense row.
        for occurrence in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            upcoming = np.int64(positions[occurrence + np.uint64(_LOOKAHEAD)])
            prefetch(columns, upcoming - len(weights))
            prefetch(columns, upcoming + len(weights))
            for direction, side_offset in ((-1, 0), (1, right_offset)):
                position = np.int64(positions[occurrence])
                for distance in range(len(weights)):
                    position += direction
                    if columns[np.uint64(position)] == BREAK:
                        break
                    column = np.uint32(columns[np.uint64(position)] + side_offset)
                    visited[visits] = column
                    visits += visit_step
                    sums[column] += weights[distance]

        # Move the sums into entries. A column that was noted twice is 0 the second time.
        for visit in range(np.uint64(ignored) if scan_whole_row else visits):
            column = np.uint32(visit) if scan_whole_row else visited[visit]
            total = sums[column] * np.uint64(column < ignored)
            sums[column] = 0
            while total > largest_count:
                entries[filled] = (largest_count << shift) | column
                filled += one
                total -= largest_count
            entries[filled] = (total << shift) | column
            filled += np.uint64(total > 0)
        offsets[row + 1] = filled
    return offsets


@kernel
def add_partials(entries: np.ndarray, offsets: np.ndarray, column_bits: int) -> np.ndarray:
    """Add partial counts, given as for `merge_rows`, into one: its offsets, then its entries."""
    rows = offsets.shape[1] - 1
    shift = np.uint64(column_bits)
    out = np.empty(len(entries), np.uint32)
    sums = np.zeros(1 << column_bits, np.uint64)
    visited = np.empty(len(sums) + 1, np.uint32)
    one = np.uint64(1)
    largest_count = np.uint64(0xFFFFFFFF) >> shift
    filled = np.uint64(rows + 1)  # The entries start behind the offsets.
    out[0] = filled
    for row in range(rows):
        # Add the row of each partial count into the dense row, and note each column once.
        visits = np.uint64(0)
        for partial in range(len(offsets)):
            start = np.uint64(offsets[partial, row])
            stop = np.uint64(offsets[partial, row + 1])
            for entry in range(start, stop):
                column = entries[entry] & ((one << shift) - one)
                visited[visits] = column
                visits += np.uint64(sums[column] == 0)
                sums[column] += entries[entry] >> shift

        # Move the sums into entries.
        for visit in range(visits):
            column = np.uint64(visited[visit])
            total = sums[column]
            sums[column] = 0
            while total:
                out[filled] = (min(total, largest_count) << shift) | column
                filled += one
                total -= min(total, largest_count)
        out[row + 1] = filled
    return out[:filled]


@kernel
def merge_rows(
    entries: np.ndarray,
    offsets: np.ndarray,
    column_bits: int,
    edges: np.ndarray,
    counts: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.uint64]:
    """Add partial counts, where `offsets[p, r]` starts row `r` of partial `p` in `entries`.

    `edges` cuts the columns into strips, and `counts` has room for all the entries.

    Returns
    -------
    counts, indices
        The counts and their columns within their strips, in row and column order.
    sizes
        How many of them each row has in each strip; shape (rows, strips).
    largest
        The largest count. If it does not fit the type of `counts`, they are wrong.
    """
    rows = offsets.shape[1] - 1
    width = edges[-1]
    indices = np.empty(len(entries), np.uint16)
    sizes = np.zeros((rows, len(edges) - 1), np.int32)
    largest = np.uint64(0)
    sums = np.zeros(width, np.uint64)
    # Two levels of bits list a row's columns in order, however few and however wide the matrix.
    # `fine` has a bit for each column, and `coarse` a bit for each 64-bit block of `fine`.
    fine = np.zeros(width // 64 + 1, np.uint64)
    coarse = np.zeros(width // 4096 + 1, np.uint64)
    one = np.uint64(1)
    block_shift = np.uint64(6)  # This divides by 64, and the mask gives the remainder.
    block_mask = np.uint64(63)
    shift = np.uint64(column_bits)
    filled = np.uint64(0)
    for row in range(rows):
        # Add the row of each partial count into the dense row, and set its columns' bits.
        for partial in range(len(offsets)):
            start = np.uint64(offsets[partial, row])
            stop = np.uint64(offsets[partial, row + 1])
            for entry in range(start, stop):
                column = entries[entry] & ((one << shift) - one)
                sums[column] += entries[entry] >> shift
                fine_block = column >> block_shift
                fine[fine_block] |= one << (column & block_mask)
                coarse[fine_block >> block_shift] |= one << (fine_block & block_mask)

        # Visit the set bits from the lowest on, and leave everything clear for the next row.
        strip = 0
        strip_start = filled
        for group in range(len(coarse)):
            coarse_bits = coarse[group]
            coarse[group] = 0
            while coarse_bits:
                block = np.uint64(group * 64 + lowest_bit(coarse_bits))
                coarse_bits &= coarse_bits - one  # This clears the lowest set bit.
                fine_bits = fine[block]
                fine[block] = 0
                while fine_bits:
                    column = (block << block_shift) | np.uint64(lowest_bit(fine_bits))
                    fine_bits &= fine_bits - one
                    while np.int64(column) >= edges[strip + 1]:
                        sizes[row, strip] = filled - strip_start
                        strip_start = filled
                        strip += 1
                    count = sums[column]
                    sums[column] = 0
                    index_in_strip = np.int64(column) - edges[strip]
                    counts[filled] = count
                    indices[filled] = index_in_strip
                    largest = max(largest, count)
                    filled += np.uint64(count != 0)
        sizes[row, strip] = filled - strip_start
    return counts[:filled], indices[:filled], sizes, largest


@kernel
def excerpt_positions(ids: np.ndarray, kinds: np.ndarray, reach: int) -> np.ndarray:
    """List the positions that lie within reach of a marked token on their line.

    `kinds` has `MARKED`, `ENDS_LINE` or 0 for each id, and the last token ends a line. The position
    after each excerpt is listed too, as its complement, which is negative.
    """
    positions = np.empty(len(ids), np.int32)
    filled = 0
    free = 0  # The first position that an excerpt can still take.
    stop = -1  # Where the open excerpt ends, unless a marked token comes first.
    for position in range(len(ids)):
        kind = kinds[ids[position]]
        if not kind:
            continue
        is_apart = kind == ENDS_LINE or position - reach > stop
        if stop >= 0 and is_apart:
            stop = min(stop, position)
            for inside in range(free, stop):
                positions[filled] = inside
                filled += 1
            positions[filled] = ~stop
            filled += 1
            stop = -1
        if kind == ENDS_LINE:
            free = position + 1
        else:
            if stop < 0:
                free = max(free, position - reach)
            stop = position + reach + 1
    return positions[:filled]


@kernel
def count_ids(ids: np.ndarray, size: int) -> np.ndarray:
    """`np.bincount`, without the 64-bit copy that it makes while it holds the GIL."""
    counts = np.zeros(size, np.int64)
    for token in ids:
        counts[token] += 1
    return counts
