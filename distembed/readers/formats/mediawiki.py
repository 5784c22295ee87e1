"""MediaWiki's XML dumps: the title and the prose of each article."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import replace
from itertools import pairwise
from xml.etree import ElementTree

from distembed.readers import account
from distembed.readers.layout import Format, Layout, MalformedRecordError, Reading, Records
from distembed.readers.text_files import OpenText
from distembed.readers.wikitext import prose

_OPENING = re.compile(r"(<!--(?s:.*?)-->\s*|<[?!][^>]*>\s*|]>\s*)*+<(mediawiki|page)[\s>]")


class MediaWiki(Format):
    takes_markup = True

    def recognises(self, file: OpenText, start: str, reading: Reading) -> bool:
        return bool(_OPENING.match(start))

    def layout(self, name: str, file: OpenText, reading: Reading) -> Layout:
        opening = _OPENING.match(file.preview().lstrip())
        closing = "</mediawiki>" if opening and opening[2] == "mediawiki" else ""
        return replace(super().layout(name, file, reading), closing=closing)

    def boundary(self, layout: Layout) -> bytes:
        return b"</page>"

    def extract(self, block: bytes, layout: Layout, tally: Counter[str]) -> Records:
        starts = [found.start() for found in re.finditer(rb"<page[\s>]", block)]
        for start, limit in pairwise([*starts, len(block)]):
            end = block.find(b"</page>", start, limit)
            try:
                # A page is parsed without the prologue, so no entity that it declares is expanded.
                page = ElementTree.fromstring(
                    block[start : limit if end < 0 else end + len("</page>")]
                )
            except ElementTree.ParseError as error:
                yield MalformedRecordError(f"is not a whole XML page ({error})", start)
                continue
            revisions, space = page.findall("revision/text"), page.findtext("ns", "0").strip()
            if space != "0" or page.find("redirect") is not None or not revisions:
                tally[account.NOT_ARTICLES] += 1
            else:
                yield None, f"{page.findtext('title', '')}\n{prose(revisions[-1].text or '')}"
