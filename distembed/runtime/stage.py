"""Declaring a stage once, for building, planning and describing a model."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Generic, TypedDict, TypeVar

import numpy as np

from distembed.runtime.memory import MemoryNeed
from distembed.store.manifest import AnyStage, StoredStage, fingerprint


class StageRecord(TypedDict):
    """What every stage's graph ends in. A stage adds its own keys."""

    summary: str


Own = TypeVar("Own", bound=StageRecord)


@dataclass(frozen=True)
class JobSize:
    """How large a job is: measured as its stages finish, and estimated for those to come.

    Attributes
    ----------
    chunks, chunk_tokens, chunk_spellings
        How many chunks the tokens are in, and the most that one holds.
    known
        The words that reach the minimum count.
    targets, contexts
        Their counts, falling.
    strips, strip_nonzeros
        The strips of rows of the counts, and the non-zeros of the fullest.
    """

    partition_size: int
    tokens: int = 0
    chunks: int = 0
    chunk_tokens: int = 0
    chunk_spellings: int = 0
    known: int = 0
    targets: np.ndarray = field(default_factory=lambda: np.empty(0))
    contexts: np.ndarray = field(default_factory=lambda: np.empty(0))
    columns: int = 0
    nonzeros: int = 0
    strips: int = 0
    strip_nonzeros: int = 0

    @property
    def words(self) -> int:
        return len(self.targets)


@dataclass(frozen=True)
class StageCost:
    """What a stage is expected to take.

    Attributes
    ----------
    disk, scratch
        The bytes that stay, and the most that pass through the disk besides.
    too_large
        What is stored and how to store less, if the stage is refused when the disk is too small.
    problem
        Why the stage cannot work at this size.
    size
        The size as the stage will leave it, if that changes.
    """

    need: MemoryNeed = field(default_factory=MemoryNeed)
    disk: float = 0
    tasks: float = 1
    scratch: float = 0
    too_large: tuple[str, str] | None = None
    problem: str | None = None
    size: JobSize | None = None


@dataclass(frozen=True)
class Stage(Generic[Own]):
    """One stage of a model.

    Attributes
    ----------
    inputs
        The names or roles of earlier stages. `graph` gets them after its `StageContext`.
    settings
        All else that decides the output, as JSON holds it.
    graph
        Returns the delayed record, whose tasks write the output.
    role
        What later stages may call it, such as "text". The last stage with a role has it.
    revision
        Raised whenever a change of the code changes the output.
    finished
        Takes the stored stage, made or reused: warns of what it must, and measures the size.
    foresees
        Whether the size is then known well enough to refuse later stages at once.
    """

    name: str
    record: type[Own]
    inputs: tuple[str, ...]
    settings: Any
    graph: Callable[..., Any]
    cost: Callable[[JobSize], StageCost] = lambda _: StageCost()
    role: str = ""
    revision: int = 1
    finished: Callable[[StoredStage[Own], JobSize], JobSize] = lambda _, size: size
    foresees: bool = False

    def folder(self, inputs: Iterable[AnyStage]) -> str:
        digest = fingerprint([each.folder for each in inputs], self.settings, self.revision)
        return f"{self.name}-{digest}"


def costs_of(stages: Iterable[Stage[Any]], size: JobSize) -> Iterator[tuple[str, StageCost]]:
    for stage in stages:
        yield stage.name, (cost := stage.cost(size))
        size = cost.size or size
