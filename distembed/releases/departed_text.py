"""Deleting the tokens of files that have left a collection's corpus.

Someone who deletes a document expects its text to go. But older releases still refer to its tokens,
from which the text can be read back.
"""

from collections.abc import Iterable
from contextlib import suppress

from distembed.errors import DamagedModelError
from distembed.model.catalogue import Catalogue, open_release, write_release
from distembed.model.model import Model
from distembed.model.slim import without_text
from distembed.store.layout import TOKEN_CACHE
from distembed.store.location import Location
from distembed.store.metadata import read_attributes


def forget_departed_text(root: Location, catalogue: Catalogue) -> None:
    """Take all text from each older release that has read a file which the current one has not.

    Its vectors stay as they are. The next sweep deletes the tokens that nothing uses any more.
    """
    if catalogue.current is None:
        return
    current_entries = _entries_of(open_release(root, catalogue.current))
    if not current_entries:
        return

    kept = {release["number"] for release in catalogue.releases}
    if catalogue.previous is not None:
        kept.add(catalogue.previous)
    older = [number for number in kept if number < catalogue.current]
    for number in older:
        with suppress(DamagedModelError):  # A release that cannot be opened is swept in its turn.
            release = open_release(root, number)
            if _departed_files(root, _entries_of(release), current_entries):
                write_release(root, without_text(release))


def _entries_of(release: Model) -> list[str]:
    """Return the entries of the token cache that a release's fit and its updates have read."""
    return [entry for corpus in release.internal.corpora() for entry in corpus.record["parts"]]


def _departed_files(root: Location, old_entries: list[str], new_entries: list[str]) -> set[str]:
    """Return the keys of the files that are in the old entries of the token cache, and no new one.

    Small files are regrouped as more arrive, so an entry may go while all its files stay.
    """
    in_dropped_entries = _file_keys(root, set(old_entries) - set(new_entries))
    if not in_dropped_entries:
        return set()
    in_added_entries = _file_keys(root, set(new_entries) - set(old_entries))
    return in_dropped_entries - in_added_entries


def _file_keys(root: Location, entries: Iterable[str]) -> set[str]:
    """An entry of the token cache holds a partition of one large file, or several small files."""
    keys = set()
    for entry in entries:
        record = read_attributes(root / TOKEN_CACHE / entry) or {}
        if "stretch" in record:
            keys.add(record["stretch"]["file"])
        keys.update(file["key"] for file in record.get("files", ()))
    return keys
