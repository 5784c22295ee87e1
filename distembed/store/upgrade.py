"""Opening what earlier releases stored. Nothing else in distembed knows how they differed.

Releases 0.1.0 and 0.2.0 both wrote format 1. From format 2 on, every node, every stage's record and
every token chunk states its format, since one model can hold stages of several: guiding an old
model adds new stages to it. What states no format is format 1.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import zarr
from zarr.storage import StorePath

from distembed.store.damage import missing
from distembed.store.documents import (
    CHECKSUM,
    COVERED,
    FORMAT,
    Document,
    array_checksum,
    json_checksum,
    read_document,
)
from distembed.store.event_loop import run
from distembed.store.layout import MANIFEST, METADATA
from distembed.store.location import Location
from distembed.store.zarr_store import NodeStore

_FIRST_RELEASE = "0.1.0"
# The order of the stages in the first release, whose manifests do not list it.
_FIRST_ORDER = (
    "corpus",
    "unique",
    "unigrams",
    "bigrams",
    "phrases",
    "contexts",
    "vocabulary",
    "cooccurrence",
    "weights",
    "similarity",
    "centring",
    "eigenpairs",
    "unaligned",
    "vectors",
    "pooling",
)


# Manifests


def upgraded_manifest(manifest: Mapping[str, Any]) -> dict[str, Any]:
    """Return a manifest with all that this version expects. Doing so twice changes nothing.

    A copy of a model keeps the `version` that built it, whichever version made the copy.
    """
    upgraded = dict(manifest)
    if upgraded["format"] == 1:
        upgraded = _with_upgraded_releases(upgraded)
    if upgraded.get("version") == _FIRST_RELEASE:
        upgraded = _from_first_release(upgraded)
    if "tokeniser" in upgraded:  # One that states no version has the first rules.
        upgraded["tokeniser"] = {"version": 1, "segmenter": "", **upgraded["tokeniser"]}
    return upgraded


def has_spare(manifest: Mapping[str, Any]) -> bool:
    """Say whether a finished model's manifest was written with a spare copy."""
    return bool(manifest["format"] > 1 or manifest["version"] != _FIRST_RELEASE)


def _from_first_release(manifest: Mapping[str, Any]) -> dict[str, Any]:
    options = dict(manifest["options"])
    if options.get("recipe") == "default":  # It had no refinement.
        options["recipe"] = "spectral"
    tokeniser = {**manifest["tokeniser"], "language": "", "keeps_dot": True}
    return {"order": list(_FIRST_ORDER), **manifest, "options": options, "tokeniser": tokeniser}


def _with_upgraded_releases(manifest: Mapping[str, Any]) -> dict[str, Any]:
    """Upgrade a release's own facts, and those of every release in a collection's catalogue."""
    upgraded = dict(manifest)
    if "release" in manifest:
        upgraded["release"] = _upgraded_release(manifest["release"])
    if manifest.get("collection"):
        releases = [_upgraded_release(release) for release in manifest["collection"]["releases"]]
        upgraded["collection"] = {**manifest["collection"], "releases": releases}
    return upgraded


def _upgraded_release(release: Mapping[str, Any]) -> dict[str, Any]:
    """Add the facts that 0.1.0 or 0.2.0 did not record. A catalogue may list releases of both.

    A checksum of None means that an export can be checked only for being there.
    """
    upgraded = dict(release)
    upgraded.setdefault("checksums", dict.fromkeys(release["exports"]))
    upgraded.setdefault("comparable", [])
    upgraded.setdefault("generation", 0)
    upgraded.setdefault("settings", None)
    upgraded.setdefault("kind", "full")
    upgraded.setdefault("tokens_since_fit", 0)
    return upgraded


# Stages


def upgraded_record(record: Mapping[str, Any]) -> dict[str, Any]:
    """Return a stage's record with its `format`, and with that of each of its token chunks."""
    upgraded = {"format": 1, **record}
    if upgraded["format"] == 1 and "chunks" in record:
        # The number of letters was not recorded, and `read_format_1_spellings` does not need it.
        upgraded["chunks"] = [{**chunk, "format": 1, "letters": 0} for chunk in record["chunks"]]
    return upgraded


def read_format_1_tile(tiles: Location, strip: int, column: int) -> list[np.ndarray]:
    """Return a tile's CSR arrays. Format 1 has a group for each tile."""
    group = tiles / f"{strip}.{column}"
    return [_read_format_1_array(group / name) for name in ("data", "indices", "indptr")]


def read_format_1_ids(chunk: Location) -> np.ndarray:
    """Return a token chunk's ids."""
    return _read_format_1_array(chunk / "ids")


def read_format_1_spellings(chunk: Location) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a token chunk's lengths, counts and letters. Format 1 has an array for each."""
    lengths = _read_format_1_array(chunk / "lengths").astype(np.int32)
    counts = _read_format_1_array(chunk / "counts")
    letters = _read_format_1_array(chunk / "letters")
    return lengths, counts, letters


def _read_format_1_array(location: Location) -> np.ndarray:
    """Read a whole array of numbers. `arrays.py` cannot, as it depends on this module."""
    document = read_document(location, verified_format_1)
    if document is None:
        raise missing(location / METADATA, "is missing or damaged")
    store = NodeStore(location)
    array = zarr.AsyncArray.from_dict(StorePath(store), document)
    with store.naming_damage():
        return np.asarray(run(array.getitem(...)))


# The metadata of nodes


def node_format(document: Document) -> int:
    """Return the storage format in which a node's metadata was written."""
    return int(document["attributes"].get(FORMAT, 1))


def verified_format_1(document: Document) -> Document | None:
    """Do for format 1 what `documents.verified` does.

    Such a node does not say which release wrote it, so its attributes have to tell.
    """
    attributes = dict(document["attributes"])
    if CHECKSUM not in attributes and COVERED not in attributes:  # 0.1.0 wrote no checksum.
        return document
    stored_checksum = attributes[CHECKSUM]
    if document["node_type"] == "array":
        del attributes[CHECKSUM]
        if array_checksum(document) != stored_checksum:
            return None
        return {**document, "attributes": attributes}
    for names in _possibly_covered_names(attributes):
        covered = {name: attributes[name] for name in names}
        # The checksum of a model's root covered the manifest alone.
        if json_checksum(covered.get(MANIFEST, covered)) == stored_checksum:
            covered.pop(COVERED, None)
            return {**document, "attributes": covered}
    return None


def _possibly_covered_names(attributes: Mapping[str, Any]) -> Iterator[list[str]]:
    """Yield the sets of a group's attributes that may be the ones we wrote, the likeliest first."""
    if COVERED in attributes:  # The list came between release 0.2.0 and format 2.
        yield [*attributes[COVERED], COVERED]
        return
    # 0.2.0 kept no list. But it wrote the checksum last, and zarr keeps the order, so a user's
    # attributes come after the checksum or before all of ours.
    names = list(attributes)
    end = names.index(CHECKSUM)
    for start in range(end + 1):
        yield names[start:end]
    # Another tool may have sorted them.
    yield [name for name in names if name != CHECKSUM]


# Pickles and files outside a model


def upgraded_vectorizer_state(state: Mapping[str, Any]) -> dict[str, Any]:
    """Return a pickled `SentenceVectorizer`'s attributes, with those that early ones lack."""
    return {"width": None, "order": None, **state}


def upgraded_sentence_record(record: Mapping[str, Any]) -> dict[str, Any]:
    """Return the record of an output of `embed`, with None for what early versions left out.

    These records state no version. An output that has no record keeps an empty one.
    """
    if not record:
        return {}
    return {"model": None, "probe": None, **record}


def predates_array_records(labels_record: Mapping[str, Any]) -> bool:
    """Whether a labels file is from a version whose .npy held no record of its own.

    The .npy got its record when records got their checksum.
    """
    return "checksum" not in labels_record


def resembles_old_sentence_vectors(rows: np.ndarray) -> bool:
    """Whether some rows of a .npy may be an output of `embed` in version 0.2.

    Such a file has no record. All that marks it is that its rows are float32, and have length 1
    unless they are zero.
    """
    lengths = np.linalg.norm(rows[rows.any(axis=1)], axis=1)
    return rows.dtype == np.float32 and lengths.size > 0 and np.allclose(lengths, 1, atol=1e-5)


def is_old_thesaurus(first_lines: list[str]) -> bool:
    """Say whether release 0.2 wrote a thesaurus. It gave no status, and no opening comment.

    People write rules `w => w, ...` too, but they do not sort them and give every rule's reverse.
    """
    if first_lines[0] == "word,synonym,cosine":
        return True
    escaped_word = r"(?:[^\\,=]|\\.)+"
    rules = {}
    for line in first_lines:
        rule = re.fullmatch(rf"({escaped_word}) => (\1(?:, {escaped_word})+)", line)
        if not rule:
            return False
        terms = re.findall(escaped_word, rule[2])
        word, *synonyms = [re.sub(r"\\(.)", r"\1", term.strip()) for term in terms]
        rules[word] = synonyms
    words = list(rules)
    if words != sorted(words):
        return False
    # Of a long file, only the start was read, and the later words' rules are out of sight.
    is_whole = sum(map(len, first_lines)) < 1 << 14
    for word, synonyms in rules.items():
        for synonym in synonyms:
            is_in_sight = is_whole or synonym <= words[-1]
            if is_in_sight and word not in rules.get(synonym, ()):
                return False
    return True
