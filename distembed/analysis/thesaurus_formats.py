"""A thesaurus as Solr's synonyms or as a table, and how to recognise such a file."""

from __future__ import annotations

import csv
import io
import re
import unicodedata
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from distembed.config.extensions import bare_name, promised_ending
from distembed.corpus.files.own_outputs import first_lines
from distembed.corpus.lists.relations import ACTIVE, CANDIDATE, THESAURUS_COLUMNS
from distembed.corpus.lists.spreadsheets import as_cell
from distembed.errors import InputError
from distembed.store.location import Location

_FIRST_COMMENT = "# Synonyms written by distembed"
# Release 0.2 wrote no status, and no comments.
_HEADERS = [mark.join(THESAURUS_COLUMNS) for mark in ",\t"] + ["word,synonym,cosine"]
_SHORT_FILE_CHARACTERS = 1 << 14
_ESCAPED_WORD = r"(?:[^\\,=]|\\.)+"
_OLD_RULE = re.compile(rf"({_ESCAPED_WORD}) => (\1(?:, {_ESCAPED_WORD})+)")


class Synonym(NamedTuple):
    """A word's synonym. It has a `cosine` if the model knows both words."""

    word: str
    cosine: float | None
    is_active: bool


# The words in order, each with its synonyms from the nearest on.
Thesaurus = Mapping[str, list[Synonym]]


def thesaurus_format(name: str) -> str:
    """Return the format that a file's name asks for."""
    for format in ("csv", "tsv"):
        if bare_name(name).endswith(f".{format}"):
            return format
    if ending := promised_ending(name):
        raise InputError(
            f"A thesaurus cannot be written as {ending}. End the name in .txt, .csv or .tsv, or "
            "give --format."
        )
    return "solr"


def thesaurus_text(found: Thesaurus, format: str, origin: Mapping[str, str]) -> str:
    if format == "solr":
        return "".join(f"{line}\n" for line in _solr_lines(found, origin))
    return _table(found, "\t" if format == "tsv" else ",")


def is_thesaurus(place: Location) -> bool:
    """Say whether `thesaurus` wrote a file, now or in an earlier release."""
    lines = first_lines(place)
    if not lines:
        return False
    if lines[0].startswith(_FIRST_COMMENT) or lines[0] in _HEADERS:
        return True
    return _are_old_rules(lines)


def _are_old_rules(lines: list[str]) -> bool:
    """People write `w => w, ...` too, but they do not sort it and give every rule's reverse."""
    rules = {}
    for line in lines:
        rule = _OLD_RULE.fullmatch(line)
        if not rule:
            return False
        terms = [_unescaped(term.strip()) for term in re.findall(_ESCAPED_WORD, rule[2])]
        rules[terms[0]] = terms[1:]
    words = list(rules)
    if words != sorted(words):
        return False
    # Of a long file, only the start was read, and the later words' rules are out of sight.
    is_whole = sum(map(len, lines)) < _SHORT_FILE_CHARACTERS
    return all(
        word in rules.get(synonym, ())
        for word, synonyms in rules.items()
        for synonym in synonyms
        if is_whole or synonym <= words[-1]
    )


def _unescaped(term: str) -> str:
    return re.sub(r"\\(.)", r"\1", term)


def _solr_lines(found: Thesaurus, origin: Mapping[str, str]) -> Iterator[str]:
    yield f"{_FIRST_COMMENT} {origin['version']} from {origin['vectors']}."
    yield from _rules(found, active=True)
    candidates = [f"# {rule}" for rule in _rules(found, active=False)]
    if candidates:
        yield ""
        yield "# Candidates. These words are used alike, but may differ in meaning or be opposites."
        yield from candidates


def _rules(found: Thesaurus, active: bool) -> Iterator[str]:
    """Explicit mappings keep a word's synonyms from becoming each other's."""
    for word, synonyms in found.items():
        chosen = [synonym.word for synonym in synonyms if synonym.is_active == active]
        if chosen:
            escaped = [re.sub(r"[\\,=]|^#", r"\\\g<0>", term) for term in (word, *chosen)]
            yield f"{escaped[0]} => {', '.join(escaped)}"


def _table(found: Thesaurus, delimiter: str) -> str:
    content = io.StringIO()
    rows = csv.writer(content, delimiter=delimiter)
    rows.writerow(THESAURUS_COLUMNS)
    for word, synonyms in found.items():
        for synonym in synonyms:
            cosine = "" if synonym.cosine is None else f"{synonym.cosine:.4f}"
            status = ACTIVE if synonym.is_active else CANDIDATE
            rows.writerow([as_cell(word), as_cell(synonym.word), cosine, status])
    return content.getvalue()


# Lucene's tables are older than Python's, so a character counts only if it is old itself.
_OLD_UNICODE = unicodedata.ucd_3_2_0
_DROPPED_LETTERS = "\u3006\uff9e\uff9f"
_KEPT_SINCE = re.compile(
    "["
    "\u0750-\u077f"  # Arabic Supplement
    "\u07ca-\u07ea"  # N'Ko
    "\u1c5a-\u1c7d"  # Ol Chiki
    "\u2d30-\u2d67"  # Tifinagh
    "\ua500-\ua60c"  # Vai
    "\uabc0-\uabe2"  # Meetei Mayek
    "\U0001e900-\U0001e943"  # Adlam
    "\u2614-\u266e\u2690-\u2705"  # Emoji, from here on
    "\U0001f300-\U0001f3fa\U0001f400-\U0001f53d\U0001f546-\U0001f64f\U0001f680-\U0001f6d7"
    "\U0001f90c-\U0001f93a\U0001f947-\U0001f9ff"
    "]"
)


def survives_analysis(word: str) -> bool:
    """Say whether StandardAnalyzer makes a token of a word. Of ¼, ² or ++ it makes none."""
    return any(map(_is_kept, word))


def _is_kept(character: str) -> bool:
    if _KEPT_SINCE.match(character):
        return True
    if character in _DROPPED_LETTERS:
        return False
    categories = (_OLD_UNICODE.category(character), unicodedata.category(character))
    return all(category[0] == "L" or category in ("Nd", "Nl") for category in categories)
