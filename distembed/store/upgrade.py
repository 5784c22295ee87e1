"""Opening what earlier releases stored. Nothing else in distembed knows how they differed."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from distembed.store.arrays import read_array
from distembed.store.location import Location

# The order of the stages in version 0.1.0, whose manifests do not list it.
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


def upgraded_manifest(manifest: Mapping[str, Any]) -> dict[str, Any]:
    """Return a manifest as this version would have written it. Doing so twice changes nothing.

    A copy of a model keeps the `version` that built it, whichever version made the copy.
    """
    if manifest.get("version") == "0.1.0":
        return _from_first_release(manifest)
    return dict(manifest)


def upgraded_record(record: Mapping[str, Any]) -> dict[str, Any]:
    """Return a stage's record with its `format`, which stages state from format 2 on.

    One model can hold stages of several formats, as when an old one is guided.
    """
    return {"format": 1, **record}


def read_format_1_tile(tiles: Location, strip: int, column: int) -> list[np.ndarray]:
    """Return a tile's CSR arrays. Format 1 has a group for each tile."""
    group = tiles / f"{strip}.{column}"
    return [read_array(group / name) for name in ("data", "indices", "indptr")]


def _from_first_release(manifest: Mapping[str, Any]) -> dict[str, Any]:
    options = dict(manifest["options"])
    if options.get("recipe") == "default":  # It had no refinement.
        options["recipe"] = "spectral"
    tokeniser = {**manifest["tokeniser"], "language": "", "keeps_dot": True}
    return {"order": list(_FIRST_ORDER), **manifest, "options": options, "tokeniser": tokeniser}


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


def release_checksums(release: Mapping[str, Any]) -> dict[str, Any]:
    """Return the checksum of each of a release's files, or None if its version recorded none."""
    if "checksums" in release:
        return dict(release["checksums"])
    return dict.fromkeys(release["exports"])
