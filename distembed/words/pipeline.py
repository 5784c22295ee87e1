"""What every kind of model starts and ends with: text and vocabulary, then the manifest."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import asdict
from typing import Any, TypeVar

from distembed.config import ModelOptions, Resources, refuse_unknown
from distembed.config.extensions import HIERARCHY
from distembed.corpus.duplicates import unique_stage
from distembed.corpus.given_texts import Corpus, Sources, pick_text_options, sources_and_first
from distembed.corpus.grouping import grouped_stage
from distembed.corpus.lists.word_lists import with_word_lists
from distembed.corpus.phrases import phrase_stages
from distembed.corpus.tokenisation import corpus_stage, tokeniser_of
from distembed.corpus.tokens.items import A_FUNCTION, TokeniserFunction
from distembed.corpus.vocabulary import vocabulary_stage
from distembed.model.carried import model_at, output_root
from distembed.model.model import Model
from distembed.runtime.runner import open_runner
from distembed.runtime.stage import Stage
from distembed.store.location import PathLike
from distembed.store.manifest import AnyStage, finished_manifest, new_manifest

Options = TypeVar("Options", bound=ModelOptions)

# A manifest has only the lengths of these lists. The stages that used them keep what is needed.
WORD_LIST_OPTIONS = ("stop_words", "word_list", "phrase_list")


def make_model(
    method: Callable[[Sources, Options], Iterable[Stage[Any]]],
    options_class: type[Options],
    corpus: Corpus | None,
    texts: Any,
    output: PathLike | None,
    storage_options: Mapping[str, Any] | None,
    progress: bool,
    keywords: Mapping[str, Any],
) -> Model:
    """Check the options and the files, then run the method's stages and publish them."""
    refuse_unknown(keywords, options_class.names() + Resources.names())
    sources, first_text = sources_and_first(corpus, storage_options, texts)
    options = with_word_lists(pick_text_options(options_class, keywords, sources, first_text))
    resources = Resources.pick(keywords)

    stages = list(method(sources, options))
    root = output_root(output, storage_options)
    with open_runner(root, resources, progress, stages[0]) as runner:
        finished = runner.run(stages)
        runner.publish(describe_model(finished, options))
    return model_at(*finished_manifest(root), tokeniser_function(options))


def tokeniser_function(options: ModelOptions) -> TokeniserFunction | None:
    """Return the user's own tokeniser, if the options hold one."""
    return options.tokeniser if callable(options.tokeniser) else None


def reading_stages(sources: Sources, options: ModelOptions) -> Iterator[Stage[Any]]:
    """Yield the stages that turn the corpus into lines of tokens."""
    yield corpus_stage(sources, options)
    if options.group_by:
        yield grouped_stage()


def text_stages(sources: Sources, options: ModelOptions) -> Iterator[Stage[Any]]:
    """Yield the stages that make the token stream, and then the vocabulary."""
    yield from reading_stages(sources, options)
    if options.dedupe or options.uses_hierarchy:
        yield unique_stage()
    yield from phrase_stages(options, tokeniser_of(options))
    if options.uses_hierarchy:
        yield from HIERARCHY["text stages"](options)
    yield vocabulary_stage(options, tokeniser_of(options))


def describe_model(stages: Mapping[str, AnyStage], options: ModelOptions) -> dict[str, Any]:
    """Return the manifest of the model that the stages make."""
    shown = options.subset(*options.names())
    if callable(options.tokeniser):
        shown["tokeniser"] = A_FUNCTION
    for name in WORD_LIST_OPTIONS:
        if shown[name] is not None:
            shown[name] = f"{len(shown[name]):,} words"
    tokeniser = asdict(tokeniser_of(options))
    corpus = stages.get("corpus")
    if corpus and options.tokeniser == "words" and "token_lists" in corpus.record["account"]:
        # Nothing says how the user made those tokens, so queries are split by the vocabulary.
        tokeniser["split"] = "vocabulary"
    return new_manifest(stages.values(), shown, tokeniser)
