"""The terms by which an index matches a query with its text.

Text becomes words, and each word becomes a term: its stem, known by a 64-bit hash. An identifier
gives several words, so that it matches both as a whole and by its parts:

    pg_catalog.getUser   pg_catalog.getuser  pg_catalog  pg  catalog  getuser  get  user

This is plain Python, so that a query waits for no compiler.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import blake2b

import numpy as np
import Stemmer

from distembed.corpus.tokens.tokeniser import LONGEST_TOKEN, Tokeniser
from distembed.errors import InputError

# The choices of `--language` that take words as they are. These languages do not inflect, or have
# no Snowball stemmer.
_UNSTEMMED = ("none", "zh", "ja", "ko", "th", "vi")

# Words that say little of a text's subject. Other languages' are known by their frequency alone.
_ENGLISH_STOP_WORDS = """
    a about after against all also am an and any are as at be because been before being between
    both but by can could did do does doing during each for from had has have having he her here
    him his how i if in into is it its itself just may me might more most must my no nor not of on
    only or other our s shall she should so some such t than that the their them then there these
    they this those through thus to too us very was we were what when where whether which while
    who whom whose why will with would you your
"""

_OUTER_PUNCTUATION = ".,;:!?\"'()[]{}<>*`"
# A run with one of these is a code, an address or a name from a program, and no hyphenated prose.
_SIGN_OF_A_CODE = re.compile(r"[\d_@]")
_NOT_TO_STEM = re.compile(r"[\d_@.:/+#-]")
_QUALIFIER_END = re.compile(r"\.|::")
# Where a capital starts a new part of a name, as in getUser and HTTPServer.
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")


@dataclass(frozen=True)
class Analyser:
    """Turns text into words and terms, in the same way for documents and for queries.

    Attributes
    ----------
    tokeniser
        It splits at identifiers, and lowers their case.
    language
        The stemmer's language, as a code such as "en".
    """

    tokeniser: Tokeniser
    language: str

    @classmethod
    def of_language(cls, language: str) -> Analyser:
        """Return the analyser for a new index, or refuse a language that is unknown."""
        language = language.lower()
        if language not in _UNSTEMMED:
            try:
                Stemmer.Stemmer(language)
            except (KeyError, UnicodeError):
                raise InputError(
                    f"--language {language} has no stemmer. Give none, or a code such as de for "
                    f"one of {', '.join(Stemmer.algorithms())}."
                ) from None
        has_dotless_i = language in ("tr", "tur", "turkish")
        return cls(Tokeniser("identifiers", language="tr" if has_dotless_i else ""), language)

    def words(self, text: str) -> list[str]:
        """Return a text's words in lower case. An identifier stands before its parts."""
        return [word for run in text.split() for word in self.words_of_run(run)]

    def is_one_word(self, text: str) -> bool:
        """Say whether a text's first word is all of it, as for a name, but not for "well-known"."""
        words = self.words(text)
        whole = self.tokeniser.normalise(text.strip().strip(_OUTER_PUNCTUATION))
        return words[:1] == [whole]

    def words_of_run(self, run: str) -> list[str]:
        """Return the words of a run of characters between spaces."""
        bare = run.strip(_OUTER_PUNCTUATION)
        is_plain = bare.isascii() and bare.isalnum() and len(bare) <= LONGEST_TOKEN
        if is_plain and (bare.islower() or bare.isdigit()):
            return [bare]
        if is_plain:
            return self._word_and_humps(bare)

        words = []
        identifiers = self._identifiers(run)
        is_code = bare.isascii() and _SIGN_OF_A_CODE.search(bare) and len(bare) <= LONGEST_TOKEN
        if is_code and len(identifiers) > 1:
            words.append(self.tokeniser.lower(bare))
        for identifier in identifiers:
            words += self._whole_and_parts(identifier)
        return words

    def _whole_and_parts(self, identifier: str) -> list[str]:
        if identifier.isalnum():
            return self._word_and_humps(identifier)
        names = _QUALIFIER_END.split(identifier)
        if len(names) > 1:
            parts = [word for name in names for word in self._whole_and_parts(name)]
            return [self.tokeniser.lower(identifier), *parts]
        plain_words = self._plain_words(identifier)
        parts = [part for word in plain_words for part in self._word_and_humps(word)]
        if plain_words == [identifier]:  # It only has marks, as most words of Hindi do.
            return parts
        return [self.tokeniser.lower(identifier), *parts]

    def _word_and_humps(self, word: str) -> list[str]:
        humps = [] if word.istitle() else _HUMP.split(word)
        spellings = [word, *humps] if len(humps) > 1 else [word]
        return [self.tokeniser.lower(spelling) for spelling in spellings]

    @cached_property
    def _identifiers(self) -> Tokeniser:
        return replace(self.tokeniser, keep_case=True)

    @cached_property
    def _plain_words(self) -> Tokeniser:
        return replace(self.tokeniser, split="words", keep_case=True)

    def terms(self, words: Sequence[str]) -> np.ndarray:
        """Return the hash of each word's stem; uint64, shape (words,)."""
        if self.language in _UNSTEMMED:
            return _hashes(words)
        # A stemmer cannot be shared between threads, and making one costs next to nothing.
        stems = Stemmer.Stemmer(self.language, maxCacheSize=0).stemWords(words)
        pairs = zip(words, stems, strict=True)
        return _hashes(word if _NOT_TO_STEM.search(word) else stem for word, stem in pairs)

    @cached_property
    def stop_words(self) -> list[str]:
        is_english = self.language in ("en", "eng", "english")
        return _ENGLISH_STOP_WORDS.split() if is_english else []

    @cached_property
    def stop_terms(self) -> frozenset[int]:
        return frozenset(self.terms(self.stop_words).tolist())


def _hashes(stems: Iterable[str]) -> np.ndarray:
    digests = [blake2b(stem.encode(errors="replace"), digest_size=8).digest() for stem in stems]
    return np.frombuffer(bytearray().join(digests), "<u8")


def stemmer_version() -> str:
    """Another version of the stemmers may give some words other stems."""
    return Stemmer.version()
