"""The prose of a MediaWiki page, without its templates, tables, references and links' targets.

Full parsers build a tree of markup that is only thrown away here, at a fraction of this speed.
"""

import html
import re
from collections.abc import Callable

_HIDDEN_TAGS = "ref|math|chem|gallery|timeline|source|syntaxhighlight|score|imagemap|table|pre"
_HIDDEN_START = re.compile(rf"<!--|<({_HIDDEN_TAGS})\b[^<>]*(?<!/)>", re.IGNORECASE)
_TEMPLATES = re.compile(r"(\{\{)|\}\}")
_TABLES = re.compile(r"^[ :]*(\{\|)|^ *\|\}", re.MULTILINE)
_LINKS = re.compile(r"(\[\[)|\]\]")
_NAMESPACE = re.compile(r"[^\s|:]+:\S|(?i:file|image|category) *:")
_EXTERNAL_LINK = re.compile(r"\[(?:https?:|ftp:)?//[^\s\[\]]*+ ?([^\[\]\n]*+)\]|https?://\S+")
_BREAKS = re.compile(r"<(?:br|p|li|div)\b[^<>]*>", re.IGNORECASE)
_DECORATION = re.compile(r"</?[a-zA-Z][^<>]*>|'{2,}|__[A-Z]+__")
_DEEPEST = 40


def prose(markup: str) -> str:
    """Return the text that a reader of the page would see in its paragraphs and lists."""
    text = _without_hidden(markup)
    text = _replace_nested(text, _TEMPLATES, lambda _: "")
    text = _replace_nested(text, _TABLES, lambda _: "")
    text = _replace_nested(text, _LINKS, _link_label)
    text = _EXTERNAL_LINK.sub(lambda link: link[1] or "", text)
    return html.unescape(_DECORATION.sub("", _BREAKS.sub(" ", text)))


def _link_label(link: str) -> str:
    """Files, categories and other languages show no text in the paragraph."""
    return "" if _NAMESPACE.match(link) else link.rpartition("|")[2]


def _without_hidden(text: str) -> str:
    kept, done, unclosed = [], 0, set()
    for start in _HIDDEN_START.finditer(text):
        closing = f"</{start[1].lower()}\\s*>" if start[1] else "-->"
        if start.start() < done or closing in unclosed:
            continue
        if end := re.compile(closing, re.IGNORECASE).search(text, start.end()):
            kept.append(text[done : start.start()])
            done = end.end()
        else:
            unclosed.add(closing)
    return "".join([*kept, text[done:]])


def _replace_nested(text: str, brackets: re.Pattern[str], replace: Callable[[str], str]) -> str:
    """Replace bracketed spans from the inside out. What an unclosed bracket holds is kept."""
    levels: list[list[str]] = [[]]
    done = 0
    for bracket in brackets.finditer(text):
        levels[-1].append(text[done : bracket.start()])
        done = bracket.end()
        if bracket[1]:
            if len(levels) < _DEEPEST:
                levels.append([])
        elif len(levels) > 1:
            inside = "".join(levels.pop())
            levels[-1].append(replace(inside))
    return "".join([*(piece for level in levels for piece in level), text[done:]])
