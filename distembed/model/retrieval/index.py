"""`Index`, the class that users get from `distembed.index`: a model that can be searched."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from distembed.corpus.tokens.items import texts_in, word_of
from distembed.errors import DamagedModelError, InputError, ReplacedModelError
from distembed.model.internals import ModelInternals
from distembed.model.model import Model
from distembed.model.pooling.empty_rows import warn_of_empty, zero_rows
from distembed.model.retrieval.searcher import DocumentHit, Searcher
from distembed.store.location import Location
from distembed.store.manifest import finished_manifest


class Index(Model):
    """A collection of documents, with the span encoder that was trained on it.

    Its words are the collection's stems, each under its shortest spelling. Any other spelling of a
    stem finds the same vector.

    Examples
    --------
    >>> index = distembed.index("texts", "texts.zarr", unit="line")
    >>> [hit] = index.search("bushfires near Sydney", topn=1)
    >>> list(hit)
    ['id', 'score', 'passage']
    >>> index.embed(["bushfires near Sydney"]).shape
    (1, 256)
    """

    def __repr__(self) -> str:
        documents = self.internal.stages["corpus"].record["documents"]
        return f"<distembed.Index {self.internal.root}: {documents:,} documents>"

    def __reduce__(self) -> tuple[Any, ...]:
        _, arguments = super().__reduce__()
        return Index, arguments

    def _opened(self, root: Location, manifest: Mapping[str, Any]) -> Index:
        return Index(root, manifest)

    def search(self, query: str, topn: int = 10) -> list[DocumentHit]:
        """Return the documents that answer a query, best first.

        The first call reads the whole index into memory. Later calls answer from there, whatever
        happens to the folder, and may come from several threads.

        Returns
        -------
        list of dict
            Each hit's `id`, or else its file's name; its `score`; and its best `passage`. Scores
            are at most 1, and only rank the hits of one query. The list is empty if the index
            knows no word of the query.
        """
        if not isinstance(query, str):
            raise InputError(f"A query cannot be {query!r}. Give one string.")
        if topn < 1:
            raise InputError("Ask for at least one hit.")
        return self.searcher.search(query, topn)

    def embed(
        self,
        sentences: Iterable[str | Sequence[str]],
        pooling: str | None = None,
        *,
        normalise: bool = True,
        **options: Any,
    ) -> np.ndarray:
        """Return the span encoder's unit vector for each text; float32, shape (texts, 256).

        Queries and documents are embedded alike, so the vectors suit any vector database. They
        can be compared until the encoder is trained again. The arguments are those of
        `Model.embed`.
        """
        if pooling or any(value is not None for value in options.values()):
            return super().embed(sentences, pooling, normalise=normalise, **options)
        texts = [_as_text(item) for item in texts_in(sentences)]
        vectors = self.internal.encoder.embed(texts, normalise)
        warn_of_empty(zero_rows(vectors), len(vectors))
        return vectors[0] if isinstance(sentences, str) else vectors

    @cached_property
    def searcher(self) -> Searcher:
        """The index in memory. It is no part of the public interface."""
        while True:
            try:
                return Searcher(self.internal.stages, self.internal.encoder)
            except (DamagedModelError, ReplacedModelError):
                # A later run deletes what has left the corpus. Then its index is read instead.
                root, manifest = finished_manifest(self.internal.root)
                if manifest["stages"] == self.internal.manifest["stages"]:
                    raise
                self.internal = ModelInternals(root, manifest, None)


def _as_text(item: Any) -> str:
    """A missing text is empty, and the tokens of a list are analysed as any text's are."""
    if item is None or isinstance(item, str):
        return item or ""
    return " ".join(map(word_of, item))
