"""A finished model, opened for reading."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from distembed.config import PoolingOptions, WordList
from distembed.config.extensions import EXPORTS, HIERARCHY, export_format
from distembed.corpus.lists.word_lists import with_word_lists
from distembed.corpus.tokens.items import (
    A_FUNCTION,
    PickledFunction,
    TokeniserFunction,
    call_tokeniser,
    require_function,
)
from distembed.corpus.tokens.tokeniser import LONGEST_TOKEN, PHRASE_STAGES, Tokeniser, with_phrases
from distembed.errors import InputError
from distembed.model.queries import WordQueries
from distembed.model.subwords import Subwords
from distembed.model.summary import as_html, facts_of
from distembed.store.chunks import damage
from distembed.store.location import Location, PathLike
from distembed.store.manifest import (
    RELEASES,
    AnyStage,
    finished_manifest,
    open_stages,
    read_manifest,
    unreleased,
)
from distembed.store.metadata import METADATA
from distembed.store.upgrade import upgraded_manifest

if TYPE_CHECKING:
    import dask.array
    import dask.bag

    from distembed.model.pooling.pooler import Pooler


class _Internal:
    def __init__(self, model: Model) -> None:
        self._model = model

    def __getattr__(self, name: str) -> Any:
        renamed = {"pooling_options": "pooling", "similarity_entries": "entries"}
        return getattr(self._model, "_" + renamed.get(name, name))


class Model(WordQueries):
    """Word vectors and what they were made from. Get one from `load` or `build`."""

    def __init__(
        self,
        root: Location,
        manifest: Mapping[str, Any],
        tokeniser_function: TokeniserFunction | None = None,
    ) -> None:
        self._root = root
        manifest = upgraded_manifest(manifest)  # It may come from a pickle.
        self._manifest = manifest
        self._stages = open_stages(root, manifest)
        self._stored_vectors = self._stages["vectors"].array("vectors")
        self._tokeniser = Tokeniser(**manifest["tokeniser"])
        options = manifest["options"]
        self._splits_by_function = options.get("tokeniser") == A_FUNCTION
        self._tokeniser_function = tokeniser_function
        self._has_estimated_counts = options.get("imported", False) and not options.get(
            "real_counts"
        )
        self._phrase_stages = [self._stages[name] for name in PHRASE_STAGES if name in self._stages]
        if (
            self._stored_vectors.dtype != np.float32
        ):  # The first release's metadata has no checksum.
            raise damage(self._stored_vectors.location / METADATA, "is damaged")

    @property
    def internal(self) -> Any:
        """What the rest of distembed reads of a model. It is no part of the public interface."""
        return _Internal(self)

    def __repr__(self) -> str:
        return f"<distembed.Model {self._root}: {len(self):,} words, {self.dim} dimensions>"

    def _repr_html_(self) -> str:
        return as_html(self.info(), self._first_words(15))

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickled model refers to its folder, and carries neither arrays nor credentials."""
        function = PickledFunction(self._tokeniser_function)
        return Model, (self._root.without_secrets(), self._manifest, function)

    def __deepcopy__(self, _memo: Any) -> Model:
        return self  # It never changes.

    def __len__(self) -> int:
        return self._stored_vectors.shape[0]

    def __iter__(self) -> Iterator[str]:
        return iter(self.words)

    @property
    def dim(self) -> int:
        """The length of each vector."""
        return self._stored_vectors.shape[1]

    @property
    def release(self) -> int | None:
        """The release's number, if the model is one of a collection."""
        return self._manifest.get("release", {}).get("number")

    @cached_property
    def words(self) -> list[str]:
        """The words that have vectors, by falling count and then by code point."""
        return list(self._vocabulary("words", "targets").tolist())

    @cached_property
    def counts(self) -> np.ndarray:
        """How often each word occurs in the corpus; int64, shape (words,).

        Imported vectors may only have estimates, as `info()["estimated_counts"]` says.
        """
        return self._vocabulary("counts", "targets")

    @cached_property
    def vectors(self) -> np.ndarray:
        """One read-only row per word; float32, shape (words, dim)."""
        vectors = self._stored_vectors.read()
        vectors.flags.writeable = False
        return vectors

    @cached_property
    def context_words(self) -> list[str]:
        """The label of each column of `cooccurrence`.

        The context words come first, ordered as `words` is. Directional contexts follow, as
        "the _" for "the" on the left and "_ the" for "the" on the right.
        """
        words = self._vocabulary("words", "contexts").tolist()
        return [
            form.format(word)
            for window in self._stage("cooccurrence").record["windows"]
            for form in (["{} _", "_ {}"] if window["sided"] else ["{}"])
            for word in words[: window["contexts"]]
        ]

    @property
    def eigenvalues(self) -> np.ndarray:
        """The eigenvalue of each dimension, falling; shape (dim,)."""
        return self._stage("eigenpairs").read("eigenvalues")

    @property
    def cooccurrence(self) -> dask.array.Array:
        """The exact counts; int64, shape (words, context_words).

        Distance weights are scaled to integers: 5, 4, 3, 2 and 1 in the default window.
        """
        from distembed.model.similarity import cooccurrence_array

        return cooccurrence_array(self._stage("cooccurrence"))

    def similarity(self, *words: Any, centred: bool = True) -> Any:
        """Return two words' cosine. Without words, return the similarity matrix before reduction.

        That is a Dask array; float32, shape (words, words).
        """
        if len(words) == 2:
            return self.n_similarity(words[:1], words[1:])
        if words:
            raise InputError("Give two words for their cosine, or none for the whole matrix.")
        from distembed.model.similarity import similarity_array

        self._stage("weights")
        return similarity_array(self._stages, centred)

    def contexts(self) -> dask.bag.Bag:
        """Return the flattened RCE contexts: the dicts of `hierarchy`, each with its `sentence`."""
        return HIERARCHY["contexts"](self._stage("contexts"), self._manifest["options"]["window"])

    def tokenise(self, text: str) -> list[str]:
        """Split text as the model's corpus was split."""
        if not self._splits_by_function:
            return super().tokenise(text)
        function = require_function(self._tokeniser_function)
        tokens = []
        for line in text.replace("\r", "\n").split("\n"):
            spellings = map(self._tokeniser.normalise, call_tokeniser(function, line))
            words = [word for word in spellings if 0 < len(word) <= LONGEST_TOKEN]
            for phrases, longest in self._phrases:
                words = with_phrases(words, phrases, longest)
            tokens += words
        return tokens

    def embed(
        self,
        sentences: Iterable[str | Sequence[str]],
        pooling: str | None = None,
        *,
        depth: str | int | None = None,
        clause_words: WordList | None = None,
        normalise: bool = True,
        width: int | None = None,
        order: float | None = None,
    ) -> np.ndarray:
        """Return a unit vector for each sentence; float32, shape (sentences, dim or width).

        A sentence without a known word gets zeros, and is counted in an `EmptySentenceWarning`.

        Parameters
        ----------
        sentences
            Strings or lists of tokens, as `build` takes for `texts`. A lone string gives shape
            (dim,).
        pooling
            "compact", "hybrid", "sif", "mean", "rce" or "rce-sif". Pooling's options default to
            the model's.
        depth
            RCE's levels: "full", "adaptive" or a number.
        clause_words
            The words that open a clause, for adaptive depth: a list, or a file.
        normalise
            False keeps the pooled lengths.
        width
            The length of a "hybrid" vector; 1,024 unless given.
        order
            The weight of word order in "hybrid" and "compact", such as 0.5.
        """
        from distembed.model.pooling.pooler import warn_of_empty, zero_rows

        given = {"pooling": pooling, "depth": depth, "clause_words": clause_words}
        options = self._pooling(given | {"width": width, "order": order})
        vectors = self._pooler.embed_items(sentences, options, normalise)
        warn_of_empty(zero_rows(vectors), len(vectors))
        return vectors[0] if isinstance(sentences, str) else vectors

    def levels(self, sentence: str | Sequence[str], depth: str | int | None = None) -> np.ndarray:
        """Return a sentence's RCE vector at each level, not normalised; shape (depth, dim)."""
        return self._pooler.levels(sentence, self._pooling({"depth": depth}))

    def info(self) -> dict[str, Any]:
        """Describe the model, its corpus, options and stages, in values that JSON can hold."""
        own = {"location": str(self._root), "release": self.release}
        own["estimated_counts"] = self._has_estimated_counts
        return own | {"words": len(self), "dim": self.dim} | facts_of(self._manifest, self._stages)

    def save(self, path: PathLike, *, storage_options: Mapping[str, Any] | None = None) -> Model:
        """Copy the whole model to a folder or URL, and return the copy. `load` opens it."""
        from distembed.model.save import save_stages

        root = Location.of(path, storage_options)
        if root != self._root:
            save_stages(self._stages.values(), unreleased(self._manifest), root)
        return Model(*finished_manifest(root), self._tokeniser_function)

    def export(
        self, path: PathLike, format: str | None = None, *, language: str | None = None
    ) -> None:
        """Write the vectors for another tool.

        Parameters
        ----------
        path
            The file or folder. Its name chooses the compression, and by default the format.
        format
            As for `distembed export`, such as "word2vec", "fasttext", "model2vec" or "spacy".
        language
            For "spacy": the pipeline's language, such as "de". By default that of the words.
        """
        target = Location.of(path, self._root.storage_options)
        export = EXPORTS[export_format(target.name, format)]
        export.require_safe(target)
        export.write(self, target, language)

    @cached_property
    def _pooler(self) -> Pooler:
        from distembed.corpus.tokens.phrase_table import PhraseTable
        from distembed.model.pooling.pooler import Pooler

        tokens = self._stages["vocabulary"].record["tokens"]
        return Pooler(
            self._tokeniser,
            [PhraseTable.of(phrases) for phrases, _ in self._phrases],
            self._rows,
            self.vectors,
            self.counts / tokens,
            tokens,
            self._subwords,
            self._stages["pooling"].read("component"),
            self._splits_by_function,
            self._tokeniser_function,
        )

    def _pooling(self, given: Mapping[str, Any]) -> PoolingOptions:
        chosen = {name: value for name, value in given.items() if value is not None}
        stored = self._manifest["options"]
        if chosen.get("pooling", stored["pooling"]) != stored["pooling"]:
            stored = stored | {"width": None, "order": None}
        return with_word_lists(PoolingOptions.pick(stored | chosen))

    @cached_property
    def _subwords(self) -> Subwords | None:
        return Subwords.open(self._stages)

    def _entries(self, first: np.ndarray, second: np.ndarray) -> np.ndarray | None:
        """Return entries of the matrix that was decomposed, if the model has one."""
        from distembed.model.similarity import similarity_entries

        if "weights" not in self._stages:
            return None
        return similarity_entries(self._stages, first, second, self._manifest["options"]["centre"])

    def _comparable(self) -> set[str]:
        """Return the pooling stages whose sentence vectors can be compared with this model's."""
        own = self._manifest.get("release", {})
        found = {self._stages["pooling"].folder, *own.get("comparable", ())}
        catalogue = ((own and read_manifest(self._root)) or {}).get("collection", {})
        for release in catalogue.get("releases", ()):
            manifest = read_manifest(self._root / RELEASES / release["number"])
            if manifest and release["line"] == own["line"]:
                found |= {manifest["stages"]["pooling"], *release.get("comparable", ())}
        return found

    def _first_words(self, count: int) -> list[str]:
        vocabulary = self._stages["vocabulary"]
        return vocabulary.array("words").take(vocabulary.read("targets")[:count]).tolist()

    def _vocabulary(self, name: str, selection: str) -> np.ndarray:
        vocabulary = self._stages["vocabulary"]
        return vocabulary.read(name)[vocabulary.read(selection)]

    def _stage(self, name: str) -> AnyStage:
        if name in self._manifest.get("dropped", {}):
            raise InputError(f"{self._root} is slim, and has no {name} stage. Build it again.")
        if name not in self._stages:
            command = "rce" if name == "contexts" else "build"
            raise InputError(f"{self._root} has no {name} stage. `distembed {command}` makes one.")
        return self._stages[name]
