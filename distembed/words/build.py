"""Building word vectors: the paper's five steps, with reading before and subwords after."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Unpack

from distembed.config import BuildOptions
from distembed.config.keywords import BuildKeywords
from distembed.corpus.counting.cooccurrence import cooccurrence_stage
from distembed.corpus.given_texts import Corpus, Sources
from distembed.model.model import Model
from distembed.model.pooling.component import pooling_stage
from distembed.runtime.stage import Stage
from distembed.store.location import PathLike
from distembed.store.manifest import AnyStage
from distembed.words.centring import centring_stage
from distembed.words.eigenpairs import eigenpairs_stage
from distembed.words.pipeline import make_model, text_stages
from distembed.words.similarity import similarity_stage
from distembed.words.vectors import vector_stages
from distembed.words.weights import weights_stage


def word_vector_stages(
    sources: Sources,
    options: BuildOptions,
    previous: Mapping[str, AnyStage] | None = None,
) -> Iterator[Stage[Any]]:
    """Yield the stages that `build` runs and `plan` estimates. A release has `previous` ones.

    `t` and `s` are words, `c` is a context, and `M` is diagonal, with each word's mass. The
    formulas are those of the default options.
    """
    yield from text_stages(sources, options)

    # 1. Count.      C[t, c] = how often c is near t, with more weight the nearer it is
    yield cooccurrence_stage(options)

    # 2. Weight.     X[t, c] = log(1 + P(c | t) / P(c)), and each row of X gets length 1
    yield weights_stage(options)

    # 3. Compare.    S = X Xᵀ, the cosine of every two words
    # 4. Centre.     A[s, t] = S[s, t] - mean(S[s]) - mean(S[t]) + mean(S)
    # For cosines that is A = (X - mean(X)) (X - mean(X))ᵀ, so the solver can multiply by A with
    # nothing but X and its mean row, which the weights have. Only the stored route forms S.
    if options.similarity == "stored":
        yield similarity_stage()
        yield centring_stage()

    # 5. Decompose.  M^½ A M^½ = Q Λ Qᵀ, and the words' coordinates are A M^½ Q / Λ
    yield eigenpairs_stage(options, previous)

    # The paper ends with the coordinates, scaled by a power of Λ. These steps improve on them.
    yield from vector_stages(options)
    yield pooling_stage(options.dim, options.seed)


def build(
    corpus: Corpus | None = None,
    output: PathLike | None = None,
    *,
    texts: Iterable[Any] | None = None,
    storage_options: Mapping[str, Any] | None = None,
    progress: bool = True,
    **options: Unpack[BuildKeywords],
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

    Examples
    --------
    >>> model = distembed.build("texts", "news.zarr", dim=50)
    >>> model["government"].shape
    (50,)

    Building into the same folder again reuses the counts, since `dim` does not change them.

    >>> distembed.build("texts", "news.zarr", dim=30).dim
    30
    """
    return make_model(
        word_vector_stages, BuildOptions, corpus, texts, output, storage_options, progress, options
    )
