"""The fast tokeniser: a kernel splits the bytes, and Python normalises each spelling once."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from distembed.corpus.tokens.spellings import Spellings
from distembed.corpus.tokens.tokeniser import LONGEST_TOKEN, Tokeniser, identifiers_in
from distembed.kernels import spans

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

    def respelled(self, tokens_of: Callable[[str], list[str]]) -> Tokens:
        """Put any number of tokens in the place of each spelling but the line end."""
        lists = [[own] if own == "\n" else tokens_of(own) for own in self.spellings.to_list()]
        words = Spellings.of(word for own in lists for word in own)
        (numbers, firsts), sizes = words.intern(), np.array([*map(len, lists)], np.int64)
        own = sizes[self.ids]
        places = np.repeat(np.cumsum(sizes)[self.ids] - np.cumsum(own), own) + np.arange(own.sum())
        return Tokens(numbers[places], words.take(firsts))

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


def scan(text: bytes, tokeniser: Tokeniser, split: bool = False) -> Tokens:
    """Tokenise valid UTF-8 whose lines end in "\\n". If `split`, NUL parts its tokens."""
    buffer = np.zeros(len(text) + spans.PADDING, np.uint8)
    buffer[: len(text)] = np.frombuffer(text, np.uint8)
    if not (tokeniser.keep_case or tokeniser.has_dotless_i):
        buffer |= (buffer - np.uint8(ord("A")) < 26).view(np.uint8) * np.uint8(32)
    classes = _classes(None if split else tokeniser.split)
    for point in np.unique(spans.unclassified_points(buffer, classes)).tolist():
        classes[point] = _CLASS_OF_ROLE[tokeniser.role(chr(point))]
    starts, lengths = spans.split(buffer, classes)
    ids, firsts = spans.intern(buffer, starts, lengths, len(starts))
    tokens = Tokens(ids, Spellings.cut(buffer, starts[firsts], lengths[firsts]))
    if tokeniser.split == "identifiers" and not split:
        tokens = tokens.respelled(identifiers_in)
    if tokeniser.split == "vocabulary":  # Its model has the last word.
        return tokens
    return Tokens(tokens.ids, _normalised(tokens.spellings, tokeniser))


@cache
def _classes(split: str | None) -> np.ndarray:
    """Return a table of code points that `scan` fills in as it meets them."""
    classes = np.full(0x110000, spans.UNCLASSIFIED if split else spans.LETTER, np.uint8)
    if split:
        classes[:128] = [_CLASS_OF_ROLE[Tokeniser(split).role(chr(point))] for point in range(128)]
    classes[0], classes[ord("\n")] = spans.SEPARATOR, spans.LINE_END
    return classes


def _normalised(raw: Spellings, tokeniser: Tokeniser) -> Spellings:
    """Respell the tokens that are long or not ASCII; the others are normal already."""
    unusual, odd = raw.lengths > LONGEST_TOKEN, raw.letters >= 0x80
    if tokeniser.has_dotless_i:  # Its capitals are still there.
        odd |= raw.letters - np.uint8(ord("A")) < 26
    unusual[np.searchsorted(raw.starts(), np.flatnonzero(odd), "right") - 1] = True
    numbers = np.flatnonzero(unusual)
    # No token holds a NUL, and none changes for standing beside one.
    normal = tokeniser.normalise("\0".join(raw.take(numbers).to_list())).split("\0")
    respelled = Spellings.of(token if len(token) <= LONGEST_TOKEN else "" for token in normal)
    choice = np.arange(len(raw))
    choice[numbers] = len(raw) + np.arange(len(numbers))
    return Spellings.join([raw, respelled]).take(choice)
