"""A collection's `[guide]` table: its part in a release, and in telling that something changed."""

from collections.abc import Mapping
from typing import Any

from distembed.guidance.guided_model import guidance_stages, run_guidance
from distembed.guidance.knowledge import Knowledge
from distembed.guidance.teaching import is_model_path
from distembed.model.model import Model, load
from distembed.readers.sources import find_files
from distembed.releases.configuration import Guide
from distembed.runtime.runner import Runner


def guide_versions(guide: Guide, storage_options: Mapping[str, Any] | None) -> list[Any]:
    knowledge, teacher = _knowledge(guide, storage_options), list[str]()
    if guide.teacher and is_model_path(guide.teacher, storage_options):
        teacher = [load(guide.teacher, storage_options=storage_options)._stages["vectors"].folder]
    elif guide.teacher:
        teacher = [file.key for file in find_files([guide.teacher], storage_options)]
    return [knowledge.synonyms, knowledge.antonyms, teacher]


def guided(runner: Runner, manifest: dict[str, Any], guide: Guide | None) -> dict[str, Any]:
    if guide is None:
        return manifest
    model, knowledge = Model(runner.root, manifest), _knowledge(guide, runner.root.storage_options)
    return run_guidance(
        runner, model, *guidance_stages(model, knowledge, guide.teacher, guide.encoding)
    )


def _knowledge(guide: Guide, storage_options: Mapping[str, Any] | None) -> Knowledge:
    return Knowledge.read(
        guide.synonyms, guide.antonyms, guide.wordnet, guide.encoding, storage_options
    )
