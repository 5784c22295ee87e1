"""A model that travels whole in its pickle, as the objects of its slim copy."""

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
    """Lives in fsspec's memory. Pickles name this class, so its place and arguments stay."""

    def __init__(
        self,
        objects: Mapping[str, bytes],
        manifest: Mapping[str, Any],
        tokeniser_function: TokeniserFunction | None = None,
    ) -> None:
        root = _in_memory()
        weakref.finalize(self, root.remove)
        for name, content in objects.items():
            (root / name).write(content)
        super().__init__(root, manifest, tokeniser_function)

    def __reduce__(self) -> tuple[Any, ...]:
        return Carried(self).__reduce__()


class Carried:
    """Stands for a model in a pickle, and comes out of it as a `CarriedModel`."""

    def __init__(self, model: Model) -> None:
        self._model = model

    def __reduce__(self) -> tuple[Any, ...]:
        root = _in_memory()
        try:
            manifest = copy_slim(self._model, root)
            objects = {name: (root / name).read() for name in root.files()}
            function = PickledFunction(self._model.internal.tokeniser_function)
            return CarriedModel, (objects, manifest, function)
        finally:
            root.remove()


def _in_memory() -> Location:
    return Location(f"memory://distembed-{uuid.uuid4().hex}")


class _Tenancy(dict[str, Any]):
    """Storage options, which every place within the folder shares. It goes with the last."""

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def output_root(output: PathLike | None, storage_options: Mapping[str, Any] | None) -> Location:
    if output is not None:
        return Location.of(output, storage_options)
    folder, tenancy = tempfile.mkdtemp(prefix="distembed-"), _Tenancy(storage_options or {})
    weakref.finalize(tenancy, _remove, folder, os.getpid())
    return Location(folder, tenancy)


def model_at(
    root: Location, manifest: Mapping[str, Any], tokeniser_function: TokeniserFunction | None = None
) -> Model:
    kind = _Temporary if isinstance(root.storage_options, _Tenancy) else Model
    return kind(root, manifest, tokeniser_function)


class _Temporary(Model):
    """Its folder will be gone, so its pickle carries a slim copy."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Carried(self).__reduce__()


def _remove(folder: str, owner: int) -> None:
    if os.getpid() == owner:  # A fork shares the folder.
        shutil.rmtree(folder, ignore_errors=True)
