"""Dropping a model's intermediate stages, to keep only what serving needs."""

import errno
from collections.abc import Mapping
from typing import Any

from distembed.errors import InputError
from distembed.model.model import Model, as_model, load
from distembed.store.chunks import copy_checked
from distembed.store.inventory import sync_stage, write_inventory
from distembed.store.lease import hold_lease, require_unlocked
from distembed.store.location import Location, PathLike
from distembed.store.manifest import (
    SCRATCH,
    TOKEN_CACHE,
    AnyStage,
    claim,
    fingerprint,
    publish,
    read_manifest,
    unreleased,
)
from distembed.store.metadata import METADATA, write_group
from distembed.tokens.phrase_lists import PHRASE_STAGES

_WHOLE = ("vocabulary", "vectors", "pooling")
_IN_PART = {
    **dict.fromkeys(PHRASE_STAGES, ("firsts", "seconds", "scores")),
    "eigenpairs": ("eigenvalues", "residuals"),
    "subwords": ("ngrams", "coefficients"),
    "guidance": ("antonyms", "synonyms"),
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
    try:
        _publish_slim(model, root)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT) or root != model._root:
            raise
        _make_room(model)
        _publish_slim(model, root)
    return load(root.url, storage_options=root.storage_options, tokeniser=model._tokeniser_function)


def copy_slim(model: Model, root: Location) -> dict[str, Any]:
    """Write the stages of a slim model that are not at `root` yet, and return its manifest."""
    folders, dropped = {}, dict(model._manifest.get("dropped", {}))
    for name, stage in model._stages.items():
        if name in _WHOLE or stage.record.get("slim"):
            folders[name] = stage.folder if root == model._root else _copy(stage, root, None)
        elif name in _IN_PART:
            folders[name] = _copy(stage, root, _IN_PART[name])
        else:
            dropped[name] = stage.brief()
    return unreleased(model._manifest) | {"stages": folders, "dropped": dropped}


def _publish_slim(model: Model, root: Location) -> None:
    with hold_lease(root) as lease:
        if in_place := root == model._root:
            _require_current(model)
        manifest = copy_slim(model, root)
        lease.confirm()
        publish(root, manifest, keep_previous=not in_place)


def _require_current(model: Model) -> None:
    if (read_manifest(model._root) or {}).get("stages") != model._manifest["stages"]:
        raise InputError(f"{model._root} was rebuilt since it was opened. Slim the new model.")


def _make_room(model: Model) -> None:
    """A full disk has no room even for the lease, so delete first what no query reads."""
    require_unlocked(model._root)
    _require_current(model)
    for name in (TOKEN_CACHE, SCRATCH):
        (model._root / name).remove()
    for name in model._stages.keys() - {*_WHOLE, *_IN_PART}:
        for part in set((place := model._stages[name].location).children()) - {METADATA}:
            (place / part).remove()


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
        copy_checked(stage.root / name, root / folder / path)
    record["usage"] = record["usage"] | {"disk": write_inventory(root, folder)}
    write_group(root / folder, record)
    sync_stage(root, folder)
    return folder
