"""The steps that making a release and repairing one have in common: build, guide and export."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from distembed.config import BuildOptions, RceOptions
from distembed.config.extensions import EXPORTS
from distembed.corpus.files.sources import find_files
from distembed.corpus.given_texts import Sources
from distembed.model.catalogue import open_release
from distembed.model.load import load
from distembed.model.model import Model
from distembed.rce.rce import rce_stages
from distembed.releases.configuration import Config, Guide
from distembed.runtime.runner import Runner
from distembed.runtime.stage import Stage
from distembed.store.layout import RELEASES
from distembed.words.build import word_vector_stages
from distembed.words.guidance.knowledge import Knowledge
from distembed.words.guidance.teaching import is_model_path
from distembed.words.guide import guidance_stages, run_guidance

# The stages of a release that the next one starts from, is aligned with, or is compared with.
STAGES_BUILT_ON = ("vocabulary", "eigenpairs", "vectors", "pooling", "added")


def valid_release(runner: Runner, number: int) -> Model:
    """Open a release, after checking all that the next one takes from it."""
    model = open_release(runner.root, number)
    for name, stage in model.internal.stages.items():
        if name in STAGES_BUILT_ON:
            runner.require_valid(stage)
    return model


def release_stages(sources: Sources, config: Config, old: Model | None) -> list[Stage[Any]]:
    """Return the stages of the configured method. A counted build starts from the `old` release."""
    if isinstance(config.options, BuildOptions):
        previous = old.internal.stages if old else {}
        return list(word_vector_stages(sources, config.options, previous))
    assert isinstance(config.options, RceOptions)
    return list(rce_stages(sources, config.options))


def apply_guide(runner: Runner, manifest: dict[str, Any], guide: Guide | None) -> dict[str, Any]:
    """Guide a built model, if there is a `[guide]` table, and return its new manifest."""
    if guide is None:
        return manifest
    model = Model(runner.root, manifest)
    knowledge = _read_knowledge(guide, runner.root.storage_options)
    guidance = guidance_stages(model, knowledge, guide.teacher, guide.encoding)
    return run_guidance(runner, model, *guidance)


def guide_inputs(guide: Guide, storage_options: Mapping[str, Any] | None) -> list[Any]:
    """Return values that change whenever the guide's word lists or its teacher do."""
    knowledge = _read_knowledge(guide, storage_options)
    if not guide.teacher:
        teacher_keys = []
    elif is_model_path(guide.teacher, storage_options):
        teacher = load(guide.teacher, storage_options=storage_options)
        teacher_keys = [teacher.internal.vectors_identity]
    else:
        teacher_keys = [file.key for file in find_files([guide.teacher], storage_options)]
    return [knowledge.synonyms, knowledge.antonyms, teacher_keys]


def _read_knowledge(guide: Guide, storage_options: Mapping[str, Any] | None) -> Knowledge:
    return Knowledge.read(
        guide.synonyms, guide.antonyms, guide.wordnet, guide.encoding, storage_options
    )


def exports_folder(number: int) -> str:
    """Return the path of a release's exports within its collection."""
    return f"{RELEASES}/{number}/exports"


def write_exports(model: Model, number: int, formats: list[str]) -> list[str]:
    """Export a release in each format, and return the paths within its collection."""
    paths = []
    for name in formats:
        path = f"{exports_folder(number)}/{EXPORTS[name].usual_name}"
        EXPORTS[name].write(model, model.internal.root / path)
        paths.append(path)
    return paths
