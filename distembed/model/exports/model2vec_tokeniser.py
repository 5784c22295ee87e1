"""A model's tokeniser, rebuilt with Hugging Face's `tokenizers`, as model2vec needs it.

The patterns here are in that library's dialect of regular expressions, which is Oniguruma's. They
must follow the rules of `distembed/corpus/tokens/tokeniser.py`.
"""

from __future__ import annotations

from typing import Any

from distembed.corpus.tokens.tokeniser import Tokeniser
from distembed.model.internals import ModelInternals

_UNKNOWN = "[UNK]"
# The soft hyphen and the joiners, which normalising removes.
_INVISIBLE = r"[\x{AD}\x{200C}\x{200D}\x{2060}]"
# All that counts as white space, for use within a character class.
_SPACES = r"\s\x{0}\x{1C}-\x{1F}\x{FEFF}"
# A character within a word, which is a letter, a digit or a combining mark; or in an identifier.
_IN_WORD = r"[\p{L}\p{N}\p{M}]"
_IN_IDENTIFIER = r"[\p{L}\p{N}\p{M}_]"
_IDENTIFIER = (
    # A name, as in _private.
    rf"_*[\p{{L}}\p{{N}}]{_IN_IDENTIFIER}*"
    # Further names, as in os.path, std::vector and utf-8.
    rf"(?:(?:\.|::|-(?=[0-9])|(?<=[0-9])-)[\p{{L}}\p{{N}}_]{_IN_IDENTIFIER}*)*"
    # An ending, as in C++ and C#.
    rf"(?:(?:\+\+|#)(?!{_IN_IDENTIFIER}))?"
)
# What a token is, for each value of `Tokeniser.split` that has a pattern.
_TOKEN_PATTERNS = {
    "words": rf"[\p{{L}}\p{{N}}]{_IN_WORD}*",
    "identifiers": _IDENTIFIER,
    "whitespace": rf"[^{_SPACES}]+",
}
# The brackets that `_bracketing_steps` puts around every word.
_WORD_START = "⟦"
_WORD_END = "⟧"


def static_tokeniser(model: ModelInternals) -> tuple[Any, list[str]]:
    """Return the tokeniser, and the model's word for each of its ids but the last, unknown one."""
    if model.phrase_stages or model.tokeniser.split == "vocabulary":
        return _by_vocabulary(model)
    return _by_pattern(model)


def _by_pattern(model: ModelInternals) -> tuple[Any, list[str]]:
    """Split the text with a pattern, and look up each token."""
    from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers

    words = [word for word in model.words if word != _UNKNOWN]
    ids = {word: number for number, word in enumerate([*words, _UNKNOWN])}
    tokenizer = Tokenizer(models.WordLevel(ids, _UNKNOWN))
    tokenizer.normalizer = normalizers.Sequence(_normalising_steps(model.tokeniser))
    pattern = Regex(_TOKEN_PATTERNS[model.tokeniser.split])
    tokenizer.pre_tokenizer = pre_tokenizers.Split(pattern, "removed", invert=True)
    return tokenizer, words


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
        if token:
            word_of_token.setdefault(token, word)

    # Every token costs between 1 and 1.5, so fewer tokens win. Of two phrases that overlap, the
    # one with the better score costs less.
    phrase_scores = _phrase_scores(model)
    log_probabilities = []
    for token, word in word_of_token.items():
        score = max(0, phrase_scores.get(word, 0))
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
    return {spelling: phrase for phrase, spelling in spellings.items() if phrase in model.rows}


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
    if tokeniser.split != "whitespace":
        steps.append(Replace(Regex(_INVISIBLE), ""))
    steps.append(NFC())
    steps.append(Replace("\u2019", "'"))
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

    gap = r"[^\p{L}\p{N}\p{M}]+" if tokeniser.split == "words" else rf"[{_SPACES}]+"
    inside = "[^ ]" if tokeniser.split == "whitespace" else _IN_WORD
    replacements = []
    if tokeniser.split != "whitespace":
        # A combining mark that follows no letter belongs to no word.
        replacements.append((rf"(?<!{_IN_WORD})\p{{M}}+", ""))
    replacements.append((gap, " "))
    if tokeniser.split == "vocabulary":
        # Signs, such as a full stop, are a token only where they stand alone.
        replacements.append((r"(?<![^ ])(?=[^ \p{L}\p{N}]+(?![^ ]))", _WORD_START))
    replacements.append((rf"(?<!{inside})(?={inside})", _WORD_START))
    replacements.append((rf"(?<={inside})(?!{inside})", _WORD_END))
    return [Replace(Regex(pattern), text) for pattern, text in replacements]
