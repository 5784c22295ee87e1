"""One scheduled run: find out whether anything changed, and if so make the next release."""

import logging
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from distembed.config import Resources, refuse_unknown
from distembed.errors import DistembedError, GateError, LockedError
from distembed.readers.sources import SourceFile, find_files
from distembed.releases.catalogue import Catalogue, Release
from distembed.releases.configuration import Config
from distembed.releases.gates import Gates
from distembed.releases.monitor import write_monitor_files
from distembed.releases.next_release import make_release, now
from distembed.runtime.runner import open_runner
from distembed.store.lease import hold_lease
from distembed.store.location import Location, PathLike
from distembed.store.manifest import claim, fingerprint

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
        Publish even if nothing has changed, a rollback holds, or a gate fails.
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

    def conclude(status: str, release: Release | None, error: str | None = None) -> dict[str, Any]:
        summary: dict[str, Any] = {"status": status, "collection": str(root), "release": release}
        summary |= {"current": _current(root), "error": error, "finished": now()}
        timed = summary | {"seconds": round(time.perf_counter() - started, 3)}
        write_monitor_files(settings.monitor, timed, storage_options)
        return timed

    try:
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


def _sources(config: Config, file: Location, storage_options: Any) -> list[SourceFile]:
    """List the corpus, without the files that the rebuild itself reads or writes."""
    paths = [*asdict(config.monitor).values(), *(gate.file for gate in config.gates)]
    own = {file, *(Location.of(path) for path in paths if path)}
    return [each for each in find_files(config.corpus, storage_options) if each.location not in own]


def _run(
    root: Location, config: Config, sources: list[SourceFile], force: bool, progress: bool
) -> Outcome:
    gates = Gates.read(config.policy, config.gates, root.storage_options)
    made_of = type(config.options).__name__, asdict(config.options), config.exports
    facts = {
        "inputs": fingerprint([file.key for file in sources], made_of, config.policy.align),
        "gates": gates.fingerprint(),
        "forced": force,
    }
    claim(root, collection=True)
    with hold_lease(root):  # No cluster is needed to find that there is nothing to do.
        if outcome := _settled(Catalogue.read(root), facts):
            return outcome
    with open_runner(root, config.resources, progress, collection=True) as runner:
        if outcome := _settled(catalogue := Catalogue.read(root), facts):
            return outcome
        release = make_release(runner, catalogue, config, sources, gates, facts)
        catalogue = catalogue.with_release(release, config.policy.keep)
        runner.lease.confirm()
        catalogue.commit(root)
        catalogue.sweep(root)
    return "refused" if release["refusals"] else "published", catalogue.described(release["number"])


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
