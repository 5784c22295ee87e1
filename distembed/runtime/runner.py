"""Running a model's stages in order, with skipping, resuming, progress and measurements."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from distembed.config import Resources
from distembed.errors import InputError
from distembed.runtime.connection import open_engine
from distembed.runtime.engine import Engine
from distembed.runtime.first_run import compiling_ahead
from distembed.runtime.memory import MemoryNeed, require_disk
from distembed.runtime.progress import StageProgress, progress_bars
from distembed.runtime.stage import JobSize, Stage, StageCost, costs_of
from distembed.runtime.stage_context import StageContext, resumed
from distembed.runtime.verify import find_damage
from distembed.store import local_copies
from distembed.store.damage import damage
from distembed.store.inventory import discard, list_cached_objects, sync_stage, write_inventory
from distembed.store.layout import FORMAT_VERSION, INVENTORY, SCRATCH
from distembed.store.lease import Lease, hold_lease
from distembed.store.location import Location
from distembed.store.manifest import AnyStage, StoredStage, claim, fingerprint, publish
from distembed.store.metadata import write_group

logger = logging.getLogger(__name__)

# How many threads flush finished stages to the disk, while later stages compute.
_SYNCING_THREADS = 2


@dataclass(frozen=True)
class Runner:
    """Runs stages in the folder `root`, whose lock it holds. `open_runner` makes one."""

    root: Location
    engine: Engine
    resources: Resources
    bars: Any
    lease: Lease
    # The folders of the stages that this run has made or verified, which need no second check.
    _valid_folders: set[str] = field(default_factory=set)

    def run(
        self, stages: Iterable[Stage[Any]], size: JobSize | None = None, /, **given: AnyStage
    ) -> dict[str, AnyStage]:
        """Make each stage that is not stored yet, and return all of them by name.

        Parameters
        ----------
        stages
            In an order in which each comes after its inputs.
        size
            What is known of the job's size at the start.
        **given
            Further stored stages, by the names under which `stages` ask for them. One may also
            take the place of a stage that has its name and no inputs.
        """
        if size is None:
            size = JobSize(self.resources.partition_size)
        remaining = list(stages)
        available = dict(given)
        results = {}
        syncs = []
        with ThreadPoolExecutor(_SYNCING_THREADS) as sync_pool:
            while remaining:
                stage = remaining.pop(0)
                if not stage.inputs and stage.name in available:
                    stored = available[stage.name]
                else:
                    inputs = [available[name] for name in stage.inputs]
                    stored = self._stage(stage, inputs, size)
                syncs.append(sync_pool.submit(sync_stage, self.root, stored.folder))
                results[stage.name] = stored
                available[stage.name] = stored
                available[stage.role] = stored

                size = stage.finished(stored, size)
                if stage.foresees:
                    for name, cost in costs_of(remaining, size):
                        self._require_feasible(name, cost, self.root)
        for sync in syncs:
            sync.result()
        return results

    def publish(self, manifest: Mapping[str, Any], keep_previous: bool = True) -> None:
        """Write the manifest, unless another run has taken over the lock."""
        self.lease.confirm()
        publish(self.root, manifest, keep_previous)

    def require_valid(self, stage: AnyStage) -> None:
        """Read all of a stored stage, and raise if any object is missing or damaged."""
        damaged = find_damage(self.engine, self.root, stage.folder)
        if damaged:
            raise damage(self.root / damaged[0], "is missing or fails its checksum")
        self._valid_folders.add(stage.folder)

    def check_stages_again(self) -> None:
        """Stop trusting this run's stages, since they may rest on damage that has just shown."""
        self._valid_folders.clear()

    def clear_bars(self) -> None:
        """Remove the progress bars of the stages so far."""
        if self.bars:
            for bar in self.bars.task_ids:
                self.bars.remove_task(bar)

    def _stage(self, stage: Stage[Any], inputs: list[AnyStage], size: JobSize) -> AnyStage:
        """Reuse one stage's stored output, or else make it."""
        folder = stage.folder(inputs)
        progress = StageProgress(stage.name, self.bars)
        stored = self._find_reusable(stage, folder)
        reused = stored is not None
        if stored is None:
            stored = self._make(stage, inputs, stage.cost(size), folder, progress)
        self._valid_folders.add(folder)
        progress.finish(stored.record["summary"], reused=reused)
        return stored

    def _find_reusable(self, stage: Stage[Any], folder: str) -> AnyStage | None:
        """Return the stored stage if it is finished and valid. Delete what is damaged of it."""
        stored = StoredStage.find(self.root, folder)
        if stored is None:
            return None
        if stage.record.__required_keys__ - stored.record.keys():
            return None
        if folder in self._valid_folders:
            return stored
        damaged = find_damage(self.engine, self.root, folder)
        if not damaged:
            return stored

        logger.warning("%s is missing or damaged, so its stage is made again.", damaged[0])
        # Without its inventory, a stage that is half repaired cannot pass for a whole one.
        (stored.location / INVENTORY).remove()
        prefix = f"{folder}/"
        in_folder = [name.removeprefix(prefix) for name in damaged if name.startswith(prefix)]
        discard(stored.location, in_folder)
        return None

    def _require_feasible(self, name: str, cost: StageCost, place: Location) -> None:
        """Refuse a stage that cannot work at this size, or does not fit in memory or on disk."""
        if cost.problem:
            raise InputError(cost.problem)
        self.engine.budget.allow(name, cost.need)
        if cost.too_large:
            what, remedy = cost.too_large
            require_disk(place, cost.disk, what, remedy)

    def _make(
        self,
        stage: Stage[Any],
        inputs: list[AnyStage],
        cost: StageCost,
        folder: str,
        progress: StageProgress,
    ) -> AnyStage:
        """Run a stage's graph, keeping whatever an interrupted run has written."""
        self.lease.confirm()
        location = self.root / folder
        temporary = self.root / SCRATCH / folder
        with self.engine.measured() as used:
            self._require_feasible(stage.name, cost, location)
            ctx = StageContext(
                self.engine, progress, cost.need, location, temporary, self.resources.partition_size
            )
            with resumed(ctx):
                [record] = ctx.compute(stage.graph(ctx, *inputs))
                self.lease.confirm()
                self._mark_finished(folder, record, progress, used)
        return StoredStage.open(self.root, folder)

    def _mark_finished(
        self,
        folder: str,
        record: Mapping[str, Any],
        progress: StageProgress,
        used: Callable[[], dict[str, int]],
    ) -> None:
        """Write a stage's inventory and then its record, which makes it count as finished."""
        cached = self._list_cached_tokens(record.get("parts", ()))
        disk = write_inventory(self.root, folder, cached)
        attributes = {
            **record,
            "format": FORMAT_VERSION,
            "seconds": round(progress.seconds, 3),
            "tasks": progress.done,
            "usage": {**used(), "disk": disk},
        }
        write_group(self.root / folder, attributes)

    def _list_cached_tokens(self, partitions: Sequence[str]) -> dict[str, int]:
        """Return the size of each object that these partitions have in the token cache."""
        sizes: dict[str, int] = {}
        for listing in self.engine.map_batches(
            "list", partial(list_cached_objects, self.root), partitions
        ):
            sizes.update(listing)
        return sizes


@contextmanager
def open_runner(
    root: Location,
    resources: Resources,
    progress: bool,
    first: Stage[Any] | None = None,
    kind: str = "model",
) -> Iterator[Runner]:
    """Connect to the workers, and lock a folder of the `kind` that `claim` takes.

    If the `first` stage cannot fit in memory, it is refused before anything is written.
    """
    with open_engine(resources) as engine, progress_bars(progress) as bars:
        if first is not None:
            cost = first.cost(JobSize(resources.partition_size))
            engine.budget.allow(first.name, cost.need)
        claim(root, kind)
        with hold_lease(root) as lease, compiling_ahead(engine.budget, bars):
            engine.require_shared(lease.place)
            with _copies_of_writes(root, engine):
                yield Runner(root, engine, resources, bars, lease)


def _copies_of_writes(root: Location, engine: Engine) -> AbstractContextManager[None]:
    """Spare a run the downloads of its own output, if this process is its one writer."""
    if root.is_local or not engine.in_this_process:
        return nullcontext()
    return local_copies.keeping_copies(root)


@contextmanager
def open_job(
    name: str, folder: Location, facts: Any, need: MemoryNeed, resources: Resources, progress: bool
) -> Iterator[StageContext]:
    """Run graphs outside a model, as `embed` does, in a folder that is deleted at the end.

    An interrupted job leaves the folder. The next one resumes from it if it has the same `facts`,
    which are all that decides the output, as JSON can hold it.
    """
    scratch = folder / SCRATCH
    location = scratch / fingerprint(facts)
    with open_engine(resources) as engine, progress_bars(progress) as bars:
        job_progress = StageProgress(name, bars)
        ctx = StageContext(engine, job_progress, need, location, location, resources.partition_size)
        with hold_lease(folder) as lease, compiling_ahead(engine.budget, bars):
            for earlier_job in scratch.children():
                if earlier_job != location.name:
                    (scratch / earlier_job).remove()
            try:
                write_group(folder)
                engine.require_shared(lease.place)
                with resumed(ctx):
                    yield ctx
            finally:
                with suppress(OSError):
                    if not location.children():
                        folder.remove()
