"""Eq. 8 of the RCE paper."""

import numpy as np

from distembed.model.levels import depths_of, opens_clause, per_sentence, token_weights
from distembed.model.sentence_batch import Sentences


def recursive(sentences: Sentences) -> np.ndarray:
    return sentences.weighted_sums(level_weights(sentences))


def level_weights(sentences: Sentences) -> np.ndarray:
    return token_weights(sentences.lengths, depths(sentences))


def depths(sentences: Sentences) -> np.ndarray:
    options, tokens = sentences.options, sentences.tokens
    clauses = np.zeros_like(sentences.lengths)
    if options.depth == "adaptive":
        opens = opens_clause(sentences.spellings, options.listed_clause_words)
        clauses = per_sentence(opens[tokens.ids], tokens.line_ends())
    return depths_of(options.depth, sentences.lengths, clauses)
