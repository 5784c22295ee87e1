"""Cutting lines into sentences of bounded length, and the nodes and pairs of their hierarchies."""

import numpy as np

from distembed.kernels.jit import kernel


@kernel
def bounded_spans(line_ends: np.ndarray, behind: int, owned: int, longest: int) -> np.ndarray:
    """Return (start, length) for the sentences that start before `owned`; shape (sentences, 2).

    A line is cut every `longest` tokens from its start, which for the first line lies `behind`
    tokens before position 0. A short remainder is evened out with the sentence before it, so that
    its words have contexts.
    """
    spans = np.empty((len(line_ends) + 2 * (owned // longest + 2), 2), np.int64)
    count = 0
    line_start = -behind
    shortest = (longest + 1) // 2
    for line_end in line_ends:
        first_cut = line_start if line_start >= 0 else -behind % longest
        for start in range(first_cut, min(line_end, owned), longest):
            rest = line_end - start
            if start > line_start and rest < shortest:
                continue  # The cut before this one has taken care of the remainder.
            length = rest // 2 if longest < rest < longest + shortest else min(rest, longest)
            spans[count, 0] = start
            spans[count, 1] = length
            count += 1
            if longest < rest < longest + shortest:  # The rest was halved: add its second half.
                spans[count, 0] = start + length
                spans[count, 1] = rest - length
                count += 1
        line_start = line_end + 1
    return spans[:count]


@kernel
def build_nodes(lengths: np.ndarray) -> np.ndarray:
    """Return the hierarchies of sentences with these lengths; shape (5, tokens).

    Each token is the centre of one node, whose children are the spans on its two sides. A node's
    column has its sentence, level, centre, start and stop. Positions count within the sentence.
    """
    total = 0
    for length in lengths:
        total += length
    nodes = np.empty((5, total), np.int32)
    sentences = nodes[0]
    levels = nodes[1]
    centres = nodes[2]
    starts = nodes[3]
    stops = nodes[4]
    node = 0
    for sentence, length in enumerate(lengths):
        levels[node] = 0
        starts[node] = 0
        stops[node] = length
        queue_end = node + 1
        while node < queue_end:  # Breadth first, with the output as the queue.
            start = np.int64(starts[node])
            stop = np.int64(stops[node])
            centre = start + (stop - start) // 2
            sentences[node] = sentence
            centres[node] = centre
            for child_start, child_stop in ((start, centre), (centre + 1, stop)):
                if child_start < child_stop:
                    levels[queue_end] = levels[node] + 1
                    starts[queue_end] = child_start
                    stops[queue_end] = child_stop
                    queue_end += 1
            node += 1
    return nodes


@kernel
def span_pairs(
    firsts: np.ndarray,
    sentences: np.ndarray,
    centres: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
) -> np.ndarray:
    """Pair each node's centre with every other position of its span; shape (pairs, 2).

    The nodes are those of `build_nodes`. Sentence `s` starts at position `firsts[s]`.
    """
    total = 0
    for node in range(len(sentences)):
        total += stops[node] - starts[node] - 1
    pairs = np.empty((total, 2), np.uint32)
    count = 0
    for node in range(len(sentences)):
        first = firsts[sentences[node]]
        for other in range(starts[node], stops[node]):
            if other != centres[node]:
                pairs[count, 0] = first + centres[node]
                pairs[count, 1] = first + other
                count += 1
    return pairs
