"""Walking through JSON that is too large to hold, or of which only the start is at hand.

Streaming parsers refuse NaN, raw tabs in strings and long integers, all of which Python writes or
reads. Every value is therefore decoded by `JSON`, wherever in a file it stands.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from distembed.corpus.files.text_files import OpenText
from distembed.corpus.formats.record_paths import DEEPEST
from distembed.errors import InputError

JSON = json.JSONDecoder(strict=False)  # Crawls leave tabs unescaped.
# The keys that lead to a value, with None for each list on the way.
Path = tuple[str | None, ...]

_BETWEEN_VALUES = re.compile(r"[\s,]*")
_TOKEN = re.compile(r'(?s)[\s,]*+(?:("(?:[^"\\]++|\\.)*+")(\s*:)?|([\[\]{}])|[\w.+-]++|"|$)')
_LONGEST_NUMBER_TAIL = len("e+")


class JsonStream:
    """A place in a file of JSON. `records` counts those that were read, for messages."""

    def __init__(self, file: OpenText) -> None:
        self.records = 0
        self._file = file
        self._pieces = file.pieces()
        self._text = ""
        self._at = 0

    def peek(self) -> str:
        """Return the next character that is no space or comma, or "" at the end of the file."""
        while True:
            between = _BETWEEN_VALUES.match(self._text, self._at)
            assert between
            self._at = between.end()
            if self._at < len(self._text) or not self._read_more(1):
                return self._text[self._at : self._at + 1]

    def value(self) -> Any:
        """Decode the next value whole."""
        if not self.peek():
            raise self._broken_off()
        limit = self._file.limit
        while True:
            held = len(self._text) - self._at
            try:
                value, end = JSON.raw_decode(self._text, self._at)
            except RecursionError:
                raise self._invalid() from None
            except ValueError:
                if held > limit.size:
                    where = f"or invalid JSON after record {self.records:,}"
                    raise limit.exceeded(self._file.location, where) from None
                # Doubling what is held lets a long value cost few tries.
                if not self._read_more(min(held, limit.size + 1 - held)):
                    raise self._invalid() from None
                continue
            # A number at the end of what is held may go on in the next piece.
            if len(self._text) - end > _LONGEST_NUMBER_TAIL or not self._read_more(1):
                self._at = end
                return value

    def items(self) -> Iterator[Any]:
        """Yield the values of the array that starts here."""
        self._at += 1
        while self.peek() != "]":
            yield self.value()
        self._at += 1

    def object_keys(self) -> Iterator[str]:
        """Yield the keys of the object that starts here. The caller reads the value of each."""
        self._at += 1
        while self.peek() != "}":
            key = self.value()
            if not isinstance(key, str) or self.peek() != ":":
                raise self._invalid()
            self._at += 1
            yield key
        self._at += 1

    def _read_more(self, least: int) -> bool:
        """Add at least so many characters, or all that are left. Return whether there were any."""
        added = []
        size = 0
        for piece in self._pieces:
            added.append(piece.decode())
            size += len(added[-1])
            if size >= least:
                break
        if size:
            self._text = "".join([self._text[self._at :], *added])
            self._at = 0
        return size > 0

    def _invalid(self) -> InputError:
        return InputError(
            f"Record {self.records + 1:,} of {self._file.location} is not valid JSON, or is nested "
            "too deeply. Fix it."
        )

    def _broken_off(self) -> InputError:
        return InputError(
            f"{self._file.location} breaks off after record {self.records:,}. Fetch it again."
        )


def leaf_paths(start: str) -> list[Path]:
    """Return the paths to the strings, numbers and nulls in the first value of unfinished JSON."""
    paths: dict[Path, None] = {}
    steps: list[str | None] = []
    at = 0
    while len(steps) <= DEEPEST and (token := _TOKEN.match(start, at)):
        at = token.end()
        string, colon, bracket = token.groups()
        if bracket in ("[", "{"):
            steps.append(None)
        elif not steps:
            break
        elif bracket:
            steps.pop()
            if not steps:
                break
        elif colon:
            try:
                steps[-1] = JSON.decode(string)
            except ValueError:
                break
        else:
            is_cut = at == len(start) or (not string and token[0].endswith('"'))
            # Where the text is cut, only a key just before shows that a value was to follow.
            if not is_cut or start[: token.start()].endswith(":"):
                paths[tuple(steps)] = None
            if is_cut:
                break
    return list(paths)


def dotted(path: Path) -> str:
    """Spell a path as --text-field does, where a list takes no step."""
    return ".".join(step for step in path if step is not None)
