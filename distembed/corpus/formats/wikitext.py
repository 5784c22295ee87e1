"""The prose of a MediaWiki page, without its templates, tables, references and links' targets.

Full parsers build a tree of markup that is only thrown away here, at a fraction of this speed.
"""

import html
import re
import unicodedata
from collections.abc import Callable, Mapping
from functools import partial
from itertools import chain

# Tags whose content is no prose.
_HIDDEN_TAGS = (
    "ref|references|math|chem|ce|gallery|timeline|source|syntaxhighlight|score|imagemap|table|pre|"
    "graph|mapframe|maplink|hiero|inputbox|categorytree|indicator|templatedata|includeonly"
)
# Tags that part words, and tags that may stand within a word.
_BLOCK_TAGS = "br|hr|p|div|center|blockquote|poem|ul|ol|li|dl|dt|dd|h[1-6]|caption|tr|td|th"
_INLINE_TAGS = (
    "a|abbr|b|bdi|bdo|big|cite|code|data|del|dfn|em|font|i|ins|kbd|mark|q|rb|rp|rt|ruby|s|samp|"
    "small|span|strike|strong|sub|sup|time|tt|u|var|wbr|nowiki|noinclude|onlyinclude|section|"
    "templatestyles|translate|tvar|languages|pages"
)
# The start of a comment, or of a hidden tag or <nowiki> that does not close itself.
_HIDDEN_START = re.compile(rf"(?i)<!--|<({_HIDDEN_TAGS}|nowiki)(?=[\s>])(?![^<>]*/\s*>)[^<>]*>")
_BLOCK_TAG = re.compile(rf"(?i)</?(?:{_BLOCK_TAGS})(?=[\s/>])[^<>]*>")
# Known tags, the apostrophes of bold and italics, and switches such as __NOTOC__. A wiki shows any
# other text between angle brackets, as in "if x<y and y>z".
_DECORATION = re.compile(
    rf"(?i:</?(?:{_INLINE_TAGS}|{_HIDDEN_TAGS})(?=[\s/>])[^<>]*>)|'{{2,}}|__[A-Z][A-Z_]{{0,40}}__"
)
# What must be escaped within <nowiki>, lest a later step take it for markup.
_MARKUP_CHARACTER = re.compile(r"[\[\]{}<>|'_:=!]")

# Brackets that nest. Each pattern matches both of a pair, and captures the opening one.
_TEMPLATE_BRACKETS = re.compile(r"(\{\{)|\}\}")
_TABLE_BRACKETS = re.compile(r"(?m)^[ :]*(\{\|).*|^ *\|\}")
_LINK_BRACKETS = re.compile(r"(\[\[)|\]\]")
# Brackets that are nested more deeply than this are ignored.
_MAX_DEPTH = 40

# Rows are left over where a template opens or closes their table.
_TABLE_ROW = re.compile(r"(?m)^(?:\||! |!\w+=).*")
# A URL in brackets, whose label is captured, or a bare URL.
_EXTERNAL_LINK = re.compile(
    r"\[(?:(?:https?:|ftp:|irc:)?//|mailto:)[^\s\[\]]*+ ?([^\[\]\n]*+)\]|https?://[^\s<>]+"
)
# Chinese wikis give a phrase in several spellings, as in "-{zh-hans:...;zh-hant:...}-".
_SPELLINGS = re.compile(r"-\{(?:([A-Z])\|)?(?:\s*zh(?:-\w+)?\s*:([^;{}]*+)[^{}]*+|([^{}]*+))\}-")

# Stands for what was removed, until it is known whether that parted two words. XML has no NUL.
_GAP = "\0"
_GAP_WITHIN_WORD = re.compile(r"\0(?<=[\w\]']\0)\0*+(?=[\w\[])")

# MediaWiki's numbers for two namespaces.
_FILE_NAMESPACE = 6
_CATEGORY_NAMESPACE = 14
# The English names hold on every wiki. Dumps omit aliases, which these wikis use for categories.
_UNLISTED_NAMESPACES = ("file", "image", "category", "分类", "分類", "カテゴリ")
_MEDIA_FILE = re.compile(r"(?i)[^:]+\.(jpe?g|png|gif|svg|tiff?|webp|og[agv]|webm|mid|pdf|djvu)")
# The prefixes of links to sister projects, and to the same article in other languages.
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
# A template's argument, in which a link may hold a bar; and the name before its value.
_ARGUMENT = re.compile(r"\|((?:\[\[[^\[\]]*+\]\]|[^|])*+)")
_ARGUMENT_NAME = re.compile(r"\s*+([\w -]++)=")
# The names under which those templates also take their words.
_TEXT_ARGUMENTS = ("1", "2", "text", "quote")


def prose(markup: str, namespaces: Mapping[str, int] | None = None) -> str:
    """Return the text that a reader of the page would see in its paragraphs and lists.

    `namespaces` has the number of each namespace that the wiki lists, by its `normal_name`.
    """
    text = _without_hidden(markup)
    text = _replace_nested(text, _TEMPLATE_BRACKETS, _template_text)
    text = _replace_nested(text, _TABLE_BRACKETS, lambda table: "")
    text = _TABLE_ROW.sub("", text)
    text = _replace_nested(text, _LINK_BRACKETS, partial(_link_text, namespaces or {}))
    text = _EXTERNAL_LINK.sub(lambda link: link[1] or "", text)
    text = _SPELLINGS.sub(_first_spelling, text)
    text = _BLOCK_TAG.sub(" ", text)
    text = _DECORATION.sub("", text)
    return html.unescape(text)


def normal_name(name: str) -> str:
    """Spell the name of a namespace or a template so that all of its forms are equal."""
    spaced = " ".join(name.replace("_", " ").split())
    return unicodedata.normalize("NFC", spaced).lower()


def _without_hidden(text: str) -> str:
    """Remove comments and the tags that hold no prose, and escape the markup within <nowiki>."""
    kept = []
    position = 0
    # An end that was not found once is not sought again, which would take quadratic time.
    missing_ends = set()
    for start in _HIDDEN_START.finditer(text):
        tag = (start[1] or "").lower()  # A comment has none.
        end_pattern = rf"</{tag}\s*>" if tag else "-->"
        if start.start() < position or end_pattern in missing_ends:
            continue
        end = re.compile(end_pattern, re.IGNORECASE).search(text, start.end())
        if end is None:
            missing_ends.add(end_pattern)
            continue

        kept.append(text[position : start.start()])
        if tag == "nowiki":
            kept.append(_escape_markup(text[start.end() : end.start()]))
        elif tag:
            kept.append(_GAP)
        position = end.end()
    kept.append(text[position:])
    return _close_gaps("".join(kept))


def _escape_markup(text: str) -> str:
    """Turn markup into HTML's escapes, which the last step of `prose` turns back."""
    return _MARKUP_CHARACTER.sub(lambda character: f"&#{ord(character[0])};", text)


def _replace_nested(text: str, brackets: re.Pattern[str], replace: Callable[[str], str]) -> str:
    """Replace bracketed spans from the inside out. What an unclosed bracket holds is kept."""
    # The fragments of text so far: outside all brackets, and then within each open one.
    levels: list[list[str]] = [[]]
    position = 0
    for bracket in brackets.finditer(text):
        levels[-1].append(text[position : bracket.start()])
        position = bracket.end()
        is_opening = bracket[1] is not None
        if is_opening:
            if len(levels) < _MAX_DEPTH:
                levels.append([])
        elif len(levels) > 1:
            inside = "".join(levels.pop())
            levels[-1].append(replace(inside))
    levels[-1].append(text[position:])
    return _close_gaps("".join(chain.from_iterable(levels)))


def _close_gaps(text: str) -> str:
    """Remove the gaps, but keep "north{{ndash}}south" two words."""
    return _GAP_WITHIN_WORD.sub(" ", text).replace(_GAP, "")


def _template_text(template: str) -> str:
    """Return the words that a template shows, given what is between its braces."""
    name = normal_name(template.partition("|")[0])
    for names, shown in _TEXT_TEMPLATES.items():
        if names.fullmatch(name):
            words = " ".join(_text_arguments(template)[shown])
            return words if words else _GAP
    return _GAP


def _text_arguments(template: str) -> list[str]:
    """Return a template's unnamed arguments, and those whose names say that they are its text."""
    arguments = []
    for argument in _ARGUMENT.findall(template):
        name = _ARGUMENT_NAME.match(argument)
        if name is None:
            arguments.append(argument)
        elif name[1].strip() in _TEXT_ARGUMENTS:
            arguments.append(argument[name.end() :])
    return arguments


def _link_text(namespaces: Mapping[str, int], link: str) -> str:
    """Return the words that a link shows, given the "target|label" between its brackets."""
    target, _, label = link.partition("|")
    target = target.strip()
    if _is_shown_elsewhere(target, namespaces):
        return _GAP
    if label:
        return label
    target = target.removeprefix(":")
    prefix, colon, title = target.partition(":")
    if colon and _OTHER_PROJECTS.fullmatch(prefix):
        return title
    return target


def _is_shown_elsewhere(target: str, namespaces: Mapping[str, int]) -> bool:
    """Return whether a link is to a file, a category or another language, and so shows no text.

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


def _first_spelling(phrase: re.Match[str]) -> str:
    flag, first_spelling, only_spelling = phrase.groups()
    if flag in ("H", "T"):  # These only set up a rule, and show nothing.
        return ""
    if first_spelling is not None:
        return first_spelling
    return only_spelling
