"""What a model holds, as the rest of distembed reads it through `model.internal`."""

from __future__ import annotations

import difflib
import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from distembed.config import PoolingOptions
from distembed.corpus.lists.word_lists import with_word_lists
from distembed.corpus.tokens.items import (
    A_FUNCTION,
    TokeniserFunction,
    call_tokeniser,
    require_function,
)
from distembed.corpus.tokens.segmenter import has_unspaced_script, is_much_used
from distembed.corpus.tokens.terms import Analyser, stemmer_version
from distembed.corpus.tokens.tokeniser import (
    LONGEST_TOKEN,
    PHRASE_STAGES,
    Phrases,
    Tokeniser,
    read_phrases,
    with_phrases,
)
from distembed.errors import InputError, UnknownWordError
from distembed.model.neighbours import lengths_of
from distembed.model.retrieval.encoder import Encoder
from distembed.model.subwords import Subwords
from distembed.store.damage import damage
from distembed.store.layout import METADATA, RELEASES
from distembed.store.location import Location
from distembed.store.manifest import AnyStage, StoredStage, open_stages, read_manifest, unreleased
from distembed.store.stacked import StackedArray, StoredVectors
from distembed.store.upgrade import upgraded_manifest
from distembed.version import installed_segmenter

if TYPE_CHECKING:
    from distembed.model.pooling.pooler import Pooler

logger = logging.getLogger(__name__)

# The stages that read the corpus or write it again. The last of them is what a build counts.
TEXT_STAGES = ("corpus", "grouped", "unique", *PHRASE_STAGES)
# For an unknown word, close spellings are sought among this many of the most frequent words.
_SPELLINGS_SEARCHED = 50_000


class ModelInternals:
    """A model's stages, and what is read from them. It is no part of the public interface.

    Opening reads only metadata. Each array is read when it is first used, and then kept.

    Attributes
    ----------
    root
        The folder that holds the stages. For a release, that is its collection's folder.
    manifest
        The record that names the stages, and holds the options of the build.
    stages
        The stored stages, by name.
    added
        The stage with the words that updates have added since the full fit, if there is one.
    fitted_words
        How many words the full fit has. Added words follow them, and have no row in its matrices.
    stored_vectors
        The word vectors on disk, of which some rows can be read without the rest.
    tokeniser
        The rules by which the corpus was split and spelled.
    splits_by_function
        Whether the corpus was split by a function of the user's.
    tokeniser_function
        That function, if the user has passed it again. The folder does not hold it.
    analyser
        For an index, what turns text into terms. Its words are found by their terms.
    phrase_stages
        The stages that join words to phrases, in the order in which they apply.
    has_estimated_counts
        Whether the vectors were imported without counts, so that `counts` are a guess.
    """

    def __init__(
        self,
        root: Location,
        manifest: Mapping[str, Any],
        tokeniser_function: TokeniserFunction | None,
    ) -> None:
        self.root = root
        self.manifest = upgraded_manifest(manifest)  # It may come from an old pickle.
        self.stages = open_stages(root, self.manifest)
        self.added = self.stages.get("added")
        self.stored_vectors: StoredVectors = self.stages["vectors"].array("vectors")
        self.fitted_words = self.stored_vectors.shape[0]
        if self.added:
            self.stored_vectors = StackedArray(self.stored_vectors, self.added.array("vectors"))
        # Not all metadata has a checksum that would show such damage.
        if self.stored_vectors.dtype != np.float32:
            raise damage(self.stored_vectors.location / METADATA, "is damaged")

        options = self.manifest["options"]
        self.tokeniser = Tokeniser(**self.manifest["tokeniser"])
        self.splits_by_function: bool = options.get("tokeniser") == A_FUNCTION
        self.tokeniser_function = tokeniser_function
        self.analyser = _analyser_of(root, self.manifest, self.tokeniser)
        self.phrase_stages = [self.stages[name] for name in PHRASE_STAGES if name in self.stages]
        is_imported = bool(options.get("imported"))
        self.has_estimated_counts = is_imported and not options.get("real_counts")

    def required_stage(self, name: str) -> AnyStage:
        """Return a stage, or tell the user how to get a model that has it."""
        if name in self.manifest.get("dropped", {}):
            raise InputError(f"{self.root} is slim, and has no {name} stage. Build it again.")
        if name not in self.stages:
            command = "rce" if name == "contexts" else "build"
            raise InputError(f"{self.root} has no {name} stage. `distembed {command}` makes one.")
        return self.stages[name]

    def texts(self) -> list[AnyStage]:
        """Return the stages of tokens that were counted: the full fit's, and each update's.

        The list is empty if the model no longer has its text.
        """
        names = [name for name in self.manifest["order"] if name in self.stages]
        stages = [self.stages[name] for name in names]
        with_tokens = [stage for stage in stages if stage.name in TEXT_STAGES]
        if not with_tokens or "chunks" not in with_tokens[-1].record or self.analyser:
            return []
        return [with_tokens[-1], *self._stages_of_updates("text")]

    def corpora(self) -> list[AnyStage]:
        """Return the stages that read files, in the same order. Those list the cached tokens."""
        if "corpus" not in self.stages:
            return []
        return [self.stages["corpus"], *self._stages_of_updates("corpus")]

    def all_stages(self) -> list[AnyStage]:
        """Return all that a copy must have: the `stages`, and the text of the updates."""
        stages = [*self.stages.values(), *self.corpora(), *self._stages_of_updates("text")]
        return list({stage.folder: stage for stage in stages}.values())

    @property
    def vectors_identity(self) -> str:
        """The folder of the last stage that wrote vectors, which changes whenever they do."""
        return (self.added or self.stages["vectors"]).folder

    def _stages_of_updates(self, name: str) -> list[AnyStage]:
        updates = self.manifest.get("updates", ())
        return [StoredStage.open(self.root, update[name]) for update in updates]

    # The vocabulary and the vectors.

    @cached_property
    def words(self) -> list[str]:
        """The words that have vectors, in the order of the rows."""
        vocabulary = self.stages["vocabulary"]
        words = vocabulary.read("words")[vocabulary.read("targets")].tolist()
        return words + self.added.read("words").tolist() if self.added else words

    def first_words(self, count: int) -> list[str]:
        """Return the most frequent words, without reading all the others."""
        if count > self.fitted_words:
            return self.words[:count]
        vocabulary = self.stages["vocabulary"]
        targets = vocabulary.read("targets")[:count]
        return vocabulary.array("words").take(targets).tolist()

    @cached_property
    def rows(self) -> dict[str, int]:
        """The row of each word, under its exact spelling."""
        return dict(zip(self.words, range(len(self.words)), strict=True))

    @cached_property
    def counts(self) -> np.ndarray:
        """How often each word occurs; int64, shape (words,)."""
        return self.added.read("counts") if self.added else self.fitted_counts()

    def fitted_counts(self) -> np.ndarray:
        """Return how often each word of the full fit occurs in its text."""
        vocabulary = self.stages["vocabulary"]
        return vocabulary.read("counts")[vocabulary.read("targets")]

    @cached_property
    def vectors(self) -> np.ndarray:
        """All the vectors, read-only; float32, shape (words, dim)."""
        vectors = self.stored_vectors.read()
        vectors.flags.writeable = False
        return vectors

    @cached_property
    def vector_lengths(self) -> np.ndarray:
        """The Euclidean length of each vector; shape (words,)."""
        return lengths_of(self.vectors)

    @cached_property
    def subwords(self) -> Subwords | None:
        """The n-gram table that gives unseen words a vector, if the model has one."""
        return Subwords.open(self.stages)

    @cached_property
    def encoder(self) -> Encoder:
        """An index's span encoder."""
        assert self.analyser is not None
        terms = self.stages["vocabulary"].read("terms").tolist()
        return Encoder(self.analyser, {term: row for row, term in enumerate(terms)}, self.vectors)

    @cached_property
    def phrases(self) -> list[tuple[Phrases, int]]:
        """For each of the `phrase_stages`, its phrases and the most words that one has."""
        tables = [read_phrases(stage.location) for stage in self.phrase_stages]
        return [(table, max(map(len, table), default=0)) for table in tables]

    # Single words.

    def spelling(self, word: str) -> str:
        """Spell a word as the vocabulary would, so that "New York" may become "new_york"."""
        spelling = self.tokeniser.normalise(word.strip())
        if not self.phrase_stages:
            return spelling
        if has_unspaced_script(spelling):  # Nobody types a space within such a phrase.
            phrase = "_".join(self.tokeniser(word, is_word=self.rows.__contains__))
            if phrase in self.rows:
                return phrase
        return "_".join(spelling.split())

    def row_of(self, word: str) -> int | None:
        """Return the row of a word in any equivalent spelling, or None if it has none."""
        if word in self.rows:
            return self.rows[word]
        if self.analyser:
            [term] = self.analyser.terms([self.spelling(word)]).tolist()
            return self.encoder.rows.get(term)
        known_form = self.tokeniser.known_form(self.spelling(word), self.rows)
        return None if known_form is None else self.rows[known_form]

    def find_vector(self, word: str) -> np.ndarray | None:
        """Return a word's vector, or else the one that its subwords predict, or else None."""
        row = self.row_of(word)
        if row is not None:
            return self.vectors[row]
        if self.subwords is None:
            return None
        [guess] = self.subwords.guess([self.spelling(word)])
        return guess if guess.any() else None

    def vector(self, word: str) -> np.ndarray:
        """Return what `find_vector` finds, or raise an error that says what to try instead."""
        vector = self.find_vector(word)
        if vector is not None:
            return vector
        hint = self.why_unknown(word)
        if not hint:
            hint = self._suggest_spellings(word)
        raise UnknownWordError(f"{word!r} is not in the vocabulary. {hint}")

    def why_unknown(self, word: str) -> str:
        """Explain why the tokeniser could never have made this word. If it could, return ""."""
        tokens = self.tokeniser(word)
        stays_whole = tokens == [self.tokeniser.normalise(word.strip())]
        if stays_whole or self.tokeniser.split == "vocabulary":
            return ""
        has_spaces = len(word.split()) > 1
        is_joined_phrase = bool(self.phrase_stages) and "_".join(tokens) == self.spelling(word)
        if has_spaces or is_joined_phrase:
            return "To join several words, build with --phrases or --phrase-list."
        effect = f"splits it into {', '.join(map(repr, tokens))}" if tokens else "drops it"
        if len(tokens) > 1 and self.tokeniser.rewrites and has_unspaced_script(word):
            return f"The tokeniser {effect}; to join them, build with --phrases or --phrase-list."
        return f"The tokeniser {effect}{self._how_to_keep_whole(word)}."

    def _how_to_keep_whole(self, word: str) -> str:
        """Name the build that would make one token of a word, after trying it."""
        today = replace(self.tokeniser, version=Tokeniser.version)
        for split in (self.tokeniser.split, "identifiers", "whitespace"):
            other = replace(today, split=split)
            if other(word) != [other.normalise(word.strip())]:
                continue
            if split == self.tokeniser.split:
                return "; build the model again, and it stays whole"
            return f"; build with --tokeniser {split}"
        return ""

    def _suggest_spellings(self, word: str) -> str:
        close = difflib.get_close_matches(self.spelling(word), self.words[:_SPELLINGS_SEARCHED])
        if not close:
            return "Try another word."
        return f"Did you mean {', '.join(map(repr, close))}?"

    # Text and sentences.

    def tokenise(self, text: str) -> list[str]:
        """Split text as the corpus was split. No phrase reaches across the end of a line."""
        if self.analyser:
            return self.analyser.words(text)
        if self.splits_by_function:
            lines = self._split_by_function(text)
        else:
            lines = [self._split_by_rules(line) for line in text.splitlines()]
        tokens = []
        for words in lines:
            for phrases, longest in self.phrases:
                words = with_phrases(words, phrases, longest)
            tokens += words
        return tokens

    def _split_by_function(self, text: str) -> list[list[str]]:
        function = require_function(self.tokeniser_function)
        lines = []
        for line in text.replace("\r", "\n").split("\n"):
            words = map(self.tokeniser.normalise, call_tokeniser(function, line))
            lines.append([word for word in words if 0 < len(word) <= LONGEST_TOKEN])
        return lines

    def _split_by_rules(self, line: str) -> list[str]:
        if self.tokeniser.split != "vocabulary":
            return self.tokeniser(line, is_word=self.rows.__contains__)
        words = []
        for token in line.split():
            words += self.tokeniser.by_vocabulary(token, self.rows)
        return words

    @cached_property
    def pooler(self) -> Pooler:
        """What turns sentences into vectors."""
        # This imports Numba and SciPy, which looking up a word must not wait for.
        from distembed.model.pooling.pooler import Pooler

        self._mention_other_segmenter()
        tokens = self.stages["vocabulary"].record["tokens"]
        # Updates change no word's weight, so that stored sentence vectors stay valid.
        frequencies = self.fitted_counts() / tokens
        if self.added:
            frequencies = np.append(frequencies, self.added.read("frequencies"))
        return Pooler(
            tokeniser=self.tokeniser,
            phrases=self.phrases,
            rows=self.rows,
            vectors=self.vectors,
            frequencies=frequencies,
            fitted_words=self.fitted_words,
            tokens=tokens,
            subwords=self.subwords,
            component=self.stages["pooling"].read("component"),
            splits_by_function=self.splits_by_function,
            tokeniser_function=self.tokeniser_function,
            words_of_run=self._words_of_run if self.analyser else None,
        )

    def _mention_other_segmenter(self) -> None:
        """Other dictionaries split only a few words otherwise, so the model goes on serving."""
        built_with = self.tokeniser.segmenter
        if built_with not in ("", installed_segmenter()) and is_much_used(self.words):
            logger.warning(
                "%s was built with %s, and %s may split a few words otherwise. For the very same "
                "vectors, install the first.",
                self.root,
                built_with,
                installed_segmenter(),
            )

    def _words_of_run(self, run: str) -> list[str]:
        """Return an index's words for a run of characters, each as its vocabulary spells it."""
        rows = map(self.row_of, self.tokenise(run))
        return [self.words[row] for row in rows if row is not None]

    def pooling_options(self, given: Mapping[str, Any]) -> PoolingOptions:
        """Return the `given` options, with the model's defaults for those absent or None."""
        chosen = {name: value for name, value in given.items() if value is not None}
        defaults = dict(self.manifest["options"])
        if "pooling" in chosen and chosen["pooling"] != defaults["pooling"]:
            # The stored width and order were chosen for the stored pooling.
            defaults["width"] = None
            defaults["order"] = None
        options = PoolingOptions.pick(defaults | chosen)
        return with_word_lists(options, lambda word: self.spelling(word) in self.rows)

    # The similarity matrix.

    def similarity_entries(self, first: np.ndarray, second: np.ndarray) -> np.ndarray | None:
        """Return the entries `[first[k], second[k]]` of the matrix that was decomposed.

        A model without one, such as a slim or imported one, gives None. So do words that an
        update has added.
        """
        from distembed.model.similarity import similarity_entries

        has_added_words = (np.append(first, second) >= self.fitted_words).any()
        if "weights" not in self.stages or has_added_words:
            return None
        is_centred = self.manifest["options"].get("centre", True)
        return similarity_entries(self.stages, first, second, is_centred)

    # Releases and copies.

    def comparable(self) -> set[str]:
        """Return the models whose sentence vectors can be compared with this one's.

        Each is named by the folder of its pooling stage, and this model is among them.
        """
        pooling = self.stages["pooling"].folder
        folders = {pooling}
        # Guiding or refitting a copy gives it a new pooling stage, which is not in the list.
        inherited = self.manifest.get("comparable", ())
        if pooling in inherited:
            folders.update(inherited)
        release = self.manifest.get("release")
        if release:
            folders.update(release["comparable"])
            folders.update(self._comparable_in_line(release["line"]))
        return folders

    def _comparable_in_line(self, line: int) -> set[str]:
        """Ask the collection, which also knows the releases that came after this one."""
        root_manifest = read_manifest(self.root) or {}
        folders = set()
        for release in root_manifest.get("collection", {}).get("releases", ()):
            manifest = read_manifest(self.root / RELEASES / release["number"])
            if manifest and release["line"] == line:
                folders.add(manifest["stages"]["pooling"])
                folders.update(release["comparable"])
        return folders

    def manifest_of_copy(self) -> dict[str, Any]:
        """Return the manifest for a copy. It leaves any collection, but stays `comparable`."""
        manifest = unreleased(self.manifest)
        manifest.pop("comparable", None)
        comparable = self.comparable()
        if len(comparable) > 1:
            manifest["comparable"] = sorted(comparable)
        return manifest


def _analyser_of(
    root: Location, manifest: Mapping[str, Any], tokeniser: Tokeniser
) -> Analyser | None:
    stemmer = manifest.get("stemmer")
    if stemmer is None:
        return None
    if stemmer["version"] != stemmer_version():
        logger.warning(
            "%s was made with PyStemmer %s, and %s may stem a few words otherwise. To find those, "
            "run its `distembed index` again.",
            root,
            stemmer["version"],
            stemmer_version(),
        )
    return Analyser(tokeniser, stemmer["language"])
