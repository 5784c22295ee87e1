"""Finding words that act as one, such as new_york, and joining them in the text."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from dask.delayed import Delayed

from distembed.config import VocabularyOptions
from distembed.corpus.counting.cooccurrence import Counts, counting_stage
from distembed.corpus.counting.windows import Window
from distembed.corpus.texts import (
    Text,
    TextRecord,
    measure_text,
    rewriting_cost,
    rewritten,
    text_record,
)
from distembed.corpus.tokens.phrase_table import PhraseTable
from distembed.corpus.tokens.scanner import Tokens
from distembed.corpus.tokens.stream import ChunkRecord, Segment, segments_of, write_chunk
from distembed.corpus.tokens.tokeniser import PHRASE_STAGES, Tokeniser, read_phrases
from distembed.corpus.vocabulary import Vocabulary, vocabulary_stage
from distembed.errors import InputError
from distembed.runtime.collections import delayed_chunks
from distembed.runtime.graphs import task, tasks
from distembed.runtime.stage import Stage
from distembed.runtime.stage_context import StageContext
from distembed.store.arrays import write_array
from distembed.store.location import Location
from distembed.store.tiles import TiledMatrix, count_matrix

_LONGEST_LISTED = 12


def phrase_stages(options: VocabularyOptions, tokeniser: Tokeniser) -> Iterator[Stage[Any]]:
    """Join the user's phrases. Then count words and adjacent pairs, and join those, in rounds."""
    if isinstance(options.phrase_list, tuple):
        listed = sorted(
            {own for own in map(partial(_words_of, tokeniser), options.phrase_list) if own[1:]}
        )
        yield _rewriting_stage(PHRASE_STAGES[0], (), listed, partial(_join_listed, listed))
    every_word = VocabularyOptions(min_count=options.min_count, max_contexts=0)
    for name in PHRASE_STAGES[1:][: options.phrases * (options.phrase_length - 1).bit_length()]:
        counts = [f"{name * (name != 'phrases')}{kind}" for kind in ("unigrams", "bigrams")]
        yield replace(vocabulary_stage(every_word, Tokeniser()), name=counts[0], foresees=False)
        yield counting_stage(counts[1], counts[0], _adjacent, 0)
        longest = options.phrase_length * (name != "phrases")
        graph = partial(join_phrases, options.min_count, options.phrase_threshold, longest)
        yield _rewriting_stage(name, counts, [options.phrase_threshold, longest], graph)


def _rewriting_stage(
    name: str, inputs: Sequence[str], settings: Any, graph: Any
) -> Stage[TextRecord]:
    return Stage(
        name,
        TextRecord,
        ("text", *inputs),
        settings,
        graph,
        rewriting_cost,
        "text",
        finished=measure_text,
    )


def _words_of(tokeniser: Tokeniser, phrase: str) -> tuple[str, ...]:
    if len(words := tokeniser(phrase)) > _LONGEST_LISTED:
        raise InputError(
            f"A listed phrase has {len(words):,} words, and may have {_LONGEST_LISTED}. Write one "
            "phrase on each line."
        )
    return tuple(words)


def _join_listed(listed: list[tuple[str, ...]], ctx: StageContext, text: Text) -> Delayed:
    columns = [
        np.array(["\n".join(own[part]) for own in listed], object)
        for part in (slice(-1), slice(-1, None))
    ]
    scores = np.array([*map(len, listed)], float)
    return _joined(ctx, text, task("write-phrases", _store, ctx.location, *columns, scores))


def _joined(ctx: StageContext, text: Text, table: Delayed) -> Delayed:
    joined = rewritten(ctx, "join-phrases", text, _rewrite, [(s, table) for s in segments_of(text)])
    return task("phrases-record", _record, delayed_chunks(joined), table, text.record["tokens"])


def join_phrases(
    min_count: int,
    threshold: float,
    longest: int,
    ctx: StageContext,
    text: Text,
    unigrams: Vocabulary,
    bigrams: Counts,
) -> Delayed:
    matrix = count_matrix(bigrams)
    find = partial(_find_in_strip, unigrams, matrix, min_count, threshold)
    found = tasks("find-phrases", find, zip(range(len(matrix.rows))))
    table = task("write-phrases", _write_table, ctx.location, unigrams, longest, found)
    return _joined(ctx, text, table)


def _adjacent(words: int) -> list[Window]:
    return [Window((1,), 0, words, sided=True, first_column=0)]


def _find_in_strip(
    unigrams: Vocabulary, matrix: TiledMatrix, min_count: int, threshold: float, strip: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the pairs that start in a strip and whose normalised PMI reaches the threshold."""
    counts, tokens = unigrams.read("counts"), unigrams.record["tokens"]
    found = []
    tiles = matrix.read_strip(strip)
    for column, _ in matrix.columns.covering(slice(len(counts), 2 * len(counts))):
        tile = tiles[column]
        firsts = np.repeat(np.r_[matrix.rows[strip]], np.diff(tile.indptr))
        seconds = tile.indices.astype(np.int64) + matrix.columns[column].start - len(counts)
        entries = np.column_stack([firsts, seconds, tile.data.astype(np.int64)])
        found.append(entries[(seconds >= 0) & (tile.data >= min_count)])
    entries = np.concatenate(found)
    joint, apart = entries[:, 2] / tokens, (counts[entries[:, :2]] / tokens).prod(axis=1)
    scores = np.log(joint / apart) / -np.log(joint)
    return entries[scores >= threshold, :2], scores[scores >= threshold]


def _write_table(
    place: Location, unigrams: Vocabulary, longest: int, found: list[tuple[np.ndarray, np.ndarray]]
) -> PhraseTable:
    pairs, scores = (np.concatenate(part) for part in zip(*found, strict=True))
    order = np.lexsort(pairs.T[::-1])
    firsts, seconds = unigrams.read("words")[pairs[order].T]
    sizes = np.array([f"{a}_{b}".count("_") + 1 for a, b in zip(firsts, seconds, strict=True)])
    kept = sizes <= (longest or np.inf)
    return _store(place, firsts[kept], seconds[kept], scores[order][kept])


def _store(place: Location, *columns: np.ndarray) -> PhraseTable:
    for name, values in zip(("firsts", "seconds", "scores"), columns, strict=True):
        write_array(place / name, values, "phrase")
    return PhraseTable.of(read_phrases(place))


def _rewrite(root: Location, path: str, segment: Segment, table: PhraseTable) -> list[ChunkRecord]:
    left, right = (segment.margin(side, table.reach)[0] for side in (-1, 1))
    tokens = Tokens.join([left, segment.body[0].tokens(), right])
    return write_chunk(root, path, table.join(tokens, (len(left.ids), len(right.ids))))


def _record(parts: list[list[ChunkRecord]], table: PhraseTable, before: int) -> TextRecord:
    text = text_record(parts)
    uses = before - text["tokens"]
    return {**text, "summary": f"{len(table.keys):,} phrases, which joined {uses:,} times"}
