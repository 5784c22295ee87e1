"""Reading a little of a corpus, from places spread over all of it, to estimate the whole."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from distembed.corpus.events import corpus_lines
from distembed.corpus.files.compression import ContainerError, NotTextError
from distembed.corpus.files.containers import archive_errors, members_of
from distembed.corpus.files.own_outputs import OwnOutputError
from distembed.corpus.files.source_file import SourceFile
from distembed.corpus.files.text_files import OpenText
from distembed.corpus.formats.columnar import open_parquet
from distembed.corpus.formats.detection import detect_layout
from distembed.corpus.formats.layout import Layout, ReadOptions
from distembed.corpus.reading import statistics
from distembed.corpus.reading.blocks import Lines, read_block, stream_blocks
from distembed.corpus.reading.whole_files import member_blocks

# A sample is a block from each of so many places.
_PLACES = 12
_BYTES_PER_PLACE = 2 << 20
# Where files are much smaller than a block, up to this many times as many places are taken.
_MAX_PLACES_FACTOR = 100


class _ChosenFile(NamedTuple):
    """A file to sample, the blocks to read of it, and the bytes of corpus that it stands for."""

    position: int
    max_blocks: int
    corpus_bytes: int


class _FileSample(NamedTuple):
    """The text of some of a file's blocks, and the fraction of the file that they are."""

    texts: list[Lines]
    fraction: float


def sample_text(files: Sequence[SourceFile], reading: ReadOptions) -> Iterator[tuple[Lines, float]]:
    """Yield samples of text, each with how many times as much of the corpus it stands for."""
    sizes = np.array([max(file.size, 1) for file in files])
    reading = replace(reading, size=_BYTES_PER_PLACE)
    for chosen in _choose_files(sizes):
        try:
            sample = _sample_file(files[chosen.position], reading, chosen.max_blocks)
        except NotTextError as error:
            if reading.skips_files or isinstance(error, OwnOutputError):
                continue
            raise
        sampled_bytes = sample.fraction * sizes[chosen.position]
        for text in sample.texts:
            yield text, chosen.corpus_bytes / sampled_bytes


def _choose_files(sizes: np.ndarray) -> list[_ChosenFile]:
    """Choose files in proportion to their sizes in bytes. A small corpus is taken whole."""
    total = int(sizes.sum())
    if total <= _PLACES * _BYTES_PER_PLACE // 2:
        return [_ChosenFile(position, _PLACES, int(size)) for position, size in enumerate(sizes)]

    files_per_block = _BYTES_PER_PLACE // np.median(sizes)
    places = _PLACES * int(np.clip(files_per_block // 4, 1, _MAX_PLACES_FACTOR))
    # Lay the files end to end, space the places evenly, and count how many fall in each file.
    offsets = (np.arange(places) + 0.5) * total / places
    hits_by_file = Counter(np.searchsorted(np.cumsum(sizes), offsets))
    return [
        _ChosenFile(position, min(hits, _PLACES), total * hits // places)
        for position, hits in hits_by_file.items()
    ]


def _sample_file(file: SourceFile, reading: ReadOptions, max_blocks: int) -> _FileSample:
    max_bytes = max_blocks * reading.size
    try:
        with file.text(reading) as text:
            layout = detect_layout(text, reading)
            if text.has_ranges and not layout.is_streamed and file.size > max_bytes:
                return _spaced_blocks(file, layout, max_blocks)
            return _first_blocks(file, text, layout, max_blocks)
    except ContainerError:
        return _first_members(file, reading, max_bytes)


def _spaced_blocks(file: SourceFile, layout: Layout, count: int) -> _FileSample:
    """Sample a file that can be read anywhere, at evenly spaced places."""
    blocks = []
    for start in range(0, file.size, math.ceil(file.size / count)):
        stop = min(start + layout.reading.size, file.size)
        blocks.append(read_block(file, layout, (start, stop), is_first=False))
    texts = [lines for block in blocks for lines in corpus_lines(block, Counter())]
    bytes_read = sum(len(block.content) for block in blocks)
    return _FileSample(texts, max(bytes_read, 1) / file.size)


def _first_blocks(file: SourceFile, text: OpenText, layout: Layout, count: int) -> _FileSample:
    """Sample a file from its start."""
    tally: Counter[str] = Counter()
    texts: list[Lines] = []
    for number, block in enumerate(stream_blocks(text, layout), 1):
        texts.extend(corpus_lines(block, tally))
        if number < count or block.ends_file:
            continue
        if layout.format == "parquet":
            # Its reader jumps about in the file, so only the rows tell how far it has come.
            with open_parquet(text.location, text.stream) as table:
                return _FileSample(texts, tally[statistics.DOCUMENTS] / table.metadata.num_rows)
        return _FileSample(texts, _fraction_read(file, text.stored.tell()))
    return _FileSample(texts, 1)


def _first_members(file: SourceFile, reading: ReadOptions, max_bytes: int) -> _FileSample:
    """Sample an archive from its start."""
    tally: Counter[str] = Counter()
    # Lists of tokens are gathered apart from other text.
    texts = {False: bytearray(), True: bytearray()}

    def sample(fraction: float) -> _FileSample:
        lines = [Lines(bytes(text), is_split) for is_split, text in texts.items() if text]
        return _FileSample(lines, fraction)

    with file.open() as stored, archive_errors(file.location):
        for member in members_of(file.location, stored, file.size, tally):
            for block in member_blocks(file.location, member, reading, tally):
                for lines in corpus_lines(block, tally):
                    texts[lines.is_split] += lines.text
                if sum(map(len, texts.values())) > max_bytes:
                    return sample(_fraction_read(file, stored.tell()))
    return sample(1)


def _fraction_read(file: SourceFile, position: int) -> float:
    return min(1, position / max(file.size, 1))
