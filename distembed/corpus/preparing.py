"""What every kind of build starts and ends with: text and vocabulary, then the manifest."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from distembed.corpus.dedupe import drop_duplicate_lines
from distembed.corpus.phrases import join_phrases
from distembed.corpus.tokenising import Corpus, Sources, find_sources, tokenise, tokeniser_of
from distembed.corpus.vocabulary import choose_vocabulary, read_word_list
from distembed.options import VocabularyOptions
from distembed.runtime.runner import Runner
from distembed.store.manifest import Stage, new_manifest
from distembed.text.tokeniser import Tokeniser
from distembed.version import __version__


@dataclass(frozen=True)
class Inputs:
    """The user's files, found and checked before anything is written."""

    sources: Sources
    tokeniser: Tokeniser
    stop_words: list[str] | None
    word_list: list[str] | None

    @classmethod
    def gather(
        cls, corpus: Corpus, options: VocabularyOptions, storage_options: Mapping[str, Any] | None
    ) -> Inputs:
        return cls(find_sources(corpus, storage_options), Tokeniser(), None, None).with_options(
            options
        )

    def with_options(self, options: VocabularyOptions) -> Inputs:
        tokeniser = tokeniser_of(options)
        stop_words = read_word_list(options.stop_words, tokeniser)
        return Inputs(
            self.sources, tokeniser, stop_words, read_word_list(options.word_list, tokeniser)
        )


def prepare_text(runner: Runner, inputs: Inputs, options: VocabularyOptions) -> list[Stage]:
    """Return the stages that make the token stream, in order, and then the vocabulary."""
    texts = [tokenise(runner, inputs.sources, options)]
    if options.dedupe:
        texts.append(drop_duplicate_lines(runner, texts[-1]))
    if options.phrases:
        texts += join_phrases(runner, texts[-1], options)
    return [
        *texts,
        choose_vocabulary(runner, texts[-1], options, inputs.stop_words, inputs.word_list),
    ]


def describe_model(
    stages: Sequence[Stage], inputs: Inputs, options: VocabularyOptions
) -> dict[str, Any]:
    """Return the manifest of the model that the stages make."""
    shown = options.subset(*options.names())
    if callable(options.tokeniser):
        shown["tokeniser"] = "a function"
    for name in ("stop_words", "word_list"):
        if (words := getattr(inputs, name)) is not None:
            shown[name] = f"{len(words):,} words"
    return new_manifest(
        stages, version=__version__, options=shown, tokeniser=asdict(inputs.tokeniser)
    )
