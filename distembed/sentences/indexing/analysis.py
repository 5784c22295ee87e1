"""From documents to a segment: cutting them into passages, and finding the passages' terms."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np

from distembed.corpus.tokens.scanner import scan_runs
from distembed.corpus.tokens.terms import Analyser
from distembed.kernels.postings import count_terms, group_by_term
from distembed.model.retrieval.segments import (
    COUNT_MASK,
    IN_HEADING,
    PASSAGE_SHIFT,
    Passages,
    Ragged,
    StoredSegment,
)
from distembed.store.location import Location
from distembed.store.manifest import fingerprint
from distembed.store.tiles import Tile

# A passage has about this many bytes, or 150 words of English. A document of up to two stays whole.
PASSAGE_BYTES = 1000
# A cut moves up to this far to fall between two sentences, or else two words, or else two letters.
_CUT_LEEWAY = 200
_PLACES_TO_CUT = (
    re.compile(r"[.!?]\s|。|！|？|।".encode()),
    re.compile(rb"\s"),
    re.compile(rb"(?=[^\x80-\xbf])"),
)
# So many terms at the start of a document count as its heading.
HEADING_TERMS = 12


class SegmentSummary(NamedTuple):
    """A stored segment's name, the hashes of its documents, and the bytes of their text."""

    name: str
    hashes: np.ndarray
    size: int


@dataclass(frozen=True)
class SegmentWriter:
    """Writes the segments of the index at `root`. `settings` digests all that shapes them."""

    root: Location
    settings: str
    analyser: Analyser

    def from_documents(self, hashes: np.ndarray, documents: Sequence[bytes]) -> SegmentSummary:
        """Store documents, each of which is one line of UTF-8 without its end."""
        cut_documents = [cut_into_passages(document) for document in documents]
        passage_counts = np.array([len(passages) for passages in cut_documents])
        text = b"".join(passage + b"\n" for passages in cut_documents for passage in passages)
        return self._write(hashes, passage_counts, text, analyse(text, self.analyser))

    def from_segments(self, sources: Sequence[tuple[str, np.ndarray]]) -> SegmentSummary:
        """Copy some documents of other segments, each given by its name and a mask."""
        hashes = []
        passage_counts = []
        lines: list[bytes] = []
        passages = []
        for name, is_kept in sources:
            segment = StoredSegment.named(self.root, name)
            all_hashes, all_counts = segment.documents()
            is_passage_kept = np.repeat(is_kept, all_counts)
            hashes.append(all_hashes[is_kept])
            passage_counts.append(all_counts[is_kept])
            lines += compress(segment.text().split(b"\n"), is_passage_kept)
            passages.append(segment.passages().take(np.flatnonzero(is_passage_kept)))
        text = b"\n".join([*lines, b""])
        joined = passages[0] if len(passages) == 1 else Passages.join(passages)
        return self._write(
            np.concatenate(hashes),
            np.concatenate(passage_counts),
            text,
            joined,
            [name for name, _ in sources],
        )

    def _write(
        self,
        hashes: np.ndarray,
        passage_counts: np.ndarray,
        text: bytes,
        passages: Passages,
        sources: Sequence[str] = (),
    ) -> SegmentSummary:
        name = fingerprint(self.settings, hashlib.sha256(hashes.tobytes()).hexdigest(), sources)
        postings = _postings(passages, passage_counts)
        record = {"settings": self.settings, "size": len(text), "is_copy": bool(sources)}
        segment = StoredSegment.named(self.root, name)
        segment.write(hashes, passage_counts, text, passages, postings, record)
        return SegmentSummary(name, hashes, len(text))


def cut_into_passages(document: bytes) -> list[bytes]:
    """Cut a long document into passages of about equal length."""
    if len(document) <= 2 * PASSAGE_BYTES:
        return [document]
    count = round(len(document) / PASSAGE_BYTES)
    cuts = [_cut_near(document, number * len(document) // count) for number in range(1, count)]
    return [document[start:stop] for start, stop in pairwise([0, *cuts, len(document)])]


def _cut_near(document: bytes, position: int) -> int:
    for pattern in _PLACES_TO_CUT:
        place = pattern.search(document, position, position + _CUT_LEEWAY)
        if place:
            return place.end()
    raise AssertionError("Valid UTF-8 starts a character in every four bytes.")


def analyse(lines: bytes, analyser: Analyser) -> Passages:
    """Return the terms of each line. Python only sees each distinct run of characters once."""
    tokens = scan_runs(lines).respelled(analyser.words_of_run)
    words = tokens.spellings.to_list()
    is_word = ~tokens.spellings.are_line_ends()[tokens.ids]
    lengths = np.diff(np.flatnonzero(~is_word), prepend=-1) - 1
    sequences = Ragged(tokens.ids[is_word], lengths)
    return Passages.of(sequences, analyser.terms(words), np.array(words, object))


def term_counts(sequences: Ragged, term_count: int) -> Tile:
    """Return how often each row has each term, as a sparse matrix of float32."""
    terms = sequences.values.astype(np.int32, copy=False)
    return Tile(*count_terms(terms, sequences.offsets, term_count))


def _postings(passages: Passages, passage_counts: np.ndarray) -> Ragged:
    """Return for each term the postings of the passages that hold it."""
    sequences = passages.sequences
    counts, terms, offsets = term_counts(sequences, len(passages.terms))
    entries = Ragged(terms, np.diff(offsets))
    postings = entries.row_numbers().astype(np.uint32) << PASSAGE_SHIFT
    postings |= np.minimum(counts, COUNT_MASK).astype(np.uint32)

    # A passage's entries are in the order of its text, so its first ones are its heading's.
    opens_document = np.zeros(len(sequences), bool)
    opens_document[np.cumsum(passage_counts) - passage_counts] = True
    is_in_first_passage = np.repeat(opens_document, entries.lengths)
    is_in_heading = is_in_first_passage & (entries.positions() < HEADING_TERMS)
    postings[is_in_heading] |= IN_HEADING

    holders = np.bincount(terms, minlength=len(passages.terms))
    by_term = np.empty_like(postings)
    group_by_term(postings, terms, np.cumsum(holders) - holders, by_term)
    return Ragged(by_term, holders)
