"""What an update takes from a model, and whether a model has it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from distembed.config import BuildOptions
from distembed.corpus.tokens.items import require_function
from distembed.corpus.tokens.spellings import Spellings
from distembed.corpus.vocabulary import read_spellings
from distembed.model.model import Model
from distembed.store.manifest import AnyStage
from distembed.store.stacked import StoredVectors
from distembed.words.pipeline import WORD_LIST_OPTIONS


def why_not_updatable(model: Model) -> str | None:
    """Say what the model lacks for an update, and how to get it; or return None."""
    manifest = model.internal.manifest
    stages = model.internal.stages
    options = manifest["options"]
    if model.internal.analyser:
        return "is an index. Run `distembed index` again, which reads only the new files"
    if options.get("imported"):
        return "is imported, and has no counts. Build a model from your text"
    if "trainer" in options or "epochs" in options or options.get("contexts") == "rce":
        return "was fitted on RCE's contexts. Run its command again on all the text"
    if options.get("similarity") == "stored":
        return "has no projection for new words. Build it again without --similarity stored"
    if "weights" not in stages:
        return "is slim. Update the whole model that it came from, or build it again"
    if "corpus" not in stages:
        return "has lost the text that it counted. Update a later release, or build it again"
    if not stages["eigenpairs"].record.get("has_projection"):
        return "was built by an earlier version, which kept no projection. Build it again"
    return None


def options_of(model: Model, reading: Mapping[str, Any]) -> BuildOptions:
    """Return the options of the model's build. Those for `reading` files overrule them."""
    options = {**model.internal.manifest["options"], **dict.fromkeys(WORD_LIST_OPTIONS)}
    if model.internal.splits_by_function:
        options["tokeniser"] = require_function(model.internal.tokeniser_function)
    options.update({name: value for name, value in reading.items() if value is not None})
    return BuildOptions.pick(options)


@dataclass(frozen=True)
class Fit:
    """A model as an update's tasks need it. It holds no arrays, so it is cheap to send.

    Attributes
    ----------
    stages
        The model's stages. After an earlier update, they include `waiting` and `added`.
    vectors
        The vectors of all its words.
    options
        The options of its build.
    """

    stages: Mapping[str, AnyStage]
    vectors: StoredVectors
    options: BuildOptions

    @classmethod
    def of(cls, model: Model, options: BuildOptions) -> Fit:
        return cls(model.internal.stages, model.internal.stored_vectors, options)

    @property
    def identity(self) -> list[str]:
        """What stands for the model in a stage's fingerprint."""
        return sorted(stage.folder for stage in self.stages.values())

    @property
    def added(self) -> AnyStage | None:
        return self.stages.get("added")

    @property
    def tokens(self) -> int:
        """The size of the text of the full fit."""
        return int(self.stages["vocabulary"].record["tokens"])

    @property
    def tokens_since(self) -> int:
        """The size of the text of the earlier updates."""
        return int(self.added.record["tokens"]) if self.added else 0

    @property
    def known_count(self) -> int:
        """How many words have reached the minimum count."""
        fitted = self.stages["vocabulary"].array("counts").shape[0]
        return fitted + (self.added.record["words"] if self.added else 0)

    def known_spellings(self) -> Spellings:
        """Return the words that have reached the minimum count: the fit's, then the added ones."""
        added = self.added.read("words") if self.added else ()
        return Spellings.join([read_spellings(self.stages["vocabulary"]), Spellings.of(added)])

    def known_with_vectors(self) -> np.ndarray:
        """Return for each row of the vectors its word's place among the `known_spellings`."""
        vocabulary = self.stages["vocabulary"]
        added = np.arange(vocabulary.array("counts").shape[0], self.known_count)
        return np.concatenate([vocabulary.read("targets"), added])

    def counts(self) -> np.ndarray:
        """Return how often each row's word occurs, in the fit and the earlier updates."""
        if self.added:
            return self.added.read("counts")
        vocabulary = self.stages["vocabulary"]
        return vocabulary.read("counts")[vocabulary.read("targets")]
