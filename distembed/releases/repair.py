"""Finding damage in a collection, and repairing it in place.

A manifest is restored from a copy. A stage is repaired by running it again: the same options and
inputs lead to the same folder, whose missing chunks are then filled in.
"""

import json
import logging
from collections.abc import Mapping
from contextlib import suppress
from itertools import takewhile

from distembed.config import Workers
from distembed.config.extensions import EXPORTS
from distembed.corpus.files.sources import Files
from distembed.errors import DamagedModelError, InputError
from distembed.model.catalogue import Catalogue, Release, release_manifest, write_release
from distembed.model.model import Model
from distembed.releases.alignment import align
from distembed.releases.configuration import Config
from distembed.releases.stages import apply_guide, release_stages, valid_release, write_exports
from distembed.releases.updates import files_of_updates, repeat_update
from distembed.runtime.connection import open_engine
from distembed.runtime.runner import Runner
from distembed.runtime.verify import release_damage
from distembed.store.layout import RELEASES
from distembed.store.location import Location
from distembed.store.manifest import (
    AnyStage,
    StoredStage,
    damaged_manifests,
    has_lost_manifest,
    read_manifest,
)
from distembed.version import __version__
from distembed.words.pipeline import describe_model

logger = logging.getLogger(__name__)

# The paths of the missing or damaged objects, by the number of their release.
Damage = Mapping[int, list[str]]


def repair(
    runner: Runner,
    catalogue: Catalogue,
    config: Config,
    sources: Files,
    inputs: str,
    damage: Damage,
) -> Damage:
    """Repair what the kept text and releases allow, and return the damage that is left.

    `inputs` is the fingerprint of the corpus and the options as they are now.
    """
    releases = [catalogue.release(number) for number in damage]
    for release in releases:
        number = release["number"]
        paths = damage[number]
        logger.warning("%s is missing or damaged, so release %d is repaired.", paths[0], number)
        with suppress(DamagedModelError):
            # A release's own folder has its manifest and exports. Its stages lie outside.
            if any(not path.startswith(f"{RELEASES}/") for path in paths):
                _rerun_stages(runner, catalogue, config, release, sources, inputs)
            if any("/exports/" in path for path in paths):
                _rewrite_exports(runner, release)
    return release_damage(runner.engine, runner.root, releases)


def damaged_releases(root: Location, catalogue: Catalogue) -> Damage:
    """Check every kept release in this process, so that no cluster is needed for it."""
    with open_engine(Workers(workers=2)) as engine:
        return release_damage(engine, root, catalogue.releases)


def current_damage(runner: Runner, catalogue: Catalogue) -> Damage:
    """Return the current release's damage, if it affects what the next release takes from it."""
    if catalogue.current is None:
        return {}
    try:
        valid_release(runner, catalogue.current)
    except DamagedModelError:
        return release_damage(runner.engine, runner.root, [catalogue.release(catalogue.current)])
    return {}


def restore_catalogue(root: Location) -> Catalogue:
    """Return a collection's catalogue, after restoring it and the releases' manifests if need be.

    Each manifest has a spare, and the root has a copy of the current release's besides.
    """
    if has_lost_manifest(root):
        logger.warning("The catalogue of %s is lost, and any rollback with it.", root)
        Catalogue.recovered(root).commit(root)
    catalogue = Catalogue.read(root)

    for release in catalogue.releases:
        folder = root / RELEASES / release["number"]
        if not damaged_manifests(folder):
            continue
        manifest = read_manifest(folder)
        if not manifest and release["number"] == catalogue.current:
            manifest = read_manifest(root)
        if manifest:
            write_release(
                root, {key: value for key, value in manifest.items() if key != "collection"}
            )

    if damaged_manifests(root):
        catalogue.commit(root)
    return catalogue


def _rerun_stages(
    runner: Runner,
    catalogue: Catalogue,
    config: Config,
    release: Release,
    sources: Files,
    inputs: str,
) -> None:
    """Run the stages that made a release again, as far as their inputs are still there."""
    root = runner.root
    manifest = release_manifest(root, release["number"])
    # The round trip turns tuples into lists, as in a stored manifest.
    options = json.loads(json.dumps(describe_model({}, config.options)["options"]))
    if manifest["version"] != __version__ or manifest["options"] != options:
        return  # Other code or options would lead to other folders.

    if release["kind"] == "update":
        _rerun_update(runner, catalogue, config, release, sources)
        return

    given: dict[str, AnyStage] = {}
    files = _files_of_fit(runner, catalogue, release, sources, inputs)
    if files is None:  # The files have changed, so start from the release's own tokens.
        files = sources
        if "corpus" not in manifest["stages"]:  # Its text has left the collection.
            return
        given["corpus"] = StoredStage.open(root, manifest["stages"]["corpus"])
        runner.require_valid(given["corpus"])

    predecessor = _valid_predecessor(runner, catalogue, release)
    stages = release_stages(files.in_generation(release["generation"]), config, predecessor)
    if release["aligned_with"] and predecessor is None:
        # Its vectors depend on a release that is gone. Only the stages before them can be run.
        before_vectors = takewhile(lambda stage: "vectors" not in (stage.role, stage.name), stages)
        runner.run(before_vectors, **given)
        return

    built = describe_model(runner.run(stages, **given), config.options)
    guided = apply_guide(runner, built, config.guide)
    if release["aligned_with"] and predecessor is not None:
        align(runner, predecessor, Model(root, guided))


def _files_of_fit(
    runner: Runner, catalogue: Catalogue, release: Release, sources: Files, inputs: str
) -> Files | None:
    """Return the files of a full release, if the corpus is just those and what updates added."""
    if release["inputs"] == inputs:
        return sources
    if catalogue.current is None or catalogue.release(catalogue.current)["inputs"] != inputs:
        return None
    files = sources.in_generation(release["generation"])
    return _without_later_updates(runner, catalogue, release, files)


def _without_later_updates(
    runner: Runner, catalogue: Catalogue, release: Release, files: Files
) -> Files | None:
    """Leave out what updates have added since a release, if the current one has grown from it."""
    if catalogue.current is None:
        return None
    earlier = release_manifest(runner.root, release["number"])
    current = release_manifest(runner.root, catalogue.current)
    fitted = earlier["stages"].get("corpus")
    if fitted is None or current["stages"].get("corpus") != fitted:
        return None
    known = earlier.get("updates", [])
    later = [update for update in current.get("updates", []) if update not in known]
    added = files_of_updates(runner, later)
    return Files((file for file in files if file.key not in added), files.left_out)


def _rerun_update(
    runner: Runner, catalogue: Catalogue, config: Config, release: Release, sources: Files
) -> None:
    """Run an update's stages again. Those of its fit are repaired with the full release."""
    predecessor = _valid_predecessor(runner, catalogue, release)
    if predecessor is not None:
        files = sources.in_generation(release["generation"])
        with suppress(DamagedModelError):  # Its own list of files will do, if that is whole.
            files = _without_later_updates(runner, catalogue, release, files) or files
        updated = release_manifest(runner.root, release["number"])
        repeat_update(runner, predecessor, updated, files, config)


def _valid_predecessor(runner: Runner, catalogue: Catalogue, release: Release) -> Model | None:
    """Open the release that this one was built on, if it is kept and valid."""
    try:
        number = release["aligned_with"] or catalogue.published_before(release["number"])
        return valid_release(runner, number)
    except (DamagedModelError, InputError):
        return None


def _rewrite_exports(runner: Runner, release: Release) -> None:
    """Write the exports that the release had, whatever the configuration asks for now."""
    file_names = {path.rpartition("/")[2] for path in release["exports"]}
    formats = [name for name in EXPORTS if EXPORTS[name].usual_name in file_names]
    write_exports(valid_release(runner, release["number"]), release["number"], formats)
