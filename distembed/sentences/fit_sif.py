"""Fitting SIF's common component on a user's own sentences."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from dask.delayed import Delayed

from distembed.config import EmbedOptions, FileOptions, PoolingOptions, Resources, refuse_unknown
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
from distembed.sentences.embed import input_rows, pooling_need, shared_pooler
from distembed.sentences.input_rows import InputRows, RowRange
from distembed.sentences.output_files import CHUNK_ROWS
from distembed.store.location import PathLike
from distembed.store.manifest import SCRATCH, AnyStage, claim, finished_manifest
from distembed.store.tiles import Strips

_SIF = PoolingOptions("sif")


def fit_sif(
    model: Model | PathLike,
    corpus: Corpus,
    *,
    storage_options: Mapping[str, Any] | None = None,
    progress: bool = True,
    **options: Any,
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
    """
    refuse_unknown(options, FileOptions.names() + Resources.names())
    model, resources = as_model(model, storage_options), Resources.pick(options)
    if model.dim < 2:
        raise InputError("Vectors of one dimension have no component to spare. Raise --dim.")
    sources, root = find_sources(corpus, storage_options), model.internal.root
    claim(root)
    reading, place = EmbedOptions.pick(options), root / SCRATCH / "sif"
    need = pooling_need(model, resources, _SIF)
    need = replace(need, resident=need.resident + DASK_ML_BYTES)
    job = input_rows("sentences", place, need, sources, reading, None, resources, progress)
    with job as (ctx, rows):
        component, total = _first_direction(ctx, rows, model), rows.strips.size
        ctx.progress.finish(f"{total:,} pooled")
    with open_runner(root, Resources(workers=1), progress=False) as runner:
        _, manifest = finished_manifest(root)
        if manifest["stages"]["vectors"] != model.internal.stages["vectors"].folder:
            raise InputError(f"{root} was rebuilt since it was opened. Fit the new model.")
        [stage] = runner.run([_given_stage(component, total)], **model.internal.stages).values()
        manifest["stages"]["pooling"] = stage.folder
        runner.publish(manifest)
    return Model(root, manifest, model.internal.tokeniser_function)


def _given_stage(component: np.ndarray, rows: int) -> Stage[StageRecord]:
    def graph(ctx: StageContext, _vectors: AnyStage) -> Delayed:
        return task(
            "write-component", store_component, ctx.location, component, rows, "given sentences"
        )

    return Stage(
        "pooling", StageRecord, ("vectors",), hashlib.sha256(component.tobytes()).hexdigest(), graph
    )


def _first_direction(ctx: StageContext, rows: InputRows, model: Model) -> np.ndarray:
    from dask_ml.decomposition import TruncatedSVD

    pooler, strips = shared_pooler(model, _SIF), Strips.regular(rows.strips.size, CHUNK_ROWS)
    pooled = array_of(
        "pool",
        _pool,
        lambda at, _: [pooler, rows.select(strips[at])],
        (strips.widths, [model.dim]),
        np.float64,
    )
    # Computing only these two lets each chunk go as soon as it is factorised.
    svd = TruncatedSVD(1, algorithm="tsqr", compute=False).fit(pooled)
    components, values = ctx.compute(
        *delayed_chunks(svd.components_), *delayed_chunks(svd.singular_values_)
    )
    if not values[0] > 0:
        raise InputError("The model knows no word of these sentences. Check the input.")
    return components[0]


def _pool(pooler: Pooler, rows: RowRange) -> np.ndarray:
    batches = (pooler.sentences(pooler.scan(*own), _SIF) for own in rows.texts())
    return np.concatenate([*map(sif_means, batches)], dtype=np.float64)
