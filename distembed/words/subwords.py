"""The subword step: regress the vectors on character n-grams, and blend in the prediction.

With the gate, the words first follow their relatives, as `suffixes.py` describes. The regression
sees the moved vectors, so it learns the suffix rules too.

`G` says which n-grams each word has, and `W` is diagonal, with the trust in each word's own vector.
The coefficients `B` minimise `|W^½ (G B - vectors)|² + PENALTY |B|²`. They are stored, so that an
unseen word gets a vector too. Each dimension is a regression of its own, so the fit is cut into
panels of columns.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from dask.delayed import Delayed

from distembed.config import BuildOptions
from distembed.corpus.tokens.spellings import Spellings
from distembed.corpus.vocabulary import Vocabulary, read_spellings
from distembed.kernels.ngrams import find_keys
from distembed.kernels.panels import aligned_zeros
from distembed.kernels.ridge import COLUMNS, predict, ridge
from distembed.model.neighbours import unit
from distembed.model.subwords import Subwords
from distembed.runtime.collections import array_of, blockwise, delayed_chunks
from distembed.runtime.graphs import task, tasks
from distembed.runtime.memory import BYTES_PER_WORD, MB, MemoryNeed
from distembed.runtime.stage import JobSize, Stage, StageCost, StageRecord
from distembed.runtime.stage_context import StageContext
from distembed.store.arrays import ChunkedArray, write_array
from distembed.store.location import Location
from distembed.store.manifest import AnyStage
from distembed.store.tiles import Strips
from distembed.store.vectors import CHUNK_ROWS
from distembed.words.ngrams import Ngrams, NgramTable, are_syllabic, choose_ngrams
from distembed.words.spelling_weights import (
    explained_share,
    prediction_factors,
    spelling_weight,
    trust_in,
)
from distembed.words.suffixes import Rules, StoredRules, follow_relatives, relatives_need
from distembed.words.vectors import vectors_of, write_vectors

PENALTY = 10.0
# The steps of conjugate gradients. Where the gate limits the prediction's part, fewer do as well.
STEPS = 8
GATED_STEPS = 4
# Only this many of the most frequent words are fitted, which bounds a task's memory.
_FITTED_WORDS = 1 << 18
# To test the fit, every fifth word is held out, if that makes enough of them.
_HELD_OUT_EVERY = 5
_FEWEST_HELD_OUT = 100
# The test weighs each word by this power of its trust.
_ATTESTED_POWER = 4
_TABLE_CHUNK_ROWS = 1 << 14
_NGRAMS_PER_WORD = 1.8


class SubwordsRecord(StageRecord):
    ngram_sizes: Sequence[int]
    spelling_weight: float
    suffix_rules: int
    typical_cosine: float | None


class _Words(NamedTuple):
    """Where each word that has a vector stands among the vocabulary's letters, and its count."""

    letters: np.ndarray
    starts: np.ndarray
    lengths: np.ndarray
    counts: np.ndarray


class _Features(NamedTuple):
    """Some words' rows of `G`, as CSR indices into the table of n-grams, and their trust."""

    ngrams: np.ndarray
    offsets: np.ndarray
    trust: np.ndarray


class _Design(NamedTuple):
    """The features of all fitted words, and the diagonal of `Gᵀ W G`."""

    features: _Features
    diagonal: np.ndarray


class _Gate(NamedTuple):
    """The share of held-out words' variance that spelling explains, and the design's diagonal."""

    explained: float | None
    diagonal: np.ndarray


def blend_subwords(
    options: BuildOptions, ctx: StageContext, vocabulary: Vocabulary, source: AnyStage
) -> Delayed:
    """Store unit vectors that blend each word's own with its prediction, and the coefficients."""
    vectors = blockwise("unit-vectors", unit, "ij", (vectors_of(source, options), "ij"))
    chunks = delayed_chunks(vectors)
    spans = Strips.of_widths(vectors.chunks[0])
    dim = vectors.shape[1]

    words = task("read-words", _read_words, vocabulary)
    spellings = tasks("split-words", _spellings_in, [(words, span) for span in spans])
    counts = tasks("split-counts", _counts_in, [(words, span) for span in spans])

    fitted = len(spans.numbers_in(slice(0, min(_FITTED_WORDS, spans.size))))
    ngrams, table = choose_ngrams(spellings, fitted, options.max_ngrams)
    arguments = [(table, *chunk) for chunk in zip(ngrams, counts, chunks, strict=True)]
    features = tasks("match-ngrams", _features, arguments)
    design = task("join-ngrams", _design, features[:fitted], table)

    moved = chunks
    rules = None
    gate = None
    steps = STEPS
    if options.subword_gate:
        moved, rules = follow_relatives(
            ctx.location, spans, dim, spellings, counts, chunks, options.subword_mix
        )
        sketches = tasks("sketch-vectors", _sketch, zip(chunks[:fitted]))
        gate = task("hold-out-words", _gate, design, sketches)
        steps = GATED_STEPS

    panels = range(math.ceil(dim / COLUMNS))
    splits = [(chunk, panel) for panel in panels for chunk in moved[:fitted]]
    targets = _in_rows_of(fitted, tasks("split-columns", _panel, splits))
    coefficients = tasks("fit-ngrams", _fit, [(design, panel, steps) for panel in targets])

    pairings = [(chunk, panel) for chunk in features for panel in coefficients]
    predictions = _in_rows_of(len(panels), tasks("predict", _predict, pairings))
    by_chunk = list(zip(chunks, moved, counts, features, predictions, strict=True))
    blend = partial(_blend, options.subword_mix)
    blended = array_of("blend", blend, lambda row, _: [*by_chunk[row], table, gate], vectors.chunks)

    write_panel = partial(_write_panel, ctx.location, dim, _TABLE_CHUNK_ROWS)
    panel_writes = tasks("write-ngrams", write_panel, enumerate(coefficients))
    vector_writes = write_vectors(ctx, blended)
    return task(
        "vectors-record",
        _record,
        ctx.location,
        vectors.shape,
        table,
        gate,
        rules,
        panel_writes,
        vector_writes,
    )


def _in_rows_of(width: int, items: list[Delayed]) -> list[list[Delayed]]:
    return [items[span] for span in Strips.regular(len(items), width)]


def _read_words(vocabulary: Vocabulary) -> _Words:
    known = read_spellings(vocabulary)
    targets = vocabulary.read("targets")
    counts = vocabulary.read("counts")[targets]
    return _Words(known.letters, known.starts()[targets], known.lengths[targets], counts)


def _spellings_in(words: _Words, span: slice) -> Spellings:
    return Spellings.cut(words.letters, words.starts[span], words.lengths[span])


def _counts_in(words: _Words, span: slice) -> np.ndarray:
    return words.counts[span].copy()


def _features(
    table: NgramTable, ngrams: Ngrams, counts: np.ndarray, vectors: np.ndarray
) -> _Features:
    rows, offsets = find_keys(table.hashes, ngrams.hashes, ngrams.offsets)
    trust = trust_in(counts)
    trust[~vectors.any(axis=1)] = 0
    return _Features(rows, offsets, trust)


def _design(chunks: Sequence[_Features], table: NgramTable) -> _Design:
    sizes = np.concatenate([np.diff(chunk.offsets) for chunk in chunks])
    features = _Features(
        ngrams=np.concatenate([chunk.ngrams for chunk in chunks]),
        offsets=np.append(0, np.cumsum(sizes)).astype(np.int32),
        trust=np.concatenate([chunk.trust for chunk in chunks]),
    )
    diagonal = np.bincount(features.ngrams, np.repeat(features.trust, sizes), len(table.hashes))
    return _Design(features, diagonal.astype(np.float32))


def _panel(vectors: np.ndarray, panel: int) -> np.ndarray:
    return vectors[:, panel * COLUMNS : (panel + 1) * COLUMNS].copy()


def _fit(design: _Design, chunks: Sequence[np.ndarray], steps: int) -> np.ndarray:
    """Return one panel of `B`, given the chunks of that panel of the vectors."""
    targets = aligned_zeros(len(design.features.trust), COLUMNS)
    np.concatenate(chunks, out=targets[:, : chunks[0].shape[1]])
    return ridge(*design.features, targets, design.diagonal, PENALTY, steps)


def _predict(features: _Features, coefficients: np.ndarray) -> np.ndarray:
    predicted = aligned_zeros(len(features.trust), COLUMNS)
    predict(features.ngrams, features.offsets, coefficients, predicted)
    return predicted


def _sketch(vectors: np.ndarray) -> np.ndarray:
    """Mix all dimensions into one panel, which is enough to measure a fit."""
    mixing = np.random.default_rng(0).standard_normal((vectors.shape[1], COLUMNS), np.float32)
    return vectors @ mixing


def _gate(design: _Design, sketches: list[np.ndarray]) -> _Gate:
    """Fit most words, and measure how well that predicts the others."""
    features = design.features
    targets = np.concatenate(sketches)
    held_out = np.arange(len(targets)) % _HELD_OUT_EVERY == 0
    if held_out.sum() < _FEWEST_HELD_OUT:
        return _Gate(None, design.diagonal)
    targets -= features.trust @ targets / features.trust.sum()
    others = features._replace(trust=features.trust * ~held_out)
    coefficients = _fit(_Design(others, design.diagonal), [targets], GATED_STEPS)
    predicted = _predict(features, coefficients)[held_out]
    # Rare words' vectors are noisy, and serial numbers tell where they first appeared.
    weights = features.trust[held_out] ** _ATTESTED_POWER
    return _Gate(explained_share(targets[held_out], predicted, weights), design.diagonal)


def _blend(
    mix: float,
    vectors: np.ndarray,
    moved: np.ndarray,
    counts: np.ndarray,
    features: _Features,
    panels: list[np.ndarray],
    table: NgramTable,
    gate: _Gate | None,
) -> np.ndarray:
    trust = features.trust
    predicted = np.hstack(panels)[:, : vectors.shape[1]]
    # Words without a vector stay so, or those of like spelling would all get the same one.
    predicted[trust == 0] = 0
    if gate is None:
        return _blend_evenly(mix, vectors, predicted, trust)
    leverages = _leverages(features, gate.diagonal)
    factors = prediction_factors(moved, predicted, counts, leverages, are_syllabic(table.sizes))
    spelled = moved + np.float32(mix) * factors[:, None] * predicted
    return _gated(spelling_weight(gate.explained), vectors, spelled)


def _gated(weight: float, vectors: np.ndarray, spelled: np.ndarray) -> np.ndarray:
    """Go from the words' own vectors to what spelling makes of them, as far as its `weight`."""
    return unit(np.float32(1 - weight) * vectors + np.float32(weight) * spelled)


def _blend_evenly(
    mix: float, vectors: np.ndarray, predicted: np.ndarray, trust: np.ndarray
) -> np.ndarray:
    return unit(trust[:, None] * vectors + np.float32(mix) * predicted)


def blend_new_words(
    options: BuildOptions,
    blended: AnyStage,
    subwords: Subwords | None,
    rules: StoredRules | None,
    words: list[str],
    counts: np.ndarray,
    vectors: np.ndarray,
) -> np.ndarray:
    """Blend further words as a stage has `blended` its own. They had no part in the fit."""
    vectors = unit(vectors)
    if subwords is None:
        return vectors
    mix = options.subword_mix
    predicted = subwords.predict(words)
    if not options.subword_gate:
        return _blend_evenly(mix, vectors, predicted, trust_in(counts))
    moved = rules.move(words, counts, vectors, mix) if rules else vectors
    leverages = np.zeros(len(words), np.float32)
    factors = prediction_factors(moved, predicted, counts, leverages, are_syllabic(subwords.sizes))
    spelled = moved + np.float32(mix) * factors[:, None] * predicted
    return _gated(blended.record["spelling_weight"], vectors, spelled)


def _leverages(features: _Features, diagonal: np.ndarray) -> np.ndarray:
    """Estimate each word's own part in its prediction, as if its n-grams were independent."""
    inverses = 1 / (diagonal[features.ngrams] + PENALTY)
    running_sums = np.append(0, np.cumsum(inverses, dtype=np.float64))
    pull = (features.trust * np.diff(running_sums[features.offsets])).astype(np.float32)
    return pull / (1 + pull)


def _write_panel(
    folder: Location, dim: int, most_rows: int, panel: int, coefficients: np.ndarray
) -> ChunkedArray:
    ngrams = len(coefficients)
    chunk_count = max(1, math.ceil(ngrams / most_rows))
    chunks = (math.ceil(ngrams / chunk_count), COLUMNS)
    array = ChunkedArray.plan(
        folder / "coefficients", (ngrams, dim), chunks, dimensions=("ngram", "dimension")
    )
    for chunk in range(array.grid[0]):
        rows, columns = array.extent(chunk, panel)
        array.write_chunk(coefficients[rows, : columns.stop - columns.start], chunk, panel)
    return array


def _record(
    folder: Location,
    shape: tuple[int, int],
    table: NgramTable,
    gate: _Gate | None,
    rules: Rules | None,
    written_panels: list[ChunkedArray],
    _written_vectors: Any,
) -> SubwordsRecord:
    written_panels[0].write_metadata()
    write_array(folder / "ngrams", table.hashes, "ngram")
    explained = gate.explained if gate else None
    weight = spelling_weight(explained)
    summary = f"{shape[0]:,} x {shape[1]}, with {len(table.hashes):,} n-grams"
    rule_count = len(rules.codes) if rules and weight else 0
    if rule_count:
        summary += f" and {rule_count:,} suffix rules"
    if explained is not None:
        choice = f"has weight {weight:.2g}" if weight else "is not used"
        summary += f"; spelling explains {explained:.0%} of held-out words, and {choice}"
    return {
        "summary": summary,
        "ngram_sizes": table.sizes if weight else (),
        "spelling_weight": weight,
        "suffix_rules": rule_count,
        "typical_cosine": rules.typical_cosine if rules else None,
    }


def subwords_stage(options: BuildOptions) -> Stage[SubwordsRecord] | None:
    if not options.subwords:
        return None
    return Stage(
        "subwords",
        SubwordsRecord,
        inputs=("vocabulary", "vectors"),
        settings=options.subset("exponent", "subword_mix", "subword_gate", "max_ngrams"),
        graph=partial(blend_subwords, options),
        cost=partial(_cost, options),
        revision=4,
    )


def _cost(options: BuildOptions, size: JobSize) -> StageCost:
    """A task sorts the fitted words' n-grams, fits one panel, or moves or blends one chunk."""
    fitted = min(size.words, _FITTED_WORDS)
    sorting = 560 * fitted
    moving = relatives_need(size.words, options.dim) if options.subword_gate else 0
    fitting = 400 * fitted + 280 * min(options.max_ngrams, 4 * fitted)
    blending = 160_000 * options.dim
    need = MemoryNeed(
        16 * MB + max(sorting, moving, fitting, blending),
        resident=size.words * BYTES_PER_WORD,
        remedy="lower --max-ngrams, or pass --no-subwords",
    )
    ngrams = min(options.max_ngrams, _NGRAMS_PER_WORD * size.words)
    panels = math.ceil(options.dim / COLUMNS)
    return StageCost(
        need,
        disk=4 * options.dim * (size.words + ngrams),
        tasks=(2 * panels + 15) * (size.words // CHUNK_ROWS + 2),
    )
