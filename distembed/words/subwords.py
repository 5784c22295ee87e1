"""The subword step: regress the vectors on character n-grams, and blend in the prediction."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from distembed.config import BuildOptions
from distembed.kernels.panels import aligned_zeros
from distembed.kernels.ridge import COLUMNS, predict, ridge
from distembed.model.neighbours import unit
from distembed.model.ngrams import ngram_hashes, table_rows
from distembed.runtime import needs
from distembed.runtime.budget import Need
from distembed.runtime.runner import Record, Runner
from distembed.runtime.work import Work
from distembed.store.arrays import ChunkedArray, write_array
from distembed.store.manifest import Stage
from distembed.store.scratch import Scratch
from distembed.store.tiles import Strips
from distembed.words.vectors import create_word_vectors, spectral_vectors

NGRAM_SIZES = (4, 5, 6)
PENALTY = 10.0
STEPS = 8
HALF_TRUSTED_COUNT = 30
_FITTED_WORDS = 1 << 18
_TABLE_CHUNK_ROWS = 1 << 14


def blend_subwords(
    runner: Runner, vocabulary: Stage, eigenpairs: Stage, options: BuildOptions
) -> Stage:
    """Write unit vectors along `trust * vector + mix * prediction`, and the n-gram table."""

    def make(work: Work) -> Record:
        vectors = create_word_vectors(work.location, eigenpairs)
        strips = Strips.regular(vectors.shape[0], vectors.chunks[0])
        job = _Job(work.scratch, vocabulary, strips, vectors.shape[1])
        chunks = range(len(strips))
        choosing = partial(job.choose_table, options.max_ngrams)
        scaling = [partial(job.keep_units, eigenpairs, options.exponent, chunk) for chunk in chunks]
        table, *_ = work.together(choosing, *scaling)
        write_array(work.location / "ngrams", table)
        work.map(job.match_ngrams, chunks)
        shape = (len(table), job.dim)
        pieces = max(1, -(-len(table) // _TABLE_CHUNK_ROWS))
        coefficients = ChunkedArray.create(
            work.location / "coefficients", shape, (-(-len(table) // pieces), COLUMNS)
        )
        work.map(partial(job.fit, coefficients), range(job.panels))
        work.map(partial(job.blend, options.subword_mix, vectors), chunks)
        summary = f"{strips.size:,} x {job.dim}, with {len(table):,} n-grams"
        return {"summary": summary, "ngram_sizes": NGRAM_SIZES}

    settings = options.subset("exponent", "subword_mix", "max_ngrams")
    need = subword_need(vocabulary.record["targets"], options)
    return runner.stage("vectors", [eigenpairs], settings, make, need)


def subword_need(words: int, options: BuildOptions) -> Need:
    return needs.subwords(words, min(words, _FITTED_WORDS), options.max_ngrams, options.dim)


@dataclass(frozen=True)
class _Job:
    """The step's tasks. Each dimension is a regression of its own, so fits split by columns."""

    scratch: Scratch
    vocabulary: Stage
    strips: Strips
    dim: int

    @property
    def panels(self) -> int:
        return -(-self.dim // COLUMNS)

    def choose_table(self, limit: int) -> np.ndarray:
        """Keep the n-grams that most words share. One that a single word has predicts nothing."""
        hashes, _ = ngram_hashes(self._of_targets("words")[:_FITTED_WORDS], NGRAM_SIZES)
        distinct, uses = np.unique(hashes, return_counts=True)
        shared, uses = distinct[uses > 1], uses[uses > 1]
        table = (
            shared
            if len(shared) <= limit
            else np.sort(shared[np.argsort(-uses, kind="stable")[:limit]])
        )
        self.scratch.put("table", table)
        return table

    def keep_units(self, eigenpairs: Stage, exponent: float, chunk: int) -> None:
        units = unit(spectral_vectors(eigenpairs, exponent, self.strips[chunk]))
        self.scratch.put(f"units/{chunk}", units)

    def match_ngrams(self, chunk: int) -> None:
        ngrams = ngram_hashes(self._of_targets("words")[self.strips[chunk]], NGRAM_SIZES)
        rows, offsets = table_rows(self.scratch.get("table"), *ngrams)
        self.scratch.put(f"rows/{chunk}", rows)
        self.scratch.put(f"offsets/{chunk}", offsets)

    def fit(self, coefficients: ChunkedArray, panel: int) -> None:
        """Fit some dimensions on the most frequent words, and predict them for all."""
        chunks = [
            chunk
            for chunk, _ in self.strips.covering(slice(0, min(_FITTED_WORDS, self.strips.size)))
        ]
        rows = np.concatenate([self.scratch.get(f"rows/{chunk}") for chunk in chunks])
        sizes = np.concatenate([np.diff(self.scratch.get(f"offsets/{chunk}")) for chunk in chunks])
        targets = aligned_zeros(len(sizes), COLUMNS)
        for chunk in chunks:
            units = self.scratch.get(f"units/{chunk}")[:, panel * COLUMNS :][:, :COLUMNS]
            targets[self.strips[chunk], : units.shape[1]] = units
        trust = self._trust()[: len(sizes)]
        diagonal = np.bincount(rows, np.repeat(trust, sizes), coefficients.shape[0])
        offsets = np.append(0, np.cumsum(sizes)).astype(np.int32)
        solution = ridge(rows, offsets, trust, targets, diagonal.astype(np.float32), PENALTY, STEPS)
        for piece in range(coefficients.grid[0]):
            span, columns = coefficients.extent(piece, panel)
            coefficients.write_chunk(solution[span, : columns.stop - columns.start], piece, panel)
        for chunk in range(len(self.strips)):
            predicted = aligned_zeros(self.strips.width(chunk), COLUMNS)
            ngrams = self.scratch.get(f"rows/{chunk}"), self.scratch.get(f"offsets/{chunk}")
            predict(*ngrams, solution, predicted)
            self.scratch.put(f"predicted/{chunk}.{panel}", predicted)

    def blend(self, mix: float, vectors: ChunkedArray, chunk: int) -> None:
        parts = [self.scratch.get(f"predicted/{chunk}.{panel}") for panel in range(self.panels)]
        own = self._trust()[self.strips[chunk], None] * self.scratch.get(f"units/{chunk}")
        vectors.write_chunk(unit(own + np.float32(mix) * np.hstack(parts)[:, : self.dim]), chunk, 0)

    def _trust(self) -> np.ndarray:
        """How far each word's own vector is believed: a rare word's rests on little evidence."""
        counts = self._of_targets("counts")
        return (counts / (counts + HALF_TRUSTED_COUNT)).astype(np.float32)

    def _of_targets(self, name: str) -> np.ndarray:
        return self.scratch.memory.recent.fetch(
            (self.vocabulary.folder, name),
            lambda: self.vocabulary.read(name)[self.vocabulary.read("targets")],
        )
