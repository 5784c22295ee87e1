"""How a file is read: the user's choices, what was detected, and what a format must do.

A format does its work in three steps. It recognises a file, it says how the file is cut into
blocks, and it extracts the text of one block. The last step runs in many tasks at once.
"""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from distembed.config import FileOptions
from distembed.config.extensions import READERS
from distembed.corpus.files.text_files import OpenText, RecordLimit
from distembed.corpus.formats.units import LINE_END
from distembed.errors import InputError


class MalformedRecordError(Exception):
    """A record cannot be parsed.

    `problem` completes the sentence "The record ...", and `offset` is in bytes from the start of
    the block.
    """

    def __init__(self, problem: str, offset: int) -> None:
        super().__init__(problem)
        self.offset = offset


# A record's id, which may be None, and its text.
Record = tuple[Any, str]
# An error is yielded rather than raised, so that the records after it can still be read.
ParsedRecords = Iterator[Record | MalformedRecordError]


@dataclass(frozen=True)
class ReadOptions:
    """The user's choices for reading. An option that is None is detected for each file.

    Attributes
    ----------
    size
        Bytes in a block.
    encoding, format, text_field, id_field
        As the flags of those names.
    unit
        "line", "paragraph" or "sentence". None takes lines, or whole records as rows.
    splits
        Whether lines are split into sentences.
    whole_rows
        Whether the text is read as rows to embed, so that a block must not end within a line.
    skip_bad
        Whether invalid bytes and broken records are skipped and counted, rather than refused.
    limit
        How long a record may be.
    """

    size: int
    encoding: str | None = None
    format: str | None = None
    text_field: str | None = None
    id_field: str | None = None
    unit: str | None = None
    splits: bool = False
    whole_rows: bool = False
    skip_bad: bool = False
    limit: RecordLimit = RecordLimit()  # noqa: RUF009

    @classmethod
    def of(cls, options: FileOptions, size: int, **other_fields: Any) -> Self:
        """Take the choices from a command's options."""
        return cls(
            size=size,
            encoding=options.encoding,
            format=options.input_format,
            text_field=options.text_field,
            unit=options.unit,
            splits=options.splits_sentences,
            skip_bad=options.skip_bad,
            **other_fields,
        )

    @property
    def skips_files(self) -> bool:
        """Whether a file that is not text is skipped.

        Where rows are numbered it never is, since that would shift them unseen.
        """
        return self.skip_bad and not self.whole_rows


@dataclass(frozen=True)
class Layout:
    """What was detected about one file.

    Attributes
    ----------
    format
        The name of its format in `READERS`.
    text_field, id_field
        The fields of a record that hold its text and its id, as dotted paths.
    delimiter, header_line
        For CSV, the character between fields, and the index of the header's line or else -1.
    columns
        For CSV, the names of all columns. For Parquet and Arrow, those of the columns to read.
    closing
        Text in which the file ends if it is complete.
    wrapper
        For JSON, the path to the list of records within one outer object.
    namespaces
        For a wiki's dump, the number of each namespace that it lists.
    """

    format: str
    reading: ReadOptions
    text_field: str | None = None
    id_field: str | None = None
    delimiter: str = ""
    header_line: int = -1
    columns: Sequence[str] = ()
    closing: str = ""
    wrapper: str = ""
    namespaces: Mapping[str, int] | None = None

    def detected(self) -> dict[str, Any]:
        """Return every field but the user's `reading`, to be stored as JSON."""
        return {name: value for name, value in vars(self).items() if name != "reading"}

    @property
    def reader(self) -> Format:
        return READERS[self.format]()

    @property
    def is_table(self) -> bool:
        return isinstance(self.reader, TableFormat)

    @property
    def is_streamed(self) -> bool:
        """Whether the file can only be cut by reading it from its start."""
        return self.is_table or self.reader.is_binary

    @property
    def joins_lines(self) -> bool:
        """Whether the lines of a paragraph are joined.

        Only plain text is hard-wrapped. In other formats, a line is a paragraph already.
        """
        return self.format == "text" and self.reading.unit in ("paragraph", "sentence")


class Format:
    """A format of corpus files. By default, it can be cut at any line's end.

    Attributes
    ----------
    takes_markup
        Whether its files may start as XML does. For other formats, that is refused.
    is_binary
        Whether it reads the file's bytes itself, rather than decoded text.
    has_fields
        Whether --text-field applies to it.
    """

    takes_markup = False
    is_binary = False
    has_fields = False

    def recognises(self, file: OpenText, start: str, reading: ReadOptions) -> bool:
        """Judge by the file's name, or by the `start` of its text, without leading spaces."""
        return False

    def layout(self, name: str, file: OpenText, reading: ReadOptions) -> Layout:
        """Detect what is needed to read any block of the file. `name` is this format's."""
        if reading.id_field:
            raise InputError(
                f"{file.location} is read as {name}, which has no --id-field. Drop the flag."
            )
        return Layout(name, reading)

    def boundary(self, layout: Layout) -> bytes:
        """Return a regular expression just after which the file may be cut."""
        return LINE_END

    def frames(self, file: OpenText) -> Iterator[bytes]:
        """Yield each record's bytes. Only a binary format that is no table is cut in this way."""
        raise NotImplementedError

    def extract(self, block: bytes, layout: Layout, tally: Counter[str]) -> bytes | ParsedRecords:
        """Return a block's lines of text, or yield its records. Count in `tally` what is left."""
        raise NotImplementedError


class TableFormat(Format):
    """A format that must be parsed from its start. Its blocks are its parsed records, as JSON."""

    def records(self, file: OpenText, layout: Layout) -> Iterator[Record | None]:
        """Yield each record of the file, or None for a broken one that is to be skipped."""
        raise NotImplementedError

    def extract(self, block: bytes, layout: Layout, tally: Counter[str]) -> ParsedRecords:
        for row in json.loads(block):
            if row is None:
                yield MalformedRecordError("is broken", 0)
            else:
                record_id, text = row
                yield record_id, text


class DocumentFormat(TableFormat):
    """A format whose file is parsed whole, as one document. A subclass defines `text_of`."""

    def text_of(self, document: str, tally: Counter[str]) -> str:
        """Return the text in a file's content, or raise `MalformedRecordError`."""
        raise NotImplementedError

    def records(self, file: OpenText, layout: Layout) -> Iterator[Record | None]:
        content = bytearray()
        for utf8 in file.iter_utf8():
            content += utf8
            if len(content) > file.limit.size:
                raise file.limit.exceeded(file.location, "as one document")
        yield None, content.decode()

    def extract(self, block: bytes, layout: Layout, tally: Counter[str]) -> ParsedRecords:
        for _, document in json.loads(block):
            try:
                yield None, self.text_of(document, tally)
            except MalformedRecordError as error:
                yield error
