"""Subtitles as SubRip, WebVTT or SubStation: a cue to a line, without times or styles."""

from __future__ import annotations

import html
import re
from collections import Counter

from distembed.corpus.files.text_files import OpenText
from distembed.corpus.formats.fields import suffix_of
from distembed.corpus.formats.layout import DocumentFormat, MalformedRecordError, Reading

_OPENING = re.compile(r"WEBVTT\b|\[Script Info\]|\d+\s+[\d:]+[,.]\d+ --> ")
# pysubs2 would take these for part of the cue before.
_BETWEEN_CUES = re.compile(
    r"(?m)(?<=\n\n)(?:(?:NOTE|STYLE|REGION)\b.*\n(?:.+\n?)*|.+\n(?=[\d:.]+ --> ))|<[\d:.]+>"
)


class Subtitles(DocumentFormat):
    def recognises(self, file: OpenText, start: str, reading: Reading) -> bool:
        named = suffix_of(file) in (".srt", ".vtt") and "-->" in start
        return named or bool(_OPENING.match(start))

    def text_of(self, document: str, tally: Counter[str]) -> str:
        import pysubs2

        document = document.replace("\r\n", "\n").replace("\r", "\n").lstrip()
        if document.startswith("WEBVTT"):
            document = _BETWEEN_CUES.sub("", document)
        try:
            cues = pysubs2.SSAFile.from_string(document)
        except (pysubs2.Pysubs2Error, ValueError, LookupError):
            raise MalformedRecordError("is not a file of subtitles", 0) from None
        return "\n".join(
            " ".join(html.unescape(cue.plaintext).split()) for cue in cues if cue.is_text
        )
