"""From the body of an HTTP response, as a crawler stored it, to its characters.

`undo_codings` undoes chunking and compression, and `decode` then finds the character encoding.
"""

from __future__ import annotations

import re
import zlib
from collections.abc import Sequence
from typing import NamedTuple

from distembed.corpus.files.text_files import BAD_BYTES_MARK, binary_kind

# zlib's `wbits` for data with either kind of header, and for data with none.
_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
_RAW_DEFLATE = -zlib.MAX_WBITS
_GZIP_MAGIC = b"\x1f\x8b"
# The codings that pyarrow unpacks, with its names for them.
_ARROW_CODECS = {"br": "brotli", "zstd": "zstd"}
_READ_BYTES = 1 << 16

# The line before each chunk, with its size in hexadecimal.
_CHUNK_SIZE_LINE = re.compile(rb"(?:\r?\n)?([0-9a-fA-F]{1,8})[ \t]*(?:;[^\r\n]*)?\r?\n")
_LONGEST_CUT_SIZE_LINE = len(b"\r\nffffffff\r")

# A tenth of the bytes of compressed data are such control characters. Text has a stray one at most.
_CONTROL_CHARACTER = re.compile("[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_MAX_CONTROL_SHARE = 0.02
_SAMPLE_CHARACTERS = 1 << 12


class Body(NamedTuple):
    """A body's bytes, and whether they reach its end rather than break off."""

    content: bytes
    is_whole: bool


def undo_codings(content: bytes, codings: Sequence[str], max_bytes: int) -> Body:
    """Undo codings such as "gzip" and "chunked", given in the order in which they were applied.

    Unpacking stops soon after `max_bytes`. A coding that is unknown or fails is passed over,
    since crawlers that drive a browser store the unpacked body under its original headers.
    """
    is_whole = True
    for coding in reversed(codings):
        try:
            body = _undo_coding(content, coding, max_bytes)
        except (zlib.error, OSError):
            continue
        content = body.content
        if not body.is_whole:
            is_whole = False
    return Body(content, is_whole)


def decode(content: bytes, content_type: str) -> str | None:
    """Return the characters that a browser would show, or None if the body is not text.

    `BAD_BYTES_MARK` stands for each invalid sequence.
    """
    from w3lib import encoding

    if binary_kind(content):
        return None
    declared = encoding.http_content_type_encoding(content_type)
    if not declared:
        declared = encoding.html_body_declared_encoding(content)
    if not declared and _is_mostly_utf8(content):
        # A browser would take one invalid byte for proof of another encoding.
        content_type = "text/plain; charset=utf-8"
    _, text = encoding.html_to_unicode(content_type, content)

    sample = text[:_SAMPLE_CHARACTERS]
    control_characters = len(_CONTROL_CHARACTER.findall(sample))
    if control_characters > max(1, _MAX_CONTROL_SHARE * len(sample)):
        return None
    return text


def _undo_coding(content: bytes, coding: str, max_bytes: int) -> Body:
    if coding == "chunked":
        return _join_chunks(content)
    if coding in _ARROW_CODECS:
        return Body(_unpack_with_arrow(content, _ARROW_CODECS[coding], max_bytes), is_whole=True)
    if coding in ("gzip", "x-gzip", "deflate"):
        return _inflate(content, coding, max_bytes)
    return Body(content, is_whole=True)


def _join_chunks(content: bytes) -> Body:
    """Join HTTP's chunks, without their sizes and trailer. A chunk of size 0 ends a whole body."""
    chunks: list[bytes] = []
    position = 0
    while size_line := _CHUNK_SIZE_LINE.match(content, position):
        size = int(size_line[1], 16)
        if size == 0:
            return Body(b"".join(chunks), is_whole=True)
        position = size_line.end() + size
        chunks.append(content[size_line.end() : position])

    left_over = len(content) - position
    if not chunks or left_over > _LONGEST_CUT_SIZE_LINE:
        return Body(content, is_whole=True)  # The crawler has joined them already.
    return Body(b"".join(chunks), is_whole=False)


def _unpack_with_arrow(content: bytes, codec: str, max_bytes: int) -> bytes:
    import pyarrow

    unpacked = bytearray()
    with pyarrow.CompressedInputStream(pyarrow.BufferReader(content), codec) as stream:
        while data := stream.read(_READ_BYTES):
            unpacked += data
            if len(unpacked) > max_bytes:
                break
    return bytes(unpacked)


def _inflate(content: bytes, coding: str, max_bytes: int) -> Body:
    # "deflate" should have zlib's header, but many servers send none.
    has_header = _has_zlib_header(content) or content.startswith(_GZIP_MAGIC)
    is_raw = coding == "deflate" and not has_header
    unpacked = bytearray()
    while True:
        inflater = zlib.decompressobj(_RAW_DEFLATE if is_raw else _GZIP_OR_ZLIB)
        unpacked += inflater.decompress(content, max_bytes + 1 - len(unpacked))
        is_too_long = len(unpacked) > max_bytes
        if is_raw and not inflater.eof and not is_too_long:
            raise zlib.error("Without a header, only its end shows that this was deflate.")
        content = inflater.unused_data
        has_another_member = content.startswith(_GZIP_MAGIC)
        if is_too_long or not has_another_member:
            return Body(bytes(unpacked), is_whole=inflater.eof)


def _has_zlib_header(content: bytes) -> bool:
    """By RFC 1950, the low four bits name deflate, and the first two bytes are a multiple of 31."""
    if not content:
        return False
    return content[0] & 0x0F == zlib.DEFLATED and int.from_bytes(content[:2]) % 31 == 0


def _is_mostly_utf8(content: bytes) -> bool:
    """Text in another encoding forms far fewer valid sequences of UTF-8 than invalid ones."""
    text = content.decode(errors="replace")
    invalid = text.count(BAD_BYTES_MARK)
    ascii_characters = len(text.encode("ascii", "ignore"))
    valid_beyond_ascii = len(text) - ascii_characters - invalid
    return valid_beyond_ascii >= invalid
