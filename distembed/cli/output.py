"""Results on stdout and messages on stderr. Users' text is never read as markup or escapes."""

import json
import logging
import re
import sys
import warnings
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

import distembed
from distembed.corpus.reading.statistics import describe

logger = logging.getLogger("distembed")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SECRETS = re.compile(r"(\b\w+://)(?:[^/\s]*@)?([^\s?'\"]*)(?:\?[^\s'\"]*=[^\s'\"]*)?")
_UNLIMITED_WIDTH = 10_000


def printable(text: object) -> str:
    """Show control characters as escapes, so that they cannot act on a terminal."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], str(text))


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
        numeric = all(isinstance(row[column], int | float | None) for row in rows)
        table.add_column(
            Text(printable(title)), justify="right" if numeric else "left", overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text(_cell(value)) for value in row))
    Console(width=None if sys.stdout.isatty() else _UNLIMITED_WIDTH).print(table)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    return "-" if value is None else printable(value)


def say(message: object) -> None:
    print(printable(_without_secrets(message)), file=sys.stderr)


def _without_secrets(message: object) -> str:
    """A library's message may quote a URL with its password or signature."""
    return _SECRETS.sub(r"\1\2", str(message))


class _Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = {logging.WARNING: "Warning: ", logging.ERROR: "Error: "}.get(record.levelno, "")
        say(prefix + record.getMessage())


class _JsonLines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": _without_secrets(record.getMessage()),
        }
        print(json.dumps(entry | getattr(record, "facts", {})), file=sys.stderr)


def show_logs() -> None:
    """Log each stage as a line, unless a terminal shows it as a bar; always show warnings."""
    logger.handlers = [_Lines()]
    logger.setLevel(logging.WARNING if sys.stderr.isatty() else logging.INFO)
    warnings.showwarning = lambda message, *_args, **_keywords: logger.warning("%s", message)


def log_as_json() -> None:
    logger.handlers = [_JsonLines()]
    logger.setLevel(logging.INFO)


def show_model(model: "distembed.Model", json: bool, read: bool = True) -> None:
    info = model.info()
    if read and info["corpus"]:
        say(describe(info["corpus"]))
    if json:
        print_json(info)
    else:
        print(printable("{location}: {words:,} words, {dim} dimensions".format(**info)))


def show_neighbours(
    model: "distembed.Model", positive: list[str], negative: list[str], top: int, json: bool
) -> None:
    with warnings.catch_warnings(action="ignore", category=distembed.UnknownWordWarning):
        found = model.most_similar(positive, negative, top)  # The lines below say more.
    guessed = [word for word in negative + positive if word not in model]
    for word in guessed:
        say(f"{word!r} is not in the vocabulary; its vector comes from its subwords.")
        if cause := model.internal.why_unknown(word):
            say(cause)
    for word in negative + positive:
        if word in model and not model[word].any():
            say(f"{word!r} never stands near a context word in the corpus, and has a zero vector.")
    if json:
        neighbours = [{"word": word, "cosine": cosine} for word, cosine in found]
        print_json({"neighbours": neighbours, "from_subwords": guessed})
    else:
        print_table(["", ""], found)


def show_changes(found: dict[str, Any], top: int) -> None:
    flagged = f"{len(found['flagged']):,} of {found['shared']:,} shared words"
    print(f"Drift {found['drift']:.3f}. {flagged} changed beyond the noise.")
    for kind in ("new", "lost"):
        words = found[f"{kind}_words"]
        shown = ", ".join(words[:top] + ["..."] * (len(words) > top)) or "none"
        print(printable(f"{kind.title()} words ({len(words):,}): {shown}"))
    rows = [
        (own["word"], own["cosine"], own["usual"], *map(", ".join, (own["before"], own["after"])))
        for own in found["changed"]
        if own["flagged"]
    ]
    if rows:
        print()
        print_table(["changed", "cosine", "usual", "neighbours before", "neighbours after"], rows)
