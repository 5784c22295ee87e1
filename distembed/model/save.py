"""Copying a whole model to another folder."""

import os
from collections.abc import Iterable, Sequence
from functools import partial

from distembed.config import Resources
from distembed.model.internals import ModelInternals
from distembed.runtime.engine import Engine
from distembed.runtime.runner import open_runner
from distembed.store.damage import copy_checked
from distembed.store.inventory import sync_stage
from distembed.store.layout import INVENTORY, METADATA
from distembed.store.local_files import link
from distembed.store.location import Location
from distembed.store.manifest import AnyStage, is_index


def save_copy(model: ModelInternals, root: Location) -> None:
    """Copy a model's stages to `root`, and then publish them there."""
    # `tempfile` leaves an empty file under the name that it returns.
    if root.is_local_file and os.path.getsize(root.url) == 0:
        os.remove(root.url)
    kind = "index" if is_index(model.manifest) else "model"
    with open_runner(root, Resources(workers=2), progress=False, kind=kind) as runner:
        copy_stages(runner.engine, model.all_stages(), root)
        runner.publish(model.manifest_of_copy(), keep_previous=kind == "model")


def copy_stages(
    engine: Engine, stages: Iterable[AnyStage], root: Location, share: bool = False
) -> None:
    """Copy stages to `root`, checking each object on the way.

    With `share`, objects on one disk get a hard link instead. None is ever changed in place.
    """
    for stage in stages:
        metadata = f"{stage.folder}/{METADATA}"
        names = [name for name in stage.inventory() if name != metadata]
        # The inventory does not list itself.
        for name in (stage.location / INVENTORY).files():
            names.append(f"{stage.folder}/{INVENTORY}/{name}")
        copy = partial(_copy_objects, stage.root, root, share)
        engine.map_batches("copy", copy, names)
        # The stage's metadata goes last, so that half a copy never passes for a whole one.
        copy([metadata])
        sync_stage(root, stage.folder)


def _copy_objects(source: Location, target: Location, share: bool, names: Sequence[str]) -> None:
    may_link = share and source.is_local and target.is_local
    for name in names:
        is_linked = may_link and link((source / name).url, (target / name).url)
        if not is_linked:
            copy_checked(source / name, target / name)
