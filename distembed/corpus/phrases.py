"""The stages that find words which act as one, such as new_york, and join them in the text.

The user's own phrases are joined first. Then each round counts the words and the adjacent pairs,
and joins the pairs of high normalised PMI. A round can join what earlier rounds joined, so it
doubles the length that a phrase can have.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from dask.delayed import Delayed

from distembed.config import VocabularyOptions
from distembed.corpus.counting.cooccurrence import Counts, counting_stage
from distembed.corpus.counting.windows import Window
from distembed.corpus.lists.word_lists import nothing_matches
from distembed.corpus.texts import Text, TextRecord, rewrite_chunks, rewriting_stage, text_record
from distembed.corpus.tokens.phrase_table import PhraseTable
from distembed.corpus.tokens.scanner import Tokens
from distembed.corpus.tokens.stream import (
    LEFT,
    RIGHT,
    ChunkRecord,
    Segment,
    segments_of,
    write_chunk,
)
from distembed.corpus.tokens.tokeniser import PHRASE_STAGES, Tokeniser, read_phrases
from distembed.corpus.vocabulary import Vocabulary, vocabulary_stage
from distembed.errors import InputError
from distembed.runtime.graphs import task, tasks
from distembed.runtime.stage import Stage
from distembed.runtime.stage_context import StageContext
from distembed.store.arrays import write_array
from distembed.store.location import Location
from distembed.store.manifest import AnyStage
from distembed.store.tiles import TiledMatrix, count_matrix

# The most words of a listed phrase. More suggest a file that does not have one phrase a line.
_LONGEST_LISTED = 12


def phrase_stages(options: VocabularyOptions, tokeniser: Tokeniser) -> Iterator[Stage[Any]]:
    """Yield the stages that the options ask for, which may be none."""
    listed_name, *round_names = PHRASE_STAGES
    if isinstance(options.phrase_list, tuple):
        listed = _tokenise_listed(options.phrase_list, tokeniser)
        if options.phrase_list and not listed:
            raise nothing_matches("--phrase-list", options.phrase_list, "has several words")
        yield rewriting_stage(listed_name, TextRecord, partial(_join_listed, listed), listed)
    if options.phrases:
        rounds = math.ceil(math.log2(options.phrase_length))
        for number, name in enumerate(round_names[:rounds]):
            yield from _round_stages(name, options, is_first=number == 0)


def normalised_pmi(
    pair_counts: np.ndarray, first_counts: np.ndarray, second_counts: np.ndarray, tokens: int
) -> np.ndarray:
    """Return `log(p(a, b) / (p(a) p(b))) / -log p(a, b)` for pairs of adjacent words `a b`.

    It is 0 for words that meet by chance, and 1 for words that never occur apart.
    """
    together = pair_counts / tokens
    by_chance = (first_counts / tokens) * (second_counts / tokens)
    return np.log(together / by_chance) / -np.log(together)


# Phrases that are found


@dataclass(frozen=True)
class _Criteria:
    """A pair's least count and least score, and its most words, where 0 is no limit."""

    min_count: int
    threshold: float
    longest: int


class _ScoredPairs(NamedTuple):
    """Pairs of adjacent words, as indices into the vocabulary, with their normalised PMI."""

    firsts: np.ndarray
    seconds: np.ndarray
    scores: np.ndarray


def _round_stages(name: str, options: VocabularyOptions, is_first: bool) -> Iterator[Stage[Any]]:
    """Yield the stages that count the words, count the adjacent pairs, and join the phrases."""
    prefix = "" if is_first else name
    unigrams = f"{prefix}unigrams"
    bigrams = f"{prefix}bigrams"
    every_word = VocabularyOptions(min_count=options.min_count, max_contexts=0)
    yield replace(vocabulary_stage(every_word, Tokeniser()), name=unigrams, foresees=False)
    yield counting_stage(bigrams, unigrams, _adjacent_window, 0)

    longest = 0 if is_first else options.phrase_length
    criteria = _Criteria(options.min_count, options.phrase_threshold, longest)
    yield rewriting_stage(
        name,
        TextRecord,
        partial(_join_found, criteria),
        settings=[options.phrase_threshold, longest],
        other_inputs=[unigrams, bigrams],
    )


def _adjacent_window(words: int) -> list[Window]:
    """The matrix gets a column for each word as left neighbour, and then as right neighbour."""
    return [Window(weights=(1,), subsample=0, contexts=words, sided=True, first_column=0)]


def _join_found(
    criteria: _Criteria, ctx: StageContext, text: Text, unigrams: Vocabulary, bigrams: Counts
) -> Delayed:
    matrix = count_matrix(bigrams)
    find = partial(_find_in_strip, criteria, unigrams, matrix)
    found = tasks("find-phrases", find, [(strip,) for strip in range(len(matrix.rows))])
    table = task("write-phrases", _write_found, ctx.location, unigrams, criteria.longest, found)
    return _join_in_text(ctx, text, table)


def _find_in_strip(
    criteria: _Criteria, unigrams: Vocabulary, matrix: TiledMatrix, strip: int
) -> _ScoredPairs:
    """Return the phrases whose first word is in one strip of the matrix's rows."""
    counts = unigrams.read("counts")
    pairs = _frequent_pairs(matrix, strip, len(counts), criteria.min_count)
    firsts, seconds, pair_counts = pairs.T
    tokens = unigrams.record["tokens"]
    scores = normalised_pmi(pair_counts, counts[firsts], counts[seconds], tokens)
    is_phrase = scores >= criteria.threshold
    return _ScoredPairs(firsts[is_phrase], seconds[is_phrase], scores[is_phrase])


def _frequent_pairs(matrix: TiledMatrix, strip: int, words: int, min_count: int) -> np.ndarray:
    """Return a row (word, right neighbour, count) for each frequent pair in a strip."""
    tiles = matrix.read_strip(strip)
    rows = np.arange(matrix.rows[strip].start, matrix.rows[strip].stop)
    right_neighbours = slice(words, 2 * words)
    pairs = []
    for column_strip, _ in matrix.columns.covering(right_neighbours):
        tile = tiles[column_strip]
        firsts = np.repeat(rows, np.diff(tile.indptr))
        columns = tile.indices.astype(np.int64) + matrix.columns[column_strip].start
        seconds = columns - words  # It is negative where the tile begins with left neighbours.
        entries = np.column_stack([firsts, seconds, tile.data.astype(np.int64)])
        pairs.append(entries[(seconds >= 0) & (tile.data >= min_count)])
    return np.concatenate(pairs)


def _write_found(
    place: Location, unigrams: Vocabulary, longest: int, found: list[_ScoredPairs]
) -> PhraseTable:
    first_indices = np.concatenate([pairs.firsts for pairs in found])
    second_indices = np.concatenate([pairs.seconds for pairs in found])
    scores = np.concatenate([pairs.scores for pairs in found])
    order = np.lexsort((second_indices, first_indices))

    words = unigrams.read("words")
    firsts = words[first_indices[order]]
    seconds = words[second_indices[order]]
    scores = scores[order]
    if not longest:
        return _write_table(place, firsts, seconds, scores)
    phrases = [f"{first}_{second}" for first, second in zip(firsts, seconds, strict=True)]
    kept = np.array([phrase.count("_") + 1 <= longest for phrase in phrases], bool)
    return _write_table(place, firsts[kept], seconds[kept], scores[kept])


# Phrases that the user lists


def _tokenise_listed(phrases: Iterable[str], tokeniser: Tokeniser) -> list[tuple[str, ...]]:
    """Return the distinct phrases that have several words, each as its words, sorted."""
    listed = set()
    for phrase in phrases:
        words = tuple(tokeniser(phrase))
        if len(words) > _LONGEST_LISTED:
            raise InputError(
                f"A listed phrase has {len(words):,} words, and may have {_LONGEST_LISTED}. Write "
                "one phrase on each line."
            )
        if len(words) > 1:
            listed.add(words)
    return sorted(listed)


def _join_listed(listed: list[tuple[str, ...]], ctx: StageContext, text: Text) -> Delayed:
    firsts = np.array(["\n".join(words[:-1]) for words in listed], object)
    seconds = np.array([words[-1] for words in listed], object)
    # A phrase scores its length, so the longer of two that overlap wins.
    scores = np.array([len(words) for words in listed], float)
    table = task("write-phrases", _write_table, ctx.location, firsts, seconds, scores)
    record = _join_in_text(ctx, text, table)
    phrases = [" ".join(words) for words in listed]
    return task("check-phrases", partial(_require_joins, phrases), record, text.record["tokens"])


def _require_joins(phrases: list[str], record: TextRecord, tokens_before: int) -> TextRecord:
    if phrases and record["tokens"] == tokens_before:
        raise nothing_matches("--phrase-list", phrases, "occurs in the text")
    return record


# Joining either kind


def rejoining_stage(stored: AnyStage) -> Stage[TextRecord]:
    """Return a stage that joins the phrases of a stored one in another text."""

    def graph(ctx: StageContext, text: Text) -> Delayed:
        return _join_in_text(ctx, text, task("read-phrases", _read_table, stored.location))

    return rewriting_stage(stored.name, TextRecord, graph, settings=stored.folder)


def _write_table(
    place: Location, firsts: np.ndarray, seconds: np.ndarray, scores: np.ndarray
) -> PhraseTable:
    """Store phrases as `read_phrases` reads them, and return them as queries will see them."""
    write_array(place / "firsts", firsts, "phrase")
    write_array(place / "seconds", seconds, "phrase")
    write_array(place / "scores", scores, "phrase")
    return _read_table(place)


def _read_table(place: Location) -> PhraseTable:
    return PhraseTable.of(read_phrases(place))


def _join_in_text(ctx: StageContext, text: Text, table: Delayed) -> Delayed:
    arguments = [(segment, table) for segment in segments_of(text)]
    written = rewrite_chunks(ctx, "join-phrases", text, _join_in_chunk, arguments)
    return task("phrases-record", _record, written, table, text.record["tokens"])


def _join_in_chunk(
    root: Location, path: str, segment: Segment, table: PhraseTable
) -> list[ChunkRecord]:
    """A phrase may cross the chunk's ends, so it is read with a margin from each neighbour."""
    [chunk] = segment.body
    left, _ = segment.margin(LEFT, table.reach)
    right, _ = segment.margin(RIGHT, table.reach)
    tokens = Tokens.join([left, chunk.tokens(), right])
    joined = table.join(tokens, margins=(len(left.ids), len(right.ids)))
    return write_chunk(root, path, joined)


def _record(written: list[list[ChunkRecord]], table: PhraseTable, tokens_before: int) -> TextRecord:
    text = text_record(written)
    joins = tokens_before - text["tokens"]
    return {**text, "summary": f"{len(table.keys):,} phrases, which joined {joins:,} times"}
