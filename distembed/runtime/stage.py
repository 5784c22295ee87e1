"""Declaring a stage once, for building, planning and describing a model."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Generic, TypedDict, TypeVar

import numpy as np

from distembed.runtime.memory import MemoryNeed
from distembed.store.manifest import AnyStage, StoredStage, fingerprint


class StageRecord(TypedDict):
    """What a stage's graph ends in, which is stored beside its arrays. A stage adds its own keys.

    The summary is the line that a build shows when the stage is done.
    """

    summary: str


RecordT = TypeVar("RecordT", bound=StageRecord)


@dataclass(frozen=True)
class Stage(Generic[RecordT]):
    """One step in making a model, whose output is stored in a folder of its own.

    Attributes
    ----------
    name
        What the manifest, the progress bars and later stages call it.
    record
        The type of its record. A stored stage that lacks a required key is made again.
    inputs
        The names or roles of the earlier stages that it reads.
    settings
        All else that decides the output, as JSON can hold it.
    graph
        Takes a `StageContext` and then the stored inputs. Returns the delayed record, whose tasks
        write the output.
    cost
        Takes the job's size, and says what the stage will need.
    role
        A second name that several stages may share, such as "text". It means the last of them.
    revision
        Raised whenever a change of the code changes the output.
    finished
        Takes the stored stage, made or reused, and the job's size. Warns of anything that the user
        should know, and returns the size with what is now measured.
    foresees
        Whether the size is then known well enough to refuse later stages at once.
    """

    name: str
    record: type[RecordT]
    inputs: tuple[str, ...]
    settings: Any
    graph: Callable[..., Any]
    cost: Callable[[JobSize], StageCost] = lambda _: StageCost()
    role: str = ""
    revision: int = 1
    finished: Callable[[StoredStage[RecordT], JobSize], JobSize] = lambda _, size: size
    foresees: bool = False

    def folder(self, inputs: Iterable[AnyStage]) -> str:
        """Return the name of the output's folder, which changes whenever the output would."""
        input_folders = [stage.folder for stage in inputs]
        return f"{self.name}-{fingerprint(input_folders, self.settings, self.revision)}"


@dataclass(frozen=True)
class JobSize:
    """How large a job is: measured as its stages finish, and estimated for those to come.

    Attributes
    ----------
    partition_size
        The bytes of text that one task reads.
    tokens, chunks
        How many tokens the corpus has, and in how many chunks they are stored.
    chunk_tokens, chunk_spellings
        The most tokens, and the most distinct ones, in any one chunk.
    known
        How many words reach the minimum count.
    targets, contexts
        The counts of the words that get vectors and of the context words, in falling order.
    columns, nonzeros
        The columns and the non-zeros of the co-occurrence matrix.
    strips, strip_nonzeros
        How many strips of rows that matrix has, and the non-zeros of the fullest.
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
        """How many words get vectors."""
        return len(self.targets)


@dataclass(frozen=True)
class StageCost:
    """What a stage is expected to take.

    Attributes
    ----------
    need
        Its memory in each process.
    disk
        The bytes of its output.
    tasks
        About how many tasks it runs.
    scratch
        The most bytes that are on the disk besides, while it runs.
    too_large
        What it stores and how to store less, for the message that refuses a disk that is too small.
        Without this, the disk is not checked.
    problem
        Why the stage cannot work at this size, if it cannot.
    size
        The job's size as the stage will leave it, if that changes.
    """

    need: MemoryNeed = field(default_factory=MemoryNeed)
    disk: float = 0
    tasks: float = 1
    scratch: float = 0
    too_large: tuple[str, str] | None = None
    problem: str | None = None
    size: JobSize | None = None


def costs_of(stages: Iterable[Stage[Any]], size: JobSize) -> Iterator[tuple[str, StageCost]]:
    """Yield each stage's name and cost, at the size that the stages before it expect to leave."""
    for stage in stages:
        cost = stage.cost(size)
        yield stage.name, cost
        if cost.size is not None:
            size = cost.size
