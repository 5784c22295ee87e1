"""A model2vec folder, whose plain mean of rows comes close to the model's own pooling."""

from pathlib import Path
from typing import Any

import numpy as np

from distembed.exchange.export_files import Export
from distembed.model.model import Model

_UNKNOWN = "[UNK]"
_WORD = r"[\p{L}\p{N}][\p{L}\p{N}\p{M}\x{AD}\x{200C}\x{200D}\x{2060}]*"
_IDENTIFIER = r"_*[\p{L}\p{N}]\w*(?:(?:\.|::|-(?=[0-9])|(?<=[0-9])-)\w+)*(?:(?:\+\+|#)(?!\w))?"
_PATTERNS = {"words": _WORD, "identifiers": _IDENTIFIER, "whitespace": r"\S+"}
_PATTERNS["vocabulary"] = r"""[^\s"(\[]\S*?(?=[.,;:!?")\]]*(?:\s|$))"""


def _save(model: Model, folder: Path) -> None:
    from model2vec import StaticModel

    words = [word for word in model.words if word != _UNKNOWN]
    vectors = np.pad(_baked(model, words), ((0, 1), (0, 0)))
    StaticModel(vectors, _tokeniser(model, words), normalize=True).save_pretrained(folder)


def _baked(model: Model, words: list[str]) -> np.ndarray:
    from distembed.model.poolings.hybrid import summands

    pooler, options = model._pooler, model._pooling({})
    alone = ([word] for word in words)
    if not options.is_hashed:
        return pooler.embed_items(alone, options, normalise=False)
    batches = (pooler.sentences(tokens, options) for tokens in pooler._scan(alone))
    return summands(batches, pooler.width(options))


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
