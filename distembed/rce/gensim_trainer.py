"""`--trainer gensim`, the paper's literal procedure: gensim's skip-gram, and the penalty in turn.

An epoch is one task. It starts from the last checkpoint and writes the next, so running it twice,
or resuming after it, gives the same vectors.
"""

from __future__ import annotations

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NotRequired, TypedDict

import numpy as np
from dask.delayed import Delayed

from distembed.config import RceOptions
from distembed.corpus.texts import rewriting_cost
from distembed.corpus.tokens.stream import Chunk, chunks_of
from distembed.corpus.vocabulary import Vocabulary, warn_of_lone_words
from distembed.errors import InputError
from distembed.rce.contexts import ContextsRecord
from distembed.rce.hierarchy import Nodes
from distembed.rce.penalty import Batch, Sentences, add_sums, level_sums
from distembed.runtime.graphs import task
from distembed.runtime.stage import JobSize, Stage, StageCost, StageRecord
from distembed.runtime.stage_context import StageContext
from distembed.store.arrays import read_array, write_arrays
from distembed.store.location import Location
from distembed.store.manifest import StoredStage
from distembed.store.metadata import read_attributes
from distembed.store.vectors import write_whole_vectors

logger = logging.getLogger(__name__)

# The learning rate falls linearly from the first to the last, as in word2vec.
FIRST_RATE = 0.025
LAST_RATE = 0.0001


class EpochRecord(TypedDict):
    """An epoch's number from 1, its mean learning rate, and the penalty before the step on it."""

    epoch: int
    rate: float
    penalty: NotRequired[float]


History = list[EpochRecord]


class TrainingRecord(StageRecord):
    """The epochs, and the number of words that got zero vectors."""

    training: History
    empty_rows: int


@dataclass(frozen=True)
class _Trainer:
    """What the tasks of one run share. Epochs count from 0."""

    contexts: StoredStage[ContextsRecord]
    vocabulary: Vocabulary
    options: RceOptions
    epochs: int
    checkpoints: Location

    def run_epoch(self, epoch: int, history: History, batches: list[Batch]) -> History:
        """Lower both terms of Eq. 6 in turn, write a checkpoint, and return the longer history."""
        options = self.options
        model = self._model_before(epoch)
        rates = np.interp([epoch, epoch + 1], [0, self.epochs], [FIRST_RATE, LAST_RATE])
        start_rate, end_rate = rates.tolist()
        record: EpochRecord = {"epoch": epoch + 1, "rate": (start_rate + end_rate) / 2}

        self._train_skip_gram(model, start_rate, end_rate)
        if options.lambda_:
            record["penalty"] = descend(batches, model.wv.vectors, options.lambda_, record["rate"])

        history = [*history, record]
        write_arrays(
            self.checkpoint(epoch),
            {"history": history},
            words=model.wv.vectors,
            contexts=model.syn1neg,
        )
        return history

    def write_vectors(self, place: Location, history: History) -> TrainingRecord:
        """Store the last epoch's vectors as the model's."""
        options = self.options
        vectors = read_array(self.checkpoint(self.epochs - 1) / "words")
        # A word that is still at its random start has met no other, and gets a zero vector.
        is_untrained = (vectors == self._model_before(0).wv.vectors).all(axis=1)
        write_whole_vectors(place, np.where(is_untrained[:, None], np.float32(0), vectors))
        return {
            "summary": f"{len(vectors):,} x {options.dim}, {self.epochs} epochs",
            "training": history,
            "empty_rows": int(is_untrained.sum()),
        }

    def checkpoint(self, epoch: int) -> Location:
        return self.checkpoints / epoch

    def last_history(self) -> History:
        """Return the history up to the latest whole checkpoint, which is empty for a new run."""
        longest: History = []
        for name in self.checkpoints.children():
            record = read_attributes(self.checkpoints / name)
            if record and len(record["history"]) > len(longest):
                longest = record["history"]
        return longest

    def _model_before(self, epoch: int) -> Any:
        """Return gensim's model as it stands at the start of an epoch."""
        from gensim.models import Word2Vec  # It takes over a second to import.

        options = self.options
        seed = options.seed % 2**32
        model = Word2Vec(
            vector_size=options.dim,
            window=options.window,
            sg=1,
            min_count=1,
            sorted_vocab=0,
            workers=options.threads,
            seed=seed,
        )
        targets = self.vocabulary.read("targets")
        words = self.vocabulary.read("words")[targets].tolist()
        counts = self.vocabulary.read("counts")[targets].tolist()
        model.build_vocab_from_freq(dict(zip(words, counts, strict=True)))
        # Each epoch has its own random numbers, which do not depend on the process that runs it.
        model.random = np.random.RandomState([seed, epoch])
        if epoch:
            model.wv.vectors = read_array(self.checkpoint(epoch - 1) / "words")
            model.syn1neg = read_array(self.checkpoint(epoch - 1) / "contexts")
        return model

    def _train_skip_gram(self, model: Any, start_rate: float, end_rate: float) -> None:
        example_count = self.contexts.record["sentences"]
        if self.options.addon:
            example_count += self.contexts.record["addon_pairs"]
        examples = Examples(chunks_of(self.contexts), self.options.addon)
        model.train(
            examples,
            total_examples=example_count,
            epochs=1,
            start_alpha=start_rate,
            end_alpha=end_rate,
        )
        examples.raise_failure()


def descend(batches: Sequence[Batch], vectors: np.ndarray, strength: float, rate: float) -> float:
    """Take one gradient step on the penalty in place, and return its value before.

    A frequent word's gradient grows with the corpus, so a plain step would overshoot. Damping each
    word's step by the Hessian's row sum lowers the penalty at any rate and size of corpus.
    """
    sums = level_sums(batches[0], vectors)
    for batch in batches[1:]:
        sums = add_sums([sums, level_sums(batch, vectors)])
    penalty = sums.penalty(vectors, strength)
    vectors -= penalty.gradient * (rate / (1 + rate * penalty.curvature))[:, None]
    return penalty.value


class Examples:
    """gensim's corpus: each sentence, for its windows, then its add-on pairs as two-word ones."""

    def __init__(self, chunks: list[Chunk], addon: bool) -> None:
        self._chunks = chunks
        self._addon = addon
        self._failure: Exception | None = None

    def __iter__(self) -> Iterator[list[str]]:
        try:
            for chunk in self._chunks:
                yield from self._examples_in(chunk)
        except Exception as error:  # Raised in gensim's reading thread, it would hang training.
            self._failure = error

    def raise_failure(self) -> None:
        """Raise the error that cut the last pass short, if one did."""
        if self._failure:
            raise self._failure

    def _examples_in(self, chunk: Chunk) -> Iterator[list[str]]:
        tokens = chunk.tokens()
        words = np.array(tokens.spellings.to_list(), object)[tokens.ids]
        line_ends = tokens.line_ends()
        pairs = np.empty((0, 2), int)
        if self._addon:
            pairs = Nodes.read(chunk.location).addon_pairs(tokens)
        # The pairs are in the order of their sentences.
        sentence_of_pair = np.searchsorted(line_ends, pairs[:, 0])
        pair_stops = np.cumsum(np.bincount(sentence_of_pair, minlength=len(line_ends)))

        start = 0
        pair_start = 0
        for line_end, pair_stop in zip(line_ends.tolist(), pair_stops.tolist(), strict=True):
            yield words[start:line_end].tolist()
            yield from words[pairs[pair_start:pair_stop]].tolist()
            start = line_end + 1
            pair_start = pair_stop


# The stage


def gensim_training_stage(options: RceOptions) -> Stage[TrainingRecord]:
    settings = options.subset("dim", "window", "epochs", "lambda_", "addon", "threads", "seed")
    # Without a penalty, the depth does not change the word vectors.
    depth_settings = [options.depth, options.listed_clause_words] if options.lambda_ else None
    return Stage(
        name="vectors",
        record=TrainingRecord,
        inputs=("contexts", "vocabulary"),
        settings=[settings, depth_settings],
        graph=partial(train_vectors, options),
        cost=partial(_cost, options),
        revision=3,
        finished=warn_of_lone_words,
    )


def train_vectors(
    options: RceOptions,
    ctx: StageContext,
    contexts: StoredStage[ContextsRecord],
    vocabulary: Vocabulary,
) -> Delayed:
    """Run the epochs that are left, one graph each, and return the task that stores the vectors."""
    if not contexts.record["addon_pairs"]:
        raise InputError("No sentence has two words. Put whole sentences on a line.")
    assert options.epochs is not None
    trainer = _Trainer(contexts, vocabulary, options, options.epochs, ctx.temporary / "checkpoints")
    history = trainer.last_history()
    if history:
        logger.info("Resuming after epoch %d", len(history))
    batches = Sentences.hold(ctx, contexts, vocabulary, options).batches if options.lambda_ else []

    for epoch in range(len(history), trainer.epochs):
        [history] = ctx.compute(task("train-epoch", trainer.run_epoch, epoch, history, batches))
        trainer.checkpoint(epoch - 1).remove()
        note = f"epoch {epoch + 1} of {trainer.epochs}"
        if options.lambda_:
            note += f", level penalty {history[-1]['penalty']:.6g}"
        ctx.progress.note(note)
        logger.info("%s", note)
    return task("write-vectors", trainer.write_vectors, ctx.location, history)


def _cost(options: RceOptions, size: JobSize) -> StageCost:
    """One task holds gensim's two tables, the penalty's sums, and every sentence."""
    cost = rewriting_cost(size)
    table_bytes = 4 * size.words * options.dim
    task_bytes = cost.need.task + 7 * table_bytes + 6 * size.tokens
    need = replace(cost.need, task=task_bytes, remedy="use --trainer counts")
    return StageCost(need, disk=table_bytes, tasks=options.epochs or 1, scratch=4 * table_bytes)
