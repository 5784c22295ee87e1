"""Finding a model's missing and damaged objects, on all workers."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from distembed.config import Workers, refuse_unknown
from distembed.runtime.connection import open_engine
from distembed.runtime.engine import Engine
from distembed.store.inventory import damaged_among, read_inventory
from distembed.store.location import Location, PathLike
from distembed.store.manifest import INVENTORY, finished_manifest


def verify(
    model: PathLike, *, storage_options: Mapping[str, Any] | None = None, **options: Any
) -> list[str]:
    """Read every object of a model, and return those that are missing or damaged.

    Nothing is changed. Running the model's build again repairs it.

    Parameters
    ----------
    model
        The model's folder or URL.
    **options
        `workers` or `scheduler`, as for `build`.

    Returns
    -------
    list of str
        Paths within the model; empty if it is whole.
    """
    refuse_unknown(options, Workers.names())
    root, manifest = finished_manifest(Location.of(model, storage_options))
    folders = manifest["stages"].values()
    with open_engine(Workers.pick(options)) as engine:
        engine.require_visible([root / "zarr.json"])
        return [name for folder in folders for name in find_damage(engine, root, folder)]


def find_damage(engine: Engine, root: Location, folder: str) -> list[str]:
    if (names := read_inventory(root, folder)) is None:
        return [f"{folder}/{INVENTORY}"]
    found = engine.in_shares("verify", partial(damaged_among, root), names)
    return sorted(name for share in found for name in share)
