"""`Model`, the class that users get: a finished model, opened for reading.

Its methods are short, and hand their work on. Those that need Dask, SciPy, Numba or gensim import
them when they are called, so that looking up a word stays quick.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from distembed.config import WordList
from distembed.config.extensions import EXPORTS, HIERARCHY, export_format
from distembed.corpus.tokens.items import PickledFunction, TokeniserFunction, word_of
from distembed.errors import InputError
from distembed.model import queries
from distembed.model.internals import ModelInternals
from distembed.model.pooling.empty_rows import warn_of_empty, zero_rows
from distembed.model.queries import Neighbours, Word
from distembed.model.summary import ModelInfo, as_html, model_info
from distembed.store.location import Location, PathLike
from distembed.store.manifest import finished_manifest

if TYPE_CHECKING:
    import dask.array
    import dask.bag

# A notebook shows this many of the most frequent words.
_WORDS_SHOWN = 15


class Model:
    """Word vectors and what they were made from. Get one from `load` or `build`.

    Wherever a word is asked for, an integer id stands for the word of its digits.

    Examples
    --------
    >>> model = distembed.load("mine.zarr")
    >>> "Police" in model
    True
    >>> model["police"].shape
    (20,)
    >>> model[["police", "fire"]].shape
    (2, 20)
    >>> model.embed(["The police arrived.", "A fire broke out."]).shape
    (2, 1024)
    """

    # Stored pickles name this class and these arguments, so both must stay as they are.
    def __init__(
        self,
        root: Location,
        manifest: Mapping[str, Any],
        tokeniser_function: TokeniserFunction | None = None,
    ) -> None:
        # What the rest of distembed reads of a model. It is no part of the public interface.
        self.internal = ModelInternals(root, manifest, tokeniser_function)

    def __repr__(self) -> str:
        return f"<distembed.Model {self.internal.root}: {len(self):,} words, {self.dim} dimensions>"

    def _repr_html_(self) -> str:
        return as_html(self.info(), self.internal.first_words(_WORDS_SHOWN))

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickled model refers to its folder, and carries neither arrays nor credentials."""
        root = self.internal.root.without_secrets()
        function = PickledFunction(self.internal.tokeniser_function)
        return Model, (root, self.internal.manifest, function)

    def __deepcopy__(self, _memo: Any) -> Model:
        return self  # It never changes.

    # The vocabulary and the vectors.

    def __len__(self) -> int:
        return self.internal.stored_vectors.shape[0]

    def __iter__(self) -> Iterator[str]:
        return iter(self.words)

    def __contains__(self, word: object) -> bool:
        """Whether the word, as the tokeniser spells it, is in the vocabulary."""
        return queries.is_word(word) and self.index(str(word)) is not None

    def __getitem__(self, words: Word | Iterable[Word]) -> np.ndarray:
        """Return a word's vector, shape (dim,), or a row for each of several words.

        A word that is not `in` the model gets its vector from subwords, with an
        `UnknownWordWarning`. If the model knows none of them, `UnknownWordError` suggests close
        spellings.
        """
        if isinstance(words, str | bytes) or not isinstance(words, Iterable):
            return queries.look_up(self.internal, [word_of(words)])[0]
        return queries.look_up(self.internal, words)

    @property
    def dim(self) -> int:
        """The length of each vector."""
        return self.internal.stored_vectors.shape[1]

    @property
    def words(self) -> list[str]:
        """The words that have vectors, by falling count and then by code point.

        Those that `update` has added come last, so that no word changes its row.
        """
        return self.internal.words

    @property
    def counts(self) -> np.ndarray:
        """How often each word occurs in the corpus; int64, shape (words,).

        Imported vectors may only have estimates, as `info()["estimated_counts"]` says.
        """
        return self.internal.counts

    @property
    def vectors(self) -> np.ndarray:
        """One read-only row per word; float32, shape (words, dim)."""
        return self.internal.vectors

    def index(self, word: Word) -> int | None:
        """Return a word's row, or None if it is not in the vocabulary.

        Examples
        --------
        >>> model = distembed.load("mine.zarr")
        >>> model.index("The")
        0
        >>> model.index("xylophone") is None
        True
        """
        return self.internal.row_of(word_of(word))

    # Questions about words.

    @overload
    def most_similar(
        self,
        positive: Any = (),
        negative: Any = (),
        topn: int = 10,
        restrict_vocab: int | None = None,
    ) -> Neighbours: ...

    @overload
    def most_similar(
        self,
        positive: Any = (),
        negative: Any = (),
        topn: None = ...,
        restrict_vocab: int | None = None,
    ) -> np.ndarray: ...

    def most_similar(
        self,
        positive: Any = (),
        negative: Any = (),
        topn: int | None = 10,
        restrict_vocab: int | None = None,
    ) -> Neighbours | np.ndarray:
        """Return the nearest words and their cosines, best first, without the query's own.

        A word with a zero vector has no neighbours, and is nobody's neighbour.

        Parameters
        ----------
        positive, negative
            Words or vectors, alone, listed, or paired with weights. The query is their sum, each
            at unit length; a negative one has the weight -1 unless it is paired.
        topn
            How many; None for an array of every word's cosine.
        restrict_vocab
            Look only among this many of the most frequent words.

        Examples
        --------
        >>> model = distembed.load("mine.zarr")
        >>> len(model.most_similar("police", topn=3))
        3
        >>> [(word, cosine)] = model.most_similar(model["police"], topn=1)
        >>> word
        'police'
        """
        return queries.most_similar(self.internal, positive, negative, topn, restrict_vocab)

    def neighbours(
        self, words: Iterable[Word], topn: int = 10, restrict_vocab: int | None = None
    ) -> list[Neighbours]:
        """Return `most_similar` of each of many words, from one pass over the vectors.

        Examples
        --------
        >>> model = distembed.load("mine.zarr")
        >>> of_police, of_fire = model.neighbours(["police", "fire"], topn=3)
        >>> len(of_fire)
        3
        """
        return queries.neighbours(self.internal, words, topn, restrict_vocab)

    def analogy(self, a: Word, b: Word, c: Word, topn: int = 10) -> Neighbours:
        """Complete "a is to b as c is to ?" with the words nearest to `b - a + c`.

        Examples
        --------
        >>> model = distembed.load("mine.zarr")
        >>> answers = model.analogy("israel", "israeli", "australia", topn=3)
        >>> len(answers)
        3
        """
        return self.most_similar(positive=[b, c], negative=[a], topn=topn)

    @overload
    def similarity(self, first: Word, second: Word, /) -> float: ...

    @overload
    def similarity(self, *, centred: bool = True) -> dask.array.Array: ...

    def similarity(self, *words: Word, centred: bool = True) -> float | dask.array.Array:
        """Return two words' cosine. Without words, return the similarity matrix before reduction.

        That is a Dask array; float32, shape (words, words). It is double-centred unless `centred`
        is False.

        Examples
        --------
        >>> model = distembed.load("mine.zarr")
        >>> round(model.similarity("police", "Police"), 2)
        1.0
        >>> model.similarity()[:3, :3].compute().shape
        (3, 3)
        """
        if len(words) == 2:
            return self.n_similarity(words[:1], words[1:])
        if words:
            raise InputError("Give two words for their cosine, or none for the whole matrix.")
        from distembed.model.similarity import similarity_array

        self.internal.required_stage("weights")
        return similarity_array(self.internal.stages, centred)

    def n_similarity(self, first: Iterable[Word], second: Iterable[Word]) -> float:
        """Return the cosine of two lists' mean vectors. Words without a vector are left out.

        Examples
        --------
        >>> model = distembed.load("mine.zarr")
        >>> round(model.n_similarity(["police", "fire"], ["fire", "police"]), 2)
        1.0
        """
        return queries.n_similarity(self.internal, first, second)

    def doesnt_match(self, words: Iterable[Word]) -> Word:
        """Return the word that is furthest from the mean of all that have a vector.

        Examples
        --------
        >>> model = distembed.load("mine.zarr")
        >>> model.doesnt_match(["israeli", "palestinian", "gaza", "cricket"])
        'cricket'
        """
        return queries.doesnt_match(self.internal, words)

    # Sentences.

    def tokenise(self, text: str) -> list[str]:
        """Split text as the model's corpus was split.

        Examples
        --------
        >>> distembed.load("mine.zarr").tokenise("The police arrived.")
        ['the', 'police', 'arrived']
        """
        return self.internal.tokenise(text)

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
            "hybrid", "compact", "sif", "mean", "rce", "rce-sif" or "saturated". Pooling's options
            default to the model's.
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

        Examples
        --------
        >>> model = distembed.load("mine.zarr")
        >>> model.embed(["The police arrived.", "A fire broke out."]).shape
        (2, 1024)
        >>> model.embed("The police arrived.", "compact").shape
        (20,)
        """
        given = {
            "pooling": pooling,
            "depth": depth,
            "clause_words": clause_words,
            "width": width,
            "order": order,
        }
        options = self.internal.pooling_options(given)
        vectors = self.internal.pooler.embed_items(sentences, options, normalise)
        warn_of_empty(zero_rows(vectors), len(vectors))
        return vectors[0] if isinstance(sentences, str) else vectors

    def levels(self, sentence: str | Sequence[str], depth: str | int | None = None) -> np.ndarray:
        """Return a sentence's RCE vector at each level, not normalised; shape (depth, dim).

        Examples
        --------
        >>> distembed.load("mine.zarr").levels("The police closed the road.", depth=2).shape
        (2, 20)
        """
        options = self.internal.pooling_options({"depth": depth})
        return self.internal.pooler.levels(sentence, options)

    # What the vectors were made from.

    @property
    def cooccurrence(self) -> dask.array.Array:
        """The exact counts, as a Dask array of sparse chunks; int64, shape (words, context_words).

        What you compute of it is sparse too. Its `toarray()`, or `np.asarray`, makes it dense.
        Distance weights are scaled to integers: 5, 4, 3, 2 and 1 in the default window. The counts
        are those of the last full build, so words that `update` has added have no row.

        Examples
        --------
        >>> import numpy as np
        >>> model = distembed.load("mine.zarr")
        >>> model.cooccurrence.shape == (len(model), len(model.context_words))
        True
        >>> np.asarray(model.cooccurrence[:2, :2].compute()).shape
        (2, 2)
        """
        from distembed.model.similarity import cooccurrence_array

        return cooccurrence_array(self.internal.required_stage("cooccurrence"))

    @cached_property
    def context_words(self) -> list[str]:
        """The label of each column of `cooccurrence`.

        The context words come first, ordered as `words` is. Directional contexts follow, as
        "the _" for "the" on the left and "_ the" for "the" on the right.
        """
        vocabulary = self.internal.stages["vocabulary"]
        all_contexts = vocabulary.read("words")[vocabulary.read("contexts")].tolist()
        labels = []
        for window in self.internal.required_stage("cooccurrence").record["windows"]:
            contexts = all_contexts[: window["contexts"]]
            if window["sided"]:
                labels += [f"{word} _" for word in contexts]
                labels += [f"_ {word}" for word in contexts]
            else:
                labels += contexts
        return labels

    @property
    def eigenvalues(self) -> np.ndarray:
        """The eigenvalue of each dimension, falling; shape (dim,)."""
        return self.internal.required_stage("eigenpairs").read("eigenvalues")

    def contexts(self) -> dask.bag.Bag:
        """Return the flattened RCE contexts: the dicts of `hierarchy`, each with its `sentence`.

        Examples
        --------
        >>> model = distembed.rce("texts", "rce.zarr", dim=10)
        >>> contexts = model.contexts().compute(scheduler="threads")
        >>> "sentence" in contexts[0]
        True
        """
        stage = self.internal.required_stage("contexts")
        window = self.internal.manifest["options"]["window"]
        return HIERARCHY["contexts"](stage, window)

    @property
    def release(self) -> int | None:
        """The release's number, if the model is one of a collection."""
        return self.internal.manifest.get("release", {}).get("number")

    def info(self) -> ModelInfo:
        """Describe the model, its corpus, options and stages, in values that JSON can hold.

        Examples
        --------
        >>> info = distembed.load("mine.zarr").info()
        >>> info["dim"]
        20
        >>> info["solver"]["converged"]
        True
        """
        return model_info(self.internal)

    # Copies and exports.

    def save(self, path: PathLike, *, storage_options: Mapping[str, Any] | None = None) -> Model:
        """Copy the whole model to a folder or URL, and return the copy. `load` opens it.

        Examples
        --------
        >>> model = distembed.load("mine.zarr")
        >>> copy = model.save("copy.zarr")
        >>> copy.words == model.words
        True
        """
        from distembed.model.save import save_copy

        target = Location.of(path, storage_options)
        if target != self.internal.root:
            save_copy(self.internal, target)
        root, manifest = finished_manifest(target)
        return self._opened(root, manifest)

    def _opened(self, root: Location, manifest: Mapping[str, Any]) -> Model:
        return Model(root, manifest, self.internal.tokeniser_function)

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

        Examples
        --------
        >>> import numpy as np
        >>> model = distembed.load("mine.zarr")
        >>> model.export("vectors.npy")
        >>> np.array_equal(np.load("vectors.npy"), model.vectors)
        True
        """
        target = Location.of(path, self.internal.root.storage_options)
        export = EXPORTS[export_format(target.name, format)]
        export.require_safe(target)
        export.write(self, target, language)

    def to_gensim(self) -> Any:
        """Return the vectors as gensim `KeyedVectors`, with the corpus's counts.

        Examples
        --------
        >>> keyed_vectors = distembed.load("mine.zarr").to_gensim()
        >>> keyed_vectors["police"].shape
        (20,)
        """
        from gensim.models import KeyedVectors

        if self.internal.has_estimated_counts:
            counts = np.arange(len(self), 0, -1)  # As gensim does where it has no counts.
        else:
            counts = np.array(self.counts)
        keyed_vectors = KeyedVectors(self.dim)
        keyed_vectors.index_to_key = list(self.words)
        keyed_vectors.key_to_index = dict(self.internal.rows)
        keyed_vectors.vectors = np.array(self.vectors)
        keyed_vectors.expandos["count"] = counts
        # gensim divides by these, which would give a zero vector the cosine NaN with every word.
        keyed_vectors.fill_norms()
        keyed_vectors.norms[keyed_vectors.norms == 0] = 1
        return keyed_vectors

    @cached_property
    def wv(self) -> Any:
        """One `to_gensim()`, for the rest of gensim's queries."""
        return self.to_gensim()
