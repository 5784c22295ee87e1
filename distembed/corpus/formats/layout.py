"""How a file is read: the user's choices, what was detected, and what a format must do.

A format does its work in three steps. It recognises a file, it says how the file is cut into
blocks, and it extracts the text of one block. The last step runs in many tasks at once.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

from distembed.config import BuildOptions, FileOptions, TextOptions
from distembed.config.extensions import READERS
from distembed.corpus.files.text_files import OpenText, RecordLimit
from distembed.corpus.formats.units import LINE_END
from distembed.corpus.tables import Dialect
from distembed.errors import InputError


class MalformedRecordError(Exception):
    """A record cannot be parsed.

    `problem` completes the sentence "The record ...", and `offset` is in bytes from the start of
    the block.
    """

    def __init__(self, problem: str, offset: int) -> None:
        super().__init__(problem)
        self.offset = offset


# Lines whose tokens a file gives one by one. A token may hold a space.
TokenLines = list[list[str]]


class Record(NamedTuple):
    """One document or row of a file. `group` and `order` are its keys under --group-by."""

    id: Any
    text: str | TokenLines
    group: str | None = None
    order: str | None = None


# An error is yielded rather than raised, so that the records after it can still be read.
ParsedRecords = Iterator[Record | MalformedRecordError]


@dataclass(frozen=True)
class ReadOptions:
    """The user's choices for reading. An option that is None is detected for each file.

    Attributes
    ----------
    size
        Bytes in a block.
    encoding, format, text_field, id_field, group_by, order_by
        As the flags of those names.
    unit
        "line", "paragraph" or "sentence". None takes lines, or whole records as rows.
    splits
        Whether lines are split into sentences.
    whole_rows
        Whether the text is read as rows to embed, so that a block must not end within a line.
    names_rows
        Whether those rows go by their ids or their files' names, rather than by their numbers.
    skip_bad
        Whether invalid bytes and broken records are skipped and counted, rather than refused.
    limit
        How long a record may be.
    items
        Whether the corpus holds items rather than prose, as under `--recipe items`.
    splits_at_spaces
        Whether the tokeniser takes whatever lies between spaces.
    """

    size: int
    encoding: str | None = None
    format: str | None = None
    text_field: str | None = None
    id_field: str | None = None
    unit: str | None = None
    splits: bool = False
    whole_rows: bool = False
    names_rows: bool = False
    skip_bad: bool = False
    limit: RecordLimit = RecordLimit()  # noqa: RUF009
    group_by: str | None = None
    order_by: str | None = None
    items: bool = False
    splits_at_spaces: bool = False

    @classmethod
    def of(cls, options: FileOptions, size: int, **other_fields: Any) -> Self:
        """Take the choices from a command's options."""
        reading = cls(
            size=size,
            encoding=options.encoding,
            format=options.input_format,
            text_field=options.text_field,
            unit=options.unit,
            splits=options.splits_sentences,
            skip_bad=options.skip_bad,
        )
        if isinstance(options, TextOptions):
            reading = replace(
                reading,
                group_by=options.group_by,
                order_by=options.order_by,
                items=isinstance(options, BuildOptions) and options.recipe == "items",
                splits_at_spaces=options.tokeniser == "whitespace",
            )
        return replace(reading, **other_fields)

    @property
    def skips_files(self) -> bool:
        """Whether a file that is not text is skipped.

        Where rows are numbered it never is, since that would shift them unseen.
        """
        return self.skip_bad and (self.names_rows or not self.whole_rows)


@dataclass(frozen=True)
class Layout:
    """What was detected about one file.

    Attributes
    ----------
    format
        The name of its format in `READERS`.
    text_field, id_field, group_field, order_field
        The fields of a record that hold its text, its id and its keys, as dotted paths.
    has_lists
        Whether the text field holds lists, as far as the file's start or its schema shows.
    lists_are_tokens
        Whether a list of strings there is a line of tokens, rather than the parts of a text.
    dialect
        For delimited text, how it is written.
    columns
        For CSV, the names of all columns. For Parquet and Arrow, those of the columns to read.
    has_plain_columns
        For Parquet and Arrow, whether each field is a column that holds no lists or objects.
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
    group_field: str | None = None
    order_field: str | None = None
    has_lists: bool = False
    lists_are_tokens: bool = False
    dialect: Dialect = Dialect(",")  # noqa: RUF009
    columns: Sequence[str] = ()
    has_plain_columns: bool = False
    closing: str = ""
    wrapper: str = ""
    namespaces: Mapping[str, int] | None = None

    def detected(self) -> dict[str, Any]:
        """Return every field but the user's `reading`, to be stored as JSON."""
        detected = {name: value for name, value in vars(self).items() if name != "reading"}
        return {**detected, "dialect": vars(self.dialect)}

    @classmethod
    def from_detected(cls, detected: Mapping[str, Any], reading: ReadOptions) -> Self:
        return replace(cls(reading=reading, **detected), dialect=Dialect(**detected["dialect"]))

    @property
    def reader(self) -> Format:
        return READERS[self.format]()

    @property
    def fields(self) -> dict[str, str]:
        """The fields to read, by the part of a `Record` that each gives."""
        fields = {
            "id": self.id_field,
            "text": self.text_field,
            "group": self.group_field,
            "order": self.order_field,
        }
        return {part: field for part, field in fields.items() if field is not None}

    @property
    def is_streamed(self) -> bool:
        """Whether the file can only be cut by reading it from its start."""
        return self.reader.is_streamed or self.reader.is_binary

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
    is_streamed
        Whether it has no boundaries at which its text could be cut without parsing it.
    has_fields
        Whether --text-field applies to it.
    """

    takes_markup = False
    is_binary = False
    is_streamed = False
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
        """Yield each record's bytes. A streamed or binary format is cut so, unless a table."""
        raise NotImplementedError

    def extract(self, block: bytes, layout: Layout, tally: Counter[str]) -> bytes | ParsedRecords:
        """Return a block's lines of text, or yield its records. Count in `tally` what is left."""
        raise NotImplementedError


class DocumentFormat(Format):
    """A format whose file is parsed whole, as one document. A subclass defines `text_of`."""

    is_streamed = True

    def text_of(self, document: str, tally: Counter[str]) -> str:
        """Return the text in a file's content, or raise `MalformedRecordError`."""
        raise NotImplementedError

    def frames(self, file: OpenText) -> Iterator[bytes]:
        content = bytearray()
        for utf8 in file.iter_utf8():
            content += utf8
            if len(content) > file.limit.size:
                raise file.limit.exceeded(file.location, "as one document")
        yield bytes(content)

    def extract(self, block: bytes, layout: Layout, tally: Counter[str]) -> ParsedRecords:
        try:
            yield Record(None, self.text_of(block.decode(), tally))
        except MalformedRecordError as error:
            yield error
