"""An HTML page: what a reader sees of it, a paragraph to a line."""

from __future__ import annotations

import re
from collections.abc import Mapping

from distembed.readers.fields import suffix_of
from distembed.readers.layout import DocumentFormat, Reading
from distembed.readers.text_files import OpenText

_OPENING = re.compile(
    r"(?is)(?:<\?xml[^>]*>\s*|<!--.*?-->\s*)*+<(!doctype\s+html|html|head|body)[\s>]"
)
_INLINE = "a abbr b bdi bdo big cite code data del dfn em font i ins kbd mark q s samp small span"
_WITHIN_LINE = frozenset(f"{_INLINE} acronym strike strong sub sup time tt u var wbr".split())
_UNSEEN = frozenset(["script", "style", "template", "noscript", "svg", "nav", "select", "rt"])
_NAVIGATION = re.compile(r"\bnav(header|footer|bar|igation)\b")


class HtmlPage(DocumentFormat):
    takes_markup = True

    def recognises(self, file: OpenText, start: str, reading: Reading) -> bool:
        named = suffix_of(file) in (".html", ".htm", ".xhtml") and "<" in start
        return named or bool(_OPENING.match(start))

    def text_of(self, document: str) -> str:
        return visible_text(document)


def visible_text(page: str) -> str:
    from lxml import etree

    parser = etree.HTMLParser(
        target=(reader := _Reader()), encoding="utf-8", huge_tree=True, no_network=True
    )
    parser.feed(page.replace("\0", " ").encode(errors="replace") or b" ")
    parser.close()
    lines = (" ".join(line.split()) for line in "".join(reader.parts).split("\n"))
    return "\n".join(filter(None, lines))


class _Reader:
    """Takes the parser's events, so that no tree is built."""

    def __init__(self) -> None:
        self.parts: list[str] = []
        self._unseen = self._verbatim = 0

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        roles = (
            f"{attributes.get('class', '')} {attributes.get('role', '')}"
            if tag in ("div", "ul")
            else ""
        )
        if self._unseen or tag in _UNSEEN or _NAVIGATION.search(roles):
            self._unseen += 1
        self._mark(tag, 1)

    def end(self, tag: str) -> None:
        self._unseen -= bool(self._unseen)
        self._mark(tag, -1)

    def data(self, text: str) -> None:
        if not self._unseen:
            self.parts.append(text if self._verbatim else text.replace("\n", " "))

    def close(self) -> None:
        pass

    def _mark(self, tag: str, step: int) -> None:
        self._verbatim += step * (tag == "pre")
        if tag not in _WITHIN_LINE:
            self.parts.append(" " if tag in ("td", "th", "img") else "\n")
