"""Options that name a file of words, such as a list of stop words."""

from dataclasses import fields, replace
from typing import Any, TypeVar

from distembed.config import Options
from distembed.corpus.files.text_files import read_lines
from distembed.store.location import Location

OptionsT = TypeVar("OptionsT", bound=Options)


def with_word_lists(options: OptionsT) -> OptionsT:
    """Return the options, with the set of its words in place of each such file's path."""
    encoding = getattr(options, "encoding", None)
    word_lists: dict[str, Any] = {}
    for field in fields(options):
        value = getattr(options, field.name)
        if field.metadata["kind"] == "words" and isinstance(value, str):
            word_lists[field.name] = _read_words(Location.of(value), encoding)
    return replace(options, **word_lists)


def _read_words(location: Location, encoding: str | None) -> set[str]:
    """Read one word from each line. What follows a tab, such as a count, is ignored."""
    words = {line.partition("\t")[0].strip() for line in read_lines(location, encoding)}
    words.discard("")
    return words
