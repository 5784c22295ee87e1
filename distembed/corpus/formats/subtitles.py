"""Subtitles as SubRip, WebVTT or SubStation: a cue to a line, without times or styles."""

from __future__ import annotations

import html
import re
from collections import Counter

from distembed.corpus.files.text_files import OpenText
from distembed.corpus.formats.layout import DocumentFormat, MalformedRecordError, ReadOptions

# How WebVTT, SubStation and SubRip start.
_OPENING = re.compile(r"WEBVTT\b|\[Script Info\]|\d+\s+[\d:]+[,.]\d+ --> ")
# What pysubs2 would take for the text of a WebVTT cue, although it is none.
_NOT_CUE_TEXT = re.compile(
    r"""
    (?<=\n\n) (?:
        (?:NOTE|STYLE|REGION)\b.*\n(?:.+\n?)*   # A comment or a definition.
        | .+\n(?=[\d:.]+[ ]-->[ ])              # A cue's name, above its times.
    )
    | <[\d:.]+>                                 # A time within a cue.
    """,
    re.VERBOSE,
)


class Subtitles(DocumentFormat):
    """A file of subtitles, which pysubs2 parses."""

    def recognises(self, file: OpenText, start: str, reading: ReadOptions) -> bool:
        if file.suffix in (".srt", ".vtt") and "-->" in start:
            return True
        return bool(_OPENING.match(start))

    def text_of(self, document: str, tally: Counter[str]) -> str:
        import pysubs2

        document = document.replace("\r\n", "\n").replace("\r", "\n").lstrip()
        if document.startswith("WEBVTT"):
            document = _NOT_CUE_TEXT.sub("", document)
        try:
            cues = pysubs2.SSAFile.from_string(document)
        except (pysubs2.Pysubs2Error, ValueError, LookupError):
            raise MalformedRecordError("is not a file of subtitles", 0) from None

        lines = []
        for cue in cues:
            if cue.is_text:  # It is neither a comment nor a drawing.
                words = html.unescape(cue.plaintext).split()
                lines.append(" ".join(words))
        return "\n".join(lines)
