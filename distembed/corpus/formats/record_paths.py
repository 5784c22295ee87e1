"""Dotted paths, such as "data.paragraphs.text", through the objects and lists of a record.

A list takes no step of its own: the path goes on in each of its items, unless a number picks one.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

# All JSON in a corpus is decoded by this. It is not strict, since crawls leave tabs unescaped.
JSON = json.JSONDecoder(strict=False)
# Files that were concatenated have byte order marks within.
AROUND_RECORD = " \t\ufeff"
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


def decode_line(line: str) -> Any:
    """Return the value on a line of JSON Lines, or raise `NoTextError`."""
    try:
        return JSON.decode(line.strip(AROUND_RECORD))
    except RecursionError:
        raise NoTextError("is nested too deeply") from None
    except ValueError:
        raise NoTextError("is not a JSON object") from None


def text_at(record: Any, path: str, lists_are_tokens: bool) -> str | list[list[str]]:
    """Return the text at a path, or its lines of tokens, with a line for each value there."""
    values = values_at(record, path)
    if not values:
        is_object = isinstance(record, dict)
        raise NoTextError(f"has no field '{path}'" if is_object else "is not a JSON object")
    if len(values) == 1 and isinstance(values[0], str):
        return values[0]

    lines = [line for value in values for line in _lines_of(value, path)]
    if lists_are_tokens and list in map(type, lines):
        return [line.split() if isinstance(line, str) else line for line in lines]
    return "\n".join(line if isinstance(line, str) else " ".join(line) for line in lines)


def has_parts(value: Any) -> bool:
    """Whether it is a list with objects such as {"type": "bold", "text": "..."}."""
    return isinstance(value, list) and dict in map(type, value)


def join_parts(parts: list[Any], depth: int = 0) -> str:
    """Return the text of strings and objects in order. An image or the like has none.

    Telegram cuts a text wherever its style changes, even within a word. A chat message's parts are
    whole passages instead, which are all objects and bring no space to separate them.
    """
    if depth > MAX_DEPTH:
        raise NoTextError("is nested too deeply")
    is_styled = any(not isinstance(part, dict) or part.get("type") == "plain" for part in parts)
    texts: list[str] = []
    follows_string = False
    for part in parts:
        text = _text_of_part(part, depth)
        if not text:
            continue
        is_string = isinstance(part, str)
        if texts and not texts[-1][-1].isspace() and not text[0].isspace():
            if not is_styled:
                texts.append("\n")
            elif is_string and follows_string:
                texts.append(" ")
        texts.append(text)
        follows_string = is_string
    return "".join(texts)


def _text_of_part(part: Any, depth: int) -> str:
    text = part
    if isinstance(part, dict):
        if "type" not in part and "text" not in part:
            raise NoTextError("has an object without 'text' among the parts of its text")
        text = part.get("text") or part.get("content")
    if isinstance(text, str | None):
        return text or ""
    if isinstance(text, list):
        return join_parts(text, depth + 1)
    raise NoTextError("has a part of its text that is no string")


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
    return list(dict.fromkeys(path for path, _ in leaves(start, only_first=True)))


def leaves(start: str, only_first: bool = False) -> Iterator[tuple[KeyPath, str]]:
    """Yield the path of each leaf in unfinished JSON, and how it is spelled if it is a string."""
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
            if only_first and not open_keys:
                break
        elif token["colon"]:
            try:
                open_keys[-1] = JSON.decode(token["string"])
            except ValueError:
                break
        elif _is_cut_short(token):
            # Only a key just before shows that this was to be a value, and not another key.
            if start[: token.start()].endswith(":"):
                yield tuple(open_keys), ""
            break
        else:
            yield tuple(open_keys), token["string"] or ""


def dotted(path: KeyPath) -> str:
    """Spell a path as --text-field does."""
    return ".".join(key for key in path if key is not None)


def _is_cut_short(token: re.Match[str]) -> bool:
    is_unclosed_string = not token["string"] and token[0].endswith('"')
    return is_unclosed_string or token.end() == len(token.string)


def _lines_of(value: Any, path: str, depth: int = 0) -> Iterator[str | list[str]]:
    """Yield a value's text, or its strings and integers as a list; and so on for lists of those."""
    if isinstance(value, str | None):
        yield value or ""
        return
    if isinstance(value, dict) and "type" in value and "text" in value:
        value = [value]

    is_list = isinstance(value, list) and depth < MAX_DEPTH
    types = set(map(type, value)) if is_list else set()
    if is_list and types <= {str}:
        yield value
    elif is_list and types <= {str, int, type(None)}:  # A bool is no token.
        yield [str(item) for item in value if item is not None]
    elif dict in types:
        yield join_parts(value)
    elif list in types:
        for item in value:
            yield from _lines_of(item, path, depth + 1)
    else:
        raise NoTextError(f"has no text in '{path}'" if path else "is not text or a list of tokens")
