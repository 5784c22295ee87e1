"""The account of reading a corpus: what was found, and what was skipped and why."""

from __future__ import annotations

import re
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from distembed.config.extensions import READERS
from distembed.errors import CorpusWarning, InputError

if TYPE_CHECKING:
    from distembed.corpus.files.text_files import OpenText
    from distembed.corpus.formats.layout import Layout

# The keys of a tally, which tasks fill in and the client adds up.
_FILES, _SKIPPED = "files: ", "skipped: "
DOCUMENTS, TEXT_BYTES, UNSEGMENTED_BYTES = "documents", "bytes", "unsegmented bytes"
COMPOUND_BYTES, TOKEN_LISTS = "bytes rich in compounds", "lists of tokens"
BAD_BYTES = _SKIPPED + "words with invalid bytes"
BAD_RECORDS = _SKIPPED + "broken records"
NOT_TEXT = _SKIPPED + "files that are not text"
NOT_ARTICLES = _SKIPPED + "redirects and pages that are not articles"
UNDERSCORED = _SKIPPED + "files and folders that start with _"
LICENCES_AND_CARDS = _SKIPPED + "cards, licences and metadata"
ASSETS = _SKIPPED + "styles, scripts and images of pages"
OWN_OUTPUTS = _SKIPPED + "outputs of distembed"
LINKS = _SKIPPED + "links in archives"
NOT_PAGES = _SKIPPED + "web records that are not text"
UNDECODABLE_PAGES = _SKIPPED + "web pages that cannot be decoded"
PAGE_ENDS = _SKIPPED + "ends of web pages that the crawl lacks"
REVISITS = _SKIPPED + "revisits of web pages"
CRAWLER_FILES = _SKIPPED + "crawlers' logs and robots.txt files"
NAVIGATION = _SKIPPED + "lines of navigation in pages"
TOO_LONG = _SKIPPED + "tokens that are too long"

# Runs that are too long for one word: of Han and kana, or of Thai, Lao, Burmese and Khmer.
_UNSEGMENTED = re.compile(
    "[\u3040-\u30ff\u3400-\u9fff]{5,}|[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]{15,}"
)
_COMPOUND = re.compile(r"\w_\w|\w\+\+|\w#(?!\w)")
_COMPOUND_SHARE, _FEWEST_COMPOUNDS = 0.05, 10
_SAMPLE_BYTES = 1 << 13
_UNSEGMENTED_SAMPLE, _UNSEGMENTED_CORPUS = 0.3, 0.01


def kind_of(text: OpenText, layout: Layout) -> str:
    encoding = None if layout.reader.is_binary else text.encoding
    return _FILES + ", ".join(filter(None, [layout.format, encoding, text.compression]))


def lacks_spaces(text: bytes) -> bool:
    """Judge by a sample from the middle whether words are run together."""
    if (sample := _middle(text)).isascii():
        return False
    return sum(map(len, _UNSEGMENTED.findall(sample))) > _UNSEGMENTED_SAMPLE * len(sample)


def has_compounds(text: bytes) -> bool:
    """Judge likewise whether many words hold signs at which the default tokeniser splits."""
    if sum(map((sample := _middle(text)).count, ("_", "++", "#"))) <= _FEWEST_COMPOUNDS:
        return False
    return len(_COMPOUND.findall(sample)) > max(
        _COMPOUND_SHARE * len(sample.split()), _FEWEST_COMPOUNDS
    )


def _middle(text: bytes) -> str:
    start = max(0, (len(text) - _SAMPLE_BYTES) // 2)
    return text[start : start + _SAMPLE_BYTES].decode(errors="ignore")


def summarise(tally: Mapping[str, int]) -> dict[str, Any]:
    """Return the `files` by kind, the `documents`, what was `skipped`, and if `unsegmented`."""

    def under(prefix: str) -> dict[str, int]:
        found = sorted((key, n) for key, n in tally.items() if n and key.startswith(prefix))
        return {key.removeprefix(prefix): count for key, count in found}

    run_together = tally.get(UNSEGMENTED_BYTES, 0) > _UNSEGMENTED_CORPUS * tally.get(TEXT_BYTES, 0)
    return {
        "files": under(_FILES),
        "documents": tally.get(DOCUMENTS, 0),
        "skipped": under(_SKIPPED),
        "unsegmented": run_together,
        **(
            {"compounds": True}
            if 2 * tally.get(COMPOUND_BYTES, 0) > tally.get(TEXT_BYTES, 0)
            else {}
        ),
        **({"token_lists": tally[TOKEN_LISTS]} if tally.get(TOKEN_LISTS) else {}),
    }


def describe(account: Mapping[str, Any]) -> str:
    """Put an account in one line."""
    kinds = [f"{counted(count, 'file')} ({kind})" for kind, count in account["files"].items()]
    sizes = [counted(account[f"{n}s"], n) for n in ("document", "token") if f"{n}s" in account]
    skipped = _listed(account["skipped"]) or "nothing"
    return f"Read {', '.join(kinds + sizes)}. Skipped {skipped}."


def require_fields(account: Mapping[str, Any], text_field: str | None) -> None:
    """Among tables, a file of plain text needs no field."""
    formats = [kind.partition(",")[0] for kind in account["files"]]
    if text_field and not any(READERS[name].has_fields for name in formats):
        raise InputError(
            f"--text-field {text_field} has no use, since no file was read as records or a table. "
            "Drop it, or name the format with --input-format."
        )


def warn_of_losses(account: Mapping[str, Any]) -> None:
    keys = BAD_BYTES, BAD_RECORDS, NOT_TEXT, UNDECODABLE_PAGES
    faults = [key.removeprefix(_SKIPPED) for key in keys]
    if lost := {reason: n for reason, n in account["skipped"].items() if reason in faults}:
        warnings.warn(f"Skipped {_listed(lost)}.", CorpusWarning, stacklevel=3)
    if account.get("compounds"):
        warnings.warn(
            "The text is full of words like a_b or C++, which the tokeniser splits. To keep them "
            "whole, pass --tokeniser identifiers or whitespace.",
            CorpusWarning,
            stacklevel=3,
        )
    if account["unsegmented"]:
        warnings.warn(
            "Some of the text has no spaces between words, as in Chinese, Japanese or Thai, so "
            "whole clauses become tokens. Segment it first, or pass a tokeniser in Python.",
            CorpusWarning,
            stacklevel=3,
        )


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _listed(skipped: Mapping[str, int]) -> str:
    return "; ".join(f"{reason}: {count:,}" for reason, count in skipped.items())
