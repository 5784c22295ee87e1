"""Options that name a file of words."""

from dataclasses import fields, replace
from typing import Any, TypeVar

from distembed.config import Options
from distembed.corpus.files.text_files import read_lines
from distembed.store.location import Location

Chosen = TypeVar("Chosen", bound=Options)


def with_word_lists(options: Chosen) -> Chosen:
    """Replace each such file by its words: one a line, before any tab."""
    encoding = getattr(options, "encoding", None)
    lists: dict[str, Any] = {
        field.name: {
            line.partition("\t")[0].strip() for line in read_lines(Location.of(path), encoding)
        }
        - {""}
        for field in fields(options)
        if field.metadata["kind"] == "words"
        and isinstance(path := getattr(options, field.name), str)
    }
    return replace(options, **lists)
