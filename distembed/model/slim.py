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
from distembed.model.retrieval.index import Index
from distembed.store.arrays import write_array
from distembed.store.damage import copy_checked
from distembed.store.inventory import sync_stage, write_inventory
from distembed.store.layout import METADATA, SCRATCH, TOKEN_CACHE
from distembed.store.lease import hold_lease, require_unlocked
from distembed.store.location import Location, PathLike
from distembed.store.manifest import AnyStage, claim, fingerprint, publish, read_manifest
from distembed.store.metadata import write_group

# A slim model keeps these stages as they are.
_KEPT_WHOLE = ("vectors", "pooling", "added")
# It keeps these without the words that have no vector.
_REWRITTEN = ("vocabulary", *PHRASE_STAGES)
# Of these it keeps the named arrays. It drops every other stage.
_KEPT_ARRAYS = {
    "eigenpairs": ("eigenvalues", "residuals"),
    "subwords": ("ngrams", "coefficients"),
    "guidance": ("antonyms", "synonyms"),
}
# The stages that hold nothing but the corpus's tokens.
_TOKEN_ONLY_STAGES = ("corpus", "grouped", "unique", "contexts", "waiting")
# The arrays of a phrase stage that list its phrases. The rest of it is text.
_PHRASE_ARRAYS = ("firsts", "seconds", "scores")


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
    storage_options
        Settings for fsspec, such as credentials.

    Examples
    --------
    >>> small = distembed.slim("mine.zarr", "small.zarr")
    >>> small["police"].shape
    (20,)
    >>> small.info()["stages"]["cooccurrence"]["disk"]
    0
    """
    model = as_model(model, storage_options)
    root = model.internal.root if output is None else Location.of(output, storage_options)
    if isinstance(model, Index):  # It holds nothing that serving does not need.
        return model.save(root.url, storage_options=root.storage_options)
    claim(root)
    try:
        _publish_slim(model, root)
    except OSError as error:
        disk_is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        if not disk_is_full or root != model.internal.root:
            raise
        _make_room(model)
        _publish_slim(model, root)
    function = model.internal.tokeniser_function
    return load(root.url, storage_options=root.storage_options, tokeniser=function)


def copy_slim(model: Model, root: Location) -> dict[str, Any]:
    """Write the stages of a slim model that are not at `root` yet, and return its manifest."""
    manifest = model.internal.manifest_of_copy()
    folders = {}
    dropped = dict(manifest.get("dropped", {}))
    for name, stage in model.internal.stages.items():
        folder = _slim_stage(model, name, root)
        if folder is None:
            dropped[name] = stage.brief()
        else:
            folders[name] = folder
    manifest.pop("updates", None)
    manifest["stages"] = folders
    manifest["dropped"] = dropped
    if "guidance" in manifest:
        manifest["guidance"] = _without_unknown_words(manifest["guidance"])
    return manifest


def without_text(model: Model) -> dict[str, Any]:
    """Return the manifest of the same model without its tokens, in its own folder."""
    folders = {}
    dropped = dict(model.internal.manifest.get("dropped", {}))
    for name, stage in model.internal.stages.items():
        if name in _TOKEN_ONLY_STAGES:
            dropped[name] = stage.brief()
        elif name in PHRASE_STAGES:
            folders[name] = _copy_arrays(stage, model.internal.root, _PHRASE_ARRAYS)
        else:
            folders[name] = stage.folder
    return {**model.internal.manifest, "stages": folders, "dropped": dropped, "updates": []}


def _publish_slim(model: Model, root: Location) -> None:
    with hold_lease(root) as lease:
        if root == model.internal.root:
            _require_current(model)
        manifest = copy_slim(model, root)
        lease.confirm()
        publish(root, manifest, keep_previous=False)


def _require_current(model: Model) -> None:
    """Slimming a model that has been replaced would bring it back, and delete the new one."""
    root = model.internal.root
    published = read_manifest(root) or {}
    if published.get("stages") != model.internal.manifest["stages"]:
        raise InputError(f"{root} was rebuilt since it was opened. Slim the new model.")


def _make_room(model: Model) -> None:
    """A full disk has no room even for the lease, so delete first what no query reads."""
    root = model.internal.root
    require_unlocked(root)
    _require_current(model)
    (root / TOKEN_CACHE).remove()
    (root / SCRATCH).remove()
    for name, stage in model.internal.stages.items():
        if name in (*_KEPT_WHOLE, *_REWRITTEN, *_KEPT_ARRAYS):
            continue
        # The stage's record stays, so that the model still opens.
        for child in stage.location.children():
            if child != METADATA:
                (stage.location / child).remove()


# What is kept of each stage.


def _slim_stage(model: Model, name: str, root: Location) -> str | None:
    """Put at `root` what is kept of a stage, and return its folder; or None to drop the stage."""
    stage = model.internal.stages[name]
    if name == "vocabulary" and model.internal.analyser:  # An index's has only served words.
        return _copy_whole(stage, root)
    if name in _REWRITTEN and not stage.record.get("served_words"):
        if name == "vocabulary":
            return _rewrite(stage, root, _served_words(model), dimension="known")
        return _rewrite(stage, root, _served_phrases(model, stage), dimension="phrase")
    if name in _KEPT_WHOLE or stage.record.get("slim"):
        if root == model.internal.root:
            return stage.folder
        return _copy_whole(stage, root)
    if name in _KEPT_ARRAYS:
        return _copy_arrays(stage, root, _KEPT_ARRAYS[name])
    return None


def _served_words(model: Model) -> dict[str, np.ndarray]:
    """Return a vocabulary's arrays without stop words and others that were given no vector."""
    counts = model.internal.fitted_counts()
    rows = np.arange(len(counts))
    words = np.array(model.words[: len(counts)], object)
    return {"words": words, "counts": counts, "targets": rows, "contexts": rows}


def _served_phrases(model: Model, stage: AnyStage) -> dict[str, np.ndarray]:
    """Keep the phrases whose every word is in the model, on its own or within a phrase."""
    served = set()
    for word in model.words:
        served.update(word.split("_"))
    arrays = {name: stage.read(name) for name in _PHRASE_ARRAYS}
    is_kept = []
    for first, second in zip(arrays["firsts"], arrays["seconds"], strict=True):
        # `first` may hold several words: joined by an earlier round, or listed one to a line.
        words = re.split("[_\n]", f"{first}_{second}")
        is_kept.append(served.issuperset(words))
    mask = np.array(is_kept, bool)
    return {name: values[mask] for name, values in arrays.items()}


def _without_unknown_words(guidance: Mapping[str, Any]) -> dict[str, Any]:
    """Forget the words of the user's lists that the model does not have."""
    cleaned = dict(guidance)
    for kind in ("synonyms", "antonyms"):
        cleaned[kind] = {**guidance[kind], "unknown_words": []}
    return cleaned


# Writing a stage. Each of the first three returns the folder that it wrote.


def _copy_whole(stage: AnyStage, root: Location) -> str:
    for path in _object_paths(stage):
        copy_checked(stage.location / path, root / stage.folder / path)
    _finish_stage(root, stage.folder, stage.record)
    return stage.folder


def _copy_arrays(stage: AnyStage, root: Location, arrays: tuple[str, ...]) -> str:
    """Copy some of a stage's arrays into a stage of their own."""
    folder = f"{stage.name}-{fingerprint(stage.folder, 'slim')}"
    for path in _object_paths(stage):
        array_name = path.partition("/")[0]
        if array_name in arrays:
            copy_checked(stage.location / path, root / folder / path)
    _finish_stage(root, folder, _slim_record(stage))
    return folder


def _rewrite(
    stage: AnyStage, root: Location, arrays: Mapping[str, np.ndarray], dimension: str
) -> str:
    """Write a stage that has these arrays in the place of its own."""
    content = [values.tolist() for values in arrays.values()]
    folder = f"{stage.name}-{fingerprint(stage.folder, content)}"
    for name, values in arrays.items():
        write_array(root / folder / name, values, dimension)
    _finish_stage(root, folder, {**_slim_record(stage), "served_words": True})
    return folder


def _object_paths(stage: AnyStage) -> list[str]:
    """Return the paths of a stage's objects from its folder, apart from the stage's record."""
    paths = [name.partition("/")[2] for name in stage.inventory()]
    return [path for path in paths if path != METADATA]


def _slim_record(stage: AnyStage) -> dict[str, Any]:
    record = dict(stage.record)
    record.pop("chunks", None)  # It lists the chunks of text, which are not kept.
    record.pop("has_letters", None)
    record["slim"] = True
    return record


def _finish_stage(root: Location, folder: str, record: Mapping[str, Any]) -> None:
    """Write a stage's inventory, and last its record, which marks it as finished."""
    disk_bytes = write_inventory(root, folder)
    usage = {**record["usage"], "disk": disk_bytes}
    write_group(root / folder, {**record, "usage": usage})
    sync_stage(root, folder)
