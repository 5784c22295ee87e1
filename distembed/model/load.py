"""Opening a model."""

from collections.abc import Mapping
from typing import Any

from distembed.corpus.tokens.items import TokeniserFunction
from distembed.errors import InputError
from distembed.model.model import Model
from distembed.model.retrieval.index import Index
from distembed.store.location import Location, PathLike
from distembed.store.manifest import finished_manifest, is_index


def load(
    model: PathLike,
    *,
    tokeniser: TokeniserFunction | None = None,
    storage_options: Mapping[str, Any] | None = None,
) -> Model:
    """Open a model or an index. Its arrays are read when they are first used.

    Parameters
    ----------
    model
        The folder or URL that a build wrote; a collection, for its current release; or
        `COLLECTION/releases/N`.
    tokeniser
        The function that the model was built with, if it was. Its folder does not hold it.
    storage_options
        Settings for fsspec, such as credentials.

    Examples
    --------
    >>> model = distembed.load("mine.zarr")
    >>> model.dim
    20
    >>> model.words[0]
    'the'
    """
    root, manifest = finished_manifest(Location.of(model, storage_options))
    opened = (Index if is_index(manifest) else Model)(root, manifest, tokeniser)
    if tokeniser is None:
        return opened
    if not opened.internal.splits_by_function:
        raise InputError(f"{root} stores the tokeniser that it was built with. Drop tokeniser=.")
    if not callable(tokeniser):
        raise InputError(f"tokeniser= cannot be {tokeniser!r}. Give the function of the build.")
    return opened


def as_model(model: Model | PathLike, storage_options: Mapping[str, Any] | None = None) -> Model:
    """Open the argument of a function that takes either a model or its path."""
    if isinstance(model, Model):
        return model
    return load(model, storage_options=storage_options)
