"""Reading the text that is new to a model, as its build would have read it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from distembed.config import BuildOptions
from distembed.corpus.counted_files import CountedFile, counted_files
from distembed.corpus.duplicates import unique_stage, unseen_stage
from distembed.corpus.files.sources import Files
from distembed.corpus.given_texts import Sources
from distembed.corpus.grouping import grouped_stage
from distembed.corpus.phrases import rejoining_stage
from distembed.corpus.reading.statistics import ALREADY_COUNTED
from distembed.corpus.texts import measure_text
from distembed.corpus.tokenisation import corpus_stage
from distembed.errors import InputError
from distembed.model.model import Model
from distembed.runtime.runner import Runner
from distembed.runtime.stage import JobSize, Stage
from distembed.store.manifest import AnyStage


class NewText(NamedTuple):
    """The stage that read the files, and the one whose tokens are to be counted."""

    corpus: AnyStage
    text: AnyStage


def read_uncounted(
    runner: Runner, model: Model, sources: Sources, options: BuildOptions
) -> NewText | None:
    """Read those of the sources that the model has not counted, if there are any.

    A file with the text of a counted one is left out, wherever it lies. Of a file that has changed,
    only the lines that it did not have before are new.
    """
    if not isinstance(sources, Files):
        return read_new(runner, model, sources, replace(options, group_by=None, order_by=None))

    counted = counted_files(runner.engine, model.internal.corpora())
    files = _without(sources, {file.key for file in counted})
    if not files:
        return None

    corpus = _read(runner, model, files, options)
    contents = {file.content for file in counted}
    read = counted_files(runner.engine, [corpus])
    copies = {file.key for file in read if file.content in contents}
    if copies:
        files = _without(files, copies)
        if not files:
            return None
        corpus = _read(runner, model, files, options)

    latest_at = {file.path: file for file in counted}
    changed = [file for file in files if file.path_key in latest_at]
    if changed and options.group_by:
        raise InputError(
            f"{changed[0].location} has changed since the model counted its rows. Put the new rows "
            "in a file of their own, or build the model again."
        )
    return _rewrite(runner, model, corpus, options, [latest_at[file.path_key] for file in changed])


def read_new(
    runner: Runner, model: Model, sources: Sources, options: BuildOptions
) -> NewText | None:
    """Read sources that are known to be new."""
    return _rewrite(runner, model, _read(runner, model, sources, options), options, ())


def _rewrite(
    runner: Runner,
    model: Model,
    corpus: AnyStage,
    options: BuildOptions,
    earlier_versions: Sequence[CountedFile],
) -> NewText | None:
    """Group, drop lines and join phrases, and return the result if any text is left."""
    steps: list[Stage[Any]] = []
    if options.group_by:
        steps.append(grouped_stage())
    if earlier_versions:
        steps.append(unseen_stage(earlier_versions))
    if options.dedupe:
        steps.append(unique_stage())
    steps += [rejoining_stage(stage) for stage in model.internal.phrase_stages]

    text = corpus
    size = JobSize(runner.resources.partition_size)
    for step in steps:
        text = runner.run([step], measure_text(text, size), text=text)[step.name]
        if not text.record["tokens"]:
            return None
    return NewText(corpus, text)


def _read(runner: Runner, model: Model, sources: Sources, options: BuildOptions) -> AnyStage:
    in_use = {entry for corpus in model.internal.corpora() for entry in corpus.record["parts"]}
    return runner.run([corpus_stage(sources, options, beside=in_use)])["corpus"]


def _without(files: Files, keys: Collection[str]) -> Files:
    """Return the files with other keys, and count the rest among those that are left out."""
    kept = [file for file in files if file.key not in keys]
    return Files(kept, files.left_out + Counter({ALREADY_COUNTED: len(files) - len(kept)}))
