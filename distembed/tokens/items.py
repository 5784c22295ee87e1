"""Texts and lists of tokens that are in memory, packed into batches for the tokeniser."""

import math
from collections.abc import Iterable, Iterator, Mapping
from numbers import Integral
from typing import Any, NamedTuple

from distembed.errors import InputError


class Batch(NamedTuple):
    """Texts; or if they are `split`, lists of tokens with NUL between them."""

    texts: list[str]
    split: bool

    def lines(self) -> bytes:
        """Return one line for each."""
        lines = (text.replace("\n", " ").replace("\r", " ") + "\n" for text in self.texts)
        return "".join(lines).encode(errors="replace")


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
        if isinstance(tokens, bytes | Mapping) or not isinstance(tokens, Iterable):
            raise InputError(
                f"A text cannot be a {type(item).__name__}. Give strings or lists of tokens."
            )
        tokens = list(tokens)
    try:
        text = "\0".join(tokens)
        if text.count("\0") < len(tokens):
            return text
    except TypeError:
        pass
    return "\0".join(word_of(own).replace("\0", " ") for own in tokens if not is_missing(own))


def word_of(token: Any) -> str:
    """An integer id is the word of its digits."""
    if isinstance(token, str) or (isinstance(token, Integral) and not isinstance(token, bool)):
        return str(token)
    raise InputError(f"A token cannot be a {type(token).__name__}. Give strings or whole numbers.")
