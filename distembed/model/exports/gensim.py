"""The formats that gensim writes for us: its own `KeyedVectors`, and fastText's binary model.

In the fastText model, unseen words work as they do here. fastText has no table of n-grams: it
hashes each to one of many buckets. A word's vector is the mean of its n-grams' buckets and, if the
word is known, of a row of its own.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import IO

import numpy as np
import scipy.sparse

from distembed.corpus.files.own_outputs import first_bytes
from distembed.model.exports.export import TARGET, Export
from distembed.model.imports.foreign_vectors import FASTTEXT_MAGIC
from distembed.model.imports.vector_files import PICKLE_MAGIC
from distembed.model.model import Model
from distembed.model.subwords import FastTextSubwords, Subwords, text_hashes
from distembed.store.location import Location

# A pickle names its class within this many bytes.
_PICKLE_START = 80
# fastText adds up whatever is in an n-gram's bucket, so most buckets must be empty.
_BUCKETS_PER_NGRAM = 16
_MOST_BUCKETS = 2_000_000
# Where a fastText file says which kind of model it is, and the number that means a classifier.
_MODEL_KIND_BYTES = slice(36, 40)
_CLASSIFIER = 3


def _write_keyed_vectors(model: Model, file: IO[bytes]) -> None:
    model.to_gensim().save(file)


def _is_keyed_vectors(place: Location) -> bool:
    """A pickle names its class first, so it need not be opened."""
    start = first_bytes(place)[:_PICKLE_START]
    return start.startswith(PICKLE_MAGIC) and b"gensim.models.keyedvectors" in start


def _write_fasttext(model: Model, file: IO[bytes]) -> None:
    from gensim.models import fasttext

    subwords = model.internal.subwords
    if subwords:
        buckets = _buckets(model.words, subwords)
        sizes = subwords.sizes
    else:
        buckets = np.zeros((0, model.dim), np.float32)
        sizes = [0]

    # gensim saves only a whole trainable model, so fill in an untrained one.
    untrained = fasttext.FastText(
        vector_size=model.dim, min_n=min(sizes), max_n=max(sizes), bucket=len(buckets)
    )
    keyed_vectors = untrained.wv
    keyed_vectors.index_to_key = model.words
    keyed_vectors.key_to_index = model.internal.rows
    keyed_vectors.expandos = model.to_gensim().expandos
    keyed_vectors.vectors_ngrams = buckets
    keyed_vectors.recalc_char_ngram_buckets()
    keyed_vectors.vectors_vocab = _word_rows(model.vectors, buckets, keyed_vectors.buckets_word)
    untrained.syn1neg = np.zeros_like(keyed_vectors.vectors_vocab)
    fasttext.save_facebook_model(untrained, file)


def _word_rows(
    vectors: np.ndarray, buckets: np.ndarray, buckets_of_words: Sequence[np.ndarray]
) -> np.ndarray:
    """Return the rows with which fastText arrives at exactly our vectors.

    For a word of `n` n-grams it takes `(row + sum of buckets) / (n + 1)`. Solve that for the row.
    """
    ngram_counts = np.array([len(indices) for indices in buckets_of_words])
    ones = np.ones(ngram_counts.sum(), np.float32)
    offsets = np.append(0, np.cumsum(ngram_counts))
    membership = scipy.sparse.csr_array(
        (ones, np.concatenate(buckets_of_words), offsets), shape=(len(vectors), len(buckets))
    )
    bucket_sums = membership @ buckets
    return (vectors * (ngram_counts[:, None] + 1) - bucket_sums).astype(np.float32)


def _buckets(words: Sequence[str], subwords: Subwords) -> np.ndarray:
    """Put the row of each of our n-grams in its fastText bucket; shape (buckets, dim)."""
    from gensim.models.fasttext import ft_hash_bytes

    if isinstance(subwords, FastTextSubwords):
        return subwords.coefficients

    # Our table has only hashes, so find the n-grams' text again among the words.
    uses = _count_ngrams(words, subwords.sizes)
    candidates = [ngram for ngram, count in uses.items() if count > 1]
    hashes = text_hashes(candidates)
    rows = np.searchsorted(subwords.table, hashes)
    padded_table = np.append(subwords.table, np.uint64(0))  # For hashes past the last.
    found = np.flatnonzero(padded_table[rows] == hashes)
    ngrams = [candidates[index] for index in found]

    # Where n-grams share a bucket, it holds their mean, weighted by how often the words have each.
    size = int(np.clip(_BUCKETS_PER_NGRAM * len(ngrams), 1, _MOST_BUCKETS))
    bucket_of = np.array([ft_hash_bytes(ngram.encode()) % size for ngram in ngrams], np.int64)
    weights = np.array([uses[ngram] for ngram in ngrams], np.float32)
    weights /= np.bincount(bucket_of, weights, size)[bucket_of]
    mixing = scipy.sparse.csr_array(
        (weights, (bucket_of, rows[found])), shape=(size, len(subwords.table))
    )
    return mixing @ subwords.coefficients


def _count_ngrams(words: Sequence[str], sizes: Sequence[int]) -> Counter[str]:
    marked_words = (f"<{word}>" for word in words)
    return Counter(
        word[start : start + size]
        for word in marked_words
        for size in sizes
        for start in range(len(word) - size + 1)
    )


def _is_fasttext(place: Location) -> bool:
    """A classifier has the same magic number, but it cannot be made again from a model."""
    head = first_bytes(place)
    kind = int.from_bytes(head[_MODEL_KIND_BYTES], "little")
    return head.startswith(FASTTEXT_MAGIC) and kind != _CLASSIFIER


KEYED_VECTORS = Export(
    "gensim.kv",
    files={TARGET: _write_keyed_vectors},
    names=r"\.(kv|wordvectors)$",
    recognises=_is_keyed_vectors,
)
FASTTEXT = Export(
    "fasttext.bin",
    files={TARGET: _write_fasttext},
    names=r"(fasttext.*|(^|[^a-z])ft)\.bin$",
    recognises=_is_fasttext,
)
