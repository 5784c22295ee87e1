"""RCE's flattened contexts, as a `dask.bag` from the sentences to the vocabulary.

    the `contexts` stage      sentence_bag ─► flatten_contexts ─► written to Zarr
    the `vocabulary` stage    stored_contexts ─► fold_vocabulary
    `Model.contexts`          stored_contexts ─► context_rows

An item of these bags is a whole batch of sentences, held as arrays, so no task handles words one
by one. A batch is the sentences that start in one chunk of the text.
"""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import dask.bag
import numpy as np
from dask.delayed import Delayed

from distembed.config import ModelOptions
from distembed.corpus.texts import (
    Text,
    TextRecord,
    count_lines,
    rewriting_stage,
    text_record,
    unwritten_paths,
    with_resumed_chunks,
)
from distembed.corpus.tokens.scanner import LINE_END, Tokens
from distembed.corpus.tokens.stream import (
    RIGHT,
    Chunk,
    ChunkRecord,
    Segment,
    chunks_of,
    segments_of,
    write_chunk,
)
from distembed.corpus.word_counts import (
    Tally,
    add_tallies,
    keep_frequent,
    plan_counting,
    split_into_buckets,
)
from distembed.kernels.centres import bounded_spans
from distembed.kernels.spans import PADDING, copy_spans
from distembed.rce.hierarchy import ContextRow, Nodes
from distembed.runtime.collections import bag_from_partitions, delayed_chunks
from distembed.runtime.graphs import Call, task
from distembed.runtime.stage import Stage
from distembed.runtime.stage_context import StageContext
from distembed.store.location import Location
from distembed.store.manifest import AnyStage

# How many tallies one task of the fold adds up.
_SPLIT_EVERY = 16


class ContextsRecord(TextRecord):
    """A text with a sentence on each line, whose chunks also hold their `Nodes`."""

    sentences: int
    addon_pairs: int


def sentence_stages(options: ModelOptions) -> list[Stage[ContextsRecord]]:
    """Return the stages that `build --contexts rce` adds before its vocabulary."""
    return [contexts_stage(options.max_span)]


def contexts_stage(max_span: int) -> Stage[ContextsRecord]:
    """Declare the stage that writes the contexts of sentences of at most `max_span` words."""
    graph = partial(_flatten_and_write, max_span)
    return rewriting_stage("contexts", ContextsRecord, graph, settings=max_span)


def _flatten_and_write(max_span: int, ctx: StageContext, text: Text) -> Delayed:
    paths = unwritten_paths(ctx, text)
    destinations = bag_from_partitions("context-paths", [[path] for path in paths.values()])

    sentences = sentence_bag(text, max_span, list(paths))
    contexts = flatten_contexts(sentences)
    written = contexts.map_partitions(
        Call("write-flattened", partial(_write_contexts, text.root)), destinations
    )

    # If an interrupted run wrote every chunk, the bag has one empty partition, which is not used.
    writes = dict(zip(paths, delayed_chunks(written), strict=False))
    return task("contexts-record", _record, with_resumed_chunks(ctx, text, writes))


# Sentences


@dataclass(frozen=True)
class _SentenceSource:
    """One chunk of a text, and how many tokens of its first line are in earlier chunks."""

    segment: Segment
    tokens_before: int


def sentence_bag(
    text: AnyStage, max_span: int, chunk_numbers: Sequence[int] | None = None
) -> dask.bag.Bag:
    """Return a bag with a partition for each of a text's chunks, or for some of them.

    A partition holds one `Tokens`, with a line for each sentence that starts in the chunk. A line
    of over `max_span` words is cut into several sentences, in the same way wherever chunks end.
    """
    sources = []
    tokens_before = 0
    for segment in segments_of(text):
        sources.append(_SentenceSource(segment, tokens_before))
        [chunk] = segment.body
        if chunk.lines:
            tokens_before = 0
        tokens_before += chunk.tail
    if chunk_numbers is not None:
        sources = [sources[number] for number in chunk_numbers]
    chunks = bag_from_partitions("text-chunks", [[source] for source in sources])
    return chunks.map(Call("read-sentences", partial(_read_sentences, max_span)))


def _read_sentences(max_span: int, source: _SentenceSource) -> Tokens:
    [chunk] = source.segment.body
    # The last sentence may end in a later chunk, and where it ends depends on what follows it.
    margin, _ = source.segment.margin(RIGHT, 2 * max_span)
    tokens = Tokens.join([chunk.tokens(), margin, LINE_END])
    line_end_id = tokens.ids[-1]

    spans = bounded_spans(tokens.line_ends(), source.tokens_before, chunk.length, max_span)
    starts, lengths = spans.T.copy()
    # Each sentence is copied with one token more, which then becomes its line end.
    line_lengths = (lengths + 1).astype(np.int32)
    ids = copy_spans(tokens.ids, starts, line_lengths)[:-PADDING]
    ids[np.cumsum(line_lengths) - 1] = line_end_id
    return Tokens(ids, tokens.spellings).select(slice(None))  # This drops unused spellings.


# Their flattened contexts


@dataclass(frozen=True)
class Contexts:
    """The flattened contexts of a batch of sentences: a node for each word, which points into them.

    Spelled out, the contexts would be many times as large as the text.
    """

    sentences: Tokens
    nodes: Nodes

    @classmethod
    def of(cls, sentences: Tokens) -> Contexts:
        lengths = np.diff(sentences.line_ends(), prepend=-1) - 1
        return cls(sentences, Nodes.of(lengths))

    @classmethod
    def read(cls, chunk: Chunk) -> Contexts:
        """Read one chunk of the `contexts` stage."""
        return cls(chunk.tokens(), Nodes.read(chunk.location))

    def write(self, root: Location, path: str) -> list[ChunkRecord]:
        """Store the batch as a chunk, unless it is empty, and return the chunk's record."""
        if not len(self.sentences.ids):
            return []
        # The nodes go first, because a resumed run takes the chunk's record to mean it is whole.
        self.nodes.write(root / path)
        return write_chunk(root, path, self.sentences, addon_pairs=self.nodes.count_addon_pairs())

    def addon_pairs(self) -> np.ndarray:
        """Return a row (centre, add-on context) for each pair, as positions in `sentences`."""
        return self.nodes.addon_pairs(self.sentences)

    def rows(self, window: int, first_sentence: int = 0) -> Iterator[ContextRow]:
        """Spell the contexts out, with a dict for each word."""
        return self.nodes.rows(self.sentences.to_lines(), window, first_sentence)

    def __sizeof__(self) -> int:
        """Dask asks this of a task's result, to know when to spill."""
        return sys.getsizeof(self.sentences) + sum(values.nbytes for values in self.nodes)


def flatten_contexts(sentences: dask.bag.Bag) -> dask.bag.Bag:
    """Map each batch of sentences to its `Contexts`."""
    return sentences.map(Call("flatten-hierarchy", Contexts.of))


def _write_contexts(
    root: Location, batches: Iterable[Contexts], paths: Iterable[str]
) -> list[ChunkRecord]:
    records = []
    for contexts, path in zip(batches, paths, strict=True):
        records += contexts.write(root, path)
    return records


def _record(written: list[list[ChunkRecord]]) -> ContextsRecord:
    text = text_record(written)
    sentences = count_lines(text)
    return {
        **text,
        "summary": f"{text['tokens']:,} rows of {sentences:,} sentences",
        "sentences": sentences,
        "addon_pairs": sum(chunk["addon_pairs"] for chunk in text["chunks"]),
    }


# The contexts as they are stored


@dataclass(frozen=True)
class StoredContexts:
    """A batch of `Contexts` in its chunk, of which a task reads only the arrays that it needs."""

    chunk: Chunk
    first_sentence: int

    def rows(self, window: int) -> Iterator[ContextRow]:
        return Contexts.read(self.chunk).rows(window, self.first_sentence)

    def centre_counts(self) -> Tally:
        """Every token is the centre of exactly one row, so these are the chunk's own counts."""
        return Tally(*self.chunk.counted_spellings())


def stored_contexts(stage: AnyStage, groups: Sequence[slice] | None = None) -> dask.bag.Bag:
    """Return a finished `contexts` stage as a bag, with a partition for each batch or group."""
    batches = []
    first_sentence = 0
    for chunk in chunks_of(stage):
        batches.append(StoredContexts(chunk, first_sentence))
        first_sentence += chunk.lines
    if groups is None:
        return bag_from_partitions("contexts", [[batch] for batch in batches])
    return bag_from_partitions("contexts", [batches[group] for group in groups])


def context_rows(stage: AnyStage, window: int) -> dask.bag.Bag:
    """Return a finished `contexts` stage as a bag with a `ContextRow` for each word."""
    spell_out = Call("context-rows", partial(StoredContexts.rows, window=window))
    # Dask fuses these with a user's next step, which then never holds all of a partition's dicts.
    return stored_contexts(stage).map(spell_out).flatten()


# Their vocabulary


def count_centres(ctx: StageContext, stage: AnyStage, min_count: int) -> list[Delayed]:
    """Count the words of a finished `contexts` stage, as `count_words` does for any other text."""
    groups, bucket_count = plan_counting(ctx, chunks_of(stage))
    buckets = fold_vocabulary(stored_contexts(stage, groups), bucket_count, min_count)
    return [bucket.to_delayed(optimize_graph=False) for bucket in buckets]


def fold_vocabulary(
    contexts: dask.bag.Bag, bucket_count: int, min_count: int
) -> list[dask.bag.Item]:
    """Fold a bag of `StoredContexts` to the `FrequentWords` of each bucket of words.

    One fold over all words would end in a task that holds every word that occurs once. So each
    bucket has its own fold, which drops the rare words as its last step.
    """
    tallies = contexts.map_partitions(Call("count-centres", partial(_tally_buckets, bucket_count)))
    drop_rare_words = Call("keep-common", partial(keep_frequent, min_count=min_count))
    buckets = []
    for bucket in range(bucket_count):
        total = tallies.reduction(
            perpartition=Call("take-bucket", partial(_take_bucket, bucket)),
            aggregate=Call("add-tallies", add_tallies),
            split_every=_SPLIT_EVERY,
        )
        buckets.append(total.apply(drop_rare_words))
    return buckets


def _tally_buckets(bucket_count: int, batches: Iterable[StoredContexts]) -> list[Tally]:
    """Return a partition with a tally for each bucket."""
    tally = add_tallies(batch.centre_counts() for batch in batches)
    return split_into_buckets(tally, bucket_count)


def _take_bucket(bucket: int, tallies: Iterable[Tally]) -> Tally:
    return list(tallies)[bucket]
