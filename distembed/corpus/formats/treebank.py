"""CoNLL-U: the word forms of each sentence."""

from __future__ import annotations

import re
from collections import Counter

from distembed.corpus.files.text_files import OpenText
from distembed.corpus.formats.fields import suffix_of
from distembed.corpus.formats.layout import Format, Layout, MalformedRecordError, Reading, Records
from distembed.corpus.formats.units import BLANK_LINE

_OPENING = re.compile(
    r"(?:#[^\r\n]*\s+)*+1(?:-\d+)?(?:\t[^\t\r\n]+){9}[\r\n]+[12](?:\t[^\t\r\n]+){5}\t(\d+|_)\t"
)


class Treebank(Format):
    def recognises(self, file: OpenText, start: str, reading: Reading) -> bool:
        return suffix_of(file) == ".conllu" or (
            not reading.text_field and bool(_OPENING.match(start))
        )

    def boundary(self, layout: Layout) -> bytes:
        return BLANK_LINE

    def extract(self, block: bytes, layout: Layout, tally: Counter[str]) -> Records:
        from conllu.exceptions import ParseException
        from conllu.parser import parse_token_and_metadata

        for found in re.finditer(rb"(?:[ \t]*+[^\n]++\n?)++", block):
            try:
                words = parse_token_and_metadata(found[0].decode(), ["id", "form"])
                # A range or a decimal is a contraction or an elided word.
                yield None, " ".join(own["form"] for own in words if isinstance(own["id"], int))
            except (ParseException, KeyError, ValueError):
                yield MalformedRecordError("is not a sentence of CoNLL-U", found.start())
