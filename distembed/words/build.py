"""Building word vectors: the paper's five steps, with reading before and subwords after."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from distembed.config import BuildOptions
from distembed.corpus.counting.cooccurrence import cooccurrence_stage
from distembed.corpus.given_texts import Corpus, Sources
from distembed.model.model import Model
from distembed.model.pooling.component import pooling_stage
from distembed.runtime.stage import Stage
from distembed.store.location import PathLike
from distembed.store.manifest import AnyStage
from distembed.words.eigenpairs import eigenpairs_stage
from distembed.words.pipeline import make_model, text_stages
from distembed.words.similarity import centring_stage, similarity_stage
from distembed.words.vectors import vector_stages
from distembed.words.weights import weights_stage


def word_vector_stages(
    sources: Sources,
    options: BuildOptions,
    previous: Mapping[str, AnyStage] | None = None,
) -> Iterator[Stage[Any]]:
    """Yield the stages that `build` runs and `plan` estimates. A release has `previous` ones."""
    yield from text_stages(sources, options)
    yield cooccurrence_stage(options, previous)  # 1. Count.
    yield weights_stage(options)  # 2. Weight.
    if options.similarity == "stored":  # Otherwise both happen within the solver's products.
        yield similarity_stage()  # 3. Compare.
        yield centring_stage()  # 4. Centre.
    yield eigenpairs_stage(options, previous)  # 5. Decompose.
    yield from vector_stages(options)
    yield pooling_stage(options.dim, options.seed)


def build(
    corpus: Corpus | None = None,
    output: PathLike | None = None,
    *,
    texts: Iterable[Any] | None = None,
    storage_options: Mapping[str, Any] | None = None,
    progress: bool = True,
    **options: Any,
) -> Model:
    """Build word vectors from text, reusing every stage that `output` already holds.

    Parameters
    ----------
    corpus
        A file, folder, glob or URL; a list of them; or anything that `texts` takes, except
        plain strings, which are paths here.
    output
        The model's folder or URL. It must be new, empty, or a model. Without it, the model lives
        in a temporary folder until `Model.save`.
    texts
        Strings, or lists of tokens or of integer ids: any iterable, which is read once; a pandas
        or Dask Series; a dask.bag; or a corpus class of gensim. Lists keep their case.
    storage_options
        Settings for fsspec, such as credentials. They are never stored.
    progress
        Whether to draw progress bars when stderr is a terminal.
    **options
        Any flag of `distembed build`, with underscores: `dim=300`, `centre=False`, `workers=4`.
        Without `workers` or `scheduler`, Dask's configuration and its active Client decide.

    Returns
    -------
    Model

    Raises
    ------
    InputError
        If an option, a file or the output cannot be used. The message gives the remedy.
    """
    return make_model(
        word_vector_stages, BuildOptions, corpus, texts, output, storage_options, progress, options
    )
