"""Skip-gram on the flattened contexts, an epoch per task, with a checkpoint after each."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from distembed.centre_embedding.penalty import descend, difference_matrix
from distembed.config import RceOptions
from distembed.contexts.windows import Lexicon
from distembed.model.levels import depths_of, opens_clause, per_sentence
from distembed.model.vector_array import write_whole_vectors
from distembed.runtime import needs
from distembed.runtime.runner import Record, Runner
from distembed.runtime.work import Work
from distembed.store.arrays import read_array, read_attributes, write_arrays
from distembed.store.location import Location
from distembed.store.manifest import Stage
from distembed.store.memory import Memory
from distembed.tokens.nodes import Nodes
from distembed.tokens.stream import Chunk, chunks_of

logger = logging.getLogger(__name__)
FIRST_RATE, LAST_RATE = 0.025, 0.0001


def train_vectors(runner: Runner, contexts: Stage, vocabulary: Stage, options: RceOptions) -> Stage:
    def make(work: Work) -> Record:
        work = work.unrecorded()
        trainer = _Trainer(contexts, vocabulary, options, work.location, work.memory)
        history = trainer.last_history()
        if history:
            logger.info("Resuming after epoch %d", len(history))
        for epoch in range(len(history), options.epochs):
            [history] = work.together(partial(trainer.run_epoch, epoch, history))
            trainer.checkpoint(epoch - 1).remove()
            note = f"epoch {epoch + 1} of {options.epochs}"
            if options.lambda_:
                note += f", level penalty {history[-1]['penalty']:.6g}"
            work.progress.note(note)
            logger.info("%s", note)
        work.together(trainer.write_vectors)
        (work.location / "checkpoints").remove()
        size = f"{vocabulary.record['targets']:,} x {options.dim}"
        return {"summary": f"{size}, {options.epochs} epochs", "training": history}

    settings = options.subset("dim", "window", "epochs", "lambda_", "addon", "threads", "seed")
    depth = [options.depth, options.listed_clause_words] if options.lambda_ else None
    return runner.stage(
        "vectors",
        [contexts, vocabulary],
        [settings, depth],
        make,
        needs.rewriting(runner.resources.partition_size),
    )


@dataclass(frozen=True)
class _Trainer:
    contexts: Stage
    vocabulary: Stage
    options: RceOptions
    location: Location
    memory: Memory

    def checkpoint(self, epoch: int) -> Location:
        return self.location / "checkpoints" / epoch

    def last_history(self) -> list[Record]:
        """Return the history up to the latest whole checkpoint."""
        epochs = (self.location / "checkpoints").children()
        records = (read_attributes(self.location / "checkpoints" / epoch) for epoch in epochs)
        return max((record["history"] for record in records if record), key=len, default=[])

    def run_epoch(self, epoch: int, history: list[Record]) -> list[Record]:
        """Train from the last checkpoint, which makes a repeat or a resumed run exact."""
        model, options = self._gensim_model(epoch), self.options
        start, end = np.interp(
            [epoch, epoch + 1], [0, options.epochs], [FIRST_RATE, LAST_RATE]
        ).tolist()
        examples = (
            self.contexts.record["sentences"] + self.contexts.record["addon_pairs"] * options.addon
        )
        stream = _Stream(chunks_of(self.contexts), options.addon)
        model.train(stream, total_examples=examples, epochs=1, start_alpha=start, end_alpha=end)
        stream.raise_failure()
        entry: Record = {"epoch": epoch + 1, "rate": (start + end) / 2}
        if options.lambda_:
            entry["penalty"] = descend(
                self._differences(), model.wv.vectors, options.lambda_, entry["rate"]
            )
        history = [*history, entry]
        write_arrays(
            self.checkpoint(epoch),
            {"history": history},
            words=model.wv.vectors,
            contexts=model.syn1neg,
        )
        return history

    def write_vectors(self) -> None:
        last = self.checkpoint(self.options.epochs - 1)
        write_whole_vectors(self.location, read_array(last / "words"))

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

    def _differences(self) -> Iterator[Any]:
        for chunk in chunks_of(self.contexts):
            key = f"{self.location.url}/{chunk.location.name}"
            yield self.memory.kept.fetch(key, partial(self._differences_in, chunk))

    def _differences_in(self, chunk: Chunk) -> Any:
        lexicon = self.memory.recent.fetch(
            self.vocabulary.folder, partial(Lexicon.load, self.vocabulary)
        )
        tokens, size = chunk.tokens(), self.vocabulary.record["targets"]
        rows, ends = (
            lexicon.row_of[lexicon.words_of(tokens.spellings)][tokens.ids],
            tokens.line_ends(),
        )
        opens = opens_clause(tokens.spellings.to_list(), self.options.listed_clause_words)
        lengths = per_sentence(rows < size, ends)
        depths = depths_of(self.options.depth, lengths, per_sentence(opens[tokens.ids], ends))
        return difference_matrix(rows[rows < size].astype(np.int32), lengths, depths, size)


class _Stream:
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
