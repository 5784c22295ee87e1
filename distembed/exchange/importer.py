"""Making a model of vectors that another tool trained."""

from __future__ import annotations

import itertools
import logging
import os
import uuid
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from dask.delayed import Delayed

from distembed.config import FileOptions, PoolingOptions, Resources
from distembed.corpus.vocabulary import VocabularyRecord, measure_vocabulary, write_vocabulary
from distembed.errors import InputError
from distembed.model.model import Model
from distembed.model.vector_array import CHUNK_ROWS
from distembed.readers.vector_files import Entry, read_vector_file
from distembed.runtime.graphs import task
from distembed.runtime.runner import open_runner
from distembed.runtime.stages import Record, Stage
from distembed.runtime.work import Work
from distembed.sentences.component import pooling_stage
from distembed.store.arrays import ChunkedArray, write_array
from distembed.store.location import Location, PathLike
from distembed.store.manifest import AnyStage, new_manifest
from distembed.tokens.tokeniser import Tokeniser

logger = logging.getLogger(__name__)
_CASED_SHARE = 0.05


def import_vectors(
    source: Any,
    output: PathLike,
    *,
    encoding: str | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> Model:
    """Make a model of existing word vectors, to pool, evaluate and compare like any other.

    These files list words by falling frequency but hold no counts, so counts are estimated from
    the ranks by Zipf's law. If over 5% of the words have capitals, the model keeps case.

    Parameters
    ----------
    source
        A word2vec text or binary file or a GloVe file, compressed or not; or gensim
        `KeyedVectors`.
    output
        The model's folder or URL.
    """
    encoding = FileOptions(encoding=encoding).encoding
    if isinstance(source, str | os.PathLike):
        entries: Iterable[Entry] = read_vector_file(Location.of(source, storage_options), encoding)
    else:
        entries = zip(map(str, source.index_to_key), source.vectors, strict=True)
    words: dict[str, None] = {}

    def copy(work: Work) -> Delayed:
        return task("copy-vectors", _copy, work.location, _first_of_each(entries, words), words)

    def rank(work: Work, _vectors: AnyStage) -> Delayed:
        return task("rank-words", _ranked, work.location, list(words))

    with open_runner(Location.of(output, storage_options), Resources(workers=1), False) as runner:
        [vectors] = runner.run([Stage("vectors", Record, (), uuid.uuid4().hex, copy)]).values()
        ranks = Stage(
            "vocabulary", VocabularyRecord, ("vectors",), None, rank, finished=measure_vocabulary
        )
        pooling = pooling_stage(vectors.array("vectors").shape[1], 0, with_text=False)
        vocabulary, component = runner.run([ranks, pooling], vectors=vectors).values()
        cased = sum(word != word.lower() for word in words) > _CASED_SHARE * len(words)
        options, tokeniser = (
            {"imported": True, "pooling": PoolingOptions.pooling},
            Tokeniser(keep_case=cased),
        )
        manifest = new_manifest([vocabulary, vectors, component], options, vars(tokeniser))
        runner.publish(manifest)
    return Model(runner.root, manifest)


def _copy(place: Location, rows: Iterator[np.ndarray], words: dict[str, None]) -> Record:
    array = None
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
    return {"summary": f"{len(words):,} x {array.shape[1]}, imported"}


def _first_of_each(entries: Iterable[Entry], words: dict[str, None]) -> Iterator[np.ndarray]:
    repeats = 0
    for word, vector in entries:
        if word in words:
            repeats += 1
        else:
            words[word] = None
            yield vector
    if repeats:
        logger.warning("%d repeated words were skipped; the first of each is kept.", repeats)


def _ranked(place: Location, words: list[str]) -> VocabularyRecord:
    ranks = np.arange(len(words))
    # The second term keeps the counts strictly falling, and so the file's order.
    counts = 10**15 // (ranks + 1) + ranks[::-1]
    return write_vocabulary(place, words, counts, ranks, ranks, int(counts.sum()), len(words))
