"""Synonyms and antonyms from WordNet's database files."""

import itertools
from collections.abc import Iterator

from distembed.errors import InputError
from distembed.readers.relations import Entry
from distembed.readers.text_files import read_lines
from distembed.store.location import Location

_PARTS_OF_SPEECH = ("noun", "verb", "adj", "adv")


def read_wordnet(folder: Location) -> tuple[list[Entry], list[Entry]]:
    """Return synonyms and antonyms. A pair weighs less, the rarer the senses in which it holds."""
    folder = folder / "dict" if "dict" in folder.children() else folder
    if "data.noun" not in folder.children():
        raise InputError(
            f"{folder} has no data.noun. Name WordNet's folder, as /usr/share/wordnet."
        )
    synonyms: list[Entry] = []
    antonyms: list[Entry] = []
    for part in (own for own in _PARTS_OF_SPEECH if (folder / f"data.{own}").exists()):
        try:
            for kind, first, second, weight in _pairs(folder, part):
                words = first.replace("_", " "), second.replace("_", " ")
                (antonyms if kind == "!" else synonyms).append(Entry(words, weight))
        except InputError:
            raise
        except (ValueError, LookupError):
            raise InputError(
                f"The {part} files of {folder} are damaged. Install them again."
            ) from None
    return synonyms, antonyms


def _pairs(folder: Location, part: str) -> Iterator[tuple[str, str, str, float]]:
    ranks = {
        (fields[0], sense): rank
        for fields in _rows(folder / f"index.{part}")
        for rank, sense in enumerate(fields[-int(fields[2]) :], 1)
    }
    synsets = {fields[0]: fields for fields in _rows(folder / f"data.{part}")}

    def words(sense: str) -> list[str]:
        listed = synsets[sense][4:][: 2 * int(synsets[sense][3], 16) : 2]
        return [word.partition("(")[0].lower() for word in listed]

    for sense, fields in synsets.items():
        own = words(sense)
        for first, second in itertools.combinations(own, 2):
            yield "=", first, second, 1 / (ranks[first, sense] * ranks[second, sense])
        pointers = fields[5 + 2 * len(own) :][: 4 * int(fields[4 + 2 * len(own)])]
        for kind, target, ends in zip(pointers[::4], pointers[1::4], pointers[3::4], strict=True):
            if kind == "!" and sense < target:
                first, second = own[int(ends[:2], 16) - 1], words(target)[int(ends[2:], 16) - 1]
                yield kind, first, second, (ranks[first, sense] * ranks[second, target]) ** -0.5


def _rows(location: Location) -> list[list[str]]:
    """The licence's lines start with a space, and a gloss with a bar."""
    return [line.partition("|")[0].split() for line in read_lines(location) if line[:1].strip()]
