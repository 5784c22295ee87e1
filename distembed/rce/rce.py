"""`rce`: training a model by Recursive Center Embedding (Dubey and Kohli)."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, Unpack

from distembed.config import RceOptions
from distembed.config.keywords import RceKeywords
from distembed.corpus.counting.cooccurrence import cooccurrence_stage
from distembed.corpus.duplicates import unique_stage
from distembed.corpus.given_texts import Corpus, Sources
from distembed.corpus.phrases import phrase_stages
from distembed.corpus.tokenisation import tokeniser_of
from distembed.corpus.vocabulary import vocabulary_stage
from distembed.model.model import Model
from distembed.model.pooling.component import pooling_stage
from distembed.rce.contexts import contexts_stage
from distembed.rce.counts_trainer import counts_training_stage
from distembed.rce.gensim_trainer import gensim_training_stage
from distembed.runtime.stage import Stage
from distembed.store.location import PathLike
from distembed.words.eigenpairs import eigenpairs_stage
from distembed.words.pipeline import make_model, reading_stages
from distembed.words.placement import placement_stage
from distembed.words.weights import weights_stage


def rce_stages(sources: Sources, options: RceOptions) -> Iterator[Stage[Any]]:
    """Yield the paper's steps, as stages. The equations have the paper's numbers."""
    tokeniser = tokeniser_of(options)

    # 1. Take the corpus's unique sentences S = w[0] ... w[n-1].
    yield from reading_stages(sources, options)
    yield unique_stage()
    yield from phrase_stages(options, tokeniser)

    # 2. Build each sentence's hierarchy, and flatten it to one row for each word (Table I). The
    #    centre of a span [start, stop) is c = start + (stop - start) // 2. Level 0 spans the
    #    sentence, and the next level spans [start, c) and [c + 1, stop). A centre has
    #        local contexts    w[c - window] ... w[c + window], without w[c]
    #        add-on contexts   w[start] ... w[stop - 1], without w[c]
    yield contexts_stage(options.max_span)

    # 3. Fold the flattened contexts to their vocabulary.
    yield vocabulary_stage(options, tokeniser)

    # 4. Train word vectors x. A sentence has a vector at each level k = 1 ... K:
    #        x_S^1 = the mean of x[w] over the words of S                          (Eq. 1)
    #        x_S^k = x_S^1 + (x_left^(k-1) + x_right^(k-1)) / 2, over its halves   (Eq. 8)
    #    The loss is skip-gram's over both kinds of context, with a penalty on each step in level:
    #        L = -Σ log P(context | centre) + λ Σ_S Σ_(k=2...K) |x_S^k - x_S^(k-1)|²   (Eq. 5, 6)
    if options.trainer == "gensim":
        yield gensim_training_stage(options)
    else:
        # The first term needs only the contexts' counts. Their eigenvectors are the start.
        counting = options.counting
        yield cooccurrence_stage(counting)
        yield weights_stage(counting)
        yield eigenpairs_stage(counting)
        placement = placement_stage(counting)
        assert placement is not None
        yield replace(placement, role="vectors")
        yield counts_training_stage(options)

    # 5. A sentence's vector is x_S^K, which `pooling.recursive` computes when it is asked for.
    #    This stage only prepares the other poolings, which every model offers.
    yield pooling_stage(options.dim, options.seed)


def rce(
    corpus: Corpus | None = None,
    output: PathLike | None = None,
    *,
    texts: Iterable[Any] | None = None,
    storage_options: Mapping[str, Any] | None = None,
    progress: bool = True,
    **options: Unpack[RceKeywords],
) -> Model:
    """Train word vectors on the centre-word hierarchies of a corpus's unique sentences.

    The default trainer works on counts, on all workers. A stopped run goes on where it was.

    Parameters
    ----------
    corpus, output, texts, storage_options, progress
        As for `build`.
    **options
        Any flag of `distembed rce`, with underscores: `window=20`, `addon=False`. `--lambda` is
        `lambda_`.

    Returns
    -------
    Model

    Examples
    --------
    >>> model = distembed.rce("texts", "rce.zarr", dim=16, progress=False)
    >>> model.embed(["The fire spread.", "Police closed the road."]).shape
    (2, 16)
    >>> [row] = model.contexts().take(1)
    >>> row["sentence"], row["level"]
    (0, 0)
    """
    return make_model(
        rce_stages, RceOptions, corpus, texts, output, storage_options, progress, options
    )
