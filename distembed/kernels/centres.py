"""Cutting lines into bounded sentences, and the nodes and pairs of their hierarchies."""

import numpy as np

from distembed.kernels.jit import kernel


@kernel
def bounded_spans(line_ends: np.ndarray, behind: int, owned: int, longest: int) -> np.ndarray:
    """Return (start, length) for the sentences that start before position `owned`.

    A line is cut every `longest` tokens from its start, which for the first lies `behind` tokens
    back. A short remainder is evened out with the piece before it, so that it has contexts.
    """
    spans = np.empty((len(line_ends) + 2 * (owned // longest + 2), 2), np.int64)
    count, line_start, short = 0, -behind, (longest + 1) // 2
    for end in line_ends:
        for start in range(
            line_start if line_start >= 0 else -behind % longest, min(end, owned), longest
        ):
            rest = end - start
            if start > line_start and rest < short:
                continue
            first = rest // 2 if longest < rest < longest + short else min(rest, longest)
            spans[count, 0], spans[count, 1] = start, first
            count += 1
            if longest < rest < longest + short:
                spans[count, 0], spans[count, 1] = start + first, rest - first
                count += 1
        line_start = end + 1
    return spans[:count]


@kernel
def build_nodes(lengths: np.ndarray) -> np.ndarray:
    """Return the rows sentence, level, centre, start and stop, with a column per node."""
    total = 0
    for length in lengths:
        total += length
    nodes = np.empty((5, total), np.int32)
    sentences, levels, centres, starts, stops = nodes[0], nodes[1], nodes[2], nodes[3], nodes[4]
    done = 0
    for sentence, length in enumerate(lengths):
        levels[done], starts[done], stops[done] = 0, 0, length
        queued = done + 1
        while done < queued:  # Breadth first, with the output as the queue.
            start, stop = np.int64(starts[done]), np.int64(stops[done])
            sentences[done], centres[done] = sentence, (centre := start + (stop - start) // 2)
            for low, high in ((start, centre), (centre + 1, stop)):
                if low < high:
                    levels[queued], starts[queued], stops[queued] = levels[done] + 1, low, high
                    queued += 1
            done += 1
    return nodes


@kernel
def span_pairs(
    firsts: np.ndarray,
    sentences: np.ndarray,
    centres: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
) -> np.ndarray:
    """Return (centre, other) positions, where sentence `s` starts at `firsts[s]`."""
    total = 0
    for node in range(len(sentences)):
        total += stops[node] - starts[node] - 1
    pairs, count = np.empty((total, 2), np.uint32), 0
    for node in range(len(sentences)):
        first = firsts[sentences[node]]
        for other in range(starts[node], stops[node]):
            if other != centres[node]:
                pairs[count, 0], pairs[count, 1] = first + centres[node], first + other
                count += 1
    return pairs
