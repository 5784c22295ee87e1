"""Fitting SIF's common component on a user's own sentences.

Smooth inverse frequency (SIF) pooling takes a weighted mean of a sentence's word vectors, and
removes the direction that all such means share. That direction is the first right singular vector
of the matrix of means.
"""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
from dask.delayed import Delayed

from distembed.config import EmbedOptions, FileOptions, PoolingOptions, Resources, refuse_unknown
from distembed.config.keywords import SifKeywords
from distembed.corpus.given_texts import Corpus, find_sources
from distembed.errors import InputError
from distembed.model.load import as_model
from distembed.model.model import Model
from distembed.model.pooling.averages import sif_means
from distembed.model.pooling.component import store_component
from distembed.model.pooling.pooler import Pooler
from distembed.runtime.collections import array_of, delayed_chunks
from distembed.runtime.graphs import task
from distembed.runtime.memory import DASK_ML_BYTES
from distembed.runtime.runner import open_runner
from distembed.runtime.stage import Stage, StageRecord
from distembed.runtime.stage_context import StageContext
from distembed.sentences.embed import pooling_need, shared_pooler
from distembed.sentences.input_rows import InputRows, RowRange, open_row_job
from distembed.sentences.output_files import CHUNK_ROWS
from distembed.store.layout import SCRATCH
from distembed.store.location import PathLike
from distembed.store.manifest import AnyStage, claim, finished_manifest
from distembed.store.tiles import Strips

_SIF_POOLING = PoolingOptions("sif")


def fit_sif(
    model: Model | PathLike,
    corpus: Corpus,
    *,
    storage_options: Mapping[str, Any] | None = None,
    progress: bool = True,
    **options: Unpack[SifKeywords],
) -> Model:
    """Replace a model's SIF component by the first singular direction of your own sentences.

    Sentence vectors that were made before cannot be compared with those made after.

    Parameters
    ----------
    model
        A model, or its path. Its folder is changed.
    corpus, storage_options, progress, **options
        As for `embed`.

    Returns
    -------
    Model
        The model with its new component.

    Examples
    --------
    >>> model = distembed.fit_sif("mine.zarr", "texts/news.txt")
    >>> model.embed("The police came.", "sif").shape
    (20,)
    """
    refuse_unknown(options, FileOptions.names() + Resources.names())
    model = as_model(model, storage_options)
    resources = Resources.pick(options)
    if model.internal.analyser:
        raise InputError("An index does not pool by SIF. Run `distembed index` to update it.")
    if model.dim < 2:
        raise InputError("Vectors of one dimension have no component to spare. Raise --dim.")
    sources = find_sources(corpus, storage_options)
    claim(model.internal.root)

    need = pooling_need(model, resources, _SIF_POOLING)
    job = open_row_job(
        "sentences",
        sources,
        EmbedOptions.pick(options),
        model,
        beside=model.internal.root / SCRATCH / "sif",
        settings=None,
        need=replace(need, resident=need.resident + DASK_ML_BYTES),
        resources=resources,
        progress=progress,
    )
    with job as (ctx, rows):
        component = _first_direction(ctx, rows, model)
        ctx.progress.finish(f"{len(rows):,} pooled")
    return _replace_component(model, component, len(rows))


def _first_direction(ctx: StageContext, rows: InputRows, model: Model) -> np.ndarray:
    """Return the first right singular vector of the rows' weighted means; shape (dim,)."""
    from dask_ml.decomposition import TruncatedSVD

    pooler = shared_pooler(model, _SIF_POOLING)
    chunk_rows = Strips.regular(len(rows), CHUNK_ROWS)

    def arguments_of(chunk: int, _column: int) -> list[Any]:
        return [pooler, rows.select(chunk_rows[chunk])]

    chunks = (chunk_rows.widths, [model.dim])
    means = array_of("pool", _weighted_means, arguments_of, chunks, np.float64)

    svd = TruncatedSVD(1, algorithm="tsqr", compute=False).fit(means)
    # Computing only these two lets each chunk go as soon as it is factorised.
    components, singular_values = ctx.compute(
        *delayed_chunks(svd.components_), *delayed_chunks(svd.singular_values_)
    )
    if not singular_values[0] > 0:
        raise InputError("The model knows no word of these sentences. Check the input.")
    return components[0]


def _weighted_means(pooler: Pooler, rows: RowRange) -> np.ndarray:
    """Return each row's SIF mean, with no component removed; float64, shape (rows, dim)."""
    means = []
    for text, is_split in rows.texts():
        sentences = pooler.sentences(pooler.scan(text, is_split), _SIF_POOLING)
        means.append(sif_means(sentences))
    return np.concatenate(means, dtype=np.float64)


def _replace_component(model: Model, component: np.ndarray, sentences: int) -> Model:
    """Store the component as a new pooling stage, and point the model's manifest to it."""
    root = model.internal.root
    with open_runner(root, Resources(workers=1), progress=False) as runner:
        _, manifest = finished_manifest(root)
        if manifest["stages"]["vectors"] != model.internal.stages["vectors"].folder:
            raise InputError(f"{root} was rebuilt since it was opened. Fit the new model.")
        finished = runner.run([_pooling_stage(component, sentences)], **model.internal.stages)
        manifest["stages"]["pooling"] = finished["pooling"].folder
        runner.publish(manifest)
    return Model(root, manifest, model.internal.tokeniser_function)


def _pooling_stage(component: np.ndarray, sentences: int) -> Stage[StageRecord]:
    def graph(ctx: StageContext, _vectors: AnyStage) -> Delayed:
        origin = "given sentences"
        return task("write-component", store_component, ctx.location, component, sentences, origin)

    digest = hashlib.sha256(component.tobytes()).hexdigest()
    return Stage("pooling", StageRecord, inputs=("vectors",), settings=digest, graph=graph)
