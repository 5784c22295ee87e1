"""WARC and WET: the pages and the plain text of a crawl, without their headers."""

from __future__ import annotations

import io
import re
from collections import Counter
from collections.abc import Iterator
from typing import IO, Any

from distembed.corpus.files.text_files import OpenText, RecordLimit, is_warc
from distembed.corpus.formats import http_bodies
from distembed.corpus.formats.html_page import starts_as_html, visible_text
from distembed.corpus.formats.layout import Format, Layout, MalformedRecordError, Reading, Records
from distembed.corpus.reading import statistics
from distembed.corpus.reading.blocks import without_marked_words
from distembed.errors import InputError

_VERSION_LINE = re.compile(rb"WARC/\d+\.\d+\s*")
_LENGTH = re.compile(rb"(?im)^content-length:[ \t]*(\d{1,15})[ \t]*\r?$")
_LONGEST_HEADER = 1 << 20
# This much of an overlong record's content shows whether it is text.
_SAMPLE_BYTES = 1 << 16
_READ_BYTES = 1 << 20
# Takes the place of a broken record. It lacks a type, so it is counted when its block is parsed.
_PLACEHOLDER = b"WARC/1.0\r\nContent-Length: 0\r\n\r\n"

_PROTOCOL_RECORDS = ("warcinfo", "request", "metadata")
_CONTENT_RECORDS = ("response", "resource", "conversion")
# Crawlers file their logs, arguments and look-ups under schemes such as metadata:, urn: and dns:.
_CRAWLER_FILE = re.compile(r"(?i)(?!(https?|s?ftps?|file):)[a-z][\w+.-]+:|\w+://[^/]+/robots\.txt$")
_HTML_TYPES = ("text/html", "application/xhtml+xml", "application/vnd.wap.xhtml+xml")
_PLAIN_TYPES = ("text/plain", "text/markdown")
_WHOLE_PAGE_STATUSES = ("200", "203")
_LAST_WORD = re.compile(r"\b\w++\Z")


class WebArchive(Format):
    is_binary = True

    def recognises(self, file: OpenText, start: str, reading: Reading) -> bool:
        return is_warc(file.head)

    def layout(self, name: str, file: OpenText, reading: Reading) -> Layout:
        if reading.id_field not in (None, "url"):
            raise InputError(f"The records of {file.location} have only --id-field url. Pass that.")
        return Layout(name, reading, id_field=reading.id_field)

    def frames(self, file: OpenText) -> Iterator[bytes]:
        """Cut by the lengths that records declare, so that all the parsing is done in parallel."""
        records = _split(file.rewound(), file.limit.size)
        for number, (record, is_overlong) in enumerate(records, 1):
            if record is None:
                problem = f"is damaged or breaks off in record {number:,}. Fetch it again, or pass"
            elif is_overlong and _holds_text(record, file.limit):
                problem = f"has in record {number:,} {_too_long(file.limit)}. Pass"
            else:
                yield record
                continue
            if not file.skip_bad:
                raise InputError(
                    f"{file.location} {problem} --skip-bad to skip and count such records."
                )
            yield _PLACEHOLDER

    def extract(self, block: bytes, layout: Layout, tally: Counter[str]) -> Records:
        offset = 0
        for record, _ in _split(io.BytesIO(block), len(block)):
            content = record or _PLACEHOLDER
            try:
                page = _page(content, layout.reading.limit, tally)
            except MalformedRecordError as error:
                yield MalformedRecordError(str(error), offset)
            else:
                if page:
                    yield page
            offset += len(content)


def _split(stream: IO[bytes], longest: int) -> Iterator[tuple[bytes | None, bool]]:
    """Yield each record, or None for a broken one, and whether it is over `longest` bytes.

    An overlong record, such as a video, is cut short and never held in memory.
    """
    line = _next_filled_line(stream)
    while line:
        header = _read_header(stream, line)
        declared = _LENGTH.search(header)
        if declared:
            length = int(declared[1])
            is_overlong = length > longest
            content = stream.read(min(length, _SAMPLE_BYTES) if is_overlong else length)
            is_whole = _pass_over(stream, length - len(content))
            line = stream.readline(_LONGEST_HEADER)
            # More text straight after the content shows that the length was wrong.
            if is_whole and (not line.strip() or line.startswith(b"WARC/")):
                start, end = declared.span(1)
                header = header[:start] + b"%d" % len(content) + header[end:]
                yield header + content, is_overlong
                if not line.strip():
                    line = _next_filled_line(stream)
                continue
        yield None, False
        line = _next_version_line(stream)


def _next_filled_line(stream: IO[bytes]) -> bytes:
    """Pass the blank lines between records, of which writers leave more or fewer than two."""
    while line := stream.readline(_LONGEST_HEADER):
        if line.strip(b"\0 \t\r\n"):
            return line.lstrip(b"\0 \t\r")
    return b""


def _next_version_line(stream: IO[bytes]) -> bytes:
    """Pass the rest of a broken record."""
    line = _next_filled_line(stream)
    while line and not _VERSION_LINE.fullmatch(line):
        line = _next_filled_line(stream)
    return line


def _read_header(stream: IO[bytes], first_line: bytes) -> bytes:
    """Return a record's header with the blank line that ends it, or nothing if it is broken."""
    if not _VERSION_LINE.fullmatch(first_line):
        return b""
    header = bytearray(first_line)
    while len(header) < _LONGEST_HEADER and (line := stream.readline(_LONGEST_HEADER)):
        header += line
        if line in (b"\r\n", b"\n"):
            return bytes(header)
    return b""


def _pass_over(stream: IO[bytes], size: int) -> bool:
    """Read and discard bytes. Return whether there were so many."""
    while size and (piece := stream.read(min(size, _READ_BYTES))):
        size -= len(piece)
    return size == 0


def _holds_text(record: bytes, limit: RecordLimit) -> bool:
    try:
        return _page(record, limit, Counter()) is not None
    except MalformedRecordError:
        return True


def _too_long(limit: RecordLimit) -> str:
    size = f"a page of over {limit.size / (1 << 20):.3g} MiB"
    return f"{size}, too much for this --memory" if limit.full_need else size


def _page(content: bytes, limit: RecordLimit, tally: Counter[str]) -> tuple[str, str] | None:
    """Return a record's URL and text. If it has none, count why."""
    record = _parse(content)
    if record.rec_type in _PROTOCOL_RECORDS:
        return None
    url = record.rec_headers.get_header("WARC-Target-URI", "")
    content_type = (record.http_headers or record.rec_headers).get_header("Content-Type", "")
    media_type = re.split("[;,]", content_type)[0].strip().lower()
    if reason := _reason_to_skip(record, url, media_type):
        tally[reason] += 1
        return None

    body, is_whole = _body(record, limit.size)
    text = http_bodies.decode(body, content_type)
    if text is None:
        tally[statistics.UNDECODABLE_PAGES if media_type else statistics.NOT_PAGES] += 1
        return None
    if not media_type and not starts_as_html(text.lstrip()):
        tally[statistics.NOT_PAGES] += 1
        return None
    if len(body) > limit.size:
        raise MalformedRecordError(f"({url}) unpacks to {_too_long(limit)}", 0)

    if not is_whole or record.rec_headers.get_header("WARC-Truncated"):
        tally[statistics.PAGE_ENDS] += 1
        text = _LAST_WORD.sub("", text)  # What is left of it would be another word.
    if media_type not in _PLAIN_TYPES:
        text = visible_text(text, tally)
    return url, without_marked_words(text, tally)


def _parse(content: bytes) -> Any:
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


def _body(record: Any, most: int) -> tuple[bytes, bool]:
    """Return a record's content without HTTP's codings, and whether it was whole.

    warcio's `content_stream` would leave stacked codings, zstd and trailers in the text.
    """
    headers = record.http_headers.headers if record.http_headers else []
    codings = []
    for wanted in ("content-encoding", "transfer-encoding"):
        for name, value in headers:
            if name.lower() == wanted:
                codings += re.findall(r"[\w-]+", value.lower())
    return http_bodies.undo_codings(record.raw_stream.read(), codings, most)
