"""Which of a model's neighbours are two forms of one word: inflections, or spelling variants.

A shared stem is not enough, since stemmers also join "employer" with "employed" and "hermano"
with "hermana". So the two words must also differ in nothing but an inflection's ending.
"""

import re
import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import Stemmer

WordPair = tuple[str, str]

# Shorter words differ by one letter for any reason, as "is" and "i" do.
_SHORTEST_BASE = 3
# In a language whose endings are not listed here, an inflection adds this many letters at most.
_LONGEST_ADDED_ENDING = 3
# An added vowel often makes a woman's title or name of a man's: señora, Louise, Иванова.
_MAY_BE_FEMININE = re.compile(r"([aeiouyаеиоуыэюяіαηة]|as)$")
# A handful of neighbours fit some language's stemmer by chance.
_LEAST_LEAD_OVER_ENGLISH = 3
# Snowball's second algorithms for languages that it already has.
_ALTERNATIVE_STEMMERS = ("porter", "dutch_porter", "earlymodernenglish")


@dataclass(frozen=True)
class _Grammar:
    """What is known of a language, besides its stemmer.

    Attributes
    ----------
    paradigms
        Sets of endings that one word can take.
    respellings
        Patterns with their replacements, which lead a word's variants to one spelling.
    """

    paradigms: tuple[tuple[str, ...], ...] = ()
    respellings: tuple[tuple[str, str], ...] = ()


_ENGLISH = _Grammar(
    paradigms=(
        ("", "s", "es", "ed", "ing"),
        ("e", "es", "ed", "ing"),
        ("y", "ies", "ied", "ying"),
        # A last consonant may double, as in stop, stops, stopped and stopping.
        *((letter, f"{letter}s", f"{letter * 2}ed", f"{letter * 2}ing") for letter in "bdglmnprt"),
    ),
    respellings=(
        (r"(?<=..)our", "or"),  # colour
        (r"(?<=...[iy])s(?=(e[drs]?|ers|ing|ations?|ational)$)", "z"),  # organise
        (r"(?<=..[bt])re(?=s?$)", "er"),  # centre
        (r"(?<=....)ll(?=(ed|ing|ers?|ors?)$)", "l"),  # travelled
        (r"(?<=.)[ao]e(?=...)", "e"),  # mediaeval
        (r"(?<=..f)ence(?=s?$)", "ense"),  # defence
        (r"(?<=...)logue(?=s?$)", "log"),  # catalogue
        (r"dgement", "dgment"),
        (r"sulph", "sulf"),
    ),
)
# A bare "e" and "er" are left out: they also make women's names, and people of places.
_GERMAN = _Grammar(
    paradigms=(
        ("", "s", "es", "en"),
        ("e", "em", "en", "ens", "er", "es"),
        ("el", "eln"),
        ("er", "ern"),
    ),
    respellings=(
        (r"ß", "ss"),
        (r"th", "t"),  # Thür
        (r"c(?=[aoultr])", "k"),  # Cultur
        (r"c(?=[ei])", "z"),  # Centrum
        (r"(?<=...)ier(?=(en|t|te|ten)$)", "ir"),  # studieren, once studiren
        (r"^ae", "ä"),
        (r"^oe", "ö"),
        (r"^ue", "ü"),
    ),
)
_GRAMMARS = {"english": _ENGLISH, "german": _GERMAN}


def forms_of_one_word(neighbours: Iterable[WordPair]) -> set[WordPair]:
    """Return the pairs of neighbours that are inflections or spellings of one word.

    The language is the one whose stemmer joins most of the neighbours.
    """
    pairs = [pair for pair in neighbours if all(map(_is_all_letters, pair))]
    english = _forms_in("english", pairs)
    found = _forms_in(likeliest_language(pairs), pairs)
    if len(found) < len(english) + _LEAST_LEAD_OVER_ENGLISH:
        return english
    return found


def likeliest_language(pairs: Collection[WordPair]) -> str:
    """Return the name of the Snowball stemmer that joins most of these pairs of neighbours."""
    languages = [name for name in Stemmer.algorithms() if name not in _ALTERNATIVE_STEMMERS]
    return max(languages, key=lambda name: (_count_joined(name, pairs), name in _GRAMMARS))


def _is_all_letters(word: str) -> bool:
    """Ids that look alike, as sku-101 and sku-101s do, are still different things."""
    return all(unicodedata.category(character)[0] in "LM" for character in word)


def _count_joined(language: str, pairs: Collection[WordPair]) -> int:
    """Count the pairs whose words have one stem in a language."""
    stem = Stemmer.Stemmer(language).stemWord
    return sum(stem(first.lower()) == stem(second.lower()) for first, second in pairs)


def _forms_in(language: str, pairs: Collection[WordPair]) -> set[WordPair]:
    """Return the pairs that are forms of one word by the rules of a language."""
    stem = Stemmer.Stemmer(language).stemWord
    grammar = _GRAMMARS.get(language, _Grammar())
    found = set()
    for pair in pairs:
        # Capitals mark names, such as Robert and Roberts. German gives them to every noun.
        if language != "german" and any(word != word.lower() for word in pair):
            continue
        first = pair[0].lower()
        second = pair[1].lower()
        respelled = _respelled(first, grammar)
        is_variant = respelled == _respelled(second, grammar) and len(respelled) >= _SHORTEST_BASE
        same_stem = stem(first) == stem(second)
        if is_variant or (same_stem and _differ_by_inflection(first, second, grammar)):
            found.add(pair)
    return found


def _respelled(word: str, grammar: _Grammar) -> str:
    for pattern, replacement in grammar.respellings:
        word = re.sub(pattern, replacement, word)
    return word


def _differ_by_inflection(first: str, second: str, grammar: _Grammar) -> bool:
    """Say whether two words are one base with two endings that belong together."""
    if grammar.paradigms:
        return any(
            _bases(first, endings) & _bases(second, endings) for endings in grammar.paradigms
        )
    # Without a list of endings, trust only a short one that is added to the whole word.
    base, longer = sorted((first, second), key=len)
    if len(base) < _SHORTEST_BASE or not longer.startswith(base):
        return False
    ending = longer.removeprefix(base)
    return len(ending) <= _LONGEST_ADDED_ENDING and not _MAY_BE_FEMININE.search(ending)


def _bases(word: str, endings: Iterable[str]) -> set[str]:
    """Return what is left of a word without each of these endings that it has."""
    if len(word) < _SHORTEST_BASE:
        return set()
    return {word.removesuffix(ending) for ending in endings if word.endswith(ending)}
