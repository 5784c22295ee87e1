"""The fast tokeniser, and the arrays of token ids that it returns.

A compiled kernel splits the bytes and gives equal tokens one id. Python then normalises each
distinct spelling once. The tokens are the same as those of `Tokeniser`, which has the rules.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from distembed.corpus.tokens.spellings import Spellings
from distembed.corpus.tokens.tokeniser import LONGEST_TOKEN, Tokeniser, identifiers_in
from distembed.kernels import spans

# The kernel's code for each of `Tokeniser.role`'s answers.
_CLASS_OF_ROLE = {"letter": spans.LETTER, "mark": spans.MARK, "separator": spans.SEPARATOR}
# The bit that an ASCII letter has in lower case.
_LOWER_CASE_BIT = np.uint8(0x20)
_FIRST_NON_ASCII = 0x80


@dataclass(frozen=True)
class Tokens:
    """Some text as `ids` into its own table of `spellings`, which may hold a spelling twice.

    A line end is the token "\\n". A token that was too long has the empty spelling.
    """

    ids: np.ndarray
    spellings: Spellings

    @classmethod
    def join(cls, texts: Sequence[Tokens]) -> Tokens:
        """Put texts end to end, and their tables too."""
        ids = np.empty(sum(len(text.ids) for text in texts), np.uint32)
        start = 0
        earlier_spellings = 0
        for text in texts:
            stop = start + len(text.ids)
            np.add(text.ids, np.uint32(earlier_spellings), out=ids[start:stop])
            start = stop
            earlier_spellings += len(text.spellings)
        return cls(ids, Spellings.join([text.spellings for text in texts]))

    @classmethod
    def merge(cls, texts: Sequence[Tokens]) -> Tokens:
        """Put texts end to end, with one id for each spelling that they have in common."""
        if len(texts) == 1:
            return texts[0]
        joined = cls.join(texts)
        new_ids, first_occurrences = joined.spellings.intern()
        return cls(new_ids[joined.ids], joined.spellings.take(first_occurrences))

    def __sizeof__(self) -> int:
        """Dask asks this of a task's result, to know when to spill."""
        return self.ids.nbytes + sys.getsizeof(self.spellings)

    def select(self, positions: slice | np.ndarray) -> Tokens:
        """Return some of the tokens, with only the spellings that they use."""
        ids = self.ids[positions]
        is_used = np.zeros(len(self.spellings), bool)
        is_used[ids] = True
        new_ids = np.cumsum(is_used, dtype=np.uint32) - np.uint32(1)
        return Tokens(new_ids[ids], self.spellings.take(np.flatnonzero(is_used)))

    def respelled(self, tokens_of: Callable[[str], list[str]]) -> Tokens:
        """Put any number of tokens in the place of each spelling but the line end."""
        replacements = [
            [spelling] if spelling == "\n" else tokens_of(spelling)
            for spelling in self.spellings.to_list()
        ]
        sizes = np.array([len(replacement) for replacement in replacements], np.int64)
        words = Spellings.of(word for replacement in replacements for word in replacement)
        new_ids, first_occurrences = words.intern()

        # Each token becomes a run of `words`. Shifting the run's place in the output by the gap
        # between where it ends there and where it ends in `words` gives its indices.
        run_lengths = sizes[self.ids]
        shifts = np.cumsum(sizes)[self.ids] - np.cumsum(run_lengths)
        indices = np.repeat(shifts, run_lengths) + np.arange(run_lengths.sum())
        return Tokens(new_ids[indices], words.take(first_occurrences))

    def counts(self) -> np.ndarray:
        """Return how often each spelling of the table occurs."""
        return np.bincount(self.ids, minlength=len(self.spellings))

    def line_ends(self) -> np.ndarray:
        """Return the positions of the line ends."""
        return np.flatnonzero(self.spellings.are_line_ends()[self.ids])

    def to_lines(self) -> list[list[str]]:
        """Return the words of each line that ends here."""
        words = np.array(self.spellings.to_list(), object)[self.ids]
        *ended_lines, _unfinished = np.split(words, self.line_ends() + 1)
        return [line[:-1].tolist() for line in ended_lines]


LINE_END = Tokens(np.zeros(1, np.uint32), Spellings.of(["\n"]))


def scan(text: bytes, tokeniser: Tokeniser, split: bool = False) -> Tokens:
    """Tokenise valid UTF-8 whose lines end in "\\n".

    If it is `split`, it has NUL between its tokens already, and they are only normalised.
    """
    buffer = np.zeros(len(text) + spans.PADDING, np.uint8)
    buffer[: len(text)] = np.frombuffer(text, np.uint8)
    if not (tokeniser.keep_case or tokeniser.has_dotless_i):
        buffer |= _are_ascii_capitals(buffer).view(np.uint8) * _LOWER_CASE_BIT

    classes = _character_classes(None if split else tokeniser.split)
    for code_point in np.unique(spans.unclassified_points(buffer, classes)).tolist():
        classes[code_point] = _CLASS_OF_ROLE[tokeniser.role(chr(code_point))]

    starts, lengths = spans.split(buffer, classes)
    ids, first_occurrences = spans.intern(buffer, starts, lengths, len(starts))
    spellings = Spellings.cut(buffer, starts[first_occurrences], lengths[first_occurrences])
    tokens = Tokens(ids, spellings)

    if tokeniser.split == "identifiers" and not split:
        tokens = tokens.respelled(identifiers_in)
    if tokeniser.split == "vocabulary":  # The caller respells these by the model's words.
        return tokens
    return Tokens(tokens.ids, _normalise(tokens.spellings, tokeniser))


def _are_ascii_capitals(letters: np.ndarray) -> np.ndarray:
    # Bytes below "A" wrap around to large numbers, so one comparison is enough.
    return letters - np.uint8(ord("A")) < 26


@cache
def _character_classes(split: str | None) -> np.ndarray:
    """Return the class of every code point, for a way to split, or None for text that is split.

    Classifying all of Unicode would be slow, so `scan` fills this table in as it meets characters.
    """
    if split is None:
        classes = np.full(sys.maxunicode + 1, spans.LETTER, np.uint8)
    else:
        classes = np.full(sys.maxunicode + 1, spans.UNCLASSIFIED, np.uint8)
        tokeniser = Tokeniser(split)
        for code_point in range(_FIRST_NON_ASCII):
            classes[code_point] = _CLASS_OF_ROLE[tokeniser.role(chr(code_point))]
    classes[0] = spans.SEPARATOR
    classes[ord("\n")] = spans.LINE_END
    return classes


def _normalise(raw: Spellings, tokeniser: Tokeniser) -> Spellings:
    """Respell the tokens that are long or not ASCII. The others are normal already."""
    is_unusual_byte = raw.letters >= _FIRST_NON_ASCII
    if tokeniser.has_dotless_i:  # `scan` has left its capitals as they were.
        is_unusual_byte |= _are_ascii_capitals(raw.letters)
    with_unusual_bytes = np.searchsorted(raw.starts(), np.flatnonzero(is_unusual_byte), "right") - 1
    is_unusual = raw.lengths > LONGEST_TOKEN
    is_unusual[with_unusual_bytes] = True
    unusual = np.flatnonzero(is_unusual)

    # One call normalises them all: no token holds a NUL, and none changes for standing beside one.
    normal = tokeniser.normalise("\0".join(raw.take(unusual).to_list())).split("\0")
    respelled = Spellings.of(token if len(token) <= LONGEST_TOKEN else "" for token in normal)

    chosen = np.arange(len(raw))
    chosen[unusual] = len(raw) + np.arange(len(unusual))
    return Spellings.join([raw, respelled]).take(chosen)
