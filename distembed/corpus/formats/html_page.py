"""An HTML page: what a reader sees of it, a paragraph to a line.

lxml parses the page, and `_LineCollector` gathers its lines, each with the context that it stood
in. Lines in menus and in <noscript> are then left out, unless they hold the page's real text.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

from distembed.corpus.files.text_files import OpenText
from distembed.corpus.formats.layout import DocumentFormat, ReadOptions
from distembed.corpus.reading import statistics

_OPENING = re.compile(
    r"(?is)(?:<\?xml[^>]*>\s*|<!--.*?-->\s*)*+<(!doctype\s+html|html|head|body)[\s>]"
)
# Tags that may stand within a word. Any tag that is not listed in this module ends a line.
_INLINE_TAGS = re.compile(
    "a|abbr|acronym|b|bdi|bdo|big|blink|cite|code|data|del|dfn|em|font|i|ins|kbd|mark|nobr|q|rb|"
    "ruby|s|samp|small|span|strike|strong|sub|sup|time|tt|u|var|wbr"
)
# Tags that part words, but not lines.
_SPACED_TAGS = frozenset(["td", "th", "img"])
# Tags whose content is not shown as text.
_INVISIBLE_TAGS = re.compile(
    "script|style|template|iframe|noembed|noframes|datalist|rt|rp|annotation|annotation-xml"
)
# Tags that hold prose, and tags that hold menus or labels.
_PROSE_TAGS = frozenset(["p", "pre", "blockquote", "article", "main"])
_MENU_TAGS = frozenset(["nav", "select", "svg"])
# Matched against a whole class name, since "has-navbar" and "navbar-offset" wrap a page's content.
_MENU_CLASS = re.compile(
    r"((site|main|primary|top|post)[-_])?nav(header|footer|bar|igation)|navbar-nav"
)
# A line of so many characters is too long for a label: within a prose tag, and elsewhere.
_SHORTEST_PARAGRAPH = 20
_SHORTEST_BARE_PARAGRAPH = 80
# The most characters that a request to turn on JavaScript is taken to have.
_LONGEST_SCRIPT_NOTICE = 200


class HtmlPage(DocumentFormat):
    """A file that is one page."""

    takes_markup = True

    def recognises(self, file: OpenText, start: str, reading: ReadOptions) -> bool:
        if file.suffix in (".html", ".htm", ".xhtml") and "<" in start:
            return True
        return starts_as_html(start)

    def text_of(self, document: str, tally: Counter[str]) -> str:
        return visible_text(document, tally)


def starts_as_html(start: str) -> bool:
    return bool(_OPENING.match(start))


def visible_text(page: str, tally: Counter[str]) -> str:
    """Return a page's lines without its menus, and count the lines that are left out."""
    lines = _parse_lines(page)
    kept = _without_noscript(lines)
    kept = _without_menus(kept)
    tally[statistics.NAVIGATION] += len(lines) - len(kept)
    return "\n".join(line.text for line in kept)


@dataclass(frozen=True, slots=True)
class _Context:
    """What the open elements say of the text within them.

    `menu` numbers the page's menus from 1, and is 0 outside them. `in_link` and `in_prose` only
    serve to judge menus, so they are not kept up elsewhere.
    """

    menu: int = 0
    invisible: bool = False
    in_link: bool = False
    in_prose: bool = False
    in_pre: bool = False
    in_title: bool = False
    in_noscript: bool = False


@dataclass(frozen=True, slots=True)
class _Line:
    text: str
    context: _Context
    is_mostly_links: bool

    @property
    def is_prose(self) -> bool:
        shortest = _SHORTEST_PARAGRAPH if self.context.in_prose else _SHORTEST_BARE_PARAGRAPH
        return not self.is_mostly_links and len(self.text) >= shortest


def _parse_lines(page: str) -> list[_Line]:
    from lxml import etree

    content = page.replace("\0", " ").encode(errors="replace")
    if not content:
        return []
    collector = _LineCollector()
    parser = etree.HTMLParser(target=collector, encoding="utf-8", huge_tree=True, no_network=True)
    parser.feed(content)
    parser.close()
    return collector.lines


def _without_noscript(lines: list[_Line]) -> list[_Line]:
    """Leave out <noscript>, which usually asks for JavaScript, unless it has most of the text.

    Some forums put their whole text there.
    """
    others = [line for line in lines if not line.context.in_noscript]
    other_size = sum(len(line.text) for line in others)
    noscript_size = sum(len(line.text) for line in lines if line.context.in_noscript)
    if noscript_size > max(other_size, _LONGEST_SCRIPT_NOTICE):
        return lines
    return others


def _without_menus(lines: list[_Line]) -> list[_Line]:
    """Leave out the lines of menus.

    Markup alone is not enough to go by: a menu whose end tag is missing holds the article too.
    So a menu that holds prose, or all of the page, loses only its links.
    """
    body = [line for line in lines if not line.context.in_title]
    if all(line.context.menu for line in body):
        menus_with_content = {line.context.menu for line in body}
    else:
        menus_with_content = {line.context.menu for line in body if line.is_prose}

    kept = []
    for line in lines:
        menu = line.context.menu
        if not menu or (menu in menus_with_content and not line.is_mostly_links):
            kept.append(line)
    return kept


def _is_menu(tag: str, attributes: Mapping[str, str]) -> bool:
    if tag in _MENU_TAGS:
        return True
    if tag not in ("div", "ul") or not attributes:
        return False
    names = attributes.get("class", "").split() + attributes.get("role", "").split()
    return any(_MENU_CLASS.fullmatch(name) for name in names)


class _LineCollector:
    """A target for lxml's parser, which calls `start`, `end`, `data` and `close` as it reads.

    No tree is built.
    """

    def __init__(self) -> None:
        self.lines: list[_Line] = []
        self._contexts = [_Context()]  # One for the page, and one for each open element.
        self._menus_seen = 0
        self._follows_link = False
        # The line that is being gathered, and how many of its characters are in links.
        self._fragments: list[str] = []
        self._linked_size = 0

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        self._separate(tag)
        if tag == "a" and self._follows_link:
            self._fragments.append(" ")  # A style sheet sets such links apart.
        self._contexts.append(self._context_within(tag, attributes))

    def end(self, tag: str) -> None:
        self._separate(tag)
        self._follows_link = tag == "a"
        if len(self._contexts) > 1:
            self._contexts.pop()

    def data(self, text: str) -> None:
        context = self._contexts[-1]
        if context.invisible:
            return
        self._follows_link = False
        # Only within <pre> does a line end in the source end a line on the page.
        fragments = text.split("\n") if context.in_pre else [text]
        for index, fragment in enumerate(fragments):
            if index > 0:
                self._end_line()
            self._fragments.append(fragment)
            if context.in_link:
                self._linked_size += len(fragment.strip())

    def close(self) -> None:
        self._end_line()

    def _context_within(self, tag: str, attributes: Mapping[str, str]) -> _Context:
        context = self._contexts[-1]
        # A template with a shadow root is shown where it stands.
        if _INVISIBLE_TAGS.fullmatch(tag) and "shadowrootmode" not in attributes:
            return replace(context, invisible=True)
        if _is_menu(tag, attributes):
            self._menus_seen += 1
            return replace(context, menu=self._menus_seen, in_prose=False)
        if tag == "main" or (attributes and attributes.get("role") == "main"):
            return replace(context, menu=0)
        if tag == "a" and context.menu:
            return replace(context, in_link=True)
        if tag == "pre":
            return replace(context, in_pre=True, in_prose=True)
        if tag in _PROSE_TAGS and context.menu:
            return replace(context, in_prose=True)
        if tag == "title":
            return replace(context, in_title=True)
        if tag == "noscript":
            return replace(context, in_noscript=True)
        return context

    def _separate(self, tag: str) -> None:
        """Put between two texts what the start or the end of an element puts there."""
        if self._contexts[-1].invisible or not self._fragments:
            return
        if tag in _SPACED_TAGS:
            self._fragments.append(" ")
        elif not _INLINE_TAGS.fullmatch(tag) and not _INVISIBLE_TAGS.fullmatch(tag):
            self._end_line()

    def _end_line(self) -> None:
        words = "".join(self._fragments).split()
        if words:
            text = " ".join(words)
            is_mostly_links = self._linked_size > len(text) / 2
            self.lines.append(_Line(text, self._contexts[-1], is_mostly_links))
        self._fragments.clear()
        self._linked_size = 0
