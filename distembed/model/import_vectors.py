"""Making a model of vectors that another tool trained."""

from __future__ import annotations

import itertools
import logging
import os
import uuid
import warnings
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from dask.delayed import Delayed

from distembed.config import FileOptions, ImportOptions, PoolingOptions, Resources, refuse_unknown
from distembed.corpus.tokens.tokeniser import Tokeniser
from distembed.corpus.vocabulary import VocabularyRecord, measure_vocabulary, write_vocabulary
from distembed.errors import CorpusWarning, InputError
from distembed.model.carried import model_at, output_root
from distembed.model.imports.foreign_vectors import ForeignVectors, open_vectors
from distembed.model.imports.vector_files import VectorRow
from distembed.model.model import Model
from distembed.model.pooling.component import pooling_stage
from distembed.runtime.graphs import task
from distembed.runtime.runner import open_runner
from distembed.runtime.stage import Stage, StageRecord
from distembed.runtime.stage_context import StageContext
from distembed.store.arrays import ChunkedArray, write_array
from distembed.store.location import Location, PathLike
from distembed.store.manifest import AnyStage, new_manifest
from distembed.store.vectors import CHUNK_ROWS

logger = logging.getLogger(__name__)
_CASED_SHARE, _SORTED_SHARE, _FEWEST_SORTED = 0.05, 0.9, 10


def import_vectors(
    source: Any,
    output: PathLike | None = None,
    *,
    encoding: str | None = None,
    storage_options: Mapping[str, Any] | None = None,
    **options: Any,
) -> Model:
    """Make a model of existing word vectors, to pool, evaluate and compare like any other.

    Where the source has no counts, they are estimated from the words' order by Zipf's law.

    Parameters
    ----------
    source
        A word2vec, fastText or GloVe file, a table or an export, compressed or not; or gensim
        `KeyedVectors`.
    output
        As for `build`.
    **options
        Any flag of `distembed import`: `member`, `counts`, `skip_bad`, `tokeniser`, `keep_case`.
    """
    refuse_unknown(options, ImportOptions.names())
    chosen = ImportOptions.pick(
        {n: os.fspath(v) if isinstance(v, os.PathLike) else v for n, v in options.items()}
    )
    found = open_vectors(source, chosen, FileOptions(encoding=encoding).encoding, storage_options)
    words: dict[str, None] = {}

    def copy(ctx: StageContext) -> Delayed:
        return task("copy-vectors", _copy, ctx.location, found, words)

    def rank(ctx: StageContext, _vectors: AnyStage) -> Delayed:
        counts = (
            np.array([found.counts.get(w, 1) for w in words])
            if found.counts
            else _estimated([*words])
        )
        return task("rank-words", _ranked, ctx.location, list(words), counts)

    with open_runner(output_root(output, storage_options), Resources(workers=1), False) as runner:
        [vectors] = runner.run([Stage("vectors", StageRecord, (), uuid.uuid4().hex, copy)]).values()
        ranks = Stage(
            "vocabulary", VocabularyRecord, ("vectors",), None, rank, finished=measure_vocabulary
        )
        pooling = pooling_stage(vectors.array("vectors").shape[1], 0, with_text=False)
        vocabulary, component = runner.run([ranks, pooling], vectors=vectors).values()
        cased = sum(word != word.lower() for word in words) > _CASED_SHARE * len(words)
        cased = cased if chosen.keep_case is None else chosen.keep_case
        tokeniser = Tokeniser(chosen.tokeniser or "vocabulary", cased, "")
        facts = {
            "imported": True,
            "real_counts": bool(found.counts),
            "pooling": PoolingOptions.pooling,
        }
        manifest = new_manifest([vocabulary, vectors, component], facts, vars(tokeniser))
        runner.publish(manifest)
    if found.skipped:
        losses = "; ".join(f"{reason}: {count:,}" for reason, count in found.skipped.items())
        warnings.warn(f"Skipped {losses}.", CorpusWarning, stacklevel=2)
    return model_at(runner.root, manifest)


def _copy(place: Location, found: ForeignVectors, words: dict[str, None]) -> dict[str, Any]:
    array, rows = None, _first_of_each(found.entries, words)
    for chunk in itertools.count():
        if not (batch := list(itertools.islice(rows, CHUNK_ROWS))):
            break
        block = np.stack(batch)
        if not np.isfinite(block).all():
            raise InputError("Some vectors hold NaN or infinity. Remove those words first.")
        array = array or ChunkedArray.plan(place / "vectors", block.shape, block.shape)
        array.write_chunk(block, chunk, 0)
    if array is None:
        raise InputError("The file holds no vectors. Give a word2vec or GloVe file.")
    ChunkedArray.create(
        array.location, (len(words), array.shape[1]), array.chunks, dimensions=("word", "dimension")
    )
    write_array(place / "words", np.array(list(words), object), "word")
    record = {"summary": f"{len(words):,} x {array.shape[1]}, imported", "skipped": found.skipped}
    if found.buckets is None:
        return record
    write_array(place / "ngrams", np.empty(0, np.uint64), "ngram")
    write_array(place / "coefficients", found.buckets, "bucket", "dimension")
    return record | {"ngram_sizes": found.sizes, "fasttext_buckets": True}


def _first_of_each(entries: Iterable[VectorRow], words: dict[str, None]) -> Iterator[np.ndarray]:
    repeats = 0
    for word, vector in entries:
        if word in words:
            repeats += 1
        else:
            words[word] = None
            yield vector
    if repeats:
        logger.warning("%d repeated words were skipped; the first of each is kept.", repeats)


def _estimated(words: list[str]) -> np.ndarray:
    """Look at the first words only, since rare ones of equal count are often sorted too."""
    rising = [a < b or a.lower() < b.lower() for a, b in itertools.pairwise(words[:200])]
    if len(rising) >= _FEWEST_SORTED and np.mean(rising) >= _SORTED_SHARE:
        warnings.warn(
            "The words are in alphabetical order, which says nothing of their frequency, so all "
            "weigh alike in sentences. For better ones, pass --counts FILE.",
            CorpusWarning,
            stacklevel=2,
        )
        return np.full(len(words), 10**15 // len(words))
    ranks = np.arange(len(words))
    # The second term keeps the counts strictly falling, and so the file's order.
    return 10**15 // (ranks + 1) + ranks[::-1]


def _ranked(place: Location, words: list[str], counts: np.ndarray) -> VocabularyRecord:
    ranks = np.arange(len(words))
    return write_vocabulary(place, words, counts, ranks, ranks, int(counts.sum()), len(words))
