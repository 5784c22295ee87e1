"""The rules that turn text into tokens, and a plain implementation for queries."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Container, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

from distembed.store.arrays import read_array
from distembed.store.location import Location

LONGEST_TOKEN = 100
# The soft hyphen and the joiners only guide how a word is drawn.
_INVISIBLE = dict.fromkeys([0xAD, 0x200C, 0x200D, 0x2060])
_AROUND = ".,;:!?\"'()[]{}…‘’“”«»¿¡*"
_IDENTIFIER = re.compile(
    r"(?<!_)_*+[a-zA-Z0-9]\w*(?:(?:\.|::|-(?=[0-9])|(?<=[0-9])-)[a-zA-Z0-9_]\w*)*(?:(?:\+\+|#)(?!\w))?"
)
Role = Literal["letter", "mark", "separator"]


@dataclass(frozen=True)
class Tokeniser:
    """Splits text into tokens, as a model's corpus was split.

    Attributes
    ----------
    split
        "words" takes runs of letters, digits and the combining marks that follow them.
        "whitespace" takes everything between white space. "identifiers" is "words", but keeps
        the likes of pg_stat_activity, C++ and v1.2 whole. "vocabulary" is for a model whose words
        came already split: it splits at white space, and `by_vocabulary` goes on from there.
    keep_case
        Whether to leave capitals as they are.
    language
        "tr" and "az" lower I to ı.
    keeps_dot
        Whether İ is lowered to an i with a combining dot, as Python does, or to a plain i.
    """

    split: str = "words"
    keep_case: bool = False
    language: str = ""
    keeps_dot: bool = False

    def __call__(self, text: str) -> list[str]:
        """Return the tokens of a text, less those of over `LONGEST_TOKEN` characters."""
        if self.split == "identifiers":
            tokens = [
                self.normalise(own) for piece in text.split() for own in identifiers_in(piece)
            ]
            return [token for token in tokens if len(token) <= LONGEST_TOKEN]
        runs, current = [], ""
        for character in text + " ":
            role = self.role(character)
            if role == "letter" or (role == "mark" and current):
                current += character
            elif current:
                runs.append(self.normalise(current))
                current = ""
        return [token for token in runs if len(token) <= LONGEST_TOKEN]

    def role(self, character: str) -> Role:
        """Say what a character does in a token."""
        if self.split != "words":
            return "separator" if character.isspace() or character in "\0\ufeff" else "letter"
        if ord(character) in _INVISIBLE:
            return "mark"
        category = unicodedata.category(character)[0]
        return "letter" if category in "LN" else "mark" if category == "M" else "separator"

    def normalise(self, token: str) -> str:
        """Return the one spelling that stands for all equivalent ones."""
        if self.split in ("words", "identifiers") and not token.isascii():
            token = token.translate(_INVISIBLE)
        token = unicodedata.normalize("NFC", token).replace("\u2019", "'")
        return token if self.keep_case else self.lower(token)

    def lower(self, token: str) -> str:
        token = (token.replace("I", "ı") if self.has_dotless_i else token).lower()
        token = token if self.keeps_dot else token.replace("i\u0307", "i")
        return unicodedata.normalize("NFC", token)

    @property
    def has_dotless_i(self) -> bool:
        return self.language in ("tr", "az")

    def known_form(self, word: str, known: Container[str]) -> str | None:
        """Return the word as a vocabulary has it, if it does."""
        if word in known or (word := self.normalise(word)) in known:
            return word
        if self.split == "vocabulary":
            for form in (self.lower(word), word.translate(_INVISIBLE)):
                if form in known:
                    return form
        return None

    def by_vocabulary(self, piece: str, known: Container[str]) -> list[str]:
        """Keep what is known whole, if need be without its punctuation. Split the rest as words."""
        for form in (piece, piece.rstrip(_AROUND), piece[:-1], piece.strip(_AROUND)):
            if form.strip(_AROUND) == piece.strip(_AROUND) and (
                word := self.known_form(form, known)
            ):
                return [word]
        words = replace(self, split="words")(piece)
        return [self.known_form(word, known) or word for word in words]


def identifiers_in(piece: str) -> list[str]:
    if piece.isalnum():
        return [piece]
    shape = piece if piece.isascii() else "".join(map(_shape, piece))
    return [piece[slice(*found.span())] for found in _IDENTIFIER.finditer(shape)]


@cache
def _shape(character: str) -> str:
    """Stand for any letter by "a", and for a mark by a character that only continues a word."""
    if character.isascii():
        return character
    return {"letter": "a", "mark": "é", "separator": " "}[Tokeniser().role(character)]


def with_phrases(
    tokens: list[str], phrases: Mapping[tuple[str, ...], float], longest: int
) -> list[str]:
    """Join the phrases that beat all that they overlap. Of equals, the first wins."""
    found = [
        (start, stop, phrases[own])
        for start in range(len(tokens))
        for stop in range(start + 2, min(start + longest, len(tokens)) + 1)
        if (own := tuple(tokens[start:stop])) in phrases
    ]
    best: dict[int, tuple[float, int, int]] = {}
    for start, stop, score in found:
        for at in range(start, stop):
            best[at] = max(best.get(at, (score, -start, stop)), (score, -start, stop))
    joined = list(tokens)
    for start, stop, score in reversed(found):
        if all(best[at] == (score, -start, stop) for at in range(start, stop)):
            joined[start:stop] = ["_".join(tokens[start:stop])]
    return joined


# In the order in which they rewrite the text: the user's list, then each round of finding pairs.
PHRASE_STAGES = ("listed", "phrases", "longer", "longest")
Phrases = dict[tuple[str, ...], float]


def read_phrases(stage: Location) -> Phrases:
    """Return each phrase's score. A listed one has all its words but the last in `firsts`."""
    columns = (read_array(stage / name).tolist() for name in ("firsts", "seconds", "scores"))
    return {(*first.split("\n"), last): score for first, last, score in zip(*columns, strict=True)}
