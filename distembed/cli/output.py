"""Printing results on stdout, and messages on stderr.

Words and paths come from users' files, so they are never read as markup or as a terminal's escapes.
"""

import json
import logging
import re
import sys
import warnings
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import distembed
from distembed.corpus.reading.statistics import describe

logger = logging.getLogger("distembed")

# Control characters, those that change the direction of text, and lone surrogates.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# A URL. The groups are its scheme and its path, without a password or a query string.
_URL = re.compile(r"(\b\w+://)(?:[^/\s]*@)?([^\s?'\"]*)(?:\?[^\s'\"]*=[^\s'\"]*)?")
# The width of a table that goes to a pipe or a file, where no row should wrap.
_UNLIMITED_WIDTH = 10_000
_LEVEL_PREFIXES = {logging.WARNING: "Warning: ", logging.ERROR: "Error: "}


# Results


def print_line(text: str) -> None:
    """Print a line that may hold users' text."""
    print(_printable(text))


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


def print_table(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print aligned columns. Floats get three decimals, and None a dash."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    rows = list(rows)
    table = Table(box=None, pad_edge=False, show_header=any(header))
    for column, title in enumerate(header):
        is_numeric = all(isinstance(row[column], int | float | None) for row in rows)
        table.add_column(
            Text(_printable(title)), justify="right" if is_numeric else "left", overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text(_cell(value)) for value in row))
    Console(width=None if sys.stdout.isatty() else _UNLIMITED_WIDTH).print(table)


def shortened(words: Sequence[str], limit: int) -> list[str]:
    """Return at most `limit` words, and then "..." if there are more."""
    if len(words) > limit:
        return [*words[:limit], "..."]
    return list(words)


def _cell(value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, float):
        return f"{value:.3f}"
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    return _printable(value)


def _printable(text: object) -> str:
    """Show control characters as escapes, so that they cannot act on a terminal."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0]).strip("'"), str(text))


# Results that several commands show


def show_model(model: "distembed.Model", json: bool, with_corpus: bool = True) -> None:
    """Show the model that a command has made, and unless told otherwise, what it read."""
    info = model.info()
    if with_corpus and info["corpus"]:
        say(describe(info["corpus"]))
    if json:
        print_json(info)
    else:
        print_line(f"{info['location']}: {info['words']:,} words, {info['dim']} dimensions")


def show_updates(facts: Mapping[str, Any]) -> None:
    """Say how much text a model has taken since its last full build, if it has taken any."""
    from distembed.model.summary import describe_updates

    if facts["updates"]:
        print(describe_updates(facts["updates"]))


def show_differences(differences: Mapping[str, Any], top: int) -> None:
    """Show a result of `diff`, with at most `top` words of each list."""
    print(f"Compared the models' {differences['compared']}.")
    for note in differences["notes"]:
        print(note)
    if differences["conclusive"]:
        flagged = f"{len(differences['flagged']):,} of {differences['judged']:,} judged words"
        print(f"Drift {differences['drift']:.3f}. {flagged} changed beyond the noise.")

    lists = {"New words": differences["new_words"], "Lost words": differences["lost_words"]}
    if differences["unjudged"]:
        lists["Words with too little text to tell"] = differences["unjudged"]
    for title, words in lists.items():
        listed = ", ".join(shortened(words, top)) if words else "none"
        print_line(f"{title} ({len(words):,}): {listed}")

    flagged_words = [change for change in differences["changed"] if change["flagged"]]
    if flagged_words:
        print()
        _show_changes(flagged_words, by_vectors=differences["compared"] == "vectors")


def _show_changes(changes: Sequence[Mapping[str, Any]], by_vectors: bool) -> None:
    if by_vectors:
        figures = ["cosine", "usual"]
        lists = {"neighbours before": "before", "neighbours after": "after"}
    else:
        figures = ["size"]
        lists = {"contexts before": "contexts_before", "contexts after": "contexts_after"}
    rows = []
    for change in changes:
        numbers = [change[key] for key in figures]
        words = [", ".join(change[key]) for key in lists.values()]
        rows.append((change["word"], *numbers, *change["counts"], *words))
    print_table(["changed", *figures, "old count", "new count", *lists], rows)


# Messages


def say(message: object) -> None:
    """Print a message on stderr."""
    print(_printable(_without_secrets(message)), file=sys.stderr)


def show_logs() -> None:
    """Log each stage as a line, unless a terminal shows it as a bar; always show warnings."""
    logger.handlers = [_TextHandler()]
    logger.setLevel(logging.WARNING if sys.stderr.isatty() else logging.INFO)
    warnings.showwarning = lambda message, *_args, **_keywords: logger.warning("%s", message)


def log_as_json() -> None:
    """Log a JSON object on each line instead, for a log collector."""
    logger.handlers = [_JsonHandler()]
    logger.setLevel(logging.INFO)


class _TextHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(_LEVEL_PREFIXES.get(record.levelno, "") + record.getMessage())


class _JsonHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": _without_secrets(record.getMessage()),
        }
        # The library adds a message's figures by `extra={"facts": ...}`.
        entry.update(getattr(record, "facts", {}))
        print(json.dumps(entry), file=sys.stderr)


def _without_secrets(message: object) -> str:
    """A library's message may quote a URL with its password or signature."""
    return _URL.sub(r"\1\2", str(message))
