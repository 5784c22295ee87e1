"""Finding pairs of words that act as one, such as new_york, and joining them in the text."""

from functools import partial

import numpy as np

from distembed.config import VocabularyOptions
from distembed.contexts.cooccurrence import count_cooccurrences
from distembed.contexts.windows import Window
from distembed.corpus.vocabulary import choose_vocabulary
from distembed.model.weighted_rows import count_matrix
from distembed.runtime import needs
from distembed.runtime.runner import Record, Runner
from distembed.runtime.work import Work
from distembed.store.arrays import write_array
from distembed.store.location import Location
from distembed.store.manifest import Stage
from distembed.store.memory import Memory
from distembed.tokens.phrase_table import PhraseTable
from distembed.tokens.scanner import Tokens
from distembed.tokens.stream import ChunkRecord, Segment, single_chunks, write_chunk
from distembed.tokens.tokeniser import PHRASE_REACH, Tokeniser


def join_phrases(runner: Runner, text: Stage, options: VocabularyOptions) -> list[Stage]:
    """Count words and adjacent pairs, then rewrite the text. The last stage is the new text."""
    every_word = VocabularyOptions(min_count=options.min_count, max_contexts=0)
    unigrams = choose_vocabulary(runner, text, every_word, Tokeniser(), "unigrams")
    adjacent = Window((1,), 0, unigrams.record["contexts"], sided=True, first_column=0)
    bigrams = count_cooccurrences(runner, text, unigrams, [adjacent], 0, "bigrams")

    def make(work: Work) -> Record:
        find = partial(
            _find_in_strip, unigrams, bigrams, options.min_count, options.phrase_threshold
        )
        found = work.map(find, range(len(count_matrix(bigrams).rows)))
        pairs, scores = (np.concatenate(part) for part in zip(*found, strict=True))
        order = np.lexsort(pairs.T[::-1])
        write_array(work.location / "scores", scores[order])
        for name, words in zip(
            ("firsts", "seconds"), unigrams.read("words")[pairs[order].T], strict=True
        ):
            write_array(work.location / name, words)
        rewrite = partial(_rewrite, text.root, work.location, work.memory)
        written = [
            chunk for part in work.map(rewrite, enumerate(single_chunks(text))) for chunk in part
        ]
        tokens = sum(chunk["tokens"] for chunk in written)
        summary = f"{len(pairs):,} phrases, used {text.record['tokens'] - tokens:,} times"
        return {"summary": summary, "tokens": tokens, "chunks": written}

    need = needs.rewriting(runner.resources.partition_size, unigrams.record["targets"])
    phrases = runner.stage("phrases", [bigrams], options.phrase_threshold, make, need)
    return [unigrams, bigrams, phrases]


def _find_in_strip(
    unigrams: Stage, bigrams: Stage, min_count: int, threshold: float, strip: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the pairs that start in a strip and whose normalised PMI reaches the threshold."""
    matrix, counts, tokens = (
        count_matrix(bigrams),
        unigrams.read("counts"),
        unigrams.record["tokens"],
    )
    found = []
    for column, _ in matrix.columns.covering(slice(len(counts), 2 * len(counts))):
        tile = matrix.read(strip, column)
        firsts = np.repeat(np.r_[matrix.rows[strip]], np.diff(tile.indptr))
        seconds = tile.indices.astype(np.int64) + matrix.columns[column].start - len(counts)
        entries = np.column_stack([firsts, seconds, tile.data.astype(np.int64)])
        found.append(entries[(seconds >= 0) & (tile.data >= min_count)])
    entries = np.concatenate(found)
    joint, apart = entries[:, 2] / tokens, (counts[entries[:, :2]] / tokens).prod(axis=1)
    scores = np.log(joint / apart) / -np.log(joint)
    return entries[scores >= threshold, :2], scores[scores >= threshold]


def _rewrite(
    root: Location, place: Location, memory: Memory, task: tuple[int, Segment]
) -> list[ChunkRecord]:
    number, segment = task
    table = memory.recent.fetch(place.url, lambda: PhraseTable.load(place))
    left, right = (segment.margin(side, PHRASE_REACH)[0] for side in (-1, 1))
    tokens = Tokens.join([left, segment.body[0].tokens(), right])
    return write_chunk(
        root, f"{place.name}/{number}", table.join(tokens, (len(left.ids), len(right.ids)))
    )
