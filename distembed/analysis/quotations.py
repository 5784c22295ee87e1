"""Finding passages in a model's stored tokens that show how a word is used."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from distembed.corpus.tokens.tokeniser import PHRASE_STAGES
from distembed.model.model import Model
from distembed.store.damage import replaced
from distembed.store.manifest import AnyStage

if TYPE_CHECKING:
    from distembed.corpus.tokens.scanner import Tokens

# A passage has up to this many tokens on each side of its word.
_TOKENS_PER_SIDE = 8
# Once every word has some passage, the search stops after reading this many chunks.
_MOST_CHUNKS = 16
# This many occurrences of a word are looked at in one chunk.
_MOST_OCCURRENCES = 2000


def quotations(
    model: Model, words: Sequence[str], contexts: Sequence[str], count: int
) -> dict[str, list[str]] | None:
    """Return up to `count` passages for each word, or None if the model keeps no tokens.

    The passages that hold most of the `contexts` come first.
    """
    stage = _token_stage(model)
    if stage is None:
        return None
    if not stage.location.children():
        raise replaced(stage.root)
    # These load the compiler, which a model without tokens does not need.
    from distembed.corpus.tokens.spellings import Spellings
    from distembed.corpus.tokens.stream import chunks_of

    wanted_contexts = set(contexts) - set(words)
    # For each word, its passages with the number of contexts that each one holds.
    found: dict[str, dict[str, int]] = {word: {} for word in words}
    wanted_words = Spellings.of(list(found))
    chunks_read = 0
    texts = [stage, *model.internal.texts()[1:]]  # The others are those of updates.
    for chunk in chain.from_iterable(map(chunks_of, texts)):
        needs_more = [_count_with_context(passages) < count for passages in found.values()]
        if not any(needs_more) or (chunks_read >= _MOST_CHUNKS and all(found.values())):
            break
        # For each of the chunk's distinct spellings, which of the words it is. The last index
        # stands for none of them.
        word_numbers = wanted_words.find(chunk.spellings())
        if not np.append(needs_more, False)[word_numbers].any():
            continue
        tokens = chunk.tokens()
        chunks_read += 1
        for number, passages in enumerate(found.values()):
            if not needs_more[number]:
                continue
            is_word = (word_numbers == number)[tokens.ids]
            positions = np.flatnonzero(is_word)[:_MOST_OCCURRENCES]
            for passage in _passages(tokens, positions):
                passages[passage] = len(wanted_contexts.intersection(passage.split()))

    best = {}
    for word, passages in found.items():
        best[word] = sorted(passages, key=passages.__getitem__, reverse=True)[:count]
    return best


def _token_stage(model: Model) -> AnyStage | None:
    """Return the last stage that stores tokens, in which phrases are joined as in the model."""
    for name in (*reversed(PHRASE_STAGES), "grouped", "corpus"):
        stage = model.internal.stages.get(name)
        if stage and "chunks" in stage.record:
            return stage
    return None


def _count_with_context(passages: dict[str, int]) -> int:
    return sum(1 for contexts_held in passages.values() if contexts_held > 0)


def _passages(tokens: Tokens, positions: np.ndarray) -> Iterator[str]:
    """Yield the text around each position of a chunk's tokens, cut at the ends of its line."""
    size = len(tokens.ids)
    windows = positions[:, None] + np.arange(-_TOKENS_PER_SIDE, _TOKENS_PER_SIDE + 1)
    selected = tokens.select(np.clip(windows, 0, size - 1))
    spellings = np.array(selected.spellings.to_list(), object)[selected.ids]
    spellings[(windows < 0) | (windows >= size)] = "\n"  # The chunk's ends count as line ends.
    for window in spellings.tolist():
        before = " ".join(window[:_TOKENS_PER_SIDE]).rpartition("\n")[2]
        word_and_after = " ".join(window[_TOKENS_PER_SIDE:]).partition("\n")[0]
        yield f"{before} {word_and_after}".strip()
