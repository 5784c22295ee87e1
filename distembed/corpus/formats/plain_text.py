"""Plain text, all of which counts."""

from __future__ import annotations

from collections import Counter

from distembed.corpus.formats.layout import Format, Layout
from distembed.corpus.formats.units import BETWEEN_WORDS, BLANK_LINE, LINE_END

_ANY_SPACE = rb"[ \t]"


class PlainText(Format):
    """The format of any file that no other format recognises."""

    def boundary(self, layout: Layout) -> bytes:
        between_lines = BLANK_LINE if layout.joins_lines else LINE_END
        if layout.reading.whole_rows:
            return between_lines
        # A corpus may be one endless line, so a block may end at a space too. But the ends of
        # paragraphs and sentences are found by the text around a space, which must stay together.
        finds_units = layout.joins_lines or layout.reading.splits
        within_line = BETWEEN_WORDS if finds_units else _ANY_SPACE
        if not finds_units and not layout.reading.splits_at_spaces:
            within_line += "|。".encode()  # Chinese and Japanese have no spaces.
        return between_lines + b"|" + within_line

    def extract(self, block: bytes, layout: Layout, tally: Counter[str]) -> bytes:
        return block
