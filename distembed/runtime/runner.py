"""The one runner that gives every stage its skipping, resuming, progress and measurements."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from distembed.config import Resources
from distembed.errors import InputError, WorkerError
from distembed.runtime.budget import Need
from distembed.runtime.connecting import open_executor
from distembed.runtime.damage import find_damage
from distembed.runtime.executor import Executor, in_shares
from distembed.runtime.progress import StageProgress, progress_bars
from distembed.runtime.work import Work, open_work
from distembed.store.arrays import METADATA, write_group
from distembed.store.chunks import damage
from distembed.store.inventory import list_parts, write_inventory
from distembed.store.lease import Lease, hold_lease
from distembed.store.location import Location
from distembed.store.manifest import INVENTORY, SCRATCH, Stage, claim, fingerprint, publish
from distembed.store.memory import Memory
from distembed.store.scratch import Scratch

logger = logging.getLogger(__name__)
Record = dict[str, Any]
_LITTLE = Need()


@dataclass(frozen=True)
class Runner:
    """Runs the stages of models in one folder."""

    root: Location
    executor: Executor
    resources: Resources
    bars: Any
    lease: Lease
    _sound: set[str] = field(default_factory=set)

    def stage(
        self,
        name: str,
        inputs: Sequence[Stage],
        settings: Any,
        make: Callable[[Work], Record],
        need: Need = _LITTLE,
    ) -> Stage:
        """Return the stage with these inputs and settings, making it unless it is there, whole.

        `make` writes the output and returns the record, which includes a short "summary".
        """
        folder = f"{name}-{fingerprint([stage.folder for stage in inputs], settings)}"
        progress = StageProgress(name, self.bars)
        finished = self._reusable(folder)
        stage = finished or self._make(folder, make, need, progress)
        self._sound.add(folder)
        progress.finish(stage.record["summary"], reused=finished is not None)
        return stage

    def publish(self, manifest: Mapping[str, Any]) -> None:
        self.lease.confirm()
        publish(self.root, manifest)

    def require_sound(self, stage: Stage) -> None:
        if damaged := find_damage(self.executor, self.root, stage.folder):
            raise damage(self.root / damaged[0], "is missing or fails its checksum")
        self._sound.add(stage.folder)

    def clear_bars(self) -> None:
        for bar in self.bars.task_ids if self.bars else ():
            self.bars.remove_task(bar)

    def _reusable(self, folder: str) -> Stage | None:
        stage = Stage.find(self.root, folder)
        if stage is None or folder in self._sound:
            return stage
        if not (damaged := find_damage(self.executor, self.root, folder)):
            return stage
        logger.warning("%s is missing or damaged, so its stage is made again.", damaged[0])
        # Without its inventory, a stage that is half repaired cannot pass for a whole one.
        (self.root / folder / INVENTORY).remove()
        for name in damaged:
            if name.startswith(f"{folder}/"):
                (self.root / name).remove()
        return None

    def _make(
        self, folder: str, make: Callable[[Work], Record], need: Need, progress: StageProgress
    ) -> Stage:
        self.lease.confirm()
        place, size = self.root / folder, self.resources.partition_size
        scratch = Scratch(self.root / SCRATCH / folder, self.executor.memory)
        with open_work(place, scratch, self.executor, progress, need, size) as work:
            record = make(work)
            self.lease.confirm()
            listings = in_shares(
                self.executor, partial(list_parts, self.root), record.get("parts", ())
            )
            stored = write_inventory(
                self.root, folder, {n: s for each in listings for n, s in each.items()}
            )
            record |= {"seconds": round(progress.seconds, 3), "tasks": progress.done}
            write_group(place, record | {"usage": self.executor.usage() | {"disk": stored}})
        return Stage.open(self.root, folder)


@contextmanager
def open_runner(
    root: Location,
    resources: Resources,
    progress: bool,
    needs: Mapping[str, Need] | None = None,
    collection: bool = False,
) -> Iterator[Runner]:
    """Check that the stages' `needs` can be met, and then take the model's folder."""
    with open_executor(resources) as executor, progress_bars(progress) as bars:
        for name, need in (needs or {}).items():
            executor.budget.allow(name, need)
        claim(root, collection)
        with hold_lease(root) as lease:
            executor.require_visible([root / METADATA])
            yield Runner(root, executor, resources, bars, lease)


@contextmanager
def open_job(
    name: str, folder: Location, facts: Any, need: Need, resources: Resources, progress: bool
) -> Iterator[Work]:
    """Run tasks outside a model, in a folder that goes at the end.

    An interrupted job leaves the folder, and the next with the same `facts` resumes from it.
    """
    key, size = fingerprint(facts), resources.partition_size
    with open_executor(resources) as executor, progress_bars(progress) as bars:
        executor.budget.allow(name, need)
        with hold_lease(folder):
            for stale in set((folder / SCRATCH).children()) - {key}:
                (folder / SCRATCH / stale).remove()
            scratch, bar = Scratch(folder / SCRATCH / key, Memory()), StageProgress(name, bars)
            try:
                write_group(folder)
                executor.require_visible([folder / METADATA])
                with open_work(folder, scratch, executor, bar, need, size) as work:
                    yield work
            except WorkerError:
                raise
            except InputError:
                folder.remove()
                raise
            folder.remove()
