"""Mail, as an mbox or as one message to a file: the decoded body of each message."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from email import message_from_bytes
from email.message import Message

from w3lib.encoding import resolve_encoding

from distembed.corpus.files.text_files import OpenText
from distembed.corpus.formats.html_page import visible_text
from distembed.corpus.formats.layout import (
    Format,
    Layout,
    MalformedRecordError,
    ParsedRecords,
    ReadOptions,
    Record,
)
from distembed.corpus.formats.units import join_wrapped_lines
from distembed.corpus.reading import statistics

# The line above each message of an mbox. Its time tells it from a sentence that starts with "From".
_ENVELOPE = r"From \S.* \d\d?:\d\d[: ].*\b\d{4}\b.*\n"
_MESSAGE_START = re.compile(rf"(?m)^(?={_ENVELOPE}[!-9;-~]+:)".encode())
_HEADERS = re.compile(rf"(?P<envelope>{_ENVELOPE})?(?:[!-9;-~]+:.*\n(?:[ \t].*\n)*+)++")
_SENDER = re.compile(r"(?im)^from:")
_OTHER_MAIL_HEADER = re.compile(r"(?im)^(date|subject|message-id|mime-version|received):")
# An mbox puts ">" before a body's line that starts with "From ".
_ESCAPED_FROM = re.compile(r"(?m)^>(?=>*From )")
# In "format=flowed", a space at a line's end says that its paragraph goes on.
_SOFT_BREAK = re.compile(r"(?<!^--) \n", re.MULTILINE)
# Parts of the type "text" that are data for a program. Others, such as text/markdown, are prose.
_DATA_SUBTYPES = (
    "calendar",
    "css",
    "directory",
    "rfc822-headers",
    "rtf",
    "vcard",
    "x-vcard",
    "xml",
)


class Mail(Format):
    """Each message is a record. Its headers and attachments are not text."""

    # Each part of a message names its own encoding.
    is_binary = True

    def recognises(self, file: OpenText, start: str, reading: ReadOptions) -> bool:
        headers = _HEADERS.match(start)
        if headers is None:
            return False
        if headers["envelope"] or file.suffix == ".eml":
            return True
        return bool(_SENDER.search(headers[0]) and _OTHER_MAIL_HEADER.search(headers[0]))

    def frames(self, file: OpenText) -> Iterator[bytes]:
        # This gives back the file's own bytes, but for the line ends.
        encoding = "utf-8" if file.encoding.startswith("utf") else file.encoding
        message = bytearray()
        previous = b""
        for text in file.lines("surrogateescape"):
            line = f"{text}\n".encode(encoding, "surrogateescape")
            if message and previous.startswith(b"From ") and _MESSAGE_START.match(previous + line):
                yield bytes(message)
                message.clear()
            if message or previous.strip():
                message += previous
            previous = line
            if len(message) > file.limit.size:
                raise file.limit.exceeded(file.location, "in one message")
        yield bytes(message + previous)

    def extract(self, block: bytes, layout: Layout, tally: Counter[str]) -> ParsedRecords:
        offset = 0
        for content in _MESSAGE_START.split(block):
            if content.strip():
                yield _record(content, offset, layout.reading, tally)
            offset += len(content)


def _record(
    content: bytes, offset: int, reading: ReadOptions, tally: Counter[str]
) -> Record | MalformedRecordError:
    try:
        bodies = _bodies(message_from_bytes(content))
        texts = [_body_text(body, reading, tally).strip() for body in bodies]
    except UnicodeDecodeError as error:
        problem = f"is not {error.encoding}; --encoding holds for mail that names no encoding"
        return MalformedRecordError(problem, offset)
    except RecursionError:
        return MalformedRecordError("is nested too deeply", offset)
    if not bodies:
        tally[statistics.EMPTY_MESSAGES] += 1
    return Record(None, "\n".join(texts))


def _bodies(part: Message) -> list[Message]:
    """Return the parts that a mail program shows. Of alternatives, plain text is preferred."""
    if part.get_content_disposition() == "attachment":
        return []
    if not part.is_multipart():
        is_text = part.get_content_maintype() == "text"
        is_body = is_text and part.get_content_subtype() not in _DATA_SUBTYPES
        return [part] if is_body and part.get_payload() else []

    found = [_bodies(child) for child in part.get_payload() if isinstance(child, Message)]
    if part.get_content_subtype() == "alternative":
        # The plainest comes first.
        return next(filter(None, found), [])
    return [body for bodies in found for body in bodies]


def _body_text(body: Message, reading: ReadOptions, tally: Counter[str]) -> str:
    content = body.get_payload(decode=True)
    assert isinstance(content, bytes)
    # Old programs declare ASCII whatever they send, which is to declare nothing.
    charset = body.get_content_charset("us-ascii")
    declared = None if charset == "us-ascii" else resolve_encoding(charset)
    errors = "replace" if reading.skip_bad else "strict"
    text = content.decode(declared or reading.encoding or "utf-8", errors)
    if body.get_content_subtype() == "html":
        return visible_text(text, tally)

    text = _ESCAPED_FROM.sub("", text.replace("\r\n", "\n"))
    if str(body.get_param("format")).lower() == "flowed":
        drops_space = str(body.get_param("delsp")).lower() == "yes"
        text = _SOFT_BREAK.sub("" if drops_space else " ", text)
    if reading.unit in ("paragraph", "sentence"):
        text = join_wrapped_lines(text.encode(errors="replace")).decode()
    return text
