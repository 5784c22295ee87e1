"""MediaWiki's XML dumps: the title and the prose of each article."""

from __future__ import annotations

import html
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from xml.etree import ElementTree

from distembed.corpus.files.text_files import OpenText
from distembed.corpus.formats.layout import Format, Layout, MalformedRecordError, Reading, Records
from distembed.corpus.formats.wikitext import normal_name, prose
from distembed.corpus.reading import statistics

_OPENING = re.compile(r"(<!--(?s:.*?)-->\s*|<[?!][^>]*>\s*|]>\s*)*+<(mediawiki|page)[\s>]")
_NAMESPACE = re.compile(r"""<namespace\s[^<>]*?\bkey=["'](-?\d{1,9})["'][^<>]*(?<!/)>([^<>]+)<""")
_REDIRECT = re.compile(r"(?i)\s*#redirect\s*:?\s*\[\[")


class MediaWiki(Format):
    takes_markup = True

    def recognises(self, file: OpenText, start: str, reading: Reading) -> bool:
        return bool(_OPENING.match(start))

    def layout(self, name: str, file: OpenText, reading: Reading) -> Layout:
        opening = _OPENING.match(file.preview().lstrip())
        closing = "</mediawiki>" if opening and opening[2] == "mediawiki" else ""
        listed = _NAMESPACE.findall(file.preview())
        namespaces = {normal_name(html.unescape(title)): int(key) for key, title in listed}
        return replace(super().layout(name, file, reading), closing=closing, namespaces=namespaces)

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
            markup = _article_markup(page, layout.namespaces or {})
            if markup is None:
                tally[statistics.NOT_ARTICLES] += 1
            else:
                yield None, f"{page.findtext('title', '')}\n{prose(markup, layout.namespaces)}"


def _article_markup(page: ElementTree.Element, namespaces: Mapping[str, int]) -> str | None:
    """Return the wikitext of a page's last revision, or None if the page is no article."""
    revisions = page.findall("revision[text]")
    if not revisions or page.find("redirect") is not None:
        return None
    # Older dumps have no <ns> or <redirect>, so the title and the text must tell.
    prefix, colon, _ = page.findtext("title", "").partition(":")
    by_title = namespaces.get(normal_name(prefix), 0) if colon else 0
    if page.findtext("ns", str(by_title)).strip() != "0":
        return None
    # Wikidata's articles, for one, are JSON.
    if revisions[-1].findtext("model", "wikitext").strip() not in ("wikitext", "text"):
        return None
    markup = revisions[-1].findtext("text", "")
    return None if _REDIRECT.match(markup) else markup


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
                tally[statistics.DOCUMENTS] += bool(tag[1])
        text = b"".join([*kept, block[done:]])
        return _ESCAPE.sub(lambda found: html.unescape(found[0].decode()).encode(), text)
