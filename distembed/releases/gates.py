"""The checks that a release must pass before it is published."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from distembed.evaluation.benchmark_files import Analogies, Pairs, read_benchmark
from distembed.evaluation.scores import score
from distembed.model.model import Model
from distembed.releases.configuration import Gate, Policy
from distembed.store.location import Location
from distembed.store.manifest import fingerprint


@dataclass(frozen=True)
class Gates:
    """A configuration's gates, with their files read before any work is done."""

    policy: Policy
    benchmarks: Sequence[tuple[Gate, Pairs | Analogies]]

    @classmethod
    def read(cls, policy: Policy, gates: Sequence[Gate], storage_options: Any) -> "Gates":
        files = [Location.of(gate.file, storage_options) for gate in gates]
        return cls(
            policy, [(g, read_benchmark(f, g.encoding)) for g, f in zip(gates, files, strict=True)]
        )

    def fingerprint(self) -> str:
        files = [
            (asdict(gate), [np.asarray(part).tolist() for part in vars(file).values()])
            for gate, file in self.benchmarks
        ]
        return fingerprint(asdict(self.policy) | {"keep": None}, files)

    def judge(self, old: Model | None, new: Model) -> tuple[list[str], dict[str, float | None]]:
        """Return the reasons to refuse the new model, and its score on each file."""
        refusals, scores = list(self._faults(old, new)), {}
        for (gate, benchmark), name in zip(self.benchmarks, self._names(), strict=True):
            scores[name] = now = _score(new, benchmark)
            # The current release is scored again, since the file may have changed.
            before = _score(old, benchmark) if old and gate.max_drop is not None else None
            if now is None:
                refusals.append(f"{name} has no score, as too few of its words are known")
                continue
            if gate.min_score is not None and now < gate.min_score:
                refusals.append(f"{name} scores {now:.3f}, below the floor of {gate.min_score:g}")
            if before is not None and before - now > (gate.max_drop or 0):
                refusals.append(
                    f"{name} fell from {before:.3f} to {now:.3f}, by more than {gate.max_drop:g}"
                )
        return refusals, scores

    def _names(self) -> list[str]:
        paths = [str(Location.of(gate.file)) for gate, _ in self.benchmarks]
        names = [os.path.basename(path) for path in paths]
        return names if len(set(names)) == len(set(paths)) else paths

    def _faults(self, old: Model | None, new: Model) -> Iterator[str]:
        facts, policy = new.info(), self.policy
        if policy.require_convergence and not facts["solver"].get("converged", True):
            yield f"the solver did not converge: its residual is {facts['solver']['residual']:.1e}"
        for name, unit, limit in (
            ("corpus", "tokens", policy.max_corpus_shrink),
            ("vocabulary", "words", policy.max_vocabulary_shrink),
        ):
            if old and facts[unit] < (before := old.info()[unit]) * (1 - limit):
                yield (
                    f"the {name} shrank from {before:,} to {facts[unit]:,} {unit}, "
                    f"by more than {limit:.0%}"
                )


def _score(model: Model, benchmark: Pairs | Analogies) -> float | None:
    return score(model, benchmark, {})["score"]
