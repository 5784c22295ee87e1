"""The rules that turn text into tokens and join phrases, in plain Python.

Queries use these directly, so that a lookup loads no compiler. `scanner` and `phrase_table` apply
the same rules to a whole corpus.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Container, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal, NamedTuple

from distembed.store.arrays import read_array
from distembed.store.location import Location

# The most characters of a token.
LONGEST_TOKEN = 100
# The stages that join phrases, in the order in which they rewrite the text: the user's list, and
# then each round of finding pairs.
PHRASE_STAGES = ("listed", "phrases", "longer", "longest")

# A table for `str.translate` that deletes the soft hyphen and the joiners. They only guide how a
# word is drawn.
_INVISIBLE = dict.fromkeys([0xAD, 0x200C, 0x200D, 0x2060])
# What may stand around a word without belonging to it.
_PUNCTUATION = ".,;:!?\"'()[]{}…‘’“”«»¿¡*"
_IDENTIFIER = re.compile(
    r"""
    (?<!_) _*+ [a-zA-Z0-9] \w*            # A name, with any underscores before it.
    (?:
        (?: \. | :: | -(?=[0-9]) | (?<=[0-9])- )  # A dot, two colons, or a hyphen beside a digit,
        [a-zA-Z0-9_] \w*                          # and a further name.
    )*
    (?: (?: \+\+ | \# ) (?!\w) )?         # The ending of C++ or C#.
    """,
    re.VERBOSE,
)
# The character that stands for any non-ASCII one of a role, when `_IDENTIFIER` is matched. "é" is
# in \w but not in [a-zA-Z0-9], so a mark can continue a name but not start one.
_STAND_INS = {"letter": "a", "mark": "é", "separator": " "}

Role = Literal["letter", "mark", "separator"]
# Each phrase, as its words, with its score.
Phrases = dict[tuple[str, ...], float]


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
            raw_tokens = [name for run in text.split() for name in identifiers_in(run)]
        else:
            raw_tokens = self._runs_of_letters(text)
        tokens = [self.normalise(token) for token in raw_tokens]
        return [token for token in tokens if len(token) <= LONGEST_TOKEN]

    def _runs_of_letters(self, text: str) -> list[str]:
        runs = []
        current = ""
        for character in text:
            role = self.role(character)
            if role == "letter" or (role == "mark" and current):
                current += character
            elif current:
                runs.append(current)
                current = ""
        if current:
            runs.append(current)
        return runs

    def role(self, character: str) -> Role:
        """Say whether a character can start a token, can only continue one, or separates them."""
        if self.split != "words":
            is_space = character.isspace() or character in "\0\ufeff"
            return "separator" if is_space else "letter"
        category = unicodedata.category(character)[0]
        if category == "M" or ord(character) in _INVISIBLE:
            return "mark"
        if category in "LN":  # Unicode's letters and numbers
            return "letter"
        return "separator"

    def normalise(self, token: str) -> str:
        """Return the one spelling that stands for all equivalent ones."""
        if self.split in ("words", "identifiers") and not token.isascii():
            token = token.translate(_INVISIBLE)
        token = unicodedata.normalize("NFC", token)
        token = token.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
        return token if self.keep_case else self.lower(token)

    def lower(self, token: str) -> str:
        """Return a token in lower case, by the rules of the language."""
        if self.has_dotless_i:
            token = token.replace("I", "ı")
        token = token.lower()
        if not self.keeps_dot:
            token = token.replace("i\N{COMBINING DOT ABOVE}", "i")
        return unicodedata.normalize("NFC", token)

    @property
    def has_dotless_i(self) -> bool:
        return self.language in ("tr", "az")

    def known_form(self, word: str, known: Container[str]) -> str | None:
        """Return the word as a vocabulary spells it, or None if the vocabulary lacks it."""
        if word in known:
            return word
        normal = self.normalise(word)
        if normal in known:
            return normal
        if self.split == "vocabulary":  # Another tool made its words, by rules that we do not know.
            for form in (self.lower(normal), normal.translate(_INVISIBLE)):
                if form in known:
                    return form
        return None

    def by_vocabulary(self, run: str, known: Container[str]) -> list[str]:
        """Return the tokens of a run of characters between spaces.

        It stays whole if it is known, if need be without its punctuation. Otherwise it is split
        as "words" would split it.
        """
        bare = run.strip(_PUNCTUATION)
        # Dropping only the last character finds "U.S." in "U.S.,".
        for form in (run, run.rstrip(_PUNCTUATION), run[:-1], bare):
            if form.strip(_PUNCTUATION) != bare:
                continue
            word = self.known_form(form, known)
            if word:
                return [word]
        words = replace(self, split="words")(run)
        return [self.known_form(word, known) or word for word in words]


def identifiers_in(run: str) -> list[str]:
    """Return the identifiers in a run of characters between spaces."""
    if run.isalnum():
        return [run]
    outline = run if run.isascii() else "".join(map(_stand_in, run))
    return [run[match.start() : match.end()] for match in _IDENTIFIER.finditer(outline)]


@cache
def _stand_in(character: str) -> str:
    if character.isascii():
        return character
    return _STAND_INS[Tokeniser().role(character)]


# Phrases


class _Match(NamedTuple):
    """An occurrence of a phrase in a list of tokens."""

    start: int
    stop: int
    score: float

    @property
    def positions(self) -> range:
        return range(self.start, self.stop)

    @property
    def rank(self) -> tuple[float, int, int]:
        """The higher score wins, then the earlier start, and then the longer phrase."""
        return self.score, -self.start, self.stop


def with_phrases(
    tokens: list[str], phrases: Mapping[tuple[str, ...], float], longest: int
) -> list[str]:
    """Join each phrase that outranks all that it overlaps. None has over `longest` words."""
    matches = []
    for start in range(len(tokens)):
        for stop in range(start + 2, min(start + longest, len(tokens)) + 1):
            words = tuple(tokens[start:stop])
            if words in phrases:
                matches.append(_Match(start, stop, phrases[words]))

    best_at_position: dict[int, _Match] = {}
    for match in sorted(matches, key=lambda match: match.rank):
        for position in match.positions:
            best_at_position[position] = match

    joined = list(tokens)
    for match in reversed(matches):  # From the right, so that earlier positions stay as they are.
        if all(best_at_position[position] is match for position in match.positions):
            joined[match.start : match.stop] = ["_".join(tokens[match.start : match.stop])]
    return joined


def read_phrases(stage: Location) -> Phrases:
    """Return the phrases of one of the `PHRASE_STAGES`.

    `seconds` has each phrase's last word, and `firsts` all the others, with "\\n" between them.
    """
    firsts = read_array(stage / "firsts").tolist()
    seconds = read_array(stage / "seconds").tolist()
    scores = read_array(stage / "scores").tolist()
    phrases = {}
    for first, second, score in zip(firsts, seconds, scores, strict=True):
        words = (*first.split("\n"), second)
        phrases[words] = score
    return phrases
