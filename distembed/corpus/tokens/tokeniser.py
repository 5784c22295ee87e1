"""The rules that turn text into tokens and join phrases, in plain Python.

Queries use these directly, so that a lookup loads no compiler. `scanner` and `phrase_table` apply
the same rules to a whole corpus.

Text is split into runs of letters. Nearly always a run is a token. An *unusual* one is rewritten
first, by `folding` and `segmenter`, and is then split again. Last, each token is normalised.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Literal, NamedTuple

from distembed.corpus.tokens import folding
from distembed.corpus.tokens.segmenter import UNSPACED, WordTest, has_unspaced_script, segment
from distembed.store.arrays import read_array
from distembed.store.location import Location
from distembed.version import installed_segmenter

# The most characters of a token.
LONGEST_TOKEN = 100
# The stages that join phrases, in the order in which they rewrite the text: the user's list, and
# then each round of finding pairs.
PHRASE_STAGES = ("listed", "phrases", "longer", "longest")

_INVISIBLE = re.compile(f"[{folding.INVISIBLE}]")
_CYRILLIC_APOSTROPHE = re.compile(folding.CYRILLIC_APOSTROPHE)
_SIGNS = folding.QUOTES + folding.MIDDLE_DOTS
# The characters for which a run is rewritten. NFC makes signs of the two Greek ones.
_UNUSUAL = re.compile(
    f"[{folding.FOLDABLE}{_SIGNS}{folding.LETTER_APOSTROPHE}\u0387\u1fef{UNSPACED}]"
)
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

Role = Literal["letter", "mark", "quote", "separator"]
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
    version
        The version of the rules. A stored model keeps its own. The first folded nothing but NFC,
        kept no sign within a word, and segmented no script.
    segmenter
        The library that segmented the corpus, with its version; empty if none may have.
    """

    split: str = "words"
    keep_case: bool = False
    language: str = ""
    keeps_dot: bool = False
    version: int = 2
    segmenter: str = field(default_factory=installed_segmenter)

    def __post_init__(self) -> None:
        if not self.rewrites:
            object.__setattr__(self, "segmenter", "")  # The class is frozen.

    @property
    def rewrites(self) -> bool:
        """Whether unusual runs are folded and segmented. What "whitespace" splits may be ids."""
        return self.version > 1 and self.split != "whitespace"

    def __call__(self, text: str, is_word: WordTest | None = None) -> list[str]:
        """Return the tokens of a text, less those of over `LONGEST_TOKEN` characters.

        A run that passes `is_word`, in its normal spelling, is not segmented.
        """
        return [token for token in self.spellings(text, is_word) if token]

    def spellings(
        self, text: str, is_word: WordTest | None = None, known: Container[str] | None = None
    ) -> list[str]:
        """Return the tokens of a text, with the empty spelling for each that is too long."""
        if text.isascii() and text.isalnum():  # A plain word needs none of the rules.
            return [self.spelling(text)]
        runs = []
        for run in self._runs_of_letters(text):
            if self.is_unusual(run):
                runs += self._runs_of_letters(self.rewrite([run], is_word, known))
            else:
                runs.append(run)
        if self.split == "identifiers":
            runs = [name for run in runs for name in self.identifiers_in(run)]
        return [self.spelling(run) for run in runs]

    def spelling(self, run: str) -> str:
        """Return a run's normal spelling, or the empty one if that is too long."""
        token = self.normalise(run)
        return token if len(token) <= LONGEST_TOKEN else ""

    def _runs_of_letters(self, text: str) -> list[str]:
        runs = []
        current = ""
        for character in text:
            role = self.role(character)
            if role == "quote":
                role = "separator" if current[-1:].isascii() else "letter"
            if role == "letter" or (role == "mark" and current):
                current += character
            elif current:
                runs.append(current)
                current = ""
        if current:
            runs.append(current)
        return runs

    def role(self, character: str) -> Role:
        """Say what a character does to a run.

        A letter starts or continues one, a mark only continues one, and a separator ends it. A
        quote continues one only after a character beyond ASCII, so English never needs rewriting.
        """
        if self.split != "words":
            is_space = character.isspace() or character in "\0\ufeff"
            return "separator" if is_space else "letter"
        if not self.rewrites:
            return _plain_role(character)
        return _role_when_folded(character)

    def is_unusual(self, run: str) -> bool:
        """Whether a run must be rewritten. That depends only on which characters it has."""
        return self.rewrites and _UNUSUAL.search(run) is not None

    def rewrite(
        self,
        runs: Sequence[str],
        is_word: WordTest | None = None,
        known: Container[str] | None = None,
    ) -> str:
        """Return a line for each run, which has it folded, and with spaces between its words."""
        text = folding.without_stray_signs(folding.fold("\n".join(runs)))
        if is_word is None:
            return segment(text, known)

        # All the pieces that need it are segmented in one call, and then put back.
        pieces = re.split("([ \n])", text)
        chosen = [
            index
            for index, piece in enumerate(pieces)
            if has_unspaced_script(piece) and not is_word(self._in_case(piece))
        ]
        segmented = segment("\n".join(pieces[index] for index in chosen), known).split("\n")
        for index, words in zip(chosen, segmented, strict=False):
            pieces[index] = words
        return "".join(pieces)

    def identifiers_in(self, run: str) -> list[str]:
        """Return the identifiers in a run of characters between spaces, once it is rewritten."""
        if run.isalnum():
            return [run]
        outline = run
        if not run.isascii():
            outline = "".join(_stand_in(character, self.rewrites) for character in run)
        return [run[match.start() : match.end()] for match in _IDENTIFIER.finditer(outline)]

    def normalise(self, token: str) -> str:
        """Return the one spelling that stands for all equivalent ones."""
        if token.isascii():
            return self._in_case(token)
        if self.rewrites:
            token = folding.fold(token)
        elif self.split in ("words", "identifiers"):
            token = _INVISIBLE.sub("", token)
        token = unicodedata.normalize("NFC", token)
        token = token.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
        if self.version > 1 and self.split == "whitespace":
            token = _CYRILLIC_APOSTROPHE.sub("'", token)
        return self._in_case(token)

    def _in_case(self, token: str) -> str:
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
            unfolded = replace(self, version=1).normalise(word)
            forms = (unfolded, self.lower(unfolded), self.lower(normal))
            for form in (*forms, _INVISIBLE.sub("", unfolded)):
                if form in known:
                    return form
        return None

    def runs_between_spaces(self, line: str) -> list[str]:
        """Cut a line at white space, which no token of any tokeniser spans."""
        if self.split == "words":
            return line.split()
        return line.replace("\0", " ").replace("\ufeff", " ").split()

    def by_vocabulary(self, run: str, known: Container[str]) -> list[str]:
        """Return the tokens of a run of characters between spaces.

        It stays whole if it is known, if need be without its punctuation. Otherwise it is split
        as "words" would split it, but into the known words of an unspaced script.
        """
        bare = run.strip(_PUNCTUATION)
        # Dropping only the last character finds "U.S." in "U.S.,".
        for form in (run, run.rstrip(_PUNCTUATION), run[:-1], bare):
            if form.strip(_PUNCTUATION) != bare:
                continue
            word = self.known_form(form, known)
            if word:
                return [word]
        words = replace(self, split="words").spellings(run, known.__contains__, known)
        return [self.known_form(word, known) or word for word in words if word]


def _plain_role(character: str) -> Role:
    category = unicodedata.category(character)[0]
    if category == "M" or character in folding.INVISIBLE:
        return "mark"
    if category in "LN":  # Unicode's letters and numbers
        return "letter"
    return "separator"


@cache
def _role_when_folded(character: str) -> Role:
    folded = folding.fold_character(character)
    if not folded or folded in folding.MIDDLE_DOTS:
        return "mark"
    if folded in folding.QUOTES:
        return "quote"
    return _plain_role(folded.lstrip()[:1] or " ")


@cache
def _stand_in(character: str, is_rewritten: bool) -> str:
    if is_rewritten and character in _SIGNS:  # Those that are left belong to their words.
        return _STAND_INS["mark"]
    if character.isascii():
        return character
    return _STAND_INS[_plain_role(character)]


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
