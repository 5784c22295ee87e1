"""A folder for a model that was given no output."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Mapping
from typing import Any

from distembed.model.carried import Carried
from distembed.model.model import Model
from distembed.store.location import Location, PathLike
from distembed.tokens.items import TokeniserFunction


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
