"""A model's tokeniser, rebuilt with Hugging Face's `tokenizers`, as model2vec needs it.

The patterns here are in that library's dialect of regular expressions, which is Oniguruma's. They
must follow the rules of `distembed/corpus/tokens/tokeniser.py`.
"""

from __future__ import annotations

import logging
import math
import re
import unicodedata
from collections import defaultdict
from functools import cache
from typing import Any

from distembed.corpus.tokens import folding
from distembed.corpus.tokens.segmenter import UNSPACED, has_unspaced_script, is_much_used
from distembed.corpus.tokens.tokeniser import Tokeniser
from distembed.model.internals import ModelInternals

logger = logging.getLogger(__name__)

_UNKNOWN = "[UNK]"
# All that counts as white space, for use within a character class.
_SPACES = r"\s\x{0}\x{1C}-\x{1F}\x{FEFF}"
# Rare letters that `_folding_steps` puts after a character which NFKC must not merge with another.
_RAISED = "\ua7fb"
_LOWERED = "\ua7fc"
_OTHER_FORM = "\ua7fd"
# No character beyond this one has a compatibility form that NFC leaves.
_LAST_COMPATIBILITY_FORM = 0x1FFFF
_SPACE_BESIDE_UNSPACED = re.compile(f"(?<=[{UNSPACED}]) | (?=[{UNSPACED}])")
# The brackets that `_bracketing_steps` puts around every word.
_WORD_START = "⟦"
_WORD_END = "⟧"


def static_tokeniser(model: ModelInternals) -> tuple[Any, list[str]]:
    """Return the tokeniser, and the model's word for each of its ids but the last, unknown one."""
    has_unspaced_words = model.tokeniser.rewrites and is_much_used(model.words)
    if has_unspaced_words:
        logger.warning(
            "model2vec cannot run the model's segmenter. It splits text without spaces into the "
            "fewest words of the vocabulary, so some of its words will differ."
        )
    if has_unspaced_words or model.phrase_stages or model.tokeniser.split == "vocabulary":
        return _by_vocabulary(model)
    return _by_pattern(model)


def _word_characters(tokeniser: Tokeniser, more: str = "") -> str:
    """Match a letter, a digit or a combining mark, or one of `more`."""
    if not tokeniser.rewrites:
        return rf"[\p{{L}}\p{{N}}\p{{M}}{more}]"
    # Normalising has left only the signs that belong to words, and the slash that it gave ½.
    signs = "" if tokeniser.split == "vocabulary" else "".join(folding.INNER_SIGNS)
    return rf"[\p{{L}}\p{{N}}\p{{M}}{more}{signs}\x{{2044}}&&[^{UNSPACED}]]"


def _token_pattern(tokeniser: Tokeniser) -> str:
    """Match a token of any `Tokeniser.split` but "vocabulary"."""
    if tokeniser.split == "whitespace":
        return rf"[^{_SPACES}]+"
    first = r"[\p{L}\p{N}]"
    unspaced = ""
    if tokeniser.rewrites:  # The few such words that the model has are found if they stand alone.
        first = rf"[\p{{L}}\p{{N}}&&[^{UNSPACED}]]"
        unspaced = f"[{UNSPACED}]+|"
    if tokeniser.split == "words":
        return f"{unspaced}{first}{_word_characters(tokeniser)}*"
    inside = _word_characters(tokeniser, "_")
    return (
        # A name, as in _private.
        rf"{unspaced}_*{first}{inside}*"
        # Further names, as in os.path, std::vector and utf-8.
        rf"(?:(?:\.|::|-(?=[0-9])|(?<=[0-9])-)(?:{first}|_){inside}*)*"
        # An ending, as in C++ and C#.
        rf"(?:(?:\+\+|#)(?!{inside}))?"
    )


def _by_pattern(model: ModelInternals) -> tuple[Any, list[str]]:
    """Split the text with a pattern, and look up each token."""
    from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers

    normalizer = normalizers.Sequence(_normalising_steps(model.tokeniser))
    word_of_token: dict[str, str] = {}
    for word in model.words:
        is_respelled = model.tokeniser.rewrites and not unicodedata.is_normalized("NFKC", word)
        word_of_token.setdefault(normalizer.normalize_str(word) if is_respelled else word, word)
    word_of_token.pop(_UNKNOWN, None)

    ids = {token: number for number, token in enumerate([*word_of_token, _UNKNOWN])}
    tokenizer = Tokenizer(models.WordLevel(ids, _UNKNOWN))
    tokenizer.normalizer = normalizer
    pattern = Regex(_token_pattern(model.tokeniser))
    tokenizer.pre_tokenizer = pre_tokenizers.Split(pattern, "removed", invert=True)
    return tokenizer, list(word_of_token.values())


def _by_vocabulary(model: ModelInternals) -> tuple[Any, list[str]]:
    """Find the longest tokens that the model has, such as "new york" or "C++".

    No pattern can tell where those end. A Unigram model covers a text with the tokens that it
    knows, and brackets around every word keep it from finding "cat" in "category". "Added tokens"
    would be simpler, but model2vec takes minutes to load 200,000 of them.
    """
    from tokenizers import Tokenizer, models, normalizers

    steps = _normalising_steps(model.tokeniser) + _bracketing_steps(model.tokeniser)
    normalizer = normalizers.Sequence(steps)
    word_of_token: dict[str, str] = {}
    for spelling, word in _words_by_spelling(model).items():
        token = normalizer.normalize_str(spelling)
        if token.strip():
            word_of_token.setdefault(token, word)

    # Every token costs between 1 and 1.5, so fewer tokens win. Of two phrases that overlap, the
    # one with the better score costs less, and of two words without spaces, the more frequent.
    phrase_scores = _phrase_scores(model)
    log_probabilities = []
    for token, word in word_of_token.items():
        score = max(0, phrase_scores.get(word, 0))
        if word not in phrase_scores and has_unspaced_script(word):
            score = math.log(model.counts[model.rows[word]] + 1)
        log_probabilities.append((token, -1 - 1 / (2 + score)))
    unknown_id = len(log_probabilities)
    log_probabilities.append((_UNKNOWN, -2.0))

    tokenizer = Tokenizer(models.Unigram(log_probabilities, unk_id=unknown_id))
    tokenizer.normalizer = normalizer
    return tokenizer, list(word_of_token.values())


def _words_by_spelling(model: ModelInternals) -> dict[str, str]:
    """Return the model's words under all the spellings that they have in a text."""
    # Text is split at spaces, so a word that has one is never found.
    words = [word for word in model.words if word.split() == [word]]
    # Of the words that come to one token, such as "Rome" and "rome", the first takes it. That is
    # to be the one in normal spelling.
    normal_first = sorted(words, key=lambda word: model.tokeniser.normalise(word) != word)
    word_of_spelling = {word: word for word in normal_first}
    word_of_spelling.update(_capitalised_forms(model, words))
    word_of_spelling.update(_spaced_phrases(model))
    return word_of_spelling


def _capitalised_forms(model: ModelInternals, words: list[str]) -> dict[str, str]:
    """A model that keeps case still finds "The" as "the", if it lacks the first."""
    tokeniser = model.tokeniser
    if tokeniser.split != "vocabulary" or not tokeniser.keep_case:
        return {}
    word_of_form = {}
    for word in words:
        for form in (word.capitalize(), word.upper()):
            if form not in model.rows and tokeniser.lower(form) == word:
                word_of_form[form] = word
    return word_of_form


def _spaced_phrases(model: ModelInternals) -> dict[str, str]:
    """Return the model's phrases, each under its spelling in a text."""
    spellings: dict[str, str] = {}
    for phrases, _ in model.phrases:
        for words in phrases:
            # A word may itself be a phrase of an earlier round.
            spellings["_".join(words)] = " ".join(spellings.get(word, word) for word in words)
    phrases_by_spelling = {}
    for phrase, spelling in spellings.items():
        if phrase in model.rows:
            phrases_by_spelling[spelling] = phrase
            if model.tokeniser.rewrites:
                phrases_by_spelling[_SPACE_BESIDE_UNSPACED.sub("", spelling)] = phrase
    return phrases_by_spelling


def _phrase_scores(model: ModelInternals) -> dict[str, float]:
    scores = {}
    for phrases, _ in model.phrases:
        for words, score in phrases.items():
            scores["_".join(words)] = score
    return scores


def _normalising_steps(tokeniser: Tokeniser) -> list[Any]:
    """Follow `Tokeniser.normalise`, step by step."""
    from tokenizers import Regex
    from tokenizers.normalizers import NFC, Lowercase, Replace

    steps: list[Any] = []
    if tokeniser.rewrites:
        steps += _folding_steps(tokeniser)
    elif tokeniser.split != "whitespace":
        steps.append(Replace(Regex(f"[{folding.INVISIBLE}]"), ""))
    steps.append(NFC())
    steps.append(Replace("\u2019", "'"))
    if tokeniser.version > 1 and tokeniser.split == "whitespace":
        steps.append(Replace(Regex(folding.CYRILLIC_APOSTROPHE), "'"))
    if tokeniser.keep_case:
        return steps
    if tokeniser.has_dotless_i:
        steps.append(Replace("I", "ı"))
    steps.append(Replace(Regex(_final_sigma(tokeniser)), "ς"))
    steps.append(Lowercase())
    if not tokeniser.keeps_dot:
        steps.append(Replace("i\u0307", "i"))
    steps.append(NFC())
    return steps


def _folding_steps(tokeniser: Tokeniser) -> list[Any]:
    """Follow `folding`. A step for each character would be slow, so NFKC does the folding.

    It would fold more than we do. So each such character first gets a letter that keeps it apart:
    x² becomes x2ꟻ, in the text and in the vocabulary.
    """
    from tokenizers import Regex
    from tokenizers.normalizers import NFKC, Replace

    dropped = "".join(form for form, plain in folding.FOLDS.items() if not plain)
    steps: list[Any] = [Replace(Regex(f"[{dropped}]"), "")]
    for marker, characters in _unfolded_forms().items():
        # The marker comes after, since `tokenizers` fails on what is put before a text's start.
        pattern = f"[{characters}]" if marker == " " else f"(?<=[{characters}])"
        steps.append(Replace(Regex(pattern), marker))
    steps.append(NFKC())
    for sign, pattern in folding.INNER_SIGNS.items():
        steps.append(Replace(Regex(pattern), sign))
    if tokeniser.split != "vocabulary":  # Its words may hold any sign.
        steps.append(Replace(Regex(folding.STRAY_SIGN), " "))
    return steps


@cache
def _unfolded_forms() -> dict[str, str]:
    """Return the characters that NFKC changes and we keep, under the marker that each gets.

    A symbol such as ™ is replaced by a space, or it would join its word.
    """
    forms: dict[str, str] = defaultdict(str)
    forms[" "] = "\N{FRACTION SLASH}"
    for character in map(chr, range(_LAST_COMPATIBILITY_FORM + 1)):
        canonical_form = unicodedata.normalize("NFC", character)
        is_kept = unicodedata.normalize("NFKC", character) == canonical_form
        if is_kept or character in folding.FOLDS or has_unspaced_script(character):
            continue
        kind = unicodedata.decomposition(character).split()[0]
        marker = {"<super>": _RAISED, "<sub>": _LOWERED}.get(kind, _OTHER_FORM)
        is_in_words = unicodedata.category(character)[0] in "LNM"
        forms[marker if is_in_words else " "] += character
    return forms


def _final_sigma(tokeniser: Tokeniser) -> str:
    """Match a Σ that ends a word. Python lowers it to ς, and `Lowercase` always to σ."""
    # Unicode looks past full stops and apostrophes, but in most tokenisers they end the token.
    ignored = r"\p{Case_Ignorable}" if tokeniser.split == "whitespace" else r"[\p{Mn}\p{Me}\p{Lm}]"
    after_letter = rf"(?:(?<=\p{{Cased}})|(?<=\p{{Cased}}{ignored}))"
    return rf"{after_letter}Σ(?!{ignored}*\p{{Cased}})"


def _bracketing_steps(tokeniser: Tokeniser) -> list[Any]:
    """Turn "new,  york" into "⟦new⟧ ⟦york⟧"."""
    from tokenizers import Regex
    from tokenizers.normalizers import Replace

    in_word = _word_characters(tokeniser)
    # Letters of an unspaced script are kept but get no brackets, so a word may start at any.
    kept = f"[{in_word}{UNSPACED}]" if tokeniser.rewrites else in_word
    gap = f"[^{kept}]+" if tokeniser.split == "words" else rf"[{_SPACES}]+"
    inside = "[^ ]" if tokeniser.split == "whitespace" else in_word
    replacements = []
    if tokeniser.split != "whitespace":
        # A combining mark that follows no letter belongs to no word.
        replacements.append((rf"(?<!{kept})\p{{M}}+", ""))
    replacements.append((gap, " "))
    if tokeniser.split == "vocabulary":
        # Signs, such as a full stop, are a token only where they stand alone.
        replacements.append((r"(?<![^ ])(?=[^ \p{L}\p{N}]+(?![^ ]))", _WORD_START))
    replacements.append((rf"(?<!{inside})(?={inside})", _WORD_START))
    replacements.append((rf"(?<={inside})(?!{inside})", _WORD_END))
    return [Replace(Regex(pattern), text) for pattern, text in replacements]
