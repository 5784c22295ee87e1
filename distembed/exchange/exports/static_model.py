"""A model2vec folder, whose plain mean of rows comes close to the model's own pooling."""

from pathlib import Path
from typing import Any

import numpy as np

from distembed.exchange.export_files import Export
from distembed.model.model import Model

_UNKNOWN, _WORDS_AT_ONCE = "[UNK]", 1 << 14
_WORD = r"[\p{L}\p{N}][\p{L}\p{N}\p{M}\x{AD}\x{200C}\x{200D}\x{2060}]*"
_IDENTIFIER = r"_*[\p{L}\p{N}]\w*(?:(?:\.|::|-(?=[0-9])|(?<=[0-9])-)\w+)*(?:(?:\+\+|#)(?!\w))?"
_PATTERNS = {"words": _WORD, "identifiers": _IDENTIFIER, "whitespace": r"\S+"}
_PATTERNS["vocabulary"] = r"""[^\s"(\[]\S*?(?=[.,;:!?")\]]*(?:\s|$))"""


def _save(model: Model, folder: Path) -> None:
    from model2vec import StaticModel

    words = [word for word in model.words if word != _UNKNOWN]
    rows = [
        _baked(model, words[at : at + _WORDS_AT_ONCE])
        for at in range(0, len(words), _WORDS_AT_ONCE)
    ]
    vectors = np.concatenate([*rows, np.zeros_like(rows[0][:1])])
    StaticModel(vectors, _tokeniser(model, words), normalize=True).save_pretrained(folder)


def _baked(model: Model, words: list[str]) -> np.ndarray:
    """Pool each word alone. The hashed poolings scale that to one length, which is undone."""
    from distembed.model.poolings.hybrid import meaning_weights

    pooler, options = model._pooler, model._pooling({})
    rows = pooler.embed_items(([word] for word in words), options, normalise=False)
    if options.is_hashed:
        own = [model._rows[word] for word in words]
        vectors, rarity = pooler.vectors[own], pooler.rarity
        weights = meaning_weights(vectors, rarity.of_words(pooler.frequencies[own]))
        rows *= (weights * np.linalg.norm(vectors @ rarity.whitening, axis=1))[:, None]
    return rows


def _tokeniser(model: Model, words: list[str]) -> Any:
    from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers

    ours, steps = (
        model._tokeniser,
        list[Any]([normalizers.NFC(), normalizers.Replace("\u2019", "'")]),
    )
    if not ours.keep_case:
        steps += [normalizers.Replace("I", "ı")] * ours.has_dotless_i + [normalizers.Lowercase()]
        steps += [normalizers.Replace("i\u0307", "i")] * (ours.language is not None)
    theirs = Tokenizer(models.WordLevel({w: n for n, w in enumerate([*words, _UNKNOWN])}, _UNKNOWN))
    theirs.normalizer = normalizers.Sequence(steps)
    theirs.pre_tokenizer = pre_tokenizers.Split(
        Regex(_PATTERNS[ours.split]), "removed", invert=True
    )
    return theirs


MODEL2VEC = Export("model2vec", names="model2vec$", folder=_save, extra="model2vec")
