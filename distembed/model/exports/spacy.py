"""A blank spaCy pipeline with the vectors, for `spacy.load` or `--paths.vectors`."""

import logging
import pkgutil
from collections.abc import Container, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from distembed.corpus.files.own_outputs import json_object
from distembed.corpus.tokens.segmenter import is_much_used
from distembed.errors import InputError
from distembed.model.exports.export import Export, origin_of
from distembed.model.model import Model
from distembed.store.location import Location

logger = logging.getLogger(__name__)
# spaCy's code for a pipeline of no particular language.
_NO_LANGUAGE = "xx"
# The language is told from this many of the most frequent words.
_FREQUENT_WORDS = 100
# In running text, over half of the frequent words are stop words. Among ids, next to none are.
_LEAST_STOP_WORD_SHARE = 0.2


def _write_pipeline(model: Model, folder: Path, language: str | None = None) -> None:
    import spacy.vectors

    if not language:
        language = _language_of(model)
    pipeline = _blank_pipeline(language)
    logger.info("The spaCy pipeline has the language %s.", pipeline.lang)
    if is_much_used(model.words):
        logger.warning(
            "spaCy splits text by its own rules, which by default do not find the model's words "
            "in text without spaces. Give it Doc(nlp.vocab, words=model.tokenise(text)), or set "
            "a segmenter in its config."
        )
    strings = pipeline.vocab.strings
    keys = [strings.add(word) for word in model.words]
    pipeline.vocab.vectors = spacy.vectors.Vectors(
        strings=strings, data=np.array(model.vectors), keys=keys
    )
    for form, row in _capitalised_forms(model):
        pipeline.vocab.vectors.add(strings.add(form), row=row)
    pipeline.meta["distembed"] = origin_of(model)
    pipeline.to_disk(folder)


def _capitalised_forms(model: Model) -> Iterator[tuple[str, int]]:
    """Yield "The" and "THE" with the row of "the", since spaCy looks words up as they stand."""
    if model.internal.tokeniser.keep_case:
        return
    for row, word in enumerate(model.words):
        for form in sorted({word.capitalize(), word.upper()}):
            if form not in model.internal.rows and model.index(form) == row:
                yield form, row


def _language_of(model: Model) -> str:
    """Return the language that has most of the model's frequent words among its stop words.

    `spacy train` takes only vectors of the language that it trains, so "xx" rarely serves.
    """
    import spacy.lang

    if model.internal.tokeniser.has_dotless_i:
        return model.internal.tokeniser.language
    words = [word.lower() for word in model.words[:_FREQUENT_WORDS]]
    counts = model.counts[: len(words)].tolist()
    shares = {}
    for module in pkgutil.iter_modules(spacy.lang.__path__):
        if module.ispkg:
            stop_words = spacy.util.get_lang_class(module.name).Defaults.stop_words
            shares[module.name] = _stop_word_share(words, counts, stop_words)
    best = max(shares, key=lambda language: shares[language])
    return best if shares[best] >= _LEAST_STOP_WORD_SHARE else _NO_LANGUAGE


def _stop_word_share(words: list[str], counts: list[int], stop_words: Container[str]) -> float:
    found = [count for word, count in zip(words, counts, strict=True) if word in stop_words]
    share_of_words = len(found) / len(words)
    share_of_tokens = sum(found) / sum(counts)
    # Tokens alone would let "a" and "in" decide, which many languages share.
    return (share_of_words + share_of_tokens) / 2


def _blank_pipeline(language: str) -> Any:
    import spacy

    try:
        spacy.util.get_lang_class(language)
    except (ImportError, AttributeError, ValueError):
        raise InputError(
            f"spaCy has no language {language!r}. Give --language the `lang` of your training "
            "config, such as en or de."
        ) from None
    try:
        return spacy.blank(language)
    except ImportError:
        # Japanese and a few others split text with a further package. The vectors need none.
        plain_tokeniser = {"nlp": {"tokenizer": {"@tokenizers": "spacy.Tokenizer.v1"}}}
        return spacy.blank(language, config=plain_tokeniser)


def _is_blank_pipeline(folder: Location) -> bool:
    """A trained pipeline has the same files, but it has components too."""
    meta = json_object(folder / "meta.json")
    return meta.get("components") == [] and "vectors" in (folder / "vocab").children()


SPACY = Export(
    "spacy",
    names="spacy$",
    folder=_write_pipeline,
    extra="spacy",
    recognises=_is_blank_pipeline,
    contents=("config.cfg", "meta.json", "tokenizer", "vocab"),
    takes_language=True,
)
