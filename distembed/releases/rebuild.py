"""One scheduled run: find out whether anything changed, and if so make the next release."""

import logging
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from distembed.config import Resources, refuse_unknown
from distembed.corpus.files.own_outputs import is_monitor_file
from distembed.corpus.files.sources import Files, find_files
from distembed.errors import DamagedModelError, DistembedError, GateError, LockedError
from distembed.model.catalogue import Catalogue, Release
from distembed.releases.configuration import Config
from distembed.releases.departed_text import forget_departed_text
from distembed.releases.gates import Gates
from distembed.releases.monitor import write_monitor_files
from distembed.releases.next_release import guide_versions, make_release, now, valid_release
from distembed.releases.repair import damaged_releases, repair, restore_manifests
from distembed.runtime.runner import Runner, open_runner
from distembed.runtime.verify import release_damage
from distembed.store.lease import hold_lease
from distembed.store.location import Location, PathLike
from distembed.store.manifest import claim, fingerprint, has_lost_manifest, read_manifest
from distembed.store.outputs import require_safe_output

logger = logging.getLogger(__name__)
Outcome = tuple[str, Release | None]


def rebuild(
    config: PathLike,
    *,
    force: bool = False,
    storage_options: Mapping[str, Any] | None = None,
    progress: bool = True,
    **options: Any,
) -> dict[str, Any]:
    """Publish a new release of a collection, if its corpus or options have changed.

    Parameters
    ----------
    config
        A TOML file with at least `corpus` and `output`.
    force
        Read every file again, and publish even if nothing has changed, a rollback holds, or a
        gate fails.
    storage_options, progress
        As for `build`.
    **options
        `workers`, `memory`, `scheduler` or `partition_size`, which overrule the file.

    Returns
    -------
    dict
        The `status`, "published" or "unchanged"; the `collection`; the `release` that was made and
        the `current` one, as in `list_releases`; and when the run `finished`, after how many
        `seconds`.

    Raises
    ------
    GateError
        If the release is refused. The current one stays.
    LockedError
        If another run is writing to the collection.
    """
    refuse_unknown(options, Resources.names())
    started, file = time.perf_counter(), Location.of(config, storage_options)
    settings = Config.read(file, options)
    root = Location.of(settings.output, storage_options)

    for path in filter(None, asdict(settings.monitor).values()):
        place = Location.of(path, storage_options)
        require_safe_output(place, "a rebuild's summary or metrics", is_monitor_file, file)

    def conclude(status: str, release: Release | None, error: str | None = None) -> dict[str, Any]:
        summary: dict[str, Any] = {"status": status, "collection": str(root), "release": release}
        summary |= {"current": _current(root), "error": error, "finished": now()}
        timed = summary | {"seconds": round(time.perf_counter() - started, 3)}
        write_monitor_files(settings.monitor, timed, storage_options)
        return timed

    try:
        settings = Config.read(file, options, _kept_recipe(root))
        sources = _sources(settings, file, storage_options)
        status, release = _run(root, settings, sources, force, progress)
    except LockedError:
        raise  # The run that holds the lock reports.
    except BaseException as error:
        with suppress(OSError):
            told = isinstance(error, DistembedError | ConnectionError)
            conclude("failed", None, str(error) if told else type(error).__name__)
        raise
    summary = conclude(status, release)
    if release and status == "refused":
        raise GateError(
            f"Release {release['number']} is refused: {'; '.join(release['refusals'])}. "
            "It is kept for `distembed releases diff`, and --force publishes regardless.",
            summary,
        )
    return summary


def _kept_recipe(root: Location) -> str | None:
    with suppress(NotADirectoryError):
        return (read_manifest(root) or {}).get("options", {}).get("recipe")
    return None


def _sources(config: Config, file: Location, storage_options: Any) -> Files:
    """List the corpus, without the files that the rebuild itself reads or writes."""
    paths = [*asdict(config.monitor).values(), *(gate.file for gate in config.gates)]
    if guide := config.guide:
        paths += [*guide.synonyms, *guide.antonyms, guide.teacher]
    own = {file, *(Location.of(path) for path in paths if path)}
    files = find_files(config.corpus, storage_options)
    return Files((each for each in files if each.location not in own), files.left_out)


def _run(root: Location, config: Config, sources: Files, force: bool, progress: bool) -> Outcome:
    gates = Gates.read(config.policy, config.gates, root.storage_options)
    made_of = (
        type(config.options).__name__,
        asdict(config.options),
        config.exports,
        *(guide_versions(config.guide, root.storage_options) if config.guide else ()),
    )
    facts: dict[str, Any] = {
        "inputs": fingerprint([file.key for file in sources], made_of, config.policy.align),
        "gates": gates.fingerprint(),
        "forced": force,
    }
    claim(root, collection=True)
    with hold_lease(root):
        if has_lost_manifest(root):
            logger.warning("The catalogue of %s is lost, and any rollback with it.", root)
            Catalogue.recovered(root).commit(root)
        restore_manifests(root, catalogue := Catalogue.read(root))
        if (outcome := _settled(catalogue, facts)) and not damaged_releases(root, catalogue):
            return outcome
    with open_runner(root, config.resources, progress, collection=True) as runner:
        outcome = _settled(catalogue := Catalogue.read(root), facts)
        left = repair(
            runner, catalogue, config, sources, facts["inputs"], _damage(runner, catalogue, outcome)
        )
        for number in left:
            logger.warning("Release %d cannot be repaired: see `distembed verify`.", number)
        if outcome and catalogue.current not in left:
            forget_departed_text(root, catalogue)
            catalogue.sweep(root)
            return outcome
        if outcome and (outcome[0] == "refused" or facts["inputs"] in catalogue.held):
            raise DamagedModelError(
                f"Release {catalogue.current} is damaged beyond repair. Roll back to another, or "
                "rebuild with --force."
            )
        # A file can change and keep its size and time. Later runs build on what a forced one read.
        facts["generation"] = catalogue.next_number if force else catalogue.generation
        files = sources.in_generation(facts["generation"])
        release = make_release(runner, catalogue, config, files, gates, facts)
        catalogue = catalogue.with_release(release, config.policy.keep)
        runner.lease.confirm()
        catalogue.commit(root)
        forget_departed_text(root, catalogue)
        catalogue.sweep(root)
    return "refused" if release["refusals"] else "published", catalogue.described(release["number"])


def _damage(runner: Runner, catalogue: Catalogue, outcome: Outcome | None) -> dict[int, list[str]]:
    """A run with nothing to publish checks every release, and another only the one it builds on."""
    releases = catalogue.releases
    if not outcome:
        with suppress(DamagedModelError):
            if catalogue.current is None or valid_release(runner, catalogue.current):
                return {}
        releases = [catalogue.release(catalogue.current)]
    return release_damage(runner.engine, runner.root, releases)


def _settled(catalogue: Catalogue, facts: Mapping[str, Any]) -> Outcome | None:
    """Return the outcome, if an earlier run or a rollback has decided it."""
    if facts["forced"] or not catalogue.releases:
        return None
    if facts["inputs"] in catalogue.held:
        logger.info("The rollback to release %d holds.", catalogue.current)
        return "unchanged", None
    if catalogue.current and catalogue.release(catalogue.current)["inputs"] == facts["inputs"]:
        return "unchanged", None
    last = catalogue.releases[-1]
    if last["refusals"] and all(last[key] == facts[key] for key in ("inputs", "gates")):
        return "refused", catalogue.described(last["number"])
    return None


def _current(root: Location) -> Release | None:
    with suppress(DistembedError, OSError):
        catalogue = Catalogue.read(root)
        return catalogue.described(catalogue.current)
    return None
