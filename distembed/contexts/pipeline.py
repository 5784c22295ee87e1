"""What every kind of model starts and ends with: text and vocabulary, then the manifest."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from typing import Any, TypeVar

from distembed.config import ModelOptions, Resources, refuse_unknown
from distembed.contexts.node_rows import flatten_contexts
from distembed.contexts.phrases import join_phrases
from distembed.corpus.duplicates import drop_duplicate_lines
from distembed.corpus.tokenisation import Corpus, Sources, find_sources, tokenise, tokeniser_of
from distembed.corpus.vocabulary import choose_vocabulary
from distembed.model.model import Model, load
from distembed.readers.word_lists import with_word_lists
from distembed.runtime import needs
from distembed.runtime.runner import Runner, open_runner
from distembed.store.location import Location, PathLike
from distembed.store.manifest import Stage, new_manifest

Chosen = TypeVar("Chosen", bound=ModelOptions)


def make_model(
    stages: Callable[[Runner, Sources, Chosen], list[Stage]],
    kind: type[Chosen],
    corpus: Corpus,
    output: PathLike,
    storage_options: Mapping[str, Any] | None,
    progress: bool,
    options: Mapping[str, Any],
) -> Model:
    """Check the options and the files, then run the stages and publish them."""
    refuse_unknown(options, kind.names() + Resources.names())
    chosen, resources = with_word_lists(kind.pick(options)), Resources.pick(options)
    sources = find_sources(corpus, storage_options)
    first = {"corpus": needs.reading(resources.partition_size)}
    with open_runner(Location.of(output, storage_options), resources, progress, first) as runner:
        runner.publish(describe_model(stages(runner, sources, chosen), chosen))
    return load(output, storage_options=storage_options)


def prepare_text(runner: Runner, sources: Sources, options: ModelOptions) -> list[Stage]:
    """Return the stages that make the token stream, in order, and then the vocabulary."""
    texts = [tokenise(runner, sources, options)]
    if options.dedupe or options.uses_hierarchy:
        texts.append(drop_duplicate_lines(runner, texts[-1]))
    if options.phrases:
        texts += join_phrases(runner, texts[-1], options)
    if options.uses_hierarchy:
        texts.append(flatten_contexts(runner, texts[-1], options.max_span))
    return [*texts, choose_vocabulary(runner, texts[-1], options, tokeniser_of(options))]


def describe_model(stages: Sequence[Stage], options: ModelOptions) -> dict[str, Any]:
    """Return the manifest of the model that the stages make."""
    shown = options.subset(*options.names())
    if callable(options.tokeniser):
        shown["tokeniser"] = "a function"
    for name in ("stop_words", "word_list"):
        if shown[name] is not None:
            shown[name] = f"{len(shown[name]):,} words"
    return new_manifest(stages, shown, asdict(tokeniser_of(options)))
