"""The rules that turn text into tokens, and a plain implementation for queries."""

from __future__ import annotations

import itertools
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

LONGEST_TOKEN = 100
PHRASE_REACH = 2
# The soft hyphen and the joiners only guide how a word is drawn.
_INVISIBLE = dict.fromkeys([0xAD, 0x200C, 0x200D, 0x2060])
Role = Literal["letter", "mark", "separator"]


@dataclass(frozen=True)
class Tokeniser:
    """Splits text into tokens, as a model's corpus was split.

    Attributes
    ----------
    split
        "words" takes runs of letters, digits and the combining marks that follow them.
        "whitespace" takes everything between white space.
    keep_case
        Whether to leave capitals as they are.
    """

    split: str = "words"
    keep_case: bool = False

    def __call__(self, text: str) -> list[str]:
        """Return the tokens of a text, less those of over `LONGEST_TOKEN` characters."""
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
        if self.split == "whitespace":
            return "separator" if character.isspace() or character in "\0\ufeff" else "letter"
        if ord(character) in _INVISIBLE:
            return "mark"
        category = unicodedata.category(character)[0]
        return "letter" if category in "LN" else "mark" if category == "M" else "separator"

    def normalise(self, token: str) -> str:
        """Return the one spelling that stands for all equivalent ones."""
        if self.split == "words" and not token.isascii():
            token = token.translate(_INVISIBLE)
        token = unicodedata.normalize("NFC", token).replace("\u2019", "'")
        return token if self.keep_case else unicodedata.normalize("NFC", token.lower())


def choose_joins(scores: np.ndarray) -> np.ndarray:
    """Given each adjacent pair's score, or -inf, join those that beat the pairs they overlap.

    A token's fate then depends on `PHRASE_REACH` tokens each way, wherever the text is cut.
    """
    padded = np.concatenate([[-np.inf], scores, [-np.inf]])
    return (scores > padded[:-2]) & (scores >= padded[2:])


def with_phrases(tokens: list[str], phrases: Mapping[tuple[str, str], float]) -> list[str]:
    scores = [phrases.get(pair, -np.inf) for pair in itertools.pairwise(tokens)]
    joined = list(tokens)
    for at in np.flatnonzero(choose_joins(np.array(scores)))[::-1]:
        joined[at : at + 2] = [f"{tokens[at]}_{tokens[at + 1]}"]
    return joined
