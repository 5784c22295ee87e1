"""A blank spaCy pipeline with the vectors, for `spacy.load` or `--paths.vectors`."""

import logging
import pkgutil
from pathlib import Path
from typing import Any

import numpy as np

from distembed.corpus.files.own_outputs import json_object
from distembed.errors import InputError
from distembed.model.exports.export import Export, origin_of
from distembed.model.model import Model
from distembed.store.location import Location

logger = logging.getLogger(__name__)
_NO_LANGUAGE = "xx"
_FREQUENT_WORDS = 100
# In running text, over half of the frequent words are stop words. Among ids, next to none are.
_LEAST_STOP_WORD_SHARE = 0.2


def _save(model: Model, folder: Path, language: str | None = None) -> None:
    import spacy.vectors

    pipeline = _blank_pipeline(language or _language_of(model))
    logger.info("The spaCy pipeline has the language %s.", pipeline.lang)
    pipeline.vocab.vectors = spacy.vectors.Vectors(
        strings=pipeline.vocab.strings,
        data=np.array(model.vectors),
        keys=[*map(pipeline.vocab.strings.add, model.words)],
    )
    for row, word in enumerate(() if model.internal.tokeniser.keep_case else model.words):
        for form in sorted({word.capitalize(), word.upper()} - model.internal.rows.keys()):
            if model.index(form) == row:
                pipeline.vocab.vectors.add(pipeline.vocab.strings.add(form), row=row)
    pipeline.meta["distembed"] = origin_of(model)
    pipeline.to_disk(folder)


def _language_of(model: Model) -> str:
    """Return the language that has most of the model's frequent words among its stop words.

    `spacy train` takes only vectors of the language that it trains, so "xx" rarely serves.
    """
    import spacy.lang

    if model.internal.tokeniser.has_dotless_i:
        return str(model.internal.tokeniser.language)
    frequent = [word.lower() for word in model.words[:_FREQUENT_WORDS]]
    counts = model.counts[: len(frequent)].tolist()
    scores = {}
    for module in pkgutil.iter_modules(spacy.lang.__path__):
        if module.ispkg:
            stop_words = spacy.util.get_lang_class(module.name).Defaults.stop_words
            found = [n for word, n in zip(frequent, counts, strict=True) if word in stop_words]
            # Counts alone would let "a" and "in" decide, which many languages share.
            scores[module.name] = (len(found) / len(frequent) + sum(found) / sum(counts)) / 2
    best = max(scores, key=scores.__getitem__)
    return best if scores[best] >= _LEAST_STOP_WORD_SHARE else _NO_LANGUAGE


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
        plain = {"nlp": {"tokenizer": {"@tokenizers": "spacy.Tokenizer.v1"}}}
        return spacy.blank(language, config=plain)


def _recognises(folder: Location) -> bool:
    """A trained pipeline has the same files, but it has components too."""
    meta = json_object(folder / "meta.json")
    return meta.get("components") == [] and "vectors" in (folder / "vocab").children()


SPACY = Export(
    "spacy",
    names="spacy$",
    folder=_save,
    extra="spacy",
    recognises=_recognises,
    contents=("config.cfg", "meta.json", "tokenizer", "vocab"),
    takes_language=True,
)
