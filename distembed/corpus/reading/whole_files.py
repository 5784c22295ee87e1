"""Reading a file from its start: its own text, or that of each file in it."""

from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager

from distembed.corpus.files.archives import ContainerError, NotTextError
from distembed.corpus.files.containers import Member, members_of, reported
from distembed.corpus.files.own_outputs import OwnOutputError
from distembed.corpus.files.source_file import SourceFile
from distembed.corpus.files.text_files import OpenText, open_text
from distembed.corpus.formats.detection import detect_layout
from distembed.corpus.formats.layout import Reading
from distembed.corpus.reading import statistics
from distembed.corpus.reading.blocks import Block, stream_blocks
from distembed.store.location import Location


def is_container(file: SourceFile, reading: Reading) -> bool:
    try:
        with file.text(reading):
            return False
    except NotTextError as error:
        return isinstance(error, ContainerError)


def whole_file(file: SourceFile, reading: Reading, tally: Counter[str]) -> Iterator[Block]:
    try:
        yield from blocks_of(file.text(reading), reading, tally, passed=ContainerError)
    except ContainerError:
        with file.open() as stored, reported(file.location):
            for member in members_of(file.location, stored, file.size, tally):
                yield from blocks_of(member_text(file.location, member, reading), reading, tally)


def member_text(
    archive: Location, member: Member, reading: Reading
) -> AbstractContextManager[OpenText]:
    choices = reading.encoding, reading.skip_bad, reading.limit
    return open_text(archive / member.name, *choices, member.stream)


def blocks_of(
    opening: AbstractContextManager[OpenText],
    reading: Reading,
    tally: Counter[str],
    passed: type[Exception] | tuple[()] = (),
) -> Iterator[Block]:
    try:
        with opening as text:
            layout = detect_layout(text, reading)
            tally[statistics.kind_of(text, layout)] += 1
            yield from stream_blocks(text, layout)
    except OwnOutputError:
        tally[statistics.OWN_OUTPUTS] += 1
    except NotTextError as error:
        if isinstance(error, passed) or not reading.skips_files:
            raise
        tally[statistics.NOT_TEXT] += 1
