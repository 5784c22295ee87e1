"""The one way in which text files are opened: decompressed, then decoded to UTF-8.

A file's byte order mark names its encoding. Without one, `--encoding` does, or else a declaration
in its markup, or else it is UTF-8. Nothing is guessed.
"""

from __future__ import annotations

import codecs
import io
import math
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import IO, Any

from w3lib.encoding import html_body_declared_encoding, read_bom

from distembed.corpus.files.compression import (
    ARCHIVE_SUFFIXES,
    COLUMNAR_MAGICS,
    MAGICS_THAT_NEED_SEEKING,
    ContainerError,
    NotTextError,
    open_bytes,
    seekable_copy,
)
from distembed.errors import InputError
from distembed.store.location import Location

MIB = 1 << 20
# A file's head is this much of its start. Its format is judged by that.
HEAD_BYTES = 1 << 16
# The most bytes in a line, a field or a document that is parsed whole.
LONGEST_RECORD = 64 * MIB
# What Python's "replace" puts for invalid bytes. It stands there until their word is dropped.
BAD_BYTES_MARK = "\N{REPLACEMENT CHARACTER}"

_READ_BYTES = MIB
# The largest file that `read_lines` holds in memory.
_LARGEST_SMALL_FILE = 4 * LONGEST_RECORD

# How files that are not text start, and what a message calls them.
_BINARY_KINDS = {
    rb"%PDF-\d": "a PDF",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a": "an image",
    rb"\{\\rtf1|\xd0\xcf\x11\xe0": "an office document",
    rb"\x1f\x8b": "an archive within an archive",
    rb"\x80[\x02-\x05]": "a pickle, which is never opened",
}
# How the small files start that tools leave in place of data; the tool; and its command to fetch.
_PLACEHOLDERS = {
    b"version https://git-lfs": ("Git LFS", "git lfs pull"),
    b"/annex/objects/": ("git-annex", "git annex get"),
    b"outs:\n- md5: ": ("DVC", "dvc pull"),
}
_LONGEST_PLACEHOLDER = 1024
# Text has no NUL among so many of its first characters. Binary files and misread UTF-16 do.
_CHARACTERS_WITHOUT_NUL = 1024


@dataclass(frozen=True)
class RecordLimit:
    """What memory allows in reading a file.

    Attributes
    ----------
    size
        The longest record that may be read, in bytes.
    full_need
        If memory is why that is less than `LONGEST_RECORD`, the memory that the full length would
        need, as a message shows it.
    room
        The bytes of memory in which a file must be unpacked.
    """

    size: int = LONGEST_RECORD
    full_need: str = ""
    room: float = math.inf

    def exceeded(self, location: Location, where: str) -> InputError:
        """Return the error for a record that is too long. `where` is as in "in one line"."""
        fact = f"{location} has a record of over {self.size / MIB:.3g} MiB {where}"
        if not self.full_need:
            return InputError(f"{fact}. Break it into lines.")
        return InputError(
            f"{fact}, and one of {LONGEST_RECORD // MIB} MiB needs {self.full_need} of memory. "
            "Raise --memory, use fewer threads, or break it into lines."
        )


class UndecodableError(InputError):
    """Bytes that are not valid in the file's encoding. `fact` is the message without a remedy."""

    def __init__(self, location: Location, encoding: str, offset: int) -> None:
        super().__init__(location, encoding, offset)
        self.fact = f"{location} is not valid {encoding} at byte {offset:,}."

    def __str__(self) -> str:
        return (
            f"{self.fact} Name its encoding, as in --encoding cp1252. In a corpus, --skip-bad "
            "skips and counts stray bytes."
        )


@dataclass
class OpenText:
    """An open file whose head has been read. Its content can be read once.

    Attributes
    ----------
    start
        The offset at which the text starts: the length of any byte order mark.
    head
        The first unpacked bytes after that mark.
    stream
        The unpacked bytes, positioned after the head.
    stored
        The bytes as they are stored. Its position tells how much of the file has been read.
    skip_bad
        Whether invalid bytes become `BAD_BYTES_MARK` rather than an error.
    """

    location: Location
    compression: str | None
    encoding: str
    start: int
    head: bytes
    stream: IO[bytes]
    stored: IO[bytes]
    skip_bad: bool
    limit: RecordLimit

    @property
    def has_ranges(self) -> bool:
        """Whether byte ranges of the file can be read on their own."""
        return self.compression is None and self.encoding == "utf-8" and self.stream.seekable()

    @cached_property
    def suffix(self) -> str:
        """The name's ending in lower case, less any compression's: ".csv" for "A.CSV.gz"."""
        name = self.location.name.lower()
        for archive_suffix in ARCHIVE_SUFFIXES:
            name = name.removesuffix(archive_suffix)
        return os.path.splitext(name)[1]

    def preview(self) -> str:
        """Return the head as text, whether or not it is valid. Its lines end in "\\n"."""
        return self.head.decode(self.encoding, "replace").replace("\r\n", "\n").replace("\r", "\n")

    def check_head(self) -> None:
        """Raise if the head is invalid in the file's encoding."""
        if not _is_binary_format(self.head):
            next(self.iter_utf8())

    def rewound(self) -> IO[bytes]:
        """Return the bytes from the start, for a format that reads them itself."""
        return io.BufferedReader(ForwardOnly(self.stream, self.head))

    def iter_text(self, errors: str | None = None) -> Iterator[str]:
        """Yield the whole text, about a MiB at a time. `errors` is as for `bytes.decode`."""
        if errors is None:
            errors = "replace" if self.skip_bad else "strict"
        decoder = codecs.getincrementaldecoder(self.encoding)(errors)
        raw = self.head
        bytes_read = self.start
        while True:
            bytes_read += len(raw)
            is_at_end = not raw
            try:
                text = decoder.decode(raw, final=is_at_end)
            except UnicodeDecodeError as error:
                # The error's bytes end where ours do, but may start with some of the last read.
                offset = bytes_read - len(error.object) + error.start
                raise UndecodableError(self.location, self.encoding, offset) from None
            except UnicodeError:  # UTF-16's decoder says so of a missing byte order mark.
                raise UndecodableError(self.location, self.encoding, self.start) from None
            yield text
            if is_at_end:
                return
            raw = self.stream.read(_READ_BYTES)

    def iter_utf8(self) -> Iterator[bytes]:
        """Yield the whole text as valid UTF-8, about a MiB at a time."""
        for text in self.iter_text():
            yield text.encode(errors="replace")

    def lines(self, errors: str | None = None) -> Iterator[str]:
        """Yield each line without its end, whichever that is."""
        unfinished = ""
        for text in self._with_unified_line_ends(errors):
            unfinished += text
            if "\n" in text:
                *finished, unfinished = unfinished.split("\n")
                yield from finished
            elif len(unfinished) > self.limit.size:
                raise self.limit.exceeded(self.location, "in one line")
        if unfinished:
            yield unfinished

    def _with_unified_line_ends(self, errors: str | None) -> Iterator[str]:
        # This decoder holds back a final "\r" until it sees whether "\n" follows.
        newlines = io.IncrementalNewlineDecoder(None, translate=True)
        for text in self.iter_text(errors):
            yield newlines.decode(text)
        yield newlines.decode("", final=True)


@contextmanager
def open_text(
    location: Location,
    encoding: str | None = None,
    skip_bad: bool = False,
    limit: RecordLimit | None = None,
    stored: IO[bytes] | None = None,
) -> Iterator[OpenText]:
    """Open a file as text. It may be open already, as `stored`.

    A byte order mark overrules `encoding`. A file that is not text raises `NotTextError`, and an
    archive of several files raises `ContainerError`.
    """
    if limit is None:
        limit = RecordLimit()
    with open_bytes(location, stored, limit.room) as opened, ExitStack() as stack:
        head = opened.stream.read(HEAD_BYTES)
        if is_tar(head):
            raise ContainerError(location, "tar")
        marked, mark = read_bom(head)
        # Browsers, which w3lib follows, take UTF-32's mark for UTF-16's. Python's codec knows it.
        if mark is None or (encoding and codecs.lookup(encoding).name == "utf-32"):
            marked = None
            mark = b""
        chosen = codecs.lookup(marked or encoding or _declared_encoding(head) or "utf-8").name
        if not _is_binary_format(head):
            _refuse_placeholder(location, head)
            _refuse_binary(location, head, chosen, is_named=encoding is not None)
        file = OpenText(
            location=location,
            compression=opened.compression,
            encoding=chosen,
            start=len(mark),
            head=head[len(mark) :],
            stream=opened.stream,
            stored=opened.stored,
            skip_bad=skip_bad,
            limit=limit,
        )
        if opened.compression and head.startswith(MAGICS_THAT_NEED_SEEKING):
            file.stream = stack.enter_context(seekable_copy(file.rewound()))
        yield file


def lines_of(location: Location, encoding: str | None = None) -> Iterator[str]:
    """Yield a file's lines without their ends."""
    with open_text(location, encoding) as file:
        yield from file.lines()


def read_lines(location: Location, encoding: str | None = None) -> list[str]:
    """Read a small file whole, and return its lines without their ends."""
    lines = []
    size = 0
    with open_text(location, encoding) as file:
        for line in file.lines():
            lines.append(line)
            size += len(line) + 1
            if size > _LARGEST_SMALL_FILE:
                raise InputError(
                    f"{location} has over {_LARGEST_SMALL_FILE // MIB} MiB, too much for a list, a "
                    "benchmark or a configuration. Check the path."
                )
    return lines


def unify_line_ends(text: bytes) -> bytes:
    """End every line in "\\n"."""
    if b"\r" not in text:
        return text
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def is_tar(head: bytes) -> bool:
    """Look for tar's magic, and for the padding after a name, which text would not have."""
    return head[257:263] in (b"ustar\0", b"ustar ") and b"\0" in head[:257]


def is_warc(head: bytes) -> bool:
    return head.lstrip().startswith((b"WARC/1.", b"WARC/0."))


def binary_kind(head: bytes) -> str | None:
    """Name the kind of file, such as "a PDF", if its first bytes show that it is not text."""
    for pattern, kind in _BINARY_KINDS.items():
        if re.match(pattern, head):
            return kind
    return None


def _declared_encoding(head: bytes) -> str | None:
    """Return the encoding that an XML or HTML file declares."""
    if not head.lstrip().startswith(b"<"):
        return None
    declared = html_body_declared_encoding(head)
    # Markup that could be read as ASCII is wrong to declare UTF-16 or UTF-32.
    return None if declared is None or declared.startswith("utf") else declared


def _is_binary_format(head: bytes) -> bool:
    """Return whether this is a format that we read, although it is not text throughout."""
    return head.startswith(COLUMNAR_MAGICS) or is_warc(head)


def _refuse_placeholder(location: Location, head: bytes) -> None:
    for start, (tool, command) in _PLACEHOLDERS.items():
        if head.startswith(start) and len(head) < _LONGEST_PLACEHOLDER:
            raise InputError(f"{location} is a {tool} placeholder, not the data. Run `{command}`.")


def _refuse_binary(location: Location, head: bytes, encoding: str, is_named: bool) -> None:
    """Refuse a file that is not text in this encoding."""
    kind = binary_kind(head)
    if kind is not None:
        raise NotTextError(f"{location} is {kind}. Extract its text, or leave it out.")
    has_mark = read_bom(head)[0] is not None or head.startswith(codecs.BOM_UTF32_BE)
    if encoding in ("utf-16", "utf-32") and not has_mark:
        raise InputError(
            f"{location} has no byte order mark. Pass --encoding {encoding}-le or {encoding}-be."
        )
    if is_named and encoding == "utf-8":
        return
    position = head.decode(encoding, "replace").find("\0", 0, _CHARACTERS_WITHOUT_NUL)
    if position >= 0:
        raise NotTextError(
            f"{location} has a NUL at character {position + 1:,}. If it is binary, leave it out. "
            "If it is UTF-16 or UTF-32, pass --encoding utf-16-le, utf-16-be or utf-32. If the NUL "
            "is a stray one, pass --encoding utf-8."
        )


class ForwardOnly(io.RawIOBase):
    """Hides a stream's `seek`, and puts back any `head` that has been read from it."""

    def __init__(self, rest: Any, head: bytes = b"") -> None:
        self._head = io.BytesIO(head)
        self._rest = rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._head.readinto(buffer) or self._rest.readinto(buffer)
