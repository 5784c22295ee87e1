"""WARC and WET: the pages and the plain text of a crawl, without their headers.

A file is first split into records by the lengths that they declare, which is fast. Parsing the
records, with warcio, and their pages is left to the tasks that take the blocks.
"""

from __future__ import annotations

import io
import re
from collections import Counter
from collections.abc import Iterator
from typing import IO, Any, NamedTuple

from distembed.corpus.files.text_files import MIB, OpenText, RecordLimit, is_warc
from distembed.corpus.formats import http_bodies
from distembed.corpus.formats.html_page import starts_as_html, visible_text
from distembed.corpus.formats.layout import (
    Format,
    Layout,
    MalformedRecordError,
    ParsedRecords,
    ReadOptions,
    Record,
)
from distembed.corpus.formats.markdown import markdown_text
from distembed.corpus.reading import statistics
from distembed.corpus.reading.blocks import without_marked_words
from distembed.errors import InputError

# The first line of a record's header, and the line with the length of its content.
_VERSION_LINE = re.compile(rb"WARC/\d+\.\d+\s*")
_CONTENT_LENGTH = re.compile(rb"(?im)^content-length:[ \t]*(\d{1,15})[ \t]*\r?$")
_LONGEST_HEADER = MIB
# This much of an overlong record's content shows whether it is text.
_SAMPLE_BYTES = 1 << 16
_READ_BYTES = MIB
# Takes the place of a broken record. It lacks a type, so it is counted when its block is parsed.
_PLACEHOLDER = b"WARC/1.0\r\nContent-Length: 0\r\n\r\n"

# The types of record that describe the crawl, and those that may hold a page.
_PROTOCOL_RECORDS = ("warcinfo", "request", "metadata")
_CONTENT_RECORDS = ("response", "resource", "conversion")
# Crawlers file their logs, arguments and look-ups under schemes such as metadata:, urn: and dns:.
_CRAWLER_FILE = re.compile(r"(?i)(?!(https?|s?ftps?|file):)[a-z][\w+.-]+:|\w+://[^/]+/robots\.txt$")
_HTML_TYPES = ("text/html", "application/xhtml+xml", "application/vnd.wap.xhtml+xml")
_PLAIN_TYPES = ("text/plain", "text/markdown")
_WHOLE_PAGE_STATUSES = ("200", "203")
_LAST_WORD = re.compile(r"\b\w++\Z")


class WebArchive(Format):
    """A crawl. Each page is a record, whose id is its URL."""

    is_binary = True

    def recognises(self, file: OpenText, start: str, reading: ReadOptions) -> bool:
        return is_warc(file.head)

    def layout(self, name: str, file: OpenText, reading: ReadOptions) -> Layout:
        if reading.id_field not in (None, "url"):
            raise InputError(f"The records of {file.location} have only --id-field url. Pass that.")
        return Layout(name, reading, id_field=reading.id_field)

    def frames(self, file: OpenText) -> Iterator[bytes]:
        for number, frame in enumerate(_split_records(file.rewound(), file.limit.size), 1):
            if frame is None:
                problem = f"is damaged or breaks off in record {number:,}. Fetch it again, or pass"
            elif frame.is_cut_short and _holds_text(frame.content, file.limit):
                problem = f"has in record {number:,} {_describe_long_page(file.limit)}. Pass"
            else:
                yield frame.content
                continue
            if not file.skip_bad:
                raise InputError(
                    f"{file.location} {problem} --skip-bad to skip and count such records."
                )
            yield _PLACEHOLDER

    def extract(self, block: bytes, layout: Layout, tally: Counter[str]) -> ParsedRecords:
        offset = 0
        for frame in _split_records(io.BytesIO(block), len(block)):
            content = _PLACEHOLDER if frame is None else frame.content
            try:
                page = _read_page(content, layout.reading.limit, tally)
            except MalformedRecordError as error:
                yield MalformedRecordError(str(error), offset)
            else:
                if page is not None:
                    yield page
            offset += len(content)


# Splitting a file into records.


class _Frame(NamedTuple):
    """A record's bytes with its header, and whether they are only the start of an overlong one."""

    content: bytes
    is_cut_short: bool


def _split_records(stream: IO[bytes], max_bytes: int) -> Iterator[_Frame | None]:
    """Yield each record, or None for a broken one.

    A record of over `max_bytes`, such as a video, is cut short and never held in memory.
    """
    line = _next_filled_line(stream)
    while line:
        frame, line = _read_record(stream, line, max_bytes)
        yield frame
        if frame is None:
            line = _next_version_line(stream)
        elif not line.strip():
            line = _next_filled_line(stream)


def _read_record(
    stream: IO[bytes], first_line: bytes, max_bytes: int
) -> tuple[_Frame | None, bytes]:
    """Read the rest of a record. Return it, or None if it is broken, and the line after it."""
    header = _read_header(stream, first_line)
    declared = _CONTENT_LENGTH.search(header)
    if declared is None:
        return None, b""

    length = int(declared[1])
    is_overlong = length > max_bytes
    content = stream.read(min(length, _SAMPLE_BYTES) if is_overlong else length)
    is_complete = _discard(stream, length - len(content))
    next_line = stream.readline(_LONGEST_HEADER)
    # More text straight after the content shows that the length was wrong.
    ends_as_declared = not next_line.strip() or next_line.startswith(b"WARC/")
    if not is_complete or not ends_as_declared:
        return None, b""

    # Declare the length that was kept, so that the block can be split again.
    start, end = declared.span(1)
    header = header[:start] + b"%d" % len(content) + header[end:]
    return _Frame(header + content, is_overlong), next_line


def _read_header(stream: IO[bytes], first_line: bytes) -> bytes:
    """Return a record's header with the blank line that ends it, or nothing if it is broken."""
    if not _VERSION_LINE.fullmatch(first_line):
        return b""
    header = bytearray(first_line)
    while len(header) < _LONGEST_HEADER:
        line = stream.readline(_LONGEST_HEADER)
        if not line:
            break
        header += line
        if line in (b"\r\n", b"\n"):
            return bytes(header)
    return b""


def _next_filled_line(stream: IO[bytes]) -> bytes:
    """Skip the blank lines between records, of which writers leave more or fewer than two."""
    while line := stream.readline(_LONGEST_HEADER):
        if line.strip(b"\0 \t\r\n"):
            return line.lstrip(b"\0 \t\r")
    return b""


def _next_version_line(stream: IO[bytes]) -> bytes:
    """Skip the rest of a broken record, and return the first line of the next."""
    while line := _next_filled_line(stream):
        if _VERSION_LINE.fullmatch(line):
            return line
    return b""


def _discard(stream: IO[bytes], size: int) -> bool:
    """Read and discard bytes. Return whether there were so many."""
    while size > 0:
        data = stream.read(min(size, _READ_BYTES))
        if not data:
            return False
        size -= len(data)
    return True


# From a record to its text.


def _read_page(content: bytes, limit: RecordLimit, tally: Counter[str]) -> Record | None:
    """Return a record's URL and text. If it has none, count why and return None."""
    record = _parse_record(content)
    if record.rec_type in _PROTOCOL_RECORDS:
        return None
    url = record.rec_headers.get_header("WARC-Target-URI", "")
    headers = record.http_headers or record.rec_headers
    content_type = headers.get_header("Content-Type", "")
    media_type = re.split("[;,]", content_type)[0].strip().lower()
    reason = _reason_to_skip(record, url, media_type)
    if reason:
        tally[reason] += 1
        return None

    body = _read_body(record, limit.size)
    text = http_bodies.decode(body.content, content_type)
    if text is None:
        tally[statistics.UNDECODABLE_PAGES if media_type else statistics.NOT_PAGES] += 1
        return None
    if not media_type and not starts_as_html(text.lstrip()):
        tally[statistics.NOT_PAGES] += 1
        return None
    if len(body.content) > limit.size:
        raise MalformedRecordError(f"({url}) unpacks to {_describe_long_page(limit)}", 0)

    if not body.is_whole or record.rec_headers.get_header("WARC-Truncated"):
        tally[statistics.PAGE_ENDS] += 1
        text = _LAST_WORD.sub("", text)  # What is left of it would be another word.
    if media_type == "text/markdown":
        text = markdown_text(text, tally)
    elif media_type not in _PLAIN_TYPES:
        text = visible_text(text, tally)
    return Record(url, without_marked_words(text, tally))


def _holds_text(content: bytes, limit: RecordLimit) -> bool:
    """Return whether leaving out a record might lose text."""
    try:
        return _read_page(content, limit, Counter()) is not None
    except MalformedRecordError:
        return True


def _parse_record(content: bytes) -> Any:
    """Return warcio's `ArcWarcRecord`."""
    from warcio.exceptions import ArchiveLoadFailed
    from warcio.recordloader import ArcWarcRecordLoader

    loader = ArcWarcRecordLoader(verify_http=False)
    try:
        record = loader.parse_record_stream(io.BytesIO(content), known_format="warc")
    except (ArchiveLoadFailed, AttributeError, EOFError):
        raise MalformedRecordError("is not WARC", 0) from None
    if not record.rec_type:
        raise MalformedRecordError("has no WARC-Type", 0)
    return record


def _reason_to_skip(record: Any, url: str, media_type: str) -> str | None:
    """Return the key under which to count a record whose headers show that it is no page."""
    if record.rec_type == "revisit":
        return statistics.REVISITS
    if record.rec_type not in _CONTENT_RECORDS:
        return statistics.NOT_PAGES
    if record.rec_type != "conversion" and _CRAWLER_FILE.match(url):
        return statistics.CRAWLER_FILES
    if record.http_headers and record.http_headers.get_statuscode() not in _WHOLE_PAGE_STATUSES:
        return statistics.NOT_PAGES
    if media_type and media_type not in _HTML_TYPES + _PLAIN_TYPES:
        return statistics.NOT_PAGES
    return None


def _read_body(record: Any, max_bytes: int) -> http_bodies.Body:
    """Return a record's content without HTTP's codings.

    warcio's `content_stream` would leave stacked codings, zstd and trailers in the text.
    """
    headers = record.http_headers.headers if record.http_headers else []
    codings = []
    for wanted in ("content-encoding", "transfer-encoding"):  # A server applies them in this order.
        for name, value in headers:
            if name.lower() == wanted:
                codings.extend(re.findall(r"[\w-]+", value.lower()))
    return http_bodies.undo_codings(record.raw_stream.read(), codings, max_bytes)


def _describe_long_page(limit: RecordLimit) -> str:
    page = f"a page of over {limit.size / MIB:.3g} MiB"
    return f"{page}, too much for this --memory" if limit.full_need else page
