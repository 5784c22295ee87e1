"""Texts and lists of tokens that are in memory, packed into batches for the tokeniser."""

from __future__ import annotations

import math
import pickle
from collections.abc import Callable, ItemsView, Iterable, Iterator, Mapping
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from distembed.errors import InputError

TokeniserFunction = Callable[[str], Iterable[str]]
_ARROW_ROWS_AT_ONCE = 10_000
_ROWS_INSPECTED = 100


class Batch(NamedTuple):
    """Texts; or if they are `split`, lists of tokens with NUL between them."""

    texts: list[str]
    split: bool

    def lines(self) -> bytes:
        """Return one line for each."""
        lines = (text.replace("\n", " ").replace("\r", " ") + "\n" for text in self.texts)
        return "".join(lines).encode(errors="replace")


def texts_in(container: Any) -> Iterator[Any]:
    """Return the texts or lists of tokens in what a user passed. A lone text is the only one.

    Every function that takes texts in memory calls this, so that all accept the same things.
    """
    if _is_table(container):
        raise InputError('A table is not a corpus. Select its column, as in texts=frame["text"].')
    if hasattr(container, "get_texts"):  # gensim's TextCorpus iterates over bags of words.
        return iter(container.get_texts())
    if hasattr(container, "to_pylist"):
        return _arrow_values(container)
    if isinstance(container, np.ndarray) and container.ndim == 0:
        return iter([container.item()])
    if isinstance(container, str | bytes) or not isinstance(container, Iterable):
        return iter([container])
    return iter(container)


def _is_table(container: Any) -> bool:
    """Whether iterating over it would give keys, columns or records in the place of texts."""
    if isinstance(container, Mapping | ItemsView):
        return True
    if isinstance(container, np.ndarray):
        return bool(container.dtype.names) or _has_columns_of_text(container)
    # The class is asked, since a lazy frame would run its query to name its columns.
    return hasattr(type(container), "columns") and getattr(container, "ndim", 2) == 2


def _has_columns_of_text(array: np.ndarray) -> bool:
    """Tell a frame's values from rows of tokens, such as random walks of one length."""
    if array.ndim < 2 or array.dtype.kind in "iu":
        return False
    cells = array[:_ROWS_INSPECTED].flat
    return array.shape[1] == 1 or any(" " in str(cell) for cell in cells)


def _arrow_values(column: Any) -> Iterator[Any]:
    """Iterating over an Arrow array would give Arrow's scalars, which are not strings."""
    for start in range(0, len(column), _ARROW_ROWS_AT_ONCE):
        yield from column[start : start + _ARROW_ROWS_AT_ONCE].to_pylist()


def item_batches(items: Iterable[Any], size: int) -> Iterator[Batch]:
    """Group items into batches of one kind and about `size` bytes. A missing one is empty."""
    batch, held = Batch([], False), 0
    for item in items:
        missing = is_missing(item)
        split = batch.split if missing else not isinstance(item, str)
        if held > size or split != batch.split:
            yield from [batch] if batch.texts else []
            batch, held = Batch([], split), 0
        batch.texts.append("" if missing else packed(item) if split else item)
        held += len(batch.texts[-1]) + 1
    yield from [batch] if batch.texts else []


def is_missing(item: Any) -> bool:
    """Python, NumPy and pandas each have their own value."""
    return (
        item is None
        or (isinstance(item, float) and math.isnan(item))
        or type(item).__name__ == "NAType"
    )


def packed(item: Any) -> str:
    tokens = getattr(item, "words", item)  # gensim's TaggedDocument
    if not isinstance(tokens, list):
        if isinstance(tokens, bytes) or _is_table(tokens) or not isinstance(tokens, Iterable):
            raise InputError(
                f"A text cannot be a {type(item).__name__}. Give strings or lists of tokens."
            )
        tokens = list(texts_in(tokens))
    try:
        text = "\0".join(tokens)
        if text.count("\0") < len(tokens):
            return text
    except TypeError:
        pass
    return "\0".join(word_of(own).replace("\0", " ") for own in tokens if not is_missing(own))


def call_tokeniser(function: TokeniserFunction, line: str) -> list[str]:
    """Return the tokens that a user's function makes of a line."""
    result = function(line) if line else []
    if isinstance(result, Iterable) and not isinstance(result, str):
        tokens = list(result)
        if all(isinstance(token, str) for token in tokens):
            return tokens
    raise InputError("The tokeniser must return a list of strings. Change the function.")


def word_of(token: Any) -> str:
    """An integer id is the word of its digits."""
    if isinstance(token, str) or (isinstance(token, Integral) and not isinstance(token, bool)):
        return str(token)
    raise InputError(f"A token cannot be a {type(token).__name__}. Give strings or whole numbers.")


# What a manifest's options say in the function's place.
A_FUNCTION = "a function"


def require_function(function: TokeniserFunction | None) -> TokeniserFunction:
    """Refuse to split text in another way than the corpus was, which would miss its words."""
    if function is None:
        raise InputError(
            "This model was built with a function as its tokeniser, and cannot split text without "
            "it. In Python, open it with distembed.load(path, tokeniser=function), or give lists "
            "of tokens."
        )
    return function


class PickledFunction:
    """Stands for a function in a model's pickle, and comes out of it as that function.

    cloudpickle takes lambdas and closures too. A function that even it cannot take comes out as
    None, so that the model still serves words and lists of tokens.
    """

    def __init__(self, function: TokeniserFunction | None) -> None:
        self._function = function

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle

        try:
            content = cloudpickle.dumps(self._function)
        except (pickle.PicklingError, TypeError):
            content = pickle.dumps(None)
        return pickle.loads, (content,)
