"""Finding a model's missing and damaged objects, on all workers."""

from collections.abc import Iterable, Mapping
from functools import cache, partial
from itertools import chain
from typing import Any

from distembed.config import Workers, refuse_unknown
from distembed.runtime.connection import open_engine
from distembed.runtime.engine import Engine
from distembed.store.chunks import file_checksum
from distembed.store.inventory import damaged_among, read_inventory
from distembed.store.location import Location, PathLike
from distembed.store.manifest import (
    INVENTORY,
    RELEASES,
    damaged_manifests,
    finished_manifest,
    valid_manifest,
)


def verify(
    model: PathLike, *, storage_options: Mapping[str, Any] | None = None, **options: Any
) -> list[str]:
    """Read every object of a model, and return those that are missing or damaged.

    For a collection, that is every release that it keeps, and their exports. Nothing is changed.
    Running the build or the rebuild again repairs it.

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
    place = Location.of(model, storage_options)
    root, manifest = finished_manifest(place)
    with open_engine(Workers.pick(options)) as engine:
        engine.require_shared(root)
        damaged = damaged_manifests(root) if place == root else []
        if "release" not in manifest:
            found = (find_damage(engine, root, folder) for folder in manifest["stages"].values())
        else:
            releases = manifest.get("collection", {}).get("releases", [manifest["release"]])
            found = (own for own in release_damage(engine, root, releases).values())
        return list(dict.fromkeys(chain(damaged, *found)))


def release_damage(
    engine: Engine, root: Location, releases: Iterable[Mapping[str, Any]]
) -> dict[int, list[str]]:
    """Return the objects of each damaged release. A stage that several share is read once."""
    of_stage, found = cache(partial(find_damage, engine, root)), {}
    for release in releases:
        folder, sums = f"{RELEASES}/{release['number']}", release.get("checksums")
        manifest = valid_manifest(root / folder) or {}
        damaged = [name for own in manifest.get("stages", {}).values() for name in of_stage(own)]
        if sums is None:  # The first releases recorded none.
            damaged += [name for name in release["exports"] if not (root / name).exists()]
        else:
            damaged += [name for name in sums if file_checksum(root / name) != sums[name]]
        if damaged := damaged + [f"{folder}/{name}" for name in damaged_manifests(root / folder)]:
            found[release["number"]] = damaged
    return found


def find_damage(engine: Engine, root: Location, folder: str) -> list[str]:
    if (names := read_inventory(root, folder)) is None:
        return [f"{folder}/{INVENTORY}"]
    found = engine.in_shares("verify", partial(damaged_among, root), names)
    return sorted({name for share in found for name in share})
