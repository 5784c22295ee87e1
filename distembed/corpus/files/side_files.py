"""The files that come with a data set or a manual, and are not its text."""

import re
from collections.abc import Iterable

from distembed.corpus.reading import statistics

_HIDDEN_ON_WINDOWS = ("thumbs.db", "desktop.ini")
_METADATA = r"(dataset[_-](infos?|dict|metadata)|datapackage|croissant)\.json"
# Only a language or a licence may follow such a name: "license_plates.txt" is somebody's text.
_LANGUAGE = r"[-_.](ar|cn|de|en|es|fr|hi|it|ja|ko|nl|pl|pt|ru|tr|zh)([-_][a-z]{2})?"
_LICENCE = r"[-_.](apache|bsd|cc0|cc[-_]by[-a-z]*|[al]?gpl|lesser|lib|mit|mpl)([-_]?v?\d(\.\d)?)?"
# Everyday words name paperwork only in capitals, as is the custom.
_NOTICES = rf"(readme|licen[cs]e|(?-i:COPYING|NOTICE|CITATION))({_LANGUAGE}|{_LICENCE})?"
_PATTERNS = {
    statistics.LICENCES_AND_CARDS: re.compile(
        rf"{_NOTICES}(\.(md|markdown|txt|rst|html|pdf|rtf))?|citation\.(cff|bib)"
        rf"|state\.json|{_METADATA}|(md5|sha\d+)sums(\.txt)?|.*\.(py|lock|md5|sha256)",
        re.I,
    ),
    statistics.ASSETS: re.compile(
        r".*\.(css|js|map|svgz?|png|jpe?g|gif|ico|webp|woff2?|ttf|eot|inv)", re.I
    ),
}
_DATA_SET, _CARD = re.compile(_METADATA), re.compile(r"readme\.md", re.I)
_RECORDS = re.compile(r"data|.*\.(parquet|arrow|jsonl|json|csv|tsv)(\.(gz|zst|xz|bz2))?", re.I)
EVERY_KIND = frozenset(_PATTERNS)


def is_bookkeeping(name: str) -> bool:
    """Spark and Hadoop start theirs with "_", which pyarrow leaves out too."""
    return name.startswith((".", "_")) or name.lower() in _HIDDEN_ON_WINDOWS


def kinds_beside(names: Iterable[str]) -> frozenset[str]:
    """Return the kinds of side file to expect in and below a folder with these names."""
    names = list(names)
    has_card = any(map(_CARD.fullmatch, names))
    is_data_set = any(map(_DATA_SET.fullmatch, names)) or (
        has_card and (".gitattributes" in names or any(map(_RECORDS.fullmatch, names)))
    )
    is_manual = any(name.lower().endswith((".html", ".htm", ".xhtml")) for name in names)
    kinds = set()
    if is_data_set:
        kinds.add(statistics.LICENCES_AND_CARDS)
    if is_manual:
        kinds.add(statistics.ASSETS)
    return frozenset(kinds)


def side_kind(name: str, kinds: Iterable[str]) -> str | None:
    return next((kind for kind in kinds if _PATTERNS[kind].fullmatch(name)), None)
