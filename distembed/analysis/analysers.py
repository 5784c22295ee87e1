"""Which words a search engine's analyser keeps.

Lucene refuses a whole file of synonyms if its StandardAnalyzer leaves nothing of one word in it.
"""

import re
import unicodedata

# Lucene's tables are older than Python's, so a character counts only if it is old itself.
_OLD_UNICODE = unicodedata.ucd_3_2_0
_DROPPED_LETTERS = "\u3006\uff9e\uff9f"
_KEPT_SINCE = re.compile(
    "["
    "\u0750-\u077f"  # Arabic Supplement
    "\u07ca-\u07ea"  # N'Ko
    "\u1c5a-\u1c7d"  # Ol Chiki
    "\u2d30-\u2d67"  # Tifinagh
    "\ua500-\ua60c"  # Vai
    "\uabc0-\uabe2"  # Meetei Mayek
    "\U0001e900-\U0001e943"  # Adlam
    "\u2614-\u266e\u2690-\u2705"  # Emoji, from here on
    "\U0001f300-\U0001f3fa\U0001f400-\U0001f53d\U0001f546-\U0001f64f\U0001f680-\U0001f6d7"
    "\U0001f90c-\U0001f93a\U0001f947-\U0001f9ff"
    "]"
)


def survives_analysis(word: str) -> bool:
    """Say whether StandardAnalyzer makes a token of a word. Of ¼, ² or ++ it makes none."""
    return any(map(_is_kept, word))


def _is_kept(character: str) -> bool:
    if _KEPT_SINCE.match(character):
        return True
    if character in _DROPPED_LETTERS:
        return False
    categories = (_OLD_UNICODE.category(character), unicodedata.category(character))
    return all(category[0] == "L" or category in ("Nd", "Nl") for category in categories)
