"""fastText's binary model, in which unseen words work as they do here."""

from __future__ import annotations

from collections import Counter
from typing import IO

import numpy as np
import scipy.sparse

from distembed.corpus.files.own_outputs import first_bytes
from distembed.model.exports.export import Export
from distembed.model.imports.foreign_vectors import FASTTEXT_MAGIC
from distembed.model.model import Model
from distembed.model.subwords import HashedSubwords, Subwords, text_hashes
from distembed.store.location import Location

# fastText adds up whatever is in an n-gram's bucket, so most must be empty.
_BUCKETS_PER_NGRAM, _MOST_BUCKETS = 16, 2_000_000
_MODEL_KIND = slice(36, 40)
_SUPERVISED = 3


def _save(model: Model, file: IO[bytes]) -> None:
    from gensim.models import fasttext

    subwords = model.internal.subwords
    buckets = _buckets(model, subwords) if subwords else np.zeros((0, model.dim), np.float32)
    sizes = subwords.sizes if subwords else [0]
    shell = fasttext.FastText(
        vector_size=model.dim, min_n=min(sizes), max_n=max(sizes), bucket=len(buckets)
    )
    keyed = shell.wv
    keyed.index_to_key, keyed.key_to_index = model.words, model.internal.rows
    keyed.expandos, keyed.vectors_ngrams = model.to_gensim().expandos, buckets
    keyed.recalc_char_ngram_buckets()
    # There, a word is the mean of its own row and its n-grams' buckets.
    counts = np.array([*map(len, keyed.buckets_word)])
    arrays = (
        np.ones(counts.sum(), np.float32),
        np.concatenate(keyed.buckets_word),
        np.append(0, np.cumsum(counts)),
    )
    sums = scipy.sparse.csr_array(arrays, (len(model), len(buckets))) @ buckets
    keyed.vectors_vocab = (model.vectors * (counts[:, None] + 1) - sums).astype(np.float32)
    shell.syn1neg = np.zeros_like(keyed.vectors_vocab)
    fasttext.save_facebook_model(shell, file)


def _buckets(model: Model, subwords: Subwords) -> np.ndarray:
    """Where n-grams share a bucket, each counts by how many words have it."""
    from gensim.models.fasttext import ft_hash_bytes

    if isinstance(subwords, HashedSubwords):
        return subwords.coefficients
    marked = (f"<{word}>" for word in model.words)
    uses = Counter(
        w[at : at + n] for w in marked for n in subwords.sizes for at in range(len(w) - n + 1)
    )
    texts = [text for text, count in uses.items() if count > 1]
    hashes = text_hashes(texts)
    rows = np.searchsorted(subwords.table, hashes)
    known = np.flatnonzero(np.append(subwords.table, np.uint64(0))[rows] == hashes)
    size = int(np.clip(_BUCKETS_PER_NGRAM * len(known), 1, _MOST_BUCKETS))
    places = np.array([ft_hash_bytes(texts[at].encode()) % size for at in known], np.int64)
    weights = np.array([uses[texts[at]] for at in known], np.float32)
    weights /= np.bincount(places, weights, size)[places]
    mixing = scipy.sparse.csr_array((weights, (places, rows[known])), (size, len(subwords.table)))
    return mixing @ subwords.coefficients


def _recognises(place: Location) -> bool:
    """A classifier has the same magic number, but it cannot be made again from a model."""
    head = first_bytes(place)
    kind = int.from_bytes(head[_MODEL_KIND], "little")
    return head.startswith(FASTTEXT_MAGIC) and kind != _SUPERVISED


FASTTEXT = Export(
    "fasttext.bin", {"": _save}, names=r"(fasttext.*|(^|[^a-z])ft)\.bin$", recognises=_recognises
)


def _save_keyed_vectors(model: Model, file: IO[bytes]) -> None:
    model.to_gensim().save(file)


def _recognises_keyed_vectors(place: Location) -> bool:
    """A pickle names its class first, so it need not be opened."""
    start = first_bytes(place)[:80]
    return start.startswith(b"\x80") and b"gensim.models.keyedvectors" in start


KEYED_VECTORS = Export(
    "gensim.kv",
    {"": _save_keyed_vectors},
    names=r"\.(kv|wordvectors)$",
    recognises=_recognises_keyed_vectors,
)
