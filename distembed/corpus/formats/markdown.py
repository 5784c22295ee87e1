"""Markdown: what a reader sees of it, a paragraph to a line."""

from __future__ import annotations

import re
from collections import Counter
from functools import cache
from typing import TYPE_CHECKING

from distembed.corpus.files.text_files import OpenText
from distembed.corpus.formats.html_page import visible_text
from distembed.corpus.formats.layout import DocumentFormat, ReadOptions

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_SUFFIXES = (".md", ".markdown", ".mdown", ".mkd", ".mdx", ".qmd", ".rmd")
# Settings in YAML or TOML. Its first key tells it from a page that starts with a horizontal rule.
_FRONT_MATTER = re.compile(
    r"""
    \s* (?P<fence> --- | \+\+\+ ) [ \t]* \n
    (?= (?:[ \t]* (?:\#.*)? \n)*+ [ \t]* (?: ["']?[\w.-]+["']? [ \t]* [:=] | \[[\w.-]+\]\n ) )
    (?: .*\n )*?
    (?: (?P=fence) | \.\.\. ) [ \t]* (?:\n|\Z)
    """,
    re.VERBOSE,
)
_LINE_BREAK_TAG = re.compile(r"(?i)<br\b")


class Markdown(DocumentFormat):
    """A file of CommonMark with GitHub's tables, which markdown-it parses."""

    takes_markup = True

    def recognises(self, file: OpenText, start: str, reading: ReadOptions) -> bool:
        return file.suffix in _SUFFIXES

    def text_of(self, document: str, tally: Counter[str]) -> str:
        return markdown_text(document, tally)


def markdown_text(document: str, tally: Counter[str]) -> str:
    """Return the prose and the code, without front matter, link targets and images."""
    document = document.replace("\r\n", "\n").replace("\r", "\n")
    front_matter = _FRONT_MATTER.match(document)
    if front_matter:
        document = document[front_matter.end() :]

    lines = []
    cells: list[str] | None = None  # Those of a table's row, while one is open.
    for token in _parser().parse(document):
        if token.type == "tr_open":
            cells = []
        elif token.type == "tr_close":
            lines.append(" ".join(cells or ()))
            cells = None
        elif token.type == "inline" and cells is not None:
            cells.append(_inline_text(token))
        elif token.type == "inline":
            lines.append(_inline_text(token))
        elif token.type in ("fence", "code_block"):
            lines.extend(token.content.split("\n"))
        elif token.type == "html_block":
            lines.append(visible_text(token.content, tally))
    return "\n".join(line for line in lines if line.strip())


def _inline_text(inline: Token) -> str:
    fragments = []
    for token in inline.children or ():
        if token.type in ("text", "code_inline"):
            fragments.append(token.content)
        elif _parts_words(token):
            fragments.append(" ")
    return "".join(fragments).strip()


def _parts_words(token: Token) -> bool:
    if token.type == "html_inline":
        return bool(_LINE_BREAK_TAG.match(token.content))
    return token.type in ("softbreak", "hardbreak", "image")


@cache
def _parser() -> MarkdownIt:
    from markdown_it import MarkdownIt

    class Parser(MarkdownIt):
        def validateLink(self, url: str) -> bool:
            """Take every target for one. Nothing is rendered, and a refused one would be text."""
            return True

    return Parser("js-default", {"html": True})
