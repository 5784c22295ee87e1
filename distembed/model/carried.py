"""A model that travels whole in its pickle, as the objects of its slim copy."""

import uuid
import weakref
from collections.abc import Mapping
from typing import Any

from distembed.model.model import Model
from distembed.model.slim_copy import copy_slim
from distembed.store.location import Location
from distembed.tokens.items import TokeniserFunction
from distembed.tokens.user_tokeniser import PickledFunction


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
            function = PickledFunction(self._model._tokeniser_function)
            return CarriedModel, (objects, manifest, function)
        finally:
            root.remove()


def _in_memory() -> Location:
    return Location(f"memory://distembed-{uuid.uuid4().hex}")
