"""Starting the eigensolver from the eigenvectors of an earlier model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from distembed.linalg.tall import Tall, Workbench
from distembed.model.weighted_rows import WeightedRows
from distembed.store.manifest import Stage
from distembed.store.scratch import Scratch
from distembed.store.tiles import Strips
from distembed.tokens.spellings import Spellings
from distembed.words.coordinates import read_coordinates

_NOISE, _NEW_WORDS_NOISE = 0.02, 10


def spare_count(dim: int) -> int:
    """Return how many eigenvectors past `dim` to keep, since new text reorders the last ones."""
    return max(8, dim // 4)


@dataclass(frozen=True)
class WarmStart:
    """An earlier model's stages, and the new vocabulary and rows onto which they are mapped."""

    old_vocabulary: Stage
    old_eigenpairs: Stage
    vocabulary: Stage
    rows: WeightedRows

    @classmethod
    def of(
        cls, old: Mapping[str, Stage], vocabulary: Stage, rows: WeightedRows
    ) -> WarmStart | None:
        if "eigenpairs" not in old:
            return None
        return cls(old["vocabulary"], old["eigenpairs"], vocabulary, rows)

    def block(self, bench: Workbench, width: int, seed: int) -> Tall:
        """Return `width` sums of the earlier eigenvectors, not orthonormal.

        Column `j` adds up vectors `j`, `j + width` and so on, whose eigenvalues are far enough
        apart for a few products to separate them. Noise lets the solver find new directions.
        """
        old_rows = target_words(self.old_vocabulary).find(target_words(self.vocabulary))
        for strip, words in enumerate(bench.strips):
            bench.work.scratch.put(f"old_rows/{strip}", old_rows[words])
        source = _Mapped(self, bench.work.scratch, bench.strips, width, seed)
        return bench.write(source, width)


def target_words(vocabulary: Stage) -> Spellings:
    return Spellings.of(vocabulary.read("words")[vocabulary.read("targets")])


@dataclass(frozen=True)
class _Mapped:
    start: WarmStart
    scratch: Scratch
    strips: Strips
    width: int
    seed: int

    def __call__(self, strip: int) -> np.ndarray:
        old, old_rows = self.start.old_eigenpairs, self.scratch.get(f"old_rows/{strip}")
        old_strips = Strips(tuple(old.record["row_edges"]))
        block = self._noise(strip, is_new=old_rows == old_strips.size)
        roots = self.start.rows.vector("root_masses")[self.strips[strip], None]
        columns = np.arange(len(old.record["signs"])) % self.width
        folding = np.eye(self.width, dtype=np.float32)[columns]
        # Words keep about their rank, so a strip draws on few of the earlier ones.
        for span in old_strips:
            if len(inside := np.flatnonzero((span.start <= old_rows) & (old_rows < span.stop))):
                coordinates = self.scratch.memory.recent.fetch(
                    (old.folder, span.start), partial(read_coordinates, old, span)
                )[old_rows[inside] - span.start]
                block[inside] += roots[inside] * coordinates @ folding
        return block

    def _noise(self, strip: int, is_new: np.ndarray) -> np.ndarray:
        """Return a little noise for known words, and much for new ones.

        New words that keep to themselves, as another language does, leave no residual in the old
        vectors, so the solver would stop before it saw them. Their leading direction has one sign.
        """
        generator = np.random.default_rng([self.seed, strip])
        noise = generator.random((len(is_new), self.width), np.float32) - np.float32(0.5)
        noise *= np.float32(_NOISE / np.sqrt(self.strips.size / 12))
        roots = self.start.rows.vector("root_masses")
        shares = roots[self.strips[strip]][is_new, None] / np.linalg.norm(roots)
        noise[is_new] = _NEW_WORDS_NOISE * shares * generator.normal(1, 1, noise[is_new].shape)
        return noise
