"""Finding the missing and damaged objects of a model, with the reading spread over the workers."""

from collections.abc import Iterable, Mapping
from functools import cache, partial
from itertools import chain
from typing import Any, Unpack

from distembed.config import Workers, refuse_unknown
from distembed.config.keywords import WorkerKeywords
from distembed.runtime.connection import open_engine
from distembed.runtime.engine import Engine
from distembed.store import local_copies
from distembed.store.damage import file_checksum
from distembed.store.inventory import damaged_among, read_inventory
from distembed.store.layout import INVENTORY, RELEASES
from distembed.store.location import Location, PathLike
from distembed.store.manifest import (
    damaged_manifests,
    finished_manifest,
    folders_of,
    valid_manifest,
)


def verify(
    model: PathLike,
    *,
    storage_options: Mapping[str, Any] | None = None,
    **options: Unpack[WorkerKeywords],
) -> list[str]:
    """Read every object of a model, and return those that are missing or damaged.

    For a collection, this reads every release that it keeps, and their exports. Nothing is
    changed. Running the build or the rebuild again repairs the damage.

    Parameters
    ----------
    model
        The model's folder or URL.
    storage_options
        Credentials and other settings for the file system of a URL.
    **options
        `workers`, `memory` or `scheduler`, as for `build`.

    Returns
    -------
    list of str
        Paths within the model. The list is empty if the model is whole.

    Examples
    --------
    >>> distembed.verify("mine.zarr")
    []
    >>> from pathlib import Path
    >>> next(Path("mine.zarr").glob("vocabulary-*/words/c*")).unlink()
    >>> distembed.verify("mine.zarr")
    ['vocabulary-.../words/c...']
    """
    refuse_unknown(options, Workers.names())
    place = Location.of(model, storage_options)
    root, manifest = finished_manifest(place)
    damaged = []
    with open_engine(Workers.pick(options)) as engine:
        engine.require_shared(root)
        if place == root:  # Otherwise the path names one release within a collection.
            damaged += damaged_manifests(root)
        if "release" in manifest:
            for names in release_damage(engine, root, _releases_of(manifest)).values():
                damaged += names
        else:
            for folder in folders_of(manifest):
                damaged += find_damage(engine, root, folder)
    # Stages and releases share objects, and each is named only once.
    return list(dict.fromkeys(damaged))


def _releases_of(manifest: Mapping[str, Any]) -> Any:
    """Return all the releases that a collection keeps, or the one that a release describes."""
    collection = manifest.get("collection", {})
    return collection.get("releases", [manifest["release"]])


def find_damage(engine: Engine, root: Location, folder: str) -> list[str]:
    """Return the missing and damaged objects of the stage in `folder`, as paths within `root`."""
    # It is the store's objects that are in question, and not this run's copies of them.
    local_copies.forget_all(root / folder)
    names = read_inventory(root, folder)
    if names is None:
        return [f"{folder}/{INVENTORY}"]
    for name in names:  # Cached tokens lie outside the stage's folder.
        local_copies.forget(root / name)
    damaged = engine.map_batches("verify", partial(damaged_among, root), names)
    return sorted(set(chain.from_iterable(damaged)))


def release_damage(
    engine: Engine, root: Location, releases: Iterable[Mapping[str, Any]]
) -> dict[int, list[str]]:
    """Return the missing and damaged objects of each release that has any, by its number."""
    # A stage that several releases share is read once.
    stage_damage = cache(partial(find_damage, engine, root))
    damage_by_release = {}
    for release in releases:
        folder = f"{RELEASES}/{release['number']}"
        manifest = valid_manifest(root / folder) or {}
        damaged = []
        for stage_folder in folders_of(manifest):
            damaged += stage_damage(stage_folder)
        for name, checksum in release["checksums"].items():
            if not _is_valid_file(root / name, checksum):
                damaged.append(name)
        for name in damaged_manifests(root / folder):
            damaged.append(f"{folder}/{name}")
        if damaged:
            damage_by_release[release["number"]] = damaged
    return damage_by_release


def _is_valid_file(file: Location, checksum: Any) -> bool:
    """A file without a recorded checksum only has to exist."""
    if checksum is None:
        return file.exists()
    return bool(file_checksum(file) == checksum)
