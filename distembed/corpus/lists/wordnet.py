"""WordNet's database, read as a list of synonyms and a list of antonyms.

A synset is one sense, with the words that have it, and is known by its offset in the data file. The
manual page wndb(5) describes the files.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from distembed.corpus.files.text_files import read_lines
from distembed.corpus.lists.relations import ListEntry
from distembed.errors import InputError
from distembed.store.location import Location

# WordNet has an index file and a data file for each of these.
_PARTS_OF_SPEECH = ("noun", "verb", "adj", "adv")
_ANTONYM_POINTER = "!"


class _AntonymPointer(NamedTuple):
    """Says that a word of one synset is the opposite of a word of the `target` synset."""

    word_index: int
    target: str
    target_word_index: int


class _Synset(NamedTuple):
    words: list[str]
    antonyms: list[_AntonymPointer]


def read_wordnet(folder: Location) -> tuple[list[ListEntry], list[ListEntry]]:
    """Return synonyms and antonyms. A pair weighs less, the rarer the senses in which it holds."""
    if "dict" in folder.children():
        folder = folder / "dict"
    if "data.noun" not in folder.children():
        raise InputError(
            f"{folder} has no data.noun. Name WordNet's folder, as /usr/share/wordnet."
        )

    synonyms: list[ListEntry] = []
    antonyms: list[ListEntry] = []
    for part_of_speech in _PARTS_OF_SPEECH:
        data_file = folder / f"data.{part_of_speech}"
        if not data_file.exists():
            continue
        try:
            ranks = _read_sense_ranks(folder / f"index.{part_of_speech}")
            synsets = {fields[0]: _parse_synset(fields) for fields in _wordnet_rows(data_file)}
            synonyms.extend(_synonym_entries(synsets, ranks))
            antonyms.extend(_antonym_entries(synsets, ranks))
        except InputError:
            raise  # It is a ValueError too, but has its message already.
        except (ValueError, LookupError):
            raise InputError(
                f"The {part_of_speech} files of {folder} are damaged. Install them again."
            ) from None
    return synonyms, antonyms


def _synonym_entries(
    synsets: Mapping[str, _Synset], ranks: Mapping[tuple[str, str], int]
) -> Iterator[ListEntry]:
    """Yield each pair within a synset, weighing 1 / (r1 r2) for the ranks of that sense."""
    for offset, synset in synsets.items():
        for first, second in itertools.combinations(synset.words, 2):
            weight = 1 / (ranks[first, offset] * ranks[second, offset])
            yield _wordnet_entry(first, second, weight)


def _antonym_entries(
    synsets: Mapping[str, _Synset], ranks: Mapping[tuple[str, str], int]
) -> Iterator[ListEntry]:
    """Yield each pair of opposites, weighing 1 / sqrt(r1 r2) for the ranks of their senses."""
    for offset, synset in synsets.items():
        for pointer in synset.antonyms:
            if offset >= pointer.target:
                continue  # Each pair is listed from both of its ends.
            first = synset.words[pointer.word_index]
            second = synsets[pointer.target].words[pointer.target_word_index]
            weight = (ranks[first, offset] * ranks[second, pointer.target]) ** -0.5
            yield _wordnet_entry(first, second, weight)


def _wordnet_entry(first: str, second: str, weight: float) -> ListEntry:
    return ListEntry((first.replace("_", " "), second.replace("_", " ")), weight)


def _read_sense_ranks(index_file: Location) -> dict[tuple[str, str], int]:
    """Return, for a word and a synset, the rank of that sense of the word. The commonest is 1."""
    ranks = {}
    for fields in _wordnet_rows(index_file):
        word = fields[0]
        sense_count = int(fields[2])
        for rank, offset in enumerate(fields[-sense_count:], 1):
            ranks[word, offset] = rank
    return ranks


def _parse_synset(fields: list[str]) -> _Synset:
    """Parse a line of a data file.

    After three fields come the number of words, two fields for each word, the number of pointers,
    and four fields for each pointer.
    """
    words_end = 4 + 2 * int(fields[3], 16)
    # An adjective may have a mark of its position, as in "galore(ip)".
    words = [word.partition("(")[0].lower() for word in fields[4:words_end:2]]

    antonyms = []
    pointers_start = words_end + 1
    pointers_end = pointers_start + 4 * int(fields[words_end])
    for start in range(pointers_start, pointers_end, 4):
        symbol, target, _, word_numbers = fields[start : start + 4]
        if symbol == _ANTONYM_POINTER:
            # Two hexadecimal digits number the word at each end, from 1.
            word_index = int(word_numbers[:2], 16) - 1
            target_word_index = int(word_numbers[2:], 16) - 1
            antonyms.append(_AntonymPointer(word_index, target, target_word_index))
    return _Synset(words, antonyms)


def _wordnet_rows(location: Location) -> Iterator[list[str]]:
    """Yield each line's fields. The licence's lines start with a space, and a gloss with a bar."""
    for line in read_lines(location):
        if line[:1].strip():
            yield line.partition("|")[0].split()
