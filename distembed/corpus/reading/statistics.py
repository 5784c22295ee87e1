"""The statistics of reading a corpus: what was found, and what was skipped and why.

Each task counts in a tally, a `Counter` with the keys below. The client adds up the tallies, and
`summarise` turns the sum into the statistics that a model stores and a command prints.
"""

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

# The keys of a tally. They are stored with cached tokens, so their text must not change.
DOCUMENTS = "documents"
TOKEN_LISTS = "lists of tokens"
TEXT_BYTES = "bytes"
CHECKSUM = "checksum"
UNSEGMENTED_BYTES = "unsegmented bytes"
COMPOUND_BYTES = "bytes rich in compounds"

# A key with this prefix counts the files of one kind. See `kind_of`.
_FILES = "files: "
# A key with this prefix counts the values of --order-by that are of one kind, such as numbers.
ORDER_KEYS = "order keys: "

# A key with this prefix counts what was skipped for one reason, which the user is shown.
_SKIPPED = "skipped: "
BAD_BYTES = _SKIPPED + "words with invalid bytes"
BAD_RECORDS = _SKIPPED + "broken records"
NOT_TEXT = _SKIPPED + "files that are not text"
NOT_ARTICLES = _SKIPPED + "redirects and pages that are not articles"
UNDERSCORED = _SKIPPED + "files and folders that start with _"
LICENCES_AND_CARDS = _SKIPPED + "cards, licences and metadata"
ASSETS = _SKIPPED + "styles, scripts and images of pages"
IMAGES = _SKIPPED + "images"
OWN_OUTPUTS = _SKIPPED + "outputs of distembed"
ALREADY_COUNTED = _SKIPPED + "files that the model has counted"
LINKS = _SKIPPED + "links in archives"
NOT_PAGES = _SKIPPED + "web records that are not text"
UNDECODABLE_PAGES = _SKIPPED + "web pages that cannot be decoded"
PAGE_ENDS = _SKIPPED + "ends of web pages that the crawl lacks"
REVISITS = _SKIPPED + "revisits of web pages"
CRAWLER_FILES = _SKIPPED + "crawlers' logs and robots.txt files"
EMPTY_MESSAGES = _SKIPPED + "messages without a body of text"
NAVIGATION = _SKIPPED + "lines of navigation in pages"
NO_KEY = _SKIPPED + "rows without a key"
EDGE_WEIGHTS = _SKIPPED + "weights and attributes of edges"
TOO_LONG = _SKIPPED + "tokens that are too long"
# These reasons mean that text which the user wanted may be lost, and so deserve a warning.
_LOSSES = (BAD_BYTES, BAD_RECORDS, NOT_TEXT, UNDECODABLE_PAGES, NO_KEY)

# A block's text is judged by this much of its middle.
_SAMPLE_BYTES = 1 << 13

# Runs that are too long for one word: of Han and kana, or of Thai, Lao, Burmese and Khmer.
_UNSEGMENTED_RUN = re.compile(
    "[\u3040-\u30ff\u3400-\u9fff]{5,}|[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]{15,}"
)
# A block is unsegmented if such runs are over this share of its sample.
_UNSEGMENTED_SHARE_OF_SAMPLE = 0.3
# A corpus is unsegmented if such blocks are over this share of its bytes.
_UNSEGMENTED_SHARE_OF_CORPUS = 0.01

# Words like a_b, C++ and C#, which the default tokeniser splits.
_COMPOUND = re.compile(r"\w_\w|\w\+\+|\w#(?!\w)")
# A block is rich in them if its sample has over this share and over this number.
_COMPOUND_SHARE = 0.05
_FEWEST_COMPOUNDS = 10


def summarise(tally: Mapping[str, int]) -> dict[str, Any]:
    """Turn a tally into statistics.

    Returns
    -------
    dict
        The number of `files` of each kind, the number of `documents`, what was `skipped` for each
        reason, and whether the text is `unsegmented`. The keys `compounds` and `token_lists` are
        there only where they apply.
    """
    text_bytes = tally.get(TEXT_BYTES, 0)
    summary = {
        "files": _counts_with_prefix(tally, _FILES),
        "documents": tally.get(DOCUMENTS, 0),
        "skipped": _counts_with_prefix(tally, _SKIPPED),
        "unsegmented": tally.get(UNSEGMENTED_BYTES, 0) > _UNSEGMENTED_SHARE_OF_CORPUS * text_bytes,
    }
    if tally.get(COMPOUND_BYTES, 0) > text_bytes / 2:
        summary["compounds"] = True
    if tally.get(TOKEN_LISTS):
        summary["token_lists"] = tally[TOKEN_LISTS]
    return summary


def describe(summary: Mapping[str, Any]) -> str:
    """Put the statistics in one line."""
    amounts = [f"{counted(count, 'file')} ({kind})" for kind, count in summary["files"].items()]
    if "documents" in summary:
        amounts.append(counted(summary["documents"], "document"))
    if "tokens" in summary:
        amounts.append(counted(summary["tokens"], "token"))
    skipped = _list_reasons(summary["skipped"]) or "nothing"
    return f"Read {', '.join(amounts)}. Skipped {skipped}."


def has_fields(summary: Mapping[str, Any]) -> bool:
    """Whether any file was read as records or a table."""
    return any(READERS[kind.partition(",")[0]].has_fields for kind in summary["files"])


def check_order_keys(tally: Mapping[str, int]) -> None:
    """Refuse values of --order-by that cannot be compared with each other."""
    kinds = _counts_with_prefix(tally, ORDER_KEYS)
    if len(kinds) > 1:
        raise InputError(
            f"The field of --order-by has values that cannot be compared ({_list_reasons(kinds)}). "
            "Write them all in one way. Leave a missing one empty, and pass --skip-bad to skip and "
            "count its row."
        )


def check_text_field_used(summary: Mapping[str, Any], text_field: str | None) -> None:
    """Refuse a --text-field that no file had a use for. Plain text among tables is fine."""
    if text_field and not has_fields(summary):
        raise InputError(
            f"--text-field {text_field} has no use, since no file was read as records or a table. "
            "Drop it, or name the format with --input-format."
        )


def warn_of_losses(summary: Mapping[str, Any]) -> None:
    """Warn of text that was lost, or that the tokeniser does not suit."""
    lost = {
        reason: count
        for reason, count in summary["skipped"].items()
        if _SKIPPED + reason in _LOSSES
    }
    if lost:
        warnings.warn(f"Skipped {_list_reasons(lost)}.", CorpusWarning, stacklevel=3)
    if summary.get("compounds"):
        warnings.warn(
            "The text is full of words like a_b or C++, which the tokeniser splits. To keep them "
            "whole, pass --tokeniser identifiers or whitespace.",
            CorpusWarning,
            stacklevel=3,
        )
    if summary["unsegmented"]:
        warnings.warn(
            "Some of the text has no spaces between words, as in Chinese, Japanese or Thai, so "
            "whole clauses become tokens. Build with the default --tokeniser, which splits them.",
            CorpusWarning,
            stacklevel=3,
        )


def kind_of(text: OpenText, layout: Layout) -> str:
    """Return the key under which a file is counted, such as "files: csv, utf-8, gzip"."""
    traits = [layout.format]
    if not layout.reader.is_binary:
        traits.append(text.encoding)
    if text.compression:
        traits.append(text.compression)
    return _FILES + ", ".join(traits)


def lacks_spaces(text: bytes) -> bool:
    """Judge by a sample whether words are run together, as in Chinese."""
    sample = _middle_sample(text)
    if sample.isascii():
        return False
    in_long_runs = sum(len(run) for run in _UNSEGMENTED_RUN.findall(sample))
    return in_long_runs > _UNSEGMENTED_SHARE_OF_SAMPLE * len(sample)


def has_compounds(text: bytes) -> bool:
    """Judge by a sample whether many words hold signs at which the default tokeniser splits."""
    sample = _middle_sample(text)
    # Counting the signs is much faster than the pattern, and settles most text.
    signs = sample.count("_") + sample.count("++") + sample.count("#")
    if signs <= _FEWEST_COMPOUNDS:
        return False
    compounds = len(_COMPOUND.findall(sample))
    return compounds > max(_COMPOUND_SHARE * len(sample.split()), _FEWEST_COMPOUNDS)


def counted(number: int, noun: str) -> str:
    """Return "1 file" or "1,200 files"."""
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def _middle_sample(text: bytes) -> str:
    start = max(0, (len(text) - _SAMPLE_BYTES) // 2)
    return text[start : start + _SAMPLE_BYTES].decode(errors="ignore")


def _counts_with_prefix(tally: Mapping[str, int], prefix: str) -> dict[str, int]:
    """Return the counts above zero whose keys have a prefix, sorted and without it."""
    return {
        key.removeprefix(prefix): count
        for key, count in sorted(tally.items())
        if count and key.startswith(prefix)
    }


def _list_reasons(skipped: Mapping[str, int]) -> str:
    return "; ".join(f"{reason}: {count:,}" for reason, count in skipped.items())
