"""Telling what a user passed as a corpus: paths, a Dask collection, or texts in memory."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias, TypeVar

import dask.bag

from distembed.config import TextOptions
from distembed.corpus.files.source_file import SourceFile
from distembed.corpus.files.sources import find_files
from distembed.corpus.formats.layout import ReadOptions
from distembed.corpus.formats.record_paths import has_parts
from distembed.corpus.reading.whole_files import starts_with_tokens
from distembed.corpus.tokens.items import is_missing, texts_in
from distembed.errors import InputError
from distembed.store.location import PathLike


@dataclass(frozen=True)
class Stream:
    """Texts or lists of tokens that only the client can read, and perhaps only once."""

    items: Iterator[Any]


# What a user may pass.
Corpus: TypeAlias = PathLike | Iterable[Any]
# What it turns out to be.
Sources: TypeAlias = Sequence[SourceFile] | dask.bag.Bag | Stream

Options = TypeVar("Options", bound=TextOptions)

# So much of the first file is read to see whether it has lists of tokens.
_PEEK_BYTES = 1 << 12
_TEXTS_HINT = "Strings are taken for paths; pass text as texts=."


def find_sources(
    corpus: Corpus | None, storage_options: Mapping[str, Any] | None, texts: Any = None
) -> Sources:
    """Return the files, the bag or the stream that a user gave as `corpus` or as `texts`."""
    sources, _ = sources_and_first(corpus, storage_options, texts)
    return sources


def sources_and_first(
    corpus: Corpus | None, storage_options: Mapping[str, Any] | None, texts: Any
) -> tuple[Sources, Any]:
    """Return the sources, and their first text or list of tokens if it is at hand, or else None.

    Strings are paths in `corpus`, and text in `texts`.
    """
    if (corpus is None) == (texts is None):
        raise InputError("Give either a corpus or texts=. With texts=, name the output as output=.")
    given: Any = corpus if texts is None else texts
    if isinstance(given, dask.bag.Bag):
        return given, None
    if hasattr(given, "to_bag") and given.ndim == 1:  # A Dask Series
        first = next(iter(given.dropna().head(1)), None)
        return given.to_bag(), first

    missing, first, items = _peek(texts_in(given))
    starts_like_paths = not missing and isinstance(first, str | os.PathLike | None)
    if texts is None and starts_like_paths:
        return _find_files(list(items), storage_options), None
    return Stream(items), first


def pick_text_options(
    options_class: type[Options], keywords: Mapping[str, Any], sources: Sources, first: Any = None
) -> Options:
    """Take the options from the keywords. Tokens that the user made keep their case by default.

    The `first` text in memory decides that, or else the start of the first file.
    """
    options = options_class.pick(keywords)
    if keywords.get("keep_case") is not None or options.keep_case or options.language:
        return options
    if isinstance(sources, Sequence):
        reading = ReadOptions.of(options, _PEEK_BYTES)
        is_tokenised = bool(sources) and starts_with_tokens(sources[0], reading)
    else:
        is_tokenised = not isinstance(first, str | None) and not has_parts(first)
    return replace(options, keep_case=True) if is_tokenised else options


def _peek(items: Iterator[Any]) -> tuple[int, Any, Iterator[Any]]:
    """Return how many items are missing at the start, the first that is not, and all again."""
    missing = 0
    for item in items:
        if not is_missing(item):
            return missing, item, itertools.chain(itertools.repeat(None, missing), [item], items)
        missing += 1
    return missing, None, itertools.repeat(None, missing)


def _find_files(paths: list[Any], storage_options: Mapping[str, Any] | None) -> Sources:
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise InputError(f"The corpus mixes paths with other things. {_TEXTS_HINT}")
    try:
        return find_files(paths, storage_options)
    except InputError as error:
        if paths and _looks_like_text(str(paths[0])):
            raise InputError(f"{error} {_TEXTS_HINT}") from None
        raise


def _looks_like_text(path: str) -> bool:
    return " " in path and os.sep not in path
