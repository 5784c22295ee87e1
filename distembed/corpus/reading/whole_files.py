"""Reading a file from its start: its own text, or that of each member if it is an archive."""

from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, closing, suppress
from dataclasses import replace

from distembed.corpus.files.compression import ContainerError, NotTextError
from distembed.corpus.files.containers import Member, archive_errors, members_of
from distembed.corpus.files.own_outputs import OwnOutputError
from distembed.corpus.files.source_file import SourceFile
from distembed.corpus.files.text_files import OpenText, open_text
from distembed.corpus.formats.detection import detect_layout
from distembed.corpus.formats.layout import ReadOptions
from distembed.corpus.reading import statistics
from distembed.corpus.reading.blocks import Block, stream_blocks
from distembed.errors import InputError
from distembed.store.location import Location


def file_blocks(
    file: SourceFile, reading: ReadOptions, tally: Counter[str]
) -> Generator[Block, None, None]:
    """Yield all the blocks of a file. Count it in `tally`, as read or as skipped."""
    try:
        with file.text(reading) as text:
            yield from _text_blocks(text, reading, tally)
    except ContainerError:
        with file.open() as stored, archive_errors(file.location):
            for member in members_of(file.location, stored, file.size, tally):
                yield from member_blocks(file.location, member, reading, tally)
    except OwnOutputError:
        tally[statistics.OWN_OUTPUTS] += 1
    except NotTextError as error:
        _skip_or_refuse(error, reading, tally)


def member_blocks(
    archive: Location, member: Member, reading: ReadOptions, tally: Counter[str]
) -> Iterator[Block]:
    """Do the same for a member of an archive. An archive within an archive is not text."""
    try:
        with member_text(archive, member, reading) as text:
            yield from _text_blocks(text, reading, tally)
    except NotTextError as error:
        _skip_or_refuse(error, reading, tally)


def member_text(
    archive: Location, member: Member, reading: ReadOptions
) -> AbstractContextManager[OpenText]:
    """Open a member as text. Messages name it as if the archive were a folder."""
    location = archive / member.name
    return open_text(location, reading.encoding, reading.skip_bad, reading.limit, member.stream)


def starts_with_tokens(file: SourceFile, reading: ReadOptions) -> bool:
    """Return whether a file, or an archive's first member, starts with lists of tokens."""
    # After an error, the task that reads the file will refuse it or skip it.
    with suppress(InputError), closing(file_blocks(file, reading, Counter())) as blocks:
        block = next(blocks, None)
        if block and block.layout.has_lists:
            # A schema shows that there are lists, but not what they hold.
            runs = block.lines(Counter())
            return block.layout.lists_are_tokens or any(lines.is_split for lines in runs)
    return False


def _text_blocks(text: OpenText, reading: ReadOptions, tally: Counter[str]) -> Iterator[Block]:
    layout = detect_layout(text, reading)
    tally[statistics.kind_of(text, layout)] += 1
    yield from stream_blocks(text, layout)


def _skip_or_refuse(error: NotTextError, reading: ReadOptions, tally: Counter[str]) -> None:
    """Count a file that is not text, or else refuse it and say whether it could be skipped."""
    if reading.skips_files:
        tally[statistics.NOT_TEXT] += 1
    elif replace(reading, skip_bad=True).skips_files:
        raise NotTextError(f"{error} To skip all such files, pass --skip-bad.") from None
    else:
        raise error
