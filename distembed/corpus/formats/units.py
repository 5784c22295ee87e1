"""The units of text: where lines and paragraphs end, and making each line one such unit."""

import re

# Patterns after which a file may be cut. A final "\r" is no line end, since "\n" may follow it.
LINE_END = rb"\r\n|\n|\r(?=[^\n])"
BLANK_LINE = rb"(?:%b)[ \t]{0,256}(?:%b)" % (LINE_END, LINE_END)
# No rule below looks across a space between two letters or digits.
BETWEEN_WORDS = rb"[A-Za-z0-9] (?=[A-Za-z0-9])"

_PARAGRAPH_BREAK = re.compile(rb"\n(?:[ \t]*\n)+")
_SENTENCE_END = re.compile(
    # A stop, any closing quotes, and a space before the next word.
    r"""[.!?]["')\]’”»]*[ \t]+(?=["'(\[‘“«¿¡]*(?P<next_letter>\w))"""
    # The stops of Chinese, Japanese and Hindi need no space.
    r"|[。！？।][」”]*+[ \t]*+(?=[^\n])"
)
_LAST_WORD = re.compile(r"\w+$")
_TITLES = "mr mrs ms dr prof st mt jr sr gen lt col sgt capt rev"
_ABBREVIATIONS = frozenset([*_TITLES.split(), "vs", "vol", "fig", "ca", "cf", "approx"])
# How many characters before a stop are looked at. It is more than any abbreviation has.
_LOOK_BEHIND = 8


def join_wrapped_lines(text: bytes) -> bytes:
    """Put each paragraph, which a blank line ends, on one line."""
    paragraphs = _PARAGRAPH_BREAK.split(text)
    return b"\n".join(paragraph.replace(b"\n", b" ") for paragraph in paragraphs)


def split_sentences(text: bytes) -> bytes:
    """Break lines after the punctuation that ends a sentence."""
    return _SENTENCE_END.sub(_break_or_keep, text.decode()).encode()


def _break_or_keep(stop: re.Match[str]) -> str:
    """Return a stop with a line end after it, or unchanged if its sentence goes on."""
    punctuation, next_letter = stop.group(0, "next_letter")
    position = stop.start()
    before = stop.string[max(0, position - _LOOK_BEHIND) : position]
    # A mark on its own is from pre-tokenised text, where it always ends a sentence. So do the stops
    # that need no space.
    if next_letter and not before.endswith(" "):
        if next_letter.islower():
            return punctuation
        if punctuation[0] == "." and _ends_in_abbreviation(before):
            return punctuation
    return punctuation.rstrip() + "\n"


def _ends_in_abbreviation(text: str) -> bool:
    last_word = _LAST_WORD.search(text)
    if last_word is None:
        return False
    word = last_word[0]
    is_initial = len(word) == 1 and word.isalpha()
    return is_initial or word.lower() in _ABBREVIATIONS
