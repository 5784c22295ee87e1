"""From the body of an HTTP response, as a crawler stored it, to its characters."""

from __future__ import annotations

import re
import zlib
from collections.abc import Sequence
from contextlib import suppress

from distembed.corpus.files.text_files import BAD_BYTES_MARK, MARKING, binary_kind

_GZIP_OR_ZLIB = 32 + zlib.MAX_WBITS
_RAW_DEFLATE = -zlib.MAX_WBITS
_ARROW_CODECS = {"br": "brotli", "zstd": "zstd"}
_CHUNK_SIZE = re.compile(rb"(?:\r?\n)?([0-9a-fA-F]{1,8})[ \t]*(?:;[^\r\n]*)?\r?\n")
_READ_BYTES = 1 << 16
# A tenth of the bytes of compressed data are such control characters. Text has a stray one at most.
_CONTROL_CHARACTER = re.compile("[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_MOST_CONTROL_SHARE = 0.02
_SAMPLE_CHARACTERS = 1 << 12


def undo_codings(body: bytes, codings: Sequence[str], most: int) -> tuple[bytes, bool]:
    """Undo codings, given in the order of their use. Also return whether the body was whole.

    Unpacking stops soon after `most` bytes. A coding that is unknown or fails is passed over,
    since crawlers that drive a browser store the unpacked body under its original headers.
    """
    is_whole = True
    for coding in reversed(codings):
        with suppress(zlib.error, OSError):
            if coding == "chunked":
                body, has_ended = _join_chunks(body)
                is_whole = is_whole and has_ended
            elif coding in _ARROW_CODECS:
                body = _unpack_with_arrow(body, _ARROW_CODECS[coding], most)
            elif coding in ("gzip", "x-gzip", "deflate"):
                body, has_ended = _inflate(body, coding, most)
                is_whole = is_whole and has_ended
    return body, is_whole


def _join_chunks(body: bytes) -> tuple[bytes, bool]:
    """Return the chunks without their sizes and trailer, and whether the last one came."""
    chunks: list[bytes] = []
    at = 0
    while size_line := _CHUNK_SIZE.match(body, at):
        size = int(size_line[1], 16)
        if size == 0:
            return b"".join(chunks), True
        at = size_line.end() + size
        chunks.append(body[size_line.end() : at])
    if not chunks or len(body) - at > len(b"\r\nffffffff\r"):
        return body, True  # The crawler has joined them already.
    return b"".join(chunks), False


def _unpack_with_arrow(body: bytes, codec: str, most: int) -> bytes:
    import pyarrow

    unpacked = bytearray()
    with pyarrow.CompressedInputStream(pyarrow.BufferReader(body), codec) as stream:
        while len(unpacked) <= most and (piece := stream.read(_READ_BYTES)):
            unpacked += piece
    return bytes(unpacked)


def _inflate(body: bytes, coding: str, most: int) -> tuple[bytes, bool]:
    # "deflate" should have zlib's header, a multiple of 31, but many servers send none.
    has_zlib_header = body[:1] != b"" and body[0] & 15 == 8 and int.from_bytes(body[:2]) % 31 == 0
    is_raw = coding == "deflate" and not has_zlib_header and not body.startswith(b"\x1f\x8b")
    unpacked = bytearray()
    while True:
        inflater = zlib.decompressobj(_RAW_DEFLATE if is_raw else _GZIP_OR_ZLIB)
        unpacked += inflater.decompress(body, most + 1 - len(unpacked))
        if is_raw and not inflater.eof and len(unpacked) <= most:
            raise zlib.error("Without a header, only its end shows that this was deflate.")
        body = inflater.unused_data
        if len(unpacked) > most or not body.startswith(b"\x1f\x8b"):  # gzip may have more members.
            return bytes(unpacked), inflater.eof


def decode(body: bytes, content_type: str) -> str | None:
    """Return the characters that a browser would show, or None if the body is not text.

    `BAD_BYTES_MARK` stands for each invalid sequence.
    """
    from w3lib import encoding

    if binary_kind(body):
        return None
    declared = encoding.http_content_type_encoding(content_type)
    declared = declared or encoding.html_body_declared_encoding(body)
    if not declared and _is_mostly_utf8(body):
        # A browser would take one invalid byte for proof of another encoding.
        content_type = "text/plain; charset=utf-8"
    _, text = encoding.html_to_unicode(content_type, body)
    sample = text[:_SAMPLE_CHARACTERS]
    if len(_CONTROL_CHARACTER.findall(sample)) > max(1, _MOST_CONTROL_SHARE * len(sample)):
        return None
    return text.replace("\N{REPLACEMENT CHARACTER}", BAD_BYTES_MARK)


def _is_mostly_utf8(body: bytes) -> bool:
    """Text in another encoding forms far fewer valid sequences of UTF-8 than invalid ones."""
    text = body.decode(errors=MARKING)
    invalid = text.count(BAD_BYTES_MARK)
    beyond_ascii = len(text) - len(text.encode("ascii", "ignore"))
    return beyond_ascii - invalid >= invalid
