"""Grouping a model's words, or the sentences that it embedded."""

import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np

from distembed.analysis.kmeans import Reader, assign, fit_centres, label, unit_rows
from distembed.config import ClusterOptions, Workers, refuse_unknown
from distembed.errors import InputError
from distembed.model.model import Model, as_model
from distembed.runtime import needs
from distembed.runtime.connecting import open_executor
from distembed.runtime.progress import StageProgress, progress_bars
from distembed.runtime.work import Work, open_work
from distembed.sentences import embedded_files as stored
from distembed.sentences.output_files import CHUNK_ROWS, labels_of, parquet_writer
from distembed.store.location import Location, PathLike
from distembed.store.memory import Memory
from distembed.store.scratch import Scratch

_SAMPLED_CHUNKS, _SAMPLE_ROWS = 64, 10_000


def cluster(
    model: Model | PathLike,
    embedded: PathLike | None = None,
    *,
    output: PathLike | None = None,
    storage_options: Mapping[str, Any] | None = None,
    progress: bool = True,
    **options: Any,
) -> list[dict[str, Any]]:
    """Group unit vectors by k-means, out of core, and label each group by its nearest words.

    Parameters
    ----------
    model
        A model, or its path.
    embedded
        An output of `embed` to group. By default the model's words are grouped.
    output
        A .parquet file for each `word` or `row` and its `group`. A zero vector's group is -1.
    storage_options, progress
        As for `build`.
    **options
        `groups`, `seed`, and `workers`, `memory` or `scheduler`.

    Returns
    -------
    list of dict
        For each `group` that has members: its `size`, its nearest frequent `words`, and its most
        central `member`: a word, or a sentence's `row` with its id and text in `labels`.
    """
    refuse_unknown(options, ClusterOptions.names() + Workers.names())
    chosen, resources = ClusterOptions.pick(options), Workers.pick(options)
    model = as_model(model, storage_options)
    source = None if embedded is None else Location.of(embedded, storage_options)
    target = None if output is None else Location.of(output, storage_options)
    readers = _readers(model, source, target)
    need = needs.grouping(len(model), model.dim, CHUNK_ROWS, chosen.groups, _SAMPLE_ROWS)
    with ExitStack() as stack:
        executor = stack.enter_context(open_executor(resources))
        executor.require_visible([source or model._stored_vectors.location / "zarr.json"])
        bar = StageProgress("cluster", stack.enter_context(progress_bars(progress)))
        folder = Location.of(stack.enter_context(tempfile.TemporaryDirectory()))
        scratch = Scratch(folder, Memory())
        work = stack.enter_context(open_work(folder, scratch, executor, bar, need, 1)).unrecorded()
        centres = _centres(work, readers, chosen)
        append = target and stack.enter_context(_writer(target, source is None))
        best: dict[int, tuple[float, int]] = {}
        sizes, first = np.zeros(len(centres), np.int64), 0
        for groups, closeness in work.stream(partial(_assign, centres), readers):
            rows = np.arange(first, first := first + len(groups))
            sizes += np.bincount(groups[groups >= 0], minlength=len(centres))
            for group in np.unique(groups[groups >= 0]).tolist():
                at = np.where(groups == group, closeness, -np.inf).argmax()
                best[group] = max(best.get(group, (-np.inf, 0)), (closeness[at], -int(rows[at])))
            if append:
                words = [] if source else model.words[rows[0] : rows[-1] + 1]
                append({"row": rows, "word": words, "group": groups})
        bar.finish(f"{first:,} vectors in {len(best)} groups", reused=False)
    found, words_of = sorted(best), label(model, centres)
    central = [-best[group][1] for group in found]
    if source:
        labels = stored.read_labels(source, central)
        members: list[Any] = [{"row": r, "labels": x} for r, x in zip(central, labels, strict=True)]
    else:
        members = [model.words[row] for row in central]
    return [
        {"group": group, "size": int(sizes[group]), "words": words_of[group], "member": member}
        for group, member in zip(found, members, strict=True)
    ]


def _readers(model: Model, source: Location | None, target: Location | None) -> Sequence[Reader]:
    taken = (source, labels_of(source)) if source else ()
    if target and (
        not target.name.lower().endswith(".parquet") or target in taken or target.children()
    ):
        raise InputError(f"Groups cannot go to {target}. Give -o a new name that ends in .parquet.")
    if source is None:
        array = model._stored_vectors
        return [partial(array.read_chunk, *index) for index in array.indices()]
    stored.pooling_of(source, model._stages["pooling"].folder)
    readers = stored.chunk_readers(source)
    if not readers or readers[0]().shape[1] != model.dim:
        raise InputError(f"{source} has no vectors of {model.dim} dimensions. Embed it again.")
    return readers


def _centres(work: Work, readers: Sequence[Reader], options: ClusterOptions) -> np.ndarray:
    """Count each chunk's vectors and sample some of them, and then run k-means."""
    step = -(-len(readers) // _SAMPLED_CHUNKS)
    share = -(-max(_SAMPLE_ROWS, 2 * options.groups) * step // len(readers))
    tasks = [(read, 0 if at % step else share) for at, read in enumerate(readers)]
    sizes, samples = zip(*work.map(partial(_survey, options.seed), tasks), strict=True)
    chunks, sample = list(zip(readers, sizes, strict=True)), np.concatenate(samples)
    return fit_centres(chunks, sample, options.groups, options.seed, work.executor.scheduler)


def _survey(seed: int, task: tuple[Reader, int]) -> tuple[int, np.ndarray]:
    units = unit_rows(task[0])
    return len(units), units[np.random.default_rng(seed).permutation(len(units))[: task[1]]]


def _assign(centres: np.ndarray, read: Reader) -> tuple[np.ndarray, np.ndarray]:
    return assign(read(), centres)


def _writer(target: Location, words: bool) -> Any:
    key = {"word": "string"} if words else {"row": "int64"}
    return parquet_writer(target, key | {"group": "int32"}, {})
