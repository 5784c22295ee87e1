"""The rules that turn text into tokens, and a plain implementation for queries."""

from __future__ import annotations

import unicodedata
from dataclasses import dataclass
from typing import Literal

LONGEST_TOKEN = 100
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
        category = unicodedata.category(character)[0]
        return "letter" if category in "LN" else "mark" if category == "M" else "separator"

    def normalise(self, token: str) -> str:
        """Return the one spelling that stands for all equivalent ones."""
        token = unicodedata.normalize("NFC", token).replace("\u2019", "'")
        return token if self.keep_case else unicodedata.normalize("NFC", token.lower())
