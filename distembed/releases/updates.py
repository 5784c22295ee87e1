"""Releases that are updates: when the corpus allows one, and running its stages."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from typing import Any

from distembed.config import BuildOptions
from distembed.corpus.counted_files import counted_files
from distembed.corpus.files.sources import Files
from distembed.corpus.reading.statistics import describe
from distembed.errors import DamagedModelError, InputError
from distembed.model.model import Model
from distembed.releases.configuration import Config
from distembed.runtime.runner import Runner
from distembed.store.manifest import StoredStage
from distembed.words.update import run_update
from distembed.words.updating.fit import why_not_updatable
from distembed.words.updating.new_text import read_new

logger = logging.getLogger(__name__)


def update_release(
    runner: Runner, old: Model, files: Files, config: Config
) -> dict[str, Any] | None:
    """Return the manifest of `old` with the corpus's new files, or None if it must be refitted."""
    if not isinstance(config.options, BuildOptions) or why_not_updatable(old):
        return None
    try:
        new_files = _added_files(runner, old, files)
        if not new_files:
            logger.info("Some text has changed or gone, so this is a full release.")
            return None
        new_text = read_new(runner, old, new_files, config.options)
        if new_text is None:
            return None

        info = old.info()
        earlier_tokens = info["updates"].get("tokens", 0)
        fitted_tokens = info["tokens"] - earlier_tokens
        growth = (earlier_tokens + new_text.text.record["tokens"]) / fitted_tokens
        if growth >= config.policy.refit_after:
            logger.info("The corpus has grown by %.0f%%, so this is a full release.", 100 * growth)
            return None
        manifest = run_update(runner, old, new_text, config.options)
    except (DamagedModelError, InputError) as error:
        # A full build needs less of the old release, and judges the new files among all others.
        logger.warning("An update is not possible, so this is a full release. %s", error)
        return None
    statistics = new_text.corpus.record["account"]
    logger.info("%s", describe(statistics), extra={"facts": statistics})
    return manifest


def repeat_update(
    runner: Runner, old: Model, updated: Mapping[str, Any], files: Files, config: Config
) -> None:
    """Run the stages that made the manifest `updated` of `old` again, which repairs them."""
    has_lost_its_text = "corpus" not in updated["stages"]
    if why_not_updatable(old) or has_lost_its_text:
        return
    assert isinstance(config.options, BuildOptions)
    new_files = _added_files(runner, old, files)
    if not new_files:
        return
    try:
        own_keys = files_of_updates(runner, updated["updates"])
        new_files = Files((file for file in new_files if file.key in own_keys), files.left_out)
    except DamagedModelError:
        pass  # Its list of files is what is damaged. Unless the corpus has changed, it was these.
    new_text = read_new(runner, old, new_files, config.options) if new_files else None
    if new_text:
        run_update(runner, old, new_text, config.options)


def files_of_updates(runner: Runner, updates: Sequence[Mapping[str, str]]) -> set[str]:
    """Return the keys of the files that some of a manifest's `updates` have taken in.

    No other stage is opened, so this works for a release that is too damaged to load.
    """
    corpora = [StoredStage.open(runner.root, update["corpus"]) for update in updates]
    if not corpora:
        return set()
    return {file.key for file in counted_files(runner.engine, corpora)}


def _added_files(runner: Runner, old: Model, files: Files) -> Files | None:
    """Return the files that a release has not counted, or None if any that it has is not there."""
    counted = {file.key for file in counted_files(runner.engine, old.internal.corpora())}
    if not counted.issubset(file.key for file in files):
        return None
    return Files((file for file in files if file.key not in counted), files.left_out)
