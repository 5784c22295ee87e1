"""One scheduled run: find out whether anything changed, and if so make the next release."""

import logging
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields
from typing import Any, Literal, NamedTuple, TypedDict, Unpack

from distembed.config import Resources, refuse_unknown
from distembed.config.keywords import ResourceKeywords
from distembed.corpus.files.own_outputs import is_monitor_file
from distembed.corpus.files.sources import Files, find_files
from distembed.errors import DamagedModelError, DistembedError, GateError, LockedError
from distembed.model.catalogue import Catalogue
from distembed.releases.configuration import Config
from distembed.releases.departed_text import forget_departed_text
from distembed.releases.gates import Gates
from distembed.releases.list_releases import ReleaseInfo, release_info
from distembed.releases.monitor import write_monitor_files
from distembed.releases.next_release import Request, make_release, utc_now
from distembed.releases.repair import (
    Damage,
    current_damage,
    damaged_releases,
    repair,
    restore_catalogue,
)
from distembed.releases.stages import guide_inputs
from distembed.runtime.runner import Runner, open_runner
from distembed.runtime.verify import release_damage
from distembed.store.lease import hold_lease
from distembed.store.location import Location, PathLike
from distembed.store.manifest import claim, fingerprint, read_manifest
from distembed.store.outputs import require_safe_output
from distembed.version import __version__

logger = logging.getLogger(__name__)

Status = Literal["published", "unchanged", "refused", "failed"]


class RebuildSummary(TypedDict):
    """How a rebuild ended.

    Attributes
    ----------
    status
        `rebuild` raises if it is "refused" or "failed". The monitor's files have those too.
    collection
        Its folder or URL.
    release, current
        The release that was made or refused, and the one that readers now get.
    error
        Why the run failed, if it did.
    finished, seconds
        When the run ended, in UTC, and how long it took.
    """

    status: Status
    collection: str
    release: ReleaseInfo | None
    current: ReleaseInfo | None
    error: str | None
    finished: str
    seconds: float


class _Outcome(NamedTuple):
    status: Status
    release: ReleaseInfo | None = None
    error: str | None = None


def rebuild(
    config: PathLike,
    *,
    force: bool = False,
    storage_options: Mapping[str, Any] | None = None,
    progress: bool = True,
    **options: Unpack[ResourceKeywords],
) -> RebuildSummary:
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

    Examples
    --------
    >>> from pathlib import Path
    >>> _ = Path("nightly.toml").write_text('corpus = "texts"\\noutput = "news"\\nbuild.dim = 20')
    >>> distembed.rebuild("nightly.toml")["status"]
    'published'
    >>> distembed.rebuild("nightly.toml")["status"]
    'unchanged'
    >>> distembed.load("news").release
    1
    """
    refuse_unknown(options, Resources.names())
    started = time.perf_counter()
    file = Location.of(config, storage_options)
    settings = Config.read(file, options)
    root = Location.of(settings.output, storage_options)
    for path in settings.monitor.paths:
        location = Location.of(path, storage_options)
        require_safe_output(location, "a rebuild's summary or metrics", is_monitor_file, file)

    def report(outcome: _Outcome) -> RebuildSummary:
        summary = _summarise(root, outcome, started)
        write_monitor_files(settings.monitor, summary, storage_options)
        return summary

    try:
        sources = _corpus_files(settings, file, storage_options)
        # The file is read again, since the collection and the corpus decide some defaults.
        current = _current_options(root)
        # A collection in lower case stays so, and no file of it is opened to look for tokens.
        deciding_files = sources if current.get("keep_case", True) else []
        settings = Config.read(file, options, current.get("recipe"), deciding_files)
        outcome = _run(root, settings, sources, force, progress)
    except LockedError:
        raise  # The run that holds the lock reports.
    except BaseException as error:
        with suppress(OSError):
            report(_failure(error))
        raise

    summary = report(outcome)
    if outcome.status == "refused" and outcome.release:
        reasons = "; ".join(outcome.release["refusals"])
        raise GateError(
            f"Release {outcome.release['number']} is refused: {reasons}. "
            "It is kept for `distembed releases diff`, and --force publishes regardless.",
            dict(summary),
        )
    return summary


def _run(root: Location, config: Config, sources: Files, force: bool, progress: bool) -> _Outcome:
    gates = Gates.read(config.policy, config.gates, root.storage_options)
    request = _request(root, config, sources, gates, force)
    claim(root, "collection")

    # Most scheduled runs have nothing to do, and find that out without a cluster.
    with hold_lease(root):
        catalogue = restore_catalogue(root)
        known = _known_outcome(catalogue, request)
        if known and not damaged_releases(root, catalogue):
            return known

    with open_runner(root, config.resources, progress, kind="collection") as runner:
        catalogue = Catalogue.read(root)  # Another run may have held the lock in between.
        outcome = _repair_or_keep(runner, catalogue, config, sources, request)
        if outcome is None:
            release = make_release(runner, catalogue, config, sources, gates, request)
            catalogue = catalogue.with_release(release, config.policy.keep)
            runner.lease.confirm()
            catalogue.commit(root)
            status: Status = "refused" if release["refusals"] else "published"
            outcome = _Outcome(status, release_info(catalogue, release["number"]))
        forget_departed_text(root, catalogue)
        catalogue.delete_unused(root)
    return outcome


def _known_outcome(catalogue: Catalogue, request: Request) -> _Outcome | None:
    """Return the outcome, if an earlier run or a rollback has decided it."""
    if request.forced or not catalogue.releases:
        return None
    if request.inputs in catalogue.held:
        logger.info("The rollback to release %d holds.", catalogue.current)
        return _Outcome("unchanged")
    if catalogue.current and catalogue.release(catalogue.current)["inputs"] == request.inputs:
        return _Outcome("unchanged")
    latest = catalogue.releases[-1]
    same_request = latest["inputs"] == request.inputs and latest["gates"] == request.gates
    if latest["refusals"] and same_request:
        return _Outcome("refused", release_info(catalogue, latest["number"]))
    return None


def _repair_or_keep(
    runner: Runner, catalogue: Catalogue, config: Config, sources: Files, request: Request
) -> _Outcome | None:
    """Repair what is damaged. Return the run's outcome, or None if a new release must be made."""
    known = _known_outcome(catalogue, request)
    # A run with nothing to publish checks every release, and another only the one it builds on.
    damage: Damage
    if known:
        damage = release_damage(runner.engine, runner.root, catalogue.releases)
    else:
        damage = current_damage(runner, catalogue)
    unrepaired = repair(runner, catalogue, config, sources, request.inputs, damage)
    for number in unrepaired:
        logger.warning("Release %d cannot be repaired: see `distembed verify`.", number)

    if known is None or catalogue.current not in unrepaired:
        return known
    # A new release can replace the damaged one, unless a gate or a rollback rules these inputs out.
    if known.status == "refused" or request.inputs in catalogue.held:
        raise DamagedModelError(
            f"Release {catalogue.current} is damaged beyond repair. Roll back to another, or "
            "rebuild with --force."
        )
    return None


# The inputs


def _current_options(root: Location) -> Mapping[str, Any]:
    """Return the current release's options. Its recipe holds even when the default changes."""
    try:
        manifest = read_manifest(root) or {}
    except NotADirectoryError:
        return {}
    return dict(manifest.get("options", {}))


def _corpus_files(
    config: Config, config_file: Location, storage_options: Mapping[str, Any] | None
) -> Files:
    """List the corpus, without the files that the rebuild itself reads or writes."""
    paths = config.monitor.paths + [gate.file for gate in config.gates]
    if config.guide:
        paths += config.guide.synonyms + config.guide.antonyms
        if config.guide.teacher:
            paths.append(config.guide.teacher)
    excluded = {Location.of(path) for path in paths}
    excluded.add(config_file)

    files = find_files(config.corpus, storage_options)
    return Files((file for file in files if file.location not in excluded), files.left_out)


def _request(root: Location, config: Config, sources: Files, gates: Gates, force: bool) -> Request:
    """Digest all that decides a release's content, and its verdict."""
    values = config.options.subset(*(field.name for field in fields(config.options)))
    settings = [type(config.options).__name__, values, config.exports]
    if config.guide:
        settings += guide_inputs(config.guide, root.storage_options)
    return Request(
        inputs=fingerprint([file.key for file in sources], settings, config.policy.align),
        settings=fingerprint(settings, config.policy.align, __version__),
        gates=gates.fingerprint(),
        forced=force,
    )


# The summary


def _failure(error: BaseException) -> _Outcome:
    """Only messages that are meant for users are passed on. Others might hold a secret."""
    if isinstance(error, DistembedError | ConnectionError):
        return _Outcome("failed", error=str(error))
    return _Outcome("failed", error=type(error).__name__)


def _summarise(root: Location, outcome: _Outcome, started: float) -> RebuildSummary:
    return {
        "status": outcome.status,
        "collection": str(root),
        "release": outcome.release,
        "current": _current_release(root),
        "error": outcome.error,
        "finished": utc_now(),
        "seconds": round(time.perf_counter() - started, 3),
    }


def _current_release(root: Location) -> ReleaseInfo | None:
    """Return None if there is none, or if the collection cannot be read."""
    try:
        catalogue = Catalogue.read(root)
        return release_info(catalogue, catalogue.current)
    except (DistembedError, OSError):
        return None
