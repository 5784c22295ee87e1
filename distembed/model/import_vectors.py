"""Making a model of vectors that another tool trained.

Such a model has three stages: the vectors as they come, a vocabulary of their words, and the
common component that pooling needs. `imports/` reads the other tools' formats.
"""

from __future__ import annotations

import itertools
import logging
import os
import uuid
import warnings
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import Any, Unpack

import numpy as np
from dask.delayed import Delayed

from distembed.config import FileOptions, ImportOptions, PoolingOptions, Resources, refuse_unknown
from distembed.config.keywords import ImportKeywords
from distembed.corpus.tokens.tokeniser import Tokeniser
from distembed.corpus.vocabulary import VocabularyRecord, measure_vocabulary, write_vocabulary
from distembed.errors import CorpusWarning, InputError
from distembed.model.carried import model_at, output_root
from distembed.model.imports.foreign_vectors import ForeignVectors, open_vectors
from distembed.model.imports.vector_tables import VectorRow
from distembed.model.model import Model
from distembed.model.pooling.component import pooling_stage
from distembed.runtime.graphs import task
from distembed.runtime.runner import Runner, open_runner
from distembed.runtime.stage import Stage, StageRecord
from distembed.runtime.stage_context import StageContext
from distembed.store.arrays import ChunkedArray, write_array
from distembed.store.location import Location, PathLike
from distembed.store.manifest import AnyStage, new_manifest
from distembed.store.vectors import CHUNK_ROWS

logger = logging.getLogger(__name__)
# A vocabulary keeps case if more than this share of its words have a capital.
_CASED_SHARE = 0.05
# It is alphabetical if this share of the neighbouring pairs among its first words are in order,
# and there are enough pairs to tell. Later words say little: rare ones of equal count are often
# sorted too.
_SORTED_SHARE = 0.9
_FIRST_WORDS = 200
_FEWEST_PAIRS = 10
# The estimated count of the first word. It is so large that rounding loses nothing of the last.
_TOP_COUNT = 10**15


def import_vectors(
    source: Any,
    output: PathLike | None = None,
    *,
    encoding: str | None = None,
    storage_options: Mapping[str, Any] | None = None,
    **options: Unpack[ImportKeywords],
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

    Examples
    --------
    >>> distembed.load("mine.zarr").export("vectors.txt")
    >>> model = distembed.import_vectors("vectors.txt", "imported.zarr")
    >>> model.embed("The police arrived.").shape
    (1024,)
    >>> model.info()["estimated_counts"]
    True
    """
    chosen = _parse_options(options)
    encoding = FileOptions(encoding=encoding).encoding
    foreign = open_vectors(source, chosen, encoding, storage_options)
    root = output_root(output, storage_options)
    with open_runner(root, Resources(workers=1), progress=False) as runner:
        manifest = _run_stages(runner, foreign, chosen)
        runner.publish(manifest)
    if foreign.skipped:
        losses = "; ".join(f"{reason}: {count:,}" for reason, count in foreign.skipped.items())
        warnings.warn(f"Skipped {losses}.", CorpusWarning, stacklevel=2)
    return model_at(runner.root, manifest)


def _parse_options(options: Mapping[str, Any]) -> ImportOptions:
    refuse_unknown(options, ImportOptions.names())
    values = {
        name: os.fspath(value) if isinstance(value, os.PathLike) else value
        for name, value in options.items()
    }
    return ImportOptions.pick(values)


def _run_stages(runner: Runner, foreign: ForeignVectors, options: ImportOptions) -> dict[str, Any]:
    """Write the model's three stages, and return its manifest."""
    # The source is read only once, so the first stage runs alone, and leaves its words here.
    words: list[str] = []
    [vectors] = runner.run([_vectors_stage(foreign, words)]).values()

    dim = vectors.array("vectors").shape[1]
    later_stages: list[Stage[Any]] = [
        _vocabulary_stage(words, foreign.counts),
        pooling_stage(dim, seed=0, with_text=False),
    ]
    vocabulary, pooling = runner.run(later_stages, vectors=vectors).values()

    stored_options = {
        "imported": True,
        "real_counts": bool(foreign.counts),
        "pooling": PoolingOptions.pooling,
    }
    tokeniser = _tokeniser_for(words, options)
    return new_manifest([vocabulary, vectors, pooling], stored_options, vars(tokeniser))


def _tokeniser_for(words: list[str], options: ImportOptions) -> Tokeniser:
    """Unless the user says how the words were split and spelled, go by the words themselves."""
    split = "vocabulary" if options.tokeniser is None else options.tokeniser
    keep_case = options.keep_case
    if keep_case is None:
        cased_words = sum(word != word.lower() for word in words)
        keep_case = cased_words > _CASED_SHARE * len(words)
    return Tokeniser(split, keep_case)


# The vectors.


def _vectors_stage(foreign: ForeignVectors, words: list[str]) -> Stage[StageRecord]:
    """Return the stage that stores the vectors. Running it appends their words to `words`."""

    def graph(ctx: StageContext) -> Delayed:
        # The task must append to this very list, so it is bound here, out of the graph's sight.
        return task("copy-vectors", partial(_store_vectors, foreign, words), ctx.location)

    # Nothing identifies a stream of vectors, so a random setting keeps the stage from being reused.
    return Stage("vectors", StageRecord, (), uuid.uuid4().hex, graph)


def _store_vectors(foreign: ForeignVectors, words: list[str], place: Location) -> dict[str, Any]:
    dim = _write_vectors(place / "vectors", _without_repeats(foreign.entries, words))
    write_array(place / "words", np.array(words, object), "word")
    record: dict[str, Any] = {
        "summary": f"{len(words):,} x {dim}, imported",
        "skipped": foreign.skipped,
    }
    if foreign.buckets is not None:
        write_array(place / "ngrams", np.empty(0, np.uint64), "ngram")
        write_array(place / "coefficients", foreign.buckets, "bucket", "dimension")
        record["ngram_sizes"] = foreign.sizes
        record["fasttext_buckets"] = True
    return record


def _write_vectors(place: Location, vectors: Iterator[np.ndarray]) -> int:
    """Write vectors a chunk at a time, and return their length.

    Their number is known only at the end, so the array's metadata is written last.
    """
    array = None
    rows = 0
    chunk_index = 0
    while batch := list(itertools.islice(vectors, CHUNK_ROWS)):
        chunk = np.stack(batch)
        if not np.isfinite(chunk).all():
            raise InputError("Some vectors hold NaN or infinity. Remove those words first.")
        if array is None:
            array = ChunkedArray.plan(place, chunk.shape, chunk.shape)
        array.write_chunk(chunk, chunk_index, 0)
        rows += len(chunk)
        chunk_index += 1
    if array is None:
        raise InputError("The file holds no vectors. Give a word2vec or GloVe file.")
    dim = array.shape[1]
    ChunkedArray.create(place, (rows, dim), array.chunks, dimensions=("word", "dimension"))
    return dim


def _without_repeats(entries: Iterable[VectorRow], words: list[str]) -> Iterator[np.ndarray]:
    """Yield the first vector of each word, and append the word to `words`."""
    seen = set()
    repeats = 0
    for word, vector in entries:
        if word in seen:
            repeats += 1
        else:
            seen.add(word)
            words.append(word)
            yield vector
    if repeats:
        logger.warning("%d repeated words were skipped; the first of each is kept.", repeats)


# The vocabulary.


def _vocabulary_stage(words: list[str], known_counts: Mapping[str, int] | None) -> Stage[Any]:
    def graph(ctx: StageContext, _vectors: AnyStage) -> Delayed:
        if known_counts:
            counts = np.array([known_counts.get(word, 1) for word in words])
        else:
            counts = _estimate_counts(words)
        return task("rank-words", _store_vocabulary, ctx.location, words, counts)

    inputs = ("vectors",)
    return Stage("vocabulary", VocabularyRecord, inputs, None, graph, finished=measure_vocabulary)


def _store_vocabulary(place: Location, words: list[str], counts: np.ndarray) -> VocabularyRecord:
    every_word = np.arange(len(words))  # Each is both a target and a context.
    tokens = int(counts.sum())
    return write_vocabulary(place, words, counts, every_word, every_word, tokens, len(words))


def _estimate_counts(words: list[str]) -> np.ndarray:
    """By Zipf's law, a word's count is inversely proportional to its rank."""
    if _is_alphabetical(words):
        warnings.warn(
            "The words are in alphabetical order, which says nothing of their frequency, so all "
            "weigh alike in sentences. For better ones, pass --counts FILE.",
            CorpusWarning,
            stacklevel=2,
        )
        return np.full(len(words), _TOP_COUNT // len(words))
    ranks = np.arange(len(words))
    # The second term keeps the counts strictly falling, and so the file's order.
    return _TOP_COUNT // (ranks + 1) + ranks[::-1]


def _is_alphabetical(words: list[str]) -> bool:
    pairs = itertools.pairwise(words[:_FIRST_WORDS])
    in_order = [first < second or first.lower() < second.lower() for first, second in pairs]
    return len(in_order) >= _FEWEST_PAIRS and bool(np.mean(in_order) >= _SORTED_SHARE)
