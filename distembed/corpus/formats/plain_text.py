"""Plain text, all of which counts."""

from __future__ import annotations

from collections import Counter

from distembed.corpus.formats.layout import Format, Layout
from distembed.corpus.formats.units import BETWEEN_WORDS, BLANK_LINE, LINE_END


class PlainText(Format):
    def boundary(self, layout: Layout) -> bytes:
        between_lines = BLANK_LINE if layout.joins_lines else LINE_END
        if layout.reading.whole_rows:
            return between_lines
        within_line = BETWEEN_WORDS if layout.joins_lines or layout.reading.splits else rb"[ \t]"
        return between_lines + b"|" + within_line

    def extract(self, block: bytes, layout: Layout, tally: Counter[str]) -> bytes:
        return block
