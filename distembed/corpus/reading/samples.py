"""Reading a little of a corpus, from places spread over all of it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from distembed.corpus.files.archives import NotTextError
from distembed.corpus.files.containers import members_of, reported
from distembed.corpus.files.own_outputs import OwnOutputError
from distembed.corpus.files.source_file import SourceFile
from distembed.corpus.formats.columnar import open_parquet
from distembed.corpus.formats.detection import detect_layout
from distembed.corpus.formats.layout import Reading
from distembed.corpus.reading import statistics
from distembed.corpus.reading.blocks import read_block, stream_blocks
from distembed.corpus.reading.whole_files import blocks_of, is_container, member_text

_PLACES, _BYTES_PER_PLACE = 12, 2 << 20


def sample_text(files: Sequence[SourceFile], reading: Reading) -> Iterator[tuple[bytes, float]]:
    """Yield stretches of text, each with how many times as much of the corpus it stands for."""
    sizes = np.array([max(file.size, 1) for file in files])
    total = int(sizes.sum())
    if total <= _PLACES * _BYTES_PER_PLACE // 2:
        chosen = {at: (_PLACES, int(size)) for at, size in enumerate(sizes)}
    else:  # Tiny files take more places to make up a sample.
        places = _PLACES * int(np.clip(_BYTES_PER_PLACE // np.median(sizes) // 4, 1, 100))
        hits = np.searchsorted(np.cumsum(sizes), (np.arange(places) + 0.5) * total / places)
        chosen = {at: (min(n, _PLACES), total * n // places) for at, n in Counter(hits).items()}
    for at, (blocks, stands_for) in chosen.items():
        try:
            texts, share = _some_of(files[at], replace(reading, size=_BYTES_PER_PLACE), blocks)
        except NotTextError as error:
            if reading.skips_files or isinstance(error, OwnOutputError):
                continue
            raise
        yield from ((text, stands_for / (share * sizes[at])) for text in texts)


def _some_of(file: SourceFile, reading: Reading, most: int) -> tuple[list[bytes], float]:
    """Return the text of some blocks, and the share of the file that they are."""
    tally: Counter[str] = Counter()
    if is_container(file, reading):
        return _some_members(file, reading, most * reading.size)
    with file.text(reading) as text:
        layout = detect_layout(text, reading)
        if text.has_ranges and not layout.is_streamed and file.size > most * reading.size:
            starts = range(0, file.size, -(-file.size // most))
            spans = [(start, min(start + reading.size, file.size)) for start in starts]
            blocks = [read_block(file, layout, span, False) for span in spans]
            size = sum(len(block.content) for block in blocks)
            return [block.text(tally) for block in blocks], max(size, 1) / file.size
        texts = []
        for block in stream_blocks(text, layout):
            texts.append(block.text(tally))
            if len(texts) == most and not block.ends_file:
                if layout.format == "parquet":
                    return texts, tally[statistics.DOCUMENTS] / open_parquet(text).metadata.num_rows
                return texts, min(1, text.stored.tell() / max(file.size, 1))
    return texts, 1


def _some_members(file: SourceFile, reading: Reading, most: int) -> tuple[list[bytes], float]:
    text, tally = bytearray(), Counter[str]()
    with file.open() as stored, reported(file.location):
        for member in members_of(file.location, stored, file.size, tally):
            for block in blocks_of(member_text(file.location, member, reading), reading, tally):
                text += block.text(tally)
                if len(text) > most:
                    return [bytes(text)], min(1, stored.tell() / max(file.size, 1))
    return [bytes(text)], 1
