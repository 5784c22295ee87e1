"""Dotted paths through the objects and lists of a record."""

from collections.abc import Iterator
from typing import Any

DEEPEST = 64


class NoTextError(Exception):
    """Says what a record lacks."""


def text_paths(value: Any, path: str = "", depth: int = 0) -> Iterator[str]:
    """Yield the path of everything that could be text. A list takes no step of its own."""
    if depth > DEEPEST:
        return
    if isinstance(value, dict):
        for key, own in value.items():
            yield from text_paths(own, f"{path}.{key}" if path else key, depth + 1)
    elif isinstance(value, list) and any(isinstance(own, dict) for own in value):
        for own in value:
            yield from text_paths(own, path, depth + 1)
    else:
        yield path


def values_at(value: Any, path: str, depth: int = 0) -> list[Any]:
    """Return what is at a path: in each item of a list, unless a number picks one."""
    if depth > DEEPEST:
        raise NoTextError("is nested too deeply")
    if not path or value is None:
        return [value]
    step, _, rest = path.partition(".")
    if isinstance(value, dict):
        if path in value:
            return [value[path]]
        return values_at(value[step], rest, depth + 1) if step in value else []
    if not isinstance(value, list):
        return []
    if step.isdecimal():
        return values_at(value[int(step)], rest, depth + 1) if int(step) < len(value) else [None]
    return [own for item in value for own in values_at(item, path, depth + 1)] if value else [None]


def text_at(record: Any, path: str) -> str:
    if not (found := values_at(record, path)):
        raise NoTextError(
            f"has no field '{path}'" if isinstance(record, dict) else "is not a JSON object"
        )
    return "\n".join(_text_of(own, path, 0) for own in found)


def _text_of(value: Any, path: str, depth: int) -> str:
    """Tokens and ids are joined into a line, and lists of those into lines."""
    if isinstance(value, str | None):
        return value or ""
    if isinstance(value, list) and depth < DEEPEST:
        if any(isinstance(own, list) for own in value):
            return "\n".join(_text_of(own, path, depth + 1) for own in value)
        if all(type(own) in (str, int) or own is None for own in value):
            return " ".join(str(own) for own in value if own is not None)
    raise NoTextError(f"has no text in '{path}'" if path else "is not text or a list of tokens")
