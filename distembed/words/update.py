"""Adding new text to a model, at the cost of that text alone."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import dask.array
import numpy as np

from distembed.config import BuildOptions, FileOptions, Resources, refuse_unknown
from distembed.config.keywords import UpdateKeywords
from distembed.corpus.counting.cooccurrence import cooccurrence_stage
from distembed.corpus.given_texts import Corpus, find_sources
from distembed.corpus.texts import measure_text
from distembed.corpus.vocabulary import Vocabulary, measure_vocabulary
from distembed.errors import InputError
from distembed.model.carried import model_at
from distembed.model.load import as_model
from distembed.model.model import Model
from distembed.model.save import copy_stages
from distembed.runtime.collections import array_of
from distembed.runtime.runner import Runner, open_runner
from distembed.runtime.stage import JobSize, Stage
from distembed.store.location import Location, PathLike
from distembed.store.manifest import AnyStage, finished_manifest, unreleased
from distembed.store.stacked import StoredVectors
from distembed.store.tiles import Strips
from distembed.store.vectors import CHUNK_ROWS
from distembed.words.placement import SettledWords, placement_stage
from distembed.words.updating.added import added_stage
from distembed.words.updating.fit import Fit, options_of, why_not_updatable
from distembed.words.updating.new_text import NewText, read_uncounted
from distembed.words.updating.projection import projection_stage
from distembed.words.updating.vocabulary import new_vocabulary_stage
from distembed.words.updating.waiting import waiting_stage

# The stages of an update that stay in the model.
_KEPT_STAGES = ("waiting", "added")


def update(
    model: Model | PathLike,
    corpus: Corpus | None = None,
    output: PathLike | None = None,
    *,
    texts: Iterable[Any] | None = None,
    storage_options: Mapping[str, Any] | None = None,
    progress: bool = True,
    **options: Unpack[UpdateKeywords],
) -> Model:
    """Give vectors to the new words of some new text. The model's own vectors stay as they are.

    A word gets in once it has occurred `min_count` times since the model's last full build.

    Parameters
    ----------
    model
        A model from `build`, or its path.
    corpus, texts
        The new text, as for `build`. Files that the model has counted are left out, so this may
        be the whole corpus. Texts in memory are always taken as new.
    output
        The updated model's folder or URL. By default the model's own folder is updated.
    storage_options, progress
        As for `build`.
    **options
        `workers`, `memory`, `scheduler` or `partition_size`. Files are read as the model's build
        read them, unless you give `encoding`, `text_field`, `input_format`, `unit` or `skip_bad`.

    Returns
    -------
    Model
        Its `info()["updates"]` says how much text it has taken since its last full build.

    Examples
    --------
    >>> model = distembed.load("mine.zarr")
    >>> news = [f"The police found a quokka near house {number}." for number in range(5)]
    >>> updated = distembed.update(model, texts=news, output="next.zarr")
    >>> "quokka" in model, "quokka" in updated
    (False, True)
    >>> bool((updated.vectors[: len(model)] == model.vectors).all())
    True
    """
    refuse_unknown(options, FileOptions.names() + Resources.names())
    model = as_model(model, storage_options)
    lack = why_not_updatable(model)
    if lack:
        raise InputError(f"{model.internal.root} {lack}.")
    given: Mapping[str, Any] = options
    build_options = options_of(model, {name: given.get(name) for name in FileOptions.names()})
    sources = find_sources(corpus, storage_options, texts)
    root = model.internal.root if output is None else Location.of(output, storage_options)
    if root == model.internal.root:
        root = model.internal.root  # Only this one keeps a temporary folder alive.

    with open_runner(root, Resources.pick(options), progress) as runner:
        base = _model_in(runner, model)
        manifest = base.internal.manifest
        new_text = read_uncounted(runner, base, sources, build_options)
        if new_text:
            manifest = run_update(runner, base, new_text, build_options)
        runner.publish(manifest)
    return model_at(root, manifest, model.internal.tokeniser_function)


def _model_in(runner: Runner, model: Model) -> Model:
    """Return the model as it lies in the runner's folder, after bringing it there if need be."""
    root = runner.root
    if root != model.internal.root:
        copy_stages(runner.engine, model.internal.all_stages(), root, share=True)
        return Model(root, model.internal.manifest_of_copy())
    _, manifest = finished_manifest(root)
    if manifest["stages"] != model.internal.manifest["stages"]:
        raise InputError(
            f"{root} has changed since it was opened. Update the model that `update` returned, or "
            "load it again."
        )
    return Model(root, manifest)


def run_update(
    runner: Runner, model: Model, new_text: NewText, options: BuildOptions
) -> dict[str, Any]:
    """Run the stages of an update in the model's own folder, and return its new manifest."""
    fit = Fit.of(model, options)
    start = JobSize(runner.resources.partition_size, known=fit.known_count)
    size = measure_text(new_text.text, start)
    stages = runner.run([waiting_stage(fit)], size, text=new_text.text)

    has_new_words = False
    if stages["waiting"].record["tokens"]:
        size = measure_text(stages["waiting"], start)
        choosing = new_vocabulary_stage(fit, new_text.text.record["tokens"])
        stages |= runner.run([choosing], size, **stages)
        has_new_words = stages["vocabulary"].record["targets"] > 0
    if has_new_words:
        size = measure_vocabulary(stages["vocabulary"], size)
        steps = _vector_stages(fit, stages["vocabulary"])
        stages |= runner.run(steps, size, text=stages["waiting"], **stages)
        stages["vectors"] = stages[steps[-1].name]

    stages["corpus"] = new_text.corpus
    stages["new text"] = new_text.text
    stages |= runner.run([added_stage(fit, has_new_words)], size, **stages)
    return _updated_manifest(model, new_text, stages)


def _vector_stages(fit: Fit, vocabulary: Vocabulary) -> list[Stage[Any]]:
    """Return the steps of a build, for the new words alone and against what the fit has fixed."""
    stages: list[Stage[Any]] = [
        cooccurrence_stage(fit.options, may_be_empty=True),
        projection_stage(fit),
    ]
    read_vectors = partial(_rows_of, fit.vectors, vocabulary.read("settled_rows"))
    settled = SettledWords(vocabulary.read("settled_words"), read_vectors)
    placement = placement_stage(fit.options, settled)
    if placement:
        inputs = ("text", "vocabulary", "cooccurrence", "projection", "projection")
        stages.append(replace(placement, inputs=inputs))
    return stages


def _rows_of(vectors: StoredVectors, rows: np.ndarray) -> dask.array.Array:
    spans = Strips.regular(len(rows), CHUNK_ROWS)
    chunks = (spans.widths, vectors.shape[1:])
    return array_of("read-vectors", vectors.take, lambda chunk, _: [rows[spans[chunk]]], chunks)


def _updated_manifest(
    model: Model, new_text: NewText, stages: Mapping[str, AnyStage]
) -> dict[str, Any]:
    manifest = unreleased(model.internal.manifest)
    kept = {name: stages[name].folder for name in _KEPT_STAGES}
    this_update = {"corpus": new_text.corpus.folder, "text": new_text.text.folder}
    return {
        **manifest,
        "stages": {**manifest["stages"], **kept},
        "order": list(dict.fromkeys([*manifest["order"], *kept])),
        "updates": [*manifest.get("updates", ()), this_update],
    }
