"""Making one release: an update, or else a full build that is aligned. Then judging it."""

from __future__ import annotations

import logging
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

from distembed.analysis.diff import Differences, compare_models
from distembed.corpus.files.sources import Files
from distembed.corpus.reading.statistics import describe
from distembed.errors import DamagedModelError, InputError
from distembed.model.catalogue import Catalogue, Release, write_release
from distembed.model.model import Model
from distembed.releases.alignment import align, why_not_alignable
from distembed.releases.configuration import Config
from distembed.releases.gates import Gates
from distembed.releases.list_releases import ReleaseChange
from distembed.releases.stages import (
    STAGES_BUILT_ON,
    apply_guide,
    exports_folder,
    release_stages,
    valid_release,
    write_exports,
)
from distembed.releases.updates import update_release
from distembed.runtime.runner import Runner
from distembed.store.damage import file_checksum
from distembed.store.layout import RELEASES
from distembed.store.location import Location
from distembed.words.pipeline import describe_model

logger = logging.getLogger(__name__)

# A release is compared with the one before on this many frequent words.
_COMPARED_WORDS = 20_000
# Its record keeps at most this many of those that changed.
_RECORDED_WORDS = 10


class Request(NamedTuple):
    """What a rebuild was asked for. Each release records it, so a later run can tell what is new.

    Attributes
    ----------
    inputs
        The fingerprint of the corpus's files and of the options.
    settings
        The fingerprint of the options alone, and of the version of distembed.
    gates
        The fingerprint of the checks.
    forced
        Whether to publish in any case.
    """

    inputs: str
    settings: str
    gates: str
    forced: bool


def make_release(
    runner: Runner,
    catalogue: Catalogue,
    config: Config,
    sources: Files,
    gates: Gates,
    request: Request,
) -> Release:
    """Write the next release, which no reader sees until the catalogue lists it."""
    root = runner.root
    number = catalogue.next_number
    old = _release_to_build_on(runner, catalogue, request.forced)

    # A file can change and keep its size and time. A forced run starts a new generation of the
    # token cache, and so reads every file again. Later runs build on what it read.
    generation = number if request.forced else catalogue.generation
    files = sources.in_generation(generation)
    updated = None
    if old is not None and _may_update(catalogue, config, request, old):
        updated = update_release(runner, old, files, config)
    manifest = updated or _build(runner, files, config, old)
    new = Model(root, manifest)

    unaligned_because = None if updated else _why_unaligned(catalogue, config, old, new)
    if old is not None and unaligned_because is None:
        if not updated:
            manifest = _aligned_manifest(runner, old, new, manifest)
            new = Model(root, manifest)
        line = catalogue.release(catalogue.current)["line"]
        aligned_with = old.release
        comparable = sorted(old.internal.comparable())
    else:
        line = number
        aligned_with = None
        comparable = []
        if catalogue.current and config.policy.align:
            logger.warning(
                "Release %d starts a new line, as %s. "
                "Its vectors cannot be compared with older ones.",
                number,
                unaligned_because,
            )

    change = _measure_change(runner, old, new)
    verdict = gates.judge(old, new, change)
    info = new.info()
    rotated = new.internal.stages["vectors"].record
    release: Release = {
        "inputs": request.inputs,
        "settings": request.settings,
        "gates": request.gates,
        "kind": "update" if updated else "full",
        "forced": request.forced,
        "generation": generation,
        "number": number,
        "created": utc_now(),
        "tokens": info["tokens"],
        "tokens_since_fit": info["updates"].get("tokens", 0),
        "words": len(new),
        "dim": new.dim,
        "line": line,
        "aligned_with": aligned_with,
        "comparable": comparable,
        "unaligned_because": unaligned_because,
        "median_cosine": 1.0 if updated else rotated.get("median_cosine"),
        "scores": verdict.scores,
        "change": change,
        "refusals": [] if request.forced else verdict.refusals,
        "overruled": verdict.refusals if request.forced else [],
    }

    runner.lease.confirm()
    (root / RELEASES / number).remove()  # A killed run may have begun it.
    release["exports"] = [] if release["refusals"] else write_exports(new, number, config.exports)
    release["checksums"] = _export_checksums(root, number)
    write_release(root, {**manifest, "release": release})
    return release


def utc_now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _release_to_build_on(runner: Runner, catalogue: Catalogue, forced: bool) -> Model | None:
    """Open the current release, or if that is damaged, the latest valid one of its line."""
    if catalogue.current is None:
        return None
    current = catalogue.release(catalogue.current)
    candidates = [current]
    for release in reversed(catalogue.releases):
        if release["line"] == current["line"] and not release["refusals"]:
            candidates.append(release)
    for release in candidates:
        with suppress(DamagedModelError):
            return valid_release(runner, release["number"])
    if forced:
        return None
    raise DamagedModelError(
        f"Release {catalogue.current} is damaged beyond repair, and no valid one is kept to align "
        "with. Rebuild with --force to start a new line."
    )


def _may_update(catalogue: Catalogue, config: Config, request: Request, old: Model) -> bool:
    """Say whether anything but the corpus stands in the way of an update."""
    if not config.policy.refit_after or request.forced or old.release != catalogue.current:
        return False
    return bool(catalogue.release(catalogue.current)["settings"] == request.settings)


def _build(runner: Runner, sources: Files, config: Config, old: Model | None) -> dict[str, Any]:
    """Build and guide the model, and return its manifest."""
    stages = runner.run(release_stages(sources, config, old))
    manifest = apply_guide(runner, describe_model(stages, config.options), config.guide)
    statistics = stages["corpus"].record["account"]
    logger.info("%s", describe(statistics), extra={"facts": statistics})
    return manifest


def _why_unaligned(
    catalogue: Catalogue, config: Config, old: Model | None, new: Model
) -> str | None:
    """Say why the new release starts a new line, if it does."""
    if catalogue.current is None:
        return "it is the first"
    if old is None:
        return "the current one is damaged"
    if not config.policy.align:
        return "'align' is false"
    return why_not_alignable(old, new)


def _aligned_manifest(
    runner: Runner, old: Model, new: Model, manifest: dict[str, Any]
) -> dict[str, Any]:
    """Rotate the new model onto the old one, and return the manifest of the result."""
    folders = dict(manifest["stages"])
    for name, stage in align(runner, old, new).items():
        folders[name] = stage.folder
    # The vectors before the rotation are not kept, but `info` still lists their stage.
    dropped = {"unaligned": new.internal.stages["vectors"].brief()}
    order = list(manifest["order"])
    order.insert(order.index("vectors"), "unaligned")
    return {**manifest, "stages": folders, "order": order, "dropped": dropped}


def _measure_change(runner: Runner, old: Model | None, new: Model) -> ReleaseChange | None:
    """Compare the frequent words of two models, if they share enough."""
    if old is None:
        return None
    try:
        differences = _compare(runner, old, new)
    except InputError as error:  # Only a gate that needs the comparison refuses the release.
        logger.warning("The release cannot be compared with the current one. %s", error)
        return None
    return {
        "conclusive": differences["conclusive"],
        "drift": differences["drift"],
        "share": len(differences["flagged"]) / differences["shared"],
        "words": [word for word in differences["changed"] if word["flagged"]],
    }


def _compare(runner: Runner, old: Model, new: Model) -> Differences:
    """Only what the new release builds on has been checked, so the old text may be damaged."""
    try:
        return compare_models(old, new, _RECORDED_WORDS, _COMPARED_WORDS, engine=runner.engine)
    except DamagedModelError as error:
        logger.warning("The releases are compared by their vectors. %s", error)
    manifest = old.internal.manifest
    checked = {
        name: folder for name, folder in manifest["stages"].items() if name in STAGES_BUILT_ON
    }
    without_evidence = Model(runner.root, {**manifest, "stages": checked})
    return compare_models(without_evidence, new, _RECORDED_WORDS, _COMPARED_WORDS)


def _export_checksums(root: Location, number: int) -> dict[str, Any]:
    """Return the checksum of each exported file, by its path within the collection."""
    folder = exports_folder(number)
    paths = [f"{folder}/{name}" for name in (root / folder).files()]
    return {path: file_checksum(root / path) for path in paths}
