"""Models without a lasting folder.

The pickle of an ordinary model only names its folder. That does not serve a model that was built
without an output, whose temporary folder will be gone, nor a fitted `SentenceVectorizer`, which
must work on another machine. Their pickles carry a slim copy, and open as a `CarriedModel`.
"""

from __future__ import annotations

import os
import shutil
import tempfile
import uuid
import weakref
from collections.abc import Mapping
from typing import Any

from distembed.corpus.tokens.items import PickledFunction, TokeniserFunction
from distembed.model.model import Model
from distembed.model.slim import copy_slim
from distembed.store.location import Location, PathLike


class CarriedModel(Model):
    """A model that came whole in a pickle, and lives in fsspec's memory file system.

    `objects` holds the content of each of its files, by path.
    """

    # Stored pickles name this class and these arguments, so both must stay as they are.
    def __init__(
        self,
        objects: Mapping[str, bytes],
        manifest: Mapping[str, Any],
        tokeniser_function: TokeniserFunction | None = None,
    ) -> None:
        root = _new_memory_folder()
        weakref.finalize(self, root.remove)
        for name, content in objects.items():
            (root / name).write(content)
        super().__init__(root, manifest, tokeniser_function)

    def __reduce__(self) -> tuple[Any, ...]:
        return Carried(self).__reduce__()


class Carried:
    """A wrapper for any model, which goes into a pickle and comes out as a `CarriedModel`."""

    def __init__(self, model: Model) -> None:
        self._model = model

    def __reduce__(self) -> tuple[Any, ...]:
        root = _new_memory_folder()
        try:
            manifest = copy_slim(self._model, root)
            objects = {name: (root / name).read() for name in root.files()}
        finally:
            root.remove()
        function = PickledFunction(self._model.internal.tokeniser_function)
        return CarriedModel, (objects, manifest, function)


def _new_memory_folder() -> Location:
    return Location(f"memory://distembed-{uuid.uuid4().hex}")


def output_root(output: PathLike | None, storage_options: Mapping[str, Any] | None) -> Location:
    """Return the folder for a new model: `output`, or without one, a temporary folder."""
    if output is not None:
        return Location.of(output, storage_options)
    folder = tempfile.mkdtemp(prefix="distembed-")
    options = _TemporaryStorageOptions(storage_options or {})
    weakref.finalize(options, _remove_temporary_folder, folder, os.getpid())
    return Location(folder, options)


def model_at(
    root: Location, manifest: Mapping[str, Any], tokeniser_function: TokeniserFunction | None = None
) -> Model:
    """Open the model that has just been written to a folder from `output_root`."""
    if isinstance(root.storage_options, _TemporaryStorageOptions):
        return _TemporaryModel(root, manifest, tokeniser_function)
    return Model(root, manifest, tokeniser_function)


class _TemporaryStorageOptions(dict[str, Any]):
    """The storage options of a temporary folder, which is deleted when they are collected.

    Every `Location` within the folder refers to this one object. So the folder lasts as long as
    anything can read from it, such as a Dask array that outlives its model.
    """

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)  # A copy in a pickle has no say in the folder's life.


class _TemporaryModel(Model):
    """A model in a temporary folder. That will be gone, so its pickle carries a slim copy."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Carried(self).__reduce__()


def _remove_temporary_folder(folder: str, creator_pid: int) -> None:
    # A forked process shares the folder, and must leave it to its parent.
    if os.getpid() == creator_pid:
        shutil.rmtree(folder, ignore_errors=True)
