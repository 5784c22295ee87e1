"""Keeping a word as text in a spreadsheet, which would run "=x" or "-ing" as a formula."""

import re

# A formula's start, after any apostrophes. A word that looks escaped already is escaped again, so
# that reading it back is exact.
_FORMULA = re.compile(r"'*\s*[-=+@].", re.DOTALL)


def as_cell(word: str) -> str:
    """Put an apostrophe before a word that a spreadsheet would run as a formula."""
    return f"'{word}" if _FORMULA.match(word) else word


def from_cell(cell: str) -> str:
    """Undo `as_cell`."""
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell
