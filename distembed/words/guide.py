"""Making a new model from a model and outside knowledge."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack

from distembed.config import BuildOptions, Resources, Workers, refuse_unknown
from distembed.config.keywords import WorkerKeywords
from distembed.corpus.lists.relations import Lists, unmatched_list
from distembed.corpus.vocabulary import measure_vocabulary
from distembed.errors import InputError
from distembed.model.carried import model_at, output_root
from distembed.model.load import as_model
from distembed.model.model import Model
from distembed.model.pooling.component import pooling_stage
from distembed.model.save import copy_stages
from distembed.runtime.runner import Runner, open_runner
from distembed.runtime.stage import JobSize, Stage
from distembed.store.location import PathLike
from distembed.store.manifest import finished_manifest, is_model_folder, unreleased
from distembed.store.outputs import require_safe_output
from distembed.words.guidance.knowledge import Knowledge
from distembed.words.guidance.moves import lists_stage, teaching_stage
from distembed.words.guidance.teaching import borrow_vectors, open_teacher
from distembed.words.subwords import subwords_stage


def guide(
    model: Model | PathLike,
    output: PathLike | None = None,
    *,
    synonyms: Lists = (),
    antonyms: Lists = (),
    wordnet: PathLike | None = None,
    teacher: Any = None,
    encoding: str | None = None,
    storage_options: Mapping[str, Any] | None = None,
    progress: bool = True,
    **options: Unpack[WorkerKeywords],
) -> Model:
    """Make a model whose vectors follow what you know. Other words move with their neighbours.

    Parameters
    ----------
    model, output
        A model or its path, and the new model's folder or URL, as for `build`.
    synonyms, antonyms
        Files in `encoding`, or groups of words, as in `[("car", "auto"), ("tv", "telly", 0.5)]`.
    wordnet
        The folder of WordNet's database.
    teacher
        A larger model, its path, or anything that `import_vectors` takes.
    **options
        `workers`, `memory` or `scheduler`.

    Returns
    -------
    Model
        Its `info()["guidance"]` says how many entries were used.

    Examples
    --------
    >>> model = distembed.load("mine.zarr")
    >>> guided = distembed.guide(model, "guided.zarr", synonyms=[("fire", "blaze")])
    >>> guided.info()["guidance"]["synonyms"]["used"]
    1
    >>> bool(guided.similarity("fire", "blaze") > model.similarity("fire", "blaze"))
    True
    """
    refuse_unknown(options, Workers.names())
    model = as_model(model, storage_options)
    if model.internal.analyser:
        raise InputError("An index cannot be guided. Give `distembed index` your --pairs instead.")
    if model.internal.added:
        raise InputError(
            f"{model.internal.root} has been updated. Build it again from all its text and guide "
            "that. Later updates then follow the guidance."
        )
    root = output_root(output, storage_options)
    teacher_location = teacher.internal.root if isinstance(teacher, Model) else teacher
    require_safe_output(root, "a model", is_model_folder, teacher_location)
    knowledge = Knowledge.read(synonyms, antonyms, wordnet, encoding, storage_options)
    stages, statistics = guidance_stages(model, knowledge, teacher, encoding)

    with open_runner(root, Resources.pick(options), progress) as runner:
        if root != model.internal.root:
            copy_stages(runner.engine, model.internal.stages.values(), root)
        else:
            _, current_manifest = finished_manifest(root)
            if current_manifest["stages"] != model.internal.manifest["stages"]:
                raise InputError(f"{root} was rebuilt since it was opened. Guide the new model.")
        unguided = Model(root, model.internal.manifest)
        manifest = run_guidance(runner, unguided, stages, statistics)
        runner.publish(manifest)
    return model_at(root, manifest, model.internal.tokeniser_function)


def guidance_stages(
    model: Model, knowledge: Knowledge, teacher: Any, encoding: str | None
) -> tuple[list[Stage[Any]], dict[str, Any]]:
    """Return the stages from the model's vectors to guided ones, and how much they could use.

    The teacher comes first, so that the user's lists have the last word.
    """
    stages: list[Stage[Any]] = []
    pairs, statistics = knowledge.matched(model)
    for name, entries in (("synonyms", knowledge.synonyms), ("antonyms", knowledge.antonyms)):
        if entries and not statistics[name]["used"]:
            raise unmatched_list(f"--{name}", entries, "has two words that the model knows")
    if teacher is not None:
        with open_teacher(teacher, encoding, model.internal.root.storage_options) as opened:
            borrowed = borrow_vectors(model, opened)
        stages.append(teaching_stage(borrowed, model.dim))
        statistics["teacher"] = {"entries": len(model), "used": len(borrowed.rows)}
    if len(pairs.weights) > 0:
        stages.append(lists_stage(pairs, model.dim))
    if not stages:
        raise InputError("Nothing guides. Give --synonyms, --antonyms, --wordnet or --teacher.")

    if model.internal.subwords:
        # The subwords must follow the moved words. A mix of 0 fits their table again, and leaves
        # the words as they are.
        refit = subwords_stage(BuildOptions(dim=model.dim, subword_mix=0, subword_gate=False))
        if refit is not None:
            stages.append(refit)
    # Readers find a model's vectors under this name.
    stages[-1] = replace(stages[-1], name="vectors")
    return stages, statistics


def run_guidance(
    runner: Runner, model: Model, stages: list[Stage[Any]], statistics: Mapping[str, Any]
) -> dict[str, Any]:
    """Run the stages of `guidance_stages`, and return the guided model's manifest.

    The vectors from before any guidance stay as the stage "unguided", for `explain`.
    """
    size = measure_vocabulary(model.internal.stages["vocabulary"], JobSize(0))
    pooling = pooling_stage(model.dim, 0, with_text=False)
    new_stages = runner.run([*stages, pooling], size, **model.internal.stages)

    manifest = unreleased(model.internal.manifest)
    # A model that was guided before keeps its "unguided" stage, and loses the steps after it.
    earlier_steps = ("teaching", "guidance")
    folders = {"unguided": manifest["stages"]["vectors"]}
    for name, folder in manifest["stages"].items():
        if name not in earlier_steps:
            folders[name] = folder
    for name, stage in new_stages.items():
        folders[name] = stage.folder

    last = ["unguided", *new_stages]
    first = [name for name in model.info()["stages"] if name not in (*earlier_steps, *last)]
    return {**manifest, "stages": folders, "order": first + last, "guidance": statistics}
