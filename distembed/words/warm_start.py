"""Starting the eigensolver from the eigenvectors of an earlier model."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from distembed.model.rows import WeightedRows
from distembed.store.manifest import Stage
from distembed.store.scratch import Scratch
from distembed.store.tiles import Strips
from distembed.text.spellings import Spellings
from distembed.words.coordinates import read_coordinates
from distembed.words.solvers.tall import Tall, Workbench

_NOISE = 0.02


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
        """Return `width` random mixtures of the earlier eigenvectors, not orthonormal.

        A little noise lets the solver find directions that are new.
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
        generator = np.random.default_rng([self.seed, strip])
        block = generator.random((len(old_rows), self.width), np.float32) - np.float32(0.5)
        block *= np.float32(_NOISE / np.sqrt(self.strips.size / 12))
        roots = self.start.rows.vector("root_masses")[self.strips[strip], None]
        dim = old.record["dim"]
        mixing = np.linalg.qr(
            np.random.default_rng(self.seed).normal(size=(max(dim, self.width),) * 2)
        )[0]
        mixing = mixing[:dim, : self.width].astype(np.float32)
        # Words keep about their rank, so a strip draws on few of the earlier ones.
        for span in Strips(tuple(old.record["row_edges"])):
            if len(inside := np.flatnonzero((span.start <= old_rows) & (old_rows < span.stop))):
                coordinates = self.scratch.memory.recent.fetch(
                    (old.folder, span.start), partial(read_coordinates, old, span)
                )[old_rows[inside] - span.start]
                block[inside] += roots[inside] * coordinates @ mixing
        return block
