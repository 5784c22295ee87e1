"""Training a model by Recursive Center Embedding."""

from collections.abc import Mapping
from typing import Any

from distembed.centre_embedding.trainer import train_vectors
from distembed.config import RceOptions
from distembed.contexts.pipeline import make_model, prepare_text
from distembed.corpus.tokenisation import Corpus, Sources
from distembed.errors import InputError
from distembed.model.model import Model
from distembed.runtime.runner import Runner
from distembed.sentences.component import fit_component
from distembed.store.location import PathLike
from distembed.store.manifest import Stage


def rce(
    corpus: Corpus,
    output: PathLike,
    *,
    storage_options: Mapping[str, Any] | None = None,
    progress: bool = True,
    **options: Any,
) -> Model:
    """Train word vectors on the centre-word hierarchies of a corpus's unique sentences.

    An interrupted run continues from its last finished epoch.

    Parameters
    ----------
    corpus, output, storage_options, progress
        As for `build`.
    **options
        Any flag of `distembed rce`, with underscores: `epochs=50`, `addon=False`. `--lambda` is
        `lambda_`.

    Returns
    -------
    Model
    """
    return make_model(rce_stages, RceOptions, corpus, output, storage_options, progress, options)


def rce_stages(runner: Runner, sources: Sources, options: RceOptions) -> list[Stage]:
    *earlier, contexts, vocabulary = prepare_text(runner, sources, options)
    if not contexts.record["addon_pairs"]:
        raise InputError("No sentence has two words. Put whole sentences on a line.")
    vectors = train_vectors(runner, contexts, vocabulary, options)
    pooling = fit_component(runner, contexts, vocabulary, vectors, options.seed)
    return [*earlier, contexts, vocabulary, vectors, pooling]
