"""WARC and WET: the pages and the plain text of a crawl, without their headers."""

from __future__ import annotations

import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from distembed.errors import InputError
from distembed.readers import account
from distembed.readers.formats.html_page import visible_text
from distembed.readers.layout import Format, Layout, MalformedRecordError, Reading, Records
from distembed.readers.text_files import OpenText

_LENGTH = re.compile(rb"(?im)^content-length:[ \t]*(\d{1,15})[ \t]*\r$")
_LONGEST_HEADER = 1 << 20


class WebArchive(Format):
    is_binary = True

    def recognises(self, file: OpenText, start: str, reading: Reading) -> bool:
        return file.head.startswith((b"WARC/1.", b"WARC/0."))

    def layout(self, name: str, file: OpenText, reading: Reading) -> Layout:
        if reading.id_field not in (None, "url"):
            raise InputError(f"The records of {file.location} have only --id-field url. Pass that.")
        return Layout(name, reading, id_field=reading.id_field)

    def frames(self, file: OpenText) -> Iterator[bytes]:
        """Cut by the lengths that records declare, so that all the parsing is done in parallel."""
        stream, pending, at = file.rewound(), b"", 0
        for number in itertools.count(1):
            if len(pending) - at < _LONGEST_HEADER:
                pending, at = pending[at:] + stream.read(4 * _LONGEST_HEADER), 0
            if len(pending) - at < _LONGEST_HEADER and not pending[at : at + 99].strip():
                return
            end = pending.find(b"\r\n\r\n", at, at + _LONGEST_HEADER) + 4
            if (length := _LENGTH.search(pending, at, end)) and int(length[1]) > file.limit.size:
                raise file.limit.exceeded(file.location, f"as record {number:,}")
            stop = end + int(length[1] if length else 0) + 4
            if stop > len(pending):
                pending += stream.read(stop - len(pending))
            if not (
                length
                and pending.startswith(b"WARC/", at)
                and pending[stop - 4 : stop] == b"\r\n\r\n"
            ):
                raise InputError(
                    f"{file.location} breaks off in record {number:,}. Fetch it again."
                )
            yield pending[at:stop]
            at = stop

    def extract(self, block: bytes, layout: Layout, tally: Counter[str]) -> Records:
        from warcio.archiveiterator import ArchiveIterator
        from warcio.exceptions import ArchiveLoadFailed

        try:
            for record in ArchiveIterator(io.BytesIO(block)):
                if record.rec_type not in ("response", "conversion", "resource"):
                    continue
                if (text := _text(record, layout.reading.limit.size)) is None:
                    tally[account.NOT_PAGES] += 1
                else:
                    yield record.rec_headers["WARC-Target-URI"], text
        except (ArchiveLoadFailed, AttributeError, EOFError):
            raise MalformedRecordError("is not WARC", 0) from None


def _text(record: Any, longest: int) -> str | None:
    from w3lib.encoding import html_to_unicode

    http = record.http_headers
    kind = ((http or record.rec_headers)["Content-Type"] or "").lower()
    if not ("html" in kind or "text/plain" in kind) or (http and http.get_statuscode() != "200"):
        return None
    if len(body := record.content_stream().read(longest + 1)) > longest:
        raise MalformedRecordError("unpacks to more than a record may hold", 0)
    text = html_to_unicode(
        kind if "html" in kind or "charset" in kind else "text/plain; charset=utf-8", body
    )[1]
    return visible_text(text) if "html" in kind else text
