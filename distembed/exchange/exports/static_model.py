"""A model2vec folder, whose plain mean of rows comes close to the model's own pooling."""

from pathlib import Path

import numpy as np

from distembed.exchange.export_files import Export, origin_of
from distembed.exchange.static_tokeniser import static_tokeniser
from distembed.model.model import Model
from distembed.readers.signatures import first_bytes, json_object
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
    from distembed.model.poolings.hybrid import summands

    pooler = model._pooler
    options = model._pooling({})
    # Each word once, however many spellings lead to it, since `summands` weighs by frequency.
    alone = ([word] for word in model.words)
    if options.is_hashed:
        batches = (pooler.sentences(tokens, options) for tokens in pooler._scan(alone))
        rows = summands(batches, pooler.width(options))
    else:
        rows = pooler.embed_items(alone, options, normalise=False)
    return rows[[model._rows[word] for word in words]]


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
