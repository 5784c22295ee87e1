"""Making each line a paragraph or a sentence."""

import re

LINE_END = rb"\r\n|\n|\r(?=[^\n])"
BLANK_LINE = rb"(?:%b)[ \t]{0,256}(?:%b)" % (LINE_END, LINE_END)
# No rule below looks across a space between two letters or digits.
BETWEEN_WORDS = rb"[A-Za-z0-9] (?=[A-Za-z0-9])"

_PARAGRAPH_BREAK = re.compile(rb"\n(?:[ \t]*\n)+")
_STOP = re.compile(
    r"""[.!?]["')\]’”»]*[ \t]+(?=["'(\[‘“«¿¡]*(\w))|[。！？।][」”]*+[ \t]*+(?=[^\n])"""
)
_LAST_WORD = re.compile(r"\w*$")
_SHORTENED = "mr mrs ms dr prof st mt jr sr gen lt col sgt capt rev vs vol fig ca cf approx"
_ABBREVIATIONS = frozenset(_SHORTENED.split())


def join_wrapped_lines(text: bytes) -> bytes:
    """Put each paragraph, which a blank line ends, on one line."""
    return b"\n".join(part.replace(b"\n", b" ") for part in _PARAGRAPH_BREAK.split(text))


def split_sentences(text: bytes) -> bytes:
    """Break lines after the punctuation that ends a sentence."""
    return _STOP.sub(_break_or_keep, text.decode()).encode()


def _break_or_keep(stop: re.Match[str]) -> str:
    before = stop.string[max(0, stop.start() - 8) : stop.start()]
    if stop[1] and not before.endswith(" "):  # A mark on its own is from pre-tokenised text.
        word = _LAST_WORD.search(before)
        shortened = word and (
            word[0].lower() in _ABBREVIATIONS or (len(word[0]) == 1 and word[0].isalpha())
        )
        if stop[1].islower() or (shortened and stop[0][0] == "."):
            return stop[0]
    return stop[0].rstrip() + "\n"
