"""How a file is read: the user's choices, what was detected, and what a format must do."""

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

# A table's (id, text), or None for a broken row that may be skipped.
Record = tuple[Any, str] | None


@dataclass(frozen=True)
class Reading:
    """The user's choices for reading.

    Attributes
    ----------
    size
        Bytes in a block.
    unit
        "line", "paragraph" or "sentence". None takes lines, or whole records as rows.
    splits
        Whether lines are split into sentences.
    whole_rows
        Whether a block must not end within a line.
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

    @property
    def skips_files(self) -> bool:
        """Where rows are numbered, a file that is left out would shift them unseen."""
        return self.skip_bad and not self.whole_rows

    @classmethod
    def of(cls, options: FileOptions, size: int, **more: Any) -> Self:
        chosen = options.encoding, options.input_format, options.text_field
        more |= {"unit": options.unit, "skip_bad": options.skip_bad}
        return cls(size, *chosen, splits=options.splits_sentences, **more)


@dataclass(frozen=True)
class Layout:
    """What was detected about one file.

    A table's `header_line` is -1 if it has no header. A file that is whole ends in its `closing`.
    A `wrapper` is the path to the list of records within one JSON object. `namespaces` has the
    number of each namespace that a wiki's dump lists.
    """

    format: str
    reading: Reading
    text_field: str | None = None
    id_field: str | None = None
    delimiter: str = ""
    header_line: int = -1
    columns: Sequence[str] = ()
    closing: str = ""
    wrapper: str = ""
    namespaces: Mapping[str, int] | None = None

    def detected(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "reading"}

    @property
    def is_table(self) -> bool:
        return isinstance(self.reader, TableFormat)

    @property
    def is_streamed(self) -> bool:
        """Whether it can only be cut by reading it from its start."""
        return self.is_table or self.reader.is_binary

    @property
    def reader(self) -> Format:
        return READERS[self.format]()

    @property
    def joins_lines(self) -> bool:
        """Only plain text is hard-wrapped. In other formats, a line is a paragraph already."""
        return self.format == "text" and self.reading.unit in ("paragraph", "sentence")


class MalformedRecordError(Exception):
    """A record cannot be parsed; `offset` is its place in the block."""

    def __init__(self, problem: str, offset: int) -> None:
        super().__init__(problem)
        self.offset = offset


Records = Iterator[tuple[Any, str] | MalformedRecordError]


class Format:
    """A format that can be cut without reading it from its start. `READERS` lists them all."""

    takes_markup = is_binary = has_fields = False

    def recognises(self, file: OpenText, start: str, reading: Reading) -> bool:
        """Judge by the file's name, or by the `start` of its text."""
        return False

    def layout(self, name: str, file: OpenText, reading: Reading) -> Layout:
        if reading.id_field:
            raise InputError(
                f"{file.location} is read as {name}, which has no --id-field. Drop the flag."
            )
        return Layout(name, reading)

    def boundary(self, layout: Layout) -> bytes:
        """Return a pattern just after which the file may be cut."""
        return LINE_END

    def frames(self, file: OpenText) -> Iterator[bytes]:
        """Yield each record's bytes, where the format `is_binary` and is no table."""
        raise NotImplementedError

    def extract(self, block: bytes, layout: Layout, tally: Counter[str]) -> bytes | Records:
        """Return a block's lines of text, or yield each of its records."""
        raise NotImplementedError


class TableFormat(Format):
    """A format that is parsed as it is streamed, from its start."""

    def records(self, file: OpenText, layout: Layout) -> Iterator[Record]:
        raise NotImplementedError

    def extract(self, block: bytes, layout: Layout, tally: Counter[str]) -> Records:
        """Its blocks are its records as JSON."""
        for record in json.loads(block):
            yield (record[0], record[1]) if record else MalformedRecordError("is broken", 0)


class DocumentFormat(TableFormat):
    """A format whose file is parsed whole, as one document."""

    def records(self, file: OpenText, layout: Layout) -> Iterator[Record]:
        content = bytearray()
        for piece in file.pieces():
            content += piece
            if len(content) > file.limit.size:
                raise file.limit.exceeded(file.location, "as one document")
        yield None, content.decode()

    def extract(self, block: bytes, layout: Layout, tally: Counter[str]) -> Records:
        for record in super().extract(block, layout, tally):
            try:
                yield (
                    record
                    if isinstance(record, MalformedRecordError)
                    else (None, self.text_of(record[1], tally))
                )
            except MalformedRecordError as error:
                yield error

    def text_of(self, document: str, tally: Counter[str]) -> str:
        raise NotImplementedError
