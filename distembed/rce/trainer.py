"""Skip-gram on the flattened contexts, an epoch per task, with a checkpoint after each."""

from __future__ import annotations

import itertools
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from dask.delayed import Delayed

from distembed.config import RceOptions
from distembed.corpus.texts import rewriting_cost
from distembed.corpus.tokens.stream import Chunk, chunks_of
from distembed.corpus.vocabulary import Lexicon, Vocabulary, warn_of_lone_words
from distembed.errors import InputError
from distembed.rce.contexts import ContextsRecord
from distembed.rce.hierarchy import Nodes
from distembed.rce.penalty import descend, difference_matrix
from distembed.rce.pooling import depths_of, opens_clause, per_sentence
from distembed.runtime.graphs import task, tasks
from distembed.runtime.stage import Stage, StageRecord
from distembed.runtime.stage_context import StageContext
from distembed.store.arrays import read_array, write_arrays
from distembed.store.location import Location
from distembed.store.manifest import StoredStage
from distembed.store.metadata import read_attributes
from distembed.store.vectors import write_whole_vectors

logger = logging.getLogger(__name__)
FIRST_RATE, LAST_RATE = 0.025, 0.0001
_DIFFERENCE_BYTES_PER_TOKEN = 48
History = list[dict[str, Any]]


class TrainingRecord(StageRecord):
    training: History
    empty_rows: int


def training_stage(options: RceOptions) -> Stage[TrainingRecord]:
    settings = options.subset("dim", "window", "epochs", "lambda_", "addon", "threads", "seed")
    depth = [options.depth, options.listed_clause_words] if options.lambda_ else None
    inputs, graph = ("contexts", "vocabulary"), partial(train_vectors, options)
    return Stage(
        "vectors",
        TrainingRecord,
        inputs,
        [settings, depth],
        graph,
        rewriting_cost,
        revision=2,
        finished=warn_of_lone_words,
    )


def train_vectors(
    options: RceOptions,
    ctx: StageContext,
    contexts: StoredStage[ContextsRecord],
    vocabulary: Vocabulary,
) -> Delayed:
    if not contexts.record["addon_pairs"]:
        raise InputError("No sentence has two words. Put whole sentences on a line.")
    trainer = _Trainer(contexts, vocabulary, options, ctx.temporary / "checkpoints")
    if history := trainer.last_history():
        logger.info("Resuming after epoch %d", len(history))
    held = _held_differences(ctx, trainer) if options.lambda_ else []
    for epoch in range(len(history), options.epochs):
        [history] = ctx.compute(task("train-epoch", trainer.run_epoch, epoch, history, held))
        trainer.checkpoint(epoch - 1).remove()
        note = f"epoch {epoch + 1} of {options.epochs}"
        if options.lambda_:
            note += f", level penalty {history[-1]['penalty']:.6g}"
        ctx.progress.note(note)
        logger.info("%s", note)
    summary = f"{vocabulary.record['targets']:,} x {options.dim}, {options.epochs} epochs"
    return task("write-vectors", trainer.write_vectors, ctx.location, summary, history)


def _held_differences(ctx: StageContext, trainer: _Trainer) -> list[Delayed]:
    """Keep the penalty's matrices of the first chunks, as far as one process has room."""
    size = _DIFFERENCE_BYTES_PER_TOKEN * ctx.engine.processes
    chunks = itertools.takewhile(
        lambda c: ctx.reserve(size * c.length), chunks_of(trainer.contexts)
    )
    lexicon = task("load-lexicon", Lexicon.load, trainer.vocabulary)
    differences = partial(_differences_in, trainer.options)
    return ctx.persist(*tasks("level-differences", differences, [(lexicon, c) for c in chunks]))


@dataclass(frozen=True)
class _Trainer:
    contexts: StoredStage[ContextsRecord]
    vocabulary: Vocabulary
    options: RceOptions
    checkpoints: Location

    def checkpoint(self, epoch: int) -> Location:
        return self.checkpoints / epoch

    def last_history(self) -> History:
        """Return the history up to the latest whole checkpoint."""
        epochs = self.checkpoints.children()
        records = (read_attributes(self.checkpoints / epoch) for epoch in epochs)
        return max((record["history"] for record in records if record), key=len, default=[])

    def run_epoch(self, epoch: int, history: History, held: list[Any]) -> History:
        """Train from the last checkpoint, which makes a repeat or a resumed run exact."""
        model, options = self._gensim_model(epoch), self.options
        start, end = np.interp(
            [epoch, epoch + 1], [0, options.epochs], [FIRST_RATE, LAST_RATE]
        ).tolist()
        examples = (
            self.contexts.record["sentences"] + self.contexts.record["addon_pairs"] * options.addon
        )
        stream = Examples(chunks_of(self.contexts), options.addon)
        model.train(stream, total_examples=examples, epochs=1, start_alpha=start, end_alpha=end)
        stream.raise_failure()
        entry: dict[str, Any] = {"epoch": epoch + 1, "rate": (start + end) / 2}
        if options.lambda_:
            entry["penalty"] = descend(
                self._differences(held), model.wv.vectors, options.lambda_, entry["rate"]
            )
        history = [*history, entry]
        write_arrays(
            self.checkpoint(epoch),
            {"history": history},
            words=model.wv.vectors,
            contexts=model.syn1neg,
        )
        return history

    def write_vectors(self, place: Location, summary: str, history: History) -> TrainingRecord:
        """A word that is still at its random start has met no other, and gets a zero vector."""
        vectors = read_array(self.checkpoint(self.options.epochs - 1) / "words")
        untrained = (vectors == self._gensim_model(0).wv.vectors).all(axis=1)
        write_whole_vectors(place, np.where(untrained[:, None], np.float32(0), vectors))
        return {"summary": summary, "training": history, "empty_rows": int(untrained.sum())}

    def _gensim_model(self, epoch: int) -> Any:
        from gensim.models import Word2Vec

        options, targets = self.options, self.vocabulary.read("targets")
        words, counts = (
            self.vocabulary.read(name)[targets].tolist() for name in ("words", "counts")
        )
        model = Word2Vec(
            vector_size=options.dim,
            window=options.window,
            sg=1,
            min_count=1,
            sorted_vocab=0,
            workers=options.threads,
            seed=options.seed % 2**32,
        )
        model.build_vocab_from_freq(dict(zip(words, counts, strict=True)))
        model.random = np.random.RandomState([options.seed % 2**32, epoch])
        if epoch:
            model.wv.vectors = read_array(self.checkpoint(epoch - 1) / "words")
            model.syn1neg = read_array(self.checkpoint(epoch - 1) / "contexts")
        return model

    def _differences(self, held: list[Any]) -> Iterator[Any]:
        yield from held
        if chunks := chunks_of(self.contexts)[len(held) :]:
            yield from map(
                partial(_differences_in, self.options, Lexicon.load(self.vocabulary)), chunks
            )


def _differences_in(options: RceOptions, lexicon: Lexicon, chunk: Chunk) -> Any:
    tokens, size = chunk.tokens(), int(lexicon.row_of[-1])
    rows, ends = lexicon.row_of[lexicon.words_of(tokens.spellings)][tokens.ids], tokens.line_ends()
    opens = opens_clause(tokens.spellings.to_list(), options.listed_clause_words)
    lengths = per_sentence(rows < size, ends)
    depths = depths_of(options.depth, lengths, per_sentence(opens[tokens.ids], ends))
    return difference_matrix(rows[rows < size].astype(np.int32), lengths, depths, size)


class Examples:
    """Each sentence, for its windows, and then each of its add-on pairs as a two-word sentence."""

    def __init__(self, chunks: list[Chunk], addon: bool) -> None:
        self._chunks, self._addon = chunks, addon
        self._failure: Exception | None = None

    def __iter__(self) -> Iterator[list[str]]:
        try:
            for chunk in self._chunks:
                yield from self._examples(chunk)
        except Exception as error:  # Raised in gensim's reading thread, it would hang training.
            self._failure = error

    def raise_failure(self) -> None:
        if self._failure:
            raise self._failure

    def _examples(self, chunk: Chunk) -> Iterator[list[str]]:
        tokens = chunk.tokens()
        words, ends = np.array(tokens.spellings.to_list(), object)[tokens.ids], tokens.line_ends()
        pairs = (
            Nodes.read(chunk.location).addon_pairs(tokens) if self._addon else np.empty((0, 2), int)
        )
        pair_ends = np.cumsum(np.bincount(np.searchsorted(ends, pairs[:, 0]), minlength=len(ends)))
        start = pair_start = 0
        for end, pair_end in zip(ends.tolist(), pair_ends.tolist(), strict=True):
            yield words[start:end].tolist()
            yield from words[pairs[pair_start:pair_end]].tolist()
            start, pair_start = end + 1, pair_end
