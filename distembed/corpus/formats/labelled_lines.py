"""fastText's files for classification: a text to a line, among words like `__label__sport`."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from distembed.corpus.files.text_files import OpenText
from distembed.corpus.formats.layout import Format, Layout, ParsedRecords, ReadOptions, Record

# As in fastText, a label may stand anywhere on its line, and runs to the next space.
_LABEL = re.compile(r"(?<!\S)__label__(\S*)\s*")


class LabelledLines(Format):
    """Each line is a record, whose labels are not text."""

    def recognises(self, file: OpenText, start: str, reading: ReadOptions) -> bool:
        # With --text-field, the user means it to be read as a table.
        return not reading.text_field and are_labelled(start.splitlines())

    def extract(self, block: bytes, layout: Layout, tally: Counter[str]) -> ParsedRecords:
        for line in block.splitlines():
            _, text = split_labels(line.decode())
            yield Record(None, text)


def are_labelled(lines: Sequence[str]) -> bool:
    """Return whether the first line has a label, and so do at least half of all with text."""
    has_label = [bool(_LABEL.search(line)) for line in lines if line.strip()]
    return bool(has_label) and has_label[0] and 2 * sum(has_label) >= len(has_label)


def split_labels(line: str) -> tuple[list[str], str]:
    """Return a line's labels, without their prefix, and its text."""
    return _LABEL.findall(line), _LABEL.sub("", line).strip()
