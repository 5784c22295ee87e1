"""Finding the words of scripts that are written without spaces, by ICU's dictionaries.

They cover Chinese, Japanese, Thai, Lao, Khmer and Burmese. ICU sees nothing but runs of these
scripts, so a run's words never depend on the text around it, nor on where a file was cut.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Container, Iterator, Sequence

# The letters and marks of each script, for use within a character class.
HAN_AND_KANA = (
    "\u3005-\u3007\u3041-\u3096\u3099\u309a\u309d-\u309f\u30a1-\u30fa\u30fc-\u30ff\u31f0-\u31ff"
    "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
)
# Digits are left out, and so are the signs that repeat a word, such as ๆ. They are words apart.
_SOUTHEAST_ASIAN = (
    "\u0e01-\u0e3a\u0e40-\u0e45\u0e47-\u0e4e"  # Thai
    "\u0e81-\u0ec4\u0ec8-\u0ece\u0edc-\u0edf"  # Lao
    "\u1000-\u103f\u1050-\u108f\u109a-\u109d"  # Burmese
    "\u1780-\u17d3\u17dc\u17dd"  # Khmer
)
UNSPACED = HAN_AND_KANA + _SOUTHEAST_ASIAN
_FIRST_HAN = "\u3400"
_RUN = re.compile(f"([{HAN_AND_KANA}]+|[{_SOUTHEAST_ASIAN}]+)")
_SPACE_BETWEEN_RUNS = re.compile(f"(?<=[{UNSPACED}])[ \t]+(?=[{UNSPACED}])")
# More letters than a word has, even by another segmenter's rules.
_CLAUSE = re.compile(f"[{HAN_AND_KANA}]{{13}}|[{_SOUTHEAST_ASIAN}]{{41}}")

# ICU loads a dictionary when it first meets the script. Until then it treats ー, which has no
# script of its own, in another way. So every text that it sees starts with this.
_PRIMER = "日本"
# A text is judged to be segmented or not by this many of its first bytes.
SAMPLE_BYTES = 1 << 14
_ASCII = bytes(range(128))
# The most words of ICU's that are joined to one of a vocabulary, and the most letters of a part.
_MOST_JOINED = 8
# A vocabulary is taken to be of a script if this share of its words are.
_MUCH_USED_SHARE = 0.02

# Says whether a run of letters is one word as it stands.
WordTest = Callable[[str], bool]


def has_unspaced_script(text: str) -> bool:
    return _RUN.search(text) is not None


def is_much_used(words: Sequence[str], is_in_script: WordTest = has_unspaced_script) -> bool:
    """Whether a script is more to a vocabulary than the few foreign names that any has."""
    count = sum(1 for word in words if not word.isascii() and is_in_script(word))
    return count > _MUCH_USED_SHARE * len(words)


def segment(text: str, known: Container[str] | None = None) -> str:
    """Put spaces around the words of unspaced scripts.

    With the `known` words of a vocabulary that another segmenter made, ICU's words are joined and
    split to match those.
    """
    parts = _RUN.split(text)  # Every second part is a run.
    if len(parts) == 1:
        return text
    runs = _segmented_runs(parts[1::2])
    if known is not None:
        runs = [" ".join(_known_words(run.split(), known)) for run in runs]
    parts[1::2] = runs
    return " ".join(parts)


def _segmented_runs(runs: Sequence[str]) -> list[str]:
    """Return each run with spaces between its words. One call for all is three times as fast."""
    from icu4py.breakers import WordBreaker

    words = WordBreaker("\n".join([_PRIMER, *runs]), "")
    return " ".join(words).split("\n")[1:]


def _known_words(words: list[str], known: Container[str]) -> Iterator[str]:
    """Join neighbours to the longest known words, and split an unknown word if its parts are."""
    for word in _longest_matches(words, known):
        if word in known:
            yield word
            continue
        parts = list(_longest_matches(word, known))
        # The letters of an alphabet say nothing of a word, where Han characters do.
        has_meaningful_parts = all(len(part) > 1 or part >= _FIRST_HAN for part in parts)
        if has_meaningful_parts and all(part in known for part in parts):
            yield from parts
        else:
            yield word


def _longest_matches(pieces: Sequence[str], known: Container[str]) -> Iterator[str]:
    """From the left, yield the longest known word that some pieces make, or else one piece."""
    start = 0
    while start < len(pieces):
        stop = min(start + _MOST_JOINED, len(pieces))
        while stop > start + 1 and "".join(pieces[start:stop]) not in known:
            stop -= 1
        yield "".join(pieces[start:stop])
        start = stop


# Text that its author has segmented


def is_segmented(text: bytes) -> bool:
    """Judge by its start whether UTF-8 text has spaces between the words of an unspaced script.

    It has if its spaces mark more of their boundaries than ICU would add. Raw text has far fewer,
    even in Thai, which puts spaces between clauses.
    """
    # Dropping the ASCII is much faster than searching it.
    other_letters = text[:SAMPLE_BYTES].translate(None, _ASCII).decode(errors="ignore")
    if not has_unspaced_script(other_letters):
        return False
    sample = text[:SAMPLE_BYTES].decode(errors="ignore")
    spaces = len(_SPACE_BETWEEN_RUNS.findall(sample))
    # A few names in the text of another language say nothing of what follows.
    if not spaces or 4 * spaces < len(sample.split()):
        return False
    runs = _segmented_runs(_RUN.findall(sample))
    added_boundaries = sum(len(run.split()) - 1 for run in runs)
    return spaces > added_boundaries


def could_be_word(run: str) -> bool:
    """The `WordTest` for text that is segmented. A clause that slipped in is still split."""
    return _CLAUSE.search(run) is None
