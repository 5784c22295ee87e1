"""Side files: those that come with a data set or a manual, and are not its text.

A kind of side file is named by the key under which `statistics` counts it.
"""

import re
from collections.abc import Collection

from distembed.corpus.reading import statistics

_HIDDEN_ON_WINDOWS = ("thumbs.db", "desktop.ini")

# The files in which Hugging Face, Kaggle and others describe a data set.
_METADATA = r"(dataset[_-](infos?|dict|metadata)|datapackage|croissant)\.json"
# Only a language or a licence may follow a notice's name: "license_plates.txt" is somebody's text.
_LANGUAGE = r"[-_.](ar|cn|de|en|es|fr|hi|it|ja|ko|nl|pl|pt|ru|tr|zh)([-_][a-z]{2})?"
_LICENCE = r"[-_.](apache|bsd|cc0|cc[-_]by[-a-z]*|[al]?gpl|lesser|lib|mit|mpl)([-_]?v?\d(\.\d)?)?"
# Everyday words name a notice only in capitals, as is the custom.
_NOTICES = rf"(readme|licen[cs]e|(?-i:COPYING|NOTICE|CITATION))({_LANGUAGE}|{_LICENCE})?"

# Linux distributions compress some of the images of their manuals.
_IMAGES = r"(svgz?|png|jpe?g|gif|ico|webp)(\.gz)?"
# Documents that start with "_", such as Hugo's _index.md, and the folders of Jekyll's pages.
_UNDERSCORED_TEXT = re.compile(
    r".*\.(x?html?|md|markdown|mdx|rst|txt)(\.gz)?|_(docs|pages|posts)", re.IGNORECASE
)

_NAMES_BY_KIND = {
    statistics.LICENCES_AND_CARDS: re.compile(
        rf"{_NOTICES}(\.(md|markdown|txt|rst|html|pdf|rtf))?|citation\.(cff|bib)"
        rf"|state\.json|{_METADATA}|(md5|sha\d+)sums(\.txt)?|.*\.(py|lock|md5|sha256)",
        re.IGNORECASE,
    ),
    statistics.ASSETS: re.compile(rf".*\.(css|js|map|{_IMAGES}|woff2?|ttf|eot|inv)", re.IGNORECASE),
    statistics.IMAGES: re.compile(rf".*\.({_IMAGES})", re.IGNORECASE),
}
ALL_SIDE_KINDS = frozenset(_NAMES_BY_KIND)

# Names which show that a folder is a data set.
_METADATA_FILE = re.compile(_METADATA)
_CARD_FILE = re.compile(r"readme\.md", re.IGNORECASE)
_RECORDS_FILE = re.compile(
    r"data|.*\.(parquet|arrow|jsonl|json|csv|tsv)(\.(gz|zst|xz|bz2))?", re.IGNORECASE
)


def side_kind(name: str, kinds: Collection[str]) -> str | None:
    """Return which of these kinds of side file a name belongs to, if any."""
    for kind, names in _NAMES_BY_KIND.items():
        if kind in kinds and names.fullmatch(name):
            return kind
    return None


def expected_side_kinds(names: Collection[str]) -> frozenset[str]:
    """Return the kinds of side file to expect in and below a folder that holds these names.

    Elsewhere, a README or a script may be the very text that the user wants.
    """
    kinds = {statistics.IMAGES}
    if _is_data_set(names):
        kinds.add(statistics.LICENCES_AND_CARDS)
    if any(name.lower().endswith((".html", ".htm", ".xhtml")) for name in names):
        kinds.add(statistics.ASSETS)
    return frozenset(kinds)


def is_bookkeeping(name: str) -> bool:
    """Return whether a file or folder is hidden, or is a tool's own record.

    Spark and Hadoop start the names of theirs with "_", and pyarrow leaves those out too.
    """
    if name.startswith("_"):
        return not _UNDERSCORED_TEXT.fullmatch(name)
    return name.startswith(".") or name.lower() in _HIDDEN_ON_WINDOWS


def _is_data_set(names: Collection[str]) -> bool:
    if any(_METADATA_FILE.fullmatch(name) for name in names):
        return True
    if not any(_CARD_FILE.fullmatch(name) for name in names):
        return False
    return ".gitattributes" in names or any(_RECORDS_FILE.fullmatch(name) for name in names)
