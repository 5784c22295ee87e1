"""The prose of a MediaWiki page, without its templates, tables, references and links' targets.

Full parsers build a tree of markup that is only thrown away here, at a fraction of this speed.
"""

import html
import re
import unicodedata
from collections.abc import Callable, Mapping
from functools import partial

_HIDDEN_TAGS = (
    "ref|references|math|chem|ce|gallery|timeline|source|syntaxhighlight|score|imagemap|table|pre|"
    "graph|mapframe|maplink|hiero|inputbox|categorytree|indicator|templatedata|includeonly"
)
_BLOCK_TAGS = "br|hr|p|div|center|blockquote|poem|ul|ol|li|dl|dt|dd|h[1-6]|caption|tr|td|th"
_INLINE_TAGS = (
    "a|abbr|b|bdi|bdo|big|cite|code|data|del|dfn|em|font|i|ins|kbd|mark|q|rb|rp|rt|ruby|s|samp|"
    "small|span|strike|strong|sub|sup|time|tt|u|var|wbr|nowiki|noinclude|onlyinclude|section|"
    "templatestyles|translate|tvar|languages|pages"
)
_HIDDEN_START = re.compile(rf"(?i)<!--|<({_HIDDEN_TAGS}|nowiki)(?=[\s>])(?![^<>]*/\s*>)[^<>]*>")
_BREAKS = re.compile(rf"(?i)</?(?:{_BLOCK_TAGS})(?=[\s/>])[^<>]*>")
# A wiki shows any other text between angle brackets, as in "if x<y and y>z".
_DECORATION = re.compile(
    rf"(?i:</?(?:{_INLINE_TAGS}|{_HIDDEN_TAGS})(?=[\s/>])[^<>]*>)|'{{2,}}|__[A-Z][A-Z_]{{0,40}}__"
)
_MARKUP_CHARACTER = re.compile(r"[\[\]{}<>|'_:=!]")
_TEMPLATES = re.compile(r"(\{\{)|\}\}")
_TABLES = re.compile(r"(?m)^[ :]*(\{\|).*|^ *\|\}")
# Rows are left over where a template opens or closes their table.
_TABLE_ROW = re.compile(r"(?m)^(?:\||! |!\w+=).*")
_LINKS = re.compile(r"(\[\[)|\]\]")
_EXTERNAL_LINK = re.compile(
    r"\[(?:(?:https?:|ftp:|irc:)?//|mailto:)[^\s\[\]]*+ ?([^\[\]\n]*+)\]|https?://[^\s<>]+"
)
# Chinese wikis give a phrase in several spellings, as in "-{zh-hans:...;zh-hant:...}-".
_SPELLINGS = re.compile(r"-\{(?:([A-Z])\|)?(?:\s*zh(?:-\w+)?\s*:([^;{}]*+)[^{}]*+|([^{}]*+))\}-")
_DEEPEST = 40

# Stands for what was removed, until it is known whether that parted two words. XML has no NUL.
_GAP = "\0"
_GAP_WITHIN_WORD = re.compile(r"\0(?<=[\w\]']\0)\0*+(?=[\w\[])")

_FILE_NAMESPACE = 6
_CATEGORY_NAMESPACE = 14
# The English names hold on every wiki. Dumps omit aliases, which these wikis use for categories.
_UNLISTED_NAMESPACES = ("file", "image", "category", "分类", "分類", "カテゴリ")
_MEDIA_FILE = re.compile(r"(?i)[^:]+\.(jpe?g|png|gif|svg|tiff?|webp|og[agv]|webm|mid|pdf|djvu)")
_OTHER_PROJECTS = re.compile(
    "[bcdmnqsvw]|mw|wp|wmf|voy|doi|hdl|rfc|oeis|arxiv|meta|commons|species|wikt|wiktionary|media|"
    "wiki(pedia|source|quote|books|news|versity|voyage|species|data)"
)
_LANGUAGE_CODE = re.compile(r"[a-z]{2,3}(-[a-z]+)*|simple")

# The English Wikipedia's templates that only dress words of a sentence, and where those words are
# among the unnamed arguments.
_TEXT_TEMPLATES = {
    re.compile(
        "nowrap|nobr|small|smaller|big|em|strong|sc|smallcaps|abbr|sic|ill|interlanguage link|"
        "nihongo|quote|blockquote|cquote|quotation|lang-[a-z-]+"
    ): slice(0, 1),
    re.compile("lang|langx|transl|transliteration"): slice(-1, None),
    re.compile("convert|cvt"): slice(0, 2),
}
_ARGUMENT = re.compile(r"\|((?:\[\[[^\[\]]*+\]\]|[^|])*+)")
_ARGUMENT_NAME = re.compile(r"\s*+([\w -]++)=")


def prose(markup: str, namespaces: Mapping[str, int] | None = None) -> str:
    """Return the text that a reader of the page would see in its paragraphs and lists.

    `namespaces` has the number of each namespace that the wiki lists, by its `normal_name`.
    """
    text = _without_hidden(markup)
    text = _replace_nested(text, _TEMPLATES, _template_text)
    text = _replace_nested(text, _TABLES, lambda _: "")
    text = _TABLE_ROW.sub("", text)
    text = _replace_nested(text, _LINKS, partial(_link_text, namespaces or {}))
    text = _EXTERNAL_LINK.sub(lambda link: link[1] or "", text)
    text = _SPELLINGS.sub(_first_spelling, text)
    return html.unescape(_DECORATION.sub("", _BREAKS.sub(" ", text)))


def normal_name(name: str) -> str:
    """Spell the name of a namespace or a template so that all of its forms are equal."""
    spaced = " ".join(name.replace("_", " ").split())
    return unicodedata.normalize("NFC", spaced).lower()


def _link_text(namespaces: Mapping[str, int], link: str) -> str:
    target, _, label = link.partition("|")
    target = target.strip()
    if _is_shown_elsewhere(target, namespaces):
        return _GAP
    if label:
        return label
    target = target.removeprefix(":")
    prefix, colon, title = target.partition(":")
    return title if colon and _OTHER_PROJECTS.fullmatch(prefix) else target


def _is_shown_elsewhere(target: str, namespaces: Mapping[str, int]) -> bool:
    """Files, categories and other languages show no text in the paragraph.

    Any other link does, be its colon that of a project ("wikt:river") or of a title ("3:10").
    """
    prefix, colon, title = target.partition(":")
    if not prefix or not colon:
        return False
    name = normal_name(prefix)
    if name in namespaces:
        return namespaces[name] in (_FILE_NAMESPACE, _CATEGORY_NAMESPACE)
    if _OTHER_PROJECTS.fullmatch(name):
        return False
    if name in _UNLISTED_NAMESPACES or _LANGUAGE_CODE.fullmatch(prefix):
        return True
    # An alias of the file namespace, such as the German "Bild", is known by what follows it.
    if _MEDIA_FILE.fullmatch(title):
        return True
    # Pages that were cut out of a dump come without its list. A title's colon has a space after it.
    return not namespaces and prefix.isalpha() and not title.startswith(" ")


def _template_text(template: str) -> str:
    name = normal_name(template.partition("|")[0])
    shown = next((span for names, span in _TEXT_TEMPLATES.items() if names.fullmatch(name)), None)
    if shown is None:
        return _GAP
    arguments = []
    for argument in _ARGUMENT.findall(template):
        named = _ARGUMENT_NAME.match(argument)
        if not named:
            arguments.append(argument)
        elif named[1].strip() in ("1", "2", "text", "quote"):
            arguments.append(argument[named.end() :])
    return " ".join(arguments[shown]) or _GAP


def _first_spelling(phrase: re.Match[str]) -> str:
    flag, first, literal = phrase.groups()
    return "" if flag in ("H", "T") else first or literal or ""  # Those two only set up a rule.


def _without_hidden(text: str) -> str:
    """Remove comments and the tags that hold no prose, and disarm the markup within <nowiki>."""
    kept = []
    done = 0
    unclosed = set()
    for start in _HIDDEN_START.finditer(text):
        tag = (start[1] or "").lower()
        closing = rf"</{tag}\s*>" if tag else "-->"
        if start.start() < done or closing in unclosed:
            continue
        end = re.compile(closing, re.IGNORECASE).search(text, start.end())
        if not end:
            unclosed.add(closing)
            continue
        kept.append(text[done : start.start()])
        if tag == "nowiki":
            literal = text[start.end() : end.start()]
            kept.append(_MARKUP_CHARACTER.sub(lambda sign: f"&#{ord(sign[0])};", literal))
        elif tag:
            kept.append(_GAP)
        done = end.end()
    return _close_gaps("".join([*kept, text[done:]]))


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
    return _close_gaps("".join([*(piece for level in levels for piece in level), text[done:]]))


def _close_gaps(text: str) -> str:
    """Keep "north{{ndash}}south" two words."""
    return _GAP_WITHIN_WORD.sub(" ", text).replace(_GAP, "")
