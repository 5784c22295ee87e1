"""Telling what a user passed as a corpus: paths, a Dask collection, or texts in memory."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import dask.bag

from distembed.corpus.files.source_file import SourceFile
from distembed.corpus.files.sources import find_files
from distembed.corpus.tokens.items import is_missing, texts_in
from distembed.errors import InputError
from distembed.store.location import PathLike

Corpus: TypeAlias = PathLike | Iterable[Any]


@dataclass(frozen=True)
class Stream:
    """Items that may only be readable once."""

    items: Iterator[Any]


Sources: TypeAlias = Sequence[SourceFile] | dask.bag.Bag | Stream


def find_sources(
    corpus: Corpus | None, storage_options: Mapping[str, Any] | None, texts: Any = None
) -> Sources:
    return sources_and_first(corpus, storage_options, texts)[0]


def sources_and_first(
    corpus: Corpus | None, storage_options: Mapping[str, Any] | None, texts: Any
) -> tuple[Sources, Any]:
    """Return the first item too, where it is at hand. Strings are paths unless they are `texts`."""
    if (corpus is None) == (texts is None):
        raise InputError("Give either a corpus or texts=. With texts=, name the output as output=.")
    given: Any = corpus if texts is None else texts
    if isinstance(given, dask.bag.Bag):
        return given, None
    if hasattr(given, "to_bag") and given.ndim == 1:  # A Dask Series
        return given.to_bag(), next(iter(given.dropna().head(1)), None)
    items = texts_in(given)
    missing, first = 0, None
    for first in items:
        if not is_missing(first):
            break
        missing += 1
    head = [] if is_missing(first) else [first]
    if texts is not None or missing or (head and not isinstance(first, str | os.PathLike)):
        return Stream(itertools.chain(itertools.repeat(None, missing), head, items)), next(
            iter(head), None
        )
    return _files([*head, *items], storage_options), None


def _files(names: list[Any], storage_options: Mapping[str, Any] | None) -> Sources:
    hint = "Strings are taken for paths; pass text as texts=."
    if not all(isinstance(name, str | os.PathLike) for name in names):
        raise InputError(f"The corpus mixes paths with other things. {hint}")
    try:
        return find_files(names, storage_options)
    except InputError as error:
        if names and " " in str(names[0]) and os.sep not in str(names[0]):
            raise InputError(f"{error} {hint}") from None
        raise
