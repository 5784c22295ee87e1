"""Training a model by Recursive Center Embedding."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from distembed.config import RceOptions
from distembed.corpus.given_texts import Corpus, Sources
from distembed.model.model import Model
from distembed.model.pooling.component import pooling_stage
from distembed.rce.trainer import training_stage
from distembed.runtime.stage import Stage
from distembed.store.location import PathLike
from distembed.words.pipeline import make_model, text_stages


def rce(
    corpus: Corpus | None = None,
    output: PathLike | None = None,
    *,
    texts: Iterable[Any] | None = None,
    storage_options: Mapping[str, Any] | None = None,
    progress: bool = True,
    **options: Any,
) -> Model:
    """Train word vectors on the centre-word hierarchies of a corpus's unique sentences.

    An interrupted run continues from its last finished epoch.

    Parameters
    ----------
    corpus, output, texts, storage_options, progress
        As for `build`.
    **options
        Any flag of `distembed rce`, with underscores: `epochs=50`, `addon=False`. `--lambda` is
        `lambda_`.

    Returns
    -------
    Model
    """
    return make_model(
        rce_stages, RceOptions, corpus, texts, output, storage_options, progress, options
    )


def rce_stages(sources: Sources, options: RceOptions) -> Iterator[Stage[Any]]:
    yield from text_stages(sources, options)
    yield training_stage(options)
    yield pooling_stage(options.dim, options.seed)
