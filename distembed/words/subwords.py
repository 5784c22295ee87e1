"""The subword step: regress the vectors on character n-grams, and blend in the prediction."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from dask.delayed import Delayed

from distembed.config import BuildOptions
from distembed.corpus.tokens.spellings import Spellings
from distembed.corpus.vocabulary import Vocabulary
from distembed.kernels.panels import aligned_zeros
from distembed.kernels.ridge import COLUMNS, predict, ridge
from distembed.model.neighbours import unit
from distembed.model.subwords import ngram_hashes, table_rows
from distembed.runtime.collections import array_of, delayed_chunks
from distembed.runtime.graphs import task, tasks
from distembed.runtime.memory import BYTES_PER_WORD, MB, MemoryNeed
from distembed.runtime.stage import JobSize, Stage, StageCost, StageRecord
from distembed.runtime.stage_context import StageContext
from distembed.store.arrays import ChunkedArray, write_array
from distembed.store.location import Location
from distembed.store.manifest import AnyStage
from distembed.store.tiles import Strips
from distembed.store.vectors import CHUNK_ROWS
from distembed.words.vectors import vectors_of, write_vectors

NGRAM_SIZES = (4, 5, 6)
PENALTY = 10.0
STEPS = 8
HALF_TRUSTED_COUNT = 30
_HELD_OUT_EVERY, _FEWEST_HELD_OUT, _ATTESTED_POWER = 5, 100, 4
_FITTED_WORDS = 1 << 18
_TABLE_CHUNK_ROWS = 1 << 14
_NGRAMS_PER_WORD = 1.8


class SubwordsRecord(StageRecord):
    ngram_sizes: Sequence[int]
    spelling_weight: float


class _Features(NamedTuple):
    """Some words' rows in the table of n-grams, and how far each word's own vector is believed."""

    rows: np.ndarray
    offsets: np.ndarray
    trust: np.ndarray


def subwords_stage(options: BuildOptions) -> Stage[SubwordsRecord] | None:
    if not options.subwords:
        return None
    settings = options.subset("exponent", "subword_mix", "subword_gate", "max_ngrams")
    graph, cost = partial(blend_subwords, options), partial(_cost, options)
    return Stage(
        "subwords", SubwordsRecord, ("vocabulary", "vectors"), settings, graph, cost, revision=2
    )


def blend_subwords(
    options: BuildOptions, ctx: StageContext, vocabulary: Vocabulary, source: AnyStage
) -> Delayed:
    """Write unit vectors that blend each word's own with its prediction, and the n-gram table.

    Each dimension is a regression of its own, so the fit is cut into panels of columns.
    """
    vectors = vectors_of(source, options)
    strips, dim = Strips((0, *itertools.accumulate(vectors.chunks[0]))), vectors.shape[1]
    fitted = len(list(strips.covering(slice(0, min(_FITTED_WORDS, strips.size)))))
    words = task("read-words", _targets, vocabulary)
    table = task("choose-ngrams", _table, words, options.max_ngrams, _FITTED_WORDS)
    units = tasks("unit-vectors", unit, zip(delayed_chunks(vectors)))
    chunks = zip(strips, units, strict=True)
    features = tasks("match-ngrams", _features, [(words, table, *chunk) for chunk in chunks])
    panels = range(math.ceil(dim / COLUMNS))
    targets = tasks("split-columns", _panel, [(own, at) for at in panels for own in units[:fitted]])
    design = task("join-ngrams", _design, features[:fitted], table)
    problems = [(design, targets[at * fitted :][:fitted]) for at in panels]
    fits = tasks("fit-ngrams", _fit, problems)
    gate = None
    if options.subword_gate:
        sketches = tasks("sketch-vectors", _sketch, zip(units[:fitted]))
        gate = task("hold-out-words", _gate, design, sketches)
    predictions = tasks("predict", _predict, [(own, fit) for own in features for fit in fits])
    blended = array_of(
        "blend",
        partial(_blend, options.subword_mix),
        lambda at, _: [units[at], features[at], predictions[at * len(fits) :][: len(fits)], gate],
        vectors.chunks,
    )
    write = partial(_write_panel, ctx.location, dim, _TABLE_CHUNK_ROWS)
    panel_writes = tasks("write-ngrams", write, enumerate(fits))
    vector_writes = write_vectors(ctx, blended)
    return task(
        "vectors-record",
        _record,
        ctx.location,
        vectors.shape,
        table,
        gate,
        panel_writes,
        vector_writes,
    )


def _cost(options: BuildOptions, size: JobSize) -> StageCost:
    """A task either sorts the fitted words' n-grams, or fits sixteen dimensions."""
    words, dim, fitted = size.words, options.dim, min(size.words, _FITTED_WORDS)
    fitting = max(560 * fitted, 400 * fitted + 280 * min(options.max_ngrams, 4 * fitted))
    remedy = "lower --max-ngrams, or pass --no-subwords"
    need = MemoryNeed(16 * MB + max(fitting, 160_000 * dim), 0, words * BYTES_PER_WORD, remedy)
    ngrams, panels = min(options.max_ngrams, _NGRAMS_PER_WORD * words), math.ceil(dim / COLUMNS)
    return StageCost(need, 4 * dim * (words + ngrams), (2 * panels + 5) * (words // CHUNK_ROWS + 2))


def _targets(vocabulary: Vocabulary) -> tuple[Spellings, np.ndarray]:
    targets = vocabulary.read("targets")
    return Spellings.of(vocabulary.read("words")[targets]), vocabulary.read("counts")[targets]


def _table(words: tuple[Spellings, np.ndarray], limit: int, fitted: int) -> np.ndarray:
    """Keep the n-grams that most words share. One that a single word has predicts nothing."""
    first = words[0].take(np.arange(min(fitted, len(words[0]))))
    distinct, uses = np.unique(ngram_hashes(first.to_list(), NGRAM_SIZES)[0], return_counts=True)
    shared, uses = distinct[uses > 1], uses[uses > 1]
    if len(shared) <= limit:
        return shared
    return np.sort(shared[np.argsort(-uses, kind="stable")[:limit]])


def _features(
    words: tuple[Spellings, np.ndarray], table: np.ndarray, span: slice, units: np.ndarray
) -> _Features:
    spellings, counts = words[0].take(np.r_[span]), words[1][span]
    trust = (counts / (counts + HALF_TRUSTED_COUNT)).astype(np.float32)
    trust[~units.any(axis=1)] = 0
    return _Features(*table_rows(table, *ngram_hashes(spellings.to_list(), NGRAM_SIZES)), trust)


def _panel(units: np.ndarray, panel: int) -> np.ndarray:
    return units[:, panel * COLUMNS :][:, :COLUMNS].copy()


def _design(features: Sequence[_Features], table: np.ndarray) -> tuple[_Features, np.ndarray]:
    """Return the fitted words' features as one, and how much weight each n-gram has."""
    rows, offsets, trust = zip(*features, strict=True)
    sizes = np.concatenate([*map(np.diff, offsets)])
    joined = _Features(
        np.concatenate(rows), np.append(0, np.cumsum(sizes)).astype(np.int32), np.concatenate(trust)
    )
    diagonal = np.bincount(joined.rows, np.repeat(joined.trust, sizes), len(table))
    return joined, diagonal.astype(np.float32)


def _fit(design: tuple[_Features, np.ndarray], units: Sequence[np.ndarray]) -> np.ndarray:
    features, diagonal = design
    targets = aligned_zeros(len(features.trust), COLUMNS)
    np.concatenate(units, out=targets[:, : units[0].shape[1]])
    return ridge(*features, targets, diagonal, PENALTY, STEPS)


def _predict(features: _Features, coefficients: np.ndarray) -> np.ndarray:
    predicted = aligned_zeros(len(features.trust), COLUMNS)
    predict(features.rows, features.offsets, coefficients, predicted)
    return predicted


def _sketch(units: np.ndarray) -> np.ndarray:
    """Mix all dimensions into one panel, which is enough to measure a fit."""
    return units @ np.random.default_rng(0).standard_normal((units.shape[1], COLUMNS), np.float32)


def _gate(
    design: tuple[_Features, np.ndarray], sketches: list[np.ndarray]
) -> tuple[float | None, np.ndarray]:
    return _explained(design, sketches), design[1]


def _explained(design: tuple[_Features, np.ndarray], sketches: list[np.ndarray]) -> float | None:
    """Return the share of variance that spelling explains in words that the fit has not seen."""
    (features, diagonal), targets = design, np.concatenate(sketches)
    held_out = np.arange(len(targets)) % _HELD_OUT_EVERY == 0
    if held_out.sum() < _FEWEST_HELD_OUT:
        return None
    targets -= features.trust @ targets / features.trust.sum()
    others = features._replace(trust=features.trust * ~held_out)
    predicted = _predict(features, _fit((others, diagonal), [targets]))[held_out]
    # Rare words' vectors are noisy, and serial numbers tell where they first appeared.
    return explained_share(
        targets[held_out], predicted, features.trust[held_out] ** _ATTESTED_POWER
    )


def _blend(
    mix: float,
    units: np.ndarray,
    features: _Features,
    panels: list[np.ndarray],
    gate: tuple[float | None, np.ndarray] | None,
) -> np.ndarray:
    predicted, trust = np.hstack(panels)[:, : units.shape[1]], features.trust
    # Words without a vector stay so, or those of like spelling would all get the same one.
    predicted[trust == 0] = 0
    if gate is None:
        return unit(trust[:, None] * units + np.float32(mix) * predicted)
    explained, diagonal = gate
    running = np.append(0, np.cumsum(1 / (diagonal[features.rows] + PENALTY), dtype=np.float64))
    pull = (trust * np.diff(running[features.offsets])).astype(np.float32)
    counts = HALF_TRUSTED_COUNT * trust / np.maximum(1 - trust, 1e-6)
    shares = gated_shares(units, predicted, counts, pull / (1 + pull))
    return unit(units + np.float32(mix * spelling_weight(explained)) * shares[:, None] * predicted)


def _write_panel(
    place: Location, dim: int, rows: int, panel: int, values: np.ndarray
) -> ChunkedArray:
    chunks = -(-len(values) // max(1, -(-len(values) // rows))), COLUMNS
    array = ChunkedArray.plan(
        place / "coefficients", (len(values), dim), chunks, dimensions=("ngram", "dimension")
    )
    for piece in range(array.grid[0]):
        span, columns = array.extent(piece, panel)
        array.write_chunk(values[span, : columns.stop - columns.start], piece, panel)
    return array


def _record(
    place: Location,
    shape: tuple[int, int],
    table: np.ndarray,
    gate: tuple[float | None, np.ndarray] | None,
    panels: list[ChunkedArray],
    _written: Any,
) -> SubwordsRecord:
    panels[0].write_metadata()
    write_array(place / "ngrams", table, "ngram")
    summary = "{:,} x {}, with {:,} n-grams".format(*shape, len(table))
    weight = spelling_weight(explained := gate[0] if gate else None)
    if explained is not None:
        choice = f"has weight {weight:.2g}" if weight else "is not used"
        summary += f"; spelling explains {explained:.0%} of held-out words, and {choice}"
    return {
        "summary": summary,
        "ngram_sizes": NGRAM_SIZES if weight else (),
        "spelling_weight": weight,
    }


# A word of this count takes half the weight. The least share lines up frequent words' inflections.
HALF_WEIGHT_COUNT, LEAST_SHARE = 80, 0.15
# Spelling counts from nothing to fully as it explains these shares of held-out words' variance.
USELESS_FIT, USEFUL_FIT = 0.02, 0.05
# A word whose own vector has no cosine with what the other words predict gets only this share.
DOUBTED_SHARE, AGREEING_COSINE = 0.6, 0.35
_FAINT_LENGTH = 0.12


def explained_share(targets: np.ndarray, predicted: np.ndarray, weights: np.ndarray) -> float:
    """Return the share of the targets' weighted squares that the best multiple explains."""
    shared, own, other = (
        weights.astype(np.float64) @ np.einsum("ij,ij->i", first, second)
        for first, second in ((targets, predicted), (targets, targets), (predicted, predicted))
    )
    return float(shared**2 / (own * other)) if shared > 0 else 0.0


def spelling_weight(explained: float | None) -> float:
    """A vocabulary that is too small to tell gives spelling the benefit of the doubt."""
    if explained is None:
        return 1.0
    return float(np.interp(explained, [USELESS_FIT, USEFUL_FIT], [0, 1]))


def gated_shares(
    own: np.ndarray, predicted: np.ndarray, counts: np.ndarray, leverages: np.ndarray
) -> np.ndarray:
    """Return each prediction's factor. `leverages` are the words' own parts in their predictions.

    Predictions are brought to about one length, or a long word would be nothing but its stem.
    """
    agreement = np.einsum("ij,ij->i", unit(predicted - leverages[:, None] * own), own)
    belief = np.interp(agreement, [0, AGREEING_COSINE], [DOUBTED_SHARE, 1])
    rarity = HALF_WEIGHT_COUNT / (counts + HALF_WEIGHT_COUNT) + LEAST_SHARE
    return (belief * rarity / (np.linalg.norm(predicted, axis=1) + _FAINT_LENGTH)).astype(
        np.float32
    )
