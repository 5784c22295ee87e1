"""Texts that a user passes in memory, and the tokeniser function that a user may pass with them.

An item is one text: a string, a list of its parts or of its tokens, or a missing value. Items are
packed into batches, so that the compiled tokeniser can take many at once.
"""

from __future__ import annotations

import math
import pickle
from collections.abc import Callable, ItemsView, Iterable, Iterator, Mapping
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from distembed.corpus.formats.record_paths import NoTextError, has_parts, join_parts
from distembed.errors import InputError

TokeniserFunction = Callable[[str], Iterable[str]]

# What a manifest's options say in the place of a tokeniser function.
A_FUNCTION = "a function"
# A column of Arrow or Polars is turned into Python objects so many rows at a time.
_COLUMN_ROWS_AT_ONCE = 10_000
# So many rows of a 2-D array are searched for spaces, which tell texts from tokens.
_ROWS_INSPECTED = 100


class Batch(NamedTuple):
    """Texts; or if they are `split`, lists of tokens with NUL between the tokens."""

    texts: list[str]
    split: bool

    def lines(self) -> bytes:
        """Return UTF-8 with exactly one line for each text."""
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
    # The class is asked, since a pandas Series has an attribute for each label of its index.
    if hasattr(type(container), "slice") and hasattr(type(container), "null_count"):
        return _column_values(container)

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


def _column_values(column: Any) -> Iterator[Any]:
    """Iterating over a column of Arrow or Polars would give its own objects, one by one."""
    for start in range(0, len(column), _COLUMN_ROWS_AT_ONCE):
        rows = column.slice(start, _COLUMN_ROWS_AT_ONCE)
        yield from rows.to_pylist() if hasattr(rows, "to_pylist") else rows.to_list()


def item_batches(items: Iterable[Any], size: int) -> Iterator[Batch]:
    """Group items into batches of about `size` bytes, each of strings or of lists of tokens.

    A missing item becomes an empty text, so that the others keep their places.
    """
    batch = Batch([], split=False)
    batch_bytes = 0
    for item in items:
        if hasattr(item, "as_py"):
            item = item.as_py()
        if isinstance(item, str):
            text = item
            split = False
        elif is_missing(item):
            text = ""
            split = batch.split
        elif has_parts(item):
            text = _joined(item)
            split = False
        else:
            text = pack_tokens(item)
            split = True
        if batch_bytes > size or split != batch.split:
            if batch.texts:
                yield batch
            batch = Batch([], split)
            batch_bytes = 0
        batch.texts.append(text)
        batch_bytes += len(text) + 1
    if batch.texts:
        yield batch


def _joined(parts: list[Any]) -> str:
    try:
        return join_parts(parts)
    except NoTextError as error:
        raise InputError(f"A list {error}. Give strings or lists of tokens.") from None


def is_missing(item: Any) -> bool:
    """Whether it is the missing value of Python, NumPy or pandas."""
    return (
        item is None
        or (isinstance(item, float | np.floating) and math.isnan(item))
        or type(item).__name__ in ("NAType", "MaskedConstant")
    )


def pack_tokens(item: Any) -> str:
    """Return a list of tokens as one string, with NUL between the tokens."""
    tokens = getattr(item, "words", item)  # gensim's TaggedDocument
    if not isinstance(tokens, list):
        if isinstance(tokens, bytes) or _is_table(tokens) or not isinstance(tokens, Iterable):
            raise InputError(
                f"A text cannot be a {type(item).__name__}. Give strings or lists of tokens."
            )
        tokens = list(texts_in(tokens))
    # Nearly always the tokens are all strings without a NUL, and one fast join will do.
    try:
        text = "\0".join(tokens)
        if text.count("\0") < len(tokens):
            return text
    except TypeError:
        pass
    words = [word_of(token) for token in tokens if not is_missing(token)]
    return "\0".join(word.replace("\0", " ") for word in words)


def word_of(token: Any) -> str:
    """Return a token as a string. An integer id is the word of its digits."""
    if isinstance(token, str) or (isinstance(token, Integral) and not isinstance(token, bool)):
        return str(token)
    raise InputError(f"A token cannot be a {type(token).__name__}. Give strings or whole numbers.")


# A user's tokeniser function


def call_tokeniser(function: TokeniserFunction, line: str) -> list[str]:
    """Return the tokens that a user's function makes of a line. It never sees an empty line."""
    if not line:
        return []
    result = function(line)
    if isinstance(result, Iterable) and not isinstance(result, str):
        tokens = list(result)
        if all(isinstance(token, str) for token in tokens):
            return tokens
    raise InputError("The tokeniser must return a list of strings. Change the function.")


def split_by_function(function: TokeniserFunction, lines: Iterable[str]) -> bytes:
    """Return UTF-8 with a line for each of these, which has NUL between the function's tokens."""
    token_lists = [pack_tokens(call_tokeniser(function, line)) for line in lines]
    return Batch(token_lists, split=True).lines()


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
