"""WikiExtractor's output: lines of text between <doc> tags."""

from __future__ import annotations

import html
import re
from collections import Counter

from distembed.readers import account
from distembed.readers.layout import Format, Layout, Reading
from distembed.readers.text_files import OpenText

_DOC_TAG = re.compile(rb"^(?:(<doc)(?: [^\n]*)?>|</doc>)[ \t]*(?:\n|\Z)", re.MULTILINE)
_ESCAPE = re.compile(rb"&(?:amp|lt|gt|quot|apos|nbsp|#39|#x27);")


class WikiExtractor(Format):
    def recognises(self, file: OpenText, start: str, reading: Reading) -> bool:
        return bool(re.match(r"<doc( [^\r\n]*)?>[ \t]*[\r\n]", start))

    def extract(self, block: bytes, layout: Layout, tally: Counter[str]) -> bytes:
        kept, done = [], 0
        # Trying the pattern only where a line starts with "<" is many times faster than a search.
        for start in [0, *(bracket.start() + 1 for bracket in re.finditer(b"\n<", block))]:
            if tag := _DOC_TAG.match(block, start):
                kept.append(block[done:start])
                done = tag.end()
                tally[account.DOCUMENTS] += bool(tag[1])
        text = b"".join([*kept, block[done:]])
        return _ESCAPE.sub(lambda found: html.unescape(found[0].decode()).encode(), text)
