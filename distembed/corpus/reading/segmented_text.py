"""Marking the text that its author has segmented, so that it keeps its words.

A file is judged by its start alone, so the verdict is the same however the file is cut.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache

from distembed.corpus.files.source_file import SourceFile
from distembed.corpus.formats.layout import ReadOptions
from distembed.corpus.reading.blocks import Lines
from distembed.corpus.reading.whole_files import file_blocks
from distembed.corpus.tokens.segmenter import SAMPLE_BYTES, is_segmented


def marked_by_start(file_lines: Iterable[Lines]) -> Iterator[Lines]:
    """Mark all the lines of a file, which are given from its start."""
    rest = iter(file_lines)
    start = []
    start_bytes = 0
    for lines in rest:
        start.append(lines)
        start_bytes += len(lines.text)
        if start_bytes >= SAMPLE_BYTES:
            break
    sample = b"".join(lines.text[:SAMPLE_BYTES] for lines in start)
    verdict = is_segmented(sample)
    while start:
        yield start.pop(0)._replace(is_segmented=verdict)
    for lines in rest:
        yield lines._replace(is_segmented=verdict)


def marked_by_file(
    some_lines: Iterable[Lines], file: SourceFile, reading: ReadOptions
) -> Iterator[Lines]:
    """Mark lines from anywhere in a file. Its start is read again, unless they are ASCII."""
    for lines in some_lines:
        if lines.is_split or lines.text.isascii():
            yield lines
        else:
            yield lines._replace(is_segmented=_starts_segmented(file, reading))


@lru_cache(maxsize=256)
def _starts_segmented(file: SourceFile, reading: ReadOptions) -> bool:
    tally: Counter[str] = Counter()  # The file is counted where its first partition is read.
    blocks = file_blocks(file, replace(reading, size=SAMPLE_BYTES), tally)
    file_lines = (lines for block in blocks for lines in block.lines(tally))
    return next(marked_by_start(file_lines), Lines(b"")).is_segmented
