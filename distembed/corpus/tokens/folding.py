"""One spelling for each word: folding the forms of letters, and the signs that stand within words.

This is only the part of Unicode's NFKC that is a matter of type-setting. The rest would change what
is said: x² would become x2, ½ would fall in two, and ™ would join its word.
"""

import re
import unicodedata

# The soft hyphen and the joiners, which only guide how a word is drawn.
INVISIBLE = "\u00ad\u200c\u200d\u2060"
# More that is no part of a word's spelling, although it stands within the word.
_ORNAMENTS = (
    "\N{ARABIC TATWEEL}"
    "\N{MONGOLIAN VOWEL SEPARATOR}"
    "\u055b\u055c\u055e"  # Armenian puts its emphasis, exclamation and question marks on a vowel.
    + "".join(map(chr, range(0xE0100, 0xE01F0)))  # These choose a shape of a Han character.
)
# The first and last code points of the forms that fold to what NFKC makes of them.
_PRESENTATION_FORMS = [
    (0x0132, 0x0133),  # Ĳ
    (0x013F, 0x0140),  # Ŀ
    (0x017F, 0x017F),  # The long s.
    (0x01C4, 0x01CC),  # Ǆ, Ǉ and Ǌ
    (0x01F1, 0x01F3),  # Ǳ
    (0x2E80, 0x2FD5),  # Radicals, which PDFs give in the place of the Han characters that match.
    (0xFB00, 0xFDFB),  # Latin and Armenian ligatures, and the forms of Hebrew and Arabic letters.
    (0xFE70, 0xFEFC),  # More Arabic forms.
]
_FULL_AND_HALF_WIDTHS = range(0xFF01, 0xFFEF)


def _folds() -> dict[str, str]:
    folds = dict.fromkeys(INVISIBLE + _ORNAMENTS, "")
    for first, last in _PRESENTATION_FORMS:
        for form in map(chr, range(first, last + 1)):
            # A vowel sign on its own comes with a space or a tatweel to carry it.
            plain = unicodedata.normalize("NFKC", form).lstrip(" \N{ARABIC TATWEEL}")
            if " " in plain:  # A whole phrase, such as ﷺ, often follows a name without a space.
                plain = f" {plain} "
            if plain != form and not unicodedata.is_normalized("NFKC", form):
                folds[form] = plain
    for form in map(chr, _FULL_AND_HALF_WIDTHS):
        decomposition = unicodedata.decomposition(form)  # Such as "<wide> 0041".
        if decomposition:
            folds[form] = chr(int(decomposition.split()[1], 16))
    return folds


# What stands for each character that is folded.
FOLDS = _folds()
# The same characters and a few that fold to themselves, for use within a character class. Ranges
# are matched much faster than single characters beyond U+FFFF.
FOLDABLE = (
    "".join(f"{chr(first)}-{chr(last)}" for first, last in _PRESENTATION_FORMS)
    + "\uff01-\uffee\U000e0100-\U000e01ef"
    + "".join(character for character in INVISIBLE + _ORNAMENTS if character < "\U00010000")
)
_FOLDABLE = re.compile(f"[{FOLDABLE}]")

# Signs that may stand within a word, in all the ways in which people type them.
_APOSTROPHES = "'`‘’׳"
_DOUBLE_QUOTES = '"”״'
QUOTES = _APOSTROPHES + _DOUBLE_QUOTES
MIDDLE_DOTS = "\N{MIDDLE DOT}\N{HYPHENATION POINT}"
# Unicode counts this apostrophe as a letter.
LETTER_APOSTROPHE = "\N{MODIFIER LETTER APOSTROPHE}"

_CYRILLIC = "[\u0400-\u0481\u048a-\u052f]"
_HEBREW = "[א-ת]"
_HEBREW_POINT = "[\u0591-\u05bd\u05bf\u05c1\u05c2\u05c7]"
# Each pattern starts with its sign and then looks back, since that is the fastest to search for.
_AFTER_CYRILLIC = f"(?:(?<={_CYRILLIC}.)|(?<={_CYRILLIC}\N{COMBINING ACUTE ACCENT}.))"
_AFTER_HEBREW = f"(?:(?<={_HEBREW}.)|(?<={_HEBREW_POINT}.))"

# м'ясо, in Ukrainian and Belarusian.
CYRILLIC_APOSTROPHE = f"[{LETTER_APOSTROPHE}'`‘’]{_AFTER_CYRILLIC}(?={_CYRILLIC})"
# The pattern of each sign that belongs to a word, under its one spelling. The model2vec export
# uses the patterns too, so they must mean the same to Oniguruma.
INNER_SIGNS = {
    "'": CYRILLIC_APOSTROPHE,
    # col·legi, in Catalan.
    "·": f"[{MIDDLE_DOTS}](?<=[lL].)(?=[lL])",
    # The geresh of ג׳ירפה. An apostrophe at the end of a word closes a quotation, unless its letter
    # takes a geresh for a foreign sound, or can only end an abbreviation.
    "׳": f"[{_APOSTROPHES}]{_AFTER_HEBREW}(?:(?={_HEBREW})|(?<=׳)|(?<=[גזצץכמנפ].))",
    # The gershayim of תנ״ך stand before the last letter, which an ending may follow. Elsewhere the
    # sign opens a quotation after a prefix.
    "״": (
        f"[{_DOUBLE_QUOTES}]{_AFTER_HEBREW}"
        f"(?={_HEBREW}{_HEBREW_POINT}*(?:ים|ות|ית)?(?!{_HEBREW}|{_HEBREW_POINT}))"
    ),
}
# The same signs where they are punctuation.
STRAY_SIGN = f"(?=[{QUOTES}{MIDDLE_DOTS}])(?!{'|'.join(INNER_SIGNS.values())})."

_INNER_SIGNS = {sign: re.compile(pattern) for sign, pattern in INNER_SIGNS.items()}
_STRAY_SIGN = re.compile(STRAY_SIGN)


def fold(text: str) -> str:
    """Return text in NFC, with plain letters and one spelling of each sign within a word."""
    text = _FOLDABLE.sub(lambda match: FOLDS.get(match[0], match[0]), text)
    text = unicodedata.normalize("NFC", text)
    for sign, pattern in _INNER_SIGNS.items():
        text = pattern.sub(sign, text)
    return text


def fold_character(character: str) -> str:
    """Return what `fold` makes of a character that stands alone."""
    return unicodedata.normalize("NFC", FOLDS.get(character, character))


def without_stray_signs(text: str) -> str:
    """Put a space for each quote and middle dot of folded text that is no part of a word."""
    return _STRAY_SIGN.sub(" ", text)
