"""Dropping a model's intermediate stages, to keep only what serving needs."""

import errno
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from distembed.corpus.tokens.tokeniser import PHRASE_STAGES
from distembed.errors import InputError
from distembed.model.load import as_model, load
from distembed.model.model import Model
from distembed.store.arrays import write_array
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

_WHOLE = ("vectors", "pooling")
_REWRITTEN = ("vocabulary", *PHRASE_STAGES)
_TEXT = ("corpus", "unique", "contexts")
_PHRASE_ARRAYS = ("firsts", "seconds", "scores")
_IN_PART = {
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
    root = model.internal.root if output is None else Location.of(output, storage_options)
    claim(root)
    try:
        _publish_slim(model, root)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT) or root != model.internal.root:
            raise
        _make_room(model)
        _publish_slim(model, root)
    return load(
        root.url, storage_options=root.storage_options, tokeniser=model.internal.tokeniser_function
    )


def copy_slim(model: Model, root: Location) -> dict[str, Any]:
    """Write the stages of a slim model that are not at `root` yet, and return its manifest."""
    folders, dropped = {}, dict(model.internal.manifest.get("dropped", {}))
    for name, stage in model.internal.stages.items():
        if name in _REWRITTEN and not stage.record.get("served_words"):
            select = _served_words if name == "vocabulary" else _served_phrases
            folders[name] = _rewrite(stage, root, select(stage, model))
        elif name in _WHOLE or stage.record.get("slim"):
            folders[name] = (
                stage.folder if root == model.internal.root else _copy(stage, root, None)
            )
        elif name in _IN_PART:
            folders[name] = _copy(stage, root, _IN_PART[name])
        else:
            dropped[name] = stage.brief()
    manifest = unreleased(model.internal.manifest) | {"stages": folders, "dropped": dropped}
    if "guidance" in manifest:
        manifest["guidance"] = _without_unknown_words(manifest["guidance"])
    return manifest


def without_text(model: Model) -> dict[str, Any]:
    """Return the manifest of the same model without its tokens, in its own folder."""
    folders, dropped = {}, dict(model.internal.manifest.get("dropped", {}))
    for name, stage in model.internal.stages.items():
        if name in _TEXT:
            dropped[name] = stage.brief()
        elif name in PHRASE_STAGES:
            folders[name] = _copy(stage, model.internal.root, _PHRASE_ARRAYS)
        else:
            folders[name] = stage.folder
    return {**model.internal.manifest, "stages": folders, "dropped": dropped}


def _served_words(vocabulary: AnyStage, model: Model) -> dict[str, np.ndarray]:
    """A whole vocabulary also lists stop words and others that were given no vector."""
    rows = np.arange(len(model))
    words = np.array(model.words, object)
    return {"words": words, "counts": model.counts, "targets": rows, "contexts": rows}


def _served_phrases(phrases: AnyStage, model: Model) -> dict[str, np.ndarray]:
    """Keep the phrases whose every word is in the model, on its own or within a phrase."""
    served = {part for word in model.words for part in word.split("_")}
    arrays = {name: phrases.read(name) for name in _PHRASE_ARRAYS}
    pairs = zip(arrays["firsts"], arrays["seconds"], strict=True)
    kept = [served.issuperset(re.split("[_\n]", f"{first}_{second}")) for first, second in pairs]
    return {name: values[np.array(kept, bool)] for name, values in arrays.items()}


def _without_unknown_words(guidance: Mapping[str, Any]) -> dict[str, Any]:
    """Those are words of the user's lists that the model does not have."""
    emptied = {kind: guidance[kind] | {"unknown_words": []} for kind in ("synonyms", "antonyms")}
    return {**guidance, **emptied}


def _publish_slim(model: Model, root: Location) -> None:
    with hold_lease(root) as lease:
        if root == model.internal.root:
            _require_current(model)
        manifest = copy_slim(model, root)
        lease.confirm()
        publish(root, manifest, keep_previous=False)


def _require_current(model: Model) -> None:
    if (read_manifest(model.internal.root) or {}).get("stages") != model.internal.manifest[
        "stages"
    ]:
        raise InputError(
            f"{model.internal.root} was rebuilt since it was opened. Slim the new model."
        )


def _make_room(model: Model) -> None:
    """A full disk has no room even for the lease, so delete first what no query reads."""
    require_unlocked(model.internal.root)
    _require_current(model)
    for name in (TOKEN_CACHE, SCRATCH):
        (model.internal.root / name).remove()
    for name in model.internal.stages.keys() - {*_WHOLE, *_REWRITTEN, *_IN_PART}:
        for part in set((place := model.internal.stages[name].location).children()) - {METADATA}:
            (place / part).remove()


def _copy(stage: AnyStage, root: Location, arrays: tuple[str, ...] | None) -> str:
    """Copy a stage, or some of its arrays into a stage of their own; return the folder."""
    folder, record = stage.folder, dict(stage.record)
    if arrays:
        folder = f"{stage.name}-{fingerprint(stage.folder, 'slim')}"
        record = _slim_record(stage)
    for name in stage.inventory():
        path = name.partition("/")[2]
        if path == METADATA or (arrays and path.partition("/")[0] not in arrays):
            continue
        copy_checked(stage.root / name, root / folder / path)
    return _finish(root, folder, record)


def _rewrite(stage: AnyStage, root: Location, arrays: Mapping[str, np.ndarray]) -> str:
    """Write a stage that has these arrays in the place of its own; return the folder."""
    content = [values.tolist() for values in arrays.values()]
    folder = f"{stage.name}-{fingerprint(stage.folder, content)}"
    for name, values in arrays.items():
        write_array(root / folder / name, values, "known" if "words" in arrays else "phrase")
    return _finish(root, folder, _slim_record(stage) | {"served_words": True})


def _slim_record(stage: AnyStage) -> dict[str, Any]:
    return {key: value for key, value in stage.record.items() if key != "chunks"} | {"slim": True}


def _finish(root: Location, folder: str, record: dict[str, Any]) -> str:
    record["usage"] = record["usage"] | {"disk": write_inventory(root, folder)}
    write_group(root / folder, record)
    sync_stage(root, folder)
    return folder
