"""The fast tokeniser: a kernel splits the bytes, and Python normalises each spelling once."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from distembed.errors import InputError
from distembed.kernels import spans
from distembed.tokens.spellings import Spellings
from distembed.tokens.tokeniser import LONGEST_TOKEN, Tokeniser

_BYTES_PER_TOKEN = 6
_CLASS_OF_ROLE = {"letter": spans.LETTER, "mark": spans.MARK, "separator": spans.SEPARATOR}


@dataclass(frozen=True)
class Tokens:
    """A stretch of text as numbers into its own table of spellings, which may hold repeats.

    A line end is the token "\\n". A token that was too long has the empty spelling.
    """

    ids: np.ndarray
    spellings: Spellings

    @classmethod
    def join(cls, parts: Sequence[Tokens]) -> Tokens:
        ids = np.empty(sum(len(part.ids) for part in parts), np.uint32)
        filled = known = 0
        for part in parts:
            np.add(part.ids, np.uint32(known), out=ids[filled : filled + len(part.ids)])
            filled, known = filled + len(part.ids), known + len(part.spellings)
        return cls(ids, Spellings.join([part.spellings for part in parts]))

    @classmethod
    def merge(cls, parts: Sequence[Tokens]) -> Tokens:
        """Join, with one spelling for all that the parts have in common."""
        if len(parts) == 1:
            return parts[0]
        joined = cls.join(parts)
        numbers, firsts = joined.spellings.intern()
        return cls(numbers[joined.ids], joined.spellings.take(firsts))

    def select(self, positions: slice | np.ndarray) -> Tokens:
        """Return some of the tokens, with only the spellings that they use."""
        ids = self.ids[positions]
        used = np.zeros(len(self.spellings), bool)
        used[ids] = True
        renumbered = np.cumsum(used, dtype=np.uint32) - np.uint32(1)
        return Tokens(renumbered[ids], self.spellings.take(np.flatnonzero(used)))

    def counts(self) -> np.ndarray:
        return np.bincount(self.ids, minlength=len(self.spellings))

    def line_ends(self) -> np.ndarray:
        """Return the positions of the line ends."""
        return np.flatnonzero(self.spellings.are_line_ends()[self.ids])

    def to_lines(self) -> list[list[str]]:
        words = np.array(self.spellings.to_list(), object)[self.ids]
        lines = np.split(words, self.line_ends() + 1)
        return [line[:-1].tolist() for line in lines[:-1]]


LINE_END = Tokens(np.zeros(1, np.uint32), Spellings.of(["\n"]))


def scan(text: bytes, tokeniser: Tokeniser) -> Tokens:
    """Tokenise valid UTF-8 whose lines end in "\\n"."""
    buffer = np.zeros(len(text) + spans.PADDING, np.uint8)
    buffer[: len(text)] = np.frombuffer(text, np.uint8)
    if not tokeniser.keep_case:
        buffer |= (buffer - np.uint8(ord("A")) < 26).view(np.uint8) * np.uint8(32)
    classes = _classes(tokeniser.split)
    for point in np.unique(spans.unclassified_points(buffer, classes)).tolist():
        classes[point] = _CLASS_OF_ROLE[tokeniser.role(chr(point))]
    starts, lengths = spans.split(buffer, classes)
    ids, firsts = spans.intern(buffer, starts, lengths, spans.hash_spans(buffer, starts, lengths))
    return Tokens(
        ids, _normalised(Spellings.cut(buffer, starts[firsts], lengths[firsts]), tokeniser)
    )


def from_lines(lines: Iterable[Iterable[str]], tokeniser: Tokeniser) -> Tokens:
    """Number the tokens of text that is already split."""
    words = Spellings.of(
        token
        for line in lines
        for token in (*(word.replace("\n", " ") for word in line if word), "\n")
    )
    ids, firsts = words.intern()
    distinct = words.take(firsts).to_list()
    return Tokens(ids, Spellings.of(_spelling(word, tokeniser) for word in distinct))


def item_batches(items: Iterable[Any], size: int) -> Iterator[list[Any]]:
    """Group strings, or lists of tokens, into batches of one kind and about `size` bytes."""
    batch: list[Any] = []
    held = 0
    for given in items:
        item = given if type(given) is str else _checked_item(given)
        if batch and (held > size or isinstance(item, str) != isinstance(batch[0], str)):
            yield batch
            batch, held = [], 0
        batch.append(item)
        held += (len(item) + 1) * (1 if isinstance(item, str) else _BYTES_PER_TOKEN)
    if batch:
        yield batch


def one_line_each(texts: Iterable[str]) -> bytes:
    lines = (text.replace("\n", " ").replace("\r", " ") + "\n" for text in texts)
    return "".join(lines).encode(errors="replace")


def _checked_item(item: Any) -> Any:
    if (
        item is None
        or (isinstance(item, float) and math.isnan(item))
        or type(item).__name__ == "NAType"
    ):
        return ""  # The missing values of Python, NumPy and pandas.
    if isinstance(item, str) or (
        isinstance(item, list | tuple | np.ndarray)
        and all(isinstance(token, str) for token in item)
    ):
        return item
    raise InputError(f"A text cannot be a {type(item).__name__}. Give strings or lists of tokens.")


@cache
def _classes(split: str) -> np.ndarray:
    """Return a table of code points that `scan` fills in as it meets them."""
    classes = np.full(0x110000, spans.UNCLASSIFIED, np.uint8)
    classes[:128] = [_CLASS_OF_ROLE[Tokeniser(split).role(chr(point))] for point in range(128)]
    classes[ord("\n")] = spans.LINE_END
    return classes


def _spelling(token: str, tokeniser: Tokeniser) -> str:
    token = tokeniser.normalise(token)
    return token if len(token) <= LONGEST_TOKEN else ""


def _normalised(raw: Spellings, tokeniser: Tokeniser) -> Spellings:
    """Respell the tokens that are long or not ASCII; the others are normal already."""
    unusual = raw.lengths > LONGEST_TOKEN
    unusual[np.searchsorted(raw.starts(), np.flatnonzero(raw.letters >= 0x80), "right") - 1] = True
    numbers = np.flatnonzero(unusual)
    respelled = Spellings.of(_spelling(token, tokeniser) for token in raw.take(numbers).to_list())
    choice = np.arange(len(raw))
    choice[numbers] = len(raw) + np.arange(len(numbers))
    return Spellings.join([raw, respelled]).take(choice)
