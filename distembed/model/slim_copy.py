"""Dropping a model's intermediate stages, to keep only what serving needs."""

from collections.abc import Mapping
from typing import Any

from distembed.errors import InputError
from distembed.model.model import Model, as_model, load
from distembed.store.arrays import METADATA, write_group
from distembed.store.chunks import read_checked, write_checked
from distembed.store.inventory import write_inventory
from distembed.store.lease import hold_lease
from distembed.store.location import Location, PathLike
from distembed.store.manifest import AnyStage, claim, fingerprint, publish, read_manifest

_WHOLE = ("vocabulary", "vectors", "pooling")
_IN_PART = {
    "phrases": ("firsts", "seconds", "scores"),
    "eigenpairs": ("eigenvalues", "residuals"),
    "subwords": ("ngrams", "coefficients"),
}


def slim(
    model: Model | PathLike,
    output: PathLike | None = None,
    *,
    storage_options: Mapping[str, Any] | None = None,
) -> Model:
    """Keep what lookups and pooling need, and drop the tokens, the counts and the matrices.

    Parameters
    ----------
    model
        A model, or its path.
    output
        Where to write the slim model. By default the model's own folder is slimmed.
    """
    model = as_model(model, storage_options)
    root = model._root if output is None else Location.of(output, storage_options)
    claim(root)
    with hold_lease(root) as lease:
        in_place = root == model._root
        if in_place and (read_manifest(root) or {}).get("stages") != model._manifest["stages"]:
            raise InputError(f"{root} was rebuilt since it was opened. Slim the new model.")
        folders, dropped = {}, dict(model._manifest.get("dropped", {}))
        for name, stage in model._stages.items():
            if name in _WHOLE or stage.record.get("slim"):
                folders[name] = stage.folder if in_place else _copy(stage, root, None)
            elif name in _IN_PART:
                folders[name] = _copy(stage, root, _IN_PART[name])
            else:
                dropped[name] = stage.brief()
        own = {k: v for k, v in model._manifest.items() if k not in ("collection", "release")}
        lease.confirm()
        publish(root, own | {"stages": folders, "dropped": dropped}, keep_previous=not in_place)
    return load(root.url, storage_options=root.storage_options)


def _copy(stage: AnyStage, root: Location, arrays: tuple[str, ...] | None) -> str:
    """Copy a stage, or some of its arrays into a stage of their own; return the folder."""
    folder, record = stage.folder, dict(stage.record)
    if arrays:
        folder = f"{stage.name}-{fingerprint(stage.folder, 'slim')}"
        record = {key: value for key, value in record.items() if key != "chunks"} | {"slim": True}
    for name in stage.inventory():
        path = name.partition("/")[2]
        if path == METADATA or (arrays and path.partition("/")[0] not in arrays):
            continue
        if path.endswith(METADATA):
            (root / folder / path).write((stage.root / name).read())
        else:
            write_checked(root / folder / path, read_checked(stage.root / name))
    record["usage"] = record["usage"] | {"disk": write_inventory(root, folder)}
    write_group(root / folder, record)
    return folder
