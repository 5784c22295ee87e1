"""Making one release: build it, align it, judge it and export it."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from distembed.analysis.diff import changes
from distembed.config import BuildOptions, RceOptions
from distembed.config.extensions import EXPORTS
from distembed.corpus.files.sources import find_files
from distembed.corpus.given_texts import Sources
from distembed.corpus.reading.statistics import describe
from distembed.errors import DamagedModelError, InputError
from distembed.model.catalogue import Catalogue, Release, open_release, write_release
from distembed.model.load import load
from distembed.model.model import Model
from distembed.rce.rce import rce_stages
from distembed.releases.alignment import align, obstacle
from distembed.releases.configuration import Config, Guide
from distembed.releases.gates import Gates
from distembed.runtime.runner import Runner
from distembed.runtime.stage import Stage
from distembed.store.chunks import file_checksum
from distembed.store.manifest import RELEASES
from distembed.words.build import word_vector_stages
from distembed.words.guidance.knowledge import Knowledge
from distembed.words.guidance.teaching import is_model_path
from distembed.words.guide import guidance_stages, run_guidance
from distembed.words.pipeline import describe_model

logger = logging.getLogger(__name__)
_CHANGED_WORDS, _WATCHED_WORDS = 10, 20_000


def make_release(
    runner: Runner,
    catalogue: Catalogue,
    config: Config,
    sources: Sources,
    gates: Gates,
    facts: dict[str, Any],
) -> Release:
    """Write the next release, which no reader sees until the catalogue lists it."""
    root, number = runner.root, catalogue.next_number
    old = _current(runner, catalogue, facts["forced"])
    stages = runner.run(release_stages(sources, config, old))
    manifest = guided(runner, describe_model(stages, config.options), config.guide)
    new, line = Model(root, manifest), number
    account = stages["corpus"].record["account"]
    logger.info("%s", describe(account), extra={"facts": account})
    unaligned = "it is the first" if catalogue.current is None else "the current one is damaged"
    if old:
        unaligned = (obstacle(old, new) or "") if config.policy.align else "'align' is false"
    if old and not unaligned:
        turned = {name: stage.folder for name, stage in align(runner, old, new).items()}
        manifest = manifest | {"stages": manifest["stages"] | turned, "order": [*manifest["order"]]}
        manifest["dropped"] = {"unaligned": new.internal.stages["vectors"].brief()}
        manifest["order"].insert(manifest["order"].index("vectors"), "unaligned")
        new, line = Model(root, manifest), catalogue.release(catalogue.current)["line"]
    elif catalogue.current and config.policy.align:
        logger.warning(
            "Release %d starts a new line, as %s. Its vectors cannot be compared with older ones.",
            *(number, unaligned),
        )
    change = _change(old, new)
    faults, scores = gates.judge(old, new, change)
    release = facts | {
        "number": number,
        "created": now(),
        "tokens": new.info()["tokens"],
        "words": len(new),
        "dim": new.dim,
        "line": line,
        "aligned_with": old.release if old and not unaligned else None,
        "comparable": sorted(old.internal.comparable()) if old and not unaligned else [],
        "unaligned_because": unaligned or None,
        "median_cosine": new.internal.stages["vectors"].record.get("median_cosine"),
        "scores": scores,
        "change": change,
        "refusals": [] if facts["forced"] else faults,
        "overruled": faults if facts["forced"] else [],
    }
    runner.lease.confirm()
    (root / RELEASES / number).remove()  # A killed run may have begun it.
    release["exports"] = [] if release["refusals"] else export(new, number, config.exports)
    folder = f"{RELEASES}/{number}/exports"
    files = [f"{folder}/{name}" for name in (root / folder).files()]
    release["checksums"] = {name: file_checksum(root / name) for name in files}
    write_release(root, manifest | {"release": release})
    return release


def _change(old: Model | None, new: Model) -> dict[str, Any] | None:
    """Keep the head of `diff`, which outlives the release before."""
    with suppress(InputError):
        if old:
            found = changes(old, new, _CHANGED_WORDS, _WATCHED_WORDS)
            return {"drift": found["drift"], "share": len(found["flagged"]) / found["shared"]} | {
                "words": [own for own in found["changed"] if own["flagged"]]
            }
    return None


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def release_stages(sources: Sources, config: Config, old: Model | None) -> list[Stage[Any]]:
    options, previous = config.options, old.internal.stages if old else {}
    if isinstance(options, BuildOptions):
        return list(word_vector_stages(sources, options, previous))
    assert isinstance(options, RceOptions)
    return list(rce_stages(sources, options))


def valid_release(runner: Runner, number: int) -> Model:
    """Open a release, after checking all that the next one takes from it."""
    model = open_release(runner.root, number)
    for name, stage in model.internal.stages.items():
        if name in ("vocabulary", "eigenpairs", "vectors", "pooling"):
            runner.require_valid(stage)
    return model


def _current(runner: Runner, catalogue: Catalogue, forced: bool) -> Model | None:
    """Open the current release, or if that is damaged, the latest sound one of its line."""
    if catalogue.current is None:
        return None
    current = catalogue.release(catalogue.current)
    others = [r for r in catalogue.releases if r["line"] == current["line"] and not r["refusals"]]
    for release in (current, *reversed(others)):
        with suppress(DamagedModelError):
            return valid_release(runner, release["number"])
    if forced:
        return None
    raise DamagedModelError(
        f"Release {catalogue.current} is damaged beyond repair, and no sound one is kept to align "
        "with. Rebuild with --force to start a new line."
    )


def export(model: Model, number: int, formats: list[str]) -> list[str]:
    paths = [f"{RELEASES}/{number}/exports/{EXPORTS[kind].usual_name}" for kind in formats]
    for path, kind in zip(paths, formats, strict=True):
        EXPORTS[kind].write(model, model.internal.root / path)
    return paths


def guide_versions(guide: Guide, storage_options: Mapping[str, Any] | None) -> list[Any]:
    knowledge, teacher = _knowledge(guide, storage_options), list[str]()
    if guide.teacher and is_model_path(guide.teacher, storage_options):
        teacher = [
            load(guide.teacher, storage_options=storage_options).internal.stages["vectors"].folder
        ]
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
