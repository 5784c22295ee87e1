"""Passages in which words occur, from a model's stored tokens."""

from collections.abc import Sequence

import numpy as np

from distembed.model.model import Model
from distembed.store.chunks import replaced
from distembed.tokens.phrase_lists import PHRASE_STAGES

_REACH, _MOST_CHUNKS, _MOST_SEEN = 8, 16, 2000


def quotations(
    model: Model, words: Sequence[str], telling: Sequence[str], count: int
) -> dict[str, list[str]] | None:
    """Prefer passages with the most `telling` words. The search stops after a few chunks."""
    texts = (model._stages.get(name) for name in (*PHRASE_STAGES[::-1], "corpus"))
    if not (text := next((own for own in texts if own and "chunks" in own.record), None)):
        return None
    if not text.location.children():
        raise replaced(text.root)
    from distembed.tokens.spellings import Spellings
    from distembed.tokens.stream import chunks_of

    found: dict[str, dict[str, int]] = {word: {} for word in words}
    wanted, read = Spellings.of([*found]), 0
    for chunk in chunks_of(text):
        lacking = [sum(map(bool, own.values())) < count for own in found.values()]
        if not any(lacking) or (read >= _MOST_CHUNKS and all(found.values())):
            break
        numbers = wanted.find(chunk.spellings())
        if not np.append(lacking, False)[numbers].any():
            continue
        tokens, read = chunk.tokens(), read + 1
        for number, own in enumerate(found.values()):
            places = np.flatnonzero((numbers == number)[tokens.ids])[: _MOST_SEEN * lacking[number]]
            around = np.clip(places[:, None] + np.arange(-_REACH, _REACH + 1), -1, len(tokens.ids))
            near = tokens.select(around % len(tokens.ids))
            spelled = np.array(near.spellings.to_list(), object)[near.ids]
            spelled[(around < 0) | (around == len(tokens.ids))] = "\n"
            for row in spelled.tolist():
                passage = (
                    " ".join(row[:_REACH]).rpartition("\n")[2]
                    + " "
                    + " ".join(row[_REACH:]).partition("\n")[0]
                )
                own[passage.strip()] = len((set(passage.split()) - set(words)) & set(telling))
    return {
        word: sorted(own, key=own.__getitem__, reverse=True)[:count] for word, own in found.items()
    }
