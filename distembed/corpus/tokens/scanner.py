"""The fast tokeniser, and the arrays of token ids that it returns.

A compiled kernel splits the bytes and gives equal runs one id. Python then rewrites and normalises
each distinct spelling once, if it needs that. The tokens are the same as those of `Tokeniser`,
which has the rules.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from distembed.corpus.tokens.segmenter import WordTest
from distembed.corpus.tokens.spellings import Spellings
from distembed.corpus.tokens.tokeniser import LONGEST_TOKEN, Tokeniser
from distembed.kernels import spans
from distembed.kernels.pairs import count_ids, look_up

# The kernel's code for each of `Tokeniser.role`'s answers.
_CLASS_OF_ROLE = {
    "letter": spans.LETTER,
    "mark": spans.MARK,
    "quote": spans.QUOTE,
    "separator": spans.SEPARATOR,
}
# So many unusual runs are rewritten together. That bounds the memory that their strings take.
_RUNS_AT_ONCE = 1 << 13
_FIRST_NON_ASCII = 0x80


@dataclass(frozen=True)
class Tokens:
    """Some text as `ids` into its own table of `spellings`, which may hold a spelling twice.

    A line end is the token "\\n". A token that was too long has the empty spelling.
    """

    ids: np.ndarray
    spellings: Spellings

    @classmethod
    def of(cls, tokens: Iterable[str]) -> Tokens:
        """Number some tokens in plain Python, which needs no compiled kernel."""
        numbers: dict[str, int] = {}
        ids = [numbers.setdefault(token, len(numbers)) for token in tokens]
        return cls(np.array(ids, np.uint32), Spellings.of(numbers))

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
        sizes = np.array([len(replacement) for replacement in replacements], np.int32)
        words = Spellings.of(word for replacement in replacements for word in replacement)
        new_ids, first_occurrences = words.intern()
        ids = spans.substitute(self.ids, spans.starts_of(sizes), sizes, new_ids)
        return Tokens(ids, words.take(first_occurrences))

    def counts(self) -> np.ndarray:
        """Return how often each spelling of the table occurs."""
        return count_ids(self.ids, len(self.spellings))

    def line_ends(self) -> np.ndarray:
        """Return the positions of the line ends."""
        is_line_end = np.empty(len(self.ids), bool)
        return np.flatnonzero(look_up(self.spellings.are_line_ends(), self.ids, is_line_end))

    def to_lines(self) -> list[list[str]]:
        """Return the words of each line that ends here."""
        words = np.array(self.spellings.to_list(), object)[self.ids]
        *ended_lines, _unfinished = np.split(words, self.line_ends() + 1)
        return [line[:-1].tolist() for line in ended_lines]


LINE_END = Tokens(np.zeros(1, np.uint32), Spellings.of(["\n"]))


def scan(
    text: bytes, tokeniser: Tokeniser, split: bool = False, is_word: WordTest | None = None
) -> Tokens:
    """Tokenise valid UTF-8 whose lines end in "\\n".

    If it is `split`, it has NUL between its tokens already, and they are only normalised.
    Otherwise a run that passes `is_word` is not segmented.
    """
    tokens = _runs(text, tokeniser, split)
    if tokeniser.split == "vocabulary":  # The caller respells these by the model's words.
        return tokens
    speller = tokeniser
    if tokeniser.rewrites and not split:
        tokens = _with_unusual_runs_rewritten(tokens, tokeniser, is_word)
        speller = replace(tokeniser, version=1)  # Nothing is left to fold, so spare the search.
    if tokeniser.split == "identifiers" and not split:
        tokens = tokens.respelled(tokeniser.identifiers_in)
    return Tokens(tokens.ids, _normalise(tokens.spellings, speller))


def scan_runs(text: bytes) -> Tokens:
    """Return whatever stands between spaces, just as it is written."""
    return _runs(text, Tokeniser("whitespace", keep_case=True))


def _runs(text: bytes, tokeniser: Tokeniser, split: bool = False) -> Tokens:
    """Return the runs of letters and the line ends. ASCII is lowered first, where it may be."""
    buffer = np.zeros(len(text) + spans.PADDING, np.uint8)
    buffer[: len(text)] = np.frombuffer(text, np.uint8)
    if not (tokeniser.keep_case or tokeniser.has_dotless_i):
        spans.lower_ascii(buffer)

    table = _character_table(None if split else tokeniser.split, tokeniser.version)
    for code_point in np.unique(spans.unclassified_points(buffer, table.classes)).tolist():
        table.classify(code_point, tokeniser)

    starts, lengths = spans.split(buffer, table.classes)
    ids, first_occurrences = spans.intern(buffer, starts.astype(np.int64), lengths)
    spellings = Spellings.cut(buffer, starts[first_occurrences], lengths[first_occurrences])
    return Tokens(ids, spellings)


def _with_unusual_runs_rewritten(
    runs: Tokens, tokeniser: Tokeniser, is_word: WordTest | None
) -> Tokens:
    """Put in the place of each unusual run the runs that it has once it is rewritten."""
    spellings = runs.spellings
    table = _character_table(tokeniser.split, tokeniser.version)
    unusual = spans.spans_with(spellings.letters, spellings.lengths, table.is_unusual)
    if len(unusual) == 0:
        return runs

    lines = []
    for start in range(0, len(unusual), _RUNS_AT_ONCE):
        batch = spellings.take(unusual[start : start + _RUNS_AT_ONCE]).to_list()
        lines.append(tokeniser.rewrite(batch, is_word).encode() + b"\n")
    rewritten = _runs(b"".join(lines), tokeniser)

    # The new table has the usual spellings, and then all those of the rewritten text.
    usual = np.delete(np.arange(len(spellings)), unusual)
    new_spellings = Spellings.join([spellings.take(usual), rewritten.spellings])
    replacements = np.concatenate([np.arange(len(usual)), len(usual) + rewritten.ids])

    # A usual run is replaced by its own new id, and an unusual one by its line of ids.
    line_ends = rewritten.line_ends()
    line_starts = np.append(0, line_ends[:-1] + 1)
    starts = np.empty(len(spellings), np.int64)
    starts[usual] = np.arange(len(usual))
    starts[unusual] = len(usual) + line_starts
    sizes = np.ones(len(spellings), np.int32)
    sizes[unusual] = line_ends - line_starts
    ids = spans.substitute(runs.ids, starts, sizes, replacements.astype(np.uint32))
    return Tokens(ids, new_spellings)


class _CharacterTable(NamedTuple):
    """For each code point, its class for the kernel, and whether it makes a run unusual."""

    classes: np.ndarray
    is_unusual: np.ndarray

    def classify(self, code_point: int, tokeniser: Tokeniser) -> None:
        character = chr(code_point)
        # The class comes last, since it tells other threads that the entry is whole.
        self.is_unusual[code_point] = tokeniser.is_unusual(character)
        self.classes[code_point] = _CLASS_OF_ROLE[tokeniser.role(character)]


_TABLES: dict[tuple[str | None, int], _CharacterTable] = {}


def _character_table(split: str | None, version: int) -> _CharacterTable:
    """Return the table for a way to split, or for None, that for text which is split already.

    Classifying all of Unicode would be slow, so `_runs` fills it in as it meets characters.
    """
    if (split, version) not in _TABLES:
        # Two threads may both get here, and must end up with one table. `functools.cache` would
        # give each its own, and what one had classified would be missing when it asked again.
        _TABLES.setdefault((split, version), _new_character_table(split, version))
    return _TABLES[split, version]


def _new_character_table(split: str | None, version: int) -> _CharacterTable:
    classes = np.full(sys.maxunicode + 1, spans.LETTER, np.uint8)
    table = _CharacterTable(classes, np.zeros(len(classes), bool))
    if split is not None:
        classes[:] = spans.UNCLASSIFIED
        tokeniser = Tokeniser(split, version=version, segmenter="")
        for code_point in range(_FIRST_NON_ASCII):
            table.classify(code_point, tokeniser)
    classes[0] = spans.SEPARATOR
    classes[ord("\n")] = spans.LINE_END
    return table


def _normalise(raw: Spellings, tokeniser: Tokeniser) -> Spellings:
    """Respell the tokens that are long or not ASCII. The others are normal already."""
    is_respelled = raw.lengths > LONGEST_TOKEN
    characters = _respelled_characters(tokeniser.has_dotless_i)
    is_respelled[spans.spans_with(raw.letters, raw.lengths, characters)] = True
    places = np.flatnonzero(is_respelled)

    # One call normalises them all: no token holds a NUL, and none changes for standing beside one.
    normal = tokeniser.normalise("\0".join(raw.take(places).to_list())).split("\0")
    respelled = Spellings.of(token if len(token) <= LONGEST_TOKEN else "" for token in normal)

    chosen = np.arange(len(raw))
    chosen[places] = len(raw) + np.arange(len(places))
    return Spellings.join([raw, respelled]).take(chosen)


@cache
def _respelled_characters(has_dotless_i: bool) -> np.ndarray:
    """Mark the code points for which a token may need another spelling."""
    marked = np.ones(sys.maxunicode + 1, bool)
    marked[:_FIRST_NON_ASCII] = False
    marked[ord("A") : ord("Z") + 1] = has_dotless_i  # `_runs` has then left the capitals.
    return marked
