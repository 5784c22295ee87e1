"""Deleting the tokens of files that have left a collection's corpus."""

from collections.abc import Iterable
from contextlib import suppress

from distembed.errors import DamagedModelError
from distembed.model.catalogue import Catalogue, open_release, write_release
from distembed.model.slim import without_text
from distembed.store.location import Location
from distembed.store.manifest import TOKEN_CACHE
from distembed.store.metadata import read_attributes


def forget_departed_text(root: Location, catalogue: Catalogue) -> None:
    """Take all text from each older release that has read a file which the current one has not.

    Its vectors stay as they are. The next sweep deletes the tokens that nothing uses any more.
    """
    if catalogue.current is None:
        return
    current = open_release(root, catalogue.current).internal.stages.get("corpus")
    numbers = {release["number"] for release in catalogue.releases} | {catalogue.previous}
    for number in numbers:
        if current is None or number is None or number >= catalogue.current:
            continue
        with suppress(DamagedModelError):  # A release that cannot be opened is swept in its turn.
            release = open_release(root, number)
            corpus = release.internal.stages.get("corpus")
            if corpus and _has_lost_files(root, corpus.record["parts"], current.record["parts"]):
                write_release(root, without_text(release))


def _has_lost_files(root: Location, old_parts: list[str], new_parts: list[str]) -> bool:
    """Small files are regrouped as more arrive, so a part may go while all its files stay."""
    gone = _file_keys(root, set(old_parts) - set(new_parts))
    return bool(gone and gone - _file_keys(root, set(new_parts) - set(old_parts)))


def _file_keys(root: Location, parts: Iterable[str]) -> set[str]:
    keys = set()
    for part in parts:
        record = read_attributes(root / TOKEN_CACHE / part) or {}
        if "stretch" in record:
            keys.add(record["stretch"]["file"])
        keys.update(file["key"] for file in record.get("files", ()))
    return keys
