"""Wikis: the XML dumps of MediaWiki, and the text that WikiExtractor makes of them."""

from __future__ import annotations

import html
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise
from xml.etree import ElementTree

from distembed.corpus.files.text_files import OpenText
from distembed.corpus.formats.layout import (
    Format,
    Layout,
    MalformedRecordError,
    ParsedRecords,
    ReadOptions,
    Record,
)
from distembed.corpus.formats.wikitext import normal_name, prose
from distembed.corpus.reading import statistics

# Any XML prologue, and then a whole dump or pages that were cut out of one.
_DUMP_OPENING = re.compile(
    r"(?:<!--(?s:.*?)-->\s*|<[?!][^>]*>\s*|]>\s*)*+<(?P<root>mediawiki|page)[\s>]"
)
# A namespace's number and name, as in <namespace key="14">Category</namespace>.
_NAMESPACE = re.compile(r"""<namespace\s[^<>]*?\bkey=["'](-?\d{1,9})["'][^<>]*(?<!/)>([^<>]+)<""")
_ARTICLE_NAMESPACE = "0"
_PAGE_START = re.compile(rb"<page[\s>]")
_PAGE_END = b"</page>"
_REDIRECT = re.compile(r"(?i)\s*#redirect\s*:?\s*\[\[")

# WikiExtractor puts each article between the lines <doc ...> and </doc>, and escapes its text.
_DOC_OPENING = re.compile(r"<doc( [^\r\n]*)?>[ \t]*[\r\n]")
_DOC_TAG_LINE = re.compile(rb"(?m)^(?:(?P<opening><doc)(?: [^\n]*)?>|</doc>)[ \t]*(?:\n|\Z)")
_ESCAPE = re.compile(rb"&(?:amp|lt|gt|quot|apos|nbsp|#39|#x27);")


class MediaWiki(Format):
    """An XML dump. Each article is a record, with its title and its prose."""

    takes_markup = True

    def recognises(self, file: OpenText, start: str, reading: ReadOptions) -> bool:
        return bool(_DUMP_OPENING.match(start))

    def layout(self, name: str, file: OpenText, reading: ReadOptions) -> Layout:
        start = file.preview().lstrip()
        opening = _DUMP_OPENING.match(start)
        is_whole_dump = opening is not None and opening["root"] == "mediawiki"
        namespaces = {
            normal_name(html.unescape(title)): int(number)
            for number, title in _NAMESPACE.findall(start)
        }
        layout = super().layout(name, file, reading)
        closing = "</mediawiki>" if is_whole_dump else ""
        return replace(layout, closing=closing, namespaces=namespaces)

    def boundary(self, layout: Layout) -> bytes:
        return _PAGE_END

    def extract(self, block: bytes, layout: Layout, tally: Counter[str]) -> ParsedRecords:
        namespaces = layout.namespaces or {}
        for offset, xml in _pages(block):
            try:
                # A page is parsed without the prologue, so no entity that it declares is expanded.
                page = ElementTree.fromstring(xml)
            except ElementTree.ParseError as error:
                yield MalformedRecordError(f"is not a whole XML page ({error})", offset)
                continue
            markup = _article_markup(page, namespaces)
            if markup is None:
                tally[statistics.NOT_ARTICLES] += 1
            else:
                title = page.findtext("title", "")
                yield Record(None, f"{title}\n{prose(markup, namespaces)}")


class WikiExtractor(Format):
    """WikiExtractor's output, which is plain text once its tags and escapes are gone."""

    def recognises(self, file: OpenText, start: str, reading: ReadOptions) -> bool:
        return bool(_DOC_OPENING.match(start))

    def extract(self, block: bytes, layout: Layout, tally: Counter[str]) -> bytes:
        kept = []
        position = 0
        for tag in _doc_tag_lines(block):
            kept.append(block[position : tag.start()])
            position = tag.end()
            if tag["opening"]:
                tally[statistics.DOCUMENTS] += 1
        kept.append(block[position:])
        return _ESCAPE.sub(_unescape, b"".join(kept))


def _pages(block: bytes) -> Iterator[tuple[int, bytes]]:
    """Yield the offset and the XML of each page. One that lacks its end runs up to the next."""
    starts = [match.start() for match in _PAGE_START.finditer(block)]
    for start, next_start in pairwise([*starts, len(block)]):
        end_tag = block.find(_PAGE_END, start, next_start)
        stop = next_start if end_tag < 0 else end_tag + len(_PAGE_END)
        yield start, block[start:stop]


def _article_markup(page: ElementTree.Element, namespaces: Mapping[str, int]) -> str | None:
    """Return the wikitext of a page's last revision, or None if the page is no article."""
    revisions = page.findall("revision[text]")
    if not revisions or page.find("redirect") is not None:
        return None
    if _namespace_of(page, namespaces) != _ARTICLE_NAMESPACE:
        return None
    latest = revisions[-1]
    # Wikidata's articles, for one, are JSON.
    if latest.findtext("model", "wikitext").strip() not in ("wikitext", "text"):
        return None
    markup = latest.findtext("text", "")
    # Older dumps have no <redirect>, so the text must tell.
    return None if _REDIRECT.match(markup) else markup


def _namespace_of(page: ElementTree.Element, namespaces: Mapping[str, int]) -> str:
    """Return the number of a page's namespace. Older dumps have no <ns>, so the title must tell."""
    number = page.findtext("ns")
    if number is not None:
        return number.strip()
    prefix, colon, _ = page.findtext("title", "").partition(":")
    if not colon:
        return _ARTICLE_NAMESPACE
    return str(namespaces.get(normal_name(prefix), _ARTICLE_NAMESPACE))


def _doc_tag_lines(block: bytes) -> Iterator[re.Match[bytes]]:
    # Trying the pattern only where a line starts with "<" is many times faster than a search.
    line_starts = [match.start() + 1 for match in re.finditer(b"\n<", block)]
    for start in [0, *line_starts]:
        tag = _DOC_TAG_LINE.match(block, start)
        if tag:
            yield tag


def _unescape(escape: re.Match[bytes]) -> bytes:
    return html.unescape(escape[0].decode()).encode()
