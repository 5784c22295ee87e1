"""Grouping a model's words, or the sentences that it embedded."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import numpy as np

from distembed.config import ClusterOptions, PoolingOptions, Workers, refuse_unknown
from distembed.errors import InputError
from distembed.model.exports.export import origin_of
from distembed.model.load import as_model
from distembed.model.model import Model
from distembed.model.neighbours import nearest, unit
from distembed.model.pooling.hybrid import DEFAULT_WIDTH
from distembed.runtime.connection import open_engine
from distembed.runtime.graphs import tasks
from distembed.runtime.memory import BYTES_PER_WORD, DASK_ML_BYTES, MB, MemoryNeed
from distembed.runtime.progress import StageProgress, progress_bars
from distembed.runtime.stage_context import StageContext
from distembed.sentences.embed import pooler_bytes
from distembed.sentences.embedded_files import EmbeddedFile, parquet_columns
from distembed.sentences.output_files import CHUNK_ROWS, labels_of, parquet_writer
from distembed.sentences.provenance import checked_pooling
from distembed.store.location import Location, PathLike
from distembed.store.outputs import require_safe_output

_SAMPLED_CHUNKS, _SAMPLE_ROWS = 64, 10_000
_CHUNKS_HELD = 256  # Their groups take 32 MB on the client.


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
    if target:
        _require_usable(source, target)
    sentences = None if source is None else EmbeddedFile.open(source)
    if sentences:
        pooling = _pooling_of(sentences, model)
        readers = sentences.readers
        label_scores = chosen.groups * min(len(model), LABEL_CANDIDATES)
        model_bytes = pooler_bytes(model, pooling) + 4 * label_scores
        need = _need(sentences.chunk_rows, sentences.width, chosen.groups, model_bytes)
    else:
        array = model.internal.stored_vectors
        readers = [partial(array.read_chunk, *index) for index in array.indices()]
        model_bytes = len(model) * BYTES_PER_WORD + 8 * model.dim * LABEL_CANDIDATES
        need = _need(CHUNK_ROWS, model.dim, chosen.groups, model_bytes)
    with ExitStack() as stack:
        engine = stack.enter_context(open_engine(resources))
        stored_at = source or model.internal.stored_vectors.location / "zarr.json"
        engine.require_visible([stored_at])
        bar = StageProgress("cluster", stack.enter_context(progress_bars(progress)))
        ctx = StageContext(engine, bar, need, stored_at)
        centres = _centres(ctx, readers, chosen)
        append = target and stack.enter_context(_writer(target, model, source is None))
        best: dict[int, tuple[float, int]] = {}
        sizes, first = np.zeros(len(centres), np.int64), 0
        for groups, closeness in _assigned(ctx, centres, readers):
            rows = np.arange(first, first := first + len(groups))
            sizes += np.bincount(groups[groups >= 0], minlength=len(centres))
            for group in np.unique(groups[groups >= 0]).tolist():
                at = np.where(groups == group, closeness, -np.inf).argmax()
                best[group] = max(best.get(group, (-np.inf, 0)), (closeness[at], -int(rows[at])))
            if append:
                words = [] if source else model.words[rows[0] : rows[-1] + 1]
                append({"row": rows, "word": words, "group": groups})
        bar.finish(f"{first:,} vectors in {len(best)} groups")
    found = sorted(best)
    central = [-best[group][1] for group in found]
    if sentences:
        words_of = label_sentences(model, centres, pooling)
        labels = sentences.read_labels(set(central))
        members: list[Any] = [{"row": row, "labels": labels[row]} for row in central]
    else:
        words_of = label(model, centres)
        members = [model.words[row] for row in central]
    return [
        {"group": group, "size": int(sizes[group]), "words": words_of[group], "member": member}
        for group, member in zip(found, members, strict=True)
    ]


def is_groups_file(place: Location) -> bool:
    return parquet_columns(place) in (["word", "group"], ["row", "group"])


def _require_usable(source: Location | None, target: Location) -> None:
    inputs = (source, labels_of(source)) if source else ()
    require_safe_output(target, "a table of groups", is_groups_file, inputs)
    if not target.name.lower().endswith(".parquet"):
        raise InputError(f"Groups cannot go to {target}. Give -o a name that ends in .parquet.")


def _pooling_of(sentences: EmbeddedFile, model: Model) -> PoolingOptions:
    """Return how the rows were pooled. Without a record, only their width can tell."""
    looks_hybrid = not sentences.record and sentences.width == DEFAULT_WIDTH > model.dim
    pooling = checked_pooling(sentences, model, {"pooling": "hybrid"} if looks_hybrid else {})
    width = (
        max(pooling.width or DEFAULT_WIDTH, model.dim) if pooling.pooling == "hybrid" else model.dim
    )
    if not sentences.rows or sentences.width != width:
        raise InputError(f"{sentences.place} has no vectors of {width} dimensions. Embed it again.")
    return pooling


def _centres(ctx: StageContext, readers: Sequence[Reader], options: ClusterOptions) -> np.ndarray:
    """Count each chunk's vectors and sample some of them, and then run k-means."""
    step = -(-len(readers) // _SAMPLED_CHUNKS)
    share = -(-max(_SAMPLE_ROWS, 2 * options.groups) * step // len(readers))
    surveys = [(options.seed, read, 0 if at % step else share) for at, read in enumerate(readers)]
    sizes, samples = zip(*ctx.compute(*tasks("sample-vectors", _survey, surveys)), strict=True)
    chunks, sample = list(zip(readers, sizes, strict=True)), np.concatenate(samples)
    return fit_centres(chunks, sample, options.groups, options.seed, ctx.engine.scheduler)


def _survey(seed: int, read: Reader, count: int) -> tuple[int, np.ndarray]:
    units = unit_rows(read)
    return len(units), units[np.random.default_rng(seed).permutation(len(units))[:count]]


def _need(chunk_rows: int, width: int, groups: int, model_bytes: int) -> MemoryNeed:
    """A task holds a few copies of a chunk. The client holds a sample, and labels the groups."""
    sample_bytes = 4 * width * max(_SAMPLE_ROWS, 2 * groups)
    resident = model_bytes + 4 * sample_bytes + DASK_ML_BYTES
    task = 16 * MB + chunk_rows * (24 * width + 16 * groups)
    return MemoryNeed(task, resident=resident, remedy="lower --groups")


def _assigned(ctx: StageContext, centres: np.ndarray, readers: Sequence[Reader]) -> Iterator[Any]:
    for start in range(0, len(readers), _CHUNKS_HELD):
        chunks = zip(readers[start : start + _CHUNKS_HELD])
        yield from ctx.compute(*tasks("assign-groups", partial(_assign, centres), chunks))


def _assign(centres: np.ndarray, read: Reader) -> tuple[np.ndarray, np.ndarray]:
    return assign(read(), centres)


@contextmanager
def _writer(target: Location, model: Model, words: bool) -> Iterator[Any]:
    key = {"word": "string"} if words else {"row": "int64"}
    columns = key | {"group": "int32"}
    with (
        target.writer() as file,
        parquet_writer(file, columns, origin_of(model), "distembed") as append,
    ):
        yield append


Reader = Callable[[], np.ndarray]
_MOST_PASSES = 30
_SETTLED = 1e-4  # The squared step of a centre, on average.
_LABEL_WORDS = 8
LABEL_CANDIDATES = 20_000
_WORDS_AT_ONCE = 2048


def unit_rows(read: Reader) -> np.ndarray:
    """Return a chunk's unit vectors, without the zero ones."""
    vectors = read()
    return unit(vectors[vectors.any(axis=1)])


def fit_centres(
    chunks: Sequence[tuple[Reader, int]], sample: np.ndarray, groups: int, seed: int, scheduler: Any
) -> np.ndarray:
    """Return the centres of chunks, each given with its number of non-zero rows."""
    import dask.array
    from dask_ml.cluster import KMeans
    from sklearn.cluster import kmeans_plusplus

    if (distinct := len(np.unique(sample, axis=0))) < groups:
        raise InputError(f"Only {distinct:,} vectors differ, too few for {groups}. Lower --groups.")
    # dask-ml's own start takes several passes over everything, and depends on the chunks.
    start, _ = kmeans_plusplus(sample, groups, random_state=seed % 2**32)
    parts = [
        dask.array.from_delayed(
            dask.delayed(unit_rows)(dask.delayed(read, traverse=False)),
            (rows, sample.shape[1]),
            np.float32,
        )
        for read, rows in chunks
        if rows
    ]
    with dask.config.set(scheduler=scheduler):
        means = KMeans(groups, init=start, max_iter=_MOST_PASSES, tol=_SETTLED * groups)
        return np.asarray(means.fit(dask.array.concatenate(parts)).cluster_centers_)


def assign(vectors: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each vector's nearest centre, or -1 for a zero vector, and its product with it."""
    products = unit(vectors) @ centres.T
    groups = np.argmax(products - np.sum(centres**2, axis=1) / 2, axis=1).astype(np.int32)
    own = products[np.arange(len(groups)), groups]
    return np.where(vectors.any(axis=1), groups, np.int32(-1)), own


def label(model: Model, centres: np.ndarray, among: int = LABEL_CANDIDATES) -> list[list[str]]:
    """Return the frequent words nearest to each centre. Rare ones would tell a reader little."""
    words, units = (
        model.internal.first_words(among),
        unit(model.internal.stored_vectors.read(0, among)),
    )
    lengths = np.ones(len(units), np.float32)
    return [[words[at] for at, _ in nearest(units, lengths, c, _LABEL_WORDS)] for c in centres]


def label_sentences(model: Model, centres: np.ndarray, pooling: PoolingOptions) -> list[list[str]]:
    """Return the frequent words nearest to each centre of sentence vectors.

    Pooling turns and widens the space, so each word is pooled as a sentence of its own.
    """
    # What all groups share is taken out, or words such as "the" would label each of them.
    shared = centres.mean(axis=0) if len(centres) > 1 else 0
    directions = unit(centres - shared)
    words = model.internal.first_words(LABEL_CANDIDATES)
    scores = np.empty((len(centres), len(words)), np.float32)
    for start in range(0, len(words), _WORDS_AT_ONCE):
        batch = slice(start, start + _WORDS_AT_ONCE)
        pooled = model.internal.pooler.embed_items([[word] for word in words[batch]], pooling, True)
        scores[:, batch] = directions @ pooled.T
    # Frequency counts too, or rare words that only start like the group's own would win.
    scores *= np.log1p(model.counts[: len(words)])
    best = (np.argsort(-group_scores, kind="stable")[:_LABEL_WORDS] for group_scores in scores)
    return [[words[row] for row in rows.tolist()] for rows in best]
