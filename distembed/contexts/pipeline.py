"""What every kind of model starts and ends with: text and vocabulary, then the manifest."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict
from typing import Any, TypeVar

from distembed.config import ModelOptions, Resources, refuse_unknown
from distembed.contexts.node_rows import contexts_stage
from distembed.contexts.phrases import phrase_stages
from distembed.corpus.duplicates import unique_stage
from distembed.corpus.tokenisation import Corpus, Sources, corpus_stage, find_sources, tokeniser_of
from distembed.corpus.vocabulary import vocabulary_stage
from distembed.model.model import Model, load
from distembed.readers.word_lists import with_word_lists
from distembed.runtime.runner import open_runner
from distembed.runtime.stages import Stage
from distembed.store.location import Location, PathLike
from distembed.store.manifest import AnyStage, new_manifest

Chosen = TypeVar("Chosen", bound=ModelOptions)


def make_model(
    method: Callable[[Sources, Chosen], Iterable[Stage[Any]]],
    kind: type[Chosen],
    corpus: Corpus,
    output: PathLike,
    storage_options: Mapping[str, Any] | None,
    progress: bool,
    options: Mapping[str, Any],
) -> Model:
    """Check the options and the files, then run the method's stages and publish them."""
    refuse_unknown(options, kind.names() + Resources.names())
    chosen, resources = with_word_lists(kind.pick(options)), Resources.pick(options)
    stages = list(method(find_sources(corpus, storage_options), chosen))
    with open_runner(
        Location.of(output, storage_options), resources, progress, stages[0]
    ) as runner:
        runner.publish(describe_model(runner.run(stages), chosen))
    return load(output, storage_options=storage_options)


def text_stages(sources: Sources, options: ModelOptions) -> Iterator[Stage[Any]]:
    """Yield the stages that make the token stream, and then the vocabulary."""
    yield corpus_stage(sources, options)
    if options.dedupe or options.uses_hierarchy:
        yield unique_stage()
    if options.phrases:
        yield from phrase_stages(options)
    if options.uses_hierarchy:
        yield contexts_stage(options.max_span)
    yield vocabulary_stage(options, tokeniser_of(options))


def describe_model(stages: Mapping[str, AnyStage], options: ModelOptions) -> dict[str, Any]:
    """Return the manifest of the model that the stages make."""
    shown = options.subset(*options.names())
    if callable(options.tokeniser):
        shown["tokeniser"] = "a function"
    for name in ("stop_words", "word_list"):
        if shown[name] is not None:
            shown[name] = f"{len(shown[name]):,} words"
    return new_manifest(stages.values(), shown, asdict(tokeniser_of(options)))
