"""Making a new model from a model and outside knowledge."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from distembed.config import BuildOptions, Resources, Workers, refuse_unknown
from distembed.corpus.lists.relations import Lists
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
from distembed.words.guidance.teaching import lesson_of, open_teacher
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
    **options: Any,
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
    """
    refuse_unknown(options, Workers.names())
    model, root = as_model(model, storage_options), output_root(output, storage_options)
    teacher_place = teacher.internal.root if isinstance(teacher, Model) else teacher
    require_safe_output(root, "a model", is_model_folder, teacher_place)
    knowledge = Knowledge.read(synonyms, antonyms, wordnet, encoding, storage_options)
    stages, facts = guidance_stages(model, knowledge, teacher, encoding)
    with open_runner(root, Resources.pick(options), progress) as runner:
        if root != model.internal.root:
            copy_stages(runner.engine, model.internal.stages.values(), root)
        elif finished_manifest(root)[1]["stages"] != model.internal.manifest["stages"]:
            raise InputError(f"{root} was rebuilt since it was opened. Guide the new model.")
        runner.publish(
            manifest := run_guidance(runner, Model(root, model.internal.manifest), stages, facts)
        )
    return model_at(root, manifest, model.internal.tokeniser_function)


def guidance_stages(
    model: Model, knowledge: Knowledge, teacher: Any, encoding: str | None
) -> tuple[list[Stage[Any]], dict[str, Any]]:
    """Return the stages from the model's vectors to guided ones, and what they could use."""
    stages, (pairs, facts) = list[Stage[Any]](), knowledge.matched(model)
    if teacher is not None:
        with open_teacher(teacher, encoding, model.internal.root.storage_options) as opened:
            stages.append(teaching_stage(lesson := lesson_of(model, opened), model.dim))
        facts["teacher"] = {"entries": len(model), "used": len(lesson.rows)}
    if len(pairs.weights):
        stages.append(lists_stage(pairs, model.dim))
    if not stages and (entries := knowledge.synonyms + knowledge.antonyms):
        raise InputError(
            f"None of the {len(entries):,} entries has two words that the model knows. The first "
            f"was read as {entries[0].words + entries[0].others}; check the separators."
        )
    if not stages:
        raise InputError("Nothing guides. Give --synonyms, --antonyms, --wordnet or --teacher.")
    if (
        model.internal.subwords
    ):  # A weight of 0 fits the table again, and leaves the words as they are.
        refit = BuildOptions(dim=model.dim, subword_mix=0, subword_gate=False)
        stages += filter(None, [subwords_stage(refit)])
    return [*stages[:-1], replace(stages[-1], name="vectors")], facts


def run_guidance(
    runner: Runner, model: Model, stages: list[Stage[Any]], facts: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the guided model's manifest. It keeps the vectors from before, for `explain`."""
    size = measure_vocabulary(model.internal.stages["vocabulary"], JobSize(0))
    made = runner.run(
        [*stages, pooling_stage(model.dim, 0, with_text=False)], size, **model.internal.stages
    )
    old = unreleased(model.internal.manifest)
    folders = {"unguided": old["stages"]["vectors"]} | old["stages"]
    folders = {n: f for n, f in folders.items() if n not in ("teaching", "guidance")}
    order = [
        n for n in model.info()["stages"] if n not in ("unguided", "teaching", "guidance", *made)
    ]
    return old | {
        "stages": folders | {name: stage.folder for name, stage in made.items()},
        "order": [*order, "unguided", *made],
        "guidance": facts,
    }
