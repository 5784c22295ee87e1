"""Copying a model's stages to another folder."""

from collections.abc import Sequence
from functools import partial

from distembed.model.model import Model
from distembed.runtime.engine import Engine
from distembed.store.chunks import copy_checked
from distembed.store.inventory import sync_stage
from distembed.store.location import Location
from distembed.store.manifest import INVENTORY
from distembed.store.metadata import METADATA


def copy_stages(engine: Engine, model: Model, root: Location) -> None:
    """A stage's own metadata goes last, so that half a copy never passes for a whole one."""
    for stage in model._stages.values():
        last = f"{stage.folder}/{METADATA}"
        listing = [f"{stage.folder}/{INVENTORY}/{n}" for n in (stage.location / INVENTORY).files()]
        names = [name for name in stage.inventory() if name != last] + listing
        engine.in_shares("copy", partial(_copy, model._root, root), names)
        _copy(model._root, root, [last])
        sync_stage(root, stage.folder)


def _copy(source: Location, target: Location, names: Sequence[str]) -> None:
    for name in names:
        copy_checked(source / name, target / name)
