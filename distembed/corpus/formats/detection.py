"""Recognising a corpus file's format by its content and its name."""

from __future__ import annotations

import re

from distembed.config.extensions import READERS
from distembed.corpus.files.text_files import OpenText
from distembed.corpus.formats.fields import JSON_SUFFIXES, suffix_of
from distembed.corpus.formats.layout import Layout, Reading
from distembed.errors import InputError

_MARKUP = re.compile(r"(?i)<\?xml\s|<!doctype\s")


def detect_layout(file: OpenText, reading: Reading) -> Layout:
    start = file.preview().lstrip()
    if (
        len(file.head) < 1000
        and not start.strip("[] \t\r\n")
        and (reading.format or reading.id_field or suffix_of(file) in JSON_SUFFIXES)
    ):
        return Layout("json", reading, "text")  # No records, whatever their format would be.
    name = reading.format or _format_of(file, start, reading)
    return READERS[name]().layout(name, file, reading)


def _format_of(file: OpenText, start: str, reading: Reading) -> str:
    name = next((n for n in READERS if READERS[n]().recognises(file, start, reading)), "text")
    if _MARKUP.match(start) and not READERS[name].takes_markup:
        raise InputError(
            f"{file.location} is XML other than a MediaWiki dump. Extract its text, or "
            "pass --input-format text to count the markup too."
        )
    return name
