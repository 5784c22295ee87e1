"""A model2vec folder, whose plain mean of rows comes close to the model's own pooling."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from distembed.corpus.files.own_outputs import first_bytes, json_object
from distembed.corpus.tokens.tokeniser import Tokeniser
from distembed.model.exports.export import Export, origin_of
from distembed.model.model import Model
from distembed.store.location import Location


def _save(model: Model, folder: Path) -> None:
    from model2vec import StaticModel

    tokeniser, words = static_tokeniser(model)
    vectors = np.pad(_baked(model, words), ((0, 1), (0, 0)))  # The last row is for unknown words.
    config = {"distembed": origin_of(model)}
    # Without max_length=None, `encode` would read only the first 512 tokens of a text.
    StaticModel(vectors, tokeniser, config, normalize=True, max_length=None).save_pretrained(folder)


def _baked(model: Model, words: list[str]) -> np.ndarray:
    """Return rows that hold the pooling's weights, so that their plain mean does the pooling."""
    from distembed.model.pooling.hybrid import summands

    pooler = model.internal.pooler
    options = model.internal.pooling_options({})
    # Each word once, however many spellings lead to it, since `summands` weighs by frequency.
    alone = ([word] for word in model.words)
    if options.is_hashed:
        batches = (pooler.sentences(tokens, options) for tokens in pooler.scan_items(alone))
        rows = summands(batches, pooler.width(options))
    else:
        rows = pooler.embed_items(alone, options, normalise=False)
    return rows[[model.internal.rows[word] for word in words]]


def _recognises(folder: Location) -> bool:
    """Release 0.2 recorded no origin. It is known by its tokeniser of whole words."""
    if "distembed" in json_object(folder / "config.json"):
        return True
    tokeniser = first_bytes(folder / "tokenizer.json")
    has_our_parts = b'"WordLevel"' in tokeniser and b'"Removed"' in tokeniser
    return has_our_parts and (folder / "modules.json").exists()


MODEL2VEC = Export(
    "model2vec",
    names="model2vec$",
    folder=_save,
    extra="model2vec",
    recognises=_recognises,
    contents=("README.md", "config.json", "model.safetensors", "modules.json", "tokenizer.json"),
)


UNKNOWN = "[UNK]"
_INVISIBLE = r"[\x{AD}\x{200C}\x{200D}\x{2060}]"
_SPACES = r"\s\x{0}\x{1C}-\x{1F}\x{FEFF}"
_WORD = r"[\p{L}\p{N}][\p{L}\p{N}\p{M}]*"
_PART = r"[\p{L}\p{N}\p{M}_]"
_IDENTIFIER = (
    rf"_*[\p{{L}}\p{{N}}]{_PART}*"
    rf"(?:(?:\.|::|-(?=[0-9])|(?<=[0-9])-)[\p{{L}}\p{{N}}_]{_PART}*)*"
    rf"(?:(?:\+\+|#)(?!{_PART}))?"
)
_TOKEN_PATTERNS = {"words": _WORD, "identifiers": _IDENTIFIER, "whitespace": rf"[^{_SPACES}]+"}
_IN_WORD = r"[\p{L}\p{N}\p{M}]"
_START = "⟦"
_END = "⟧"


def static_tokeniser(model: Model) -> tuple[Any, list[str]]:
    """Return the tokeniser, and the model's word for each of its ids but the last, unknown one."""
    if model.internal.phrase_stages or model.internal.tokeniser.split == "vocabulary":
        return _by_vocabulary(model)
    return _by_pattern(model)


def _by_pattern(model: Model) -> tuple[Any, list[str]]:
    """Split the text with a pattern, and look up each token."""
    from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers

    words = [word for word in model.words if word != UNKNOWN]
    ids = {word: number for number, word in enumerate([*words, UNKNOWN])}
    theirs = Tokenizer(models.WordLevel(ids, UNKNOWN))
    theirs.normalizer = normalizers.Sequence(_normalising_steps(model.internal.tokeniser))
    pattern = Regex(_TOKEN_PATTERNS[model.internal.tokeniser.split])
    theirs.pre_tokenizer = pre_tokenizers.Split(pattern, "removed", invert=True)
    return theirs, words


def _by_vocabulary(model: Model) -> tuple[Any, list[str]]:
    """Find the longest tokens that the model has, such as "new york" or "C++".

    No pattern can tell where those end. A Unigram model covers a text with the pieces that it
    knows, and brackets around every word keep it from finding "cat" in "category". "Added tokens"
    would be simpler, but model2vec takes minutes to load 200,000 of them.
    """
    from tokenizers import Tokenizer, models, normalizers

    ours = model.internal.tokeniser
    normaliser = normalizers.Sequence([*_normalising_steps(ours), *_bracketing_steps(ours)])
    # Text is split at spaces, so a word that has one is never found.
    words = [word for word in model.words if word.split() == [word]]
    # Of the words that come to one piece, such as "Rome" and "rome", the normal one takes it.
    words.sort(key=lambda word: ours.normalise(word) != word)
    spellings = {word: word for word in words} | _capitalised_forms(model) | _spaced_phrases(model)
    word_of: dict[str, str] = {}
    for spelling, word in spellings.items():
        if piece := normaliser.normalize_str(spelling):
            word_of.setdefault(piece, word)

    # Every piece has a cost, so fewer win. Of two phrases that overlap, the better costs less.
    scores = {
        "_".join(parts): n for phrases, _ in model.internal.phrases for parts, n in phrases.items()
    }
    pieces = [
        (piece, -1 - 1 / (2 + max(0, scores.get(word, 0)))) for piece, word in word_of.items()
    ]
    theirs = Tokenizer(models.Unigram([*pieces, (UNKNOWN, -2.0)], unk_id=len(pieces)))
    theirs.normalizer = normaliser
    return theirs, list(word_of.values())


def _normalising_steps(ours: Tokeniser) -> list[Any]:
    """Follow `Tokeniser.normalise`, step by step."""
    from tokenizers import Regex
    from tokenizers.normalizers import NFC, Lowercase, Replace

    steps: list[Any] = []
    if ours.split != "whitespace":
        steps.append(Replace(Regex(_INVISIBLE), ""))
    steps += [NFC(), Replace("\u2019", "'")]
    if ours.keep_case:
        return steps
    if ours.has_dotless_i:
        steps.append(Replace("I", "ı"))
    steps += [Replace(Regex(_final_sigma(ours)), "ς"), Lowercase()]
    if not ours.keeps_dot:
        steps.append(Replace("i\u0307", "i"))
    return [*steps, NFC()]


def _bracketing_steps(ours: Tokeniser) -> list[Any]:
    """Turn "new,  york" into "⟦new⟧ ⟦york⟧"."""
    from tokenizers import Regex
    from tokenizers.normalizers import Replace

    gap = r"[^\p{L}\p{N}\p{M}]+" if ours.split == "words" else rf"[{_SPACES}]+"
    inside = "[^ ]" if ours.split == "whitespace" else _IN_WORD
    replacements = [(gap, " ")]
    if ours.split != "whitespace":
        # A combining mark that follows no letter belongs to no word.
        replacements.insert(0, (rf"(?<!{_IN_WORD})\p{{M}}+", ""))
    if ours.split == "vocabulary":
        # Signs, such as a full stop, are a token only where they stand alone.
        replacements.append((r"(?<![^ ])(?=[^ \p{L}\p{N}]+(?![^ ]))", _START))
    replacements.append((rf"(?<!{inside})(?={inside})", _START))
    replacements.append((rf"(?<={inside})(?!{inside})", _END))
    return [Replace(Regex(pattern), text) for pattern, text in replacements]


def _final_sigma(ours: Tokeniser) -> str:
    """Match a Σ that ends a word. Python lowers it to ς, and `Lowercase` always to σ."""
    # Unicode looks past full stops and apostrophes, but in most tokenisers they end the token.
    passed = r"\p{Case_Ignorable}" if ours.split == "whitespace" else r"[\p{Mn}\p{Me}\p{Lm}]"
    after_letter = rf"(?:(?<=\p{{Cased}})|(?<=\p{{Cased}}{passed}))"
    return rf"{after_letter}Σ(?!{passed}*\p{{Cased}})"


def _capitalised_forms(model: Model) -> dict[str, str]:
    """A model that keeps case still finds "The" as "the", if it lacks the first."""
    if model.internal.tokeniser.split != "vocabulary" or not model.internal.tokeniser.keep_case:
        return {}
    return {
        form: word
        for word in model.words
        for form in (word.capitalize(), word.upper())
        if word.split() == [word]
        and form not in model.internal.rows
        and model.internal.tokeniser.lower(form) == word
    }


def _spaced_phrases(model: Model) -> dict[str, str]:
    """Return the model's phrases, each under its spelling in a text."""
    spaced: dict[str, str] = {}
    for phrases, _ in model.internal.phrases:
        for parts in phrases:
            # A part may be a phrase of an earlier round.
            spaced["_".join(parts)] = " ".join(spaced.get(part, part) for part in parts)
    return {
        spelling: phrase for phrase, spelling in spaced.items() if phrase in model.internal.rows
    }
