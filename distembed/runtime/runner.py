"""The one runner that gives every stage its skipping, resuming, progress and measurements."""

import logging
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from distembed.config import Resources
from distembed.errors import InputError
from distembed.runtime.connection import open_engine
from distembed.runtime.engine import Engine
from distembed.runtime.memory import MemoryNeed, require_disk
from distembed.runtime.progress import StageProgress, progress_bars
from distembed.runtime.stage import JobSize, Stage, StageCost, costs_of
from distembed.runtime.stage_context import StageContext, resumed
from distembed.runtime.verify import find_damage
from distembed.store.chunks import damage
from distembed.store.inventory import discard, list_parts, sync_stage, write_inventory
from distembed.store.lease import Lease, hold_lease
from distembed.store.location import Location
from distembed.store.manifest import (
    FORMAT_VERSION,
    INVENTORY,
    SCRATCH,
    AnyStage,
    StoredStage,
    claim,
    fingerprint,
    publish,
)
from distembed.store.metadata import write_group

logger = logging.getLogger(__name__)
_SYNCING_THREADS = 2


@dataclass(frozen=True)
class Runner:
    """Runs the stages of models in one folder."""

    root: Location
    engine: Engine
    resources: Resources
    bars: Any
    lease: Lease
    _sound: set[str] = field(default_factory=set)

    def run(
        self, stages: Iterable[Stage[Any]], size: JobSize | None = None, /, **given: AnyStage
    ) -> dict[str, AnyStage]:
        """Return each stage by its name, on the disk, making it unless it is there, whole.

        `given` are further inputs, by the names under which the stages ask for them. A stage
        without inputs may be given too.
        """
        left, made, size = list(stages), {}, size or JobSize(self.resources.partition_size)
        with ThreadPoolExecutor(_SYNCING_THREADS) as disk:  # It works while later stages compute.
            syncs = []
            while left:
                stage = left.pop(0)
                inputs = [given[name] for name in stage.inputs]
                stored = (not inputs and given.get(stage.name)) or self._stage(stage, inputs, size)
                syncs.append(disk.submit(sync_stage, self.root, stored.folder))
                made[stage.name] = stored
                given |= {stage.name: stored, stage.role: stored}
                size = stage.finished(stored, size)
                for name, cost in costs_of(left if stage.foresees else (), size):
                    self._require_feasible(name, cost, self.root)
        for sync in syncs:
            sync.result()
        return made

    def publish(self, manifest: Mapping[str, Any]) -> None:
        self.lease.confirm()
        publish(self.root, manifest)

    def require_valid(self, stage: AnyStage) -> None:
        if damaged := find_damage(self.engine, self.root, stage.folder):
            raise damage(self.root / damaged[0], "is missing or fails its checksum")
        self._sound.add(stage.folder)

    def clear_bars(self) -> None:
        for bar in self.bars.task_ids if self.bars else ():
            self.bars.remove_task(bar)

    def _stage(self, stage: Stage[Any], inputs: list[AnyStage], size: JobSize) -> AnyStage:
        folder, progress = stage.folder(inputs), StageProgress(stage.name, self.bars)
        finished = self._reusable(stage, folder)
        stored = finished or self._make(stage, inputs, stage.cost(size), folder, progress)
        self._sound.add(folder)
        progress.finish(stored.record["summary"], reused=finished is not None)
        return stored

    def _reusable(self, stage: Stage[Any], folder: str) -> AnyStage | None:
        stored = StoredStage.find(self.root, folder)
        if stored is None or not stage.record.__required_keys__ <= stored.record.keys():
            return None
        if folder in self._sound or not (damaged := find_damage(self.engine, self.root, folder)):
            return stored
        logger.warning("%s is missing or damaged, so its stage is made again.", damaged[0])
        # Without its inventory, a stage that is half repaired cannot pass for a whole one.
        (stored.location / INVENTORY).remove()
        own = [name.partition("/")[2] for name in damaged if name.startswith(f"{folder}/")]
        discard(stored.location, own)
        return None

    def _require_feasible(self, name: str, cost: StageCost, place: Location) -> None:
        if cost.problem:
            raise InputError(cost.problem)
        self.engine.budget.allow(name, cost.need)
        if cost.too_large:
            require_disk(place, cost.disk, *cost.too_large)

    def _make(
        self,
        stage: Stage[Any],
        inputs: list[AnyStage],
        cost: StageCost,
        folder: str,
        progress: StageProgress,
    ) -> AnyStage:
        self.lease.confirm()
        place = self.root / folder
        with self.engine.measured() as used:
            self._require_feasible(stage.name, cost, place)
            temporary, partition_size = self.root / SCRATCH / folder, self.resources.partition_size
            ctx = StageContext(self.engine, progress, cost.need, place, temporary, partition_size)
            with resumed(ctx):
                [record] = ctx.compute(stage.graph(ctx, *inputs))
                self.lease.confirm()
                parts = record.get("parts", ())
                listings = self.engine.in_shares("list", partial(list_parts, self.root), parts)
                cached = {name: size for each in listings for name, size in each.items()}
                disk = write_inventory(self.root, folder, cached)
                record |= {
                    "format": FORMAT_VERSION,
                    "seconds": round(progress.seconds, 3),
                    "tasks": progress.done,
                }
                write_group(place, record | {"usage": used() | {"disk": disk}})
        return StoredStage.open(self.root, folder)


@contextmanager
def open_runner(
    root: Location,
    resources: Resources,
    progress: bool,
    first: Stage[Any] | None = None,
    collection: bool = False,
) -> Iterator[Runner]:
    """Check that the `first` stage fits in memory, and then take the model's folder."""
    with open_engine(resources) as engine, progress_bars(progress) as bars:
        if first:
            engine.budget.allow(first.name, first.cost(JobSize(resources.partition_size)).need)
        claim(root, collection)
        with hold_lease(root) as lease:
            engine.require_shared(lease.place)
            yield Runner(root, engine, resources, bars, lease)


@contextmanager
def open_job(
    name: str, folder: Location, facts: Any, need: MemoryNeed, resources: Resources, progress: bool
) -> Iterator[StageContext]:
    """Run graphs outside a model, in a folder that goes at the end.

    An interrupted job leaves the folder, and the next with the same `facts` resumes from it.
    """
    own = folder / SCRATCH / fingerprint(facts)
    with open_engine(resources) as engine, progress_bars(progress) as bars:
        ctx = StageContext(
            engine, StageProgress(name, bars), need, own, own, resources.partition_size
        )
        with hold_lease(folder) as lease:
            for stale in set(own.parent.children()) - {own.name}:
                (own.parent / stale).remove()
            try:
                write_group(folder)
                engine.require_shared(lease.place)
                with resumed(ctx):
                    yield ctx
            finally:
                with suppress(OSError):
                    if not own.children():
                        folder.remove()
