"""Making one release: build it, align it, judge it and export it."""

import logging
from datetime import UTC, datetime
from typing import Any

from distembed.centre_embedding.rce_model import rce_stages
from distembed.config import BuildOptions, RceOptions
from distembed.config.extensions import EXPORTS
from distembed.contexts.pipeline import describe_model
from distembed.corpus.tokenisation import Sources
from distembed.errors import DamagedModelError
from distembed.model.model import Model
from distembed.readers.account import describe
from distembed.releases.alignment import align, obstacle
from distembed.releases.catalogue import Catalogue, Release, open_release, write_release
from distembed.releases.configuration import Config
from distembed.releases.gates import Gates
from distembed.runtime.runner import Runner
from distembed.store.manifest import RELEASES
from distembed.words.method import word_vector_stages

logger = logging.getLogger(__name__)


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
    if isinstance(config.options, BuildOptions):
        stages = runner.run(word_vector_stages(sources, config.options, old._stages if old else {}))
    else:
        assert isinstance(config.options, RceOptions)
        stages = runner.run(rce_stages(sources, config.options))
    manifest = describe_model(stages, config.options)
    new, line = Model(root, manifest), number
    account = stages["corpus"].record["account"]
    logger.info("%s", describe(account), extra={"facts": account})
    unaligned = "it is the first" if catalogue.current is None else "the current one is damaged"
    if old:
        unaligned = (obstacle(old, new) or "") if config.policy.align else "'align' is false"
    if old and not unaligned:
        manifest = describe_model(stages | align(runner, old, new), config.options)
        manifest["dropped"] = {"unaligned": new._stages["vectors"].brief()}
        manifest["order"].insert(manifest["order"].index("vectors"), "unaligned")
        new, line = Model(root, manifest), catalogue.release(catalogue.current)["line"]
    elif catalogue.current and config.policy.align:
        logger.warning(
            "Release %d starts a new line, as %s. Its vectors cannot be compared with older ones.",
            *(number, unaligned),
        )
    faults, scores = gates.judge(old, new)
    release = facts | {
        "number": number,
        "created": now(),
        "tokens": new.info()["tokens"],
        "words": len(new),
        "dim": new.dim,
        "line": line,
        "aligned_with": None if unaligned else catalogue.current,
        "unaligned_because": unaligned or None,
        "median_cosine": new._stages["vectors"].record.get("median_cosine"),
        "scores": scores,
        "refusals": [] if facts["forced"] else faults,
        "overruled": faults if facts["forced"] else [],
    }
    runner.lease.confirm()
    (root / RELEASES / number).remove()  # A killed run may have begun it.
    release["exports"] = [] if release["refusals"] else _export(new, number, config.exports)
    write_release(root, manifest | {"release": release})
    return release


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _current(runner: Runner, catalogue: Catalogue, forced: bool) -> Model | None:
    """Open the current release, after checking all that the next one takes from it."""
    if catalogue.current is None:
        return None
    try:
        model = open_release(runner.root, catalogue.current)
        for name in {"vocabulary", "eigenpairs", "vectors", "pooling"} & model._stages.keys():
            runner.require_sound(model._stages[name])
    except DamagedModelError as error:
        if forced:
            return None
        raise DamagedModelError(
            f"Release {catalogue.current} is damaged: {str(error).partition('. ')[0]}. Roll back "
            "to a sound release and rebuild with --force; or only the latter, to start a new line."
        ) from None
    return model


def _export(model: Model, number: int, formats: list[str]) -> list[str]:
    paths = [f"{RELEASES}/{number}/exports/{EXPORTS[kind].usual_name}" for kind in formats]
    for path, kind in zip(paths, formats, strict=True):
        model.export((model._root / path).url, kind)
    return paths
