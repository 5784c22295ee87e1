"""WARC and WET: the pages and the plain text of a crawl, without their headers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import Any

from distembed.errors import InputError
from distembed.readers import account
from distembed.readers.formats.html_page import visible_text
from distembed.readers.layout import (
    Layout,
    MalformedRecordError,
    Reading,
    Record,
    Records,
    TableFormat,
)
from distembed.readers.text_files import OpenText

# What a record's text starts with, so that pages are parsed where blocks are, in parallel.
_PAGE, _TEXT, _OTHER = "<", " ", "-"


class WebArchive(TableFormat):
    is_binary = True

    def recognises(self, file: OpenText, start: str, reading: Reading) -> bool:
        return file.head.startswith((b"WARC/1.", b"WARC/0."))

    def layout(self, name: str, file: OpenText, reading: Reading) -> Layout:
        if reading.id_field not in (None, "url"):
            raise InputError(f"The records of {file.location} have only --id-field url. Pass that.")
        return Layout(name, reading, id_field=reading.id_field)

    def records(self, file: OpenText, layout: Layout) -> Iterator[Record]:
        from warcio.archiveiterator import ArchiveIterator
        from warcio.exceptions import ArchiveLoadFailed

        number = 0
        try:
            for number, record in enumerate(archive := ArchiveIterator(file.rewound()), 1):  # noqa: B007
                if record.rec_type in ("response", "conversion", "resource"):
                    yield record.rec_headers["WARC-Target-URI"], _content(record, file)
                while record.raw_stream.read(1 << 20):
                    pass
                if record.length is None or record.raw_stream.limit or archive.err_count:
                    raise ArchiveLoadFailed("")
            if archive.err_count:
                raise ArchiveLoadFailed("")
        except (ArchiveLoadFailed, AttributeError):
            raise InputError(
                f"{file.location} breaks off near record {number:,}. Fetch it again."
            ) from None

    def extract(self, block: bytes, layout: Layout, tally: Counter[str]) -> Records:
        for record in super().extract(block, layout, tally):
            if isinstance(record, MalformedRecordError):
                yield record
            elif record[1] == _OTHER:
                tally[account.NOT_PAGES] += 1
            else:
                yield (
                    record[0],
                    visible_text(record[1][1:]) if record[1][0] == _PAGE else record[1][1:],
                )


def _content(record: Any, file: OpenText) -> str:
    from w3lib.encoding import html_to_unicode

    http = record.http_headers
    kind = ((http or record.rec_headers)["Content-Type"] or "").lower()
    if not ("html" in kind or "text/plain" in kind) or (http and http.get_statuscode() != "200"):
        return _OTHER
    if len(body := record.content_stream().read(file.limit.size + 1)) > file.limit.size:
        raise file.limit.exceeded(file.location, "in one page")
    return (_PAGE if "html" in kind else _TEXT) + html_to_unicode(kind, body)[1]
