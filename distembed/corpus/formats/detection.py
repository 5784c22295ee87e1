"""Recognising a corpus file's format by its content and its name."""

from __future__ import annotations

import re

from distembed.config.extensions import READERS
from distembed.corpus.files.compression import NotTextError
from distembed.corpus.files.text_files import OpenText
from distembed.corpus.formats.fields import JSON_SUFFIXES, refuse_ungrouped_items
from distembed.corpus.formats.layout import Layout, ReadOptions
from distembed.errors import InputError

_XML_START = re.compile(r"(?i)<\?xml\s|<!doctype\s")
# Only a file of fewer bytes than this is taken to be empty.
_LONGEST_EMPTY_FILE = 1000


def detect_layout(file: OpenText, reading: ReadOptions) -> Layout:
    """Find a file's format, unless the user named one, and how to read the file in it."""
    start = file.preview().lstrip()
    if _is_empty_file_of_records(file, start, reading):
        # No field can be found in it, but JSON's reader gives no records without complaint.
        return Layout("json", reading, text_field="text")
    name = reading.format or _detect_format(file, start, reading)
    if reading.group_by and not READERS[name].has_fields:
        raise InputError(
            f"{file.location} is read as {name}, which has no field for --group-by. Check the "
            "field's name, leave the file out, or name its format with --input-format."
        )
    layout = READERS[name]().layout(name, file, reading)
    refuse_ungrouped_items(file, layout)
    return layout


def _is_empty_file_of_records(file: OpenText, start: str, reading: ReadOptions) -> bool:
    """Return whether a file that should have records holds only spaces or "[]"."""
    is_empty = len(file.head) < _LONGEST_EMPTY_FILE and not start.strip("[] \t\r\n")
    needs_records = reading.format or reading.id_field or reading.group_by
    return is_empty and bool(needs_records or file.suffix in JSON_SUFFIXES)


def _detect_format(file: OpenText, start: str, reading: ReadOptions) -> str:
    """Return the name of the first format that recognises a file, or else "text"."""
    name = "text"
    for candidate, format_class in READERS.items():
        if format_class().recognises(file, start, reading):
            name = candidate
            break
    if _XML_START.match(start) and not READERS[name].takes_markup:
        raise NotTextError(
            f"{file.location} is XML other than a MediaWiki dump. Extract its text, or "
            "pass --input-format text to count all markup, in every file."
        )
    return name
