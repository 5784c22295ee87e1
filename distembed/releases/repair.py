"""Repairing a release in place, by running the stages that made it again."""

import json
import logging
from collections.abc import Mapping
from contextlib import suppress
from itertools import takewhile

from distembed.config import Workers
from distembed.config.extensions import EXPORTS
from distembed.corpus.files.sources import Files
from distembed.errors import DamagedModelError, InputError
from distembed.model.catalogue import Catalogue, release_manifest, write_release
from distembed.model.model import Model
from distembed.releases.alignment import align
from distembed.releases.configuration import Config
from distembed.releases.next_release import export, guided, release_stages, valid_release
from distembed.runtime.connection import open_engine
from distembed.runtime.runner import Runner
from distembed.runtime.verify import release_damage
from distembed.store.location import Location
from distembed.store.manifest import RELEASES, StoredStage, damaged_manifests, read_manifest
from distembed.version import __version__
from distembed.words.pipeline import describe_model

logger = logging.getLogger(__name__)


def damaged_releases(root: Location, catalogue: Catalogue) -> dict[int, list[str]]:
    """Read all that is kept, here: no cluster is needed to find that there is nothing to do."""
    with open_engine(Workers(workers=2)) as engine:
        return release_damage(engine, root, catalogue.releases)


def restore_manifests(root: Location, catalogue: Catalogue) -> None:
    """Each has a spare, and the root has a copy of the current release's besides."""
    for number in (release["number"] for release in catalogue.releases):
        if damaged_manifests(place := root / RELEASES / number):
            current = read_manifest(root) if number == catalogue.current else None
            if manifest := read_manifest(place) or current:
                write_release(root, {k: own for k, own in manifest.items() if k != "collection"})
    if damaged_manifests(root):
        catalogue.commit(root)


def repair(
    runner: Runner,
    catalogue: Catalogue,
    config: Config,
    sources: Files,
    inputs: str,
    damage: Mapping[int, list[str]],
) -> dict[int, list[str]]:
    """Repair what the kept text and releases allow, and return the damage that is left."""
    for number, damaged in damage.items():
        logger.warning("%s is missing or damaged, so release %d is repaired.", damaged[0], number)
        with suppress(DamagedModelError):
            release = catalogue.release(number)
            if not all(name.startswith(f"{RELEASES}/") for name in damaged):
                _make_again(runner, catalogue, config, number, sources, release["inputs"] == inputs)
            names = {path.rpartition("/")[2] for path in release["exports"]}
            if any("/exports/" in name for name in damaged):
                kinds = [kind for kind in EXPORTS if EXPORTS[kind].usual_name in names]
                export(valid_release(runner, number), number, kinds)
    return release_damage(runner.engine, runner.root, map(catalogue.release, damage))


def _make_again(
    runner: Runner,
    catalogue: Catalogue,
    config: Config,
    number: int,
    sources: Files,
    same_text: bool,
) -> None:
    """The same options and inputs lead to the same folders, whose missing chunks are filled in."""
    root, release = runner.root, catalogue.release(number)
    manifest = release_manifest(root, number)
    options = json.loads(json.dumps(describe_model({}, config.options)["options"]))
    if (manifest["version"], manifest["options"]) != (__version__, options):
        return
    given, before = {}, None
    if not same_text:
        if "corpus" not in manifest["stages"]:  # Its text has left the collection.
            return
        given["corpus"] = StoredStage.open(root, manifest["stages"]["corpus"])
        runner.require_valid(given["corpus"])
    with suppress(DamagedModelError, InputError):
        before = valid_release(
            runner, release["aligned_with"] or catalogue.published_before(number)
        )
    stages = release_stages(sources.in_generation(release.get("generation", 0)), config, before)
    if release["aligned_with"] and not before:  # What it started from is gone.
        runner.run(
            takewhile(lambda stage: "vectors" not in (stage.role, stage.name), stages), **given
        )
        return
    made = guided(runner, describe_model(runner.run(stages, **given), config.options), config.guide)
    if before and release["aligned_with"]:
        align(runner, before, Model(root, made))
