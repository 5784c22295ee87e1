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
from distembed.store.upgrade import is_old_thesaurus

# A file that we wrote starts with this comment, or with one of these headers.
_FIRST_COMMENT = "# Synonyms written by distembed"
_HEADERS = (",".join(THESAURUS_COLUMNS), "\t".join(THESAURUS_COLUMNS))
# What Solr would read as a separator or as a comment, unless a backslash comes before it.
_SOLR_SYNTAX = re.compile(r"[\\,=]|^#")

# Lucene's tables are older than Python's, so a character counts only if it is old itself.
_OLD_UNICODE = unicodedata.ucd_3_2_0
# These are letters to Unicode, but Lucene makes no token of them.
_DROPPED_LETTERS = "\u3006\uff9e\uff9f"
# Lucene keeps these, although they are newer or are no letters.
_ALSO_KEPT = re.compile(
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
    ending = promised_ending(name)
    if ending:
        raise InputError(
            f"A thesaurus cannot be written as {ending}. End the name in .txt, .csv or .tsv, or "
            "give --format."
        )
    return "solr"


def thesaurus_text(entries: Thesaurus, format: str, origin: Mapping[str, str]) -> str:
    """Return the whole file in the format "solr", "csv" or "tsv"."""
    if format == "solr":
        return "".join(f"{line}\n" for line in _solr_lines(entries, origin))
    return _table(entries, "\t" if format == "tsv" else ",")


def is_thesaurus(location: Location) -> bool:
    """Say whether `thesaurus` wrote a file, now or in an earlier release."""
    lines = first_lines(location)
    if not lines:
        return False
    if lines[0].startswith(_FIRST_COMMENT) or lines[0] in _HEADERS:
        return True
    return is_old_thesaurus(lines)


def _solr_lines(entries: Thesaurus, origin: Mapping[str, str]) -> Iterator[str]:
    yield f"{_FIRST_COMMENT} {origin['version']} from {origin['vectors']}."
    yield from _rules(entries, active=True)
    candidates = [f"# {rule}" for rule in _rules(entries, active=False)]
    if candidates:
        yield ""
        yield "# Candidates. These words are used alike, but may differ in meaning or be opposites."
        yield from candidates


def _rules(entries: Thesaurus, active: bool) -> Iterator[str]:
    """Yield a rule "word => word, synonym, ..." for each word's active synonyms, or its others.

    Such explicit mappings keep a word's synonyms from becoming each other's.
    """
    for word, synonyms in entries.items():
        chosen = [synonym.word for synonym in synonyms if synonym.is_active == active]
        if chosen:
            terms = ", ".join(_escaped(term) for term in (word, *chosen))
            yield f"{_escaped(word)} => {terms}"


def _escaped(term: str) -> str:
    return _SOLR_SYNTAX.sub(r"\\\g<0>", term)


def _table(entries: Thesaurus, delimiter: str) -> str:
    content = io.StringIO()
    writer = csv.writer(content, delimiter=delimiter)
    writer.writerow(THESAURUS_COLUMNS)
    for word, synonyms in entries.items():
        for synonym in synonyms:
            cosine = "" if synonym.cosine is None else f"{synonym.cosine:.4f}"
            status = ACTIVE if synonym.is_active else CANDIDATE
            writer.writerow([as_cell(word), as_cell(synonym.word), cosine, status])
    return content.getvalue()


def survives_analysis(word: str) -> bool:
    """Say whether StandardAnalyzer makes a token of a word. Of ¼, ² or ++ it makes none."""
    return any(map(_is_kept, word))


def _is_kept(character: str) -> bool:
    if _ALSO_KEPT.match(character):
        return True
    if character in _DROPPED_LETTERS:
        return False
    categories = (_OLD_UNICODE.category(character), unicodedata.category(character))
    return all(category[0] == "L" or category in ("Nd", "Nl") for category in categories)
