"""The one check that keeps an output from replacing an input, or a file of another kind."""

import os
from collections.abc import Callable, Iterator
from typing import Any

from distembed.errors import InputError
from distembed.store.location import Location


def require_safe_output(
    output: Location, kind: str, is_same_kind: Callable[[Location], bool], inputs: Any = ()
) -> None:
    """Raise unless nothing is lost by writing to `output`.

    Parameters
    ----------
    output
        The file or folder that is about to be written.
    kind
        What is to be written, as in "a thesaurus".
    is_same_kind
        Says whether what is there already is such an output, which may be replaced.
    inputs
        All that the run reads: paths and locations, in lists of any depth. Other things, such as
        None, are passed over.
    """
    if not _holds_something(output):
        return
    if any(_is_same_place(output, place) for place in _locations(inputs)):
        raise InputError(f"{output} is among the inputs. Give the output another name.")
    if not is_same_kind(output):
        raise InputError(
            f"{output} holds something else than {kind}. Give the output another name, or delete "
            "that first."
        )


def _holds_something(place: Location) -> bool:
    """Say whether anything could be lost. An empty file or folder, a pipe or a device cannot."""
    if place.children():
        return True
    if place.is_local:
        return place.is_local_file and os.path.getsize(place.url) > 0
    try:
        return bool(place.call("size"))
    except FileNotFoundError:
        return False


def _is_same_place(first: Location, second: Location) -> bool:
    if first.is_local and second.is_local:  # Links and letter case give a file several names.
        return second.exists() and os.path.samefile(first.url, second.url)
    return str(first) == str(second)


def _locations(inputs: Any) -> Iterator[Location]:
    """Yield the paths and locations within nested lists."""
    if isinstance(inputs, Location):
        yield inputs
    elif isinstance(inputs, str | os.PathLike):
        yield Location.of(inputs)
    elif isinstance(inputs, list | tuple | set):
        for member in inputs:
            yield from _locations(member)
