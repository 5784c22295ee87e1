"""Copying a model's stages to another folder."""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from distembed.config import Resources
from distembed.runtime.engine import Engine
from distembed.runtime.runner import open_runner
from distembed.store.chunks import copy_checked
from distembed.store.inventory import sync_stage
from distembed.store.location import Location
from distembed.store.manifest import INVENTORY, AnyStage
from distembed.store.metadata import METADATA


def copy_stages(engine: Engine, stages: Iterable[AnyStage], root: Location) -> None:
    """A stage's own metadata goes last, so that half a copy never passes for a whole one."""
    for stage in stages:
        last = f"{stage.folder}/{METADATA}"
        listing = [f"{stage.folder}/{INVENTORY}/{n}" for n in (stage.location / INVENTORY).files()]
        names = [name for name in stage.inventory() if name != last] + listing
        engine.in_shares("copy", partial(_copy, stage.root, root), names)
        _copy(stage.root, root, [last])
        sync_stage(root, stage.folder)


def _copy(source: Location, target: Location, names: Sequence[str]) -> None:
    for name in names:
        copy_checked(source / name, target / name)


def save_stages(stages: Iterable[AnyStage], manifest: Mapping[str, Any], root: Location) -> None:
    if root.is_local_file and not os.path.getsize(root.url):  # As `tempfile` leaves it.
        os.remove(root.url)
    with open_runner(root, Resources(workers=2), progress=False) as runner:
        copy_stages(runner.engine, stages, root)
        runner.publish(manifest)
