"""The checks that a release must pass before it is published.

Each check yields its reasons to refuse the release, as clauses for a message.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np

from distembed.analysis.benchmarks.files import Benchmark, read_benchmark
from distembed.analysis.evaluate import covered_items, score
from distembed.model.model import Model
from distembed.releases.configuration import Gate, Policy
from distembed.releases.list_releases import ReleaseChange
from distembed.store.location import Location
from distembed.store.manifest import fingerprint


class Verdict(NamedTuple):
    """The reasons to refuse a model, and its score on each gate's file."""

    refusals: list[str]
    scores: dict[str, float | None]


@dataclass(frozen=True)
class Gates:
    """A configuration's gates, with their files read before any work is done."""

    policy: Policy
    benchmarks: Sequence[tuple[Gate, Benchmark]]

    @classmethod
    def read(
        cls, policy: Policy, gates: Sequence[Gate], storage_options: Mapping[str, Any] | None
    ) -> Gates:
        benchmarks = []
        for gate in gates:
            file = Location.of(gate.file, storage_options)
            benchmarks.append((gate, read_benchmark(file, gate.encoding)))
        return cls(policy, benchmarks)

    def judge(self, old: Model | None, new: Model, change: ReleaseChange | None) -> Verdict:
        """Check the new model. `old` is the current release, and `change` compares the two."""
        refusals = list(_check_convergence(self.policy, new))
        if old is not None:
            refusals.extend(_check_size(self.policy, old, new))
            refusals.extend(_check_change(self.policy, change))

        scores: dict[str, float | None] = {}
        for name, (gate, benchmark) in zip(self._file_names(), self.benchmarks, strict=True):
            result = score(new, benchmark, {})
            scores[name] = result["score"]
            reasons = list(_check_floors(gate, result))
            if old is not None and result["score"] is not None:
                reasons.extend(_check_drops(gate, benchmark, old, new))
            refusals.extend(f"{name} {reason}" for reason in reasons)
        return Verdict(refusals, scores)

    def fingerprint(self) -> str:
        """Digest all that decides a verdict. A refused release is judged anew when this changes."""
        policy = {name: value for name, value in asdict(self.policy).items() if value is not None}
        policy["keep"] = None  # It has no say in a verdict.
        files = []
        for gate, benchmark in self.benchmarks:
            content = [np.asarray(column).tolist() for column in vars(benchmark).values()]
            files.append((asdict(gate), content))
        return fingerprint(policy, files)

    def _file_names(self) -> list[str]:
        """Return each gate's file name, or the whole paths if two files share a name."""
        paths = [str(Location.of(gate.file)) for gate, _ in self.benchmarks]
        names = [os.path.basename(path) for path in paths]
        return names if len(set(names)) == len(set(paths)) else paths


def _check_convergence(policy: Policy, new: Model) -> Iterator[str]:
    solver = new.info()["solver"]
    if policy.require_convergence and not solver.get("converged", True):
        yield f"the solver did not converge: its residual is {solver['residual']:.1e}"


def _check_size(policy: Policy, old: Model, new: Model) -> Iterator[str]:
    """A corpus that shrinks much is more often a failed download than an intention."""
    sizes = [
        ("corpus", "tokens", old.info()["tokens"], new.info()["tokens"], policy.max_corpus_shrink),
        ("vocabulary", "words", len(old), len(new), policy.max_vocabulary_shrink),
    ]
    for name, unit, before, now, max_shrink in sizes:
        if now < before * (1 - max_shrink):
            yield (
                f"the {name} shrank from {before:,} to {now:,} {unit}, "
                f"by more than {max_shrink:.0%}"
            )


def _check_change(policy: Policy, change: ReleaseChange | None) -> Iterator[str]:
    if policy.max_drift is None and policy.max_changed is None:
        return
    if change is None:
        yield "too few words are shared with the current release to measure the drift"
        return
    if not change.get("conclusive", True):
        yield "the text is too little to tell whether words changed their meaning"
        return
    if policy.max_drift is not None and change["drift"] > policy.max_drift:
        yield f"the drift is {change['drift']:.3f}, above {policy.max_drift:g}"
    if policy.max_changed is not None and change["share"] > policy.max_changed:
        yield (
            f"{change['share']:.2%} of the words changed their meaning, "
            f"more than {policy.max_changed:.2%}"
        )


def _check_floors(gate: Gate, result: Mapping[str, Any]) -> Iterator[str]:
    if result["score"] is None:
        yield "has no score, as too few of its words are known"
    elif gate.min_score is not None and result["score"] < gate.min_score:
        yield f"scores {result['score']:.3f}, below the floor of {gate.min_score:g}"
    if gate.min_coverage is not None and result["coverage"] < gate.min_coverage:
        yield f"has a coverage of {result['coverage']:.3f}, below {gate.min_coverage:g}"


def _check_drops(gate: Gate, benchmark: Benchmark, old: Model, new: Model) -> Iterator[str]:
    """Compare the new model's coverage and score with the current release's."""
    if gate.max_drop is None:
        return
    old_covers = covered_items(old, benchmark)
    new_covers = covered_items(new, benchmark)
    if old_covers.mean() - new_covers.mean() > gate.max_coverage_drop:
        yield (
            f"has a coverage of {new_covers.mean():.3f}, down from {old_covers.mean():.3f} "
            f"by more than {gate.max_coverage_drop:g}"
        )

    # Rarer words are harder, so a model that covers more items would seem worse on all of them.
    both_cover = old_covers & new_covers
    if not both_cover.any():
        return
    shared_items = benchmark.among(both_cover)
    before = score(old, shared_items, {})["score"]
    now = score(new, shared_items, {})["score"]
    if before is not None and now is not None and before - now > gate.max_drop:
        yield (
            f"fell from {before:.3f} to {now:.3f} on the {both_cover.sum():,} items that both "
            f"cover, by more than {gate.max_drop:g}"
        )
