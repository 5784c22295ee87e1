"""Dotted paths, such as "data.paragraphs.text", through the objects and lists of a record.

A list takes no step of its own: the path goes on in each of its items, unless a number picks one.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

# All JSON in a corpus is decoded by this. It is not strict, since crawls leave tabs unescaped.
JSON = json.JSONDecoder(strict=False)
# How many levels of nesting are followed.
MAX_DEPTH = 64

# The keys that lead to a value, with None for each list on the way.
KeyPath = tuple[str | None, ...]

_JSON_TOKEN = re.compile(
    r"""
    [\s,]*+
    (?:
        (?P<string>"(?:[^"\\]++|\\.)*+") (?P<colon>\s*:)?   # A string; with a colon, a key.
        | (?P<bracket>[\[\]{}])
        | [\w.+-]++                                         # A number, true, false or null.
        | "                                                 # A string that is cut short.
        | $
    )
    """,
    re.VERBOSE | re.DOTALL,
)


class NoTextError(Exception):
    """A record has no text. The message completes the sentence "The record ..."."""


def text_at(record: Any, path: str) -> str:
    """Return the text at a path, with a line for each value there."""
    values = values_at(record, path)
    if values:
        return "\n".join([_as_text(value, path) for value in values])
    if isinstance(record, dict):
        raise NoTextError(f"has no field '{path}'")
    raise NoTextError("is not a JSON object")


def values_at(value: Any, path: str, depth: int = 0) -> list[Any]:
    """Return the values at a path, or an empty list if a field on the way is missing.

    A null or an empty list on the way gives None, since such a record is valid but has no text.
    """
    if depth > MAX_DEPTH:
        raise NoTextError("is nested too deeply")
    if not path or value is None:
        return [value]
    step, _, rest = path.partition(".")

    if isinstance(value, dict):
        if path in value:  # A key may itself hold dots.
            return [value[path]]
        if step in value:
            return values_at(value[step], rest, depth + 1)
        return []

    if not isinstance(value, list):
        return []
    if step.isdecimal():
        index = int(step)
        return values_at(value[index], rest, depth + 1) if index < len(value) else [None]
    if not value:
        return [None]
    values = []
    for item in value:
        values.extend(values_at(item, path, depth + 1))
    return values


def text_paths(value: Any, path: str = "", depth: int = 0) -> Iterator[str]:
    """Yield the path of everything in a parsed value that could be text."""
    if depth > MAX_DEPTH:
        return
    if isinstance(value, dict):
        for key, child in value.items():
            child_path = f"{path}.{key}" if path else key
            yield from text_paths(child, child_path, depth + 1)
    elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
        for item in value:
            yield from text_paths(item, path, depth + 1)
    else:
        yield path


def leaf_paths(start: str) -> list[KeyPath]:
    """Return the paths to the strings, numbers and nulls in the first value of unfinished JSON."""
    paths: list[KeyPath] = []
    open_keys: list[str | None] = []  # The current key of each open object, or None for a list.
    position = 0
    while len(open_keys) <= MAX_DEPTH:
        token = _JSON_TOKEN.match(start, position)
        if token is None:
            break
        position = token.end()

        if token["bracket"] in ("[", "{"):
            open_keys.append(None)
        elif not open_keys:
            break
        elif token["bracket"]:
            open_keys.pop()
            if not open_keys:
                break
        elif token["colon"]:
            try:
                open_keys[-1] = JSON.decode(token["string"])
            except ValueError:
                break
        elif _is_cut_short(token):
            # Only a key just before shows that this was to be a value, and not another key.
            if start[: token.start()].endswith(":"):
                paths.append(tuple(open_keys))
            break
        else:
            paths.append(tuple(open_keys))
    return list(dict.fromkeys(paths))


def dotted(path: KeyPath) -> str:
    """Spell a path as --text-field does."""
    return ".".join(key for key in path if key is not None)


def _is_cut_short(token: re.Match[str]) -> bool:
    is_unclosed_string = not token["string"] and token[0].endswith('"')
    return is_unclosed_string or token.end() == len(token.string)


def _as_text(value: Any, path: str, depth: int = 0) -> str:
    """Join tokens or token ids into a line, and lists of those into lines."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if isinstance(value, list) and depth < MAX_DEPTH:
        if any(isinstance(item, list) for item in value):
            return "\n".join(_as_text(item, path, depth + 1) for item in value)
        tokens = [item for item in value if item is not None]
        if all(type(token) in (str, int) for token in tokens):  # A bool is no token.
            return " ".join(map(str, tokens))
    raise NoTextError(f"has no text in '{path}'" if path else "is not text or a list of tokens")
