"""The phrases that a model's stages have stored."""

from distembed.store.arrays import read_array
from distembed.store.location import Location

# In the order in which they rewrite the text: the user's list, then each round of finding pairs.
PHRASE_STAGES = ("listed", "phrases", "longer", "longest")
Phrases = dict[tuple[str, ...], float]


def read_phrases(stage: Location) -> Phrases:
    """Return each phrase's score. A listed one has all its words but the last in `firsts`."""
    columns = (read_array(stage / name).tolist() for name in ("firsts", "seconds", "scores"))
    return {(*first.split("\n"), last): score for first, last, score in zip(*columns, strict=True)}
