"""Fitting SIF's common component on a user's own sentences."""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from distembed.config import EmbedOptions, FileOptions, PoolingOptions, Resources, refuse_unknown
from distembed.corpus.tokenisation import Corpus, find_sources
from distembed.errors import InputError
from distembed.model.model import Model, as_model
from distembed.model.poolings.sif import sif_means
from distembed.runtime import needs
from distembed.runtime.runner import open_runner
from distembed.runtime.work import Work
from distembed.sentences.component import store_component
from distembed.sentences.corpus_vectors import SharedPooler, input_rows, pooling_need
from distembed.sentences.input_rows import InputRows, RowRange
from distembed.sentences.output_files import CHUNK_ROWS
from distembed.store.location import PathLike
from distembed.store.manifest import SCRATCH, claim, finished_manifest
from distembed.store.tiles import Strips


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
    sources, root = find_sources(corpus, storage_options), model._root
    claim(root)
    reading, place = EmbedOptions.pick(options), root / SCRATCH / "sif"
    need = needs.with_dask_ml(pooling_need(model, resources))
    job = input_rows("sentences", place, need, sources, reading, None, resources, progress)
    with job as (work, rows):
        component, total = _first_direction(work, rows, model), rows.strips.size
        work.progress.finish(f"{total:,} pooled", reused=False)
    with open_runner(root, Resources(workers=1), progress=False) as runner:
        _, manifest = finished_manifest(root)
        if manifest["stages"]["vectors"] != model._stages["vectors"].folder:
            raise InputError(f"{root} was rebuilt since it was opened. Fit the new model.")
        stage = runner.stage(
            "pooling",
            [model._stages["vectors"]],
            hashlib.sha256(component.tobytes()).hexdigest(),
            lambda writing: store_component(writing, component, total, "given sentences"),
        )
        manifest["stages"]["pooling"] = stage.folder
        runner.publish(manifest)
    return Model(root, manifest)


def _first_direction(work: Work, rows: InputRows, model: Model) -> np.ndarray:
    import dask.array
    from dask_ml.decomposition import TruncatedSVD

    source = SharedPooler.of(model, work.memory)
    chunks = [
        dask.array.from_delayed(
            dask.delayed(_pool, traverse=False)(
                dask.delayed((source, rows.select(span)), traverse=False)
            ),
            (span.stop - span.start, model.dim),
            np.float64,
        )
        for span in Strips.regular(rows.strips.size, CHUNK_ROWS)
    ]
    # Computing only these two lets each chunk go as soon as it is factorised.
    svd = TruncatedSVD(1, algorithm="tsqr", compute=False).fit(dask.array.concatenate(chunks))
    components, values = dask.compute(
        svd.components_, svd.singular_values_, scheduler=work.executor.scheduler
    )
    if not values[0] > 0:
        raise InputError("The model knows no word of these sentences. Check the input.")
    return components[0]


def _pool(task: tuple[SharedPooler, RowRange]) -> np.ndarray:
    source, rows = task
    parts = [sif_means(p.sentences(tokens, PoolingOptions())) for p, tokens in source.batches(rows)]
    return np.concatenate(parts, dtype=np.float64)
