"""A model2vec folder, whose plain mean of rows comes close to the model's own pooling."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from distembed.corpus.files.own_outputs import first_bytes, json_object
from distembed.model.exports.export import Export, origin_of
from distembed.model.exports.model2vec_tokeniser import static_tokeniser
from distembed.model.model import Model
from distembed.store.location import Location


def _write_folder(model: Model, folder: Path) -> None:
    from model2vec import StaticModel

    tokeniser, word_of_id = static_tokeniser(model.internal)
    rows = [model.internal.rows[word] for word in word_of_id]
    vectors = _weighted_vectors(model)[rows]
    vectors = np.pad(vectors, ((0, 1), (0, 0)))  # The last id is for unknown words.
    config = {"distembed": origin_of(model)}
    # Without max_length=None, `encode` would read only the first 512 tokens of a text.
    static_model = StaticModel(vectors, tokeniser, config, normalize=True, max_length=None)
    static_model.save_pretrained(folder)


def _weighted_vectors(model: Model) -> np.ndarray:
    """Return a row for each word that holds the pooling's weights, so that a plain mean pools."""
    from distembed.model.pooling.hybrid import summable_rows

    pooler = model.internal.pooler
    options = model.internal.pooling_options({})
    single_words = ([word] for word in model.words)
    if not options.is_hashed:
        return pooler.embed_items(single_words, options, normalise=False)
    batches = (pooler.sentences(tokens, options) for tokens in pooler.scan_items(single_words))
    return summable_rows(batches, pooler.width(options))


def _is_our_folder(folder: Location) -> bool:
    """An export records its origin. One that does not is known by its tokeniser of whole words."""
    if "distembed" in json_object(folder / "config.json"):
        return True
    tokeniser = first_bytes(folder / "tokenizer.json")
    is_our_tokeniser = b'"WordLevel"' in tokeniser and b'"Removed"' in tokeniser
    return is_our_tokeniser and (folder / "modules.json").exists()


MODEL2VEC = Export(
    "model2vec",
    names="model2vec$",
    folder=_write_folder,
    extra="model2vec",
    recognises=_is_our_folder,
    contents=("README.md", "config.json", "model.safetensors", "modules.json", "tokenizer.json"),
)
