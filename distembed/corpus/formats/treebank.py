"""CoNLL-U treebanks: the word forms of each sentence.

A word is a line of ten fields, and a blank line ends a sentence.
"""

from __future__ import annotations

import re
from collections import Counter

from distembed.corpus.files.text_files import OpenText
from distembed.corpus.formats.layout import (
    Format,
    Layout,
    MalformedRecordError,
    ParsedRecords,
    ReadOptions,
    Record,
)
from distembed.corpus.formats.units import BLANK_LINE

_OPENING = re.compile(
    r"(?:#[^\r\n]*\s+)*+"  # Any comments.
    r"1(?:-\d+)?(?:\t[^\t\r\n]+){9}[\r\n]+"  # The first word.
    r"[12](?:\t[^\t\r\n]+){5}\t(\d+|_)\t"  # The next word, as far as the number of its head.
)
# A run of lines that are not blank.
_SENTENCE = re.compile(rb"(?:[ \t]*+[^\n]++\n?)++")


class Treebank(Format):
    """A CoNLL-U file. Each sentence is a record."""

    def recognises(self, file: OpenText, start: str, reading: ReadOptions) -> bool:
        if file.suffix == ".conllu":
            return True
        # With --text-field, the user means it to be read as a table.
        return not reading.text_field and bool(_OPENING.match(start))

    def boundary(self, layout: Layout) -> bytes:
        return BLANK_LINE

    def extract(self, block: bytes, layout: Layout, tally: Counter[str]) -> ParsedRecords:
        from conllu.exceptions import ParseException
        from conllu.parser import parse_token_and_metadata

        for sentence in _SENTENCE.finditer(block):
            try:
                words = parse_token_and_metadata(sentence[0].decode(), ["id", "form"])
                # An id that is a range or a decimal is a contraction's or an elided word's.
                forms = [word["form"] for word in words if isinstance(word["id"], int)]
            except (ParseException, KeyError, ValueError):
                yield MalformedRecordError("is not a sentence of CoNLL-U", sentence.start())
            else:
                yield Record(None, " ".join(forms))
