"""Finding the segments that are stored already, and planning which of them must be copied."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from distembed.corpus.token_cache import valid_entries
from distembed.model.retrieval.segments import Ragged, StoredSegment
from distembed.model.retrieval.term_scores import find_sorted
from distembed.runtime.engine import Engine
from distembed.sentences.indexing.analysis import SegmentSummary, SegmentWriter
from distembed.store.arrays import write_array
from distembed.store.layout import METADATA, TOKEN_CACHE
from distembed.store.location import Location
from distembed.store.manifest import AnyStage

# A segment below this share of the usual size is small, and there may be so many before they join.
_SMALL_SHARE = 0.25
_MOST_SMALL_SEGMENTS = 4

# The name of a segment, and which of its documents to take.
Source = tuple[str, np.ndarray]


def whole_entries(stage: AnyStage | None) -> set[str]:
    """Return those of a published stage's entries in the cache that lack no object.

    They are not read, which would cost as much for a small change as for a large one.
    """
    if stage is None:
        return set()
    present = (stage.root / TOKEN_CACHE).files()
    prefix = f"{TOKEN_CACHE}/"
    listed = [name.removeprefix(prefix) for name in stage.inventory() if name.startswith(prefix)]
    incomplete = {name.partition("/")[0] for name in listed if name not in present}
    return set(stage.record["parts"]) - incomplete


def stored_segments(
    engine: Engine, writer: SegmentWriter, previous: AnyStage | None, checks_all: bool
) -> list[SegmentSummary]:
    """Return the valid segments of the `previous` index, and those that a stopped run has left."""
    trusted = []
    if previous and not checks_all and previous.record["analysis"] == writer.settings:
        whole = whole_entries(previous)
        trusted = [segment for segment in _read_summaries(previous) if segment.name in whole]

    entries = set((writer.root / TOKEN_CACHE).children()) - {METADATA}
    others = sorted(entries - {segment.name for segment in trusted})
    records = valid_entries(engine, writer.root, writer.settings, others)
    # A copy that was never published only repeats its sources, which are still there.
    published = previous.record["parts"] if previous else ()
    names = [name for name in records if name in published or not records[name]["is_copy"]]
    shares = engine.map_batches("list-documents", partial(_read_hashes, writer.root), names)
    all_hashes = [hashes for share in shares for hashes in share]
    checked = [
        SegmentSummary(name, hashes, records[name]["size"])
        for name, hashes in zip(names, all_hashes, strict=True)
    ]
    return trusted + checked


def _read_hashes(root: Location, names: Sequence[str]) -> list[np.ndarray]:
    return [StoredSegment.named(root, name).documents()[0].copy() for name in names]


def write_summaries(stage: Location, segments: Sequence[SegmentSummary]) -> None:
    """Store what the next run must know of each segment, so that it need open none."""
    write_array(stage / "stored_hashes", np.concatenate([segment.hashes for segment in segments]))
    sizes = [(len(segment.hashes), segment.size) for segment in segments]
    write_array(stage / "segment_sizes", np.array(sizes))


def _read_summaries(stage: AnyStage) -> list[SegmentSummary]:
    document_counts, sizes = stage.read("segment_sizes").T
    hashes = Ragged(stage.read("stored_hashes"), document_counts)
    return [
        SegmentSummary(name, hashes[number], int(sizes[number]))
        for number, name in enumerate(stage.record["parts"])
    ]


def plan_copies(
    segments: Sequence[SegmentSummary], unwanted_hashes: np.ndarray, usual_size: int
) -> tuple[list[SegmentSummary], list[list[Source]]]:
    """Return the segments that stay as they are, and the sources of each copy to make."""
    kept = []
    small = []
    to_copy = []
    # Files with the same content may have given the same segment twice.
    for _, segment in sorted({segment.name: segment for segment in segments}.items()):
        _, is_unwanted = find_sorted(unwanted_hashes, segment.hashes)
        if is_unwanted.all():
            continue
        if is_unwanted.any():
            to_copy.append((segment, ~is_unwanted))
        elif segment.size < _SMALL_SHARE * usual_size:
            small.append((segment, ~is_unwanted))
        else:
            kept.append(segment)
    if len(small) > _MOST_SMALL_SEGMENTS:
        to_copy += small
    else:
        kept += [segment for segment, _ in small]

    copies: list[list[Source]] = []
    room = 0
    for segment, is_wanted in to_copy:
        if segment.size > room:
            copies.append([])
            room = usual_size
        copies[-1].append((segment.name, is_wanted))
        room -= segment.size
    return kept, copies
