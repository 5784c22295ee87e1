"""The checks that a release must pass before it is published."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from distembed.analysis.benchmarks.files import Benchmark, read_benchmark
from distembed.analysis.evaluate import covered_items, score
from distembed.model.model import Model
from distembed.releases.configuration import Gate, Policy
from distembed.store.location import Location
from distembed.store.manifest import fingerprint


@dataclass(frozen=True)
class Gates:
    """A configuration's gates, with their files read before any work is done."""

    policy: Policy
    benchmarks: Sequence[tuple[Gate, Benchmark]]

    @classmethod
    def read(cls, policy: Policy, gates: Sequence[Gate], storage_options: Any) -> "Gates":
        files = [Location.of(gate.file, storage_options) for gate in gates]
        return cls(
            policy, [(g, read_benchmark(f, g.encoding)) for g, f in zip(gates, files, strict=True)]
        )

    def fingerprint(self) -> str:
        policy = {name: own for name, own in asdict(self.policy).items() if own is not None}
        files = [
            (asdict(gate), [np.asarray(part).tolist() for part in vars(file).values()])
            for gate, file in self.benchmarks
        ]
        return fingerprint(policy | {"keep": None}, files)

    def judge(
        self, old: Model | None, new: Model, change: Mapping[str, Any] | None
    ) -> tuple[list[str], dict[str, float | None]]:
        """Return the reasons to refuse the new model, and its score on each file."""
        refusals, scores = [*self._faults(old, new), *self._changes(old, change)], {}
        for (gate, benchmark), name in zip(self.benchmarks, self._names(), strict=True):
            result = score(new, benchmark, {})
            scores[name] = result["score"]
            refusals += (f"{name} {fault}" for fault in _shortfalls(gate, result))
            if old and gate.max_drop is not None and result["score"] is not None:
                refusals += (f"{name} {fault}" for fault in _falls(gate, benchmark, old, new))
        return refusals, scores

    def _names(self) -> list[str]:
        paths = [str(Location.of(gate.file)) for gate, _ in self.benchmarks]
        names = [os.path.basename(path) for path in paths]
        return names if len(set(names)) == len(set(paths)) else paths

    def _changes(self, old: Model | None, change: Mapping[str, Any] | None) -> Iterator[str]:
        drift, share = self.policy.max_drift, self.policy.max_changed
        if old and not change and (drift, share) != (None, None):
            yield "too few words are shared with the current release to measure the drift"
        if change and drift is not None and change["drift"] > drift:
            yield f"the drift is {change['drift']:.3f}, above {drift:g}"
        if change and share is not None and change["share"] > share:
            yield f"{change['share']:.2%} of the words changed their meaning, more than {share:.2%}"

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


def _shortfalls(gate: Gate, result: Mapping[str, Any]) -> Iterator[str]:
    if result["score"] is None:
        yield "has no score, as too few of its words are known"
    elif gate.min_score is not None and result["score"] < gate.min_score:
        yield f"scores {result['score']:.3f}, below the floor of {gate.min_score:g}"
    if gate.min_coverage is not None and result["coverage"] < gate.min_coverage:
        yield f"has a coverage of {result['coverage']:.3f}, below {gate.min_coverage:g}"


def _falls(gate: Gate, benchmark: Benchmark, old: Model, new: Model) -> Iterator[str]:
    """Score both on the items that both cover, since rarer words are harder."""
    earlier, later = covered_items(old, benchmark), covered_items(new, benchmark)
    if earlier.mean() - later.mean() > gate.max_coverage_drop:
        yield (
            f"has a coverage of {later.mean():.3f}, down from {earlier.mean():.3f} by more than "
            f"{gate.max_coverage_drop:g}"
        )
    if (both := earlier & later).any():
        before, now = (score(model, benchmark.among(both), {})["score"] for model in (old, new))
        if before is not None and now is not None and before - now > (gate.max_drop or 0):
            yield (
                f"fell from {before:.3f} to {now:.3f} on the {both.sum():,} items that both cover, "
                f"by more than {gate.max_drop:g}"
            )
